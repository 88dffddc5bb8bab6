/* Where each variable lives between steps. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"
#include "engine/graph/variables.h"

/* Swapped data is aligned to this, in memory and in the file, as direct I/O needs. */
enum {
    NNT_PAGE_BYTES = 4096
};

typedef enum {
    NNT_HOME_NONE, /* The job does not use it, or its tiles have the homes. */
    NNT_HOME_RESIDENT,
    NNT_HOME_SWAPPED,
} nnt_home_kind;

typedef struct {
    nnt_home_kind kind;
    uint64_t offset; /* In the arena or in the swap file. */
} nnt_home;

typedef struct {
    uint64_t resident_bytes; /* Whole pages. */
    uint64_t swapped_bytes;
    size_t largest_swapped_bytes;
    size_t staging_bytes; /* Of the workspace, to copy a swapped or narrow variable in or out. */
    nnt_home of[];        /* By variable index. */
} nnt_homes;

/* Which variables a job needs, besides weights and statistics. */
typedef struct {
    bool optimizer_state;
    bool gradient_sums; /* Those that only a split batch needs. */
} nnt_needed;

/* Keeps about `quota_bytes` resident, choosing what saves the most traffic, and swaps the rest.
 * Small variables are always resident. Release the result with free(); NULL if memory is out. */
nnt_homes *nnt_homes_choose(const nnt_variables *variables, nnt_needed needed,
                            uint64_t quota_bytes);

/* Whether it is, or is a tile of, a frozen weight that some budget would swap. */
bool nnt_variable_is_streamable(const nnt_variable *variable);
