/* Builds the disk that a power cut would leave. */
#pragma once

#include "tests/crash/history.h"

enum {
    CUT_LOSES_ALL, /* Of what was not synced. */
    CUT_LOSES_NOTHING,
    CUT_FIRST_SEED, /* From here on, a number seeds which changes are kept, lost or torn. */
};

/* Fills the empty folder `disk` as a cut at that moment leaves it. */
void cut_power(const history *h, size_t moment, unsigned luck, const char *disk);
