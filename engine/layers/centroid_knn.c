/* The nearest-centroid classifier. */
#include "engine/layers/layer.h"

#include "engine/model/model.h"
#include "engine/ops/boundary.h"
#include "engine/ops/centroid.h"
#include "engine/ops/movement.h"

static const nnt_property centroid_properties[] = {
    {"num_class", &nnt_count, 0, NNT_REQUIRED, .doc = "the number of classes"},
    {0},
};

static nnt_tensor *declare(nnt_lowering *at, const char *name, nnt_shape shape)
{
    nnt_variable variable = {name, nnt_type_of_floats(shape), .role = NNT_STATISTIC};
    return nnt_lower_variable(at, &variable);
}

static nnt_tensor *centroid_lower(nnt_lowering *at, const void *config)
{
    nnt_graph *graph = at->graph;
    nnt_tensor *x = at->inputs[0];
    size_t classes = *(const size_t *)config;
    size_t samples = x->type.shape.dims[0];
    nnt_tensor *means = declare(at, "means", NNT_SHAPE(classes, nnt_tensor_count(x) / samples));
    nnt_tensor *counts = declare(at, "counts", NNT_SHAPE(classes));

    /* The label is needed before the scores exist, since a batch is learnt and then scored. */
    const nnt_tensor like_scores = {.type = nnt_type_of_floats(NNT_SHAPE(samples, 1, 1, classes))};
    nnt_tensor *label =
        at->mode & NNT_TAKES_LABELS ? nnt_lower_label(at, &like_scores, NNT_LABEL_CLASSES) : NULL;
    if (at->layer->output_index == 0 && at->model->training.class_weights.count)
        return nnt_graph_fail(graph, "it has no loss for class_weights to weigh");
    if (label && (at->mode & NNT_LEARNS)) {
        nnt_tensor *totals = NNT_EMIT(graph, &nnt_op_class_totals, NULL, x, label);
        NNT_EMIT(graph, &nnt_op_update_centroids, NULL, totals, means, counts);
    }
    nnt_tensor *scores = NNT_EMIT(graph, &nnt_op_centroid_scores, NULL, x, means, counts);
    scores = nnt_emit_reshape(graph, scores, like_scores.type.shape);
    if (label && at->layer->output_index == 0)
        NNT_EMIT(graph, &nnt_op_count_correct, NULL, scores, label);
    return scores;
}

const nnt_layer_def nnt_layer_centroid_knn = {
    .type = "centroid_knn",
    .doc = "Outputs minus the distance to each class's mean, or minus infinity for a class never "
           "seen. Training updates the means from the labels, even with trainable = false. It "
           "adds nothing to the loss.",
    .flags = NNT_LAYER_TAKES_LABEL | NNT_LAYER_NO_INPUT_GRADIENT | NNT_LAYER_FLOAT32_WEIGHTS,
    .properties = centroid_properties,
    .config_bytes = sizeof(size_t),
    .lower = centroid_lower,
};
