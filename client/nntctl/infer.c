/* The infer command. */
#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/parse.h"
#include "client/nntctl/arguments.h"
#include "client/nntctl/json.h"
#include "client/nntctl/text.h"

enum {
    DEFAULT_TOP = 3
};

static const ctl_option option_output = {
    .name = "output",
    .letter = 'o',
    .type = CTL_TEXT,
    .value_name = "OUT.npy",
    .help = "write the output tensor instead of printing classes",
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

typedef struct {
    size_t index;
    float score;
} scored_class;

/* The best classes of one sample at a time. */
typedef struct {
    const float *scores;
    size_t n_classes;
    size_t n_top;
    scored_class *classes;
} ranking;

/* Highest score first, NaN last, and equals in the order of their classes. */
static int compare_classes(const void *left, const void *right)
{
    const scored_class *a = left;
    const scored_class *b = right;
    float a_score = isnan(a->score) ? -INFINITY : a->score;
    float b_score = isnan(b->score) ? -INFINITY : b->score;
    if (a_score != b_score)
        return a_score > b_score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void rank_sample(ranking *rank, size_t sample)
{
    for (size_t i = 0; i < rank->n_classes; i++)
        rank->classes[i] = (scored_class){i, rank->scores[sample * rank->n_classes + i]};
    qsort(rank->classes, rank->n_classes, sizeof *rank->classes, compare_classes);
}

static json_t *rankings_json(ranking *rank, size_t n_samples)
{
    json_t *samples = json_array();
    for (size_t sample = 0; sample < n_samples; sample++) {
        rank_sample(rank, sample);
        json_t *top = json_array();
        for (size_t i = 0; i < rank->n_top; i++)
            top = ctl_json_append(top, CTL_JSON({"class", ctl_json_whole(rank->classes[i].index)},
                                                {"score", ctl_json_real(rank->classes[i].score)}));
        samples =
            ctl_json_append(samples, CTL_JSON({"sample", ctl_json_whole(sample)}, {"top", top}));
    }
    return samples;
}

static void say_rankings(ranking *rank, size_t n_samples)
{
    for (size_t sample = 0; sample < n_samples; sample++) {
        rank_sample(rank, sample);
        printf("sample %zu:", sample);
        for (size_t i = 0; i < rank->n_top; i++)
            printf("%s class %zu (%.4f)", i ? "," : "", rank->classes[i].index,
                   rank->classes[i].score);
        putchar('\n');
    }
}

static int report_classes(const ctl_call *call, const nnt_tensor *output, nnt_error *err)
{
    uint64_t n_top = DEFAULT_TOP;
    if (ctl_given(call, &option_top))
        nnt_parse_u64(ctl_given(call, &option_top), &n_top);

    size_t n_samples = output->shape.dims[0];
    size_t n_classes = nnt_shape_count(&output->shape) / nnt_max(n_samples, 1);
    NNT_AUTO_FREE scored_class *classes = nnt_calloc(n_classes, sizeof *classes);
    if (!classes)
        return nnt_fail_memory(err);
    ranking rank = {
        .scores = output->data,
        .n_classes = n_classes,
        .n_top = n_top < n_classes ? (size_t)n_top : n_classes,
        .classes = classes,
    };

    if (call->json)
        return ctl_json_print(rankings_json(&rank, n_samples), err);
    say_rankings(&rank, n_samples);
    return 0;
}

static int save_output(const ctl_call *call, const char *path, const nnt_tensor *output,
                       nnt_error *err)
{
    NNT_TRY(nnt_tensor_save(path, output, err));
    if (call->json)
        return ctl_json_print(
            CTL_JSON({"file", ctl_json_text(path)}, {"shape", ctl_json_shape(&output->shape)}),
            err);
    ctl_say("wrote %s, of shape %s", path, ctl_shape(&output->shape).text);
    return 0;
}

static int load_and_infer(const ctl_call *call, nnt_tensor *inputs, size_t n_inputs,
                          nnt_tensor *output, nnt_error *err)
{
    for (size_t i = 0; i < n_inputs; i++)
        NNT_TRY(nnt_tensor_load(call->arguments[1 + i], call->options, &inputs[i], err));
    return nnt_infer(call->client, call->arguments[0], inputs, n_inputs, output, 1, err);
}

static int infer(const ctl_call *call, nnt_error *err)
{
    size_t n_inputs = call->n_arguments - 1;
    NNT_AUTO_FREE nnt_tensor *inputs = nnt_calloc(n_inputs, sizeof *inputs);
    if (!inputs)
        return nnt_fail_memory(err);

    __attribute__((cleanup(nnt_tensor_clear))) nnt_tensor output = {0};
    int rc = load_and_infer(call, inputs, n_inputs, &output, err);
    for (size_t i = 0; i < n_inputs; i++)
        nnt_tensor_clear(&inputs[i]);
    NNT_TRY(rc);

    const char *path = ctl_given(call, &option_output);
    return path ? save_output(call, path, &output, err) : report_classes(call, &output, err);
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
    .details = "Give one INPUT for each input of the model: an IDX or .npy file, gzipped or not,\n"
               "that holds one sample or several.",
    .options = CTL_OPTIONS(&option_top, &option_output, &option_limit, &ctl_option_scale),
    .check = check_infer,
    .run = infer,
};
