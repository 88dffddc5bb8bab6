/* Damages a daemon's files, as failing flash would. */
#pragma once

#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

const char *state_file(nnt_test_daemon *d, const char *name);

void flip_bit(const char *path, uint64_t offset, unsigned bit);

/* Restarts the daemon. In between, it changes one bit wherever the database file has the first
 * bytes of the value that `query` selects. */
void damage_value(nnt_test_daemon *d, const char *query);

/* The same for the first chunk of a checkpoint. */
void damage_checkpoint(nnt_test_daemon *d, const char *id);

/* Runs a shell's command line in the scratch folder, and gives its output. */
const char *shell(nnt_test_daemon *d, const char *line);
