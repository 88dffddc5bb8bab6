/* A call's work on the store thread that is too long for one turn. It comes in slices, between
 * which others have their turns. It goes only as fast as its client reads what it sends, and the
 * call fails if that stops reading or goes. */
#pragma once

#include "daemon/call.h"

typedef enum {
    NNT_SLICE_LAST,
    NNT_SLICE_MORE,
    NNT_SLICE_LATER, /* There is more, but not at once. */
} nnt_slice_result;

/* What one slice sends ahead of the call's last reply. It is empty when the slice starts. */
typedef struct {
    Nnt__Pb__Reply reply; /* Sent if it is given a body. */
    nnt_region region;
} nnt_slice_output;

typedef struct {
    /* Like an nnt_call_work_fn, but it returns an nnt_slice_result, or an error. */
    int (*slice)(nnt_call *call, nnt_store *store, nnt_slice_output *output, nnt_error *err);
    /* If set, it gets the call's context, on the store thread, however the slices end. That is
     * before the last one's output is sent. */
    void (*release)(void *context);
} nnt_sliced_work;

/* Like nnt_call_store(): a failure fails the call, and otherwise `next` follows the last slice.
 * Until then, `abandoned` is not the handler's. */
void nnt_call_in_slices(nnt_call *call, const nnt_sliced_work *work, nnt_call_fn *next);
