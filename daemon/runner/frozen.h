/* Streams the frozen weights that a budget forces out from a file that the daemon keeps, so that
 * they are written once and not by every runner. Without the file, they are simply swapped. */
#pragma once

#include "daemon/runner/task.h"

/* Before anything is loaded: takes the weights from the file, if there is an intact one. */
int nnt_task_open_frozen(nnt_task *task, nnt_error *err);

/* Whether that gave the variable its values. */
bool nnt_task_has_streamed(const nnt_task *task, const nnt_variable *variable);

/* Around the loading of a checkpoint: these write the file if it is wanted and missing. `*fd` is
 * the caller's to close, and stays -1 otherwise. */
int nnt_task_draft_frozen(nnt_task *task, int *fd, nnt_error *err);
int nnt_task_keep_frozen(nnt_task *task, int fd, nnt_error *err);

/* The most that loading the checkpoint writes to flash. */
uint64_t nnt_task_load_bytes(const nnt_task *task);
