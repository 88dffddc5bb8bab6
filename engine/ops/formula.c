/* The ops that run formulas. An operand that broadcasts is repeated a chunk at a time. */
#include "engine/ops/formula.h"

#include "base/checked.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/formula_table.h"

enum {
    CHUNK_ELEMENTS = 1024
};

typedef struct {
    nnt_formula formula;
    size_t operand;
} grad_attrs;

static int formula_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    outputs[0] = node->inputs[0]->type;
    nnt_shape *shape = &outputs[0].shape;
    for (size_t i = 1; i < node->n_inputs && node->inputs[i]; i++) {
        if (!nnt_shape_broadcast(shape, nnt_input_shape(node, i), shape))
            return nnt_fail(err, -EINVAL, "the shapes %s and %s do not broadcast",
                            NNT_SHAPE_TEXT(*shape), NNT_SHAPE_TEXT(*nnt_input_shape(node, i)));
    }
    return 1;
}

typedef struct {
    float room[NNT_FORMULA_OPERANDS][CHUNK_ELEMENTS];
    const float *x[NNT_FORMULA_OPERANDS];
} chunk;

/* The operands are the node's last inputs. The first stands in for any that is absent. */
static void read_chunk(const nnt_call *call, size_t first, size_t count, chunk *out)
{
    const nnt_node *node = call->node;
    for (size_t i = 0; i < NNT_FORMULA_OPERANDS; i++) {
        size_t input = node->n_inputs - NNT_FORMULA_OPERANDS + i;
        if (i == 0 || node->inputs[input])
            out->x[i] = nnt_broadcast_view(&node->outputs[0]->type, nnt_input_shape(node, input),
                                           nnt_in(call, input), first, count, out->room[i]);
        else
            out->x[i] = out->x[0];
    }
}

static void formula_span(const nnt_call *call, size_t first, size_t count)
{
    const nnt_formula_def *def = &nnt_formulas[*(const nnt_formula *)call->attrs];
    chunk operands;
    for (size_t at = first; at < first + count; at += CHUNK_ELEMENTS) {
        size_t length = nnt_min(CHUNK_ELEMENTS, first + count - at);
        read_chunk(call, at, length, &operands);
        def->run(length, operands.x, nnt_out(call, 0) + at);
    }
}

static void formula_run(const nnt_call *call)
{
    if (*(const nnt_formula *)call->attrs == NNT_FORMULA_EXP)
        nnt_call_unary(call, call->kernels->span->exp);
    else
        nnt_call_spans(call, nnt_tensor_count(call->node->outputs[0]), formula_span);
}

static void formula_build_grad(const nnt_grad *grad)
{
    nnt_formula formula = *(const nnt_formula *)grad->attrs;
    nnt_tensor *const *x = grad->x;
    for (size_t i = 0; i < NNT_FORMULA_OPERANDS; i++) {
        if (!grad->wanted[i] || !nnt_formulas[formula].grad[i])
            continue;
        /* A choice's gradient needs only the condition, so neither side need be kept. */
        bool chooses = formula == NNT_FORMULA_WHERE;
        grad_attrs attrs = {formula, i};
        nnt_tensor *whole = NNT_EMIT(grad->graph, &nnt_op_formula_grad, &attrs, grad->dy[0], x[0],
                                     chooses ? NULL : x[1], chooses ? NULL : x[2]);
        grad->dx[i] = nnt_emit_sum(grad->graph, whole, x[i]->type.shape);
    }
}

const nnt_op_def nnt_op_formula = {
    .name = "formula",
    .n_inputs = NNT_FORMULA_OPERANDS,
    .attrs_bytes = sizeof(nnt_formula),
    .infer = formula_infer,
    .layout = nnt_layout_shared,
    .run = formula_run,
    .build_grad = formula_build_grad,
    .in_place_inputs = NNT_FORMULA_OPERANDS,
};

const nnt_op_def nnt_op_flat_formula = {
    .name = "flat_formula",
    .n_inputs = NNT_FORMULA_OPERANDS,
    .attrs_bytes = sizeof(nnt_formula),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = formula_infer,
    .layout = nnt_layout_shared,
    .run = formula_run,
    .in_place_inputs = NNT_FORMULA_OPERANDS,
};

static void formula_grad_span(const nnt_call *call, size_t first, size_t count)
{
    const grad_attrs *attrs = call->attrs;
    nnt_formula_grad_span *run = nnt_formulas[attrs->formula].grad[attrs->operand];
    chunk operands;
    for (size_t at = first; at < first + count; at += CHUNK_ELEMENTS) {
        size_t length = nnt_min(CHUNK_ELEMENTS, first + count - at);
        read_chunk(call, at, length, &operands);
        run(length, nnt_in(call, 0) + at, operands.x, nnt_out(call, 0) + at);
    }
}

static void formula_grad_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), formula_grad_span);
}

const nnt_op_def nnt_op_formula_grad = {
    .name = "formula_grad",
    .n_inputs = 1 + NNT_FORMULA_OPERANDS,
    .attrs_bytes = sizeof(grad_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .run = formula_grad_run,
    .in_place_inputs = 2,
};

nnt_tensor *nnt_emit_formula(nnt_graph *graph, nnt_formula formula, nnt_tensor *a, nnt_tensor *b,
                             nnt_tensor *c)
{
    nnt_tensor *operands[NNT_FORMULA_OPERANDS] = {a, b, c};
    size_t rank = 0;
    for (size_t i = 0; i < NNT_FORMULA_OPERANDS && operands[i]; i++)
        rank = nnt_max(rank, operands[i]->type.shape.rank);
    for (size_t i = 0; i < NNT_FORMULA_OPERANDS && operands[i]; i++)
        operands[i] = nnt_emit_rank(graph, operands[i], rank);
    const nnt_op_def *op = formula < NNT_FORMULA_FLOOR ? &nnt_op_formula : &nnt_op_flat_formula;
    return nnt_graph_emit(graph, op, &formula, operands, NNT_FORMULA_OPERANDS);
}
