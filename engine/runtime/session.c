/* Keeps a model's programs over one arena, and runs a batch whole or in parts. */
#include "engine/runtime/session.h"

#include <math.h>

#include "base/checked.h"
#include "engine/runtime/initialize.h"

typedef struct {
    nnt_program *program;
    nnt_mode mode;
    size_t samples;
    uint64_t last_used;
} kept_program;

struct nnt_session {
    const nnt_model *model;
    const nnt_fit *fit;
    bool plain;
    nnt_machine machine;
    nnt_watch watch;
    size_t parts[NNT_N_MODES]; /* The most samples at once in each mode; 0 until it is known. */
    float **outputs;           /* Where a part's outputs go. */
    kept_program programs[NNT_KEPT_PROGRAMS];
    uint64_t uses;
};

/* An unsplit batch may be of any size, as far as the workspace allows. */
static size_t part_limit(const nnt_fit *fit)
{
    return fit->part < fit->request.batch ? fit->part : SIZE_MAX;
}

int nnt_session_new(const nnt_model *model, const nnt_session_options *options, nnt_session **out,
                    nnt_error *err)
{
    NNT_AUTO(nnt_session) session = nnt_calloc(1, sizeof *session);
    if (!session)
        return nnt_fail_memory(err);
    const nnt_fit *fit = options->fit;
    *session = (nnt_session){model, fit, options->plain, .machine.kernels = options->kernels};
    session->machine.profile = options->profile;
    session->machine.watch = &session->watch;
    session->outputs = nnt_calloc(model->n_outputs, sizeof *session->outputs);
    if (!session->outputs)
        return nnt_fail_memory(err);
    if (fit) {
        session->parts[fit->request.mode] = part_limit(fit);
        session->machine.workspace_bytes = fit->workspace_bytes;
        session->machine.lookahead = model->fsu_lookahead;
    }
    NNT_TRY(nnt_pool_new(options->threads, &session->machine.pool, err));
    NNT_TRY(nnt_arena_new(&model->variables, fit ? fit->homes : NULL, options->swap_dir,
                          &session->machine.arena, err));
    *out = NNT_MOVE(session);
    return 0;
}

void nnt_session_free(nnt_session *session)
{
    if (!session)
        return;
    for (size_t i = 0; i < NNT_KEPT_PROGRAMS; i++)
        nnt_program_free(session->programs[i].program);
    nnt_arena_free(session->machine.arena);
    nnt_pool_free(session->machine.pool);
    free(session->outputs);
    free(session);
}

const nnt_model *nnt_session_model(const nnt_session *session)
{
    return session->model;
}

const nnt_machine *nnt_session_machine(const nnt_session *session)
{
    return &session->machine;
}

nnt_watch *nnt_session_watch(nnt_session *session)
{
    return &session->watch;
}

void nnt_session_initialize(nnt_session *session, uint64_t seed)
{
    nnt_machine machine = session->machine;
    if (nnt_arena_homes(machine.arena)->staging_bytes)
        machine.pool = NULL;
    const nnt_variables *variables = &session->model->variables;
    for (size_t i = 0; i < variables->count; i++) {
        if (variables->items[i]->role != NNT_OPTIMIZER_STATE)
            nnt_initialize(&machine, variables->items[i], seed);
    }
}

/* A mode other than the one that the session was fitted for makes do with the same workspace. */
static int find_part(nnt_session *session, nnt_mode mode, size_t *part, nnt_error *err)
{
    const nnt_fit *fit = session->fit;
    if (fit && !session->parts[mode]) {
        nnt_fit_request request = fit->request;
        request.mode = mode;
        request.part = 0;
        request.homes = fit->homes;
        request.arena_bytes = fit->homes->resident_bytes + fit->workspace_bytes;
        NNT_AUTO(nnt_fit) other = NULL;
        NNT_TRY(nnt_fit_new(&request, &other, err));
        session->parts[mode] = other->homes ? part_limit(other) : SIZE_MAX;
    }
    *part = fit ? session->parts[mode] : SIZE_MAX;
    return 0;
}

static int compile(nnt_session *session, nnt_mode mode, size_t samples, kept_program *slot,
                   nnt_error *err)
{
    nnt_program_free(NNT_MOVE(slot->program));
    *slot = (kept_program){.mode = mode, .samples = samples};
    bool split = session->fit && session->parts[mode & ~NNT_KEEPS_LAYERS_APART] != SIZE_MAX;
    nnt_graph *graph;
    NNT_TRY(nnt_compile_model(session->model, mode, samples, split, session->plain, &graph, err));
    return nnt_program_new(graph, session->plain, &session->machine, &slot->program, err);
}

static int find_program(nnt_session *session, nnt_mode mode, size_t samples, nnt_program **out,
                        nnt_error *err)
{
    mode |= session->watch.layers_apart ? NNT_KEEPS_LAYERS_APART : 0;
    kept_program *found = NULL;
    kept_program *oldest = &session->programs[0];
    for (kept_program *kept = session->programs; kept < session->programs + NNT_KEPT_PROGRAMS;
         kept++) {
        if (kept->program && kept->mode == mode && kept->samples == samples)
            found = kept;
        if (kept->last_used < oldest->last_used)
            oldest = kept;
    }
    if (!found) {
        found = oldest;
        NNT_TRY(compile(session, mode, samples, found, err));
    }
    found->last_used = ++session->uses;
    *out = found->program;
    return 0;
}

int nnt_session_program(nnt_session *session, nnt_mode mode, size_t batch, nnt_program **out,
                        nnt_error *err)
{
    size_t part;
    NNT_TRY(find_part(session, mode, &part, err));
    if (batch > part && batch % part)
        NNT_TRY(find_program(session, mode, batch % part, out, err));
    return find_program(session, mode, nnt_min(batch, part), out, err);
}

/* A part is a step of its own, which adds its share to the gradient of the whole update. */
static void aim_part(const nnt_session *session, const nnt_step *whole, size_t batch,
                     nnt_step *part)
{
    size_t first = part->first_sample;
    part->source = whole->source;
    part->position = whole->position + first;
    part->batch = batch;
    part->input_gradients = whole->input_gradients;
    part->tally = whole->tally;
    part->seed = whole->seed;
    part->iteration = whole->iteration;
    part->learning_rate = whole->learning_rate;
    part->loss_scale = whole->loss_scale;
    part->label_weight = whole->label_weight;
    double share = whole->part.share > 0 ? whole->part.share : 1;
    part->part = (nnt_update_part){
        .index = whole->part.index + first,
        .share = share * (double)part->samples / (double)batch,
        .more_follow = whole->part.more_follow || first + part->samples < batch,
    };
    part->outputs = session->outputs;
    for (size_t i = 0; whole->outputs && i < session->model->n_outputs; i++)
        session->outputs[i] =
            whole->outputs[i] + first * nnt_shape_count(&session->model->outputs[i].shape);
}

static bool is_given_up(const nnt_session *session, const nnt_step *step)
{
    return step->flow == NNT_FLOW_OVERFLOWED ||
           (session->watch.ends_at_bad_loss && !isfinite(step->loss));
}

int nnt_session_run(nnt_session *session, nnt_mode mode, size_t batch, nnt_step *step,
                    nnt_error *err)
{
    size_t most;
    NNT_TRY(find_part(session, mode, &most, err));
    step->loss = 0;
    step->correct = 0;
    step->labels = 0;
    step->flow = NNT_FLOW_RUNNING;
    for (size_t first = 0; first < batch && !is_given_up(session, step);) {
        nnt_step part = {.first_sample = first, .samples = nnt_min(most, batch - first)};
        aim_part(session, step, batch, &part);
        nnt_program *program;
        NNT_TRY(find_program(session, mode, part.samples, &program, err));
        NNT_TRY(nnt_program_run(program, &part, err));
        step->loss += part.loss * ((double)part.samples / (double)batch);
        step->correct += part.correct;
        step->labels += part.labels;
        step->label_weight = part.label_weight;
        step->flow = part.flow;
        first += part.samples;
    }
    return 0;
}
