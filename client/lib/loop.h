/* How a call joins an event loop. It is a function that makes blocking calls, run on a fiber. */
#pragma once

#include <nnt/nnt.h>

#include "base/region.h"

/* A call under way holds a connection, so only a few of each kind are, and the rest wait in order.
 * Kinds wait apart, so that slow ones do not hold up quick ones. */
typedef enum {
    NNT_LANE_INFERENCE,
    NNT_LANE_SAMPLES,
    NNT_LANE_JOBS,
    NNT_LANE_WATCHES,
    NNT_LANE_CANCELS,
    NNT_LANE_OTHERS,
    NNT_LANES,
} nnt_lane;

typedef struct {
    nnt_lane lane;
    nnt_work_callback work;
    void *work_context;
    nnt_done_callback done;
    void *done_context;
} nnt_submission;

/* On success, takes what is in `region`, and keeps it until the call ends. */
int nnt_loop_submit(nnt_loop *loop, nnt_submission submission, nnt_region *region, uint64_t *id,
                    nnt_error *err);
