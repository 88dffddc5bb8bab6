/* Lowers the nodes that some of a network's values depend on. */
#pragma once

#include "engine/network/import.h"

/* Where the samples lie in a value: along `axis`, each in runs of `run` positions. */
typedef struct {
    size_t axis;
    size_t run; /* 0 if the value is the same for every batch. */
} nnt_batch_place;

typedef struct {
    const nnt_network *network;
    const nnt_value *inputs; /* One for each of the network's: a tensor, or known. */
    const size_t *wanted;    /* Places in the network's values. */
    size_t n_wanted;
    nnt_value *outputs; /* Gets a tensor for each of those, or NULL for one that is empty. */

    /* If not NULL, gets the shape of each of the network's values. */
    nnt_shape *shapes;

    /* To run a network at a batch other than the one that its constants hold: that batch, and the
     * `shapes` of a job at it. */
    size_t exported_batch;
    const nnt_shape *exported_shapes;
    nnt_batch_place *places; /* Gets one for each output. */
} nnt_import_job;

/* A mistake in the model fails the graph. */
void nnt_import_network(nnt_lowering *at, const nnt_import_job *job);

/* Fails, listing them all, if `wanted` depends on operators that are in no table. */
int nnt_import_check_operators(const nnt_network *network, const size_t *wanted, size_t n_wanted,
                               nnt_error *err);
