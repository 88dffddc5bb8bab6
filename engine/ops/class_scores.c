/* The running log-sum-exp of a row of logits, and the loss that follows from it. */
#include "engine/ops/class_scores.h"

#include <math.h>

#include "base/checked.h"
#include "engine/ops/labels.h"
#include "engine/ops/product_again.h"

enum {
    STAGED_POWERS = 1024
};

static size_t columns_of(const nnt_node *node)
{
    return nnt_shape_last(nnt_input_shape(node, 0));
}

static size_t rows_of(const nnt_node *node)
{
    return nnt_input_count(node, 0) / columns_of(node);
}

static nnt_type pairs(const nnt_node *node)
{
    return nnt_type_of_floats(NNT_SHAPE(rows_of(node), 2));
}

/* The column of a row's label, or SIZE_MAX if it lies outside this tile. */
static size_t labelled_column(const nnt_call *call, size_t row)
{
    const nnt_class_scores_attrs *attrs = call->attrs;
    double column = (double)nnt_in(call, 1)[row] - (double)attrs->first;
    return column >= 0 && column < (double)columns_of(call->node) ? (size_t)column : SIZE_MAX;
}

static double sum_powers(const nnt_span_kernels *span, const float *x, size_t count, float shift)
{
    float powers[STAGED_POWERS];
    double total = 0;
    for (size_t done = 0; done < count; done += STAGED_POWERS) {
        size_t some = nnt_min(STAGED_POWERS, count - done);
        span->affine(some, 1, -shift, x + done, powers);
        span->exp(some, powers, powers);
        total += span->sum(some, powers);
    }
    return total;
}

static void score_row(const nnt_call *call, size_t row, nnt_class_sums *sums, nnt_best_class *best)
{
    const nnt_class_scores_attrs *attrs = call->attrs;
    size_t columns = columns_of(call->node);
    const float *x = nnt_in(call, 0) + row * columns;
    size_t highest = nnt_highest_class(x, columns);
    if (x[highest] > best->logit)
        *best = (nnt_best_class){(float)(attrs->first + highest), x[highest]};

    double shift = best->logit;
    double total = sum_powers(call->kernels->span, x, columns, best->logit);
    sums->log_total = (float)(shift + log(total + exp(sums->log_total - shift)));
    size_t labelled = labelled_column(call, row);
    if (labelled != SIZE_MAX)
        sums->labelled = x[labelled];
}

static void score_rows(const nnt_call *call, size_t first, size_t count)
{
    const nnt_class_sums *sums_before = call->in[2];
    const nnt_best_class *best_before = call->in[3];
    nnt_class_sums *sums = call->out[0];
    nnt_best_class *best = call->out[1];
    for (size_t row = first; row < first + count; row++) {
        sums[row] = sums_before ? sums_before[row] : (nnt_class_sums){-INFINITY, 0};
        best[row] = best_before ? best_before[row] : (nnt_best_class){0, -INFINITY};
        score_row(call, row, &sums[row], &best[row]);
    }
}

static void scores_run(const nnt_call *call)
{
    nnt_call_rows(call, rows_of(call->node), columns_of(call->node), score_rows);
}

static int scores_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    if (nnt_input_count(node, 1) != rows_of(node))
        return nnt_fail(err, -EINVAL, "found %zu labels for %zu rows of logits",
                        nnt_input_count(node, 1), rows_of(node));
    outputs[0] = pairs(node);
    outputs[1] = pairs(node);
    return 2;
}

static void scores_build_grad(const nnt_grad *grad)
{
    const nnt_class_scores_attrs *attrs = grad->attrs;
    nnt_tensor *logits = grad->x[0];
    if (attrs->forgets)
        logits = nnt_emit_product_again(grad->graph, logits, 0, logits->type.shape.dims[0]);
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_class_scores_grad, attrs, logits, grad->x[1],
                           grad->y[0], grad->dy[0], grad->x[2]);
    if (grad->x[2])
        grad->dx[2] = nnt_tensor_sibling(grad->dx[0], 1);
}

const nnt_op_def nnt_op_class_scores = {
    .name = "class_scores",
    .n_inputs = 4,
    .attrs_bytes = sizeof(nnt_class_scores_attrs),
    .infer = scores_infer,
    .run = scores_run,
    .build_grad = scores_build_grad,
};

/* Each term of a total, be it a logit or the total before, gets its share of the gradient. */
static void scores_grad_rows(const nnt_call *call, size_t first, size_t count)
{
    const nnt_span_kernels *span = call->kernels->span;
    const nnt_class_sums *after = call->in[2];
    const nnt_class_sums *dy = call->in[3];
    const nnt_class_sums *before = call->in[4];
    size_t columns = columns_of(call->node);
    for (size_t row = first; row < first + count; row++) {
        float *dx = nnt_out(call, 0) + row * columns;
        span->affine(columns, 1, -after[row].log_total, nnt_in(call, 0) + row * columns, dx);
        span->exp(columns, dx, dx);
        span->affine(columns, dy[row].log_total, 0, dx, dx);
        size_t labelled = labelled_column(call, row);
        if (labelled != SIZE_MAX)
            dx[labelled] += dy[row].labelled;
        if (!before)
            continue;
        float share = expf(before[row].log_total - after[row].log_total);
        nnt_class_sums *dbefore = call->out[1];
        dbefore[row].log_total = dy[row].log_total * share;
        dbefore[row].labelled = labelled == SIZE_MAX ? dy[row].labelled : 0;
    }
}

static void scores_grad_run(const nnt_call *call)
{
    nnt_call_rows(call, rows_of(call->node), columns_of(call->node), scores_grad_rows);
}

static int scores_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = nnt_type_of_floats(*nnt_input_shape(node, 0));
    outputs[1] = pairs(node);
    return node->inputs[4] ? 2 : 1;
}

const nnt_op_def nnt_op_class_scores_grad = {
    .name = "class_scores_grad",
    .n_inputs = 5,
    .attrs_bytes = sizeof(nnt_class_scores_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = scores_grad_infer,
    .run = scores_grad_run,
    .in_place_inputs = 1,
};

static double divisor_of(const nnt_call *call)
{
    return (double)*(const size_t *)call->attrs;
}

static int loss_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)node;
    (void)err;
    outputs[0] = nnt_type_of_floats(NNT_SHAPE(1));
    return 1;
}

static void loss_run(const nnt_call *call)
{
    const nnt_class_sums *sums = call->in[0];
    double total = 0;
    for (size_t row = 0; row < rows_of(call->node); row++)
        total += nnt_in(call, 1)[row] * ((double)sums[row].log_total - sums[row].labelled);
    *nnt_out(call, 0) = (float)(total / divisor_of(call));
}

static void loss_build_grad(const nnt_grad *grad)
{
    grad->dx[0] =
        NNT_EMIT(grad->graph, &nnt_op_class_loss_grad, grad->attrs, grad->x[1], grad->dy[0]);
}

const nnt_op_def nnt_op_class_loss = {
    .name = "class_loss",
    .n_inputs = 2,
    .attrs_bytes = sizeof(size_t),
    .infer = loss_infer,
    .run = loss_run,
    .build_grad = loss_build_grad,
};

static int loss_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = pairs(node);
    return 1;
}

static void loss_grad_run(const nnt_call *call)
{
    nnt_class_sums *dsums = call->out[0];
    float scale = (float)(*nnt_in(call, 1) / divisor_of(call));
    for (size_t row = 0; row < rows_of(call->node); row++) {
        float weight = nnt_in(call, 0)[row] * scale;
        dsums[row] = (nnt_class_sums){weight, -weight};
    }
}

const nnt_op_def nnt_op_class_loss_grad = {
    .name = "class_loss_grad",
    .n_inputs = 2,
    .attrs_bytes = sizeof(size_t),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = loss_grad_infer,
    .run = loss_grad_run,
};
