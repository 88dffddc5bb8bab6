/* Measures the most arithmetic that some threads can do in the instruction set that a runner would
 * select, and prints it as JSON. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/parse.h"
#include "engine/kernels/kernels.h"
#include "tests/bench/peak_loop.h"

enum {
    TRIALS = 12,
    TASKS_PER_THREAD = 200,
    ROUNDS_PER_TASK = 100000,
};

/* Weak, since a build has only those of its architecture. */
extern const bench_peak_loop bench_peak_loop_avx2 __attribute__((weak));
extern const bench_peak_loop bench_peak_loop_avx512 __attribute__((weak));
extern const bench_peak_loop bench_peak_loop_neon __attribute__((weak));

static const bench_peak_loop *find_loop(const char *isa)
{
    static const struct {
        const char *isa;
        const bench_peak_loop *loop;
    } loops[] = {
        {"avx2", &bench_peak_loop_avx2},
        {"avx512", &bench_peak_loop_avx512},
        {"neon", &bench_peak_loop_neon},
    };
    for (size_t i = 0; i < NNT_COUNT(loops); i++) {
        if (strcmp(loops[i].isa, isa) == 0)
            return loops[i].loop;
    }
    return NULL;
}

static void run_task(void *context, size_t task, size_t thread)
{
    (void)task;
    (void)thread;
    const bench_peak_loop *loop = context;
    loop->run(ROUNDS_PER_TASK);
}

/* The best of several trials, since anything else on the machine can only lower it. */
static double gflop_per_second(nnt_pool *pool, bench_peak_loop loop)
{
    size_t tasks = TASKS_PER_THREAD * nnt_pool_threads(pool);
    double seconds = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        double started = nnt_clock_seconds();
        nnt_pool_run(pool, tasks, run_task, &loop);
        seconds = fmin(seconds, nnt_clock_seconds() - started);
    }
    return (double)(tasks * loop.flops_per_round) * ROUNDS_PER_TASK / seconds / 1e9;
}

static int report(size_t threads, nnt_error *err)
{
    const nnt_kernels *kernels;
    NNT_TRY(nnt_kernels_select(&kernels, err));
    NNT_AUTO(nnt_pool) pool = NULL;
    NNT_TRY(nnt_pool_new(threads, &pool, err));
    const bench_peak_loop *loop = find_loop(kernels->name);
    printf("{\"kernels\": \"%s\", \"gflop_per_second\": ", kernels->name);
    if (loop)
        printf("%.1f}\n", gflop_per_second(pool, *loop));
    else
        puts("null}");
    return 0;
}

int main(int argc, char **argv)
{
    uint64_t threads;
    if (argc != 2 || !nnt_parse_u64(argv[1], &threads) || threads == 0) {
        fputs("usage: bench_peak THREADS\n", stderr);
        return 2;
    }
    nnt_error err;
    if (report(threads, &err) == 0)
        return 0;
    fprintf(stderr, "bench_peak: %s\n", err.message);
    return 1;
}
