/* Reads constants in the order that a TFLite file wants, a block at a time. */
#include "engine/formats/tflite/graph.h"

#include <string.h>

#include "base/checked.h"

enum {
    ELEMENT_BYTES = 4,
    RUN_ELEMENTS = 4096,
    /* Each block of a transposed weight costs a pass over all of it, since a swapped variable is
     * only quick to read in order. */
    BLOCK_ELEMENTS = 1 << 18,
};

nnt_tfl_view nnt_tfl_view_in_order(nnt_tfl_view source, nnt_shape shape)
{
    source.shape = shape;
    for (size_t axis = 0; axis < NNT_MAX_RANK; axis++)
        source.axes[axis] = axis;
    return source;
}

bool nnt_tfl_view_is_in_order(const nnt_tfl_view *view)
{
    for (size_t axis = 0; axis < view->shape.rank; axis++) {
        if (view->axes[axis] != axis)
            return false;
    }
    return true;
}

bool nnt_tfl_view_equal(const nnt_tfl_view *a, const nnt_tfl_view *b)
{
    return a->variable == b->variable && a->memory == b->memory && a->first == b->first &&
           nnt_shape_equal(&a->shape, &b->shape) &&
           memcmp(a->axes, b->axes, a->shape.rank * sizeof *a->axes) == 0;
}

nnt_shape nnt_tfl_shape_transposed(const nnt_shape *shape, const size_t *axes)
{
    nnt_shape result = {.rank = shape->rank};
    for (size_t axis = 0; axis < shape->rank; axis++)
        result.dims[axis] = shape->dims[axes[axis]];
    return result;
}

static void read_source(nnt_arena *arena, const nnt_tfl_view *view, size_t first, size_t count,
                        void *out)
{
    first += view->first;
    if (view->variable)
        nnt_arena_read(arena, view->variable, first, count, out);
    else
        memcpy(out, (const char *)view->memory + first * ELEMENT_BYTES, count * ELEMENT_BYTES);
}

/* Follows the source's elements in order, knowing where each goes. */
typedef struct {
    const nnt_shape *shape;
    size_t steps[NNT_MAX_RANK];
    size_t position[NNT_MAX_RANK];
    size_t target;
} cursor;

static cursor cursor_of(const nnt_tfl_view *view)
{
    cursor at = {.shape = &view->shape};
    size_t step = 1;
    for (size_t axis = view->shape.rank; axis-- > 0;) {
        at.steps[view->axes[axis]] = step;
        step *= view->shape.dims[view->axes[axis]];
    }
    return at;
}

static void advance(cursor *at)
{
    for (size_t axis = at->shape->rank; axis-- > 0;) {
        at->target += at->steps[axis];
        if (++at->position[axis] < at->shape->dims[axis])
            return;
        at->target -= at->position[axis] * at->steps[axis];
        at->position[axis] = 0;
    }
}

void nnt_tfl_view_read(nnt_arena *arena, const nnt_tfl_view *view, size_t first, size_t count,
                       void *out)
{
    if (nnt_tfl_view_is_in_order(view)) {
        read_source(arena, view, first, count, out);
        return;
    }
    cursor at = cursor_of(view);
    size_t total = nnt_shape_count(&view->shape);
    float run[RUN_ELEMENTS];
    for (size_t done = 0; done < total; done += RUN_ELEMENTS) {
        size_t length = nnt_min(RUN_ELEMENTS, total - done);
        read_source(arena, view, done, length, run);
        for (size_t i = 0; i < length; i++, advance(&at)) {
            if (at.target >= first && at.target < first + count)
                memcpy((char *)out + (at.target - first) * ELEMENT_BYTES, &run[i], ELEMENT_BYTES);
        }
    }
}

static int write_in_runs(const nnt_writer *writer, const float *block, size_t count, nnt_error *err)
{
    for (size_t done = 0; done < count; done += RUN_ELEMENTS) {
        size_t length = nnt_min(RUN_ELEMENTS, count - done);
        NNT_TRY(nnt_write(writer, block + done, length * ELEMENT_BYTES, err));
    }
    return 0;
}

int nnt_tfl_view_write(nnt_arena *arena, const nnt_tfl_view *view, const nnt_writer *writer,
                       nnt_error *err)
{
    size_t total = nnt_shape_count(&view->shape);
    /* The largest weights take larger blocks, to bound the passes. */
    size_t room = nnt_tfl_view_is_in_order(view) ? RUN_ELEMENTS
                                                 : nnt_max(BLOCK_ELEMENTS, nnt_div_up(total, 16));
    NNT_AUTO_FREE float *block = nnt_malloc(nnt_min(room, total) * ELEMENT_BYTES);
    if (!block)
        return nnt_fail_memory(err);
    for (size_t first = 0; first < total; first += room) {
        size_t count = nnt_min(room, total - first);
        nnt_tfl_view_read(arena, view, first, count, block);
        NNT_TRY(write_in_runs(writer, block, count, err));
    }
    return 0;
}
