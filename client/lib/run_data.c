/* Finds out what each data argument names, and sends those that are files. */
#include "client/lib/run_data.h"

#include <string.h>
#include <unistd.h>

#define NO_DATA "no data was given, and model \"%s\" has no %s: name a dataset, a file or random:N"

nnt_run_data nnt_run_data_for(nnt_client *client, const char *model)
{
    return (nnt_run_data){
        .client = client,
        .model_name = model,
        .arguments = {[NNT_DATA_ARGUMENT].labels_key = "labels",
                      [NNT_VALID_ARGUMENT].labels_key = "valid_labels",
                      [NNT_TEST_ARGUMENT].labels_key = "test_labels",
                      [NNT_GUARD_ARGUMENT].labels_key = "guard_labels"},
        .link.fd = -1,
    };
}

void nnt_run_data_clear(nnt_run_data *work)
{
    for (size_t i = 0; i < NNT_DATA_ARGUMENTS; i++) {
        nnt_source_free(work->arguments[i].file);
        nnt_free(work->arguments[i].stored);
        nnt_free(work->arguments[i].temporary);
    }
    nnt_free(work->model);
    nnt_region_clear(&work->region);
    nnt_settings_clear(&work->settings);
    nnt_link_close(&work->link);
}

static const Nnt__Pb__Preprocessing *preprocessing_of(const nnt_data_argument *argument)
{
    if (argument->stored)
        return nnt_result_reply(argument->stored)->dataset->preprocessing;
    return argument->file ? argument->file->preprocessing : NULL;
}

/* The training data is read as the weights' was, and the other data as the training data is. */
static void choose_reading(nnt_run_data *work, const nnt_data_argument *argument,
                           nnt_source_options *how)
{
    const nnt_data_argument *data = &work->arguments[NNT_DATA_ARGUMENT];
    how->reading = work->reading;
    how->known = nnt_result_reply(work->model)->model->preprocessing;
    if (argument == data && work->trains) {
        how->known = nnt_reading_inherit(&work->reading, how->known, &work->inherited);
        return;
    }
    if (argument != data && preprocessing_of(data))
        how->known = preprocessing_of(data);
    how->reading.standardise = false;
    how->reading.mean = NULL;
    how->reading.deviation = NULL;
}

static int open_file(nnt_run_data *work, nnt_data_argument *argument, nnt_error *err)
{
    nnt_source_options how = {
        .labels = argument->labels,
        .model = work->model,
        .scale = work->scale,
        .is_raw = argument->origin != NULL,
        .progress = work->client->reading_progress,
    };
    choose_reading(work, argument, &how);
    NNT_TRY(nnt_source_open_users(argument->text, &how, &argument->file, err));

    const nnt_source *file = argument->file;
    if (!work->trains || argument != &work->arguments[NNT_DATA_ARGUMENT])
        NNT_TRY(nnt_source_check_kind(file, &how, err));
    if (work->model->n_labels == 0 || file->fields[file->n_fields - 1].is_label)
        return 0;
    if (file->preprocessing && file->preprocessing->table)
        return nnt_fail(err, -EINVAL, "name the column of labels in %s with the label option",
                        argument->text);
    if (file->preprocessing && file->preprocessing->image)
        return nnt_fail(err, -EINVAL, "%s holds no labels; put each class in a folder of its own",
                        argument->text);
    return nnt_fail(err, -EINVAL, "%s holds no labels; name their file with the %s option",
                    argument->text, argument->labels_key);
}

static int find_dataset(nnt_client *client, const char *name, nnt_dataset_info **found,
                        nnt_error *err)
{
    int rc = strchr(name, '/') ? -ENOENT : nnt_dataset_show(client, name, found, err);
    /* A file's name need not be one that a dataset could have. */
    return rc == -ENOENT || rc == -EINVAL || rc == -ENAMETOOLONG ? 0 : rc;
}

static int resolve(nnt_run_data *work, nnt_data_argument *argument, nnt_error *err)
{
    const char *text = argument->text;
    Nnt__Pb__DataSource *wire = &argument->wire;
    nnt__pb__data_source__init(wire);
    if (argument->origin) {
        int rc = open_file(work, argument, err);
        return rc < 0 ? nnt_ini_entry_locate(argument->origin, rc, err) : 0;
    }
    if (text && nnt_source_is_random(text)) {
        wire->source_case = NNT__PB__DATA_SOURCE__SOURCE_RANDOM_SAMPLES;
        NNT_TRY(nnt_source_random_count(text, &wire->random_samples, err));
    } else if (text) {
        wire->source_case = NNT__PB__DATA_SOURCE__SOURCE_DATASET;
        wire->dataset = (char *)text;
        NNT_TRY(find_dataset(work->client, text, &argument->stored, err));
        bool is_path = !nnt_source_is_list(text) && !nnt_source_is_split(text);
        if (!argument->stored && is_path && access(text, F_OK) < 0 && errno == ENOENT)
            return nnt_fail(err, -ENOENT, "no dataset or file is named \"%s\"", text);
        if (!argument->stored)
            return open_file(work, argument, err);
    }
    if (argument->labels)
        return nnt_fail(err, -EINVAL, "the %s option goes with data from a file%s",
                        argument->labels_key, argument->stored ? ", not a stored dataset" : "");
    return 0;
}

static int send_file(nnt_run_data *work, nnt_data_argument *argument, nnt_error *err)
{
    NNT_TRY(nnt_upload_dataset(work->client, &work->link, argument->text,
                               NNT__PB__DATASET_OPEN__MODE__TEMPORARY, argument->file,
                               &argument->temporary, err));
    argument->wire.source_case = NNT__PB__DATA_SOURCE__SOURCE_DATASET;
    argument->wire.dataset = (char *)argument->temporary->name;
    return 0;
}

static void fall_back(nnt_data_argument *argument, const nnt_ini_entry *set)
{
    if (argument->text || !set->value)
        return;
    argument->text = set->value;
    argument->origin = set;
}

/* The model's own sets go together: they are no measure of a run on other data. */
int nnt_run_data_choose_for_training(nnt_run_data *work, bool holds_out, nnt_error *err)
{
    if (work->arguments[NNT_DATA_ARGUMENT].text)
        return 0;
    fall_back(&work->arguments[NNT_DATA_ARGUMENT], &work->files.sets[NNT_TRAIN_SET]);
    if (!holds_out)
        fall_back(&work->arguments[NNT_VALID_ARGUMENT], &work->files.sets[NNT_VALID_SET]);
    fall_back(&work->arguments[NNT_TEST_ARGUMENT], &work->files.sets[NNT_TEST_SET]);
    if (!work->arguments[NNT_DATA_ARGUMENT].text)
        return nnt_fail(err, -EINVAL, NO_DATA, work->model_name, "[train_set]");
    return 0;
}

int nnt_run_data_choose_for_evaluation(nnt_run_data *work, nnt_error *err)
{
    fall_back(&work->arguments[NNT_DATA_ARGUMENT], &work->files.sets[NNT_TEST_SET]);
    fall_back(&work->arguments[NNT_DATA_ARGUMENT], &work->files.sets[NNT_VALID_SET]);
    if (!work->arguments[NNT_DATA_ARGUMENT].text)
        return nnt_fail(err, -EINVAL, NO_DATA, work->model_name, "[test_set] or [valid_set]");
    return 0;
}

static int check_file_options(const nnt_run_data *work, bool has_file, nnt_error *err)
{
    const char *key = work->scale != 0 ? "scale" : nnt_reading_any(&work->reading);
    if (key && !has_file)
        return nnt_fail(err, -EINVAL, "the %s option goes with data from a file", key);
    key = nnt_reading_standardising(&work->reading);
    if (key && !(work->trains && work->arguments[NNT_DATA_ARGUMENT].file))
        return nnt_fail(err, -EINVAL, "the %s option goes with training data from a file", key);
    return 0;
}

/* Checks every argument before it sends any file. */
int nnt_run_data_send(nnt_run_data *work, nnt_error *err)
{
    bool has_file = false;
    for (size_t i = 0; i < NNT_DATA_ARGUMENTS; i++) {
        NNT_TRY(resolve(work, &work->arguments[i], err));
        has_file |= work->arguments[i].file != NULL;
    }
    NNT_TRY(check_file_options(work, has_file, err));

    NNT_TRY(nnt_client_open_link(work->client, &work->link, err));
    for (size_t i = 0; i < NNT_DATA_ARGUMENTS; i++) {
        if (work->arguments[i].file)
            NNT_TRY(send_file(work, &work->arguments[i], err));
    }
    return 0;
}

Nnt__Pb__DataSource *nnt_data_argument_wire(nnt_data_argument *argument)
{
    return argument->text ? &argument->wire : NULL;
}
