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
    .help = "write an output instead of printing classes; may be repeated",
};

static const ctl_option option_top = {
    .name = "top",
    .type = CTL_COUNT,
    .value_name = "N",
    .help = "classes to print for each sample (3)",
};

/* The call's libnnt options are for reading the files, so this one has no key. */
static const ctl_option option_memory = {
    .name = "memory",
    .type = CTL_SIZE,
    .value_name = "SIZE",
    .help = "stay within this much memory, such as 64M or 1.5G",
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

/* The tensors of one call. Output i goes to the i-th -o, if there are any. */
typedef struct {
    nnt_tensor *inputs;
    size_t n_inputs;
    nnt_tensor *outputs;
    size_t n_outputs;
    const char **paths;
    size_t n_paths;
} inference;

static void inference_clear(inference *work)
{
    for (size_t i = 0; work->inputs && i < work->n_inputs; i++)
        nnt_tensor_clear(&work->inputs[i]);
    for (size_t i = 0; work->outputs && i < work->n_outputs; i++)
        nnt_tensor_clear(&work->outputs[i]);
    free(work->inputs);
    free(work->outputs);
    free(work->paths);
}

static int inference_init(inference *work, const ctl_call *call, nnt_error *err)
{
    work->paths = nnt_calloc(call->n_given, sizeof *work->paths);
    if (!work->paths)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < call->n_given; i++) {
        if (call->given[i].option == &option_output)
            work->paths[work->n_paths++] = call->given[i].value;
    }
    work->n_inputs = call->n_arguments - 1;
    work->n_outputs = nnt_max(work->n_paths, 1);
    work->inputs = nnt_calloc(work->n_inputs, sizeof *work->inputs);
    work->outputs = nnt_calloc(work->n_outputs, sizeof *work->outputs);
    return work->inputs && work->outputs ? 0 : nnt_fail_memory(err);
}

static json_t *saved_json(const inference *work, size_t index)
{
    return CTL_JSON({"file", ctl_json_text(work->paths[index])},
                    {"shape", ctl_json_shape(&work->outputs[index].shape)});
}

static int save_outputs(const ctl_call *call, const inference *work, nnt_error *err)
{
    for (size_t i = 0; i < work->n_paths; i++) {
        NNT_TRY(nnt_tensor_save(work->paths[i], &work->outputs[i], err));
        if (!call->json)
            ctl_say("wrote %s, of shape %s", work->paths[i],
                    ctl_shape(&work->outputs[i].shape).text);
    }
    if (!call->json)
        return 0;
    json_t *all = json_array();
    for (size_t i = 0; i < work->n_paths; i++)
        all = ctl_json_append(all, saved_json(work, i));
    return ctl_json_print(ctl_json_with(saved_json(work, 0), "outputs", all), err);
}

static int infer(const ctl_call *call, nnt_error *err)
{
    __attribute__((cleanup(inference_clear))) inference work = {0};
    NNT_TRY(inference_init(&work, call, err));
    for (size_t i = 0; i < work.n_inputs; i++)
        NNT_TRY(nnt_tensor_load(call->arguments[1 + i], call->options, &work.inputs[i], err));
    const char *memory = ctl_given(call, &option_memory);
    ctl_phrase budget = ctl_phrase_of("memory=%s", memory ? memory : "");
    NNT_TRY(nnt_infer_with(call->client, call->arguments[0],
                           NNT_OPTIONS(memory ? budget.text : NULL), work.inputs, work.n_inputs,
                           work.outputs, work.n_outputs, err));
    return work.n_paths ? save_outputs(call, &work, err) : report_classes(call, work.outputs, err);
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
               "that holds one sample or several. Each -o takes the next of the model's outputs.\n"
               "\"nntctl model show\" lists both in order.",
    .options =
        CTL_OPTIONS(&option_top, &option_output, &option_limit, &ctl_option_scale, &option_memory),
    .check = check_infer,
    .run = infer,
};
