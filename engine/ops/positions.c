/* Makes the table of positions anew in each step, so that it holds no memory between steps. */
#include "engine/ops/positions.h"

#include <math.h>

static int positions_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = nnt_type_of_floats(*(const nnt_shape *)node->attrs);
    return 1;
}

/* Each row is the last one turned by a fixed angle, which is far cheaper than a sine. */
static void fill_column_pair(float *y, size_t width, size_t column, size_t first, size_t rows)
{
    double turn = pow(10000, -(double)column / (double)width);
    double turn_sine = sin(turn);
    double turn_cosine = cos(turn);
    double sine = sin((double)first * turn);
    double cosine = cos((double)first * turn);
    for (size_t row = first; row < first + rows; row++) {
        y[row * width + column] = (float)sine;
        if (column + 1 < width)
            y[row * width + column + 1] = (float)cosine;
        double next_sine = sine * turn_cosine + cosine * turn_sine;
        cosine = cosine * turn_cosine - sine * turn_sine;
        sine = next_sine;
    }
}

static void positions_rows(const nnt_call *call, size_t first, size_t rows)
{
    size_t width = nnt_shape_last(call->attrs);
    for (size_t column = 0; column < width; column += 2)
        fill_column_pair(nnt_out(call, 0), width, column, first, rows);
}

static void positions_run(const nnt_call *call)
{
    size_t width = nnt_shape_last(call->attrs);
    nnt_call_rows(call, nnt_shape_count(call->attrs) / width, width, positions_rows);
}

const nnt_op_def nnt_op_positions = {
    .name = "positions",
    .attrs_bytes = sizeof(nnt_shape),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = positions_infer,
    .run = positions_run,
};
