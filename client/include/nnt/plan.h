/* What training would need. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_PLAN_H
#define NNT_PLAN_H

#include <nnt/client.h>

NNT_BEGIN_C

typedef enum nnt_plan_action {
    NNT_PLAN_RECOMPUTE = 1,
    NNT_PLAN_SWAP = 2,
} nnt_plan_action;

/* "recompute" or "swap". */
const char *nnt_plan_action_string(nnt_plan_action action);

/* A tensor that is not simply kept. */
typedef struct nnt_plan_choice_info {
    nnt_plan_action action;
    const char *layer; /* Or a variable's name. */
    const char *op;    /* Empty for a variable. */
    uint64_t size_bytes;
} nnt_plan_choice_info;

typedef enum nnt_plan_block_kind {
    NNT_PLAN_BLOCK_ACTIVATION = 1,
    NNT_PLAN_BLOCK_SCRATCH = 2,
    NNT_PLAN_BLOCK_VARIABLE = 3, /* Read from swap. */
    NNT_PLAN_BLOCK_RECOMPUTED = 4,
    NNT_PLAN_BLOCK_SWAPPED_IN = 5,
} nnt_plan_block_kind;

/* "activation", "scratch", "variable", "recomputed" or "swapped_in". */
const char *nnt_plan_block_kind_string(nnt_plan_block_kind kind);

/* A part of the workspace, in use from moment `first` to moment `last`, both included. */
typedef struct nnt_plan_block_info {
    nnt_plan_block_kind kind;
    const char *layer;
    uint64_t offset;
    uint64_t size_bytes;
    uint32_t first;
    uint32_t last;
} nnt_plan_block_info;

typedef struct nnt_plan_info {
    uint64_t budget_bytes;           /* As asked for, or 0. */
    uint64_t memory_bytes;           /* The most that a run would have resident. */
    uint64_t min_memory_bytes;       /* The least budget that works. */
    uint64_t unlimited_memory_bytes; /* memory_bytes without any limit. */
    uint64_t arena_bytes;
    uint64_t live_peak_bytes; /* The most of the arena that is in use at once. */
    /* By kind, wherever they are kept, at the peak of a step without any limit. */
    uint64_t weight_bytes;
    uint64_t optimizer_state_bytes;
    uint64_t activation_bytes; /* With gradients. */
    uint64_t scratch_bytes;
    uint64_t process_bytes; /* Code, stacks and buffers outside the arena. */
    uint32_t batch_size;
    uint32_t part_size; /* Samples computed at once; below batch_size if the batch is split. */
    uint64_t swap_write_bytes_per_step;
    uint64_t swap_read_bytes_per_step;
    double slowdown; /* The estimated step time over that without any limit. */
    size_t n_choices;
    nnt_plan_choice_info **choices;
    uint64_t resident_variable_bytes; /* The arena is these, and then the workspace. */
    uint32_t moments;                 /* The ops of a step. */
    size_t n_blocks;
    nnt_plan_block_info **blocks;
    size_t n_warnings;
    const char **warnings;
} nnt_plan_info;

/* Tells what training would need, without training. Takes memory, threads and settings, as in
 * nnt_train(). */
int nnt_plan(nnt_client *client, const char *model, nnt_options options, nnt_plan_info **plan,
             nnt_error *err);

NNT_END_C

#endif
