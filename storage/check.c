/* Runs a check's steps, of which the last is the database's own. */
#include <stdio.h>
#include <string.h>

#include "base/io.h"
#include "storage/check_steps.h"

int nnt_store_check_new(nnt_store *store, const uid_t *owner, nnt_store_check **out, nnt_error *err)
{
    nnt_store_check *check = nnt_malloc(sizeof *check);
    if (!check)
        return nnt_fail_memory(err);
    *check = (nnt_store_check){
        .store = store,
        .everyone = !owner,
        .owner = owner ? *owner : 0,
        .step = nnt_check_next_model,
        .frozen_fd = -1,
    };
    *out = check;
    return 0;
}

void nnt_store_check_free(nnt_store_check *check)
{
    if (!check)
        return;
    if (check->audit) {
        nnt_db_snapshot_free(check->audit);
        nnt_store_tidy(check->store);
    }
    nnt_close(&check->frozen_fd);
    nnt_record_scan_free(check->record);
    nnt_region_clear(&check->region);
    free(check);
}

nnt_check_counts nnt_store_check_counts(const nnt_store_check *check)
{
    return check->counts;
}

static void read_subject(nnt_row *row, void *item)
{
    struct nnt_check_subject *subject = item;
    subject->id = nnt_row_int(row);
    subject->owner = (uid_t)nnt_row_int(row);
    snprintf(subject->name, sizeof subject->name, "%s", nnt_row_text(row));
}

int nnt_check_take_subject(nnt_store_check *check, nnt_sql sql, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    uint64_t last_id = check->subject.id;
    check->subject = (struct nnt_check_subject){0};
    int found = nnt_db_read(check->store->db, sql, &region, read_subject, &check->subject, err);
    if (found > 0 && check->subject.id <= last_id)
        return nnt_fail(err, -EBADMSG, "its rows are out of order");
    return found;
}

bool nnt_check_is_damage(int code)
{
    return code == -EBADMSG || code == -EIO;
}

void nnt_check_report(nnt_store_check *check, nnt_damaged_kind kind, uint64_t id,
                      const char *problem, const char *remedy)
{
    nnt_finding *finding = check->finding;
    *finding = (nnt_finding){.kind = kind, .owner = check->subject.owner, .id = id, .count = 1};
    memcpy(finding->name, check->subject.name, sizeof finding->name);
    nnt_error_set(&finding->problem, -EBADMSG, "%s", problem);
    nnt_error_set(&finding->remedy, -EBADMSG, "%s", remedy);
}

static int await_audit(nnt_store_check *check, nnt_error *err)
{
    int under_way = nnt_db_audit_poll(check->audit, err);
    if (under_way == 0)
        check->step = NULL;
    return under_way;
}

int nnt_check_database(nnt_store_check *check, nnt_error *err)
{
    check->step = check->everyone ? await_audit : NULL;
    return check->everyone ? nnt_db_audit_start(check->store->db, &check->audit, err) : 0;
}

int nnt_store_check_slice(nnt_store_check *check, nnt_finding *finding, nnt_error *err)
{
    finding->kind = 0;
    check->finding = finding;
    nnt_error why;
    int rc = check->step ? check->step(check, &why) : 0;
    /* The steps report the damage that they can pin on one thing. This keeps them from going on. */
    if (nnt_check_is_damage(rc)) {
        check->subject = (struct nnt_check_subject){0};
        check->step = NULL;
        nnt_check_report(check, NNT_DAMAGED_DATABASE, 0, why.message, NNT_REMEDY_BACKUP);
    } else if (rc < 0) {
        return nnt_fail(err, rc, "%s", why.message);
    }
    if (!check->step)
        return NNT_CHECK_DONE;
    return check->step == await_audit ? NNT_CHECK_WAITS : NNT_CHECK_GOES_ON;
}
