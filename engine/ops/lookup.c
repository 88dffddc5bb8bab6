/* Lookups and their gradients. An index may occur many times, so each gradient task owns the part
 * of the result that it adds to, and the sums have one order whatever the thread count. */
#include "engine/ops/lookup.h"

#include <string.h>

/* Reads element `position` of input 1 as an index below `limit`, or fails the step. */
static bool read_index(const nnt_call *call, size_t position, size_t limit, size_t *index)
{
    double value = nnt_in(call, 1)[position];
    if (value > -1 && value < (double)limit) {
        *index = (size_t)value;
        return true;
    }
    nnt_error err;
    nnt_error_set(&err, -EINVAL, "layer \"%s\": found the index %.9g, expected one from 0 to %zu",
                  call->node->layer, value, limit - 1);
    nnt_step_fail(call->step, &err);
    return false;
}

/* A gradient, (dy, indices) -> dx, has the type of dx as its attribute. */
typedef struct {
    nnt_type type;
    size_t axis;
    nnt_embedding_attrs place;
} grad_attrs;

static int grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = ((const grad_attrs *)node->attrs)->type;
    return 1;
}

static void clear_span(const nnt_call *call, size_t first, size_t count)
{
    memset(nnt_out(call, 0) + first, 0, count * sizeof(float));
}

static void clear_output(const nnt_call *call)
{
    nnt_call_spans(call, nnt_tensor_count(call->node->outputs[0]), clear_span);
}

static int embedding_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    nnt_shape shape = *nnt_input_shape(node, 1);
    if (shape.rank == NNT_MAX_RANK)
        return nnt_fail(err, -EINVAL, "indices may have at most %d axes", NNT_MAX_RANK - 1);
    shape.dims[shape.rank++] = nnt_shape_last(nnt_input_shape(node, 2));
    outputs[0] = nnt_type_of_floats(shape);
    return 1;
}

static void embedding_rows(const nnt_call *call, size_t first, size_t count)
{
    const nnt_embedding_attrs *attrs = call->attrs;
    const size_t *tile = nnt_input_shape(call->node, 2)->dims;
    size_t row_bytes = tile[1] * sizeof(float);
    size_t row;
    for (size_t i = first; i < first + count && read_index(call, i, attrs->rows, &row); i++) {
        float *out = nnt_out(call, 0) + i * tile[1];
        if (row >= attrs->first && row - attrs->first < tile[0])
            memcpy(out, nnt_in(call, 2) + (row - attrs->first) * tile[1], row_bytes);
        else if (!call->in[0])
            memset(out, 0, row_bytes);
        else if (call->in[0] != call->out[0])
            memcpy(out, nnt_in(call, 0) + i * tile[1], row_bytes);
    }
}

static void embedding_run(const nnt_call *call)
{
    size_t width = nnt_shape_last(nnt_input_shape(call->node, 2));
    nnt_call_rows(call, nnt_input_count(call->node, 1), width, embedding_rows);
}

/* Tiles do not overlap, so the ones before need no masking of what this one found. */
static void embedding_build_grad(const nnt_grad *grad)
{
    grad_attrs attrs = {grad->x[2]->type, .place = *(const nnt_embedding_attrs *)grad->attrs};
    grad->dx[0] = grad->dy[0];
    if (grad->wanted[2])
        grad->dx[2] =
            NNT_EMIT(grad->graph, &nnt_op_embedding_grad, &attrs, grad->dy[0], grad->x[1]);
}

const nnt_op_def nnt_op_embedding = {
    .name = "embedding",
    .n_inputs = 3,
    .attrs_bytes = sizeof(nnt_embedding_attrs),
    .infer = embedding_infer,
    .run = embedding_run,
    .build_grad = embedding_build_grad,
    .in_place_inputs = 1,
};

/* Tasks take the table's rows in turn, since vocabularies put their common words together. */
static void embedding_grad_task(void *context, size_t task, size_t thread)
{
    (void)thread;
    const nnt_call *call = context;
    size_t tasks = nnt_pool_threads(call->workers.pool);
    size_t width = nnt_shape_last(nnt_input_shape(call->node, 0));
    const grad_attrs *attrs = call->attrs;
    size_t count = nnt_input_count(call->node, 1);
    size_t row;
    for (size_t i = 0; i < count && read_index(call, i, attrs->place.rows, &row); i++) {
        size_t within = row - attrs->place.first;
        if (row % tasks != task || row < attrs->place.first || within >= attrs->type.shape.dims[0])
            continue;
        float *sum = nnt_out(call, 0) + within * width;
        call->kernels->span->add(width, sum, nnt_in(call, 0) + i * width, sum);
    }
}

static void embedding_grad_run(const nnt_call *call)
{
    clear_output(call);
    nnt_pool *pool = call->workers.pool;
    nnt_pool_run(pool, nnt_pool_threads(pool), embedding_grad_task, (void *)call);
}

const nnt_op_def nnt_op_embedding_grad = {
    .name = "embedding_grad",
    .n_inputs = 2,
    .attrs_bytes = sizeof(grad_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = grad_infer,
    .run = embedding_grad_run,
};

static int gather_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    size_t along = *(const size_t *)node->attrs;
    const nnt_shape *data = nnt_input_shape(node, 0);
    const nnt_shape *indices = nnt_input_shape(node, 1);
    bool fits = data->rank == indices->rank;
    for (size_t axis = 0; fits && axis < data->rank; axis++)
        fits = axis == along || indices->dims[axis] <= data->dims[axis];
    if (!fits)
        return nnt_fail(err, -EINVAL,
                        "the indices, %s, may be longer than the data, %s, only along axis %zu",
                        NNT_SHAPE_TEXT(*indices), NNT_SHAPE_TEXT(*data), along);
    outputs[0] = nnt_type_of_floats(*indices);
    return 1;
}

/* Where a line along `along` starts in a tensor with these strides. The indices' shape numbers the
 * lines. */
static size_t line_start(const nnt_shape *indices, size_t along, size_t line, const size_t *strides)
{
    size_t offset = 0;
    for (size_t axis = indices->rank; axis-- > 0;) {
        if (axis == along)
            continue;
        offset += line % indices->dims[axis] * strides[axis];
        line /= indices->dims[axis];
    }
    return offset;
}

/* Copies from the data, or for the gradient adds to it. Lines share no element of the data. */
static void move_lines(const nnt_call *call, const nnt_type *data, size_t along, size_t first,
                       size_t count)
{
    const nnt_type *indices = &call->node->inputs[1]->type;
    size_t data_strides[NNT_MAX_RANK];
    size_t strides[NNT_MAX_RANK];
    nnt_type_strides(data, data_strides);
    nnt_type_strides(indices, strides);
    for (size_t line = first; line < first + count; line++) {
        size_t data_start = line_start(&indices->shape, along, line, data_strides);
        size_t position = line_start(&indices->shape, along, line, strides);
        for (size_t i = 0; i < indices->shape.dims[along]; i++, position += strides[along]) {
            size_t index;
            if (!read_index(call, position, data->shape.dims[along], &index))
                return;
            size_t picked = data_start + index * data_strides[along];
            if (call->node->op == &nnt_op_gather)
                nnt_out(call, 0)[position] = nnt_in(call, 0)[picked];
            else
                nnt_out(call, 0)[picked] += nnt_in(call, 0)[position];
        }
    }
}

static void run_by_lines(const nnt_call *call, size_t along, nnt_span_fn *run)
{
    size_t length = nnt_input_shape(call->node, 1)->dims[along];
    nnt_call_rows(call, nnt_input_count(call->node, 1) / length, length, run);
}

static void gather_lines(const nnt_call *call, size_t first, size_t count)
{
    move_lines(call, &call->node->inputs[0]->type, *(const size_t *)call->attrs, first, count);
}

static void gather_run(const nnt_call *call)
{
    run_by_lines(call, *(const size_t *)call->attrs, gather_lines);
}

static void gather_build_grad(const nnt_grad *grad)
{
    grad_attrs attrs = {grad->x[0]->type, .axis = *(const size_t *)grad->attrs};
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_gather_grad, &attrs, grad->dy[0], grad->x[1]);
}

const nnt_op_def nnt_op_gather = {
    .name = "gather",
    .n_inputs = 2,
    .attrs_bytes = sizeof(size_t),
    .infer = gather_infer,
    .run = gather_run,
    .build_grad = gather_build_grad,
};

static void gather_grad_lines(const nnt_call *call, size_t first, size_t count)
{
    const grad_attrs *attrs = call->attrs;
    move_lines(call, &attrs->type, attrs->axis, first, count);
}

static void gather_grad_run(const nnt_call *call)
{
    const grad_attrs *attrs = call->attrs;
    clear_output(call);
    run_by_lines(call, attrs->axis, gather_grad_lines);
}

const nnt_op_def nnt_op_gather_grad = {
    .name = "gather_grad",
    .n_inputs = 2,
    .attrs_bytes = sizeof(grad_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = grad_infer,
    .run = gather_grad_run,
};
