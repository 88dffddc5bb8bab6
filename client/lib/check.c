/* Has the daemon verify what it stores, and gathers what it finds. */
#include <string.h>

#include "client/lib/client.h"

const char *nnt_damage_kind_string(nnt_damage_kind kind)
{
    static const char *const names[] = {
        [NNT_DAMAGE_DATABASE] = "database",
        [NNT_DAMAGE_MODEL] = "model",
        [NNT_DAMAGE_CHECKPOINT] = "checkpoint",
        [NNT_DAMAGE_DATASET] = "dataset",
        [NNT_DAMAGE_SAMPLES] = "samples",
        [NNT_DAMAGE_CACHE] = "cache",
        [NNT_DAMAGE_RUN] = "run",
    };
    return (size_t)kind < NNT_COUNT(names) && names[kind] ? names[kind] : "unknown";
}

typedef struct {
    nnt_check_info *info;
    nnt_damage_info **damaged;
    size_t capacity;
} gathering;

static const char *copy_text(nnt_region *region, const char *text)
{
    text = nnt_text_or_empty(text);
    return nnt_region_copy(region, text, strlen(text) + 1);
}

static int add_damage(gathering *self, const Nnt__Pb__Damage *damage, nnt_error *err)
{
    nnt_region *region = nnt_result_region(self->info);
    nnt_damage_info found = {
        .kind = (nnt_damage_kind)damage->kind,
        .user = damage->user,
        .name = copy_text(region, damage->name),
        .id = damage->id,
        .count = damage->count,
        .problem = copy_text(region, damage->problem),
        .remedy = copy_text(region, damage->remedy),
    };
    nnt_damage_info *kept = nnt_region_copy(region, &found, sizeof found);
    if (!kept || !found.name || !found.problem || !found.remedy ||
        nnt_reserve(&self->damaged, &self->capacity, self->info->n_damaged + 1, sizeof(void *)) < 0)
        return nnt_fail_memory(err);
    self->damaged[self->info->n_damaged++] = kept;
    return 0;
}

static int take_report(void *context, Nnt__Pb__Reply **reply, nnt_error *err)
{
    gathering *self = context;
    const Nnt__Pb__CheckReport *report = (*reply)->check;
    self->info->everyone = report->everyone;
    self->info->models = report->models;
    self->info->checkpoints = report->checkpoints;
    self->info->datasets = report->datasets;
    self->info->samples = report->samples;
    return report->damage ? add_damage(self, report->damage, err) : 0;
}

int nnt_check(nnt_client *client, nnt_check_info **check, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_check_info *info = nnt_result_new(sizeof *info);
    if (!info)
        return nnt_fail_memory(err);
    gathering self = {.info = info};
    int rc = nnt_client_stream(client, NNT_REQUEST(CHECK, check, NNT_BODY_EMPTY), NNT_REPLY(CHECK),
                               take_report, &self, err);
    NNT_AUTO_FREE nnt_damage_info **damaged = self.damaged;
    NNT_TRY(rc);
    if (damaged) {
        info->damaged =
            nnt_region_copy(nnt_result_region(info), damaged, info->n_damaged * sizeof(void *));
        if (!info->damaged)
            return nnt_fail_memory(err);
    }
    if (check)
        *check = NNT_MOVE(info);
    return 0;
}
