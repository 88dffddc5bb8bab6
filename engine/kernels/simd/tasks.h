/* How a kernel that is bound by memory divides its work. */
#pragma once

#include "base/checked.h"

/* How many tasks `floats` of input deserve. */
static inline size_t streaming_tasks(size_t floats, size_t threads)
{
    /* Less is done sooner than it is handed to another core. */
    const size_t least_floats = 16384;
    /* More than one, so that a thread which starts late delays the others less. */
    const size_t most_per_thread = 4;

    size_t tasks = floats / least_floats;
    if (threads == 1 || tasks == 0)
        return 1;
    return tasks < threads ? tasks : nnt_min(tasks / threads, most_per_thread) * threads;
}

/* Where part `index` starts when `total` is cut into `parts` that differ by at most one. */
static inline size_t part_start(size_t total, size_t parts, size_t index)
{
    return total / parts * index + nnt_min(index, total % parts);
}
