/* Callbacks for a run. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_FOLLOW_H
#define NNT_FOLLOW_H

#include <nnt/run.h>

NNT_BEGIN_C

/* Any may be NULL. They must not keep what they are shown, and may use the client. This layout
 * never changes. */
typedef struct nnt_run_callbacks {
    /* At the start, and when the state or the count of steps has changed. Steps are reported a few
     * times a second, not one by one. */
    void (*progress)(void *context, const nnt_run_info *run);

    /* Once for each of the run's finished epochs, in order, even across a restart of the daemon. */
    void (*epoch)(void *context, const nnt_run_info *run, const nnt_epoch_info *epoch);

    /* Asked after those, and a few times a second, until it returns true. The run does not wait
     * for the answer, and so may be some steps further. It ends as cancelled, and what it has
     * learnt becomes current before the call returns, unless it is a background run. To discard
     * that instead, call nnt_run_cancel() and return false. */
    bool (*stop)(void *context, const nnt_run_info *run);
} nnt_run_callbacks;

/* nnt_run_wait() with callbacks, which may be NULL. */
int nnt_run_follow(nnt_client *client, uint64_t id, const nnt_run_callbacks *callbacks,
                   void *context, nnt_run_info **run, nnt_error *err);

NNT_END_C

#endif
