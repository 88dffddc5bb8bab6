/* A seeded permutation that is computed on the fly, so its memory does not grow with the data. */
#pragma once

#include <stdint.h>

/* The sample at `position` in the order that `key` gives to `count` samples. Stored runs resume
 * through it, so its results must never change. */
uint64_t nnt_shuffle(uint64_t key, uint64_t count, uint64_t position);
