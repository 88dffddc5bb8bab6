/* Binds a plan to addresses and runs it. */
#include "engine/runtime/program.h"

struct nnt_program {
    nnt_graph *graph;
    nnt_plan plan;
    nnt_machine machine;
    nnt_call *calls;       /* One for each node. */
    void **addresses;      /* Each node's inputs, then its outputs. */
    const char *bound_for; /* The workspace that the addresses were made for. */
};

int nnt_program_new(nnt_graph *graph, const nnt_compile_options *options,
                    const nnt_machine *machine, nnt_program **out, nnt_error *err)
{
    NNT_AUTO(nnt_program) program = nnt_calloc(1, sizeof *program);
    if (!program) {
        nnt_graph_free(graph);
        return nnt_fail_memory(err);
    }
    program->graph = graph;
    program->machine = *machine;

    nnt_target target = {machine->kernels, nnt_pool_threads(machine->pool)};
    NNT_TRY(nnt_compile(graph, options, err));
    NNT_TRY(nnt_plan_make(graph, &target, options->plain, &program->plan, err));

    size_t n_addresses = 0;
    for (size_t n = 0; n < graph->nodes.count; n++)
        n_addresses += graph->nodes.items[n]->n_inputs + graph->nodes.items[n]->n_outputs;
    program->calls = nnt_graph_alloc(graph, graph->nodes.count, sizeof *program->calls);
    program->addresses = nnt_graph_alloc(graph, n_addresses, sizeof *program->addresses);
    NNT_TRY(nnt_graph_status(graph, err));
    NNT_TRY(nnt_arena_reserve(machine->arena, program->plan.size_bytes, err));
    *out = NNT_MOVE(program);
    return 0;
}

void nnt_program_free(nnt_program *program)
{
    if (program)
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

static void *block_address(const nnt_program *program, const nnt_block *block)
{
    return block ? nnt_arena_workspace(program->machine.arena) + block->offset : NULL;
}

static void *tensor_address(const nnt_program *program, const nnt_tensor *tensor)
{
    if (!tensor)
        return NULL;
    const nnt_variable *variable = nnt_tensor_root(tensor)->variable;
    if (variable)
        return nnt_arena_variable(program->machine.arena, variable);
    return block_address(program, program->plan.tensors[tensor->id]);
}

static void bind(nnt_program *program)
{
    void **next = program->addresses;
    for (size_t n = 0; n < program->graph->nodes.count; n++) {
        const nnt_node *node = program->graph->nodes.items[n];
        program->calls[n] = (nnt_call){
            .node = node,
            .attrs = node->attrs,
            .in = next,
            .out = next + node->n_inputs,
            .kernels = program->machine.kernels,
            .workers = {program->machine.pool, block_address(program, program->plan.scratch[n])},
        };
        for (size_t i = 0; i < node->n_inputs; i++)
            *next++ = tensor_address(program, node->inputs[i]);
        for (size_t i = 0; i < node->n_outputs; i++)
            *next++ = tensor_address(program, node->outputs[i]);
    }
    program->bound_for = nnt_arena_workspace(program->machine.arena);
}

int nnt_program_run(nnt_program *program, nnt_step *step, nnt_error *err)
{
    if (program->bound_for != nnt_arena_workspace(program->machine.arena))
        bind(program);
    step->loss = 0;
    step->correct = 0;
    step->failed = false;
    step->flow = NNT_FLOW_RUNNING;
    for (size_t n = 0; n < program->graph->nodes.count && step->flow < NNT_FLOW_ENDED; n++) {
        nnt_call *call = &program->calls[n];
        unsigned skipped = NNT_OP_VIEW | (step->flow == NNT_FLOW_HOLDING ? NNT_OP_UPDATE : 0);
        if (call->node->op->flags & skipped)
            continue;
        call->step = step;
        call->node->op->run(call);
        if (step->failed)
            return nnt_fail(err, nnt_negative(step->failure.code), "%s", step->failure.message);
    }
    return 0;
}
