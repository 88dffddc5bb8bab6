/* Keeps a run's event file up to date. The file itself says how far earlier exports came, so no
 * point is written twice, and the histograms of checkpoints that have since gone are kept. */
#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <nnt/run_export.h>
#include <string.h>

#include "base/clock.h"
#include "base/paths.h"
#include "client/lib/options.h"
#include "client/lib/tensorboard/curves.h"
#include "client/lib/tensorboard/graph.h"
#include "client/lib/tensorboard/histograms.h"
#include "client/lib/watch.h"
#include "proto/frame.h"

enum {
    PROGRESS_SECONDS = 1 /* The least between two points, which spares the flash. */
};

typedef struct {
    nnt_client *client;
    bool wants_histograms;
    nnt_run_callback callback;
    void *context;
    nnt_event_file *file;
    nnt_events_info *added;

    /* What the file has. */
    bool has_graph;
    uint64_t last_epoch;
    uint64_t last_progress_step;
    uint64_t next_histogram_step;

    /* What has been looked at of the run. */
    size_t n_epochs_seen;
    double epoch_unix_seconds;
    uint64_t checkpoint_seen;
    double next_progress_seconds;
} exporter;

static void note_event(void *context, const Nnt__Tb__Event *event)
{
    exporter *self = context;
    self->has_graph |= event->graph != NULL;
    if (!event->summary || event->summary->n_values == 0)
        return;
    const Nnt__Tb__Value *first = event->summary->values[0];
    if (first->histogram)
        self->next_histogram_step = (uint64_t)event->step + 1;
    else if (strncmp(nnt_text_or_empty(first->tag), NNT_PROGRESS_TAG, strlen(NNT_PROGRESS_TAG)) ==
             0)
        self->last_progress_step = (uint64_t)event->step;
    else
        self->last_epoch = (uint64_t)event->step;
}

static double in_seconds(int64_t unix_ms)
{
    return (double)unix_ms / 1000;
}

static int add_graph(exporter *self, const nnt_run_info *run, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_graph_info *graph = NULL;
    NNT_TRY(nnt_model_graph(self->client, run->model, NULL, &graph, err));
    NNT_AUTO_REGION region = {0};
    Nnt__Tb__Event event = NNT__TB__EVENT__INIT;
    NNT_PB_SET(&event, unix_seconds, in_seconds(run->created_unix_ms));
    event.graph = nnt_event_graph(graph, &region);
    return event.graph ? nnt_event_file_append(self->file, &event, err) : nnt_fail_memory(err);
}

/* An epoch has only a duration, so its time is that of a run that never waited. */
static int add_epochs(exporter *self, const nnt_run_info *run, nnt_error *err)
{
    while (self->n_epochs_seen < run->n_epochs) {
        const nnt_epoch_info *epoch = run->epochs[self->n_epochs_seen++];
        self->epoch_unix_seconds += epoch->seconds;
        if (epoch->epoch <= self->last_epoch)
            continue;
        NNT_TRY(nnt_write_epoch_points(self->file, epoch, self->epoch_unix_seconds, err));
        self->last_epoch = epoch->epoch;
        self->added->epochs++;
    }
    return 0;
}

static int add_progress(exporter *self, const nnt_run_info *run, nnt_error *err)
{
    double now = nnt_clock_seconds();
    if (run->state != NNT_RUN_RUNNING || run->steps <= self->last_progress_step ||
        now < self->next_progress_seconds)
        return 0;
    self->last_progress_step = run->steps;
    self->next_progress_seconds = now + PROGRESS_SECONDS;
    return nnt_write_progress_points(self->file, run, in_seconds(nnt_clock_unix_ms()), err);
}

static int add_histograms(exporter *self, const char *model, const nnt_checkpoint_info *checkpoint,
                          nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    Nnt__Tb__Summary summary = NNT__TB__SUMMARY__INIT;
    int rc = nnt_summarise_weights(self->client, model, checkpoint->id, &region, &summary, err);
    if (rc == -ENOENT) /* It has just made room for a later one. */
        return 0;
    NNT_TRY(rc);
    NNT_TRY(nnt_write_summary(self->file, &summary, checkpoint->step,
                              in_seconds(checkpoint->created_unix_ms), err));
    self->next_histogram_step = checkpoint->step + 1;
    self->added->checkpoints++;
    return 0;
}

static int compare_steps(const void *a, const void *b)
{
    uint64_t first = (*(nnt_checkpoint_info *const *)a)->step;
    uint64_t second = (*(nnt_checkpoint_info *const *)b)->step;
    return (first > second) - (first < second);
}

static int add_checkpoints(exporter *self, const nnt_run_info *run, nnt_error *err)
{
    if (!self->wants_histograms)
        return 0;
    NNT_AUTO_RESULT nnt_checkpoint_list *list = NULL;
    NNT_TRY(nnt_list_checkpoints(self->client, run->model, &list, err));
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_steps);
    for (size_t i = 0; i < list->count; i++) {
        const nnt_checkpoint_info *checkpoint = list->items[i];
        if (checkpoint->run == run->id && checkpoint->step >= self->next_histogram_step)
            NNT_TRY(add_histograms(self, run->model, checkpoint, err));
    }
    return 0;
}

static int add_news(void *context, const nnt_run_info *run, nnt_error *err)
{
    exporter *self = context;
    NNT_TRY(add_epochs(self, run, err));
    NNT_TRY(add_progress(self, run, err));
    if (run->checkpoint != self->checkpoint_seen) {
        self->checkpoint_seen = run->checkpoint;
        /* What a restart of the daemon interrupts is made up for with the next checkpoint. */
        int rc = add_checkpoints(self, run, err);
        if (rc < 0 && (!nnt_is_daemon_away(rc) || nnt_run_has_ended(run)))
            return rc;
    }
    if (self->callback && self->callback(self->context, run))
        return nnt_fail(err, -ECANCELED, "stopped following run %" PRIu64, run->id);
    return 0;
}

static int follow(exporter *self, const nnt_run_info *run, nnt_error *err)
{
    /* The watch has a list of epochs of its own. */
    self->n_epochs_seen = 0;
    self->epoch_unix_seconds = in_seconds(run->created_unix_ms);
    nnt_observer observer = {add_news, self, .wants_ticks = true};
    return nnt_watch(self->client, run->id, observer, NULL, err);
}

/* TensorBoard takes all the files in a folder for one run. */
static bool is_taken_by_another(const char *folder, const char *own_name)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return false;
    bool has_own = false;
    bool has_other = false;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        has_own |= strcmp(entry->d_name, own_name) == 0;
        has_other |= fnmatch("*tfevents*", entry->d_name, 0) == 0;
    }
    closedir(entries);
    return has_other && !has_own;
}

/* Makes the folder, and names the file. */
static int place_file(const nnt_run_info *run, const char *folder, nnt_events_info *events,
                      nnt_error *err)
{
    nnt_region *region = nnt_result_region(events);
    const char *name = nnt_region_format(region, "events.out.tfevents.%" PRId64 ".nnt.%" PRIu64,
                                         run->created_unix_ms / 1000, run->id);
    while (name && folder && is_taken_by_another(folder, name))
        folder = nnt_region_format(region, "%s/run-%" PRIu64, folder, run->id);
    if (!name || !folder)
        return nnt_fail_memory(err);
    events->file = nnt_region_format(region, "%s/%s", folder, name);
    return events->file ? nnt_make_dirs_with_mode(folder, 0777, err) : nnt_fail_memory(err);
}

static int export_run(exporter *self, uint64_t id, const char *folder, bool follows, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_run_info *run = NULL;
    NNT_TRY(nnt_run_show(self->client, id, &run, err));
    NNT_TRY(place_file(run, folder, self->added, err));
    NNT_AUTO(nnt_event_file) file = NULL;
    NNT_TRY(nnt_event_file_open(self->added->file, note_event, self, &file, err));
    self->file = file;
    self->epoch_unix_seconds = in_seconds(run->created_unix_ms);

    NNT_TRY(add_epochs(self, run, err));
    NNT_TRY(add_checkpoints(self, run, err));
    if (!self->has_graph)
        NNT_TRY(add_graph(self, run, err));
    if (follows)
        NNT_TRY(follow(self, run, err));
    return nnt_event_file_sync(file, err);
}

int nnt_run_export_tensorboard(nnt_client *client, uint64_t id, const char *folder,
                               nnt_options options, nnt_run_callback callback, void *context,
                               nnt_events_info **events, nnt_error *err)
{
    exporter self = {
        .client = client,
        .wants_histograms = true,
        .callback = callback,
        .context = context,
    };
    bool follows = false;
    const nnt_option known[] = {
        {"follow", nnt_option_bool, &follows, NULL},
        {"histograms", nnt_option_bool, &self.wants_histograms, NULL},
        {0},
    };
    NNT_TRY(nnt_options_parse(options, known, NULL, err));
    if (!folder || !*folder)
        return nnt_fail(err, -EINVAL, "the folder for the events has no name");
    NNT_AUTO_RESULT nnt_events_info *added = nnt_result_new(sizeof *added);
    if (!added)
        return nnt_fail_memory(err);
    self.added = added;
    NNT_TRY(export_run(&self, id, folder, follows, err));
    if (events)
        *events = NNT_MOVE(added);
    return 0;
}
