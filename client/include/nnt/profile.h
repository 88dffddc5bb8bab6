/* Where the time of a run's steps went. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_PROFILE_H
#define NNT_PROFILE_H

#include <nnt/common.h>

NNT_BEGIN_C

/* Later versions may add phases. */
typedef enum nnt_profile_phase {
    NNT_PROFILE_INPUT = 1, /* Reading samples, or waiting for them. */
    NNT_PROFILE_FORWARD = 2,
    NNT_PROFILE_RECOMPUTE = 3, /* Work done again, to stay within a budget. */
    NNT_PROFILE_BACKWARD = 4,
    NNT_PROFILE_UPDATE = 5, /* From a weight's gradient to its new value. */
    NNT_PROFILE_SWAP = 6,   /* Waiting for the swap file. */
} nnt_profile_phase;

/* "input", "forward" and so on. */
const char *nnt_profile_phase_string(nnt_profile_phase phase);

/* Totals, over all measured steps, for one op of one layer in one phase. */
typedef struct nnt_profile_entry {
    const char *layer;
    const char *op; /* For people: ops and their names change between versions. */
    nnt_profile_phase phase;
    uint64_t calls;
    double seconds;
    double flops;         /* Of its products, by the textbook's count; 0 if it has none. */
    uint64_t moved_bytes; /* Of its operands, each read or written once. */
} nnt_profile_entry;

typedef struct nnt_profile_info {
    uint64_t steps; /* Measured. The first after each start is not, unless it is the only one. */
    double seconds; /* Of those steps, which is a little more than that of the entries. */
    size_t n_entries;
    nnt_profile_entry **entries;
} nnt_profile_info;

NNT_END_C

#endif
