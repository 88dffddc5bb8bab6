/* Requests to check what is stored, and to back it up. */
#include "daemon/requests.h"
#include "daemon/sliced_call.h"
#include "daemon/users.h"
#include "proto/message.h"
#include "storage/backup.h"
#include "storage/check.h"

static Nnt__Pb__Damage *describe_damage(nnt_region *region, nnt_finding *finding)
{
    Nnt__Pb__Damage *damage = nnt_message_new(region, &nnt__pb__damage__descriptor);
    if (!damage)
        return NULL;
    NNT_PB_SET(damage, kind, (Nnt__Pb__Damage__Kind)finding->kind);
    NNT_PB_SET(damage, user, finding->owner);
    NNT_PB_SET(damage, id, finding->id);
    NNT_PB_SET(damage, count, finding->count);
    damage->name = finding->name;
    damage->problem = finding->problem.message;
    damage->remedy = finding->remedy.message;
    return damage;
}

static int describe_check(const nnt_store_check *check, nnt_finding *finding, bool everyone,
                          nnt_slice_output *output, nnt_error *err)
{
    Nnt__Pb__CheckReport *report =
        nnt_message_new(&output->region, &nnt__pb__check_report__descriptor);
    if (!report)
        return nnt_fail_memory(err);
    report->damage = finding->kind ? describe_damage(&output->region, finding) : NULL;
    if (finding->kind && !report->damage)
        return nnt_fail_memory(err);
    nnt_check_counts counts = nnt_store_check_counts(check);
    NNT_PB_SET(report, everyone, everyone);
    NNT_PB_SET(report, models, counts.models);
    NNT_PB_SET(report, checkpoints, counts.checkpoints);
    NNT_PB_SET(report, datasets, counts.datasets);
    NNT_PB_SET(report, samples, counts.samples);
    output->reply.body_case = NNT__PB__REPLY__BODY_CHECK;
    output->reply.check = report;
    return 0;
}

static int check_slice(nnt_call *call, nnt_store *store, nnt_slice_output *output, nnt_error *err)
{
    bool everyone = nnt_user_is_admin(call->user);
    nnt_store_check *check = call->context;
    if (!check)
        NNT_TRY(nnt_store_check_new(store, everyone ? NULL : &call->user, &check, err));
    call->context = check;
    nnt_finding *finding = nnt_region_alloc(&output->region, 1, sizeof *finding);
    if (!finding)
        return nnt_fail_memory(err);

    int progress = nnt_store_check_slice(check, finding, err);
    NNT_TRY(progress);
    if (finding->kind || progress == NNT_CHECK_DONE)
        NNT_TRY(describe_check(check, finding, everyone, output, err));
    if (progress == NNT_CHECK_DONE)
        return NNT_SLICE_LAST;
    return progress == NNT_CHECK_WAITS ? NNT_SLICE_LATER : NNT_SLICE_MORE;
}

static void release_check(void *context)
{
    nnt_store_check_free(context);
}

void nnt_start_check(nnt_call *call)
{
    static const nnt_sliced_work work = {check_slice, release_check};
    nnt_call_in_slices(call, &work, nnt_call_finish);
}

static int backup_slice(nnt_call *call, nnt_store *store, nnt_slice_output *output, nnt_error *err)
{
    nnt_store_backup *backup = call->context;
    if (!backup)
        NNT_TRY(nnt_store_backup_new(store, &backup, err));
    call->context = backup;
    nnt_backup_piece piece;
    int found = nnt_store_backup_read(backup, &piece, err);
    NNT_TRY(found);
    if (!found)
        return NNT_SLICE_LAST;

    Nnt__Pb__BackupPiece *message =
        nnt_message_new(&output->region, &nnt__pb__backup_piece__descriptor);
    if (!message)
        return nnt_fail_memory(err);
    NNT_PB_SET(message, dataset, piece.dataset);
    NNT_PB_SET(message, data,
               ((ProtobufCBinaryData){piece.bytes.size_bytes, (uint8_t *)piece.bytes.data}));
    output->reply.body_case = NNT__PB__REPLY__BODY_BACKUP_PIECE;
    output->reply.backup_piece = message;
    return NNT_SLICE_MORE;
}

static void release_backup(void *context)
{
    nnt_store_backup_free(context);
}

void nnt_start_backup(nnt_call *call)
{
    static const nnt_sliced_work work = {backup_slice, release_backup};
    nnt_error err;
    if (nnt_user_check_admin(call->user, "make a backup, which holds every user's data", &err) < 0)
        nnt_call_fail(call, &err);
    else
        nnt_call_in_slices(call, &work, nnt_call_finish);
}
