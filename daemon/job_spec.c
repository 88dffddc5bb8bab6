/* Gathers a job's inputs from the store. */
#include "daemon/job_spec.h"

#include <assert.h>

#include "base/io.h"
#include "daemon/preprocessing.h"
#include "daemon/runner/runner.h"

int nnt_job_spec_pin(nnt_job_spec *spec, nnt_store *store, uint64_t checkpoint, nnt_error *err)
{
    NNT_TRY(nnt_store_checkpoint_pin(store, spec->user, checkpoint, err));
    if (spec->checkpoint)
        nnt_store_checkpoint_unpin(store, spec->checkpoint);
    spec->checkpoint = checkpoint;
    return 0;
}

int nnt_job_spec_set_model(nnt_job_spec *spec, nnt_store *store, const char *name,
                           uint64_t checkpoint, nnt_error *err)
{
    nnt_stored_model model;
    NNT_TRY(nnt_store_model_get(store, spec->user, name, &spec->region, &model, err));
    NNT_TRY(nnt_pb_unpack(&spec->region, &nnt__pb__description__descriptor, model.description,
                          &spec->message.description, err));
    spec->model = model.id;
    NNT_TRY(nnt_job_spec_pin(spec, store, checkpoint ? checkpoint : model.checkpoint, err));

    nnt_manifest manifest;
    NNT_TRY(nnt_store_checkpoint_manifest(store, spec->user, spec->checkpoint, &spec->region,
                                          &manifest, err));
    spec->message.checkpoint = nnt_pb_manifest(&spec->region, &manifest);
    return spec->message.checkpoint ? 0 : nnt_fail_memory(err);
}

int nnt_job_spec_add_file(nnt_job_spec *spec, int fd)
{
    assert(spec->n_files < NNT_JOB_MAX_FILES);
    spec->files[spec->n_files++] = fd;
    return NNT_RUNNER_CHANNEL_FD + (int)spec->n_files;
}

static int open_dataset(nnt_job_spec *spec, nnt_store *store, const nnt_stored_source *source,
                        Nnt__Pb__JobData *data, nnt_error *err)
{
    nnt_stored_dataset dataset;
    NNT_TRY(nnt_store_dataset_get_by_id(store, spec->user, source->dataset, &spec->region, &dataset,
                                        err));
    Nnt__Pb__Dataset *described = nnt_pb_dataset(&spec->region, &dataset);
    if (!described)
        return nnt_fail_memory(err);
    data->n_fields = described->n_fields;
    data->fields = described->fields;
    NNT_TRY(nnt_dataset_preprocessing(store, spec->user, dataset.id, &spec->region,
                                      &data->preprocessing, err));

    assert(spec->n_views < NNT_JOB_MAX_SOURCES);
    nnt_sample_files files;
    NNT_TRY(
        nnt_sample_view_new(store, spec->user, source, &spec->views[spec->n_views], &files, err));
    spec->n_views++;
    NNT_PB_SET(data, fd, nnt_job_spec_add_file(spec, files.records_fd));
    NNT_PB_SET(data, set_fd, nnt_job_spec_add_file(spec, files.set_fd));
    return 0;
}

int nnt_job_spec_add_source(nnt_job_spec *spec, nnt_store *store, const nnt_stored_source *source,
                            Nnt__Pb__JobData **out, nnt_error *err)
{
    if (!source->samples)
        return 0;
    Nnt__Pb__JobData *data = nnt_message_new(&spec->region, &nnt__pb__job_data__descriptor);
    if (!data)
        return nnt_fail_memory(err);
    data->name = (char *)source->name;
    NNT_PB_SET(data, samples, source->samples);
    if (source->dataset)
        NNT_TRY(open_dataset(spec, store, source, data, err));
    *out = data;
    return 0;
}

void nnt_job_spec_clear(nnt_job_spec *spec, nnt_store *store)
{
    nnt_region_clear(&spec->region);
    while (spec->n_files)
        nnt_close(&spec->files[--spec->n_files]);
    while (spec->n_views)
        nnt_sample_view_free(spec->views[--spec->n_views]);
    if (spec->checkpoint)
        nnt_store_checkpoint_unpin(store, spec->checkpoint);
    spec->checkpoint = 0;
}
