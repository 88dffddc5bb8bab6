/* Acts on the memory policy's verdicts. */
#include "daemon/allowance.h"

#include <inttypes.h>

#include "base/parse.h"
#include "daemon/bounds.h"
#include "daemon/users.h"

static double mebibytes(uint64_t size_bytes)
{
    return (double)size_bytes / (1 << 20);
}

/* The link that points to `claim`, or else the one at the end. */
static nnt_claim **find_link(nnt_service *service, const nnt_claim *claim)
{
    nnt_claim **link = &service->claims;
    while (*link && *link != claim)
        link = &(*link)->next;
    return link;
}

void nnt_allowance_add(nnt_service *service, nnt_reservation *reservation, bool first)
{
    nnt_claim **link = first ? &service->claims : find_link(service, NULL);
    reservation->claim.quota_bytes =
        nnt_user_memory_bytes(service->config, reservation->claim.user);
    reservation->claim.next = *link;
    *link = &reservation->claim;
}

void nnt_allowance_remove(nnt_service *service, nnt_reservation *reservation)
{
    nnt_claim **link = find_link(service, &reservation->claim);
    if (*link)
        *link = reservation->claim.next;
}

static void starve(const nnt_service *service, nnt_reservation *reservation)
{
    if (reservation->is_starved)
        return;
    reservation->is_starved = true;
    const nnt_claim *claim = &reservation->claim;
    bool has_quota = claim->quota_bytes < service->config->memory_bytes;
    nnt_error why;
    nnt_error_set(&why, -EAGAIN,
                  "waiting for memory: it needs at least %" PRIu64
                  " MiB, and other work leaves it less of %s %.4g MiB",
                  nnt_whole_mebibytes(claim->least_bytes),
                  has_quota ? "your quota of" : "the daemon's", mebibytes(claim->quota_bytes));
    reservation->starved(reservation->owner, &why);
}

static void obey(const nnt_service *service, nnt_reservation *reservation)
{
    nnt_claim *claim = &reservation->claim;
    if (claim->verdict == NNT_SHARE_OFFER) {
        claim->state = NNT_CLAIM_OFFERED;
        reservation->is_starved = false;
        reservation->offered(reservation->owner);
    } else if (claim->verdict == NNT_SHARE_WAIT_FOR_MEMORY) {
        starve(service, reservation);
    } else if (claim->verdict == NNT_SHARE_EVICT) {
        claim->state = NNT_CLAIM_EVICTED;
        reservation->evicted(reservation->owner);
    } else if (claim->verdict == NNT_SHARE_YIELD) {
        claim->state = NNT_CLAIM_YIELDING;
        reservation->evicted(reservation->owner);
    }
}

static void on_offers_lapsed(uv_timer_t *timer)
{
    nnt_service *service = timer->data;
    for (nnt_claim *claim = service->claims; claim; claim = claim->next) {
        if (claim->state == NNT_CLAIM_OFFERED)
            claim->state = NNT_CLAIM_LAPSED;
    }
    nnt_allowance_review(service);
}

void nnt_allowance_review(nnt_service *service)
{
    if (service->stopping)
        return;
    nnt_share(service->claims, service->config->memory_bytes);
    bool is_anyone_held_up = false;
    for (nnt_claim *claim = service->claims; claim; claim = claim->next) {
        obey(service, (nnt_reservation *)claim);
        is_anyone_held_up |= claim->verdict == NNT_SHARE_WAIT_FOR_NEWS;
    }
    if (!is_anyone_held_up)
        uv_timer_stop(&service->offer_timer);
    else if (!uv_is_active((uv_handle_t *)&service->offer_timer))
        uv_timer_start(&service->offer_timer, on_offers_lapsed, NNT_OFFER_MS, 0);
}

int nnt_allowance_check_budget(uint64_t budget_bytes, uint64_t least_bytes, nnt_error *err)
{
    if (!budget_bytes || budget_bytes >= least_bytes)
        return 0;
    return nnt_fail(err, -ENOSPC,
                    "a budget of %.4g MiB is too small; the least that would do is %" PRIu64 "M",
                    mebibytes(budget_bytes), nnt_whole_mebibytes(least_bytes));
}

static int judge_misfit(const nnt_service *service, const nnt_claim *claim, nnt_error *err)
{
    /* Unless the offer was to blame, the runner's own account of its failure follows. */
    if (claim->offer_bytes == claim->budget_bytes || claim->least_bytes <= claim->offer_bytes)
        return 0;
    NNT_TRY(nnt_allowance_check_budget(claim->budget_bytes, claim->least_bytes, err));
    if (claim->least_bytes <= claim->quota_bytes)
        return -EAGAIN;
    if (claim->least_bytes <= service->config->memory_bytes)
        return nnt_fail(err, -EDQUOT,
                        "it needs at least %" PRIu64
                        "M of memory, and your quota is %.4g MiB (nntd --user-memory)",
                        nnt_whole_mebibytes(claim->least_bytes), mebibytes(claim->quota_bytes));
    return nnt_fail(err, -ENOSPC,
                    "it needs at least %" PRIu64
                    "M of memory, and the daemon's whole allowance is %.4g MiB (nntd --memory)",
                    nnt_whole_mebibytes(claim->least_bytes),
                    mebibytes(service->config->memory_bytes));
}

static uint64_t swapped_by(const nnt_service *service, uid_t user)
{
    uint64_t used_bytes = 0;
    for (const nnt_claim *claim = service->claims; claim; claim = claim->next) {
        if (claim->user == user && claim->state != NNT_CLAIM_EVICTED)
            used_bytes += ((const nnt_reservation *)claim)->swap_bytes;
    }
    return used_bytes;
}

uint64_t nnt_allowance_swap_left(const nnt_service *service, uid_t user)
{
    uint64_t quota_bytes = service->config->user_disk_bytes;
    uint64_t used_bytes = swapped_by(service, user);
    return used_bytes < quota_bytes ? quota_bytes - used_bytes : 0;
}

/* Swap is counted apart from what is stored, so that a user at the quota can still infer. */
static int check_swap(const nnt_service *service, uid_t user, uint64_t size_bytes, nnt_error *err)
{
    uint64_t quota_bytes = service->config->user_disk_bytes;
    if (!quota_bytes || !size_bytes)
        return 0;
    uint64_t used_bytes = swapped_by(service, user);
    if (size_bytes <= quota_bytes && used_bytes <= quota_bytes - size_bytes)
        return 0;
    return nnt_fail(err, -EDQUOT,
                    "it would swap %.4g MiB, your other jobs swap %.4g MiB, and your disk quota is "
                    "%.4g MiB (nntd --user-disk); give it more memory",
                    mebibytes(size_bytes), mebibytes(used_bytes), mebibytes(quota_bytes));
}

int nnt_allowance_settle(nnt_service *service, nnt_reservation *reservation,
                         const Nnt__Pb__Needs *needs, nnt_error *err)
{
    nnt_claim *claim = &reservation->claim;
    claim->least_bytes = needs->min_memory_bytes;
    if (!needs->has_memory_bytes)
        return judge_misfit(service, claim, err);
    if (claim->kind == NNT_CLAIM_PLAN)
        return 0;
    if (needs->memory_bytes > claim->offer_bytes)
        return nnt_fail(err, -EPROTO, "the runner takes more memory than it was allowed");
    if (!nnt_share_has_room(service->claims, service->config->memory_bytes, claim,
                            needs->memory_bytes))
        return -EAGAIN;
    NNT_TRY(check_swap(service, claim->user, needs->swap_bytes, err));
    reservation->swap_bytes = needs->swap_bytes;
    claim->state = NNT_CLAIM_HELD;
    claim->held_bytes = needs->memory_bytes;
    nnt_allowance_review(service);
    return 0;
}

void nnt_allowance_ask_again(nnt_service *service, nnt_reservation *reservation)
{
    reservation->claim.state = NNT_CLAIM_WAITING;
    nnt_allowance_review(service);
}

void nnt_allowance_set_idle(nnt_service *service, nnt_reservation *reservation, bool idle)
{
    reservation->claim.state = idle ? NNT_CLAIM_IDLE : NNT_CLAIM_HELD;
    if (!idle)
        return;
    /* To the end, so that the one that has been idle for longest is evicted first. */
    nnt_allowance_remove(service, reservation);
    nnt_allowance_add(service, reservation, false);
    nnt_allowance_review(service);
}

nnt_allowance_census nnt_allowance_count(const nnt_service *service, const uid_t *user)
{
    nnt_allowance_census census = {0};
    for (const nnt_claim *claim = service->claims; claim; claim = claim->next) {
        if (user && claim->user != *user)
            continue;
        census.runners += claim->state != NNT_CLAIM_WAITING;
        if (claim->state != NNT_CLAIM_EVICTED)
            census.reserved_bytes += claim->held_bytes;
        census.starved += ((const nnt_reservation *)claim)->is_starved;
    }
    return census;
}
