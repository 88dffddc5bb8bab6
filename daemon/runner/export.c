/* The job that writes a model out as a file. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/parse.h"
#include "daemon/runner/checkpoint.h"
#include "daemon/runner/preprocessing.h"
#include "engine/formats/bin.h"
#include "engine/formats/ini.h"
#include "engine/formats/onnx/onnx.h"
#include "engine/formats/safetensors/safetensors.h"
#include "engine/formats/tflite/tflite.h"
#include "engine/runtime/merge.h"

typedef struct {
    const char *extension;
    const char *options[4]; /* The keys that it takes, ending with NULL. */
    int (*write)(nnt_task *task, const nnt_writer *writer, nnt_error *err);
} export_format;

/* The value in "KEY=VALUE", or NULL if it has another key. */
static const char *value_in(const char *option, const char *key)
{
    size_t length = strlen(key);
    bool matches = strncasecmp(option, key, length) == 0 && option[length] == '=';
    return matches ? option + length + 1 : NULL;
}

/* The last value given for `key`, or NULL. */
static const char *find_option(const Nnt__Pb__Job *job, const char *key)
{
    const char *value = NULL;
    for (size_t i = job->n_options; !value && i-- > 0;)
        value = value_in(job->options[i], key);
    return value;
}

static int read_flag(const Nnt__Pb__Job *job, const char *key, bool *flag, nnt_error *err)
{
    const char *value = find_option(job, key);
    *flag = false;
    if (value && !nnt_parse_bool(value, flag))
        return nnt_fail(err, -EINVAL, "%s: found \"%.100s\", expected true or false", key, value);
    return 0;
}

/* Loads the weights for a format that knows nothing of adapters. */
static int load_merged(nnt_task *task, nnt_error *err)
{
    NNT_TRY(nnt_task_load(task, NNT_WEIGHTS_ONLY, NULL, err));
    return nnt_session_merge_adapters(task->session, NNT_MERGE_ALL_ADAPTERS, err);
}

static int write_bin(nnt_task *task, const nnt_writer *writer, nnt_error *err)
{
    const char *wanted = find_option(task->job, "moments");
    bool moments = false;
    if (wanted && strcasecmp(wanted, "auto") == 0)
        moments = strcmp(task->model->optimizer.type, "adam") == 0;
    else if (wanted && !nnt_parse_bool(wanted, &moments))
        return nnt_fail(err, -EINVAL, "moments: found \"%.100s\", expected true, false or auto",
                        wanted);
    Nnt__Pb__TrainingState state;
    NNT_TRY(
        nnt_task_load(task, moments ? NNT_WITH_OPTIMIZER_STATE : NNT_WEIGHTS_ONLY, &state, err));
    NNT_TRY(nnt_session_merge_adapters(task->session, NNT_MERGE_MODEL_ADAPTERS, err));
    nnt_bin_tail tail = {state.epoch, state.iteration, moments};
    return nnt_bin_write(task->session, &tail, writer, err);
}

static int write_ini(nnt_task *task, const nnt_writer *writer, nnt_error *err)
{
    return nnt_ini_write(task->model->description, find_option(task->job, "save_path"), writer,
                         err);
}

static int write_safetensors(nnt_task *task, const nnt_writer *writer, nnt_error *err)
{
    bool adapters;
    bool merge;
    NNT_TRY(read_flag(task->job, "adapters", &adapters, err));
    NNT_TRY(read_flag(task->job, "merge", &merge, err));
    if (adapters && merge)
        return nnt_fail(err, -EINVAL, "adapters can be written alone or merged, but not both");
    NNT_TRY(merge ? load_merged(task, err) : nnt_task_load(task, NNT_WEIGHTS_ONLY, NULL, err));
    nnt_safetensors_part part = adapters ? NNT_SAFETENSORS_ADAPTERS : NNT_SAFETENSORS_MODEL;
    NNT_AUTO_REGION region = {0};
    nnt_safetensors_note note;
    NNT_TRY(nnt_preprocessing_to_note(task->preprocessing, &region, &note, err));
    return nnt_safetensors_write(task->session, part, note, writer, err);
}

static int write_onnx(nnt_task *task, const nnt_writer *writer, nnt_error *err)
{
    NNT_TRY(load_merged(task, err));
    return nnt_onnx_export(task->session, writer, err);
}

static int write_tflite(nnt_task *task, const nnt_writer *writer, nnt_error *err)
{
    const char *wanted = find_option(task->job, "batch_size");
    uint64_t batch = 1;
    if (wanted && (!nnt_parse_u64(wanted, &batch) || batch < 1 || batch > NNT_MAX_ELEMENTS))
        return nnt_fail(err, -EINVAL, "batch_size: found \"%.100s\", expected a number from 1",
                        wanted);
    NNT_TRY(load_merged(task, err));
    return nnt_tflite_write(task->session, (size_t)batch, writer, err);
}

static const export_format formats[] = {
    {"bin", {"moments"}, write_bin},
    {"ini", {"save_path"}, write_ini},
    {"safetensors", {"adapters", "merge"}, write_safetensors},
    {"onnx", {NULL}, write_onnx},
    {"tflite", {"batch_size"}, write_tflite},
};

typedef struct {
    char text[200];
} word_list;

static void add_word(word_list *list, const char *prefix, const char *word)
{
    size_t used = strlen(list->text);
    snprintf(list->text + used, sizeof list->text - used, "%s%s%s", used ? " or " : "", prefix,
             word);
}

static int find_format(const char *extension, const export_format **out, nnt_error *err)
{
    word_list known = {""};
    for (size_t i = 0; i < NNT_COUNT(formats); i++) {
        if (strcasecmp(formats[i].extension, extension) == 0) {
            *out = &formats[i];
            return 0;
        }
        add_word(&known, ".", formats[i].extension);
    }
    return nnt_fail(err, -EINVAL, "cannot export as \"%.40s\"; the file's name must end in %s",
                    extension, known.text);
}

static int check_option(const export_format *format, const char *option, nnt_error *err)
{
    word_list known = {""};
    for (const char *const *key = format->options; *key; key++) {
        if (value_in(option, *key))
            return 0;
        add_word(&known, "", *key);
    }
    return nnt_fail(err, -EINVAL, "unknown option \"%.200s\" for a .%s file, which takes %s",
                    option, format->extension, *known.text ? known.text : "none");
}

static int send_output(void *context, const void *data, size_t size_bytes, nnt_error *err)
{
    nnt_runner_link *link = context;
    ProtobufCBinaryData bytes = {size_bytes, (uint8_t *)data};
    return NNT_RUNNER_SEND(link, OUTPUT, output, bytes, err);
}

int nnt_task_export(nnt_task *task, nnt_error *err)
{
    const Nnt__Pb__Job *job = task->job;
    const export_format *format;
    NNT_TRY(find_format(job->format ? job->format : "", &format, err));
    for (size_t i = 0; i < job->n_options; i++)
        NNT_TRY(check_option(format, job->options[i], err));
    nnt_writer writer = {send_output, &task->link};
    NNT_TRY(format->write(task, &writer, err));
    NNT_TRY(nnt_arena_flush(nnt_session_machine(task->session)->arena, err));

    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    return NNT_RUNNER_SEND(&task->link, DONE, done, &done, err);
}
