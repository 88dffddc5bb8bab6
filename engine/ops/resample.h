/* Gives one axis any new length. Whole factors are quicker through stretch.h. */
#pragma once

#include "engine/ops/op.h"

/* How a place between two elements is read. */
typedef enum {
    NNT_RESAMPLE_HALF_DOWN, /* The nearest element, and at a tie the one before. */
    NNT_RESAMPLE_HALF_UP,
    NNT_RESAMPLE_FLOOR,
    NNT_RESAMPLE_CEIL,
    NNT_RESAMPLE_LINEAR,
} nnt_resample_method;

/* Output i is read at (i + lead) span / steps + shift, clamped to the ends. The ratio is kept in
 * two parts, so that places which should be whole are. */
typedef struct {
    size_t axis;
    size_t length; /* Of the result. */
    nnt_resample_method method;
    double lead, span, steps, shift;
} nnt_resample_attrs;

/* (x) -> y, in any layout. */
extern const nnt_op_def nnt_op_resample;

/* (dy) -> dx. Its attributes have the length of dx. */
extern const nnt_op_def nnt_op_resample_grad;

/* Output i is (1 - lean) x[index] + lean x[index + 1]. The last element never leans. */
typedef struct {
    size_t index;
    float lean;
} nnt_resample_tap;

nnt_resample_tap nnt_resample_tap_of(const nnt_resample_attrs *attrs, size_t inputs, size_t i);
