/* Fits a runner to its budget, which covers the whole process: the arena gets what is left after
 * code, stacks and buffers. */
#pragma once

#include "daemon/runner/task.h"

typedef struct {
    nnt_fit *fit;           /* Its `homes` is NULL if the job cannot fit. */
    uint64_t process_bytes; /* All but the arena. */
    char *swap_dir;
} nnt_memory;

int nnt_memory_fit(const Nnt__Pb__Job *job, const nnt_model *model,
                   const nnt_session_options *options, nnt_memory *memory, nnt_error *err);
void nnt_memory_clear(nnt_memory *memory);

/* The most that the runner will have resident, and the least budget that would do. */
uint64_t nnt_memory_peak_bytes(const nnt_memory *memory);
uint64_t nnt_memory_least_bytes(const nnt_memory *memory);

uint64_t nnt_swap_file_bytes(const nnt_fit *fit);

/* Tells the daemon those two, and fails, naming the second, if the job cannot fit. */
int nnt_memory_announce(const nnt_memory *memory, const Nnt__Pb__Job *job, nnt_runner_link *link,
                        nnt_error *err);

/* Returns whether the job swaps to a folder that is itself in memory, and if so, says so. */
bool nnt_memory_warning(const nnt_memory *memory, nnt_error *warning);

/* The PLAN job, which needs no session. */
int nnt_runner_plan(const nnt_memory *memory, nnt_runner_link *link, nnt_error *err);

/* Inference requests and answers are about this large, unless one sample is larger. */
enum {
    NNT_SERVED_BYTES = 1 << 20
};
