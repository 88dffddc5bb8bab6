/* Keeps class means and measures distances to them. */
#include "engine/ops/centroid.h"

#include <math.h>
#include <string.h>

static size_t samples_of(const nnt_node *node)
{
    return nnt_input_shape(node, 0)->dims[0];
}

static size_t features_of(const nnt_node *node)
{
    return nnt_input_count(node, 0) / samples_of(node);
}

static int totals_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    size_t classes = nnt_shape_last(nnt_input_shape(node, 1));
    outputs[0] = nnt_type_of_floats(NNT_SHAPE(classes, features_of(node) + 1));
    return 1;
}

static size_t class_of(const float *label, size_t classes)
{
    size_t best = 0;
    for (size_t i = 1; i < classes; i++)
        best = label[i] > label[best] ? i : best;
    return best;
}

static void totals_run(const nnt_call *call)
{
    size_t classes = nnt_shape_last(nnt_input_shape(call->node, 1));
    size_t features = features_of(call->node);
    memset(call->out[0], 0, classes * (features + 1) * sizeof(float));
    for (size_t sample = 0; sample < samples_of(call->node); sample++) {
        size_t class_index = class_of(nnt_in(call, 1) + sample * classes, classes);
        float *total = nnt_out(call, 0) + class_index * (features + 1);
        call->kernels->span->add(features, total, nnt_in(call, 0) + sample * features, total);
        total[features]++;
    }
}

const nnt_op_def nnt_op_class_totals = {
    .name = "class_totals",
    .n_inputs = 2,
    .flags = NNT_OP_NO_GRADIENT | NNT_OP_MIXES_SAMPLES,
    .infer = totals_infer,
    .run = totals_run,
};

static void update_classes(const nnt_call *call, size_t first, size_t count)
{
    size_t features = nnt_shape_last(nnt_input_shape(call->node, 1));
    float *counts = call->in[2];
    for (size_t i = first; i < first + count; i++) {
        const float *total = nnt_in(call, 0) + i * (features + 1);
        if (total[features] == 0)
            continue;
        float *mean = nnt_in(call, 1) + i * features;
        float seen = counts[i] + total[features];
        call->kernels->span->combine(features, counts[i] / seen, mean, 1 / seen, total, mean);
        counts[i] = seen;
    }
}

static void update_run(const nnt_call *call)
{
    const size_t *dims = nnt_input_shape(call->node, 1)->dims;
    nnt_call_rows(call, dims[0], dims[1], update_classes);
}

const nnt_op_def nnt_op_update_centroids = {
    .name = "update_centroids",
    .n_inputs = 3,
    .flags = NNT_OP_UPDATE | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = update_run,
};

static int scores_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = nnt_type_of_floats(NNT_SHAPE(samples_of(node), nnt_input_count(node, 2)));
    return 1;
}

static void score_pairs(const nnt_call *call, size_t first, size_t count)
{
    size_t classes = nnt_input_count(call->node, 2);
    size_t features = features_of(call->node);
    const float *counts = call->in[2];
    float *scores = call->out[0];
    for (size_t pair = first; pair < first + count; pair++) {
        const float *x = nnt_in(call, 0) + pair / classes * features;
        const float *mean = nnt_in(call, 1) + pair % classes * features;
        if (counts[pair % classes] == 0)
            scores[pair] = -INFINITY;
        else
            scores[pair] = -sqrtf(call->kernels->span->squared_distance(features, x, mean));
    }
}

static void scores_run(const nnt_call *call)
{
    nnt_call_rows(call, nnt_tensor_count(call->node->outputs[0]), features_of(call->node),
                  score_pairs);
}

static double scores_flops(const nnt_node *node)
{
    return 3 * (double)samples_of(node) * (double)nnt_input_count(node, 1);
}

const nnt_op_def nnt_op_centroid_scores = {
    .name = "centroid_scores",
    .n_inputs = 3,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = scores_infer,
    .flops = scores_flops,
    .run = scores_run,
};
