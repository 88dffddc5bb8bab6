/* Training runs. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_RUN_H
#define NNT_RUN_H

#include <nnt/profile.h>
#include <nnt/train.h>

NNT_BEGIN_C

typedef enum nnt_run_state {
    NNT_RUN_QUEUED = 1,
    NNT_RUN_RUNNING = 2,
    NNT_RUN_PAUSED = 3,
    NNT_RUN_DONE = 4,
    NNT_RUN_FAILED = 5,
    NNT_RUN_CANCELLED = 6,
} nnt_run_state;

/* "queued", "running" and so on. */
const char *nnt_run_state_string(nnt_run_state state);

typedef struct nnt_epoch_info {
    uint64_t epoch;   /* From 1. */
    nnt_score *train; /* Each is NULL if it was not measured. */
    nnt_score *valid;
    nnt_score *test;
    double seconds;
    double learning_rate;
    uint64_t steps; /* Of the run, when the epoch ended. */
    /* The most that its runner had had resident by then, or 0 if a version before 0.3 ran it. */
    uint64_t peak_rss_bytes;
} nnt_epoch_info;

/* The scores of one set of weights. */
typedef struct nnt_trial {
    uint64_t checkpoint;
    nnt_score *valid; /* Each is NULL if there were no samples for it. */
    nnt_score *guard;
} nnt_trial;

/* What became of a background run's result. To roll a promotion back, give `previous->checkpoint`
 * to nnt_checkpoint_restore(). */
typedef struct nnt_verdict_info {
    bool promoted;
    const char *reason;
    nnt_trial *result;
    nnt_trial *previous; /* The weights that were current at that moment. */
} nnt_verdict_info;

typedef enum nnt_run_limit {
    NNT_LIMIT_NONE = 0,
    NNT_LIMIT_TIME = 1,
    NNT_LIMIT_WRITES = 2,
} nnt_run_limit;

/* What a run was told, and what its epochs came to. Figures that are unknown are NaN. */
typedef struct nnt_run_summary {
    size_t n_settings;
    const char **settings; /* The options that it was given: "learning_rate=0.01". */
    uint64_t epochs;       /* The last one that ended. */
    bool validated;        /* The figures below are of validation, not of training. */
    double final_loss;
    double final_accuracy;
    double best_loss; /* These two may be of different epochs. */
    double best_accuracy;
} nnt_run_summary;

typedef struct nnt_run_info {
    uint64_t id;
    const char *model;
    const char *data;
    nnt_run_state state;
    const char *reason; /* Why it failed, or why it waits. */
    uint64_t seed;
    uint32_t threads;
    uint64_t checkpoint; /* Its latest, or 0. */
    int64_t created_unix_ms;
    int64_t ended_unix_ms; /* 0 until it ends. */
    uint64_t steps;        /* Done so far. */
    uint64_t total_steps;
    uint64_t epoch; /* The one under way, from 1. */
    uint64_t total_epochs;
    nnt_score *train; /* Of that epoch so far, or NULL. */
    double step_ms;   /* The median. */
    double samples_per_second;
    double seconds_left;
    uint64_t peak_rss_bytes;
    size_t n_epochs; /* Finished ones, in order; past 10,000, with gaps. A list has none. */
    nnt_epoch_info **epochs;
    uint64_t best_checkpoint; /* On validation, or 0 if it keeps none. */
    uint64_t best_epoch;
    bool stopped_early;
    const char *save_path; /* What nnt_run_write_files() writes. A list has neither. */
    const char *save_best_path;
    uint64_t budget_bytes; /* 0 for none. */
    uint64_t swap_read_bytes;
    uint64_t swap_written_bytes;
    double stalled_seconds; /* Spent waiting for swap. */
    bool background;
    bool keep_best; /* Its result is `best_checkpoint`, if it has one, and not its latest. */
    nnt_verdict_info *verdict;   /* NULL unless it is a background run that is done. */
    nnt_run_limit limit_reached; /* That ended it early. */
    double trained_seconds;      /* These two are what its limits count. */
    uint64_t written_bytes;
    /* With the option profile=true, up to its latest checkpoint and for as long as that is kept;
     * otherwise NULL. Only nnt_run_show() and the result of a wait or a watch have it. */
    nnt_profile_info *profile;
    nnt_run_summary *summary; /* Only in a list, and NULL from a daemon before 0.3. */
    const char *recovery;     /* How it last fell back from a damaged checkpoint, or "". */
} nnt_run_info;

typedef struct nnt_run_list {
    size_t count;
    nnt_run_info **items;
} nnt_run_list;

/* The runs of `model`, or with NULL of every model. */
int nnt_list_runs(nnt_client *client, const char *model, nnt_run_list **runs, nnt_error *err);

int nnt_run_show(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err);

/* Waits until the run ends, even across a restart of the daemon. It succeeds however the run
 * ended, so look at the result's `state` and `reason`. */
int nnt_run_wait(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err);

/* Shown the run, which it must not keep. It may use the client, to cancel the run for example.
 * Returns 0 to go on; anything else fails the watch with -ECANCELED and leaves the run going. */
typedef int (*nnt_run_callback)(void *context, const nnt_run_info *run);

/* nnt_run_wait() that calls `callback` at the start, on each change including the last, and a few
 * times a second in between, so that it can act on a flag that a signal handler set. */
int nnt_run_watch(nnt_client *client, uint64_t id, nnt_run_callback callback, void *context,
                  nnt_run_info **run, nnt_error *err);

/* For a run that is done, writes its last weights to its save_path and its best to its
 * save_best_path, where it has them. Each is a .bin file with moments, replaced atomically. */
int nnt_run_write_files(nnt_client *client, uint64_t id, nnt_error *err);

/* Returns once the run has ended. The result has no epochs. */
int nnt_run_cancel(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err);

/* Has a run save a checkpoint and give its memory back, and returns once it has. It stays paused,
 * even across a restart, until it is resumed. Doing either twice is harmless; both fail with
 * -EALREADY once the run has ended. The result has no epochs. */
int nnt_run_pause(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err);
int nnt_run_resume(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err);

/* Has a run that has started save a checkpoint, and go on from the same step under another budget,
 * or with 0 under none. Returns once it does. If the budget is too small, it fails with -ENOSPC and
 * the run goes on as before. The result has no epochs. */
int nnt_run_set_budget(nnt_client *client, uint64_t id, uint64_t budget_bytes, nnt_run_info **run,
                       nnt_error *err);

NNT_END_C

#endif
