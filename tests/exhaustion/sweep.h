/* Runs an operation again and again, with a shortage that starts a little later each time.
 *
 * Each time it must either give the result that it gives undisturbed, or fail with a message that
 * names the shortage. What it works on must be as it was before or as it is after a success, and
 * if it is as before, another try must succeed. In the end no more memory or descriptors may be
 * held than at the start.
 *
 * A full sweep fails each point alone. The shortage also lasts from each write, and from one
 * allocation in 8. An operation with over 1000 points is tried again after one point in 8.
 *
 * NNT_SWEEP_POINTS is the most points to try for each operation, or "all". NNT_SWEEP_SEED chooses
 * among them, NNT_SWEEP_ONLY is a shell pattern for the names of operations, and NNT_SWEEP_AREA a
 * part of the names of shortages. NNT_SWEEP_VERBOSE prints each operation's points and time. */
#pragma once

#include "tests/exhaustion/faults.h"
#include "tests/support/test.h"

typedef struct {
    const char *name;
    int (*run)(const void *argument, nnt_error *err); /* It notes its results. */
    const void *argument;
} operation;

/* What operations work on. Either may be NULL. They run without any shortage. */
typedef struct {
    void (*reset)(const void *argument);
    void (*note_state)(void);
} subject;

typedef struct {
    const char *name;
    const char *symptom; /* An extended shell pattern that each message must match. */
    int code;            /* That of each failure, or 0 for any. */
    fault_kind kind;
    fault_plan *plan;                /* If NULL, descriptors run out instead, */
    int process;                     /* in this process, or with 0 in our own. */
    unsigned long spare_descriptors; /* So many are always left. */
    unsigned long most_points;       /* Unless 0, it limits even a full sweep of an operation. */
    const char *leaking;             /* A pattern for operations in which a library leaks. */
    unsigned long injected, complaints;
} shortage;

shortage memory_shortage(const char *name, fault_plan *plan);
shortage disk_shortage(const char *name, fault_plan *plan);
shortage descriptor_shortage(const char *name, int process);

/* These add to the digest by which results and states are compared. */
void note(const void *data, size_t size_bytes);
void note_text(const char *text);
void note_number(double number);

/* Tries about `share` points in all, unless the environment says otherwise, and prints whatever
 * goes wrong. */
void sweep(shortage *lack, const subject *target, const operation *operations, size_t count,
           unsigned long share);

/* Prints how many failures were injected, and fails the running test if anything went wrong. */
void sweep_conclude(const shortage *lack);
