/* Keeps a model's programs over one arena. */
#include "engine/runtime/session.h"

#include "engine/passes/lower.h"
#include "engine/runtime/initialize.h"

/* A run needs at most a full and a short batch for each of training, validation and test. */
enum {
    KEPT_PROGRAMS = 8
};

typedef struct {
    nnt_program *program;
    nnt_mode mode;
    size_t batch;
    uint64_t last_used;
} kept_program;

struct nnt_session {
    const nnt_model *model;
    bool plain;
    nnt_machine machine;
    kept_program programs[KEPT_PROGRAMS];
    uint64_t uses;
};

int nnt_session_new(const nnt_model *model, const nnt_session_options *options, nnt_session **out,
                    nnt_error *err)
{
    NNT_AUTO(nnt_session) session = nnt_calloc(1, sizeof *session);
    if (!session)
        return nnt_fail_memory(err);
    session->model = model;
    session->plain = options->plain;
    session->machine.kernels = options->kernels;
    NNT_TRY(nnt_pool_new(options->threads, &session->machine.pool, err));
    NNT_TRY(nnt_arena_new(&model->variables, &session->machine.arena, err));
    *out = NNT_MOVE(session);
    return 0;
}

void nnt_session_free(nnt_session *session)
{
    if (!session)
        return;
    for (size_t i = 0; i < KEPT_PROGRAMS; i++)
        nnt_program_free(session->programs[i].program);
    nnt_arena_free(session->machine.arena);
    nnt_pool_free(session->machine.pool);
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

void nnt_session_initialize(nnt_session *session, uint64_t seed)
{
    const nnt_variables *variables = &session->model->variables;
    for (size_t i = 0; i < variables->count; i++) {
        if (variables->items[i]->role != NNT_OPTIMIZER_STATE)
            nnt_initialize(&session->machine, variables->items[i], seed);
    }
}

static int compile(nnt_session *session, nnt_mode mode, size_t batch, kept_program *slot,
                   nnt_error *err)
{
    nnt_program_free(NNT_MOVE(slot->program));
    *slot = (kept_program){.mode = mode, .batch = batch};
    nnt_compile_options options = {
        .optimizer = mode == NNT_MODE_TRAIN ? &session->model->optimizer : NULL,
        .training = &session->model->training,
        .half_activations = session->model->precision.half_activations,
        .plain = session->plain,
    };
    nnt_graph *graph;
    NNT_TRY(nnt_lower(session->model, mode, batch, &graph, err));
    return nnt_program_new(graph, &options, &session->machine, &slot->program, err);
}

int nnt_session_program(nnt_session *session, nnt_mode mode, size_t batch, nnt_program **out,
                        nnt_error *err)
{
    kept_program *found = NULL;
    kept_program *oldest = &session->programs[0];
    for (kept_program *kept = session->programs; kept < session->programs + KEPT_PROGRAMS; kept++) {
        if (kept->program && kept->mode == mode && kept->batch == batch)
            found = kept;
        if (kept->last_used < oldest->last_used)
            oldest = kept;
    }
    if (!found) {
        found = oldest;
        NNT_TRY(compile(session, mode, batch, found, err));
    }
    found->last_used = ++session->uses;
    *out = found->program;
    return 0;
}

int nnt_session_run(nnt_session *session, nnt_mode mode, size_t batch, nnt_step *step,
                    nnt_error *err)
{
    nnt_program *program;
    NNT_TRY(nnt_session_program(session, mode, batch, &program, err));
    return nnt_program_run(program, step, err);
}
