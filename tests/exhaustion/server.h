/* A daemon that can be made to fail, with small models and files to call it on. */
#pragma once

#include <nnt/nnt.h>

#include "tests/exhaustion/sweep.h"
#include "tests/support/daemon.h"

#define SEEDED "seed=1", "threads=2"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a variable. */
#define RESULT(type, name) __attribute__((cleanup(free_result))) type *name = NULL
#define TENSOR(name) __attribute__((cleanup(nnt_tensor_clear))) nnt_tensor name = {0}

extern nnt_test_daemon *server;
extern fault_plan *server_plan; /* Which its runners follow as well. */

/* A cmocka fixture for a group. */
int calls_setup(void **state);
int calls_teardown(void **state);

extern nnt_client *nnt;
extern uint64_t ended_run; /* Of the model "base". */

/* They suit the model "m" and the dataset "d". */
extern const nnt_tensor sample, label, samples, labels;

/* All that the daemon holds. In the second, "m" has a large frozen layer. */
extern const subject daemon_state, big_model_state;

void free_result(void *address);
void note_tensor(const nnt_tensor *tensor);

/* Waits for the run's end, and notes its loss. */
int train_model(const char *model, nnt_options options, uint64_t *id, nnt_error *err);
