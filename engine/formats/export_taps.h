/* Describes the ops that pick or interpolate along one axis, which exporters turn into gathers. */
#pragma once

#include "base/region.h"
#include "engine/ops/op.h"

/* Along `axis`, output i is x[near[i]] + leans[i] (x[far[i]] - x[near[i]]). */
typedef struct {
    size_t axis;
    size_t length;
    size_t *near, *far;
    float *leans; /* NULL if all are 0. */
} nnt_taps;

/* For a node that is a resample, stretch, cycle or channel shuffle. False if memory is out. */
bool nnt_taps_of(const nnt_node *node, nnt_region *region, nnt_taps *out);

/* The shape in which `leans` broadcasts along an axis. */
nnt_shape nnt_taps_spread(const nnt_taps *taps, size_t axis, size_t rank);
