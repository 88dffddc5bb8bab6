/* Binds an agenda to addresses and runs it. */
#include "engine/runtime/program.h"

#include <math.h>

#include "base/clock.h"
#include "engine/plan/fit.h"

struct nnt_program {
    nnt_graph *graph;
    nnt_plan plan;
    nnt_agenda *agenda;
    nnt_machine machine;
    nnt_call *calls;       /* One for each run. */
    void **addresses;      /* Each run's inputs, then its outputs. */
    uint64_t *tickets;     /* Of each transfer, in the step under way. */
    nnt_meter *meters;     /* One for each run, if there is a profile. */
    const char *bound_for; /* The workspace that the addresses were made for. */
};

static int make_meters(nnt_program *program, nnt_error *err)
{
    const nnt_agenda *agenda = program->agenda;
    program->meters = nnt_graph_alloc(program->graph, agenda->n_runs, sizeof *program->meters);
    NNT_TRY(nnt_graph_status(program->graph, err));
    for (size_t r = 0; r < agenda->n_runs; r++)
        NNT_TRY(nnt_profile_meter(program->machine.profile, &agenda->runs[r], &program->meters[r],
                                  err));
    return 0;
}

int nnt_program_new(nnt_graph *graph, bool plain, const nnt_machine *machine, nnt_program **out,
                    nnt_error *err)
{
    NNT_AUTO(nnt_program) program = nnt_calloc(1, sizeof *program);
    if (!program) {
        nnt_graph_free(graph);
        return nnt_fail_memory(err);
    }
    program->graph = graph;
    program->machine = *machine;

    nnt_room room = {
        .target = {machine->kernels, nnt_pool_threads(machine->pool)},
        .homes = nnt_arena_homes(machine->arena),
        .workspace_bytes = machine->workspace_bytes ? machine->workspace_bytes : SIZE_MAX,
        .lookahead = machine->lookahead,
    };
    NNT_TRY(nnt_agenda_for_room(graph, &room, plain, &program->plan, &program->agenda, err));

    const nnt_agenda *agenda = program->agenda;
    size_t n_addresses = 0;
    for (size_t i = 0; i < agenda->n_runs; i++)
        n_addresses += agenda->runs[i].node->n_inputs + agenda->runs[i].node->n_outputs;
    program->calls = nnt_graph_alloc(graph, agenda->n_runs, sizeof *program->calls);
    program->addresses = nnt_graph_alloc(graph, n_addresses, sizeof *program->addresses);
    program->tickets = nnt_graph_alloc(graph, agenda->n_transfers, sizeof *program->tickets);
    NNT_TRY(nnt_graph_status(graph, err));
    if (machine->profile)
        NNT_TRY(make_meters(program, err));
    NNT_TRY(nnt_arena_reserve(machine->arena, agenda->workspace_bytes, agenda->file_bytes, err));
    *out = NNT_MOVE(program);
    return 0;
}

void nnt_program_free(nnt_program *program)
{
    if (!program)
        return;
    nnt_agenda_free(program->agenda);
    nnt_graph_free(program->graph);
    free(program);
}

const nnt_graph *nnt_program_graph(const nnt_program *program)
{
    return program->graph;
}

const nnt_plan *nnt_program_plan(const nnt_program *program)
{
    return &program->plan;
}

const nnt_agenda *nnt_program_agenda(const nnt_program *program)
{
    return program->agenda;
}

static void *address_of(const nnt_program *program, const nnt_tensor *tensor, size_t offset)
{
    if (offset != NNT_NOT_IN_WORKSPACE)
        return nnt_arena_workspace(program->machine.arena) + offset;
    return tensor ? nnt_arena_variable(program->machine.arena, nnt_tensor_root(tensor)->variable)
                  : NULL;
}

static void bind(nnt_program *program)
{
    void **next = program->addresses;
    for (size_t r = 0; r < program->agenda->n_runs; r++) {
        const nnt_run *run = &program->agenda->runs[r];
        const nnt_node *node = run->node;
        size_t count = node->n_inputs + node->n_outputs;
        program->calls[r] = (nnt_call){
            .node = node,
            .attrs = node->attrs,
            .in = next,
            .out = next + node->n_inputs,
            .kernels = program->machine.kernels,
            .workers = {program->machine.pool, address_of(program, NULL, run->offsets[count])},
        };
        for (size_t i = 0; i < count; i++)
            *next++ = address_of(program, nnt_node_operand(node, i), run->offsets[i]);
    }
    program->bound_for = nnt_arena_workspace(program->machine.arena);
}

/* A variable is written right after its update, and not at all if that was held back. */
static void start_transfers(nnt_program *program, size_t first, size_t end, bool held)
{
    nnt_arena *arena = program->machine.arena;
    for (size_t i = first; i < end; i++) {
        const nnt_transfer *t = &program->agenda->transfers[i];
        const nnt_variable *variable = t->tensor->variable;
        if (held && t->write && variable) {
            program->tickets[i] = i ? program->tickets[i - 1] : 0;
            continue;
        }
        uint64_t file_offset =
            variable ? nnt_arena_file_offset(arena, variable, t->write) : t->file_offset;
        program->tickets[i] =
            nnt_swap_start(nnt_arena_swap(arena), t->write, nnt_arena_workspace(arena) + t->offset,
                           t->size_bytes, file_offset);
    }
}

static bool is_recording(const nnt_program *program)
{
    return program->meters && program->machine.profile->recording;
}

static int await_transfers(nnt_program *program, size_t r, nnt_error *err)
{
    double started = is_recording(program) ? nnt_clock_seconds() : 0;
    uint64_t ticket = program->tickets[program->agenda->runs[r].awaited - 1];
    NNT_TRY(nnt_swap_wait(nnt_arena_swap(program->machine.arena), ticket, err));
    if (is_recording(program))
        nnt_meter_count_wait(&program->meters[r], started);
    return 0;
}

static void run_op(nnt_program *program, size_t r)
{
    double started = is_recording(program) ? nnt_clock_seconds() : 0;
    program->calls[r].node->op->run(&program->calls[r]);
    if (is_recording(program))
        nnt_meter_count_work(&program->meters[r], started);
}

/* No transfer may outlive the step, since the next user of the workspace knows of none. */
static int end_transfers(nnt_program *program, nnt_error *err)
{
    const nnt_agenda *agenda = program->agenda;
    bool counts = agenda->n_transfers && is_recording(program);
    double started = counts ? nnt_clock_seconds() : 0;
    NNT_TRY(nnt_arena_flush(program->machine.arena, err));
    if (counts)
        nnt_meter_count_wait(&program->meters[agenda->n_runs - 1], started);
    return 0;
}

static int watch_run(const nnt_program *program, size_t r, nnt_step *step, nnt_error *err)
{
    const nnt_watch *watch = program->machine.watch;
    if (watch->ends_at_bad_loss && !isfinite(step->loss))
        step->flow = NNT_FLOW_ENDED;
    if (!watch->observe)
        return 0;
    return watch->observe(watch->context, program->graph, r, &program->calls[r], err);
}

static int follow_agenda(nnt_program *program, nnt_step *step, nnt_error *err)
{
    const nnt_agenda *agenda = program->agenda;
    size_t issued = 0;
    bool held = false;
    for (size_t r = 0; r < agenda->n_runs; r++) {
        const nnt_run *run = &agenda->runs[r];
        start_transfers(program, issued, run->issued, held);
        issued = run->issued;
        if (run->awaited)
            NNT_TRY(await_transfers(program, r, err));
        held = step->flow == NNT_FLOW_HOLDING && (run->node->op->flags & NNT_OP_UPDATE);
        program->calls[r].step = step;
        if (!held)
            run_op(program, r);
        if (step->failed)
            return nnt_fail(err, nnt_negative(step->failure.code), "%s", step->failure.message);
        if (!held && program->machine.watch)
            NNT_TRY(watch_run(program, r, step, err));
        if (step->flow >= NNT_FLOW_ENDED)
            return 0;
    }
    start_transfers(program, issued, agenda->n_transfers, held);
    return 0;
}

int nnt_program_run(nnt_program *program, nnt_step *step, nnt_error *err)
{
    nnt_arena *arena = program->machine.arena;
    NNT_TRY(nnt_arena_flush(arena, err));
    if (program->bound_for != nnt_arena_workspace(arena))
        bind(program);
    step->loss = 0;
    step->correct = 0;
    step->labels = 0;
    step->failed = false;
    step->flow = NNT_FLOW_RUNNING;
    int rc = follow_agenda(program, step, err);
    int flushed = end_transfers(program, rc < 0 ? NULL : err);
    return rc < 0 ? rc : flushed;
}
