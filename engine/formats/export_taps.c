/* Describes the ops that pick or interpolate along one axis. */
#include "engine/formats/export_taps.h"

#include "engine/ops/loss_weights.h"
#include "engine/ops/movement.h"
#include "engine/ops/resample.h"
#include "engine/ops/stretch.h"

static nnt_resample_attrs as_resample(const nnt_node *node)
{
    if (node->op == &nnt_op_resample)
        return *(const nnt_resample_attrs *)node->attrs;
    const nnt_stretch_attrs *stretch = node->attrs;
    return (nnt_resample_attrs){
        .axis = stretch->axis,
        .method = stretch->linear ? NNT_RESAMPLE_LINEAR : NNT_RESAMPLE_FLOOR,
        .lead = 0.5,
        .span = 1,
        .steps = (double)stretch->factor,
        .shift = stretch->linear ? -0.5 : 0,
    };
}

static size_t axis_of(const nnt_node *node)
{
    if (node->op == &nnt_op_cycle)
        return 0;
    return node->op == &nnt_op_channel_shuffle ? 1 : as_resample(node).axis;
}

/* Where output `i` of the axis is read, among so many inputs. */
static nnt_resample_tap tap_of(const nnt_node *node, size_t inputs, size_t i)
{
    if (node->op == &nnt_op_cycle)
        return (nnt_resample_tap){.index = i % inputs};
    if (node->op == &nnt_op_channel_shuffle) {
        size_t groups = *(const size_t *)node->attrs;
        return (nnt_resample_tap){.index = i % groups * (inputs / groups) + i / groups};
    }
    nnt_resample_attrs resample = as_resample(node);
    return nnt_resample_tap_of(&resample, inputs, i);
}

bool nnt_taps_of(const nnt_node *node, nnt_region *region, nnt_taps *out)
{
    size_t axis = axis_of(node);
    size_t length = node->outputs[0]->type.shape.dims[axis];
    size_t *near = nnt_region_alloc(region, length, sizeof *near);
    size_t *far = nnt_region_alloc(region, length, sizeof *far);
    float *leans = nnt_region_alloc(region, length, sizeof *leans);
    if (!near || !far || !leans)
        return false;
    bool leaning = false;
    for (size_t i = 0; i < length; i++) {
        nnt_resample_tap tap = tap_of(node, nnt_input_shape(node, 0)->dims[axis], i);
        near[i] = tap.index;
        far[i] = tap.index + (tap.lean != 0);
        leans[i] = tap.lean;
        leaning |= tap.lean != 0;
    }
    *out = (nnt_taps){axis, length, near, far, leaning ? leans : NULL};
    return true;
}

nnt_shape nnt_taps_spread(const nnt_taps *taps, size_t axis, size_t rank)
{
    nnt_shape spread = NNT_SHAPE(taps->length, 1, 1, 1, 1, 1);
    spread.rank = rank - axis;
    return spread;
}
