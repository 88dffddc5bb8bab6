/* The public functions that write a model to files. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "client/lib/client.h"
#include "client/lib/options.h"
#include "client/lib/output_file.h"

static int format_of(const char *path, nnt_region *region, char **format, nnt_error *err)
{
    const char *dot = strrchr(basename(path), '.');
    if (!dot || !dot[1])
        return nnt_fail(err, -EINVAL, "%s has no extension, such as .bin, to name a format", path);
    *format = nnt_region_format(region, "%s", dot + 1);
    if (!*format)
        return nnt_fail_memory(err);
    for (char *letter = *format; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return 0;
}

static int write_exported(void *file, Nnt__Pb__Reply **reply, nnt_error *err)
{
    return nnt_output_file_write(file, (*reply)->data.data, (*reply)->data.len, err);
}

/* Leaves the file for the caller to commit and, even after a failure, to free. */
static int receive(nnt_client *client, Nnt__Pb__Export *body, const char *path,
                   nnt_output_file **file, nnt_error *err)
{
    NNT_TRY(nnt_output_file_new(path, file, err));
    return nnt_client_stream(client, NNT_REQUEST(EXPORT_MODEL, export_model, body), NNT_REPLY(DATA),
                             write_exported, *file, err);
}

static int export_file(nnt_client *client, Nnt__Pb__Export *body, const char *path, nnt_error *err)
{
    NNT_AUTO(nnt_output_file) file = NULL;
    NNT_TRY(receive(client, body, path, &file, err));
    return nnt_output_file_commit(file, err);
}

/* NNTrainer's INI_WITH_BIN. The request's options are those of the weights. */
static int export_pair(nnt_client *client, const Nnt__Pb__Export *body, const char *path,
                       nnt_region *region, nnt_error *err)
{
    if (strcmp(body->format, "ini") != 0)
        return nnt_fail(err, -EINVAL, "the with_weights option goes with an .ini file, not %s",
                        path);
    int stem = (int)(strlen(path) - strlen(body->format));
    const char *weights_path = nnt_region_format(region, "%.*sbin", stem, path);
    char *option =
        weights_path ? nnt_region_format(region, "save_path=%s", basename(weights_path)) : NULL;
    if (!option)
        return nnt_fail_memory(err);

    Nnt__Pb__Export weights_body = *body;
    weights_body.format = "bin";
    Nnt__Pb__Export ini_body = *body;
    ini_body.options = &option;
    ini_body.n_options = 1;

    NNT_AUTO(nnt_output_file) weights = NULL;
    NNT_AUTO(nnt_output_file) ini = NULL;
    NNT_TRY(receive(client, &weights_body, weights_path, &weights, err));
    NNT_TRY(receive(client, &ini_body, path, &ini, err));
    /* In this order, so that the INI never names weights that are not there. */
    NNT_TRY(nnt_output_file_commit(weights, err));
    return nnt_output_file_commit(ini, err);
}

int nnt_model_export(nnt_client *client, const char *name, const char *path, nnt_options options,
                     nnt_error *err)
{
    Nnt__Pb__Export body = NNT__PB__EXPORT__INIT;
    bool with_weights = false;
    const nnt_option known[] = {
        {"checkpoint", nnt_option_positive_u64, &body.checkpoint, &body.has_checkpoint},
        {"with_weights", nnt_option_bool, &with_weights, NULL},
        {0},
    };
    NNT_AUTO_SETTINGS format_options = {0};
    NNT_TRY(nnt_options_parse(options, known, &format_options, err));
    NNT_AUTO_REGION region = {0};
    NNT_TRY(format_of(path, &region, &body.format, err));
    body.model = (char *)name;
    body.options = format_options.words;
    body.n_options = format_options.count;

    int rc = with_weights ? export_pair(client, &body, path, &region, err)
                          : export_file(client, &body, path, err);
    return nnt_settings_explain(&format_options, known, rc, err);
}

/* Always a .bin, whatever its name, and with any moments that it can hold for continue_train. */
static int save_checkpoint(nnt_client *client, const nnt_run_info *run, uint64_t checkpoint,
                           const char *path, nnt_error *err)
{
    if (!checkpoint)
        return nnt_fail(err, -ENOENT, "cannot write %s: run %" PRIu64 " has lost its checkpoint",
                        path, run->id);
    Nnt__Pb__Export body = NNT__PB__EXPORT__INIT;
    body.model = (char *)run->model;
    body.format = "bin";
    body.options = (char *[]){"moments=auto"};
    body.n_options = 1;
    NNT_PB_SET(&body, checkpoint, checkpoint);
    return export_file(client, &body, path, err);
}

int nnt_run_write_files(nnt_client *client, uint64_t id, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_run_info *run = NULL;
    NNT_TRY(nnt_run_show(client, id, &run, err));
    if (run->state != NNT_RUN_DONE)
        return nnt_fail(err, -EINVAL, "run %" PRIu64 " is %s, not done", id,
                        nnt_run_state_string(run->state));
    if (*run->save_path)
        NNT_TRY(save_checkpoint(client, run, run->checkpoint, run->save_path, err));
    if (*run->save_best_path)
        NNT_TRY(save_checkpoint(client, run, run->best_checkpoint, run->save_best_path, err));
    return 0;
}
