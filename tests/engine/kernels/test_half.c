/* The binary16 conversions, over every binary16 value and the points between them. */
#include "tests/engine/kernels/harness.h"

enum {
    HALVES = 1 << 16,
    INFINITE = 0x7c00
};

static uint16_t halves[HALVES];
static uint16_t packed[HALVES];
static float values[HALVES];

static void unpack_all(const nnt_kernels *table)
{
    for (size_t i = 0; i < HALVES; i++)
        halves[i] = (uint16_t)i;
    table->half->unpack(HALVES, halves, values);
}

/* The standard's formula, which for the code of infinity gives 65536. */
static double magnitude_of(unsigned code)
{
    int exponent = (int)(code >> 10 & 31);
    unsigned fraction = code & 1023;
    return exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
}

TEST(every_binary16_has_its_value_and_packs_back)
{
    FOR_EACH_TABLE (table) {
        unpack_all(table);
        table->half->pack(HALVES, values, packed);
        for (unsigned i = 0; i < HALVES; i++) {
            unsigned code = i & 0x7fff;
            if (code > INFINITE) {
                assert_true(isnan(values[i]) && (packed[i] & 0x7fff) > INFINITE);
                continue;
            }
            double size = code == INFINITE ? INFINITY : magnitude_of(code);
            assert_true(values[i] == (i == code ? size : -size));
            assert_int_equal(packed[i], i);
        }
    }
}

/* Packs the point halfway above each finite value, moved one float32 step in `direction`. */
static void pack_halfway(const nnt_kernels *table, float direction)
{
    for (unsigned i = 0; i < INFINITE; i++) {
        float halfway = (float)((magnitude_of(i) + magnitude_of(i + 1)) / 2);
        values[i] = nextafterf(halfway, halfway * (1 + direction));
    }
    table->half->pack(INFINITE, values, packed);
}

TEST(rounding_is_to_nearest_with_ties_to_even_and_overflows_to_infinity)
{
    FOR_EACH_TABLE (table) {
        for (int direction = -1; direction <= 1; direction++) {
            pack_halfway(table, (float)direction);
            for (unsigned i = 0; i < INFINITE; i++)
                assert_int_equal(packed[i], i + (direction ? direction > 0 : i % 2));
        }
    }
}

TEST(any_length_rounds_as_the_reference_does_also_in_place)
{
    FOR_EACH_TABLE (table) {
        for (size_t count = 1; count < 35; count++) {
            float *x = harness_random(count);
            x[count / 2] = -1e30F;
            float *want = harness_output(count);
            nnt_kernels_ref.half->round(count, x, want);
            assert_true(want[count / 2] == -INFINITY);

            float *got = harness_output(count);
            packed[count] = 1;
            table->half->pack(count, x, packed);
            assert_int_equal(packed[count], 1);
            table->half->unpack(count, packed, got);
            harness_compare(got, want, count, 0, "%s, packing %zu", table->name, count);
            table->half->round(count, x, x);
            harness_compare(x, want, count, 0, "%s, rounding %zu", table->name, count);
            harness_release();
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_binary16_has_its_value_and_packs_back),
        cmocka_unit_test(rounding_is_to_nearest_with_ties_to_even_and_overflows_to_infinity),
        cmocka_unit_test(any_length_rounds_as_the_reference_does_also_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
