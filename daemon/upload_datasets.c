/* Uploads that become datasets, and the temporary ones that a connection then holds. */
#include <inttypes.h>
#include <string.h>

#include "base/parse.h"
#include "daemon/convert.h"
#include "daemon/dataset_requests.h"
#include "daemon/preprocessing.h"
#include "daemon/requests.h"
#include "daemon/upload_slot.h"

#define TEMPORARY_PREFIX "temporary:"
#define LENT_PREFIX "temporary:lent:"

static int check_dataset_open(const Nnt__Pb__DatasetOpen *request, nnt_error *err)
{
    if (!request->name)
        return nnt_fail(err, -EINVAL, "the request names no dataset");
    if (!request->has_mode || !protobuf_c_enum_descriptor_get_value(
                                  &nnt__pb__dataset_open__mode__descriptor, request->mode))
        return nnt_fail(err, -EINVAL, "the mode must be CREATE, APPEND or TEMPORARY");
    if (request->n_fields > NNT_STORE_MAX_FIELDS)
        return nnt_fail(err, -EINVAL, "the dataset has %zu fields, and the limit is %d",
                        request->n_fields, NNT_STORE_MAX_FIELDS);
    return 0;
}

static int open_writer(nnt_upload_slot *slot, const Nnt__Pb__DatasetOpen *request, nnt_error *err)
{
    nnt_stored_field fields[NNT_STORE_MAX_FIELDS];
    for (size_t i = 0; i < request->n_fields; i++)
        NNT_TRY(nnt_field_from_pb(request->fields[i], &fields[i], err));
    NNT_TRY(nnt_dataset_writer_new(slot->store, slot->owner, request->name,
                                   (nnt_stored_dataset_mode)request->mode, fields,
                                   request->n_fields, &slot->writer, err));
    slot->lend = request->lend;
    nnt_caps_change caps = nnt_caps_change_from_pb(request->caps);
    return request->caps ? nnt_dataset_writer_set_caps(slot->writer, &caps, err) : 0;
}

static int offer_preprocessing(nnt_call *call, nnt_upload_slot *slot, nnt_error *err)
{
    return nnt_dataset_writer_offer(slot->writer, slot->store, slot->owner, slot->preprocessing,
                                    &call->region, err);
}

static int take_preprocessing(nnt_call *call, nnt_upload_slot *slot, nnt_error *err)
{
    const Nnt__Pb__DatasetOpen *request = call->request->dataset_open;
    int rc = nnt_dataset_open_check_preprocessing(request, err);
    if (rc == 0)
        rc = nnt_pb_pack(&slot->region, &request->preprocessing->base, &slot->preprocessing, err);
    if (rc == 0)
        rc = offer_preprocessing(call, slot, err);
    return rc < 0 ? nnt_fail_within(err, rc, "dataset \"%.255s\"", request->name) : 0;
}

static int hold_temporary(nnt_uploads *uploads, uint64_t id, nnt_error *err)
{
    if (uploads->n_temporaries >= NNT_MAX_TEMPORARY_DATASETS)
        return nnt_fail(err, -EBUSY, "this connection already has %d temporary datasets",
                        NNT_MAX_TEMPORARY_DATASETS);
    if (nnt_reserve(&uploads->temporaries, &uploads->temporaries_capacity,
                    uploads->n_temporaries + 1, sizeof *uploads->temporaries) < 0)
        return nnt_fail_memory(err);
    uploads->temporaries[uploads->n_temporaries++] = id;
    return 0;
}

static int commit_dataset(nnt_call *call, nnt_store *store, nnt_upload_slot *slot, nnt_error *err)
{
    nnt_stored_dataset dataset;
    NNT_TRY(offer_preprocessing(call, slot, err));
    NNT_TRY(nnt_dataset_writer_commit(slot->writer, &call->region, &dataset, err));
    if (dataset.temporary) {
        int rc = hold_temporary(call->uploads, dataset.id, err);
        if (rc < 0) {
            nnt_store_dataset_release(store, dataset.id);
            return rc;
        }
        dataset.name = nnt_region_format(&call->region, "%s%" PRIu64,
                                         slot->lend ? LENT_PREFIX : TEMPORARY_PREFIX, dataset.id);
        if (!dataset.name)
            return nnt_fail_memory(err);
    }
    NNT_TRY(nnt_call_reply_changed_dataset(call, &dataset, err));
    NNT_TRY(nnt_reply_add_preprocessing(call, store, dataset.id, err));
    NNT_PB_SET(call->reply.dataset, first_added_id,
               dataset.last_id + 1 - nnt_dataset_writer_samples(slot->writer));
    return 0;
}

int nnt_answer_dataset_open(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const Nnt__Pb__DatasetOpen *request = call->request->dataset_open;
    NNT_TRY(check_dataset_open(request, err));
    nnt_upload_slot *slot;
    NNT_TRY(nnt_upload_slot_open(call, store, &slot, err));
    int rc = open_writer(slot, request, err);
    if (rc == 0 && request->preprocessing)
        rc = take_preprocessing(call, slot, err);
    if (rc == 0 && !request->has_records)
        return 0;
    if (rc == 0)
        rc = nnt_upload_slot_write(slot, request->records, err);
    if (rc == 0)
        rc = commit_dataset(call, store, slot, err);
    nnt_upload_slot_discard(slot);
    return rc;
}

int nnt_answer_dataset_commit(nnt_call *call, nnt_store *store, nnt_error *err)
{
    nnt_upload_slot *slot;
    NNT_TRY(nnt_upload_slot_find(call->uploads, call->request->dataset_commit->id, &slot, err));
    if (slot->fd >= 0)
        return nnt_fail(err, -EINVAL, "upload %" PRIu64 " is a file, not a dataset", slot->id);
    int rc = nnt_upload_slot_check_intact(slot, err);
    if (rc == 0)
        rc = commit_dataset(call, store, slot, err);
    nnt_upload_slot_discard(slot);
    return rc;
}

/* The number that follows the prefix, or 0. */
static uint64_t id_in(const char *name, const char *prefix)
{
    size_t length = strlen(prefix);
    uint64_t id;
    return strncmp(name, prefix, length) == 0 && nnt_parse_u64(name + length, &id) ? id : 0;
}

uint64_t nnt_uploads_find_lent(nnt_store *store, const char *name)
{
    uint64_t id = id_in(name, LENT_PREFIX);
    return id && nnt_store_dataset_is_held(store, id) ? id : 0;
}

uint64_t nnt_uploads_find_temporary(const nnt_uploads *uploads, const char *name)
{
    if (!uploads)
        return 0;
    uint64_t id = id_in(name, TEMPORARY_PREFIX);
    for (size_t i = 0; i < uploads->n_temporaries; i++) {
        if (uploads->temporaries[i] == id)
            return id;
    }
    return 0;
}

void nnt_uploads_release_temporary(nnt_uploads *uploads, nnt_store *store, uint64_t id)
{
    for (size_t i = 0; i < uploads->n_temporaries; i++) {
        if (uploads->temporaries[i] != id)
            continue;
        uploads->temporaries[i] = uploads->temporaries[--uploads->n_temporaries];
        nnt_store_dataset_release(store, id);
        return;
    }
}
