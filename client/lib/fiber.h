/* Lets code that waits be suspended instead, so that each call is written once and serves both the
 * blocking API and an event loop. A fiber is a function with a stack of its own, which runs on the
 * thread that resumes it. All of the library's waiting for a daemon goes through nnt_wait(). */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "base/error.h"

#define NNT_NEVER ((double)INFINITY)

typedef struct nnt_fiber nnt_fiber;
typedef void nnt_fiber_fn(void *context);

/* What a suspended fiber waits for: poll() events on a descriptor, unless that is -1, or a time by
 * nnt_clock_seconds(). */
typedef struct {
    int fd;
    short events;
    double until_seconds;
} nnt_awaited;

/* `*interruption` is borrowed. Once it has a code, each of the fiber's waits fails with it. */
int nnt_fiber_new(nnt_fiber_fn *body, void *context, const nnt_error *interruption,
                  nnt_fiber **fiber, nnt_error *err);

/* The fiber must have returned, or never run. */
void nnt_fiber_free(nnt_fiber *fiber);

/* Runs it until it waits, or until it returns, which gives NULL. `is_ready` tells it whether the
 * events that it waited for came. */
const nnt_awaited *nnt_fiber_resume(nnt_fiber *fiber, bool is_ready);

/* The rest work both on a fiber and off one. */

/* Returns 1 if the events came, and 0 if the time or a signal came first. */
int nnt_wait(nnt_awaited awaited, nnt_error *err);

int nnt_sleep_ms(int duration_ms, nnt_error *err);

/* Fails if the running fiber has been interrupted. */
int nnt_check_interruption(nnt_error *err);

/* Calls the app's code on the thread's own stack, where it has all its room and calls block. */
void nnt_call_outside_fiber(nnt_fiber_fn *function, void *context);
