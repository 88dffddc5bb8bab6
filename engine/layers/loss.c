/* Losses, as layers and as the model's own key. */
#include "engine/layers/loss.h"

#include <string.h>

#include "engine/layers/network.h"
#include "engine/model/model.h"
#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/binary.h"
#include "engine/ops/boundary.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/loss.h"
#include "engine/ops/loss_weights.h"
#include "engine/ops/movement.h"

/* Cross-entropy replaces a last activation layer, and so directly follows the layer before it. */
static bool is_loss_distributed(const nnt_lowering *at)
{
    const nnt_layer *layer = at->layer;
    bool replaced = at->model->loss == NNT_LOSS_CROSS && layer->n_inputs &&
                    strcmp(layer->type, "activation") == 0;
    return layer->distribute || (replaced && layer->inputs[0].layer->distribute);
}

/* Under `distribute`, each row counts as a sample. */
static nnt_tensor *as_samples(nnt_lowering *at, nnt_tensor *x)
{
    size_t width = nnt_shape_last(&x->type.shape);
    nnt_shape rows = NNT_SHAPE(nnt_tensor_count(x) / width, 1, 1, width);
    return is_loss_distributed(at) ? nnt_emit_reshape(at->graph, x, rows) : x;
}

static bool weighs_classes(const nnt_lowering *at)
{
    return at->model->training.class_weights.count && at->layer->output_index == 0;
}

const double *nnt_lower_class_weights(nnt_lowering *at, size_t classes)
{
    const nnt_reals *weights = &at->model->training.class_weights;
    if (!weighs_classes(at))
        return NULL;
    if (weights->count != classes)
        nnt_graph_fail(at->graph, "class_weights has %zu numbers for its %zu classes",
                       weights->count, classes);
    return weights->items;
}

nnt_tensor *nnt_lower_sample_weights(nnt_lowering *at, size_t samples)
{
    nnt_input_attrs attrs = {nnt_sample_weights_slot(at->model),
                             nnt_type_of_floats(NNT_SHAPE(samples, 1, 1, 1))};
    return nnt_graph_emit(at->graph, &nnt_op_input, &attrs, NULL, 0);
}

static nnt_tensor *weigh_classes(nnt_lowering *at, nnt_tensor *label, nnt_label_kind kind)
{
    if (!weighs_classes(at))
        return NULL;
    if (kind != NNT_LABEL_CLASSES)
        return nnt_graph_fail(at->graph, "class_weights needs a softmax cross-entropy or kld loss");
    const double *weights = nnt_lower_class_weights(at, nnt_shape_last(&label->type.shape));
    return NNT_EMIT(at->graph, &nnt_op_class_weights, &weights, label);
}

/* A weight for each row of the label, or NULL if all count alike. */
static nnt_tensor *weigh_rows(nnt_lowering *at, nnt_tensor *label, nnt_label_kind kind)
{
    nnt_tensor *by_class = weigh_classes(at, label, kind);
    if (!(at->mode & NNT_TAKES_SAMPLE_WEIGHTS))
        return by_class;
    nnt_shape rows = label->type.shape;
    rows.dims[rows.rank - 1] = 1;
    nnt_shape each = rows;
    for (size_t axis = 1; axis < each.rank; axis++)
        each.dims[axis] = 1;
    nnt_tensor *by_sample = nnt_lower_sample_weights(at, rows.dims[0]);
    if (each.rank != 4)
        by_sample = nnt_emit_reshape(at->graph, by_sample, each);
    return by_class ? nnt_emit_multiply(at->graph, by_class, by_sample)
                    : nnt_emit_expand(at->graph, by_sample, rows);
}

static void report(nnt_lowering *at, const nnt_op_def *op, nnt_tensor *x, nnt_tensor *label,
                   nnt_tensor *weights)
{
    x = as_samples(at, x);
    label = as_samples(at, label);
    nnt_tensor *loss =
        weights ? NNT_EMIT(at->graph, &nnt_op_weighted_loss, &op, x, label, as_samples(at, weights))
                : NNT_EMIT(at->graph, op, NULL, x, label);
    NNT_EMIT(at->graph, &nnt_op_report_loss, NULL, loss);
}

static void count_correct(nnt_lowering *at, nnt_tensor *prediction, nnt_tensor *label)
{
    if (at->layer->output_index == 0)
        NNT_EMIT(at->graph, &nnt_op_count_correct, NULL, prediction, label);
}

void nnt_lower_loss(nnt_lowering *at, const nnt_op_def *op, nnt_label_kind kind, nnt_tensor *x,
                    nnt_tensor *prediction)
{
    if (!(at->mode & NNT_TAKES_LABELS))
        return;
    nnt_tensor *label = nnt_lower_label(at, x, kind);
    report(at, op, x, label, weigh_rows(at, label, kind));
    count_correct(at, prediction, label);
}

/* After a softmax, the divergence is the cross-entropy of the logits plus sum(label ln label),
 * which needs no floor under the prediction and so never loses its gradient. */
static void lower_kld(nnt_lowering *at, nnt_tensor *prediction)
{
    if (!(at->mode & NNT_TAKES_LABELS))
        return;
    const nnt_node *last = prediction->producer;
    nnt_tensor *label = nnt_lower_label(at, prediction, NNT_LABEL_CLASSES);
    nnt_tensor *weights = weigh_rows(at, label, NNT_LABEL_CLASSES);
    if (last && last->op == &nnt_op_softmax) {
        report(at, &nnt_op_softmax_cross_entropy, last->inputs[0], label, weights);
        report(at, &nnt_op_kld, nnt_emit_fill(at->graph, &label->type, 1), label, weights);
    } else {
        report(at, &nnt_op_kld, prediction, label, weights);
    }
    count_correct(at, prediction, label);
}

static bool ends_network(const nnt_lowering *at)
{
    return at->layer->def == &nnt_layer_network;
}

/* An image has its classes as channels. A layer's tokens come as an image with one channel. */
static size_t class_axis(const nnt_lowering *at, const nnt_shape *shape)
{
    bool image = shape->rank >= 4 && (shape->dims[1] > 1 || ends_network(at));
    return image ? 1 : shape->rank - 1;
}

/* A lone logit is that of class 1 against class 0. */
static void lower_logits(nnt_lowering *at, nnt_tensor *logits)
{
    const nnt_shape *shape = &logits->type.shape;
    if (shape->rank < 2 || shape->dims[class_axis(at, shape)] == 1)
        nnt_lower_loss(at, &nnt_op_sigmoid_cross_entropy, NNT_LABEL_CHANCES, logits,
                       NNT_EMIT(at->graph, &nnt_op_sigmoid, NULL, logits));
    else
        nnt_lower_logits_loss(at, logits, class_axis(at, shape));
}

enum {
    MOST_MOVES = 4
};

/* The node that made an output, before any reshapes and permutations. */
typedef struct {
    const nnt_node *node;
    const nnt_node *moves[MOST_MOVES]; /* The last first. */
    size_t n_moves;
} origin;

static origin origin_of(const nnt_tensor *output)
{
    origin found = {.node = output->producer};
    while (found.node && found.n_moves < MOST_MOVES &&
           (found.node->op == &nnt_op_reshape || found.node->op == &nnt_op_permute)) {
        found.moves[found.n_moves++] = found.node;
        found.node = found.node->inputs[0]->producer;
    }
    return found;
}

/* The activation's input, moved as its output was. */
static nnt_tensor *logits_behind(nnt_graph *graph, const origin *activation)
{
    nnt_tensor *logits = activation->node->inputs[0];
    for (size_t i = activation->n_moves; i-- > 0;)
        logits = NNT_EMIT(graph, activation->moves[i]->op, activation->moves[i]->attrs, logits);
    return logits;
}

static void lower_behind_softmax(nnt_lowering *at, const origin *softmax, nnt_tensor *output)
{
    const nnt_shape *shape = &output->type.shape;
    nnt_tensor *logits = logits_behind(at->graph, softmax);
    size_t classes = nnt_shape_last(nnt_input_shape(softmax->node, 0));
    size_t along_class_axis = shape->dims[class_axis(at, shape)];
    if (!softmax->n_moves && !ends_network(at))
        nnt_lower_loss(at, &nnt_op_softmax_cross_entropy, NNT_LABEL_CLASSES, logits, output);
    else if (along_class_axis == classes)
        lower_logits(at, logits);
    /* An exported INI model has its classes last, in an image with one channel. */
    else if (along_class_axis == 1 && nnt_shape_last(shape) == classes)
        nnt_lower_logits_loss(at, logits, shape->rank - 1);
    else
        nnt_graph_fail(at->graph, "with loss = cross, a last softmax must be along the classes");
}

static void lower_bare_logits(nnt_lowering *at, nnt_tensor *output)
{
    lower_logits(at, output);
    if (at->survey)
        at->survey->slots[at->model->n_inputs + at->layer->output_index].for_logits = true;
}

/* Cross-entropy reaches behind the last activation for its logits, which is what keeps it stable.
 */
static void lower_cross(nnt_lowering *at, nnt_tensor *output)
{
    origin last = origin_of(output);
    if (last.node && last.node->op == &nnt_op_softmax)
        lower_behind_softmax(at, &last, output);
    else if (last.node && last.node->op == &nnt_op_sigmoid)
        nnt_lower_loss(at, &nnt_op_sigmoid_cross_entropy, NNT_LABEL_CHANCES,
                       logits_behind(at->graph, &last), output);
    else
        lower_bare_logits(at, output);
}

void nnt_lower_model_loss(nnt_lowering *at, nnt_tensor *output)
{
    if (at->model->loss == NNT_LOSS_MSE)
        nnt_lower_loss(at, &nnt_op_mse, NNT_LABEL_VALUES, output, output);
    else if (at->model->loss == NNT_LOSS_KLD)
        lower_kld(at, output);
    else
        lower_cross(at, output);
}

static nnt_tensor *lower_on_logits(nnt_lowering *at, const nnt_op_def *loss, nnt_label_kind kind,
                                   const nnt_op_def *activation)
{
    nnt_tensor *prediction = NNT_EMIT(at->graph, activation, NULL, at->inputs[0]);
    nnt_lower_loss(at, loss, kind, at->inputs[0], prediction);
    return prediction;
}

static nnt_tensor *mse_lower(nnt_lowering *at, const void *config)
{
    (void)config;
    nnt_lower_loss(at, &nnt_op_mse, NNT_LABEL_VALUES, at->inputs[0], at->inputs[0]);
    return at->inputs[0];
}

static nnt_tensor *cross_softmax_lower(nnt_lowering *at, const void *config)
{
    (void)config;
    return lower_on_logits(at, &nnt_op_softmax_cross_entropy, NNT_LABEL_CLASSES, &nnt_op_softmax);
}

static nnt_tensor *cross_sigmoid_lower(nnt_lowering *at, const void *config)
{
    (void)config;
    return lower_on_logits(at, &nnt_op_sigmoid_cross_entropy, NNT_LABEL_CHANCES, &nnt_op_sigmoid);
}

static nnt_tensor *kld_lower(nnt_lowering *at, const void *config)
{
    (void)config;
    lower_kld(at, at->inputs[0]);
    return at->inputs[0];
}

static nnt_tensor *constant_derivative_lower(nnt_lowering *at, const void *config)
{
    (void)config;
    nnt_lower_loss(at, &nnt_op_constant_derivative, NNT_LABEL_VALUES, at->inputs[0], at->inputs[0]);
    return at->inputs[0];
}

const nnt_layer_def nnt_layer_mse = {
    .type = "mse",
    .doc = "A loss: the mean squared difference from the label. It outputs its input.",
    .flags = NNT_LAYER_TAKES_LABEL,
    .lower = mse_lower,
};

const nnt_layer_def nnt_layer_cross_softmax = {
    .type = "cross_softmax",
    .doc = "A loss: cross-entropy of the softmax along the last axis, which it outputs.",
    .flags = NNT_LAYER_TAKES_LABEL,
    .lower = cross_softmax_lower,
};

const nnt_layer_def nnt_layer_cross_sigmoid = {
    .type = "cross_sigmoid",
    .doc = "A loss: binary cross-entropy of each element's sigmoid, which it outputs.",
    .flags = NNT_LAYER_TAKES_LABEL,
    .lower = cross_sigmoid_lower,
};

const nnt_layer_def nnt_layer_kld = {
    .type = "kld",
    .doc = "A loss: the Kullback-Leibler divergence, label ln(label / input) summed over a sample. "
           "Its input holds probabilities, which it outputs.",
    .flags = NNT_LAYER_TAKES_LABEL,
    .lower = kld_lower,
};

const nnt_layer_def nnt_layer_constant_derivative = {
    .type = "constant_derivative",
    .doc = "A loss for testing: always 1, with a gradient of all ones. It outputs its input.",
    .flags = NNT_LAYER_TAKES_LABEL,
    .lower = constant_derivative_lower,
};
