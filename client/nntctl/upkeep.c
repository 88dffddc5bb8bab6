/* The commands that check and back up what is stored. */
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "client/nntctl/command.h"
#include "client/nntctl/json.h"
#include "client/nntctl/text.h"

NNT_DEFINE_AUTO(nnt_check_info, nnt_free)
NNT_DEFINE_AUTO(nnt_backup_info, nnt_free)

static json_t *damage_json(const void *item)
{
    const nnt_damage_info *damage = item;
    bool is_owned = damage->kind != NNT_DAMAGE_DATABASE;
    return CTL_JSON(
        {"kind", json_string(nnt_damage_kind_string(damage->kind))},
        {"user", is_owned ? ctl_json_whole(damage->user) : json_null()},
        {"name", is_owned ? ctl_json_text(damage->name) : json_null()},
        {"id", ctl_json_whole_or_null(damage->id)}, {"count", ctl_json_whole(damage->count)},
        {"problem", ctl_json_text(damage->problem)}, {"remedy", ctl_json_text(damage->remedy)});
}

static json_t *check_json(const nnt_check_info *check)
{
    return CTL_JSON(
        {"ok", json_boolean(check->n_damaged == 0)},
        {"damaged", ctl_json_list(check->damaged, check->n_damaged, damage_json)},
        {"everyone", json_boolean(check->everyone)}, {"models", ctl_json_whole(check->models)},
        {"checkpoints", ctl_json_whole(check->checkpoints)},
        {"datasets", ctl_json_whole(check->datasets)}, {"samples", ctl_json_whole(check->samples)});
}

/* What comes before the name of the model or dataset. */
static ctl_phrase subject_of(const nnt_damage_info *damage)
{
    const char *kind = nnt_damage_kind_string(damage->kind);
    switch (damage->kind) {
    case NNT_DAMAGE_CHECKPOINT:
    case NNT_DAMAGE_RUN:
        return ctl_phrase_of("%s %" PRIu64 " of model", kind, damage->id);
    case NNT_DAMAGE_CACHE:
        return ctl_phrase_of("cached frozen weights of model");
    case NNT_DAMAGE_SAMPLES:
        if (damage->count == 1)
            return ctl_phrase_of("sample %" PRIu64 " of dataset", damage->id);
        return ctl_phrase_of("samples %" PRIu64 " to %" PRIu64 " of dataset", damage->id,
                             damage->id + damage->count - 1);
    default:
        return ctl_phrase_of("%s", kind);
    }
}

static ctl_phrase owner_of(const nnt_damage_info *damage)
{
    if (damage->user == UINT32_MAX)
        return ctl_phrase_of(" (published)");
    if (damage->user == geteuid())
        return (ctl_phrase){""};
    return ctl_phrase_of(" (user %" PRIu32 ")", damage->user);
}

static void say_check(const nnt_check_info *check)
{
    for (size_t i = 0; i < check->n_damaged; i++) {
        const nnt_damage_info *damage = check->damaged[i];
        if (damage->kind == NNT_DAMAGE_DATABASE)
            ctl_say("damaged: the database: %s", damage->problem);
        else
            ctl_say("damaged: %s \"%s\"%s: %s", subject_of(damage).text, damage->name,
                    owner_of(damage).text, damage->problem);
        ctl_say("  remedy: %s", damage->remedy);
    }
    ctl_say("checked %s, %s, %s and %s%s", ctl_count(check->models, "model").text,
            ctl_count(check->checkpoints, "checkpoint").text,
            ctl_count(check->datasets, "dataset").text, ctl_count(check->samples, "sample").text,
            check->n_damaged ? "" : ": all is intact");
}

static int check_state(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_check_info) check = NULL;
    NNT_TRY(nnt_check(call->client, &check, err));
    if (call->json)
        NNT_TRY(ctl_json_print(check_json(check), err));
    else
        say_check(check);
    if (check->n_damaged)
        return nnt_fail(err, -EBADMSG, "found %s",
                        ctl_count(check->n_damaged, "damaged thing").text);
    return 0;
}

const ctl_command ctl_check = {
    .name = "check",
    .arguments = "",
    .summary = "Verify what is stored, and list what is damaged",
    .details = "It exits with 1 if anything is. An administrator checks every user's things,\n"
               "and the database itself.",
    .run = check_state,
};

static int back_up(const ctl_call *call, nnt_error *err)
{
    const char *folder = call->arguments[0];
    NNT_AUTO(nnt_backup_info) backup = NULL;
    NNT_TRY(nnt_backup(call->client, folder, &backup, err));
    if (call->json)
        return ctl_json_print(CTL_JSON({"folder", ctl_json_text(folder)},
                                       {"files", ctl_json_whole(backup->files)},
                                       {"size_bytes", ctl_json_whole(backup->size_bytes)}),
                              err);
    ctl_say("backed up %s to %s", ctl_size(backup->size_bytes).text, folder);
    return 0;
}

const ctl_command ctl_backup = {
    .name = "backup",
    .arguments = "DEST",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Copy the daemon's whole state to a new folder",
    .details = "The daemon goes on working meanwhile. nntd --state-dir DEST opens the copy.\n"
               "Only an administrator may do this.",
    .run = back_up,
};
