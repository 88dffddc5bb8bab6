/* Cross-entropy on logits, with a label for each sample, token or pixel. */
#include "engine/layers/loss.h"

#include "base/checked.h"
#include "engine/model/model.h"
#include "engine/ops/binary.h"
#include "engine/ops/boundary.h"
#include "engine/ops/class_scores.h"
#include "engine/ops/labels.h"
#include "engine/ops/loss.h"
#include "engine/ops/movement.h"
#include "engine/ops/product_again.h"

enum {
    /* Up to here, a sample's only label is held as a row, so that it may be a soft one. */
    MOST_CLASSES_IN_ROWS = 4096,
    /* Each cut of the rows reads the weight again, so this is well above a weight's tile. */
    MOST_LOGITS_AT_ONCE = 4 << 20,
};

typedef struct {
    nnt_labels_attrs attrs;
    size_t count;
    nnt_tensor *values;  /* A row for each. */
    nnt_tensor *weights; /* The same. */
} labels;

static nnt_tensor *with_classes_last(nnt_graph *graph, nnt_tensor *logits, size_t axis)
{
    size_t rank = logits->type.shape.rank;
    if (axis + 1 == rank)
        return logits;
    nnt_permute_attrs order = {0};
    for (size_t i = 0; i + 1 < rank; i++)
        order.axes[i] = i < axis ? i : i + 1;
    order.axes[rank - 1] = axis;
    return NNT_EMIT(graph, &nnt_op_permute, &order, logits);
}

static nnt_tensor *weigh_samples(nnt_lowering *at, nnt_tensor *weights, size_t samples)
{
    if (!(at->mode & NNT_TAKES_SAMPLE_WEIGHTS))
        return weights;
    size_t count = nnt_tensor_count(weights);
    nnt_shape by_sample = NNT_SHAPE(samples, 1, 1, count / samples);
    weights = nnt_emit_reshape(at->graph, weights, by_sample);
    weights = nnt_emit_multiply(at->graph, weights, nnt_lower_sample_weights(at, samples));
    return nnt_emit_reshape(at->graph, weights, NNT_SHAPE(count, 1));
}

static nnt_tensor *read_labels(nnt_lowering *at, nnt_shape logits, const nnt_labels_attrs *attrs)
{
    nnt_tensor like = {.type.shape = logits};
    if (attrs->as_rows)
        like.type.shape = NNT_SHAPE(logits.dims[0], attrs->classes);
    else if (logits.rank == 2)
        like.type.shape.dims[1] = 1;
    else
        like.type.shape.rank--;
    nnt_tensor *values =
        nnt_lower_label(at, &like, attrs->as_rows ? NNT_LABEL_CLASSES : NNT_LABEL_NUMBERS);
    if (at->survey)
        at->survey->slots[attrs->slot].classes = attrs->classes;
    return values;
}

static labels lower_labels(nnt_lowering *at, nnt_shape logits)
{
    size_t classes = nnt_shape_last(&logits);
    size_t count = nnt_shape_count(&logits) / classes;
    nnt_labels_attrs attrs = {
        .slot = at->model->n_inputs + at->layer->output_index,
        .classes = classes,
        .class_weights = nnt_lower_class_weights(at, classes),
        .ignored = (float)at->model->training.ignore_label,
        .as_rows = count == logits.dims[0] && classes <= MOST_CLASSES_IN_ROWS,
        .of_first_output = at->layer->output_index == 0,
    };
    nnt_tensor *values = read_labels(at, logits, &attrs);
    nnt_tensor *weights = NNT_EMIT(at->graph, &nnt_op_label_weights, &attrs, values);
    if (!attrs.as_rows)
        values = nnt_emit_reshape(at->graph, values, NNT_SHAPE(count, 1));
    return (labels){attrs, count, values, weigh_samples(at, weights, logits.dims[0])};
}

static void report(nnt_graph *graph, const labels *all, nnt_tensor *loss, nnt_tensor *scores,
                   nnt_tensor *values)
{
    NNT_EMIT(graph, &nnt_op_report_loss, NULL, loss);
    if (all->attrs.of_first_output)
        NNT_EMIT(graph, &nnt_op_count_labels, &all->attrs, scores, values);
}

static void lower_against_rows(nnt_graph *graph, nnt_tensor *logits, const labels *all)
{
    const nnt_op_def *op = &nnt_op_softmax_cross_entropy;
    nnt_tensor *x = nnt_emit_rows(graph, logits, 0, all->count);
    nnt_tensor *loss = NNT_EMIT(graph, &nnt_op_weighted_loss, &op, x, all->values, all->weights);
    report(graph, all, loss, x, all->values);
}

/* Logits side by side. If there are several, or their rows are cut, each piece is computed anew
 * where it is needed, and the nodes that made the whole are left for pruning. */
typedef struct {
    nnt_tensor *const *items;
    size_t count;
} column_tiles;

static void lower_some_rows(nnt_graph *graph, column_tiles tiles, const labels *all, size_t first,
                            size_t count)
{
    nnt_tensor *values = nnt_emit_rows(graph, all->values, first, count);
    nnt_class_scores_attrs attrs = {.forgets = tiles.count > 1 || count < all->count};
    nnt_tensor *sums = NULL;
    nnt_tensor *best = NULL;
    for (size_t i = 0; i < tiles.count; i++) {
        nnt_tensor *x = attrs.forgets ? nnt_emit_product_again(graph, tiles.items[i], first, count)
                                      : nnt_emit_rows(graph, tiles.items[i], first, count);
        sums = NNT_EMIT(graph, &nnt_op_class_scores, &attrs, x, values, sums, best);
        best = nnt_tensor_sibling(sums, 1);
        attrs.first += nnt_shape_last(&x->type.shape);
    }
    nnt_tensor *weights = nnt_emit_rows(graph, all->weights, first, count);
    report(graph, all, NNT_EMIT(graph, &nnt_op_class_loss, &all->count, sums, weights), best,
           values);
}

/* A weight stored [classes, inputs] gives tiles of the classes. With one stored the other way,
 * every tile adds to all the classes, so only the rows can be cut. */
static void lower_against_numbers(nnt_graph *graph, nnt_tensor *logits, const labels *all)
{
    const nnt_node *joined = nnt_product_column_tiles(logits);
    column_tiles tiles =
        joined ? (column_tiles){joined->inputs, joined->n_inputs} : (column_tiles){&logits, 1};
    size_t cuts = nnt_div_up(nnt_tensor_count(tiles.items[0]), MOST_LOGITS_AT_ONCE);
    size_t rows = nnt_is_product(logits) ? nnt_div_up(all->count, cuts) : all->count;
    for (size_t first = 0; first < all->count; first += rows)
        lower_some_rows(graph, tiles, all, first, nnt_min(rows, all->count - first));
}

void nnt_lower_logits_loss(nnt_lowering *at, nnt_tensor *logits, size_t axis)
{
    logits = with_classes_last(at->graph, logits, axis);
    if (at->graph->failure.code)
        return;
    labels all = lower_labels(at, logits->type.shape);
    if (at->graph->failure.code)
        return;
    if (all.attrs.as_rows)
        lower_against_rows(at->graph, logits, &all);
    else
        lower_against_numbers(at->graph, logits, &all);
}
