/* Makes a thread of idle priority offer its core to others several times a millisecond.
 *
 * Linux lets a waking thread take the core from an idle one at once only within one session or
 * cgroup. Otherwise it may wait for the next timer tick, 4 ms on many kernels, however low our
 * priority is. A kernel's task can be as long as that, so a timer signal does the yielding. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <time.h>

/* For one thread, and at a fixed address. Zero-initialise it. */
typedef struct {
    timer_t timer;
    pid_t thread; /* Whom the timer signals, or 0 while there is none. */
    volatile sig_atomic_t computing;
    volatile sig_atomic_t armed;
} nnt_courtesy;

/* Whether the calling thread has idle priority. If so, this takes over SIGRTMIN. */
bool nnt_courtesy_is_due(void);

/* Around computation. One more signal may follow, and interrupt a system call. */
void nnt_courtesy_begin(nnt_courtesy *courtesy);
void nnt_courtesy_end(nnt_courtesy *courtesy);

void nnt_courtesy_clear(nnt_courtesy *courtesy);
