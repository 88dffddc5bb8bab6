/* The calls that do not block. Each keeps its arguments, and has the loop run its blocking twin. */
#include "client/lib/loop.h"

#include "client/lib/tensor.h"

/* The arguments of any of them. */
typedef struct {
    const char *name;
    uint64_t id;
    nnt_options options;
    const nnt_tensor *inputs;
    size_t n_inputs;
    const nnt_tensor *labels;
    size_t n_labels;
    void *output;
    size_t n_outputs;
    nnt_run_callbacks callbacks;
    void *context;
} arguments;

/* Each of these replaces the app's pointer by one to a copy. */

static int keep_text(nnt_region *region, const char **text, nnt_error *err)
{
    if (!*text)
        return 0;
    *text = nnt_region_format(region, "%s", *text);
    return *text ? 0 : nnt_fail_memory(err);
}

static int keep_options(nnt_region *region, nnt_options *options, nnt_error *err)
{
    if (!*options)
        return 0;
    size_t count = 0;
    while ((*options)[count])
        count++;
    const char **words = nnt_region_copy(region, *options, (count + 1) * sizeof *words);
    if (!words)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        NNT_TRY(keep_text(region, &words[i], err));
    *options = words;
    return 0;
}

static int keep_tensors(nnt_region *region, const char *role, const nnt_tensor **tensors,
                        size_t count, nnt_error *err)
{
    if (count == 0)
        return 0;
    nnt_tensor *copies = nnt_region_alloc(region, count, sizeof *copies);
    if (!copies)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        size_t size_bytes;
        copies[i] = (*tensors)[i];
        int rc = nnt_tensor_check(&copies[i], &size_bytes, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "%s %zu", role, i);
        copies[i].data = nnt_region_copy(region, copies[i].data, size_bytes);
        if (!copies[i].data)
            return nnt_fail_memory(err);
    }
    *tensors = copies;
    return 0;
}

static int submit(nnt_loop *loop, nnt_lane lane, nnt_work_callback work, const arguments *given,
                  nnt_done_callback done, void *context, uint64_t *call, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    arguments *kept = nnt_region_copy(&region, given, sizeof *kept);
    if (!kept)
        return nnt_fail_memory(err);
    NNT_TRY(keep_text(&region, &kept->name, err));
    NNT_TRY(keep_options(&region, &kept->options, err));
    NNT_TRY(keep_tensors(&region, "input", &kept->inputs, kept->n_inputs, err));
    NNT_TRY(keep_tensors(&region, "label", &kept->labels, kept->n_labels, err));
    nnt_submission submission = {lane, work, kept, done, context};
    return nnt_loop_submit(loop, submission, &region, call, err);
}

static int infer(void *context, nnt_client *client, nnt_error *err)
{
    const arguments *with = context;
    return nnt_infer_with(client, with->name, with->options, with->inputs, with->n_inputs,
                          with->output, with->n_outputs, err);
}

int nnt_infer_async(nnt_loop *loop, const char *model, nnt_options options,
                    const nnt_tensor *inputs, size_t n_inputs, nnt_tensor *outputs,
                    size_t n_outputs, nnt_done_callback done, void *context, uint64_t *call,
                    nnt_error *err)
{
    arguments with = {.name = model,
                      .options = options,
                      .inputs = inputs,
                      .n_inputs = n_inputs,
                      .output = outputs,
                      .n_outputs = n_outputs};
    return submit(loop, NNT_LANE_INFERENCE, infer, &with, done, context, call, err);
}

static int append(void *context, nnt_client *client, nnt_error *err)
{
    const arguments *with = context;
    return nnt_dataset_append_sample(client, with->name, with->inputs, with->n_inputs, with->labels,
                                     with->n_labels, with->options, with->output, err);
}

int nnt_dataset_append_sample_async(nnt_loop *loop, const char *name, const nnt_tensor *inputs,
                                    size_t n_inputs, const nnt_tensor *labels, size_t n_labels,
                                    nnt_options options, uint64_t *id, nnt_done_callback done,
                                    void *context, uint64_t *call, nnt_error *err)
{
    arguments with = {.name = name,
                      .options = options,
                      .inputs = inputs,
                      .n_inputs = n_inputs,
                      .labels = labels,
                      .n_labels = n_labels};
    with.output = id;
    return submit(loop, NNT_LANE_SAMPLES, append, &with, done, context, call, err);
}

int nnt_dataset_append_async(nnt_loop *loop, const char *name, const nnt_tensor *sample,
                             const nnt_tensor *label, nnt_done_callback done, void *context,
                             uint64_t *call, nnt_error *err)
{
    return nnt_dataset_append_sample_async(loop, name, sample, sample ? 1 : 0, label, label ? 1 : 0,
                                           NULL, NULL, done, context, call, err);
}

static int add_tensors(void *context, nnt_client *client, nnt_error *err)
{
    const arguments *with = context;
    return nnt_dataset_add_tensors(client, with->name, with->inputs, with->n_inputs, with->labels,
                                   with->n_labels, with->options, with->output, err);
}

int nnt_dataset_add_tensors_async(nnt_loop *loop, const char *name, const nnt_tensor *inputs,
                                  size_t n_inputs, const nnt_tensor *labels, size_t n_labels,
                                  nnt_options options, nnt_dataset_info **dataset,
                                  nnt_done_callback done, void *context, uint64_t *call,
                                  nnt_error *err)
{
    arguments with = {.name = name,
                      .options = options,
                      .inputs = inputs,
                      .n_inputs = n_inputs,
                      .labels = labels,
                      .n_labels = n_labels,
                      .output = dataset};
    return submit(loop, NNT_LANE_SAMPLES, add_tensors, &with, done, context, call, err);
}

static int train(void *context, nnt_client *client, nnt_error *err)
{
    const arguments *with = context;
    return nnt_train(client, with->name, with->options, with->output, err);
}

int nnt_train_async(nnt_loop *loop, const char *model, nnt_options options, uint64_t *run,
                    nnt_done_callback done, void *context, uint64_t *call, nnt_error *err)
{
    arguments with = {.name = model, .options = options};
    with.output = run;
    return submit(loop, NNT_LANE_JOBS, train, &with, done, context, call, err);
}

static int evaluate(void *context, nnt_client *client, nnt_error *err)
{
    const arguments *with = context;
    return nnt_eval(client, with->name, with->options, with->output, err);
}

int nnt_eval_async(nnt_loop *loop, const char *model, nnt_options options, nnt_score **score,
                   nnt_done_callback done, void *context, uint64_t *call, nnt_error *err)
{
    arguments with = {.name = model, .options = options, .output = score};
    return submit(loop, NNT_LANE_JOBS, evaluate, &with, done, context, call, err);
}

static int follow(void *context, nnt_client *client, nnt_error *err)
{
    const arguments *with = context;
    return nnt_run_follow(client, with->id, &with->callbacks, with->context, with->output, err);
}

int nnt_run_follow_async(nnt_loop *loop, uint64_t id, const nnt_run_callbacks *callbacks,
                         nnt_run_info **run, nnt_done_callback done, void *context, uint64_t *call,
                         nnt_error *err)
{
    arguments with = {.id = id, .output = run, .context = context};
    if (callbacks)
        with.callbacks = *callbacks;
    return submit(loop, NNT_LANE_WATCHES, follow, &with, done, context, call, err);
}

static int cancel_run(void *context, nnt_client *client, nnt_error *err)
{
    const arguments *with = context;
    return nnt_run_cancel(client, with->id, with->output, err);
}

int nnt_run_cancel_async(nnt_loop *loop, uint64_t id, nnt_run_info **run, nnt_done_callback done,
                         void *context, uint64_t *call, nnt_error *err)
{
    arguments with = {.id = id, .output = run};
    return submit(loop, NNT_LANE_CANCELS, cancel_run, &with, done, context, call, err);
}

int nnt_call_async(nnt_loop *loop, nnt_work_callback work, nnt_done_callback done, void *context,
                   uint64_t *call, nnt_error *err)
{
    if (!work)
        return nnt_fail(err, -EINVAL, "the call has no work callback");
    nnt_submission submission = {NNT_LANE_OTHERS, work, context, done, context};
    return nnt_loop_submit(loop, submission, &(nnt_region){0}, call, err);
}
