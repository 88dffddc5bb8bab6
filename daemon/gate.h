/* Decides whether a background run's result replaces the current weights. It is a pure function. */
#pragma once

#include "storage/runs.h"

typedef struct {
    bool by_accuracy; /* Otherwise only the loss counts. */
    bool has_guard;
} nnt_gate_rules;

/* Sets `promoted`, and a static `reason`, from the verdict's two trials. */
void nnt_gate_decide(nnt_stored_verdict *verdict, nnt_gate_rules rules);
