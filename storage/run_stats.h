/* The columns of a run's figures, for runs.c. */
#pragma once

#include "storage/internal.h"

/* In a transaction. */
int nnt_store_run_write_verdict(nnt_store *store, uint64_t run, const nnt_stored_verdict *verdict,
                                nnt_error *err);

/* The columns of `verdicts` that nnt_row_verdict() takes. */
#define NNT_VERDICT_COLUMNS                                                                        \
    "promoted, explanation, result, result_valid_loss, result_valid_accuracy,"                     \
    " result_valid_samples, result_guard_loss, result_guard_accuracy, result_guard_samples,"       \
    " previous, previous_valid_loss, previous_valid_accuracy, previous_valid_samples,"             \
    " previous_guard_loss, previous_guard_accuracy, previous_guard_samples"

nnt_stored_verdict nnt_row_verdict(nnt_row *row);
