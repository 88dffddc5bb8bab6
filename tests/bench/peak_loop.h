/* A loop of nothing but multiply-adds. There is one for each instruction set. */
#pragma once

#include <stddef.h>

typedef struct {
    size_t flops_per_round;
    /* Returns what it computed, so that the compiler must compute it. */
    float (*run)(size_t rounds);
} bench_peak_loop;
