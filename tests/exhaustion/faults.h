/* Makes allocations or writes fail on request. A program that links faults.c has its malloc() and
 * its write() replaced, and so do the libraries that it loads, SQLite and the decoders among them.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

typedef enum {
    FAULT_NONE,
    FAULT_MEMORY, /* The heap, mappings and new threads. */
    FAULT_DISK,   /* Writes to files. */
} fault_kind;

typedef struct {
    _Atomic fault_kind kind;
    atomic_ulong seen; /* Chances to fail since it was armed. */
    atomic_ulong first;
    atomic_ulong last;
    atomic_bool spares_sqlite; /* Its allocations are then no chances. */
} fault_plan;

/* What this process follows. If the variable below names a file when the process starts, the plan
 * is in that file, so that a test can count and fail across a daemon and its runners. */
extern fault_plan *fault_own_plan;
#define FAULT_PLAN_VARIABLE "NNT_FAULT_PLAN"

/* Creates the file if need be, and maps it for good. Aborts on failure. */
fault_plan *fault_plan_map(const char *path);

/* Fails the `nth` chance, from 1, and with `lasting` all after it too. */
void fault_arm(fault_plan *plan, fault_kind kind, unsigned long nth, bool lasting);

/* Gives the number of chances that there were. */
unsigned long fault_disarm(fault_plan *plan);

/* How many blocks this process holds on the heap. Always 0 under a sanitizer, which finds leaks
 * by itself. */
long fault_live_blocks(void);
