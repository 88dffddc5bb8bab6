/* Starts training and evaluation, on data that is stored, generated or sent for the occasion. */
#include "client/lib/train.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parse.h"
#include "client/lib/data/user_files.h"
#include "client/lib/model_files.h"
#include "client/lib/upload.h"

#define NO_DATA "no data was given, and model \"%s\" has no %s: name a dataset, a file or random:N"

/* One of data=, valid=, test= and guard=. */
typedef struct {
    const char *labels_key;
    const char *text;
    const char *labels;
    const nnt_ini_entry *origin; /* If the model names it, and not the caller. */
    Nnt__Pb__DataSource wire;
    nnt_source *file;
    nnt_dataset_info *stored;
    nnt_dataset_info *temporary;
} data_argument;

enum {
    DATA,
    VALID,
    TEST,
    GUARD,
    ARGUMENTS,
};

typedef struct {
    nnt_client *client;
    const char *model_name;
    nnt_model_info *model;
    nnt_model_files files;
    nnt_region region;
    float scale;
    nnt_reading reading;
    bool trains;
    Nnt__Pb__Preprocessing inherited;
    data_argument arguments[ARGUMENTS];
    nnt_settings settings;
    nnt_link link; /* Temporary datasets last as long as this, or as their run. */
} job;

static job job_for(nnt_client *client, const char *model)
{
    return (job){
        .client = client,
        .model_name = model,
        .arguments = {[DATA].labels_key = "labels",
                      [VALID].labels_key = "valid_labels",
                      [TEST].labels_key = "test_labels",
                      [GUARD].labels_key = "guard_labels"},
        .link.fd = -1,
    };
}

static void job_clear(job *work)
{
    for (size_t i = 0; i < ARGUMENTS; i++) {
        nnt_source_free(work->arguments[i].file);
        nnt_free(work->arguments[i].stored);
        nnt_free(work->arguments[i].temporary);
    }
    nnt_free(work->model);
    nnt_region_clear(&work->region);
    nnt_settings_clear(&work->settings);
    nnt_link_close(&work->link);
}

static const Nnt__Pb__Preprocessing *preprocessing_of(const data_argument *argument)
{
    if (argument->stored)
        return nnt_result_reply(argument->stored)->dataset->preprocessing;
    return argument->file ? argument->file->preprocessing : NULL;
}

/* The training data is read as the weights' was, and the other data as the training data is. */
static void choose_reading(job *work, const data_argument *argument, nnt_source_options *how)
{
    const data_argument *data = &work->arguments[DATA];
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

static int open_file(job *work, data_argument *argument, nnt_error *err)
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
    if (!work->trains || argument != &work->arguments[DATA])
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

static int resolve(job *work, data_argument *argument, nnt_error *err)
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

static int send_file(job *work, data_argument *argument, nnt_error *err)
{
    NNT_TRY(nnt_upload_dataset(work->client, &work->link, argument->text,
                               NNT__PB__DATASET_OPEN__MODE__TEMPORARY, argument->file,
                               &argument->temporary, err));
    argument->wire.source_case = NNT__PB__DATA_SOURCE__SOURCE_DATASET;
    argument->wire.dataset = (char *)argument->temporary->name;
    return 0;
}

static int read_options(job *work, nnt_options options, const nnt_option *known, nnt_error *err)
{
    NNT_TRY(nnt_options_parse(options, known, &work->settings, err));
    NNT_TRY(nnt_model_show(work->client, work->model_name, &work->model, err));
    const Nnt__Pb__Description *description = nnt_result_reply(work->model)->model->description;
    if (!description)
        return nnt_fail(err, -EPROTO, "the daemon sent a model without its description");
    NNT_TRY(nnt_model_files_read(description, &work->settings, &work->region, &work->files, err));
    return nnt_model_files_prune_settings(&work->files, &work->settings, &work->region, err);
}

static void fall_back(data_argument *argument, const nnt_ini_entry *set)
{
    if (argument->text || !set->value)
        return;
    argument->text = set->value;
    argument->origin = set;
}

/* The model's own sets go together: they are no measure of a run on other data. */
static int choose_training_data(job *work, bool holds_out, nnt_error *err)
{
    if (work->arguments[DATA].text)
        return 0;
    fall_back(&work->arguments[DATA], &work->files.sets[NNT_TRAIN_SET]);
    if (!holds_out)
        fall_back(&work->arguments[VALID], &work->files.sets[NNT_VALID_SET]);
    fall_back(&work->arguments[TEST], &work->files.sets[NNT_TEST_SET]);
    if (!work->arguments[DATA].text)
        return nnt_fail(err, -EINVAL, NO_DATA, work->model_name, "[train_set]");
    return 0;
}

static int choose_evaluation_data(job *work, nnt_error *err)
{
    fall_back(&work->arguments[DATA], &work->files.sets[NNT_TEST_SET]);
    fall_back(&work->arguments[DATA], &work->files.sets[NNT_VALID_SET]);
    if (!work->arguments[DATA].text)
        return nnt_fail(err, -EINVAL, NO_DATA, work->model_name, "[test_set] or [valid_set]");
    return 0;
}

/* So that a mistake shows before the training, and not after it. */
static int check_writable(const char *path, nnt_error *err)
{
    struct stat about;
    bool exists = stat(path, &about) == 0;
    if (exists && S_ISDIR(about.st_mode))
        return nnt_fail(err, -EISDIR, "cannot write %s: it is a folder", path);
    if (exists && !S_ISREG(about.st_mode))
        return 0;
    NNT_AUTO_FREE char *copy = nnt_strdup(path);
    if (!copy)
        return nnt_fail_memory(err);
    return access(dirname(copy), W_OK | X_OK) < 0 ? nnt_fail_errno(err, "cannot write %s", path)
                                                  : 0;
}

/* The path is made absolute, since whoever waits for the run may be in another folder. */
static int plan_save(job *work, const nnt_ini_entry *save, char **path, nnt_error *err)
{
    if (!save->value)
        return 0;
    NNT_TRY(nnt_path_absolute(&work->region, save->value, path, err));
    int rc = check_writable(*path, err);
    return rc < 0 ? nnt_ini_entry_locate(save, rc, err) : 0;
}

static int check_file_options(const job *work, bool has_file, nnt_error *err)
{
    const char *key = work->scale != 0 ? "scale" : nnt_reading_any(&work->reading);
    if (key && !has_file)
        return nnt_fail(err, -EINVAL, "the %s option goes with data from a file", key);
    key = nnt_reading_standardising(&work->reading);
    if (key && !(work->trains && work->arguments[DATA].file))
        return nnt_fail(err, -EINVAL, "the %s option goes with training data from a file", key);
    return 0;
}

/* Checks every argument before it sends any file. */
static int send_data(job *work, nnt_error *err)
{
    bool has_file = false;
    for (size_t i = 0; i < ARGUMENTS; i++) {
        NNT_TRY(resolve(work, &work->arguments[i], err));
        has_file |= work->arguments[i].file != NULL;
    }
    NNT_TRY(check_file_options(work, has_file, err));

    NNT_TRY(nnt_client_open_link(work->client, &work->link, err));
    for (size_t i = 0; i < ARGUMENTS; i++) {
        if (work->arguments[i].file)
            NNT_TRY(send_file(work, &work->arguments[i], err));
    }
    return 0;
}

static Nnt__Pb__DataSource *wire_of(data_argument *argument)
{
    return argument->text ? &argument->wire : NULL;
}

static const char *parse_share(const char *text, void *value)
{
    double *share = value;
    bool is_share = nnt_parse_double(text, share) && *share > 0 && *share < 1;
    return is_share ? NULL : "a share above 0 and below 1";
}

static size_t count_options(const nnt_option *table)
{
    size_t count = 0;
    while (table[count].key)
        count++;
    return count;
}

static const nnt_option *join_options(nnt_region *region, const nnt_option *first,
                                      const nnt_option *second)
{
    if (!second)
        return first;
    size_t n_first = count_options(first);
    size_t n_second = count_options(second);
    nnt_option *joined = nnt_region_alloc(region, n_first + n_second + 1, sizeof *joined);
    if (!joined)
        return NULL;
    memcpy(joined, first, n_first * sizeof *joined);
    memcpy(joined + n_first, second, n_second * sizeof *joined);
    return joined;
}

/* A background run writes no files, since its result may be worse than what they hold. */
static int plan_saves(job *work, Nnt__Pb__Train *body, nnt_error *err)
{
    if (body->background)
        return 0;
    NNT_TRY(plan_save(work, &work->files.save, &body->save_path, err));
    if (!work->arguments[VALID].text && !body->has_holdout && !body->has_valid_split)
        return 0;
    return plan_save(work, &work->files.save_best, &body->save_best_path, err);
}

int nnt_train_send(nnt_client *client, const char *model, nnt_options options,
                   const nnt_train_request *request, nnt_error *err)
{
    __attribute__((cleanup(job_clear))) job work = job_for(client, model);
    work.trains = true;
    Nnt__Pb__Train body = NNT__PB__TRAIN__INIT;
    bool background = request->background;
    bool profile = false;
    const nnt_option own[] = {
        {"data", nnt_option_text, &work.arguments[DATA].text, NULL},
        {"valid", nnt_option_text, &work.arguments[VALID].text, NULL},
        {"test", nnt_option_text, &work.arguments[TEST].text, NULL},
        {"guard", nnt_option_text, &work.arguments[GUARD].text, NULL},
        {"labels", nnt_option_text, &work.arguments[DATA].labels, NULL},
        {"valid_labels", nnt_option_text, &work.arguments[VALID].labels, NULL},
        {"test_labels", nnt_option_text, &work.arguments[TEST].labels, NULL},
        {"guard_labels", nnt_option_text, &work.arguments[GUARD].labels, NULL},
        {"scale", nnt_option_scale, &work.scale, NULL},
        NNT_READING_OPTIONS(work.reading),
        {"steps", nnt_option_positive_u64, &body.steps, &body.has_steps},
        {"seed", nnt_option_u64, &body.seed, &body.has_seed},
        {"threads", nnt_option_positive_u32, &body.threads, &body.has_threads},
        {"memory", nnt_option_size, &body.budget_bytes, &body.has_budget_bytes},
        {"checkpoint_every", nnt_option_positive_u64, &body.checkpoint_every,
         &body.has_checkpoint_every},
        {"background", nnt_option_bool, &background, NULL},
        {"profile", nnt_option_bool, &profile, NULL},
        {"holdout", parse_share, &body.holdout, &body.has_holdout},
        {"valid_split", parse_share, &body.valid_split, &body.has_valid_split},
        {"time_limit", nnt_option_positive_u64, &body.time_limit_seconds,
         &body.has_time_limit_seconds},
        {"write_limit", nnt_option_size, &body.write_limit_bytes, &body.has_write_limit_bytes},
        {0},
    };
    const nnt_option *known = join_options(&work.region, own, request->more_options);
    if (!known)
        return nnt_fail_memory(err);
    NNT_TRY(read_options(&work, options, known, err));
    NNT_PB_SET(&body, background, background);
    NNT_PB_SET(&body, profile, profile);
    NNT_TRY(choose_training_data(&work, body.has_holdout || body.has_valid_split, err));
    NNT_TRY(plan_saves(&work, &body, err));
    NNT_TRY(send_data(&work, err));
    body.model = (char *)model;
    body.data = wire_of(&work.arguments[DATA]);
    body.valid = wire_of(&work.arguments[VALID]);
    body.test = wire_of(&work.arguments[TEST]);
    body.guard = wire_of(&work.arguments[GUARD]);
    body.settings = work.settings.words;
    body.n_settings = work.settings.count;

    int rc = request->send(request->context, &work.link, &body, err);
    return nnt_settings_explain(&work.settings, known, rc, err);
}

static int start_run(void *context, nnt_link *link, Nnt__Pb__Train *body, nnt_error *err)
{
    uint64_t *run = context;
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
    NNT_TRY(nnt_link_call(link, NNT_REQUEST(TRAIN, train, body), NNT_REPLY(RUN), &reply, err));
    if (run)
        *run = reply->run->id;
    return 0;
}

int nnt_train(nnt_client *client, const char *model, nnt_options options, uint64_t *run,
              nnt_error *err)
{
    nnt_train_request request = {.send = start_run};
    request.context = run;
    return nnt_train_send(client, model, options, &request, err);
}

int nnt_eval_send(nnt_client *client, const char *model, nnt_options options,
                  const nnt_eval_request *request, nnt_error *err)
{
    __attribute__((cleanup(job_clear))) job work = job_for(client, model);
    Nnt__Pb__Eval body = NNT__PB__EVAL__INIT;
    const nnt_option own[] = {
        {"data", nnt_option_text, &work.arguments[DATA].text, NULL},
        {"labels", nnt_option_text, &work.arguments[DATA].labels, NULL},
        {"scale", nnt_option_scale, &work.scale, NULL},
        NNT_READING_OPTIONS(work.reading),
        {"seed", nnt_option_u64, &body.seed, &body.has_seed},
        {"threads", nnt_option_positive_u32, &body.threads, &body.has_threads},
        {"memory", nnt_option_size, &body.budget_bytes, &body.has_budget_bytes},
        {0},
    };
    const nnt_option *known = join_options(&work.region, own, request->more_options);
    if (!known)
        return nnt_fail_memory(err);
    NNT_TRY(read_options(&work, options, known, err));
    NNT_TRY(choose_evaluation_data(&work, err));
    NNT_TRY(send_data(&work, err));
    body.model = (char *)model;
    body.data = wire_of(&work.arguments[DATA]);
    body.settings = work.settings.words;
    body.n_settings = work.settings.count;

    int rc = request->send(request->context, &work.link, &body, err);
    return nnt_settings_explain(&work.settings, known, rc, err);
}

static int request_score(void *score, nnt_link *link, Nnt__Pb__Eval *body, nnt_error *err)
{
    return nnt_result_request(link, NNT_REQUEST(EVAL, eval, body), &nnt_score_result, score, err);
}

int nnt_eval(nnt_client *client, const char *model, nnt_options options, nnt_score **score,
             nnt_error *err)
{
    nnt_eval_request request = {.send = request_score, .context = score};
    return nnt_eval_send(client, model, options, &request, err);
}
