/* The life of a runner process. */
#include "daemon/runner/runner.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/log.h"
#include "daemon/runner/describe.h"
#include "daemon/runner/frozen.h"
#include "daemon/runner/memory.h"
#include "daemon/runner/model_graph.h"
#include "daemon/runner/networks.h"
#include "daemon/runner/preprocessing.h"
#include "daemon/runner/priority.h"
#include "daemon/runner/revision.h"
#include "daemon/runner/sandbox.h"
#include "daemon/runner/trace.h"
#include "engine/passes/widen.h"
#include "engine/plan/panels.h"

static int (*const tasks[])(nnt_task *task, nnt_error *err) = {
    [NNT__PB__JOB__KIND__PREPARE] = nnt_task_prepare, [NNT__PB__JOB__KIND__TRAIN] = nnt_task_train,
    [NNT__PB__JOB__KIND__EVAL] = nnt_task_eval,       [NNT__PB__JOB__KIND__SERVE] = nnt_task_serve,
    [NNT__PB__JOB__KIND__EXPORT] = nnt_task_export,   [NNT__PB__JOB__KIND__STEP] = nnt_task_step,
    [NNT__PB__JOB__KIND__TRACE] = nnt_task_trace,
};

/* Decides how memory holds the weights. */
static int choose_forms(const Nnt__Pb__Job *job, nnt_model *model, const nnt_kernels *kernels,
                        nnt_error *err)
{
    if (job->kind == NNT__PB__JOB__KIND__PREPARE || job->kind == NNT__PB__JOB__KIND__EXPORT)
        return 0;
    NNT_TRY(nnt_model_narrow_frozen(model, err));
    if (job->kind != NNT__PB__JOB__KIND__SERVE)
        return 0;
    NNT_TRY(nnt_model_store_in_panels(model, kernels, err));
    /* Under a budget they stay as training has them, so that both stream from one file. */
    const nnt_variables *variables = &model->variables;
    for (size_t i = 0; job->budget_bytes && i < variables->count + variables->n_parts; i++) {
        if (nnt_variable_is_streamable(variables->items[i]))
            variables->items[i]->panel_columns = 0;
    }
    return 0;
}

static int do_job(nnt_runner_link link, nnt_error *err)
{
    NNT_AUTO_MESSAGE Nnt__Pb__ToRunner *message = NULL;
    NNT_TRY(nnt_runner_receive(&link, NNT__PB__TO_RUNNER__BODY_JOB, &message, err));
    const Nnt__Pb__Job *job = message->job;
    if (job->background)
        nnt_runner_become_idle();
    /* It must come before any thread starts, and before the model loads a plugin. */
    NNT_TRY(nnt_sandbox_enter(job->plugin_dir, job->swap_dir, err));
    bool planning = job->kind == NNT__PB__JOB__KIND__PLAN;
    if (!planning && ((size_t)job->kind >= NNT_COUNT(tasks) || !tasks[job->kind]))
        return nnt_fail(err, -EPROTO, "unknown kind of job %d", job->kind);

    if (job->inspect)
        return nnt_runner_inspect(job, &link, err);

    NNT_AUTO(nnt_model) model = NULL;
    NNT_TRY(nnt_model_for_weights(job, &model, err));
    const Nnt__Pb__Preprocessing *preprocessing;
    NNT_TRY(nnt_job_preprocessing(job, model, &preprocessing, err));
    if (job->graph)
        return nnt_runner_graph(model, &link, err);
    nnt_session_options options = {.threads = job->threads ? job->threads : 1,
                                   .plain = !model->memory_optimization};
    NNT_TRY(nnt_kernels_select(&options.kernels, err));
    NNT_TRY(choose_forms(job, model, options.kernels, err));
    __attribute__((cleanup(nnt_memory_clear))) nnt_memory memory = {0};
    NNT_TRY(nnt_memory_fit(job, model, &options, &memory, err));
    NNT_TRY(nnt_memory_announce(&memory, job, &link, err));
    if (planning)
        return nnt_runner_plan(&memory, &link, err);
    nnt_error warning;
    if (nnt_memory_warning(&memory, &warning))
        nnt_log(NNT_LOG_WARNING, "%s", warning.message);
    /* What planning freed must leave the process before the arena fills it. */
    malloc_trim(0);

    __attribute__((cleanup(nnt_profile_clear))) nnt_profile profile = {0};
    options.profile = job->profile ? &profile : NULL;
    options.fit = memory.fit;
    options.swap_dir = memory.swap_dir;
    NNT_AUTO(nnt_session) session = NULL;
    NNT_TRY(nnt_session_new(model, &options, &session, err));

    nnt_task task = {job, link, model, session, .fit = memory.fit, .preprocessing = preprocessing};
    NNT_TRY(nnt_task_open_frozen(&task, err));
    return tasks[job->kind](&task, err);
}

int nnt_runner_main(void)
{
    /* If the daemon died before this call, the channel is closed, which ends the runner too. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "nntd-runner");
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);

    nnt_runner_link link = {.fd = NNT_RUNNER_CHANNEL_FD};
    nnt_error err;
    if (do_job(link, &err) == 0)
        return 0;

    Nnt__Pb__Error failure = NNT__PB__ERROR__INIT;
    NNT_PB_SET(&failure, code, (uint32_t)-err.code);
    failure.message = err.message;
    if (NNT_RUNNER_SEND(&link, FAILED, failed, &failure, NULL) < 0 && err.code != -ECONNRESET)
        nnt_log(NNT_LOG_ERROR, "runner: %s", err.message);
    return 1;
}
