/* The fused gates of recurrent cells against their reference twins. */
#include "tests/engine/kernels/harness.h"

#include <math.h>

enum {
    MAX_UNITS = 50
};

static const double TOLERANCE = 2e-6;

typedef enum {
    APART,
    OVER_INPUT,
    OVER_PRODUCT,
    PLACEMENTS,
} placement;

typedef struct {
    size_t units, width;
    bool lstm;
    float *input, *product, *hidden, *cell, *memo, *previous;
} operands;

static operands random_operands(size_t units, bool lstm)
{
    size_t width = units * (lstm ? NNT_LSTM_GATES : NNT_GRU_GATES);
    return (operands){
        .units = units,
        .width = width,
        .lstm = lstm,
        .input = harness_random(width),
        .product = harness_random(width),
        .hidden = harness_random(units),
        .cell = harness_random(units),
        .memo = harness_random(units),
        .previous = harness_random(units),
    };
}

static nnt_gate_step forward(const nnt_kernels *table, const operands *o, placement gates)
{
    float *places[] = {
        [APART] = harness_output(o->width),
        [OVER_INPUT] = harness_copy(o->input, o->width),
        [OVER_PRODUCT] = harness_copy(o->product, o->width),
    };
    nnt_gate_step step = {
        .units = o->units,
        .input = places[OVER_INPUT],
        .product = places[OVER_PRODUCT],
        .hidden = harness_copy(o->hidden, o->units),
        .cell = harness_copy(o->cell, o->units),
        .gates = places[gates],
        .memo = harness_output(o->units),
    };
    (o->lstm ? table->gates->lstm : table->gates->gru)(&step);
    return step;
}

static void check_forward(const operands *o, placement gates)
{
    nnt_gate_step want = forward(&nnt_kernels_ref, o, APART);
    FOR_EACH_TABLE (table) {
        nnt_gate_step got = forward(table, o, gates);
        harness_compare(got.gates, want.gates, o->width, TOLERANCE, "%s gates", table->name);
        harness_compare(got.hidden, want.hidden, o->units, TOLERANCE, "%s h", table->name);
        harness_compare(got.cell, want.cell, o->units, TOLERANCE, "%s c", table->name);
        harness_compare(got.memo, want.memo, o->units, 0, "%s memo", table->name);
    }
    harness_release();
}

static nnt_gate_step_grad backward(const nnt_kernels *table, const operands *o, bool in_place)
{
    float *gates = harness_copy(o->input, o->width);
    nnt_gate_step_grad step = {
        .units = o->units,
        .gates = gates,
        .memo = o->memo,
        .previous = o->lstm ? NULL : o->previous,
        .d_hidden = harness_copy(o->hidden, o->units),
        .d_cell = harness_copy(o->cell, o->units),
        .d_input = in_place ? gates : harness_output(o->width),
        .d_product = harness_output(o->width),
    };
    (o->lstm ? table->gates->lstm_grad : table->gates->gru_grad)(&step);
    return step;
}

static void check_backward(const operands *o, bool in_place)
{
    nnt_gate_step_grad want = backward(&nnt_kernels_ref, o, false);
    FOR_EACH_TABLE (table) {
        nnt_gate_step_grad got = backward(table, o, in_place);
        const char *name = table->name;
        harness_compare(got.d_input, want.d_input, o->width, TOLERANCE, "%s d input", name);
        harness_compare(got.d_product, want.d_product, o->width, TOLERANCE, "%s d product", name);
        harness_compare(got.d_hidden, want.d_hidden, o->units, TOLERANCE, "%s dh", name);
        harness_compare(got.d_cell, want.d_cell, o->units, TOLERANCE, "%s dc", name);
    }
    harness_release();
}

TEST(steps_of_any_width_match_the_reference_wherever_the_gates_go)
{
    for (size_t units = 1; units <= MAX_UNITS; units++) {
        for (size_t variant = 0; variant < (size_t)2 * PLACEMENTS; variant++) {
            operands o = random_operands(units, variant % 2);
            check_forward(&o, (placement)(variant / 2));
        }
    }
}

TEST(gradients_of_any_width_match_the_reference_in_place_or_not)
{
    for (size_t units = 1; units <= MAX_UNITS; units++) {
        for (size_t variant = 0; variant < 4; variant++) {
            operands o = random_operands(units, variant % 2);
            check_backward(&o, variant / 2);
        }
    }
}

TEST(huge_sums_saturate_and_a_nan_is_kept)
{
    static const float extremes[] = {1e30F, -1e30F, 90, -90, INFINITY, -INFINITY, NAN};
    for (size_t variant = 0; variant < 2; variant++) {
        operands o = random_operands(MAX_UNITS, variant);
        for (size_t i = 0; i < o.width; i += 3)
            o.input[i] = extremes[i % (sizeof extremes / sizeof *extremes)];
        check_forward(&o, APART);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_of_any_width_match_the_reference_wherever_the_gates_go),
        cmocka_unit_test(gradients_of_any_width_match_the_reference_in_place_or_not),
        cmocka_unit_test(huge_sums_saturate_and_a_nan_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
