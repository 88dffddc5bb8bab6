/* An unfinished run, from the queue to its end. The store has its record; this is what is newer
 * than the record, or only matters while the daemon runs. */
#pragma once

#include "daemon/call.h"
#include "daemon/job.h"
#include "daemon/queue.h"

typedef enum {
    NNT_RUN_QUEUED,
    NNT_RUN_STARTING, /* Its runner has yet to say Ready, or is one that scores. */
    NNT_RUN_TRAINING,
    NNT_RUN_LEAVING,    /* Its runner has made way, and what that used is being stored. */
    NNT_RUN_PAUSED,     /* Out of the queue, with no runner. */
    NNT_RUN_ENDING,     /* Its end is being stored. */
    NNT_RUN_UNRECORDED, /* Its end could not be stored, and will be tried again. */
    NNT_RUN_SUSPENDED,  /* Until the daemon next starts. */
} nnt_run_phase;

/* What its next runner does. Only a background run gets past the first. */
typedef enum {
    NNT_STAGE_TRAIN,
    NNT_STAGE_SCORE_RESULT,
    NNT_STAGE_SCORE_CURRENT,
} nnt_run_stage;

/* A new budget takes a new runner. */
typedef enum {
    NNT_REBUDGET_NONE,
    NNT_REBUDGET_STOPPING, /* The old runner. The other budget is the new one. */
    NNT_REBUDGET_TRYING,   /* The new runner. The other budget is the old one, to fall back on. */
} nnt_rebudget_phase;

/* Others may read it and park calls in its lists; only the files of run_steps.h change the rest. */
typedef struct nnt_run {
    LIST_ENTRY(nnt_run) link;
    nnt_service *service;
    uint64_t id;
    uid_t user;
    char model[NNT_STORE_MAX_NAME_BYTES + 1];

    nnt_run_phase phase;
    nnt_error reason; /* Why it waits, or why it failed. */
    nnt_ticket ticket;
    nnt_job *job; /* NULL before its first turn. */
    nnt_job_ops ops;
    bool cancelled;
    bool save_sent;
    bool result_is_fresh; /* What would become current is what its runner wrote last. */

    bool paused;          /* By its owner. */
    const char *obstacle; /* Why background.c holds it back, or NULL. */
    bool interrupted;     /* Its runner has been told to make way. */
    uint64_t grace_ms;    /* Within this time. */
    bool evicted;         /* Because its memory is wanted. */

    bool background;
    nnt_run_stage stage;
    nnt_stored_verdict verdict;
    bool has_guard;

    nnt_stored_usage usage;
    uint64_t stored_written_bytes;
    nnt_daily_writes daily_writes; /* As they stood after its last write. */
    uint64_t daily_bytes_left;     /* When its runner started. */
    uint64_t wanted_bytes;         /* Of the daily cap, without which it cannot go on. */

    uint64_t budget_bytes; /* 0 for none. It changes only between runners. */
    uint64_t other_budget_bytes;
    nnt_rebudget_phase rebudget;

    bool has_progress;
    nnt_stored_progress progress;
    nnt_run_merit merit;      /* Of the next checkpoint. */
    double seconds_left;      /* NaN if unknown. */
    nnt_stored_epoch *epochs; /* Those that are not yet stored. */
    size_t n_epochs;
    size_t epochs_capacity;
    double stored_seconds; /* When epochs were last stored. */

    /* Woken when it has started or has to queue. If it is refused first, they get the failure and
     * the run is forgotten. */
    nnt_call_list starters;
    nnt_call_list watchers; /* Woken by any change. */
    nnt_call_list savers;   /* Woken by a requested checkpoint, whose id is then `saved`. */
    uint64_t saved;
    nnt_call_list rebudgeters; /* Woken once a new budget holds. */
    nnt_call_list pausers;     /* Woken once it has no runner. */

    nnt_task task;
    nnt_fallback_search search;
    nnt_stored_run_state final_state;
    bool discard;
    nnt_error unstored; /* Why its end has yet to be stored, once that has failed. */
} nnt_run;

/* Queues a run that is in the store. Park its starter, and then call nnt_queue_advance(). */
int nnt_run_add(nnt_service *service, const nnt_stored_run *record, nnt_run **out, nnt_error *err);

/* Queues the runs that an earlier daemon left. Call it before the store thread starts. */
int nnt_run_load_unfinished(nnt_service *service, nnt_store *store, nnt_error *err);

/* NULL unless that user has such a run and its end has yet to be stored. */
nnt_run *nnt_run_find(const nnt_service *service, uid_t user, uint64_t id);

/* Asks for a checkpoint on behalf of `savers`. Fails unless the run has started. */
int nnt_run_save(nnt_run *run, nnt_error *err);

/* Has it go on under another budget, on behalf of `rebudgeters`. */
int nnt_run_set_budget(nnt_run *run, uint64_t budget_bytes, nnt_error *err);

/* Whether it waits, for its turn or for memory. */
bool nnt_run_is_queued(const nnt_run *run);

/* For when the store has the same flag. Call nnt_queue_advance() afterwards. */
void nnt_run_set_paused(nnt_run *run, bool paused);

/* Likewise holds a background run back for a reason, a static string, or with NULL lets it go. */
void nnt_run_set_obstacle(nnt_run *run, const char *obstacle);

/* Whether it has, or is about to have, a runner. */
bool nnt_run_is_under_way(const nnt_run *run);

/* Fails with -EBUSY if the user has too many unfinished runs. */
int nnt_run_check_room(const nnt_service *service, uid_t user, nnt_error *err);

void nnt_run_cancel(nnt_run *run);

/* Has every run make a checkpoint and stop, but stay unfinished in the store. */
void nnt_run_suspend_all(nnt_service *service);

/* Once the loop has ended. */
void nnt_run_free_all(nnt_service *service);
