/* Memory that a request shares with the daemon, so that large tensors need no frames. Its pages
 * are the client's, those for results too. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    /* Less than this is as quick to send in a frame. */
    NNT_SHARED_LEAST_BYTES = 64 << 10,
    /* More than this is not kept between calls. */
    NNT_SHARED_KEPT_BYTES = 32 << 20,
};

/* All zeros is empty. Only one request at a time may use it. If that request's last reply never
 * came, a runner may still be writing, so clear it rather than use it again. */
typedef struct {
    uint8_t *data; /* NULL while it is empty. */
    size_t size_bytes;
    int fd; /* To send, with `Request.shared`, to a daemon of NNT_PROTOCOL_SHARED or later. */
} nnt_shared;

/* Makes it at least this large. The contents stay, but `data` may move. */
int nnt_shared_reserve(nnt_shared *shared, size_t size_bytes, nnt_error *err);

/* For the end of a call: clears it if it is too large to keep. */
void nnt_shared_trim(nnt_shared *shared);

void nnt_shared_clear(nnt_shared *shared);
