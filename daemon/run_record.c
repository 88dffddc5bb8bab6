/* Reads and writes a run's record. */
#include "daemon/run_record.h"

#include "daemon/run.h"

static int describe_job(const nnt_stored_run *record, nnt_store *store, nnt_job_spec *spec,
                        nnt_error *err)
{
    Nnt__Pb__Train *request;
    NNT_TRY(
        nnt_pb_unpack(&spec->region, &nnt__pb__train__descriptor, record->request, &request, err));
    Nnt__Pb__Job *job = &spec->message;
    job->n_settings = request->n_settings;
    job->settings = request->settings;
    job->has_steps = request->has_steps;
    job->steps = request->steps;
    job->has_checkpoint_every = request->has_checkpoint_every;
    job->checkpoint_every = request->checkpoint_every;
    NNT_PB_SET(job, seed, record->seed);
    NNT_PB_SET(job, threads, record->threads);
    NNT_PB_SET(job, resume, record->checkpoint != 0);

    uint64_t checkpoint = job->resume ? record->checkpoint : record->start_checkpoint;
    NNT_TRY(nnt_job_spec_set_model(spec, store, record->model, checkpoint, err));
    NNT_TRY(nnt_job_spec_add_source(spec, store, &record->data, &job->data, err));
    NNT_TRY(nnt_job_spec_add_source(spec, store, &record->valid, &job->valid, err));
    return nnt_job_spec_add_source(spec, store, &record->test, &job->test, err);
}

int nnt_run_record_start(void *context, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    const nnt_run *run = context;
    NNT_TRY(nnt_store_run_set_state(store, run->user, run->id, NNT_STORED_RUN_RUNNING, NULL, NULL,
                                    err));
    nnt_stored_run record;
    NNT_TRY(nnt_store_run_get(store, run->user, run->id, &spec->region, &record, err));
    if (record.budget_bytes != run->budget_bytes)
        NNT_TRY(nnt_store_run_set_budget(store, run->user, run->id, run->budget_bytes, err));
    return describe_job(&record, store, spec, err);
}

/* Progress is left out: after a crash, the record must tell where the run goes on from. */
int nnt_run_record_epochs(void *context, nnt_store *store, nnt_error *err)
{
    const nnt_run *run = context;
    nnt_run_update update = {.epochs = run->epochs, .n_epochs = run->n_epochs};
    return nnt_store_run_update(store, run->user, run->id, &update, err);
}

int nnt_run_record_checkpoint(void *context, nnt_store *store, const nnt_job_checkpoint *checkpoint,
                              uint64_t *id, nnt_error *err)
{
    const nnt_run *run = context;
    nnt_run_commit commit = {
        .step = checkpoint->step,
        .state = checkpoint->state,
        .kept = checkpoint->requested,
        .merit = run->merit,
        .update = {run->has_progress ? &run->progress : NULL, run->epochs, run->n_epochs, NULL,
                   NULL},
    };
    return nnt_store_run_commit(store, run->id, checkpoint->writer, &commit, id, err);
}

int nnt_run_record_end(void *context, nnt_store *store, nnt_error *err)
{
    const nnt_run *run = context;
    if (run->discard)
        return nnt_store_run_discard(store, run->user, run->id, err);
    nnt_run_update update = {run->has_progress ? &run->progress : NULL, run->epochs, run->n_epochs,
                             NULL, NULL};
    const char *reason = run->final_state == NNT_STORED_RUN_FAILED ? run->reason.message : NULL;
    return nnt_store_run_set_state(store, run->user, run->id, run->final_state, reason, &update,
                                   err);
}
