/* Walks the op table and checks every gradient rule against central differences. */
#include "tests/engine/harness.h"

#include "engine/ops/boundary.h"
#include "engine/ops/loss.h"
#include "tests/engine/op_cases/cases.h"

static const op_case *const tables[] = {general_cases,   logits_cases,   core_cases,
                                        tensor_cases,    image_cases,    attention_cases,
                                        recurrent_cases, training_cases, precision_cases};

static nnt_tensor *add_variable(case_builder *b, nnt_variable variable)
{
    NNT_AUTO_FREE char *name = nnt_format("operand %zu", b->variables.count);
    variable.name = name;
    return nnt_graph_variable(b->graph, nnt_variables_add(&b->variables, &variable));
}

nnt_tensor *case_variable(case_builder *b, nnt_shape shape)
{
    return add_variable(b, (nnt_variable){.type = nnt_type_of_floats(shape), .trained = true});
}

nnt_tensor *case_positive(case_builder *b, nnt_shape shape, bool trained)
{
    return add_variable(b, (nnt_variable){.type = nnt_type_of_floats(shape),
                                          .initializer = NNT_INIT_ONES,
                                          .trained = trained});
}

nnt_tensor *case_unary(case_builder *b, const nnt_op_def *op)
{
    return NNT_EMIT(b->graph, op, NULL, case_variable(b, NNT_SHAPE(2, 1, 3, 5)));
}

static void check_case(const op_case *c, size_t variant, bool plain)
{
    case_builder b = {.graph = nnt_graph_new(), .variant = variant};
    assert_non_null(b.graph);
    nnt_tensor *y = c->build(&b, c->op);
    nnt_tensor *target = case_positive(&b, y->type.shape, false);
    NNT_EMIT(b.graph, &nnt_op_report_loss, NULL, NNT_EMIT(b.graph, &nnt_op_mse, NULL, y, target));

    nnt_error err;
    NNT_AUTO(nnt_model) sgd = harness_model("[optimizer] type=sgd [in] type=input input_shape=1");
    NNT_AUTO(nnt_arena) arena = NULL;
    assert_ok(nnt_arena_new(&b.variables, NULL, NULL, &arena, &err), err);
    harness_randomize(arena, &b.variables);
    nnt_machine machine = {plain ? &nnt_kernels_ref : harness_kernels(), .arena = arena};
    nnt_compile_options options = {.optimizer = &sgd->optimizer, .plain = plain};
    NNT_AUTO(nnt_program) program = NULL;
    assert_ok(nnt_compile(b.graph, &options, &err), err);
    assert_ok(nnt_program_new(b.graph, plain, &machine, &program, &err), err);

    NNT_AUTO_FREE char *what = nnt_format("%s, variant %zu", c->op->name, variant);
    harness_check_gradients(what, program, arena, &b.variables, NULL);
    nnt_variables_clear(&b.variables);
}

/* Returns how many cases the op has. */
static size_t check_op(const nnt_op_def *op)
{
    size_t count = 0;
    for (size_t t = 0; t < NNT_COUNT(tables); t++) {
        for (const op_case *c = tables[t]; c->op; c++) {
            for (size_t variant = 0; c->op == op && variant < c->variants; variant++, count++) {
                check_case(c, variant, true);
                check_case(c, variant, false);
            }
        }
    }
    return count;
}

TEST(every_op_has_a_correct_gradient_or_is_marked_as_having_none)
{
    for (const nnt_op_def *const *op = nnt_op_table; *op; op++) {
        bool marked = (*op)->flags & NNT_OP_NO_GRADIENT;
        if (marked == ((*op)->build_grad != NULL))
            fail_msg("%s must have either a gradient rule or the mark", (*op)->name);
        if (!marked && check_op(*op) == 0)
            fail_msg("%s has no gradient case", (*op)->name);
    }
}

TEST(every_case_is_of_an_op_in_the_table)
{
    for (size_t t = 0; t < NNT_COUNT(tables); t++) {
        for (const op_case *c = tables[t]; c->op; c++) {
            const nnt_op_def *const *op = nnt_op_table;
            while (*op && *op != c->op)
                op++;
            if (!*op)
                fail_msg("%s is missing from the table", c->op->name);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_has_a_correct_gradient_or_is_marked_as_having_none),
        cmocka_unit_test(every_case_is_of_an_op_in_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
