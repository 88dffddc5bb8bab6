/* Squeezes a step into a workspace that is too small for it, by recomputing and swapping. Neither
 * changes a bit of the result. */
#pragma once

#include "engine/plan/agenda.h"
#include "engine/plan/homes.h"

typedef struct {
    nnt_target target;
    const nnt_homes *homes;
    size_t workspace_bytes;
    size_t lookahead; /* Reads start at most so many layers ahead; 0 for no limit. */
} nnt_room;

/* The least workspace that nnt_squeeze accepts: the most that any one node needs at once. */
int nnt_squeeze_least(const nnt_graph *graph, const nnt_room *room, size_t *least_bytes,
                      nnt_error *err);

/* Fails with -ENOSPC below that size. */
int nnt_squeeze(const nnt_graph *graph, const nnt_room *room, nnt_agenda **out, nnt_error *err);
