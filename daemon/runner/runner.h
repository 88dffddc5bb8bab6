/* The runner: the process that nntd starts from its own binary for each job. */
#pragma once

/* The only argument that a runner is started with. */
#define NNT_RUNNER_ARGUMENT "--runner"

enum {
    NNT_RUNNER_CHANNEL_FD = 3
};

/* Does the job that arrives on the channel, as proto/runner.proto says, and returns the process's
 * exit status. It ignores SIGINT and SIGTERM, which are the daemon's to act on, and is killed when
 * the thread that started it ends. */
int nnt_runner_main(void);
