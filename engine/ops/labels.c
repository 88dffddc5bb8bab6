/* Weighs and counts labels. */
#include "engine/ops/labels.h"

#include <math.h>

#include "engine/ops/class_scores.h"
#include "engine/ops/class_tally.h"

int nnt_check_class_number(float number, size_t classes, nnt_error *err)
{
    if (number >= 0 && number < (float)classes && number == floorf(number))
        return 0;
    return nnt_fail(err, -ERANGE,
                    "label %.9g is out of range: the model's %zu classes are 0 to %zu", number,
                    classes, classes - 1);
}

size_t nnt_highest_class(const float *scores, size_t classes)
{
    size_t best = 0;
    float highest = scores[0];
    for (size_t i = 1; i < classes; i++) {
        if (scores[i] > highest) {
            highest = scores[i];
            best = i;
        }
    }
    return best;
}

size_t nnt_class_of_row(const float *scores, size_t count)
{
    return count == 1 ? scores[0] >= 0.5F : nnt_highest_class(scores, count);
}

static size_t label_width(const nnt_labels_attrs *attrs)
{
    return attrs->as_rows ? attrs->classes : 1;
}

static double weight_of_row(const nnt_labels_attrs *attrs, const float *row)
{
    double weight = 0;
    for (size_t i = 0; i < attrs->classes; i++)
        weight += attrs->class_weights ? attrs->class_weights[i] * row[i] : row[i];
    return attrs->class_weights ? weight : weight > 0;
}

static double weight_of(const nnt_call *call, const float *label)
{
    const nnt_labels_attrs *attrs = call->attrs;
    if (attrs->as_rows)
        return weight_of_row(attrs, label);
    if (*label == attrs->ignored)
        return 0;
    nnt_error err;
    if (nnt_check_class_number(*label, attrs->classes, &err) < 0) {
        nnt_step_fail(call->step, &err);
        return 0;
    }
    return attrs->class_weights ? attrs->class_weights[(size_t)*label] : 1;
}

static double total_weight(const nnt_call *call, const float *labels, size_t elements)
{
    double total = 0;
    for (size_t i = 0; i < elements; i += label_width(call->attrs))
        total += weight_of(call, labels + i);
    return total;
}

static size_t sample_elements(const nnt_node *node)
{
    return nnt_input_count(node, 0) / nnt_input_shape(node, 0)->dims[0];
}

static double read_batch_weight(const nnt_call *call)
{
    const nnt_labels_attrs *attrs = call->attrs;
    nnt_step *step = call->step;
    uint64_t first = step->position - step->first_sample;
    float *labels = call->workers.scratch;
    double total = 0;
    for (size_t i = 0; i < step->batch && !step->failed; i++) {
        nnt_error err;
        if (step->source->read(step->source, attrs->slot, first + i, 0, labels, &err) < 0)
            nnt_step_fail(step, &err);
        else
            total += total_weight(call, labels, sample_elements(call->node));
    }
    return total;
}

/* What the labels in this part of the batch would weigh, if they were like the whole batch's. */
static double usual_weight(const nnt_call *call)
{
    const nnt_labels_attrs *attrs = call->attrs;
    nnt_step *step = call->step;
    if (step->samples == step->batch)
        return total_weight(call, nnt_in(call, 0), nnt_input_count(call->node, 0));
    if (attrs->of_first_output && step->first_sample == 0)
        step->label_weight = read_batch_weight(call);
    double whole = attrs->of_first_output ? step->label_weight : read_batch_weight(call);
    return whole * (double)step->samples / (double)step->batch;
}

static int weights_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    size_t count = nnt_input_count(node, 0) / label_width(node->attrs);
    outputs[0] = nnt_type_of_floats(NNT_SHAPE(count, 1));
    return 1;
}

static size_t weights_scratch(const nnt_node *node, const nnt_target *target)
{
    (void)target;
    return sample_elements(node) * sizeof(float);
}

static void weights_run(const nnt_call *call)
{
    size_t count = nnt_tensor_count(call->node->outputs[0]);
    size_t width = label_width(call->attrs);
    double total = usual_weight(call);
    double scale = total > 0 ? (double)count / total : 0;
    for (size_t i = 0; i < count; i++)
        nnt_out(call, 0)[i] = (float)(weight_of(call, nnt_in(call, 0) + i * width) * scale);
}

const nnt_op_def nnt_op_label_weights = {
    .name = "label_weights",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_labels_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = weights_infer,
    .scratch = weights_scratch,
    .run = weights_run,
};

static void count_label(nnt_step *step, size_t wanted, size_t predicted)
{
    step->labels++;
    step->correct += predicted == wanted;
    if (step->tally)
        nnt_class_tally_add(step->tally, wanted, predicted);
}

static void count_row(nnt_step *step, const float *logits, const float *label, size_t classes)
{
    size_t wanted = nnt_highest_class(label, classes);
    if (label[wanted] > 0)
        count_label(step, wanted, nnt_highest_class(logits, classes));
}

/* A label that is out of range fails the step elsewhere. Here it only must match no class. */
static size_t class_number(float label, const nnt_labels_attrs *attrs)
{
    return label >= 0 && label < (float)attrs->classes ? (size_t)label : SIZE_MAX;
}

static void count_run(const nnt_call *call)
{
    const nnt_labels_attrs *attrs = call->attrs;
    const float *labels = nnt_in(call, 1);
    const nnt_best_class *best = call->in[0];
    for (size_t i = 0; i < nnt_input_count(call->node, 1); i += label_width(attrs)) {
        if (attrs->as_rows)
            count_row(call->step, nnt_in(call, 0) + i, labels + i, attrs->classes);
        else if (labels[i] != attrs->ignored)
            count_label(call->step, class_number(labels[i], attrs), (size_t)best[i].number);
    }
}

const nnt_op_def nnt_op_count_labels = {
    .name = "count_labels",
    .n_inputs = 2,
    .attrs_bytes = sizeof(nnt_labels_attrs),
    .flags = NNT_OP_RESULT | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = count_run,
};
