/* If the weights are sound, the fault lies in the batch at hand, which is run again under watch. If
 * they are not, an earlier step spoilt them with a finite loss. Training is reproducible, so it is
 * then repeated from the last checkpoint up to that step. */
#include "daemon/runner/blame.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "daemon/runner/batch.h"
#include "daemon/runner/checkpoint.h"
#include "daemon/runner/evaluate.h"
#include "daemon/runner/prefix_cache.h"
#include "engine/runtime/culprit.h"

#define DIVERGED "training diverged"
#define ADVICE "; try a lower learning rate"

enum {
    BLOCK_ELEMENTS = 4096
};

typedef struct {
    nnt_task *task;
    const nnt_history *history;
    Nnt__Pb__TrainingState state;
    nnt_error cause; /* The best explanation so far. */
} inquiry;

static nnt_arena *arena_of(const inquiry *q)
{
    return nnt_session_machine(q->task->session)->arena;
}

static bool is_spoilt(const inquiry *q, const nnt_variable *variable)
{
    nnt_flaw tolerated = nnt_variable_is_mask(variable) ? NNT_INFINITY : NNT_FINITE;
    size_t total = nnt_shape_count(&variable->type.shape);
    for (size_t first = 0; first < total; first += BLOCK_ELEMENTS) {
        float block[BLOCK_ELEMENTS];
        size_t count = nnt_min(BLOCK_ELEMENTS, total - first);
        nnt_arena_read(arena_of(q), variable, first, count, block);
        if (nnt_worst_flaw(block, count) > tolerated)
            return true;
    }
    return false;
}

static const nnt_variable *find_spoilt(const inquiry *q, bool with_statistics)
{
    const nnt_variables *variables = &q->task->model->variables;
    for (size_t i = 0; i < variables->count; i++) {
        const nnt_variable *variable = variables->items[i];
        if ((with_statistics || variable->role != NNT_STATISTIC) && is_spoilt(q, variable))
            return variable;
    }
    return NULL;
}

static bool is_in_checkpoint(const inquiry *q, const nnt_variable *variable)
{
    const Nnt__Pb__Job *job = q->task->job;
    if (q->history->has_committed || variable->role != NNT_OPTIMIZER_STATE)
        return true;
    bool continues = job->resume || q->task->model->training.continue_train;
    for (size_t i = 0; continues && i < job->checkpoint->n_tensors; i++) {
        if (strcmp(job->checkpoint->tensors[i]->name, variable->name) == 0)
            return true;
    }
    return false;
}

static void zero(const inquiry *q, const nnt_variable *variable)
{
    const float block[BLOCK_ELEMENTS] = {0};
    size_t total = nnt_shape_count(&variable->type.shape);
    for (size_t first = 0; first < total; first += BLOCK_ELEMENTS)
        nnt_arena_write(arena_of(q), variable, first, nnt_min(BLOCK_ELEMENTS, total - first),
                        block);
}

static int check_ration(const inquiry *q, uint64_t size_bytes, nnt_error *err)
{
    const nnt_ration *ration = q->history->ration;
    NNT_TRY(nnt_runner_poll(&q->task->link, err));
    if (q->task->link.stop_requested || nnt_ration_is_time_up(ration) ||
        !nnt_ration_run_allows(ration, size_bytes) || !nnt_ration_day_allows(ration, size_bytes))
        return nnt_fail(err, -ECANCELED, "the run has to end");
    return 0;
}

static int go_back(inquiry *q, nnt_error *err)
{
    NNT_TRY(check_ration(q, q->history->ration->load_bytes, err));
    NNT_TRY(nnt_runner_await_commit(&q->task->link, err));
    const nnt_variables *variables = &q->task->model->variables;
    for (size_t i = 0; i < variables->count; i++) {
        const nnt_variable *variable = variables->items[i];
        if (!is_in_checkpoint(q, variable))
            zero(q, variable);
        else if (variable->trained || variable->role != NNT_WEIGHT)
            NNT_TRY(nnt_task_load_variable(q->task, variable, err));
    }
    q->state = q->history->saved;
    return nnt_arena_flush(arena_of(q), err);
}

static int take_step(inquiry *q, nnt_error *err)
{
    const nnt_history *history = q->history;
    Nnt__Pb__TrainingState *state = &q->state;
    NNT_TRY(check_ration(q, history->ration->step_bytes, err));
    if (state->position == nnt_data_samples(history->data)) {
        state->epoch++;
        state->position = 0;
    }
    size_t samples;
    return nnt_task_train_batch(q->task, history->data, history->total_steps - state->steps, state,
                                &samples, err);
}

static int validate(inquiry *q, nnt_error *err)
{
    Nnt__Pb__Score score;
    return nnt_task_evaluate(q->task, q->history->valid, &score, err);
}

static const char *noun_for(nnt_flaw flaw)
{
    return flaw == NNT_NAN ? "NaN" : "infinity";
}

static void accuse_sample(inquiry *q, const nnt_data *data, const nnt_culprit *culprit)
{
    const nnt_model *model = q->task->model;
    uint64_t id = nnt_data_identify(data, culprit->position).id;
    if (culprit->slot < model->n_inputs)
        nnt_error_set(&q->cause, 0,
                      "the input sample already held %s: sample %" PRIu64
                      ", as layer \"%.200s\" read it; check the data",
                      noun_for(culprit->flaw), id, culprit->layer);
    else
        nnt_error_set(&q->cause, 0,
                      "the input sample already held %s: the label of sample %" PRIu64
                      "; check the data",
                      noun_for(culprit->flaw), id);
}

static void accuse_op(inquiry *q, const nnt_culprit *culprit, uint64_t step)
{
    static const char *const phases[] = {
        [NNT_PHASE_FORWARD] = "forward pass",
        [NNT_PHASE_BACKWARD] = "backward pass",
        [NNT_PHASE_UPDATE] = "update",
    };
    const char *layer = culprit->layer;
    size_t length = strlen(layer);
    const nnt_variable *variable = culprit->variable;
    if (variable) {
        variable = variable->whole ? variable->whole : variable;
        layer = variable->node ? variable->node : variable->name;
        length = strcspn(layer, variable->node ? "" : ":");
    }
    nnt_error_set(
        &q->cause, 0,
        "the first %s came from op %s of layer \"%.*s\", in the %s of step %" PRIu64 ADVICE,
        noun_for(culprit->flaw), culprit->op, (int)nnt_min(length, 300), layer,
        phases[culprit->phase], step);
}

/* Without the caches of frozen layers, which would pass for inputs. Ops that each belong to one
 * layer may need more memory than the job has, and then the run's own ops have to do. */
static void watch(inquiry *q, int (*work)(inquiry *q, nnt_error *err), const nnt_data *data,
                  uint64_t step)
{
    nnt_prefix_cache_free(NNT_MOVE(q->task->train_cache));
    nnt_prefix_cache_free(NNT_MOVE(q->task->valid_cache));
    __attribute__((cleanup(nnt_inquest_clear))) nnt_inquest inquest = {0};
    nnt_watch *how = nnt_session_watch(q->task->session);
    *how = (nnt_watch){nnt_inquest_observe, &inquest, .layers_apart = true};
    nnt_error ignored;
    int rc = work(q, &ignored);
    how->layers_apart = false;
    if (rc < 0 && rc != -ERANGE)
        rc = work(q, &ignored);
    *how = (nnt_watch){0};

    if (rc != -ERANGE || !inquest.found.flaw)
        return;
    if (inquest.found.phase == NNT_PHASE_INPUT)
        accuse_sample(q, data, &inquest.found);
    else
        accuse_op(q, &inquest.found, step);
}

static int advance_to(inquiry *q, uint64_t steps, nnt_error *err)
{
    while (q->state.steps < steps)
        NNT_TRY(take_step(q, err));
    return 0;
}

/* From the checkpoint. The last step is the usual suspect, so that is tried before any search. */
static int stop_before_spoiling(inquiry *q, uint64_t last, nnt_error *err)
{
    NNT_TRY(advance_to(q, last - 1, err));
    if (!find_spoilt(q, true))
        return 0;
    NNT_TRY(go_back(q, err));
    do
        NNT_TRY(take_step(q, err));
    while (q->state.steps < last && !find_spoilt(q, true));
    uint64_t spoiling = q->state.steps;
    NNT_TRY(go_back(q, err));
    return advance_to(q, spoiling - 1, err);
}

static int search_earlier_steps(inquiry *q, const nnt_variable *spoilt, nnt_error *err)
{
    uint64_t last = q->state.steps;
    nnt_error_set(&q->cause, 0, "the weight %.300s already held NaN or infinity" ADVICE,
                  spoilt->name);
    if (last == q->history->saved.steps)
        return 0;
    NNT_TRY(go_back(q, err));
    if (find_spoilt(q, true))
        return 0;
    NNT_TRY(stop_before_spoiling(q, last, err));
    watch(q, take_step, q->history->data, q->state.steps + 1);
    return 0;
}

static void inquire(inquiry *q)
{
    const nnt_history *history = q->history;
    nnt_error ignored;
    /* A step that was cut short has changed only statistics, which it does not read. */
    const nnt_variable *spoilt = find_spoilt(q, history->doing != NNT_DOING_STEP);
    if (spoilt)
        search_earlier_steps(q, spoilt, &ignored);
    else if (history->doing == NNT_DOING_STEP)
        watch(q, take_step, history->data, q->state.steps + 1);
    else if (history->doing == NNT_DOING_VALIDATION)
        watch(q, validate, history->valid, q->state.steps);
}

void nnt_blame(nnt_task *task, const nnt_history *history, const Nnt__Pb__TrainingState *now,
               nnt_error *failure)
{
    if (strncmp(failure->message, DIVERGED, strlen(DIVERGED)) != 0)
        return;
    inquiry q = {task, history, .state = *now};
    inquire(&q);
    if (!*q.cause.message)
        return;
    nnt_error symptom = *failure;
    char *advice = strstr(symptom.message, ADVICE);
    if (advice)
        *advice = '\0';
    nnt_error_set(failure, symptom.code, "%s; %s", symptom.message, q.cause.message);
}
