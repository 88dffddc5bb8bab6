/* The one mapping that holds every tensor: first the variables, then a workspace that all programs
 * share, since only one runs at a time. Pages are resident only once touched, so optimizer state
 * costs nothing until training uses it. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"
#include "engine/graph/variables.h"

typedef struct nnt_arena nnt_arena;

/* Variables start as zeros. The table is borrowed. */
int nnt_arena_new(const nnt_variables *variables, nnt_arena **out, nnt_error *err);
void nnt_arena_free(nnt_arena *arena);
NNT_DEFINE_AUTO(nnt_arena, nnt_arena_free)

/* Grows the workspace to at least this size, which may move the whole arena. */
int nnt_arena_reserve(nnt_arena *arena, size_t workspace_bytes, nnt_error *err);

char *nnt_arena_workspace(const nnt_arena *arena);

/* A variable's memory, in its physical layout. */
void *nnt_arena_variable(const nnt_arena *arena, const nnt_variable *variable);

/* These copy part of a variable in row-major order, which is how files and checkpoints hold it. */
void nnt_arena_read(const nnt_arena *arena, const nnt_variable *variable, size_t first,
                    size_t count, float *values);
void nnt_arena_write(nnt_arena *arena, const nnt_variable *variable, size_t first, size_t count,
                     const float *values);
