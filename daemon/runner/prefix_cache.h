/* Keeps what a frozen prefix makes of each sample of a dataset, so that later epochs run only the
 * head. The file has no name and ends with the runner; a resumed run fills it again. */
#pragma once

#include "daemon/runner/data.h"

typedef struct nnt_prefix_cache nnt_prefix_cache;

/* `mode` is the one in which `data`, which may be NULL, will be used. `*out` is NULL where a cache
 * would not pay, or has no room on the disk. */
int nnt_prefix_cache_new(nnt_task *task, nnt_mode mode, const nnt_data *data,
                         nnt_prefix_cache **out, nnt_error *err);
void nnt_prefix_cache_free(nnt_prefix_cache *cache);

/* Zeros for NULL. */
nnt_swap_traffic nnt_prefix_cache_traffic(const nnt_prefix_cache *cache);

/* Runs the batch of `data` at the step's position, through the task's cache of it if there is one.
 */
int nnt_task_run_batch(nnt_task *task, nnt_mode mode, const nnt_data *data, size_t batch,
                       nnt_step *step, nnt_error *err);
