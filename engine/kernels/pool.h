/* The one pool of threads that does all of a runner's arithmetic. */
#pragma once

#include <stddef.h>

#include "base/alloc.h"
#include "base/error.h"

typedef struct nnt_pool nnt_pool;

/* `thread` is below nnt_pool_threads(), and only picks scratch memory: what a task computes must
 * depend on `task` alone, so that results do not depend on timing. */
typedef void nnt_task_fn(void *context, size_t task, size_t thread);

/* The calling thread counts as one of `threads`. All of them flush denormals to zero. */
int nnt_pool_new(size_t threads, nnt_pool **out, nnt_error *err);
void nnt_pool_free(nnt_pool *pool);
NNT_DEFINE_AUTO(nnt_pool, nnt_pool_free)

/* A NULL pool stands for the calling thread alone, which lets a task call a whole kernel. */
size_t nnt_pool_threads(const nnt_pool *pool);

/* Runs tasks 0 to `tasks` - 1 and returns when all have ended. Allocates nothing. */
void nnt_pool_run(nnt_pool *pool, size_t tasks, nnt_task_fn *run, void *context);

/* Says that no more tasks follow soon, so that the workers sleep at once and free their cores. */
void nnt_pool_rest(nnt_pool *pool);

/* What a kernel that spreads itself over threads works with. */
typedef struct {
    nnt_pool *pool;
    void *scratch; /* 64-byte aligned, as large as the kernel's `_scratch` function says. */
} nnt_workers;
