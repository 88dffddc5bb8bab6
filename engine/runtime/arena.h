/* The one mapping that holds every tensor: first the resident variables, then a workspace that all
 * programs share, since only one runs at a time. The other variables live in a swap file,
 * or in a cache file of frozen weights. */
#pragma once

#include "engine/plan/homes.h"
#include "engine/runtime/swap.h"

typedef struct nnt_arena nnt_arena;

/* Variables start as zeros. With NULL `homes`, all are resident. `swap_dir` is needed only once
 * something is swapped. All three are borrowed. */
int nnt_arena_new(const nnt_variables *variables, const nnt_homes *homes, const char *swap_dir,
                  nnt_arena **out, nnt_error *err);
void nnt_arena_free(nnt_arena *arena);
NNT_DEFINE_AUTO(nnt_arena, nnt_arena_free)

/* Grows the workspace and the swap file to at least these sizes, which may move the whole arena. */
int nnt_arena_reserve(nnt_arena *arena, size_t workspace_bytes, uint64_t file_bytes,
                      nnt_error *err);

char *nnt_arena_workspace(const nnt_arena *arena);
const nnt_homes *nnt_arena_homes(const nnt_arena *arena);

/* NULL until something is swapped. */
nnt_swap *nnt_arena_swap(const nnt_arena *arena);

/* A resident variable's memory, in its physical layout and form; NULL for any other. */
void *nnt_arena_variable(const nnt_arena *arena, const nnt_variable *variable);

/* These copy part of a variable in row-major order, which is how files and checkpoints hold it. A
 * swapped or narrow one passes through the workspace, so go through each in order, from one thread.
 */
void nnt_arena_read(nnt_arena *arena, const nnt_variable *variable, size_t first, size_t count,
                    float *values);
void nnt_arena_write(nnt_arena *arena, const nnt_variable *variable, size_t first, size_t count,
                     const float *values);

/* Frees the workspace of what those two left there, and reports any failure of theirs. */
int nnt_arena_flush(nnt_arena *arena, nnt_error *err);

/* Has a swapped variable live at `offset` of the swap's cache file. */
void nnt_arena_redirect(nnt_arena *arena, const nnt_variable *variable, uint64_t offset);

/* From now on the cache file is only read: a variable that changes goes back to the swap file. */
void nnt_arena_seal_cache(nnt_arena *arena);

/* Where to read or write a swapped variable, as an offset for nnt_swap_start(). */
uint64_t nnt_arena_file_offset(nnt_arena *arena, const nnt_variable *variable, bool write);
