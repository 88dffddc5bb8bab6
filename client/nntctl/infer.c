/* The infer command. */
#include <string.h>

#include "base/alloc.h"
#include "base/parse.h"
#include "client/nntctl/arguments.h"
#include "client/nntctl/prediction_report.h"
#include "client/nntctl/reading.h"
#include "client/nntctl/text.h"

enum {
    DEFAULT_TOP = 3,
    ATTEMPTS = 5,
};

static const ctl_option option_output = {
    .name = "output",
    .letter = 'o',
    .type = CTL_TEXT,
    .value_name = "OUT.npy",
    .help = "write an output instead of printing classes; may be repeated",
};

static const ctl_option option_top = {
    .name = "top",
    .type = CTL_COUNT,
    .value_name = "N",
    .help = "classes to print for each sample (3)",
};

static const ctl_option option_limit = {
    .name = "limit",
    .type = CTL_COUNT,
    .value_name = "N",
    .help = "use only the first N samples",
    .key = "limit",
};

static int run_model(const ctl_call *call, nnt_prediction_callback callback, void *context,
                     nnt_error *err)
{
    return nnt_infer_files(call->client, call->arguments[0], call->arguments + 1,
                           call->n_arguments - 1, call->options, callback, context, err);
}

static int print_predictions(const ctl_call *call, nnt_error *err)
{
    uint64_t n_top = DEFAULT_TOP;
    if (ctl_given(call, &option_top))
        nnt_parse_u64(ctl_given(call, &option_top), &n_top);
    __attribute__((cleanup(ctl_prediction_report_clear))) ctl_prediction_report report = {
        .n_top = n_top < SIZE_MAX ? (size_t)n_top : SIZE_MAX,
        .names_paths = call->n_arguments > 2,
    };
    NNT_TRY(ctl_prediction_report_begin(&report, call->json, err));
    int rc = run_model(call, ctl_report_prediction, &report, err);
    if (!call->json && rc != -EAGAIN)
        ctl_prediction_report_say(&report);
    NNT_TRY(report.ran_out_of_memory ? nnt_fail_memory(err) : rc);
    return call->json ? ctl_json_print(NNT_MOVE(report.list), err) : 0;
}

/* One of the model's outputs, for all the samples so far. */
typedef struct {
    const char *path;
    nnt_tensor tensor;
    char *values;
    size_t capacity;
} output_file;

/* Output i goes to the i-th -o. */
typedef struct {
    output_file *files;
    size_t count;
    nnt_error failure;
} output_files;

static void output_files_clear(output_files *all)
{
    for (size_t i = 0; i < all->count; i++)
        free(all->files[i].values);
    free(all->files);
}

static int append_sample(output_file *file, const nnt_tensor *sample, nnt_error *err)
{
    nnt_shape *shape = &file->tensor.shape;
    size_t size_bytes = nnt_shape_count(&sample->shape) * sizeof(float);
    if (nnt_reserve(&file->values, &file->capacity, shape->dims[0] + 1, size_bytes) < 0)
        return nnt_fail_memory(err);
    memcpy(file->values + shape->dims[0]++ * size_bytes, sample->data, size_bytes);
    memcpy(shape->dims + 1, sample->shape.dims, sample->shape.rank * sizeof(size_t));
    shape->rank = sample->shape.rank + 1;
    file->tensor.data = file->values;
    return 0;
}

static int gather_outputs(void *context, const nnt_prediction *prediction)
{
    output_files *all = context;
    if (all->count > prediction->n_outputs)
        return nnt_fail(&all->failure, -EINVAL, "%zu outputs were asked for, but the model has %zu",
                        all->count, prediction->n_outputs);
    for (size_t i = 0; i < all->count; i++)
        NNT_TRY(append_sample(&all->files[i], &prediction->outputs[i], &all->failure));
    return 0;
}

static json_t *saved_json(const output_file *file)
{
    return CTL_JSON({"file", ctl_json_text(file->path)},
                    {"shape", ctl_json_shape(&file->tensor.shape)});
}

static int save_outputs(const ctl_call *call, const output_files *all, nnt_error *err)
{
    for (size_t i = 0; i < all->count; i++) {
        const output_file *file = &all->files[i];
        NNT_TRY(nnt_tensor_save(file->path, &file->tensor, err));
        if (!call->json)
            ctl_say("wrote %s, of shape %s", file->path, ctl_shape(&file->tensor.shape).text);
    }
    if (!call->json)
        return 0;
    json_t *list = json_array();
    for (size_t i = 0; i < all->count; i++)
        list = ctl_json_append(list, saved_json(&all->files[i]));
    return ctl_json_print(ctl_json_with(saved_json(&all->files[0]), "outputs", list), err);
}

static int write_outputs(const ctl_call *call, nnt_error *err)
{
    __attribute__((cleanup(output_files_clear))) output_files all = {0};
    all.files = nnt_calloc(call->n_given, sizeof *all.files);
    if (!all.files)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < call->n_given; i++) {
        if (call->given[i].option == &option_output)
            all.files[all.count++] =
                (output_file){.path = call->given[i].value, .tensor.dtype = NNT_FLOAT32};
    }
    int rc = run_model(call, gather_outputs, &all, err);
    NNT_TRY(all.failure.code ? nnt_fail(err, all.failure.code, "%s", all.failure.message) : rc);
    return save_outputs(call, &all, err);
}

/* All results come from the same weights, so it starts again if those change. */
static int infer(const ctl_call *call, nnt_error *err)
{
    int rc = -EAGAIN;
    for (int i = 0; i < ATTEMPTS && rc == -EAGAIN; i++)
        rc = ctl_given(call, &option_output) ? write_outputs(call, err)
                                             : print_predictions(call, err);
    return rc;
}

static int check_infer(const ctl_call *call, nnt_error *err)
{
    if (ctl_given(call, &option_output) && ctl_given(call, &option_top))
        return nnt_fail(err, -EINVAL, "give either --output or --top, not both");
    return 0;
}

const ctl_command ctl_infer = {
    .name = "infer",
    .arguments = "MODEL INPUT...",
    .min_arguments = 2,
    .max_arguments = SIZE_MAX,
    .summary = "Run a model on some samples",
    .details = "An INPUT is an image, a folder of images, a CSV or TSV table, or an .npz, .npy\n"
               "or IDX file. Images and tables are read as the model's training data was.\n"
               "For a model with several inputs, give an .npz file, or an array for each.\n"
               "Each -o takes the next of its outputs. \"nntctl model show\" lists both in order.",
    .options = CTL_OPTIONS(&option_top, &option_output, &option_limit, &ctl_option_scale,
                           CTL_INPUT_OPTIONS, &ctl_option_memory),
    .check = check_infer,
    .run = infer,
};
