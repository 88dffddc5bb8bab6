/* The batched matrix product, whose gradients are batched products again. */
#include "engine/ops/batch_matmul.h"

#include "base/checked.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/movement.h"

enum {
    SCRATCH_ALIGNMENT_BYTES = 64,
    LEAST_TASK_PRODUCTS = 1 << 16 /* Multiplications, so that tiny matrices share a task. */
};

static size_t rows_of(const nnt_shape *shape)
{
    return shape->dims[shape->rank - 2];
}

static nnt_shape with_matrix(nnt_shape shape, size_t rows, size_t columns)
{
    shape.dims[shape.rank - 2] = rows;
    shape.dims[shape.rank - 1] = columns;
    return shape;
}

static nnt_matmul product_of(const nnt_node *node)
{
    const nnt_matmul_attrs *attrs = node->attrs;
    const nnt_shape *a = nnt_input_shape(node, 0);
    const nnt_shape *b = nnt_input_shape(node, 1);
    size_t n = attrs->transpose_b ? rows_of(b) : nnt_shape_last(b);
    return (nnt_matmul){
        .m = attrs->transpose_a ? nnt_shape_last(a) : rows_of(a),
        .n = n,
        .k = attrs->transpose_a ? rows_of(a) : nnt_shape_last(a),
        .a_stride = nnt_shape_last(a),
        .b_stride = nnt_shape_last(b),
        .c_stride = n,
        .transpose_a = attrs->transpose_a,
        .transpose_b = attrs->transpose_b,
    };
}

static int batch_matmul_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    nnt_matmul p = product_of(node);
    const nnt_shape *a = nnt_input_shape(node, 0);
    nnt_shape fitting = p.transpose_b ? with_matrix(*a, p.n, p.k) : with_matrix(*a, p.k, p.n);
    if (!nnt_shape_equal(&fitting, nnt_input_shape(node, 1)))
        return nnt_fail(err, -EINVAL, "cannot multiply %s by %s", NNT_SHAPE_TEXT(*a),
                        NNT_SHAPE_TEXT(*nnt_input_shape(node, 1)));
    outputs[0] = nnt_type_of_floats(with_matrix(*a, p.m, p.n));
    return 1;
}

/* With enough products each thread takes whole ones; otherwise all threads share each in turn. */
typedef struct {
    const nnt_call *call;
    nnt_matmul product;
    size_t count;
    size_t per_task;
    bool side_by_side;
    size_t scratch_bytes; /* For one product. */
} batch;

static batch batch_of(const nnt_node *node, const nnt_target *target)
{
    nnt_matmul p = product_of(node);
    batch b = {.product = p, .count = nnt_input_count(node, 0) / (p.m * p.k)};
    b.per_task = nnt_div_up(nnt_div_up(LEAST_TASK_PRODUCTS, p.m * p.k), p.n);
    b.side_by_side = b.count >= target->threads;
    size_t bytes = target->kernels->matmul->scratch(&p, b.side_by_side ? 1 : target->threads);
    b.scratch_bytes = nnt_round_up(bytes, SCRATCH_ALIGNMENT_BYTES);
    return b;
}

static size_t batch_matmul_scratch(const nnt_node *node, const nnt_target *target)
{
    batch b = batch_of(node, target);
    return b.scratch_bytes * (b.side_by_side ? target->threads : 1);
}

static void multiply_range(const batch *b, const nnt_workers *workers, size_t first, size_t end)
{
    const nnt_call *call = b->call;
    const nnt_matmul *p = &b->product;
    for (size_t i = first; i < end; i++)
        call->kernels->matmul->run(workers, p, nnt_in(call, 0) + i * p->m * p->k,
                                   nnt_in(call, 1) + i * p->k * p->n, NULL,
                                   nnt_out(call, 0) + i * p->m * p->n);
}

static void multiply_task(void *context, size_t task, size_t thread)
{
    const batch *b = context;
    nnt_workers alone = {0};
    if (b->scratch_bytes)
        alone.scratch = (char *)b->call->workers.scratch + thread * b->scratch_bytes;
    multiply_range(b, &alone, task * b->per_task, nnt_min((task + 1) * b->per_task, b->count));
}

static void batch_matmul_run(const nnt_call *call)
{
    nnt_target target = {.kernels = call->kernels, .threads = nnt_pool_threads(call->workers.pool)};
    batch b = batch_of(call->node, &target);
    b.call = call;
    if (b.side_by_side)
        nnt_pool_run(call->workers.pool, nnt_div_up(b.count, b.per_task), multiply_task, &b);
    else
        multiply_range(&b, &call->workers, 0, b.count);
}

static nnt_tensor *emit_product(nnt_graph *graph, nnt_tensor *a, bool transpose_a, nnt_tensor *b,
                                bool transpose_b)
{
    nnt_matmul_attrs attrs = {transpose_a, transpose_b};
    return NNT_EMIT(graph, &nnt_op_batch_matmul, &attrs, a, b);
}

static void batch_matmul_build_grad(const nnt_grad *grad)
{
    const nnt_matmul_attrs *attrs = grad->attrs;
    nnt_tensor *a = grad->x[0];
    nnt_tensor *b = grad->x[1];
    nnt_tensor *dy = grad->dy[0];
    if (grad->wanted[0] && attrs->transpose_a)
        grad->dx[0] = emit_product(grad->graph, b, attrs->transpose_b, dy, true);
    else if (grad->wanted[0])
        grad->dx[0] = emit_product(grad->graph, dy, false, b, !attrs->transpose_b);

    if (grad->wanted[1] && attrs->transpose_b)
        grad->dx[1] = emit_product(grad->graph, dy, true, a, attrs->transpose_a);
    else if (grad->wanted[1])
        grad->dx[1] = emit_product(grad->graph, a, !attrs->transpose_a, dy, false);
}

static double batch_matmul_flops(const nnt_node *node)
{
    return 2 * (double)nnt_input_count(node, 0) * (double)product_of(node).n;
}

const nnt_op_def nnt_op_batch_matmul = {
    .name = "batch_matmul",
    .n_inputs = 2,
    .attrs_bytes = sizeof(nnt_matmul_attrs),
    .infer = batch_matmul_infer,
    .scratch = batch_matmul_scratch,
    .flops = batch_matmul_flops,
    .run = batch_matmul_run,
    .build_grad = batch_matmul_build_grad,
};

nnt_tensor *nnt_emit_batch_matmul(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b)
{
    a = nnt_emit_rank(graph, a, b->type.shape.rank);
    b = nnt_emit_rank(graph, b, a->type.shape.rank);
    if (graph->failure.code)
        return a;
    size_t m = rows_of(&a->type.shape);
    size_t k = nnt_shape_last(&a->type.shape);
    size_t n = nnt_shape_last(&b->type.shape);
    nnt_shape a_batch = with_matrix(a->type.shape, 1, 1);
    nnt_shape b_batch = with_matrix(b->type.shape, 1, 1);
    nnt_shape both;
    if (k != rows_of(&b->type.shape) || !nnt_shape_broadcast(&a_batch, &b_batch, &both))
        return nnt_graph_fail(graph,
                              "cannot multiply %s by %s: the first must be as wide as the second "
                              "is high, and their other axes equal or 1",
                              NNT_SHAPE_TEXT(a->type.shape), NNT_SHAPE_TEXT(b->type.shape));

    /* One matrix on the right makes one tall product. */
    if (nnt_shape_count(&b_batch) == 1)
        return nnt_emit_matmul(graph, a, b, NULL);
    a = nnt_emit_expand(graph, a, with_matrix(both, m, k));
    b = nnt_emit_expand(graph, b, with_matrix(both, k, n));
    return emit_product(graph, a, false, b, false);
}
