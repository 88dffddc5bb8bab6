/* A call whose work on the store thread comes in slices, between which others have their turns. It
 * goes only as fast as its client reads, and ends if that stops reading or goes. */
#pragma once

#include "daemon/call.h"

typedef enum {
    NNT_SLICE_LAST,
    NNT_SLICE_MORE,
    NNT_SLICE_LATER, /* There is more, but not at once. */
} nnt_slice_result;

/* Both run on the store thread. `state` starts as NULL, and is the work's own. */
typedef struct {
    /* Returns an nnt_slice_result, or an error. A body that it gives `reply` is sent. That may live
     * in `region`, which is cleared before the next slice. */
    int (*slice)(const nnt_call *call, nnt_store *store, void **state, nnt_region *region,
                 Nnt__Pb__Reply *reply, nnt_error *err);
    void (*release)(void *state);
} nnt_sliced_work;

/* Takes over the call, and ends it. */
void nnt_call_in_slices(nnt_call *call, const nnt_sliced_work *work);
