/* Follows values that are not finite through a step. */
#include "engine/runtime/culprit.h"

#include <math.h>

#include "engine/network/network.h"
#include "engine/ops/boundary.h"

typedef struct nnt_taint {
    nnt_flaw flaw; /* Of the tensor now; `origin` has what it began as. */
    nnt_culprit origin;
    size_t run;
    bool deliberate; /* It comes from a constant, as a mask's does. */
} taint;

void nnt_inquest_clear(nnt_inquest *inquest)
{
    free(inquest->taints);
    *inquest = (nnt_inquest){0};
}

bool nnt_variable_is_mask(const nnt_variable *variable)
{
    return nnt_stored_array_is_mask((variable->whole ? variable->whole : variable)->stored);
}

/* Nodes that serve one variable, as its updates do, have its name for a layer. */
static const nnt_variable *variable_served(const nnt_graph *graph, const nnt_node *node)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i] && nnt_node_writes(node, i))
            return nnt_tensor_root(node->inputs[i])->variable;
    }
    for (size_t i = 0; i < graph->n_variables; i++) {
        if (graph->variables[i] && graph->variables[i]->variable->name == node->layer)
            return graph->variables[i]->variable;
    }
    return NULL;
}

static uint64_t first_flawed_position(const nnt_call *call, nnt_flaw flaw)
{
    const nnt_shape *shape = &call->node->outputs[0]->type.shape;
    size_t count = nnt_shape_count(shape) / shape->dims[0];
    size_t sample = 0;
    while (nnt_worst_flaw(nnt_out(call, 0) + sample * count, count) != flaw)
        sample++;
    return call->step->position + sample;
}

static nnt_culprit accuse(const nnt_graph *graph, const nnt_call *call, nnt_flaw flaw)
{
    const nnt_node *node = call->node;
    nnt_culprit culprit = {flaw, NNT_PHASE_FORWARD, node->op->name, node->layer,
                           .variable = variable_served(graph, node)};
    if (node->op == &nnt_op_input) {
        culprit.phase = NNT_PHASE_INPUT;
        culprit.slot = ((const nnt_input_attrs *)call->attrs)->slot;
        culprit.position = first_flawed_position(call, flaw);
    } else if (!node->forward) {
        culprit.phase = culprit.variable ? NNT_PHASE_UPDATE : NNT_PHASE_BACKWARD;
    }
    return culprit;
}

/* An accident before a mask, what no mask holds before what one may, and then the earlier. */
static bool is_likelier(const taint *a, const taint *b)
{
    if (!a->flaw || !b->flaw)
        return a->flaw != NNT_FINITE;
    if (a->deliberate != b->deliberate)
        return b->deliberate;
    if ((a->flaw == NNT_MINUS_INFINITY) != (b->flaw == NNT_MINUS_INFINITY))
        return b->flaw == NNT_MINUS_INFINITY;
    return a->run < b->run;
}

static taint taint_of_inputs(const nnt_inquest *inquest, const nnt_node *node)
{
    taint likeliest = {0};
    for (size_t i = 0; i < node->n_inputs; i++) {
        const taint *t =
            node->inputs[i] ? &inquest->taints[nnt_tensor_root(node->inputs[i])->id] : NULL;
        if (t && is_likelier(t, &likeliest))
            likeliest = *t;
    }
    return likeliest;
}

static bool gives_constants(const nnt_node *node)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        const nnt_variable *read =
            node->inputs[i] ? nnt_tensor_root(node->inputs[i])->variable : NULL;
        if (read && nnt_variable_is_mask(read))
            return true;
    }
    return node->n_inputs == 0 && node->op != &nnt_op_input;
}

/* An op that turns a mask into a NaN, as a softmax over nothing does, is itself to blame. */
static taint explain(const nnt_graph *graph, size_t run, const nnt_call *call, taint read,
                     nnt_flaw flaw)
{
    if (read.flaw && !(read.deliberate && flaw > read.flaw)) {
        read.flaw = flaw;
        return read;
    }
    bool deliberate = flaw != NNT_NAN && gives_constants(call->node);
    return (taint){flaw, accuse(graph, call, flaw), run, deliberate};
}

static void mark_outputs(nnt_inquest *inquest, const nnt_graph *graph, size_t run,
                         const nnt_call *call, taint read)
{
    for (size_t i = 0; i < call->node->n_outputs; i++) {
        const nnt_tensor *output = call->node->outputs[i];
        if (!output)
            continue;
        /* Integers may be packed activations, which are passed on unseen. */
        bool is_float = output->type.dtype == NNT_FLOAT32;
        nnt_flaw flaw =
            is_float ? nnt_worst_flaw(call->out[i], nnt_tensor_count(output)) : read.flaw;
        inquest->taints[output->id] = flaw ? explain(graph, run, call, read, flaw) : (taint){0};
    }
}

/* The worst that the call has done to the loss or to a variable. */
static nnt_flaw find_damage(const nnt_call *call)
{
    double loss = call->step->loss;
    if (!isfinite(loss))
        return isnan(loss) ? NNT_NAN : NNT_INFINITY;
    const nnt_node *node = call->node;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (!node->inputs[i] || !nnt_node_writes(node, i))
            continue;
        nnt_flaw flaw = nnt_worst_flaw(call->in[i], nnt_input_count(node, i));
        if (flaw == NNT_NAN ||
            (flaw && !nnt_variable_is_mask(nnt_tensor_root(node->inputs[i])->variable)))
            return flaw;
    }
    return NNT_FINITE;
}

int nnt_inquest_observe(void *context, const nnt_graph *graph, size_t run, const nnt_call *call,
                        nnt_error *err)
{
    nnt_inquest *inquest = context;
    if (run == 0) {
        free(inquest->taints);
        inquest->taints = nnt_calloc(graph->n_tensors, sizeof *inquest->taints);
    }
    if (!inquest->taints)
        return nnt_fail_memory(err);
    if (call->node->op->flags & NNT_OP_VIEW)
        return 0;
    taint read = taint_of_inputs(inquest, call->node);
    mark_outputs(inquest, graph, run, call, read);
    if (call->step->flow == NNT_FLOW_OVERFLOWED)
        inquest->found = read.origin;
    nnt_flaw damage = find_damage(call);
    if (!damage)
        return 0;
    inquest->found = explain(graph, run, call, read, damage).origin;
    return nnt_fail(err, -ERANGE, "the step made a NaN or an infinity");
}
