/* Describes runs, finished or under way. */
#pragma once

#include "client/nntctl/command.h"
#include "client/nntctl/json.h"
#include "client/nntctl/text.h"

/* Without the epochs, which a list lacks. `item` is an nnt_run_info. */
json_t *ctl_listed_run_json(const void *item);
json_t *ctl_run_json(const nnt_run_info *run);

/* null for NULL. */
json_t *ctl_verdict_json(const nnt_verdict_info *verdict);

/* Prints the decision and the scores behind it, as fields. Says nothing of NULL. */
void ctl_say_verdict(const nnt_verdict_info *verdict);

/* Says which limit ended the run, if one did, and its verdict, if it has one. */
void ctl_say_conclusion(const nnt_run_info *run);

/* Prints a line for each finished epoch from index `first` on. */
void ctl_say_epochs(const nnt_run_info *run, size_t first);
void ctl_say_test_score(const nnt_run_info *run);

/* Says nothing of a run that has not swapped. */
void ctl_say_swap(const nnt_run_info *run);

ctl_phrase ctl_best_epoch(const nnt_run_info *run); /* epoch 3, checkpoint 12 */

/* Tells of the files that a run has, but that nobody is waiting to write. */
void ctl_note_unwritten_files(const nnt_run_info *run);

/* Says how the run stands, and fails with the reason if it failed or was cancelled. */
int ctl_report_outcome(const ctl_call *call, const nnt_run_info *run, nnt_error *err);

typedef enum {
    CTL_SHOW_PROGRESS,
    CTL_SHOW_OUTCOME_ONLY
} ctl_follow_style;

/* Waits for the run to end, or for Ctrl-C, and then reports, and writes the run's files. */
int ctl_follow_run(const ctl_call *call, uint64_t id, ctl_follow_style style, nnt_error *err);
