/* Gradient cases for formulas, lines and resampling. Odd variants are channels last. */
#include "tests/engine/op_cases/cases.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/binary.h"
#include "engine/ops/formula.h"
#include "engine/ops/line.h"
#include "engine/ops/movement.h"
#include "engine/ops/resample.h"
#include "engine/ops/unary.h"

#define IMAGES NNT_SHAPE(2, 3, 2, 3)

static nnt_tensor *in_layout(case_builder *b, nnt_tensor *x)
{
    return nnt_emit_layout(b->graph, x, b->variant & 1 ? NNT_CHANNELS_LAST : NNT_ROW_MAJOR);
}

/* Whole numbers from -3 to 3, each moved a little, so that no case comes near a kink. */
static nnt_tensor *off_whole(case_builder *b, nnt_shape shape, float by)
{
    nnt_tensor *spread = nnt_emit_affine(b->graph, case_positive(b, shape, false), 5, -6);
    nnt_tensor *whole = nnt_emit_formula(b->graph, NNT_FORMULA_ROUND, spread, NULL, NULL);
    return nnt_emit_add(b->graph, whole,
                        nnt_emit_affine(b->graph, case_variable(b, shape), 0.1F, by));
}

static nnt_tensor *formula(case_builder *b, const nnt_op_def *op)
{
    (void)op;
    nnt_graph *graph = b->graph;
    nnt_formula kind = (nnt_formula)(b->variant / 2);
    bool positive = kind == NNT_FORMULA_EXP || kind == NNT_FORMULA_LOG ||
                    kind == NNT_FORMULA_NORM_ROOT || kind == NNT_FORMULA_POW;
    nnt_tensor *x = positive ? case_positive(b, IMAGES, true) : off_whole(b, IMAGES, 0.3F);
    x = in_layout(b, x);
    if (kind < NNT_FORMULA_POW)
        return nnt_emit_formula(graph, kind, x, NULL, NULL);
    if (kind == NNT_FORMULA_HARD_SIGMOID || kind == NNT_FORMULA_SCALED_ELU)
        return nnt_emit_formula(graph, kind, x, nnt_emit_scalar(graph, 0.6F),
                                nnt_emit_scalar(graph, 0.5F));

    nnt_tensor *near_one = nnt_emit_affine(graph, case_variable(b, NNT_SHAPE(3, 1, 1)), 0.04F, 1);
    if (kind < NNT_FORMULA_CLIP)
        return nnt_emit_formula(graph, kind, x, near_one, NULL);
    nnt_tensor *low = nnt_emit_affine(graph, case_variable(b, NNT_SHAPE(3)), 0.1F, -1);
    if (kind == NNT_FORMULA_CLIP)
        return nnt_emit_formula(graph, kind, x, low, near_one);
    nnt_tensor *condition = nnt_emit_formula(graph, NNT_FORMULA_LESS, x, near_one, NULL);
    return nnt_emit_formula(graph, kind, condition, x, low);
}

static const nnt_line_attrs lines[] = {
    {NNT_LINE_MAX, .axis = 1},
    {NNT_LINE_MIN, .axis = 3},
    {NNT_LINE_PRODUCT, .axis = 1},
    {NNT_LINE_RUNNING_SUM, .axis = 3},
    {NNT_LINE_RUNNING_SUM, .axis = 1, .reverse = true, .exclusive = true},
};

static nnt_tensor *line(case_builder *b, const nnt_op_def *op)
{
    return NNT_EMIT(b->graph, op, &lines[b->variant / 2], in_layout(b, case_variable(b, IMAGES)));
}

static const nnt_resample_attrs resamplings[] = {
    {3, 7, NNT_RESAMPLE_LINEAR, .lead = 0.5, .span = 3, .steps = 7, .shift = -0.5},
    {2, 5, NNT_RESAMPLE_FLOOR, .span = 2, .steps = 5},
    {1, 2, NNT_RESAMPLE_LINEAR, .span = 3, .steps = 2},
};

static nnt_tensor *resample(case_builder *b, const nnt_op_def *op)
{
    nnt_tensor *x = in_layout(b, case_variable(b, IMAGES));
    return NNT_EMIT(b->graph, op, &resamplings[b->variant / 2], x);
}

const op_case general_cases[] = {
    {&nnt_op_formula, formula, 2 * (size_t)NNT_FORMULA_FLOOR},
    {&nnt_op_line, line, 2 * NNT_COUNT(lines)},
    {&nnt_op_resample, resample, 2 * NNT_COUNT(resamplings)},
    {0},
};
