/* Chains and norms with residuals: that they are made, and compute what their parts do. */
#include "tests/engine/harness.h"

#include "engine/ops/chain.h"
#include "engine/ops/layer_norm.h"

enum {
    BATCH = 3
};

/* Several spans, of which the last ends in part of a block. */
#define START                                                                                      \
    "[model] loss=mse [optimizer] type=sgd [in] type=input input_shape=1:173:5 "                   \
    "[x] type=fully_connected unit=37 "

static double run(nnt_session *session, nnt_mode mode)
{
    harness_source samples = harness_samples(nnt_session_model(session)->slots);
    nnt_step step = {.source = &samples.source, .learning_rate = 0.2};
    nnt_error err;
    assert_ok(nnt_session_run(session, mode, BATCH, &step, &err), err);
    return step.loss;
}

static size_t count_nodes(nnt_session *session, nnt_mode mode, const nnt_op_def *op)
{
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(session, mode, BATCH, &program, &err), err);
    const nnt_nodes *nodes = &nnt_program_graph(program)->nodes;
    size_t count = 0;
    for (size_t n = 0; n < nodes->count; n++)
        count += nodes->items[n]->op == op;
    return count;
}

/* Returns how many nodes of `op` the model's evaluation has. */
static size_t compare_with_plain(const char *text, const nnt_op_def *op)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    NNT_AUTO(nnt_session) fast = harness_session(model, false);
    NNT_AUTO(nnt_session) plain = harness_session(model, true);
    harness_randomize(nnt_session_machine(fast)->arena, &model->variables);
    harness_randomize(nnt_session_machine(plain)->arena, &model->variables);
    for (size_t i = 0; i < 3; i++)
        assert_close(run(fast, NNT_MODE_TRAIN), run(plain, NNT_MODE_TRAIN), 2e-5);
    assert_close(run(fast, NNT_MODE_EVAL), run(plain, NNT_MODE_EVAL), 2e-5);
    return count_nodes(fast, NNT_MODE_EVAL, op);
}

TEST(gelu_written_out_with_a_broadcast_gate_is_one_chain)
{
    const char *text = START "[gate] type=fully_connected unit=1 input_layers=in "
                             "[cube] type=pow exponent=3 input_layers=x "
                             "[inner] type=addition input_layers=cube,x activation=tanh "
                             "[y] type=multiply input_layers=inner,x "
                             "[z] type=multiply input_layers=y,gate";
    assert_int_equal(compare_with_plain(text, &nnt_op_chain), 1);
}

TEST(a_run_too_long_for_one_chain_becomes_two)
{
#define TWO(name)                                                                                  \
    "[" name "1] type=activation activation=tanh [" name "2] type=activation activation=swish "
    const char *text = START TWO("a") TWO("b") TWO("c") TWO("d") TWO("e") TWO("f") TWO("g");
    assert_int_equal(compare_with_plain(text, &nnt_op_chain), 2);
}

TEST(layer_norm_takes_the_residual_sums)
{
    const char *text = START "[a] type=activation activation=tanh "
                             "[sum] type=addition input_layers=a,x "
                             "[norm] type=layer_normalization axis=3 "
                             "[b] type=activation activation=tanh "
                             "[out] type=addition input_layers=b,sum";
    assert_int_equal(compare_with_plain(text, &nnt_op_add_layer_norm), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gelu_written_out_with_a_broadcast_gate_is_one_chain),
        cmocka_unit_test(a_run_too_long_for_one_chain_becomes_two),
        cmocka_unit_test(layer_norm_takes_the_residual_sums),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
