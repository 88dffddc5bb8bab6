/* The checkpoint commands. */
#include <inttypes.h>

#include "client/nntctl/command.h"
#include "client/nntctl/json.h"
#include "client/nntctl/results.h"
#include "client/nntctl/text.h"

static json_t *checkpoint_json(const void *item)
{
    const nnt_checkpoint_info *checkpoint = item;
    return CTL_JSON(
        {"id", ctl_json_whole(checkpoint->id)}, {"step", ctl_json_whole(checkpoint->step)},
        {"current", json_boolean(checkpoint->current)}, {"kept", json_boolean(checkpoint->kept)},
        {"run", ctl_json_whole_or_null(checkpoint->run)},
        {"size_bytes", ctl_json_whole(checkpoint->size_bytes)},
        {"created_unix_ms", json_integer(checkpoint->created_unix_ms)});
}

static void fill_checkpoint_row(const void *item, ctl_row *row)
{
    const nnt_checkpoint_info *checkpoint = item;
    ctl_phrase notes = ctl_phrase_of("%s", checkpoint->current ? "current" : "");
    if (checkpoint->kept)
        ctl_phrase_add(&notes, "%skept", checkpoint->current ? ", " : "");

    *row = (ctl_row){{
        ctl_phrase_of("%" PRIu64, checkpoint->id),
        checkpoint->run ? ctl_phrase_of("%" PRIu64, checkpoint->run) : ctl_phrase_of("-"),
        ctl_phrase_of("%" PRIu64, checkpoint->step),
        ctl_size(checkpoint->size_bytes),
        ctl_date(checkpoint->created_unix_ms),
        notes,
    }};
}

static int list_checkpoints(const ctl_call *call, nnt_error *err)
{
    static const ctl_table table = {{">ID", ">RUN", ">STEP", ">SIZE", "SAVED", "NOTES"},
                                    fill_checkpoint_row};
    NNT_AUTO(nnt_checkpoint_list) list = NULL;
    NNT_TRY(nnt_list_checkpoints(call->client, call->arguments[0], &list, err));
    if (call->json)
        return ctl_json_print(ctl_json_list(list->items, list->count, checkpoint_json), err);
    ctl_say_table(&table, list->items, list->count);
    return 0;
}

const ctl_command ctl_checkpoint_list = {
    .group = "checkpoint",
    .name = "list",
    .arguments = "MODEL",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "List a model's checkpoints",
    .run = list_checkpoints,
};

static int save_checkpoint(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_checkpoint_info) checkpoint = NULL;
    NNT_TRY(nnt_checkpoint_save(call->client, call->id, &checkpoint, err));
    if (call->json)
        return ctl_json_print(checkpoint_json(checkpoint), err);
    ctl_say("saved checkpoint %" PRIu64 " at step %" PRIu64, checkpoint->id, checkpoint->step);
    return 0;
}

const ctl_command ctl_checkpoint_save = {
    .group = "checkpoint",
    .name = "save",
    .arguments = "RUN",
    .min_arguments = 1,
    .max_arguments = 1,
    .id_argument = 1,
    .summary = "Have a run save a checkpoint now",
    .details = "That checkpoint is kept until you remove it.",
    .run = save_checkpoint,
};

static int restore_checkpoint(const ctl_call *call, nnt_error *err)
{
    const char *model = call->arguments[0];
    NNT_AUTO(nnt_checkpoint_info) checkpoint = NULL;
    NNT_TRY(nnt_checkpoint_restore(call->client, model, call->id, &checkpoint, err));
    if (call->json)
        return ctl_json_print(checkpoint_json(checkpoint), err);
    ctl_say("checkpoint %" PRIu64 " is now current for model %s", checkpoint->id, model);
    return 0;
}

const ctl_command ctl_checkpoint_restore = {
    .group = "checkpoint",
    .name = "restore",
    .arguments = "MODEL ID",
    .min_arguments = 2,
    .max_arguments = 2,
    .id_argument = 2,
    .summary = "Make a checkpoint the model's current one",
    .run = restore_checkpoint,
};

static int remove_checkpoint(const ctl_call *call, nnt_error *err)
{
    NNT_TRY(nnt_checkpoint_remove(call->client, call->id, err));
    if (call->json)
        return ctl_json_print(CTL_JSON({"id", ctl_json_whole(call->id)}), err);
    ctl_say("removed checkpoint %" PRIu64, call->id);
    return 0;
}

const ctl_command ctl_checkpoint_rm = {
    .group = "checkpoint",
    .name = "rm",
    .arguments = "ID",
    .min_arguments = 1,
    .max_arguments = 1,
    .id_argument = 1,
    .summary = "Remove a checkpoint",
    .run = remove_checkpoint,
};
