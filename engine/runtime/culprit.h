/* Finds the op that made the NaN or infinity which spoils a step. Many such values are harmless: a
 * mask's vanish in a softmax, and an overflow under loss scaling only repeats the step. So each
 * tensor that holds one remembers where it came from, and only one that reaches the loss or a
 * variable counts. */
#pragma once

#include "engine/runtime/contents.h"
#include "engine/runtime/program.h"

typedef struct {
    nnt_flaw flaw;   /* NNT_FINITE if there is no culprit. */
    nnt_phase phase; /* Input, forward, backward or update. */
    const char *op;
    const char *layer;            /* Borrowed from the model. */
    const nnt_variable *variable; /* That the op works for, or NULL. */
    size_t slot;                  /* These two are for an input. */
    uint64_t position;
} nnt_culprit;

/* Zero-initialise it to start. The variables must be finite, apart from masks. */
typedef struct {
    nnt_culprit found; /* It stands only if the step fails, since an overflow may be cured. */
    struct nnt_taint *taints;
} nnt_inquest;

void nnt_inquest_clear(nnt_inquest *inquest);

/* Its context is an nnt_inquest. It ends the step with -ERANGE once it has the culprit. */
nnt_observer nnt_inquest_observe;

/* Whether the variable holds infinities on purpose. */
bool nnt_variable_is_mask(const nnt_variable *variable);
