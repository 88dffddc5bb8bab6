/* Graph features: sharing, distribution, input order and backbones. Most are checked against the
 * same network written out by hand. */
#include "tests/engine/harness.h"

#include <stdio.h>

#define TRAIN "[model] loss=mse [optimizer] type=sgd "
#define DENSE(units) "type=fully_connected activation=tanh unit=" #units " "
#define CHAIN "{ [in] type=input input_shape=4 [a] " DENSE(5) "[b] " DENSE(6) "[c] " DENSE(2) "} "

static void expect_layers(const char *text, const char *names)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    char found[512] = "";
    for (size_t i = 0; i < model->n_layers; i++)
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s%s", i ? " " : "",
                 model->layers[i]->name);
    assert_string_equal(found, names);
}

/* The loss after a few steps from seeded weights, which depends on every gradient. */
static double trained_loss(const char *text)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    harness_randomize(nnt_session_machine(session)->arena, &model->variables);
    harness_source samples = harness_samples(model->slots);
    nnt_step step = {.source = &samples.source, .learning_rate = 0.1};
    nnt_error err;
    for (; step.iteration < 3; step.iteration++)
        assert_ok(nnt_session_run(session, NNT_MODE_TRAIN, 2, &step, &err), err);
    return step.loss;
}

TEST(a_shared_weight_is_stored_at_its_last_user_unless_frozen)
{
#define SHARED "[a] input_shape=3 " DENSE(3) "[mid] " DENSE(3) "[b] shared_from=a " DENSE(3)
    NNT_AUTO(nnt_model) trained = harness_model(TRAIN SHARED);
    NNT_AUTO(nnt_model) frozen = harness_model(TRAIN SHARED "[a] trainable=false");
    assert_int_equal(trained->variables.count, 4);
    assert_string_equal(trained->variables.items[2]->name, "a:weight");
    assert_string_equal(frozen->variables.items[0]->name, "a:weight");
    harness_expect_refusal(SHARED "[b] unit=4", "cannot have both the shapes 3:3 and 3:4");
    harness_expect_refusal(SHARED "[a] shared_from=b", "in a circle");
    harness_expect_refusal(SHARED "[c] type=flatten shared_from=a", "this layer's type");
}

TEST(a_shared_norm_starts_as_its_owner_says_even_if_a_sharer_comes_first)
{
    NNT_AUTO(nnt_model)
    model = harness_model(
        "[a] type=layer_normalization axis=3 input_shape=4 shared_from=b "
        "[b] type=layer_normalization axis=3 gamma_initializer=zeros weight_decay=0.5");
    assert_int_equal(model->variables.items[0]->initializer, NNT_INIT_ZEROS);
    assert_true(model->variables.items[0]->decay == 0.5F);
}

TEST(a_distributed_loss_averages_over_rows)
{
#define ROWS "[model] loss=cross [x] type=activation activation=softmax input_shape=1:5:4 "
    assert_close(5 * trained_loss(ROWS "distribute=true"), trained_loss(ROWS), 1e-6);
#define SPREAD "[model] loss=cross [x] type=identity input_shape=1:5:4 distribute=true "
    assert_close(trained_loss(SPREAD "[y] type=activation activation=softmax"),
                 trained_loss(SPREAD "activation=softmax"), 1e-6);
    harness_expect_refusal("[x] input_shape=2:5:4 distribute=true " DENSE(3), "shape 1:T:W");
}

TEST(nhwc_samples_are_read_with_channels_last)
{
    NNT_AUTO(nnt_model)
    model = harness_model("[model] tensor_format=NHWC [in] type=input input_shape=2:1:3");
    assert_string_equal(NNT_SHAPE_TEXT(model->slots[0].shape), "1:3:2");
    NNT_AUTO(nnt_session) session = harness_session(model, false);
    harness_source samples = harness_samples(model->slots);
    samples.fixed = (const float *[]){(float[]){1, 10, 2, 20, 3, 30}};
    float y[6];
    nnt_step step = {.source = &samples.source, .outputs = (float *[]){y}};
    nnt_error err;
    assert_ok(nnt_session_run(session, NNT_MODE_INFER, 1, &step, &err), err);
    assert_memory_equal(y, ((float[]){1, 2, 3, 10, 20, 30}), sizeof y);
}

TEST(a_new_adapter_freezes_its_layer_and_starts_as_nothing)
{
    NNT_AUTO(nnt_model) model = harness_model(TRAIN "[a] input_shape=3 lora_rank=2 " DENSE(4));
    nnt_variable *const *v = model->variables.items;
    assert_true(v[0]->adapted && !v[0]->trained && v[1]->adapted && !v[1]->trained);
    assert_true(v[2]->trained && v[2]->initializer == NNT_INIT_ZEROS);
    assert_true(v[3]->trained && v[3]->initializer == NNT_INIT_LECUN_NORMAL);
}

TEST(a_layer_without_an_input_gradient_cannot_follow_a_trained_one)
{
#define BLOCKED                                                                                    \
    "[a] input_shape=3 " DENSE(                                                                    \
        3) "[f] type=flatten [n] type=input input_layers=f normalization=true "
    harness_expect_refusal(BLOCKED, "[n]: it passes no gradient back, so \"a\" before it");
    expect_layers(BLOCKED "[a] trainable=false", "a f n");
}

TEST(backbones_are_spliced_in_place_without_a_prefix)
{
    expect_layers("[outer] { [model] epochs=9 [inner] " CHAIN "} [head] " DENSE(1),
                  "in a b c head");
    NNT_AUTO(nnt_model)
    model = harness_model("[base] " CHAIN "trainable=false colour=red [a] " DENSE(1));
    assert_false(model->layers[1]->trainable);
    assert_string_equal(model->layers[4]->name, "a0");
    assert_true(model->layers[4]->trainable);
    assert_int_equal(model->n_warnings, 2);
    assert_contains(model->warnings[0], "[base] colour: unknown key");
    harness_expect_refusal("[base] " CHAIN "[head] input_layers=base " DENSE(1),
                           "no layer \"base\"");
}

TEST(a_slice_keeps_the_layers_between_its_ends)
{
    expect_layers("[base] " CHAIN "end_layers=b [head] " DENSE(1), "in a b head");
    expect_layers("[base] " CHAIN "start_layers=b input_shape=7", "b c");
    expect_layers("[x] type=input input_shape=3 [base] " CHAIN "start_layers=b end_layers=b",
                  "x b");
    expect_layers("[base] " CHAIN "input_layers=x [x] type=input input_shape=4", "x in a b c");
    harness_expect_refusal("[base] " CHAIN "end_layers=inn",
                           "no layer \"inn\"; did you mean \"in\"?");
    harness_expect_refusal("[base] " CHAIN "start_layers=c end_layers=a", "does not follow from");
    harness_expect_refusal(
        "[base] { [in] type=input input_shape=4 [a] " DENSE(
            4) "[sum] type=addition input_layers=in,a } start_layers=a input_shape=4",
        "\"sum\" also reads \"in\", which comes before the start");
}

#define STEPS TRAIN "[x] type=input input_shape=1:3:4 [h0] type=reduce_mean axis=2 "
#define LOOP                                                                                       \
    STEPS "[loop] { [mix] type=addition input_layers=x,h0 [cell] " DENSE(4) "[read] " DENSE(       \
        2) "} unroll_for=3 recurrent_input=mix(1) recurrent_output=cell input_is_sequence=x "
#define BY_HAND                                                                                    \
    STEPS                                                                                          \
    "[s] type=split axis=2 input_layers=x "                                                        \
    "[m0] type=addition input_layers=s(0),h0 [c0] " DENSE(4) "[m1] type=addition "                 \
                                                             "input_layers=s(1),c0 [c1] "          \
                                                             "shared_from=c0 " DENSE(              \
                                                                 4) "[m2] type=addition "          \
                                                                    "input_layers=s(2),c1 "        \
                                                                    "[c2] "                        \
                                                                    "shared_from=c0 " DENSE(4)

TEST(an_unrolled_backbone_trains_as_its_steps_written_out)
{
    assert_close(trained_loss(LOOP), trained_loss(BY_HAND "[r] " DENSE(2)), 1e-6);
    assert_close(trained_loss(LOOP "end_layers=cell as_sequence=cell"),
                 trained_loss(BY_HAND "[all] type=concat axis=2 input_layers=c0,c1,c2"), 1e-6);
    NNT_AUTO(nnt_model) model = harness_model(LOOP);
    assert_int_equal(model->n_outputs, 1);
    assert_string_equal(model->outputs[0].name, "loop/read");
    assert_string_equal(model->variables.items[0]->name, "loop/cell/0:weight");
}

TEST(mistakes_in_unrolling_are_named)
{
    harness_expect_refusal(LOOP "recurrent_output=cell,cell", "expected pairs");
    harness_expect_refusal(LOOP "recurrent_input=mix(2)", "no input \"mix(2)\"");
    harness_expect_refusal(LOOP "as_sequence=cell", "not one of the end layers");
    harness_expect_refusal(LOOP "unroll_for=100000", "at most 4096 sections");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shared_weight_is_stored_at_its_last_user_unless_frozen),
        cmocka_unit_test(a_shared_norm_starts_as_its_owner_says_even_if_a_sharer_comes_first),
        cmocka_unit_test(a_distributed_loss_averages_over_rows),
        cmocka_unit_test(nhwc_samples_are_read_with_channels_last),
        cmocka_unit_test(a_new_adapter_freezes_its_layer_and_starts_as_nothing),
        cmocka_unit_test(a_layer_without_an_input_gradient_cannot_follow_a_trained_one),
        cmocka_unit_test(backbones_are_spliced_in_place_without_a_prefix),
        cmocka_unit_test(a_slice_keeps_the_layers_between_its_ends),
        cmocka_unit_test(an_unrolled_backbone_trains_as_its_steps_written_out),
        cmocka_unit_test(mistakes_in_unrolling_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
