/* One timer, set for the next sample that expires. */
#include "daemon/expiry.h"

#include "base/log.h"
#include "storage/datasets.h"

/* Ages are on the wall clock, which may jump, and which runs on while the device sleeps. */
enum {
    LONGEST_WAIT_MS = 10 * 1000
};

struct nnt_expiry {
    nnt_service *service;
    uv_timer_t timer;
    uv_async_t review;
    nnt_task task;
    bool caught_up; /* With what the last daemon left to erase. */
    bool busy;
    bool again; /* A review was asked for while the task was out. */
    uint64_t wait_ms;
};

static void expire(nnt_expiry *expiry);

static void on_timer(uv_timer_t *timer)
{
    expire(timer->data);
}

static void on_review(uv_async_t *review)
{
    expire(review->data);
}

static int drop_expired(void *context, nnt_store *store, nnt_error *err)
{
    nnt_expiry *expiry = context;
    if (!expiry->caught_up)
        NNT_TRY(nnt_store_finish_erasures(store, err));
    expiry->caught_up = true;
    return nnt_store_expire_samples(store, &expiry->wait_ms, err);
}

static void on_dropped(void *context, const nnt_error *failure)
{
    nnt_expiry *expiry = context;
    expiry->busy = false;
    if (failure)
        nnt_log(NNT_LOG_WARNING, "cannot drop expired samples: %s", failure->message);
    if (failure || expiry->wait_ms > LONGEST_WAIT_MS)
        expiry->wait_ms = LONGEST_WAIT_MS;
    if (expiry->again)
        expire(expiry);
    else if (expiry->wait_ms)
        uv_timer_start(&expiry->timer, on_timer, expiry->wait_ms, 0);
}

static void expire(nnt_expiry *expiry)
{
    expiry->again = expiry->busy;
    if (expiry->busy || expiry->service->stopping)
        return;
    expiry->busy = true;
    uv_timer_stop(&expiry->timer);
    nnt_store_thread_submit(expiry->service->store, &expiry->task, drop_expired, on_dropped,
                            expiry);
}

int nnt_expiry_start(nnt_service *service, nnt_expiry **out, nnt_error *err)
{
    NNT_AUTO_FREE nnt_expiry *expiry = nnt_calloc(1, sizeof *expiry);
    if (!expiry)
        return nnt_fail_memory(err);
    int rc = uv_async_init(&service->loop, &expiry->review, on_review);
    if (rc < 0)
        return nnt_fail(err, rc, "cannot watch the age of samples: %s", uv_strerror(rc));
    uv_timer_init(&service->loop, &expiry->timer);
    expiry->service = service;
    expiry->review.data = expiry;
    expiry->timer.data = expiry;
    uv_unref((uv_handle_t *)&expiry->review);
    uv_unref((uv_handle_t *)&expiry->timer);
    expire(expiry);
    *out = NNT_MOVE(expiry);
    return 0;
}

void nnt_expiry_review(nnt_expiry *expiry)
{
    uv_async_send(&expiry->review);
}

void nnt_expiry_free(nnt_expiry *expiry)
{
    free(expiry);
}
