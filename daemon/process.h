/* A runner process: a child made from the daemon's own binary. */
#pragma once

#include <uv.h>

#include "base/error.h"

typedef struct nnt_process nnt_process;

/* Called once it has been reaped, with how it ended in words. The process is then freed. */
typedef void nnt_process_exit_fn(void *owner, const char *how);

/* The runner inherits `files` on the descriptors that follow its channel's. `*channel_fd` is the
 * caller's end of that channel. */
int nnt_process_spawn(uv_loop_t *loop, const int *files, size_t n_files,
                      nnt_process_exit_fn *exited, void *owner, nnt_process **out, int *channel_fd,
                      nnt_error *err);

void nnt_process_kill(nnt_process *process);
