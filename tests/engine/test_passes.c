/* The optimised program against the plain one, on seeded random graphs. */
#include "tests/engine/harness.h"

#include "engine/ops/activation.h"
#include "engine/ops/conv.h"
#include "engine/ops/matmul_fused.h"
#include "engine/ops/movement.h"

enum {
    BATCH = 3,
    GRAPHS = 300
};

static nnt_program *program_of(nnt_session *session, nnt_mode mode)
{
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(session, mode, BATCH, &program, &err), err);
    return program;
}

static double run(nnt_session *session, nnt_mode mode, uint64_t iteration)
{
    harness_source samples = harness_samples(nnt_session_model(session)->slots);
    nnt_step step = {&samples.source, iteration * BATCH, .seed = 1, .iteration = iteration,
                     .learning_rate = 0.02};
    nnt_error err;
    assert_ok(nnt_program_run(program_of(session, mode), &step, &err), err);
    return step.loss;
}

static void assert_same_variables(nnt_session *a, nnt_session *b, const char *text)
{
    const nnt_variables *variables = &nnt_session_model(a)->variables;
    for (size_t v = 0; v < variables->count; v++) {
        const nnt_variable *variable = variables->items[v];
        NNT_AUTO_FREE float *got = harness_values(nnt_session_machine(a)->arena, variable);
        NNT_AUTO_FREE float *want = harness_values(nnt_session_machine(b)->arena, variable);
        for (size_t i = 0; i < nnt_shape_count(&variable->type.shape); i++) {
            if (!(fabsf(got[i] - want[i]) <= 2e-5F * (1 + fabsf(want[i]))))
                fail_msg("%s[%zu] is %g, not %g, in %s", variable->name, i, got[i], want[i], text);
        }
    }
}

static void assert_no_overlap(const nnt_plan *plan)
{
    for (const nnt_block *a = plan->blocks; a < plan->blocks + plan->n_blocks; a++) {
        assert_true(a->offset % NNT_ALIGNMENT_BYTES == 0);
        assert_true(a->offset + a->size_bytes <= plan->size_bytes);
        for (const nnt_block *b = plan->blocks; b < a; b++)
            assert_true(a->last < b->first || b->last < a->first ||
                        a->offset + a->size_bytes <= b->offset ||
                        b->offset + b->size_bytes <= a->offset);
    }
    assert_true(plan->live_peak_bytes <= plan->size_bytes);
}

TEST(optimised_programs_equal_plain_ones)
{
    for (uint64_t seed = 0; seed < GRAPHS; seed++) {
        NNT_AUTO_FREE char *text = harness_random_model(seed, 5);
        NNT_AUTO(nnt_model) model = harness_model(text);
        NNT_AUTO(nnt_session) fast = harness_session(model, false);
        NNT_AUTO(nnt_session) plain = harness_session(model, true);
        /* From zero biases, x - x puts whole tensors on relu's kink, where rounding decides. */
        harness_randomize(nnt_session_machine(fast)->arena, &model->variables);
        harness_randomize(nnt_session_machine(plain)->arena, &model->variables);
        for (uint64_t i = 0; i < 2; i++)
            assert_close(run(fast, NNT_MODE_TRAIN, i), run(plain, NNT_MODE_TRAIN, i), 2e-5);
        assert_same_variables(fast, plain, text);
        assert_close(run(fast, NNT_MODE_EVAL, 2), run(plain, NNT_MODE_EVAL, 2), 2e-5);
        assert_no_overlap(nnt_program_plan(program_of(fast, NNT_MODE_TRAIN)));
    }
}

static size_t count_nodes(nnt_session *session, const nnt_op_def *op)
{
    const nnt_nodes *nodes = &nnt_program_graph(program_of(session, NNT_MODE_TRAIN))->nodes;
    size_t count = 0;
    for (size_t n = 0; n < nodes->count; n++)
        count += nodes->items[n]->op == op;
    return count;
}

#define CONV "type=conv2d filters=4 kernel_size=3,3 padding=same "

TEST(a_convolution_chain_is_fused_and_stays_channels_last)
{
    NNT_AUTO(nnt_model)
    model = harness_model("[model] loss=mse [in] type=input input_shape=3:8:8 [a] " CONV
                          "activation=relu "
                          "trainable=false [b] " CONV "[n] type=batch_normalization "
                          "[s] type=addition input_layers=n,a activation=relu [p] type=pooling2d "
                          "pooling=global_average");
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    assert_int_equal(count_nodes(session, &nnt_op_relayout), 0);
    assert_int_equal(count_nodes(session, &nnt_op_relu), 0);
    assert_int_equal(count_nodes(session, &nnt_op_conv_grad_filter), 1);
    assert_int_equal(count_nodes(session, &nnt_op_conv_grad_input), 0);
}

TEST(one_weight_gradient_is_alive_at_a_time)
{
#define WIDE "type=fully_connected unit=1024 "
    NNT_AUTO(nnt_model)
    model = harness_model("[model] loss=mse [in] type=input input_shape=1024 "
                          "[a] " WIDE "[b] " WIDE "[c] " WIDE "[d] " WIDE);
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    size_t gradient_bytes = sizeof(float) << 20;
    assert_in_range(nnt_program_plan(program_of(session, NNT_MODE_TRAIN))->size_bytes, 0,
                    2 * gradient_bytes - 1);
}

#define DENSE "type=fully_connected unit=40 "
#define DENSE_LAYERS(b_keys)                                                                       \
    " [in] type=input input_shape=40 [a] " DENSE "activation=relu [b] " DENSE b_keys               \
    " [s] type=addition input_layers=b,a [c] " DENSE

static void check_fused_updates(const char *text, size_t fused_updates)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    NNT_AUTO(nnt_session) fast = harness_session(model, false);
    NNT_AUTO(nnt_session) plain = harness_session(model, true);
    assert_int_equal(count_nodes(fast, &nnt_op_matmul_update), fused_updates);
    assert_true(count_nodes(fast, &nnt_op_matmul_fused) > 0);
    for (uint64_t i = 0; i < 3; i++)
        assert_close(run(fast, NNT_MODE_TRAIN, i), run(plain, NNT_MODE_TRAIN, i), 2e-5);
    assert_same_variables(fast, plain, text);
}

TEST(a_product_updates_its_weight_unless_the_gradient_has_another_use)
{
#define SGD "[model] loss=mse [optimizer] type=sgd"
    check_fused_updates(SGD DENSE_LAYERS(""), 3);
    check_fused_updates(SGD " momentum=0.9" DENSE_LAYERS("weight_decay=0.1"), 3);
    check_fused_updates("[model] loss=mse [optimizer] type=adam epsilon=0.01" DENSE_LAYERS(""), 3);
    check_fused_updates(SGD DENSE_LAYERS("clip_grad_by_norm=0.01"), 2);
    check_fused_updates(SGD DENSE_LAYERS("shared_from=a"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(optimised_programs_equal_plain_ones),
        cmocka_unit_test(a_convolution_chain_is_fused_and_stays_channels_last),
        cmocka_unit_test(a_product_updates_its_weight_unless_the_gradient_has_another_use),
        cmocka_unit_test(one_weight_gradient_is_alive_at_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
