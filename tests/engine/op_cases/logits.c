/* Gradient cases for cross-entropy on class numbers. */
#include "tests/engine/op_cases/cases.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/class_scores.h"
#include "engine/ops/matmul.h"

enum {
    ROWS = 3,
    COLUMNS = 4
};

/* Two tiles. The variant puts the label in the first, the second or neither. */
static nnt_tensor *scores(case_builder *b, const nnt_op_def *op)
{
    nnt_type type = nnt_type_of_floats(NNT_SHAPE(ROWS, 1));
    nnt_tensor *labels = nnt_emit_fill(b->graph, &type, (float)(b->variant * COLUMNS + 1));
    nnt_class_scores_attrs attrs = {0};
    nnt_tensor *x = case_variable(b, NNT_SHAPE(ROWS, COLUMNS));
    nnt_tensor *sums = NNT_EMIT(b->graph, op, &attrs, x, labels, NULL, NULL);

    attrs = (nnt_class_scores_attrs){.first = COLUMNS, .forgets = true};
    x = nnt_emit_matmul(b->graph, x, case_variable(b, NNT_SHAPE(COLUMNS, COLUMNS)), NULL);
    return NNT_EMIT(b->graph, op, &attrs, x, labels, sums, nnt_tensor_sibling(sums, 1));
}

static nnt_tensor *loss(case_builder *b, const nnt_op_def *op)
{
    nnt_tensor *sums = case_variable(b, NNT_SHAPE(ROWS, 2));
    return NNT_EMIT(b->graph, op, &(size_t){5}, sums, case_positive(b, NNT_SHAPE(ROWS, 1), false));
}

const op_case logits_cases[] = {
    {&nnt_op_class_scores, scores, 3},
    {&nnt_op_class_loss, loss, 1},
    {0},
};
