/* Reads a state folder without the store's code, and so without repairing anything. */
#pragma once

#include <stdbool.h>

#include "tests/support/daemon.h"

/* All that users have stored, as lines of text, with a hash of every tensor and sample. It leaves
 * out times, and what an unfinished run has yet to promise. The daemon may be running. */
const char *inspect_contents(nnt_test_daemon *d);

/* Whether every run has ended, and its standing order knows. */
bool inspect_is_settled(nnt_test_daemon *d);

/* Names the first thing that is damaged, half-made or left over, or gives NULL. The daemon must
 * have stopped. */
const char *inspect_flaws(nnt_test_daemon *d);
