/* Batch norms that are folded into convolutions, against the plain program. */
#include "tests/engine/harness.h"

#include "engine/ops/batch_norm.h"

enum {
    BATCH = 3
};

#define NORM "type=batch_normalization momentum=0.5 "
#define IMAGE "[model] loss=mse [optimizer] type=sgd [in] type=input input_shape=4:6:7 "
#define CONV "type=conv2d filters=4 kernel_size=1,1 "

static const struct {
    const char *model;
    size_t folds_in_training, folds_in_evaluation;
} cases[] = {
    {IMAGE "[c] " CONV "[n] " NORM "activation=relu [d] " CONV "[m] " NORM, 0, 2},
    {IMAGE "[c] " CONV "groups=2 disable_bias=true [n] " NORM, 0, 1},
    {IMAGE "[c] type=depthwiseconv2d kernel_size=2,2 [n] " NORM "[m] " NORM, 0, 2},
    {IMAGE "[c] " CONV "trainable=false [n] " NORM "trainable=false freeze_statistics=true "
           "activation=relu [d] " CONV "[m] " NORM "freeze_statistics=true",
     1, 2},
    {IMAGE "[c] " CONV "[n] " NORM "freeze_statistics=true", 0, 1},
    {IMAGE "[c] " CONV "activation=relu [n] " NORM, 0, 0},
    {IMAGE "[c] " CONV "[n] " NORM "axis=3", 0, 0},
    {IMAGE "[c] " CONV "[n] " NORM "[s] type=addition input_layers=n,in", 0, 0},
    {IMAGE "[c] " CONV "[n] " NORM "[s] type=multiply input_layers=n,c", 0, 0},
    {IMAGE "[c] type=conv2d filters=4 kernel_size=5,5 [n] " NORM, 0, 0},
};

static double loss_of(nnt_session *session, nnt_mode mode)
{
    harness_source samples = harness_samples(nnt_session_model(session)->slots);
    nnt_step step = {.source = &samples.source, .learning_rate = 0.01};
    nnt_error err;
    assert_ok(nnt_session_run(session, mode, BATCH, &step, &err), err);
    return step.loss;
}

static size_t count_folds(nnt_session *session, nnt_mode mode)
{
    nnt_program *program;
    nnt_error err;
    assert_ok(nnt_session_program(session, mode, BATCH, &program, &err), err);
    const nnt_nodes *nodes = &nnt_program_graph(program)->nodes;
    size_t count = 0;
    for (size_t n = 0; n < nodes->count; n++)
        count += nodes->items[n]->op == &nnt_op_fold_norm;
    return count;
}

TEST(folding_follows_the_weights_and_changes_no_loss)
{
    for (size_t c = 0; c < NNT_COUNT(cases); c++) {
        NNT_AUTO(nnt_model) model = harness_model(cases[c].model);
        NNT_AUTO(nnt_session) fast = harness_session(model, false);
        NNT_AUTO(nnt_session) plain = harness_session(model, true);
        harness_randomize(nnt_session_machine(fast)->arena, &model->variables);
        harness_randomize(nnt_session_machine(plain)->arena, &model->variables);
        for (size_t step = 0; step < 2; step++) {
            assert_close(loss_of(fast, NNT_MODE_TRAIN), loss_of(plain, NNT_MODE_TRAIN), 2e-5);
            assert_close(loss_of(fast, NNT_MODE_EVAL), loss_of(plain, NNT_MODE_EVAL), 2e-5);
        }
        assert_int_equal(count_folds(fast, NNT_MODE_TRAIN), cases[c].folds_in_training);
        assert_int_equal(count_folds(fast, NNT_LEARNS | NNT_GIVES_OUTPUTS),
                         cases[c].folds_in_training);
        assert_int_equal(count_folds(fast, NNT_MODE_EVAL), cases[c].folds_in_evaluation);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folding_follows_the_weights_and_changes_no_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
