/* A fixture: a daemon with a small model "m", a client of it and a loop. */
#pragma once

#include "tests/client/fixture.h"

#define ENDLESS "data=random:5000", "steps=2000000000", "threads=1", "batch_size=1"

enum {
    INPUTS = 6,
    OUTPUTS = 3,
};

extern nnt_test_daemon *server;
extern nnt_client *nnt;
extern nnt_loop *loop;
extern nnt_error err;

int served_setup(void **state);
int served_teardown(void **state);

#define SERVED(test) cmocka_unit_test_setup_teardown(test, served_setup, served_teardown)

/* Stops the daemon with SIGSTOP, and returns once it has. */
void freeze_daemon(void);
void thaw_daemon(void);

/* What record_outcome(), an nnt_done_callback, has been told. */
typedef struct {
    int times;
    nnt_error failure;
} outcome;

void record_outcome(void *context, const nnt_error *failure);

/* Waits for the loop's descriptor, which must become readable, and dispatches. */
void dispatch_once(void);
void dispatch_all(void);

/* Dispatches, and again for as long as the descriptor is readable. */
void dispatch_what_is_ready(void);

nnt_tensor sample_of(const float *values);
