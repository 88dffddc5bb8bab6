/* Training runs: what was asked, how far it got, and each epoch's statistics. */
#pragma once

#include "storage/checkpoints.h"
#include "storage/selection.h"

/* These numbers are stored, and equal those of the protocol. The first three are "unfinished". */
typedef enum {
    NNT_STORED_RUN_QUEUED = 1,
    NNT_STORED_RUN_RUNNING = 2,
    NNT_STORED_RUN_PAUSED = 3,
    NNT_STORED_RUN_DONE = 4,
    NNT_STORED_RUN_FAILED = 5,
    NNT_STORED_RUN_CANCELLED = 6,
} nnt_stored_run_state;

/* A score over no samples is absent. Use NaN for a figure that is unknown. */
typedef struct {
    double loss;
    double accuracy;
    uint64_t samples;
} nnt_stored_score;

typedef struct {
    uint64_t epoch; /* From 1. */
    nnt_stored_score train;
    nnt_stored_score valid;
    nnt_stored_score test;
    double seconds;
    double learning_rate;
    uint64_t steps;
    uint64_t peak_rss_bytes; /* 0 if it is not known. */
} nnt_stored_epoch;

typedef struct {
    uint64_t steps;
    uint64_t total_steps;
    uint64_t epoch;
    uint64_t total_epochs;
    nnt_stored_score train;
    double step_ms;
    double samples_per_second;
    uint64_t peak_rss_bytes;
    uint64_t swap_read_bytes;
    uint64_t swap_written_bytes;
    double stalled_seconds;
} nnt_stored_progress;

/* One of a run's sources of samples. It is absent if `samples` is 0. */
typedef struct {
    uint64_t dataset; /* 0 for generated samples. It may be gone once the run has ended. */
    const char *name; /* For reports. */
    uint64_t samples; /* The length that the run fixed. */
    nnt_sample_selection selection;
} nnt_stored_source;

/* What a run has used up, with the work that it had to repeat. */
typedef struct {
    double seconds;
    uint64_t written_bytes;
    uint32_t limit_reached; /* As the protocol numbers them; 0 for none. */
} nnt_stored_usage;

/* What all background runs have written in one day. */
typedef struct {
    uint64_t day; /* Since 1970, in UTC. */
    uint64_t size_bytes;
} nnt_daily_writes;

/* The scores of one set of weights. */
typedef struct {
    uint64_t checkpoint;
    nnt_stored_score valid;
    nnt_stored_score guard;
} nnt_stored_trial;

/* Whether a background run's result became current. It is absent if `previous.checkpoint` is 0. */
typedef struct {
    bool promoted;
    const char *reason;
    nnt_stored_trial result;
    nnt_stored_trial previous; /* What was current at that moment. */
} nnt_stored_verdict;

typedef struct {
    uid_t owner;
    const char *model;
    nnt_blob request; /* Empty in nnt_store_run_list(). */
    uint64_t seed;
    uint32_t threads;
    uint64_t budget_bytes; /* 0 for none. */
    nnt_stored_source data;
    nnt_stored_source valid;
    nnt_stored_source test;
    nnt_stored_source guard;
    bool background;

    /* The store fills in the rest. */
    uint64_t id;
    nnt_stored_run_state state;
    const char *reason;        /* Never NULL. */
    const char *recovery;      /* Likewise. How it last fell back from a damaged checkpoint. */
    uint64_t start_checkpoint; /* Readable until the run has one of its own, or ends. */
    uint64_t checkpoint;       /* Its latest; 0 before the first, or once that is removed. */
    uint64_t best_checkpoint;  /* 0 if it tracks none, or once that is removed. */
    uint64_t best_epoch;
    bool keep_best;
    bool stopped_early;
    bool paused; /* By its owner, whatever its state. */
    nnt_stored_progress progress;
    nnt_stored_usage usage;
    nnt_stored_verdict verdict;
    int64_t created_unix_ms;
    int64_t ended_unix_ms; /* 0 while unfinished. */
} nnt_stored_run;

/* News of a run. An epoch that is stored again replaces the earlier one. Past 10,000 epochs, old
 * ones are thinned out. */
typedef struct {
    const nnt_stored_progress *progress; /* NULL leaves it as it is. */
    const nnt_stored_epoch *epochs;
    size_t n_epochs;
    const nnt_stored_usage *usage; /* NULL leaves either of these as it is. */
    const nnt_daily_writes *daily_writes;
} nnt_run_update;

/* What validation has made of a checkpoint. */
typedef struct {
    uint64_t best_epoch; /* Unless 0, it ends that epoch and is the run's best so far. */
    bool keep_best;      /* The run's best, not its latest, is to become current. */
    bool stopped_early;
} nnt_run_merit;

typedef struct {
    uint64_t step;
    nnt_blob state;
    bool kept; /* Saved on request. */
    nnt_run_merit merit;
    nnt_run_update update;
} nnt_run_commit;

/* Adds a queued run that starts from its model's current checkpoint, and fills in the rest of
 * `run`. Its datasets cannot be removed until it ends. */
int nnt_store_run_add(nnt_store *store, nnt_stored_run *run, nnt_error *err);

/* The same within a transaction, for the other files of this folder. */
int nnt_store_run_insert(nnt_store *store, nnt_stored_run *run, nnt_error *err);

int nnt_store_run_get(nnt_store *store, uid_t owner, uint64_t id, nnt_region *region,
                      nnt_stored_run *out, nnt_error *err);

/* Oldest first. `model` may be NULL for all of them. */
int nnt_store_run_list(nnt_store *store, uid_t owner, const char *model, nnt_region *region,
                       nnt_stored_run **out, size_t *count, nnt_error *err);

/* Those of every owner, oldest first, to resume after a restart. */
int nnt_store_run_list_unfinished(nnt_store *store, nnt_region *region, nnt_stored_run **out,
                                  size_t *count, nnt_error *err);

/* Reads, in order, up to `capacity` epochs whose number is above `after`. */
int nnt_store_run_read_epochs(nnt_store *store, uid_t owner, uint64_t id, uint64_t after,
                              nnt_stored_epoch *epochs, size_t capacity, size_t *count,
                              nnt_error *err);

/* Those of the last day that had any, or zeros. */
int nnt_store_read_daily_writes(nnt_store *store, nnt_daily_writes *out, nnt_error *err);

/* Fails with -EBADMSG if the request of an unfinished run is damaged. */
int nnt_store_run_verify(nnt_store *store, uint64_t id, nnt_error *err);

/* How far nnt_store_run_fall_back() has got. Zero-initialise it to start. */
typedef struct {
    enum {
        NNT_SUSPECT_BEST,
        NNT_SUSPECT_LATEST,
        NNT_SUSPECT_EARLIER,
        NNT_SUSPECT_START,
    } stage;
    uint64_t suspect;
    nnt_chunk_cursor cursor;
    uint64_t damaged; /* The best or the latest. */
    uint64_t before;  /* The earliest that was found damaged. */
} nnt_fallback_search;

/* If an unfinished run's latest or best checkpoint is damaged, takes it back to its last good one
 * before that, or to its start, and says so in `note`. Fails with -ENOENT if neither is. Each call
 * reads about 1 MiB, and returns 1 if it must be repeated. Other calls may come in between. */
int nnt_store_run_fall_back(nnt_store *store, uid_t owner, uint64_t id, nnt_fallback_search *search,
                            nnt_error *note, nnt_error *err);

/* The calls below fail with -EALREADY if the run has ended. */

/* Stores news between checkpoints. A power cut may lose it, and the resumed run repeats it. */
int nnt_store_run_update(nnt_store *store, uid_t owner, uint64_t id, const nnt_run_update *update,
                         nnt_error *err);

/* Commits the writer as the run's latest checkpoint, together with the news, and retires older
 * ones. Pin `*checkpoint` at once to reuse its tensors later. */
int nnt_store_run_commit(nnt_store *store, uint64_t id, nnt_checkpoint_writer *writer,
                         const nnt_run_commit *commit, uint64_t *checkpoint, nnt_error *err);

/* Changes the state; `reason` and `update` may be NULL. DONE also makes a foreground run's latest
 * or best checkpoint, if it has one, the model's current one. Ending a run applies retention, and
 * lets go of its datasets. A queued run that becomes RUNNING starts from the checkpoint that is
 * current then. */
int nnt_store_run_set_state(nnt_store *store, uid_t owner, uint64_t id, nnt_stored_run_state state,
                            const char *reason, const nnt_run_update *update, nnt_error *err);

/* Ends a background run as DONE, with its verdict and any promotion. Fails with -ESTALE, changing
 * nothing, if other weights have become current, or the result has been removed. */
int nnt_store_run_conclude(nnt_store *store, uid_t owner, uint64_t id,
                           const nnt_stored_verdict *verdict, const nnt_run_update *update,
                           nnt_error *err);

int nnt_store_run_set_paused(nnt_store *store, uid_t owner, uint64_t id, bool paused,
                             nnt_error *err);

int nnt_store_run_set_budget(nnt_store *store, uid_t owner, uint64_t id, uint64_t budget_bytes,
                             nnt_error *err);

/* Forgets an unfinished run, for one that was refused before it began. */
int nnt_store_run_discard(nnt_store *store, uid_t owner, uint64_t id, nnt_error *err);
