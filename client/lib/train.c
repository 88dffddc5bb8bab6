/* Turns a caller's options into a request for training or evaluation. */
#include "client/lib/train.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parse.h"
#include "client/lib/run_data.h"

static int read_options(nnt_run_data *work, nnt_options options, const nnt_option *known,
                        nnt_error *err)
{
    NNT_TRY(nnt_options_parse(options, known, &work->settings, err));
    NNT_TRY(nnt_model_show(work->client, work->model_name, &work->model, err));
    const Nnt__Pb__Description *description = nnt_result_reply(work->model)->model->description;
    if (!description)
        return nnt_fail(err, -EPROTO, "the daemon sent a model without its description");
    NNT_TRY(nnt_model_files_read(description, &work->settings, &work->region, &work->files, err));
    return nnt_model_files_prune_settings(&work->files, &work->settings, &work->region, err);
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
static int plan_save(nnt_run_data *work, const nnt_ini_entry *save, char **path, nnt_error *err)
{
    if (!save->value)
        return 0;
    NNT_TRY(nnt_path_absolute(&work->region, save->value, path, err));
    int rc = check_writable(*path, err);
    return rc < 0 ? nnt_ini_entry_locate(save, rc, err) : 0;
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
static int plan_saves(nnt_run_data *work, Nnt__Pb__Train *body, nnt_error *err)
{
    if (body->background)
        return 0;
    NNT_TRY(plan_save(work, &work->files.save, &body->save_path, err));
    if (!work->arguments[NNT_VALID_ARGUMENT].text && !body->has_holdout && !body->has_valid_split)
        return 0;
    return plan_save(work, &work->files.save_best, &body->save_best_path, err);
}

int nnt_train_send(nnt_client *client, const char *model, nnt_options options,
                   const nnt_train_request *request, nnt_error *err)
{
    __attribute__((cleanup(nnt_run_data_clear))) nnt_run_data work =
        nnt_run_data_for(client, model);
    work.trains = true;
    Nnt__Pb__Train body = NNT__PB__TRAIN__INIT;
    bool background = request->background;
    bool profile = false;
    const nnt_option own[] = {
        {"data", nnt_option_text, &work.arguments[NNT_DATA_ARGUMENT].text, NULL},
        {"valid", nnt_option_text, &work.arguments[NNT_VALID_ARGUMENT].text, NULL},
        {"test", nnt_option_text, &work.arguments[NNT_TEST_ARGUMENT].text, NULL},
        {"guard", nnt_option_text, &work.arguments[NNT_GUARD_ARGUMENT].text, NULL},
        {"labels", nnt_option_text, &work.arguments[NNT_DATA_ARGUMENT].labels, NULL},
        {"valid_labels", nnt_option_text, &work.arguments[NNT_VALID_ARGUMENT].labels, NULL},
        {"test_labels", nnt_option_text, &work.arguments[NNT_TEST_ARGUMENT].labels, NULL},
        {"guard_labels", nnt_option_text, &work.arguments[NNT_GUARD_ARGUMENT].labels, NULL},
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
    NNT_TRY(nnt_run_data_choose_for_training(&work, body.has_holdout || body.has_valid_split, err));
    NNT_TRY(plan_saves(&work, &body, err));
    NNT_TRY(nnt_run_data_send(&work, err));
    body.model = (char *)model;
    body.data = nnt_data_argument_wire(&work.arguments[NNT_DATA_ARGUMENT]);
    body.valid = nnt_data_argument_wire(&work.arguments[NNT_VALID_ARGUMENT]);
    body.test = nnt_data_argument_wire(&work.arguments[NNT_TEST_ARGUMENT]);
    body.guard = nnt_data_argument_wire(&work.arguments[NNT_GUARD_ARGUMENT]);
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
    __attribute__((cleanup(nnt_run_data_clear))) nnt_run_data work =
        nnt_run_data_for(client, model);
    Nnt__Pb__Eval body = NNT__PB__EVAL__INIT;
    const nnt_option own[] = {
        {"data", nnt_option_text, &work.arguments[NNT_DATA_ARGUMENT].text, NULL},
        {"labels", nnt_option_text, &work.arguments[NNT_DATA_ARGUMENT].labels, NULL},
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
    NNT_TRY(nnt_run_data_choose_for_evaluation(&work, err));
    NNT_TRY(nnt_run_data_send(&work, err));
    body.model = (char *)model;
    body.data = nnt_data_argument_wire(&work.arguments[NNT_DATA_ARGUMENT]);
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
