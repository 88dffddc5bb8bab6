/* Losses, as layers and as the model's own key. */
#include "engine/ops/loss.h"

#include <string.h>

#include "engine/model/model.h"
#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/binary.h"
#include "engine/ops/boundary.h"
#include "engine/ops/broadcast.h"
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

static nnt_tensor *weigh_classes(nnt_lowering *at, nnt_tensor *label, nnt_label_kind kind)
{
    const nnt_reals *weights = &at->model->training.class_weights;
    size_t classes = nnt_shape_last(&label->type.shape);
    if (!weights->count || at->layer->output_index != 0)
        return NULL;
    if (kind != NNT_LABEL_CLASSES)
        return nnt_graph_fail(at->graph, "class_weights needs a softmax cross-entropy or kld loss");
    if (weights->count != classes)
        return nnt_graph_fail(at->graph, "class_weights has %zu numbers for its %zu classes",
                              weights->count, classes);
    return NNT_EMIT(at->graph, &nnt_op_class_weights, &weights->items, label);
}

/* A weight for each row of the label, or NULL if all count alike. */
static nnt_tensor *weigh_rows(nnt_lowering *at, nnt_tensor *label, nnt_label_kind kind)
{
    nnt_tensor *by_class = weigh_classes(at, label, kind);
    if (!(at->mode & NNT_TAKES_SAMPLE_WEIGHTS))
        return by_class;
    nnt_shape rows = label->type.shape;
    rows.dims[rows.rank - 1] = 1;
    nnt_input_attrs attrs = {nnt_sample_weights_slot(at->model),
                             nnt_type_of_floats(NNT_SHAPE(rows.dims[0], 1, 1, 1))};
    nnt_tensor *by_sample = nnt_graph_emit(at->graph, &nnt_op_input, &attrs, NULL, 0);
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

/* Cross-entropy reaches behind the last activation for its logits, which is what keeps it stable.
 */
void nnt_lower_model_loss(nnt_lowering *at, nnt_tensor *output)
{
    const nnt_node *last = output->producer;
    if (at->model->loss == NNT_LOSS_MSE)
        nnt_lower_loss(at, &nnt_op_mse, NNT_LABEL_VALUES, output, output);
    else if (at->model->loss == NNT_LOSS_KLD)
        lower_kld(at, output);
    else if (last && last->op == &nnt_op_softmax)
        nnt_lower_loss(at, &nnt_op_softmax_cross_entropy, NNT_LABEL_CLASSES, last->inputs[0],
                       output);
    else if (last && last->op == &nnt_op_sigmoid)
        nnt_lower_loss(at, &nnt_op_sigmoid_cross_entropy, NNT_LABEL_CHANCES, last->inputs[0],
                       output);
    else
        nnt_graph_fail(at->graph, "with loss = cross, a layer that ends the model needs a softmax "
                                  "or sigmoid activation");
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
