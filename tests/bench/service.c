/* Measures what the service costs its clients and its neighbours, and sets each figure beside its
 * target. The figures mean something only on a quiet machine. */
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "tests/bench/rig.h"

static const struct {
    const char *name;
    int (*run)(bool *missed, nnt_error *err);
} parts[] = {
    {"latency", bench_latency},
    {"foreground", bench_foreground},
};

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    bool missed = false;
    bool has_run = false;
    for (size_t i = 0; i < NNT_COUNT(parts) && argc <= 2; i++) {
        if (argc == 2 && strcmp(argv[1], parts[i].name) != 0)
            continue;
        has_run = true;
        nnt_error err;
        if (parts[i].run(&missed, &err) < 0) {
            fprintf(stderr, "bench_service: %s: %s\n", parts[i].name, err.message);
            missed = true;
        }
    }
    if (has_run)
        return missed;
    fputs("usage: bench_service [latency|foreground]\n", stderr);
    return 2;
}
