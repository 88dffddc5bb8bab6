/* Requests about datasets that exist. uploads.c makes them. */
#include "daemon/dataset_requests.h"

#include <inttypes.h>

#include "daemon/convert.h"
#include "daemon/requests.h"
#include "daemon/uploads.h"

static int find_dataset(nnt_call *call, nnt_store *store, const char *name, nnt_stored_dataset *out,
                        nnt_error *err)
{
    NNT_TRY(nnt_request_check_name("dataset", name, err));
    uint64_t temporary = nnt_uploads_find_temporary(call->uploads, name);
    if (temporary)
        return nnt_store_dataset_get_by_id(store, call->user, temporary, &call->region, out, err);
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
    if (source->source_case == NNT__PB__DATA_SOURCE__SOURCE_RANDOM_SAMPLES)
        return resolve_random(call, source->random_samples, out, err);
    if (source->source_case != NNT__PB__DATA_SOURCE__SOURCE_DATASET)
        return nnt_fail(err, -EINVAL, "%s names neither a dataset nor random samples", role);

    nnt_stored_dataset dataset;
    NNT_TRY(find_dataset(call, store, source->dataset, &dataset, err));
    if (!dataset.samples)
        return nnt_fail(err, -EINVAL, "dataset \"%s\" has no samples", dataset.name);
    *out = (nnt_stored_source){
        .dataset = dataset.id, .name = dataset.name, .samples = dataset.samples};
    return 0;
}

int nnt_answer_dataset_list(nnt_call *call, nnt_store *store, nnt_error *err)
{
    nnt_stored_dataset *datasets;
    size_t count;
    NNT_TRY(nnt_store_dataset_list(store, call->user, &call->region, &datasets, &count, err));
    Nnt__Pb__Datasets *list = nnt_pb_new(&call->region, &nnt__pb__datasets__descriptor);
    Nnt__Pb__Dataset **items = nnt_region_alloc(&call->region, count, sizeof *items);
    if (!list || !items)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        items[i] = nnt_pb_dataset(&call->region, &datasets[i]);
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
    call->reply.body_case = NNT__PB__REPLY__BODY_DATASET;
    call->reply.dataset = nnt_pb_dataset(&call->region, &dataset);
    return call->reply.dataset ? 0 : nnt_fail_memory(err);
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
