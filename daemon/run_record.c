/* Reads and writes a run's record. */
#include "daemon/run_record.h"

#include <string.h>
#include <strings.h>

#include "daemon/run_steps.h"

static void set_limits(const nnt_run *run, const Nnt__Pb__Train *request, Nnt__Pb__Job *job)
{
    uint64_t limit_bytes = request->write_limit_bytes;
    uint64_t written_bytes = run->usage.written_bytes;
    if (limit_bytes)
        NNT_PB_SET(job, write_bytes_left,
                   written_bytes < limit_bytes ? limit_bytes - written_bytes : 0);
    if (request->time_limit_seconds)
        NNT_PB_SET(job, seconds_left, (double)request->time_limit_seconds - run->usage.seconds);
    if (run->background)
        NNT_PB_SET(job, daily_bytes_left, run->daily_bytes_left);
}

/* A background run offers its best epoch, unless one of its own settings, which follow, says no. */
static int set_training_settings(const Nnt__Pb__Train *request, nnt_job_spec *spec, nnt_error *err)
{
    Nnt__Pb__Job *job = &spec->message;
    job->settings = nnt_region_alloc(&spec->region, request->n_settings + 1, sizeof *job->settings);
    if (!job->settings)
        return nnt_fail_memory(err);
    if (request->background)
        job->settings[job->n_settings++] = "keep_best=true";
    for (size_t i = 0; i < request->n_settings; i++)
        job->settings[job->n_settings++] = request->settings[i];
    return 0;
}

static int describe_training(const nnt_run *run, const nnt_stored_run *record,
                             const Nnt__Pb__Train *request, nnt_store *store, nnt_job_spec *spec,
                             nnt_error *err)
{
    Nnt__Pb__Job *job = &spec->message;
    NNT_TRY(set_training_settings(request, spec, err));
    set_limits(run, request, job);
    job->has_steps = request->has_steps;
    job->steps = request->steps;
    job->has_checkpoint_every = request->has_checkpoint_every;
    job->checkpoint_every = request->checkpoint_every;
    NNT_PB_SET(job, profile, request->profile);
    NNT_PB_SET(job, resume, record->checkpoint != 0);

    uint64_t checkpoint = job->resume ? record->checkpoint : record->start_checkpoint;
    NNT_TRY(nnt_job_spec_set_model(spec, store, record->model, checkpoint, err));
    NNT_TRY(nnt_job_spec_add_source(spec, store, &record->data, &job->data, err));
    return nnt_job_spec_add_source(spec, store, &record->test, &job->test, err);
}

/* Weights are scored in the model as it is served, so these are all that a run's settings decide.
 */
static bool applies_to_scoring(const char *setting)
{
    static const char *const keys[] = {"loss", "batch_size", "best_by", "fsu_path"};
    static const char section[] = "model.";
    if (strncasecmp(setting, section, strlen(section)) == 0)
        setting += strlen(section);
    size_t length = strcspn(setting, " =");
    for (size_t i = 0; i < NNT_COUNT(keys); i++) {
        if (length == strlen(keys[i]) && strncasecmp(setting, keys[i], length) == 0)
            return true;
    }
    return false;
}

static int describe_scoring(nnt_run *run, const nnt_stored_run *record, Nnt__Pb__Train *request,
                            nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    Nnt__Pb__Job *job = &spec->message;
    job->settings = request->settings;
    for (size_t i = 0; i < request->n_settings; i++) {
        if (applies_to_scoring(request->settings[i]))
            job->settings[job->n_settings++] = request->settings[i];
    }
    bool has_best = record->keep_best && record->best_checkpoint;
    uint64_t result = has_best ? record->best_checkpoint : record->checkpoint;
    bool is_result = run->stage == NNT_STAGE_SCORE_RESULT;
    NNT_TRY(nnt_job_spec_set_model(spec, store, record->model, is_result ? result : 0, err));
    nnt_stored_trial *trial = is_result ? &run->verdict.result : &run->verdict.previous;
    trial->checkpoint = spec->checkpoint;
    NNT_RUN_LOG(NNT_LOG_INFO, run, " is scoring %s, checkpoint %" PRIu64,
                is_result ? "its result" : "the current weights", trial->checkpoint);
    return nnt_job_spec_add_source(spec, store, &record->guard, &job->guard, err);
}

static int describe_job(nnt_run *run, const nnt_stored_run *record, nnt_store *store,
                        nnt_job_spec *spec, nnt_error *err)
{
    Nnt__Pb__Train *request;
    NNT_TRY(
        nnt_pb_unpack(&spec->region, &nnt__pb__train__descriptor, record->request, &request, err));
    Nnt__Pb__Job *job = &spec->message;
    NNT_PB_SET(job, seed, record->seed);
    NNT_PB_SET(job, threads, record->threads);
    NNT_PB_SET(job, background, record->background);
    NNT_TRY(nnt_job_spec_add_source(spec, store, &record->valid, &job->valid, err));
    if (run->stage != NNT_STAGE_TRAIN)
        return describe_scoring(run, record, request, store, spec, err);
    /* So that a guard set that does not fit the model is refused before the training. */
    NNT_TRY(nnt_job_spec_add_source(spec, store, &record->guard, &job->guard, err));
    return describe_training(run, record, request, store, spec, err);
}

int nnt_run_record_start(void *context, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    nnt_run *run = context;
    NNT_TRY(nnt_store_run_set_state(store, run->user, run->id, NNT_STORED_RUN_RUNNING, NULL, NULL,
                                    err));
    NNT_TRY(nnt_store_run_verify(store, run->id, err));
    nnt_stored_run record;
    NNT_TRY(nnt_store_run_get(store, run->user, run->id, &spec->region, &record, err));
    if (record.budget_bytes != run->budget_bytes)
        NNT_TRY(nnt_store_run_set_budget(store, run->user, run->id, run->budget_bytes, err));
    return describe_job(run, &record, store, spec, err);
}

static nnt_run_update news_of(const nnt_run *run)
{
    return (nnt_run_update){
        .progress = run->has_progress ? &run->progress : NULL,
        .epochs = run->epochs,
        .n_epochs = run->n_epochs,
        .usage = &run->usage,
        .daily_writes = run->daily_writes.size_bytes ? &run->daily_writes : NULL,
    };
}

/* Progress is left out: after a crash, the record must tell where the run goes on from. */
int nnt_run_record_news(void *context, nnt_store *store, nnt_error *err)
{
    const nnt_run *run = context;
    nnt_run_update update = news_of(run);
    update.progress = NULL;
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
        .update = news_of(run),
    };
    return nnt_store_run_commit(store, run->id, checkpoint->writer, &commit, id, err);
}

int nnt_run_record_end(void *context, nnt_store *store, nnt_error *err)
{
    const nnt_run *run = context;
    if (run->discard)
        return nnt_store_run_discard(store, run->user, run->id, err);
    nnt_run_update update = news_of(run);
    if (run->background && run->final_state == NNT_STORED_RUN_DONE)
        return nnt_store_run_conclude(store, run->user, run->id, &run->verdict, &update, err);
    const char *reason = run->final_state == NNT_STORED_RUN_FAILED ? run->reason.message : NULL;
    return nnt_store_run_set_state(store, run->user, run->id, run->final_state, reason, &update,
                                   err);
}
