/* What every kind of job is given: its message, its channel and its compiled model. */
#pragma once

#include "daemon/runner/link.h"
#include "engine/runtime/session.h"

typedef struct {
    const Nnt__Pb__Job *job;
    nnt_runner_link link;
    const nnt_model *model;
    nnt_session *session;
    const nnt_fit *fit;
    struct nnt_prefix_cache *train_cache; /* Either may be NULL. */
    struct nnt_prefix_cache *valid_cache;
    bool streams_frozen; /* Its large frozen weights are loaded, and a file holds them. */
    const Nnt__Pb__Preprocessing *preprocessing; /* The job's own, which may be empty. */
} nnt_task;

/* One for each kind of job. Each sends its own Done. */
int nnt_task_prepare(nnt_task *task, nnt_error *err);
int nnt_task_train(nnt_task *task, nnt_error *err);
int nnt_task_eval(nnt_task *task, nnt_error *err);
int nnt_task_serve(nnt_task *task, nnt_error *err);
int nnt_task_step(nnt_task *task, nnt_error *err);
int nnt_task_export(nnt_task *task, nnt_error *err);
