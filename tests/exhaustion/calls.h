/* The library's calls as operations, against a daemon that can be made to fail too. */
#pragma once

#include "tests/exhaustion/server.h"

/* Each sweeps a set of calls. These read each kind of data file into a dataset. */
void sweep_readers(shortage *lack, unsigned long share);

/* The daemon answers these by itself. */
void sweep_requests(shortage *lack, unsigned long share);

/* For these it starts a runner. */
void sweep_jobs(shortage *lack, unsigned long share);

/* These go through an event loop. */
void sweep_loop_calls(shortage *lack, unsigned long share);

/* These are runs that write a swap file, a prefix cache or a file of frozen weights. */
void sweep_big_runs(shortage *lack, unsigned long share);
