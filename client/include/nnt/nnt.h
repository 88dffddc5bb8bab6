/* libnnt: trains and runs neural networks through the nntd daemon.
 *
 * Errors. A function that can fail returns 0, or a negative errno with the cause in `err`, which
 * may be NULL. Outputs are written only on success.
 *
 * Ownership. Arguments are borrowed for the call. A result (an nnt_..._info, nnt_..._list or
 * nnt_score) is allocated by the library and released, with all it points to, by one nnt_free().
 * Pass NULL in place of a result that you do not want. Results gain members at their ends in later
 * versions, so never allocate or copy one. Their strings are never NULL, but may be empty.
 *
 * Threads. Calls block, except those of <nnt/loop.h>. Any number of threads may use one client at
 * once, and their calls run in parallel. The library starts no thread, installs no signal handler
 * and prints nothing.
 *
 * Files are read and written by the calling process, with its own rights. */
#ifndef NNT_NNT_H
#define NNT_NNT_H

#include <nnt/builder.h>
#include <nnt/checkpoint.h>
#include <nnt/classes.h>
#include <nnt/client.h>
#include <nnt/common.h>
#include <nnt/dataset.h>
#include <nnt/follow.h>
#include <nnt/graph.h>
#include <nnt/infer.h>
#include <nnt/layer_types.h>
#include <nnt/loop.h>
#include <nnt/model.h>
#include <nnt/plan.h>
#include <nnt/preprocessing.h>
#include <nnt/profile.h>
#include <nnt/publish.h>
#include <nnt/run.h>
#include <nnt/run_export.h>
#include <nnt/status.h>
#include <nnt/tensor.h>
#include <nnt/trace.h>
#include <nnt/train.h>
#include <nnt/trainer.h>
#include <nnt/tune.h>
#include <nnt/upkeep.h>
#include <nnt/variable.h>

#endif
