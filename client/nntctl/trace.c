/* The command that shows one batch op by op. */
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/dtype.h"
#include "client/nntctl/json.h"
#include "client/nntctl/reading.h"
#include "client/nntctl/text.h"
#include "client/nntctl/train.h"

enum {
    VALUES_PER_LINE = 8
};

static const ctl_option option_backward = {
    .name = "backward",
    .help = "run as a training step does, and show the gradients too",
    .key = "backward",
};

static const ctl_option option_filter = {
    .name = "filter",
    .type = CTL_TEXT,
    .value_name = "PATTERN",
    .help = "show only the layers or ops of this name, such as fc1 or 'conv*'",
    .key = "filter",
};

static const ctl_option option_values = {
    .name = "values",
    .type = CTL_WHOLE_NUMBER,
    .value_name = "N",
    .help = "show the first N values of each tensor (8)",
    .key = "values",
};

static const ctl_option option_dump = {
    .name = "dump",
    .type = CTL_TEXT,
    .value_name = "DIR",
    .help = "write each tensor that is shown to this folder, as .npy",
    .key = "dump",
};

static nnt_shape strides_of(const nnt_trace_op *op)
{
    nnt_shape strides = {.rank = op->shape.rank};
    for (size_t axis = 0; axis < strides.rank; axis++)
        strides.dims[axis] = op->strides[axis];
    return strides;
}

static void say_names(const char *label, const char **names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ctl_say("  %-12s%s", i ? "" : label, names[i]);
}

static void say_values(const nnt_trace_op *op)
{
    size_t total = 1;
    for (size_t axis = 0; axis < op->shape.rank; axis++)
        total *= op->shape.dims[axis];
    for (size_t first = 0; first < op->n_values; first += VALUES_PER_LINE) {
        ctl_phrase line = ctl_phrase_of("  %-11s", first ? "" : "values");
        for (size_t i = first; i < op->n_values && i < first + VALUES_PER_LINE; i++)
            ctl_phrase_add(&line, " %.6g", op->values[i]);
        bool is_cut = first + VALUES_PER_LINE >= op->n_values && op->n_values < total;
        ctl_say("%s%s", line.text, is_cut ? " ..." : "");
    }
}

static int say_op(void *context, const nnt_trace_op *op)
{
    (void)context;
    nnt_shape strides = strides_of(op);
    ctl_say("#%" PRIu64 " %s  (%s: op %s of layer %s%s)", op->index, op->name,
            nnt_profile_phase_string(op->phase), op->op, op->layer,
            op->layer_output ? ", its output" : "");
    say_names("reads", op->inputs, op->n_inputs);
    say_names("gradient of", op->gradient_of, op->n_gradient_of);
    ctl_say("  %-12s%s  strides %s  %s", "shape", ctl_shape(&op->shape).text,
            ctl_shape(&strides).text, nnt_dtype_name(op->dtype));
    say_values(op);
    ctl_say("  min %.6g  max %.6g  mean %.6g  rms %.6g  deviation %.6g", op->min, op->max, op->mean,
            op->rms, op->deviation);
    if (op->nans || op->infinities)
        ctl_say("  not finite: %" PRIu64 " NaN, %" PRIu64 " infinite", op->nans, op->infinities);
    if (*op->file)
        ctl_say("  %-12s%s", "file", op->file);
    return fflush(stdout);
}

static json_t *json_of_values(const nnt_trace_op *op)
{
    json_t *array = json_array();
    for (size_t i = 0; i < op->n_values; i++)
        array = ctl_json_append(array, ctl_json_real(op->values[i]));
    return array;
}

static json_t *json_of_op(const nnt_trace_op *op)
{
    nnt_shape strides = strides_of(op);
    return CTL_JSON({"index", ctl_json_whole(op->index)}, {"name", ctl_json_text(op->name)},
                    {"layer", ctl_json_text(op->layer)}, {"op", ctl_json_text(op->op)},
                    {"phase", ctl_json_text(nnt_profile_phase_string(op->phase))},
                    {"layer_output", json_boolean(op->layer_output)},
                    {"inputs", ctl_json_texts(op->inputs, op->n_inputs)},
                    {"gradient_of", ctl_json_texts(op->gradient_of, op->n_gradient_of)},
                    {"shape", ctl_json_shape(&op->shape)}, {"strides", ctl_json_shape(&strides)},
                    {"dtype", ctl_json_text(nnt_dtype_name(op->dtype))},
                    {"values", json_of_values(op)}, {"min", ctl_json_real(op->min)},
                    {"max", ctl_json_real(op->max)}, {"mean", ctl_json_real(op->mean)},
                    {"rms", ctl_json_real(op->rms)}, {"deviation", ctl_json_real(op->deviation)},
                    {"nans", ctl_json_whole(op->nans)},
                    {"infinities", ctl_json_whole(op->infinities)},
                    {"file", *op->file ? ctl_json_text(op->file) : json_null()});
}

/* Nothing is printed until the end, so that a failure still gives one value. */
static int collect_op(void *context, const nnt_trace_op *op)
{
    json_t **ops = context;
    *ops = ctl_json_append(*ops, json_of_op(op));
    return 0;
}

static int trace(const ctl_call *call, nnt_error *err)
{
    const char *model = call->arguments[0];
    if (!call->json)
        return nnt_trace(call->client, model, call->options, say_op, NULL, err);
    json_t *ops = json_array();
    int rc = nnt_trace(call->client, model, call->options, collect_op, &ops, err);
    if (rc == 0)
        return ctl_json_print(CTL_JSON({"model", ctl_json_text(model)}, {"ops", ops}), err);
    json_decref(ops);
    return rc;
}

const ctl_command ctl_trace = {
    .name = "trace",
    .arguments = "MODEL",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Run one batch, and show each op's output",
    .details = "D is as for eval, and its first batch is used. The model does not change.\n"
               "Values and dumps are in row-major order, whatever the strides.",
    .options = CTL_OPTIONS(&ctl_option_data, &option_backward, &option_filter, &option_values,
                           &option_dump, &ctl_option_labels, &ctl_option_scale, CTL_READING_OPTIONS,
                           &ctl_option_batch_size, &ctl_option_seed, &ctl_option_threads,
                           &ctl_option_memory, &ctl_option_set),
    .run = trace,
};
