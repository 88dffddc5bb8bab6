/* nntd: the daemon that keeps models and trains them. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "daemon/manager.h"
#include "daemon/runner/runner.h"
#include "daemon/service.h"

enum {
    EXIT_USAGE = 2
};

/* Left alone, glibc gives each thread a heap, and keeps ever more of what is freed once it has
 * seen large blocks. Chunks stay below the threshold, so that each does not cost a mapping. */
static void keep_heap_small(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 512 << 10);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
}

static void report(const nnt_error *failure)
{
    nnt_log(NNT_LOG_ERROR, "%s", failure->message);
    nnt_manager_turn_clients_away(failure);
}

static int run(const nnt_config *config)
{
    if (config->show_version) {
        puts("nntd " NNT_VERSION);
        return EXIT_SUCCESS;
    }
    keep_heap_small();
    /* A vanished client or a file size limit must fail a write, not end the daemon. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    nnt_error err;
    if (nnt_service_run(config, &err) == 0)
        return EXIT_SUCCESS;
    report(&err);
    return EXIT_FAILURE;
}

int main(int argc, const char **argv)
{
    if (argc == 2 && strcmp(argv[1], NNT_RUNNER_ARGUMENT) == 0)
        return nnt_runner_main();

    __attribute__((cleanup(nnt_config_clear))) nnt_config config = {0};
    nnt_error err;
    int rc = nnt_config_read(&config, argc, argv, &err);
    if (rc == 0)
        return run(&config);
    report(&err);
    return rc == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
