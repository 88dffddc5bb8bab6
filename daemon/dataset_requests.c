/* Requests about datasets that exist. uploads.c makes them. */
#include "daemon/dataset_requests.h"

#include <inttypes.h>

#include "daemon/convert.h"
#include "daemon/expiry.h"
#include "daemon/preprocessing.h"
#include "daemon/requests.h"
#include "daemon/uploads.h"
#include "storage/sample_view.h"

enum {
    MAX_FORGOTTEN_AT_ONCE = 65536
};

static int find_dataset(nnt_call *call, nnt_store *store, const char *name, nnt_stored_dataset *out,
                        nnt_error *err)
{
    NNT_TRY(nnt_request_check_name("dataset", name, err));
    uint64_t temporary = nnt_uploads_find_temporary(call->uploads, name);
    if (!temporary)
        temporary = nnt_uploads_find_lent(store, name);
    if (temporary) {
        /* Another user's must fail in the same words as one that does not exist. */
        int rc = nnt_store_dataset_get_by_id(store, call->user, temporary, &call->region, out, err);
        if (rc != -ENOENT)
            return rc;
    }
    return nnt_store_dataset_get(store, call->user, name, &call->region, out, err);
}

static int resolve_random(nnt_call *call, uint64_t samples, nnt_stored_source *out, nnt_error *err)
{
    if (samples < 1 || samples > INT64_MAX)
        return nnt_fail(err, -EINVAL, "random:%" PRIu64 ": expected 1 to %" PRId64 " samples",
                        samples, INT64_MAX);
    out->samples = samples;
    out->name = nnt_region_format(&call->region, "random:%" PRIu64, samples);
    return out->name ? 0 : nnt_fail_memory(err);
}

int nnt_call_resolve_source(nnt_call *call, nnt_store *store, const char *role,
                            const Nnt__Pb__DataSource *source, nnt_stored_source *out,
                            nnt_error *err)
{
    *out = (nnt_stored_source){0};
    if (!source)
        return 0;
    if (source->source_case != NNT__PB__DATA_SOURCE__SOURCE_DATASET &&
        (source->held_out_share != 0 || source->held_out))
        return nnt_fail(err, -EINVAL, "%s: only a dataset has a held-out share", role);
    if (source->source_case == NNT__PB__DATA_SOURCE__SOURCE_RANDOM_SAMPLES)
        return resolve_random(call, source->random_samples, out, err);
    if (source->source_case != NNT__PB__DATA_SOURCE__SOURCE_DATASET)
        return nnt_fail(err, -EINVAL, "%s names neither a dataset nor random samples", role);

    nnt_stored_dataset dataset;
    NNT_TRY(find_dataset(call, store, source->dataset, &dataset, err));
    return nnt_store_dataset_select(store, call->user, dataset.id, source->held_out_share,
                                    source->held_out, &call->region, out, err);
}

nnt_caps_change nnt_caps_change_from_pb(const Nnt__Pb__DatasetCaps *caps)
{
    if (!caps)
        return (nnt_caps_change){0};
    return (nnt_caps_change){
        .max_samples = caps->has_max_samples ? &caps->max_samples : NULL,
        .max_bytes = caps->has_max_bytes ? &caps->max_bytes : NULL,
        .max_age_ms = caps->has_max_age_ms ? &caps->max_age_ms : NULL,
    };
}

/* The dataset with its caps and counts, or NULL. */
static Nnt__Pb__Dataset *describe(nnt_region *region, const nnt_stored_dataset *dataset)
{
    Nnt__Pb__Dataset *out = nnt_pb_dataset(region, dataset);
    Nnt__Pb__DatasetCaps *caps = nnt_message_new(region, &nnt__pb__dataset_caps__descriptor);
    if (!out || !caps)
        return NULL;
    NNT_PB_SET(caps, max_samples, dataset->max_samples);
    NNT_PB_SET(caps, max_bytes, dataset->max_bytes);
    NNT_PB_SET(caps, max_age_ms, dataset->max_age_ms);
    out->caps = caps;
    NNT_PB_SET(out, first_id, dataset->first_id);
    NNT_PB_SET(out, last_id, dataset->last_id);
    NNT_PB_SET(out, forgotten, dataset->forgotten);
    NNT_PB_SET(out, dropped, dataset->last_id - dataset->samples - dataset->forgotten);
    return out;
}

static int reply_dataset(nnt_call *call, const nnt_stored_dataset *dataset, nnt_error *err)
{
    call->reply.body_case = NNT__PB__REPLY__BODY_DATASET;
    call->reply.dataset = describe(&call->region, dataset);
    return call->reply.dataset ? 0 : nnt_fail_memory(err);
}

int nnt_call_reply_changed_dataset(nnt_call *call, const nnt_stored_dataset *dataset,
                                   nnt_error *err)
{
    if (dataset->max_age_ms)
        nnt_expiry_review(call->service->expiry);
    return reply_dataset(call, dataset, err);
}

int nnt_answer_dataset_list(nnt_call *call, nnt_store *store, nnt_error *err)
{
    nnt_stored_dataset *datasets;
    size_t count;
    NNT_TRY(nnt_store_dataset_list(store, call->user, &call->region, &datasets, &count, err));
    Nnt__Pb__Datasets *list = nnt_message_new(&call->region, &nnt__pb__datasets__descriptor);
    Nnt__Pb__Dataset **items = nnt_region_alloc(&call->region, count, sizeof *items);
    if (!list || !items)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        items[i] = describe(&call->region, &datasets[i]);
        if (!items[i])
            return nnt_fail_memory(err);
    }
    list->n_datasets = count;
    list->datasets = items;
    call->reply.body_case = NNT__PB__REPLY__BODY_DATASETS;
    call->reply.datasets = list;
    return 0;
}

int nnt_answer_dataset_show(nnt_call *call, nnt_store *store, nnt_error *err)
{
    nnt_stored_dataset dataset;
    NNT_TRY(find_dataset(call, store, call->request->dataset_show->name, &dataset, err));
    NNT_TRY(reply_dataset(call, &dataset, err));
    return nnt_reply_add_preprocessing(call, store, dataset.id, err);
}

int nnt_answer_dataset_limit(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const Nnt__Pb__DatasetLimit *request = call->request->dataset_limit;
    NNT_TRY(nnt_request_check_name("dataset", request->name, err));
    nnt_caps_change change = nnt_caps_change_from_pb(request->caps);
    nnt_stored_dataset dataset;
    NNT_TRY(nnt_store_dataset_limit(store, call->user, request->name, &change, &call->region,
                                    &dataset, err));
    NNT_TRY(nnt_call_reply_changed_dataset(call, &dataset, err));
    return nnt_reply_add_preprocessing(call, store, dataset.id, err);
}

int nnt_answer_dataset_forget(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const Nnt__Pb__DatasetForget *request = call->request->dataset_forget;
    NNT_TRY(nnt_request_check_name("dataset", request->name, err));
    if (request->n_ids > MAX_FORGOTTEN_AT_ONCE)
        return nnt_fail(err, -E2BIG, "the request has %zu ids, and the limit is %d", request->n_ids,
                        MAX_FORGOTTEN_AT_ONCE);
    nnt_stored_dataset dataset;
    NNT_TRY(nnt_store_dataset_forget(store, call->user, request->name, request->ids, request->n_ids,
                                     &call->region, &dataset, err));
    NNT_TRY(nnt_call_reply_changed_dataset(call, &dataset, err));
    return nnt_reply_add_preprocessing(call, store, dataset.id, err);
}

int nnt_answer_dataset_remove(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const char *name = call->request->dataset_remove->name;
    NNT_TRY(nnt_request_check_name("dataset", name, err));
    uint64_t temporary = nnt_uploads_find_temporary(call->uploads, name);
    if (!temporary)
        return nnt_store_dataset_remove(store, call->user, name, err);
    nnt_uploads_release_temporary(call->uploads, store, temporary);
    return 0;
}
