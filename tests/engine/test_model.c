/* Reading descriptions: order, defaults and the messages for mistakes. */
#include "tests/engine/harness.h"

#define IN "[in] type=input input_shape=2:6:6 "
#define DENSE "type=fully_connected unit=3 "

TEST(mistakes_are_refused_with_their_place_and_cause)
{
    static const char *const cases[][2] = {
        {IN "[a] type=conv2",
         "m.ini:5: [a] type: unknown type \"conv2\"; did you mean \"conv2d\"?"},
        {IN "[a] type=fully_connected units=3",
         "m.ini:6: [a] units: unknown key; did you mean \"unit\"?"},
        {IN "[a] type=fully_connected", "m.ini:4: [a]: the key \"unit\" is missing"},
        {IN "[a] type=fully_connected unit=0", "found \"0\", expected a whole number from 1"},
        {IN "[a] type=fully_connected unit=1.000", "found \"1.000\""},
        {IN "[a] type=dropout dropout_rate=0,5", "found \"0,5\", expected a number"},
        {IN "[a] type=activation activation=rleu", "did you mean \"relu\"?"},
        {IN "[a] type=activation", "\"activation\" is missing"},
        {IN "[a] " DENSE "input_layers=inn", "there is no layer \"inn\"; did you mean \"in\"?"},
        {IN "[a] " DENSE "input_layers=in(1)", "output 1 of \"in\", whose last is 0"},
        {IN "[a] " DENSE "input_layers=in(", "expected a name or name(number)"},
        {IN "[a] " DENSE "input_layers=in,in", "takes at most 1 input, and has 2"},
        {IN "[a] type=addition input_layers=in,b [b] " DENSE, "the layers form a cycle"},
        {IN "[a] " DENSE "[b] type=addition input_layers=in,a", "2:6:6 and 2:6:3"},
        {IN "[a] " DENSE "input_layers=in input_shape=2:6:5", "but \"in\" gives 2:6:6"},
        {IN "[a] type=conv2d filters=1 kernel_size=7,7",
         "7x7 window does not fit its input of 2:6:6"},
        {IN "[a] type=pooling2d pooling=max pool_size=2,2 padding=2", "padding must be smaller"},
        {IN "[a] type=pooling2d pooling=max", "\"pool_size\" is missing"},
        {IN "[a] type=fully_connected unit=2000000000", "over the limit"},
        {IN "[a] type=mse [b] " DENSE, "must end the model"},
        {IN "[optimiser] type=sgd", "unknown section; did you mean \"optimizer\"?"},
        {IN "[optimizer] type=sgd beta1=0.5", "[optimizer] beta1: unknown key"},
        {IN "[a:b] " DENSE, "a layer's name is"},
        {"[a] " DENSE, "\"input_shape\" is missing"},
        {"[model] epochs=1", "no layers"},
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++)
        harness_expect_refusal(cases[i][0], cases[i][1]);
}

TEST(parallel_branches_are_stored_last_declared_first)
{
    NNT_AUTO(nnt_model)
    model = harness_model(IN "[a] " DENSE "[b] " DENSE
                             "input_layers=in [sum] type=addition input_layers=a,b");
    assert_string_equal(model->variables.items[0]->name, "b:weight");
    assert_string_equal(model->variables.items[2]->name, "a:weight");
}

TEST(outputs_that_are_read_twice_are_stored_last_mentioned_first)
{
    NNT_AUTO(nnt_model)
    model = harness_model(IN "[s] type=split axis=1 [a] " DENSE "input_layers=s(1) [b] " DENSE
                             "input_layers=s(0) [c] " DENSE "input_layers=s(1) [d] " DENSE
                             "input_layers=s(0) [sum] type=addition input_layers=a,b,c,d");
    static const char *const stored[] = {"d:weight", "b:weight", "c:weight", "a:weight"};
    for (size_t i = 0; i < NNT_COUNT(stored); i++)
        assert_string_equal(model->variables.items[2 * i]->name, stored[i]);
}

TEST(inputs_follow_that_order_unless_the_model_states_one)
{
#define TWO_INPUTS                                                                                 \
    "[p] type=input input_shape=3 [q] type=input input_shape=3 [s] type=addition input_layers=p,q"
    NNT_AUTO(nnt_model) sorted = harness_model(TWO_INPUTS);
    NNT_AUTO(nnt_model) stated = harness_model(TWO_INPUTS " [model] input_layers=p,q");
    assert_string_equal(sorted->slots[0].name, "q");
    assert_string_equal(stated->slots[0].name, "p");
    harness_expect_refusal(TWO_INPUTS " [model] input_layers=p", "\"q\" is an input too");
}

TEST(keys_are_read_as_nntrainer_saves_them)
{
    NNT_AUTO(nnt_model)
    model = harness_model(
        "[model] input_layers=p(0),q(0) [p] type=input input_shape=1:4:2:2 "
        "[q] type=input input_shape=1:4:2:2 "
        "[sum] type=addition input_layers=p(0),q(0) print=false "
        "[product] type=matmul input_layers=sum(0),q(0) inplace=false "
        "[mix] type=channel_shuffle split_number=2 weight_regularizer=none disable_bias=false "
        "[flat] type=flatten target_shape=1:1:1:16 "
        "[row] type=reshape target_shape=1:1:1:18446744073709551615");
    assert_string_equal(model->slots[0].name, "p");
    assert_string_equal(NNT_SHAPE_TEXT(model->outputs[0].shape), "1:1:16");
    harness_expect_refusal(IN "[model] input_layers=in(1)", "there is no layer \"in(1)\"");
}

TEST(a_saved_flatten_keeps_its_shape_unless_axes_are_stated)
{
    NNT_AUTO(nnt_model) saved = harness_model(IN "[a] type=flatten target_shape=1:2:1:36");
    NNT_AUTO(nnt_model)
    stated = harness_model(IN "[a] type=flatten target_shape=1:2:1:36 end_dimension=2");
    assert_string_equal(NNT_SHAPE_TEXT(saved->outputs[0].shape), "2:1:36");
    assert_string_equal(NNT_SHAPE_TEXT(stated->outputs[0].shape), "1:12:6");
}

TEST(frozen_weights_add_no_penalty_to_the_loss)
{
    NNT_AUTO(nnt_model)
    model = harness_model(IN "[a] " DENSE "weight_regularizer=l2norm trainable=false [b] " DENSE
                             "weight_regularizer=l2norm");
    assert_true(nnt_variables_find(&model->variables, "a:weight")->l2 == 0);
    assert_true(nnt_variables_find(&model->variables, "b:weight")->l2 == 1);
}

TEST(case_is_ignored_and_repeats_merge)
{
    NNT_AUTO(nnt_model)
    model = harness_model(
        IN "[FC] TYPE=Fully_Connected Unit=3 [out] type=flatten input_layers=Fc [fc] unit=5");
    assert_int_equal(model->n_layers, 3);
    assert_string_equal(NNT_SHAPE_TEXT(model->outputs[0].shape), "1:1:60");
}

TEST(frozen_weights_have_no_optimizer_state)
{
    NNT_AUTO(nnt_model) model = harness_model(IN "[a] " DENSE "trainable=false [b] " DENSE);
    assert_null(nnt_variables_find(&model->variables, "a:weight:m"));
    assert_non_null(nnt_variables_find(&model->variables, "b:weight:m"));
}

TEST(a_new_learning_rate_reaches_the_schedule)
{
    NNT_AUTO(nnt_model)
    first = harness_model(IN "[learningratescheduler] type=constant learning_rate=1");
    nnt_error err;
    assert_ok(nnt_description_override(first->description, "optimizer.learning_rate = 1e-7", &err),
              err);
    assert_int_equal(nnt_description_override(first->description, "im.trainable=false", &err),
                     -EINVAL);
    assert_contains(err.message, "no layer \"im\"; did you mean \"in\"?");

    NNT_AUTO(nnt_model) second = NULL;
    assert_ok(nnt_model_new(NNT_MOVE(first->description), NULL, &second, &err), err);
    assert_true(nnt_schedule_rate(&second->schedule, 0) == 1e-7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_are_refused_with_their_place_and_cause),
        cmocka_unit_test(parallel_branches_are_stored_last_declared_first),
        cmocka_unit_test(inputs_follow_that_order_unless_the_model_states_one),
        cmocka_unit_test(outputs_that_are_read_twice_are_stored_last_mentioned_first),
        cmocka_unit_test(keys_are_read_as_nntrainer_saves_them),
        cmocka_unit_test(a_saved_flatten_keeps_its_shape_unless_axes_are_stated),
        cmocka_unit_test(frozen_weights_add_no_penalty_to_the_loss),
        cmocka_unit_test(case_is_ignored_and_repeats_merge),
        cmocka_unit_test(frozen_weights_have_no_optimizer_state),
        cmocka_unit_test(a_new_learning_rate_reaches_the_schedule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
