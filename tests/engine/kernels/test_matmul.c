/* The vector matrix products against their reference twin. */
#include <string.h>

#include "engine/kernels/blas.h"
#include "tests/engine/kernels/harness.h"

/* The bits of a variant. */
enum {
    TRANSPOSE_A = 1,
    TRANSPOSE_B = 2,
    ACCUMULATE = 4,
    BIAS = 8,
    RELU = 16,
    GAPS = 32, /* Between the rows of every matrix. */
    VARIANTS = 64,
};

typedef struct {
    nnt_matmul shape;
    float *a, *b, *bias, *c;
    size_t c_count;
} matmul_case;

/* The last row has no gap after it. */
static size_t extent(size_t rows, size_t stride, size_t gap)
{
    return rows > 0 ? rows * stride - gap : 0;
}

static matmul_case make_case(size_t m, size_t n, size_t k, unsigned variant)
{
    size_t gap = variant & GAPS ? 3 : 0;
    nnt_matmul shape = {
        .m = m,
        .n = n,
        .k = k,
        .a_stride = (variant & TRANSPOSE_A ? m : k) + gap,
        .b_stride = (variant & TRANSPOSE_B ? k : n) + gap,
        .c_stride = n + gap,
        .transpose_a = variant & TRANSPOSE_A,
        .transpose_b = variant & TRANSPOSE_B,
        .accumulate = variant & ACCUMULATE,
        .relu = variant & RELU,
    };
    matmul_case c = {.shape = shape, .c_count = extent(m, shape.c_stride, gap)};
    c.a = harness_random(extent(shape.transpose_a ? k : m, shape.a_stride, gap));
    c.b = harness_random(extent(shape.transpose_b ? n : k, shape.b_stride, gap));
    c.bias = variant & BIAS ? harness_random(n) : NULL;
    c.c = shape.accumulate ? harness_random(c.c_count) : harness_output(c.c_count);
    return c;
}

static float *multiply(const nnt_kernels *table, const matmul_case *c, size_t threads)
{
    nnt_workers workers = harness_workers(threads, table->matmul->scratch(&c->shape, threads));
    float *result = harness_copy(c->c, c->c_count);
    table->matmul->run(&workers, &c->shape, c->a, c->b, c->bias, result);
    return result;
}

static void check(size_t m, size_t n, size_t k, unsigned variant)
{
    matmul_case c = make_case(m, n, k, variant);
    const float *want = multiply(&nnt_kernels_ref, &c, 1);
    FOR_EACH_VECTOR_TABLE (table) {
        for (size_t threads = 1; threads <= 3; threads += 2) {
            harness_compare(multiply(table, &c, threads), want, c.c_count, 3e-4,
                            "%s, %zu threads, %zux%zux%zu, variant %u", table->name, threads, m, n,
                            k, variant);
        }
    }
    harness_release();
}

/* Each pair of transpositions, with every other option both on and off. */
static void check_transpositions(size_t m, size_t n, size_t k)
{
    check(m, n, k, BIAS | RELU);
    check(m, n, k, TRANSPOSE_A | ACCUMULATE | GAPS);
    check(m, n, k, TRANSPOSE_B | RELU | GAPS);
    check(m, n, k, TRANSPOSE_A | TRANSPOSE_B | ACCUMULATE | BIAS);
}

TEST(every_size_of_tile_matches_the_reference)
{
    unsigned seed = 1;
    for (size_t m = 1; m <= 19; m++) {
        for (size_t n = 1; n <= 50; n++) {
            size_t k = 1 + (size_t)rand_r(&seed) % 36;
            check(m, n, k, (unsigned)rand_r(&seed) % VARIANTS);
        }
    }
}

TEST(products_of_several_blocks_match_the_reference)
{
    check_transpositions(13, 270, 401);
    check_transpositions(1, 401, 801);
    check_transpositions(3100, 11, 17);
    check_transpositions(70, 20, 500);
    check_transpositions(3, 2050, 5);
    check_transpositions(20, 1024, 48); /* The largest block. */
    check_transpositions(131, 129, 33);
    check(1600, 37, 9, BIAS); /* Several shares of the rows. */
}

TEST(a_streamed_operand_matches_the_reference)
{
    check(5, 530, 531, BIAS | RELU);
    check(5, 530, 531, TRANSPOSE_B | ACCUMULATE | GAPS);
}

TEST(a_long_sum_matches_the_reference)
{
    check_transpositions(7, 19, 6151);
}

TEST(an_empty_sum_leaves_the_bias)
{
    check_transpositions(5, 21, 0);
}

TEST(openblas_products_match_the_reference)
{
    for (unsigned variant = 0; variant < BIAS; variant++) {
        matmul_case c = make_case(variant % 2 ? 70 : 35, 51, 9, variant | GAPS);
        if (!nnt_blas_accepts(&c.shape))
            skip();
        float *got = harness_copy(c.c, c.c_count);
        nnt_blas_multiply(harness_pool(3), &c.shape, c.a, c.b, got);
        harness_compare(got, multiply(&nnt_kernels_ref, &c, 1), c.c_count, 3e-4, "variant %u",
                        variant);
        harness_release();
    }
}

static float *multiply_fused(const nnt_kernels *table, const matmul_case *c,
                             const nnt_matmul_extras *extras)
{
    nnt_workers workers = harness_workers(3, table->matmul->scratch(&c->shape, 3));
    float *result = harness_copy(c->c, c->c_count);
    table->matmul->run_fused(&workers, &c->shape, c->a, c->b, extras, result);
    return result;
}

TEST(every_route_takes_an_addend_that_is_not_c)
{
    const size_t sizes[][3] = {{2, 45, 19}, {20, 9, 30}, {27, 77, 270}, {8, 35, 800}};
    for (size_t i = 0; i < 2 * NNT_COUNT(sizes); i++) {
        const size_t *size = sizes[i / 2];
        matmul_case c = make_case(size[0], size[1], size[2], i % 2 ? TRANSPOSE_B | GAPS : BIAS);
        nnt_matmul_extras extras = {harness_random(c.c_count), c.bias};
        const float *want = multiply_fused(&nnt_kernels_ref, &c, &extras);
        FOR_EACH_VECTOR_TABLE (table)
            harness_compare(multiply_fused(table, &c, &extras), want, c.c_count, 3e-4,
                            "%s, case %zu", table->name, i);
        harness_release();
    }
}

/* Adding shows up an element that is handed over twice. */
static void add_to_array(const void *context, size_t first, size_t count, const float *values)
{
    float *sums = *(float *const *)context;
    for (size_t i = 0; i < count; i++)
        sums[first + i] += values[i];
}

TEST(a_product_that_is_handed_over_has_the_same_bits)
{
    const size_t sizes[][3] = {{1, 32, 1}, {103, 45, 19}, {7, 1100, 5}, {5, 290, 256}};
    for (size_t i = 0; i < NNT_COUNT(sizes); i++) {
        matmul_case c = make_case(sizes[i][0], sizes[i][1], sizes[i][2], TRANSPOSE_A);
        FOR_EACH_TABLE (table) {
            float *got = memset(harness_output(c.c_count), 0, c.c_count * sizeof *got);
            nnt_matmul_receiver receiver = {add_to_array, &got, {got}};
            nnt_workers workers = harness_workers(3, table->matmul->scratch(&c.shape, 3));
            table->matmul->hand_over(&workers, &c.shape, c.a, c.b, &receiver);
            assert_memory_equal(got, multiply(table, &c, 3), c.c_count * sizeof *got);
        }
        harness_release();
    }
}

static void check_packed(size_t m, size_t n, size_t k, unsigned variant)
{
    matmul_case c = make_case(m, n, k, variant & ~(unsigned)TRANSPOSE_A);
    const float *want = multiply(&nnt_kernels_ref, &c, 1);
    FOR_EACH_TABLE (table) {
        void *packed = harness_workers(1, table->matmul->packed_bytes(&c.shape)).scratch;
        float *got = harness_copy(c.c, c.c_count);
        table->matmul->pack(&c.shape, c.b, packed);
        table->matmul->run_packed(&c.shape, c.a, packed, c.bias, got);
        harness_compare(got, want, c.c_count, 3e-4, "%s, %zux%zux%zu, variant %u", table->name, m,
                        n, k, variant);
    }
    harness_release();
}

TEST(a_packed_operand_gives_the_same_product)
{
    unsigned seed = 2;
    for (size_t n = 1; n <= 70; n++) {
        size_t m = 1 + (size_t)rand_r(&seed) % 20;
        size_t k = 1 + (size_t)rand_r(&seed) % 36;
        check_packed(m, n, k, (unsigned)rand_r(&seed) % VARIANTS);
    }
    /* Several blocks, the last one narrow. */
    check_packed(10, 131, 800, BIAS | GAPS);
    check_packed(10, 131, 800, TRANSPOSE_B | ACCUMULATE | RELU);
}

typedef struct {
    const nnt_kernels *table;
    const matmul_case *product;
    nnt_workers alone[3];
    float *results[6];
} nested_products;

static void multiply_alone(void *context, size_t task, size_t thread)
{
    const nested_products *nested = context;
    const matmul_case *c = nested->product;
    nested->table->matmul->run(&nested->alone[thread], &c->shape, c->a, c->b, c->bias,
                               nested->results[task]);
}

TEST(a_task_can_multiply_without_a_pool)
{
    matmul_case c = make_case(33, 70, 90, BIAS);
    FOR_EACH_VECTOR_TABLE (table) {
        nested_products nested = {.table = table, .product = &c};
        for (size_t i = 0; i < NNT_COUNT(nested.alone); i++)
            nested.alone[i].scratch =
                harness_workers(1, table->matmul->scratch(&c.shape, 1)).scratch;
        for (size_t i = 0; i < NNT_COUNT(nested.results); i++)
            nested.results[i] = harness_output(c.c_count);
        nnt_pool_run(harness_pool(3), NNT_COUNT(nested.results), multiply_alone, &nested);

        const float *want = multiply(table, &c, 1);
        for (size_t i = 0; i < NNT_COUNT(nested.results); i++)
            assert_memory_equal(nested.results[i], want, c.c_count * sizeof *want);
    }
    harness_release();
}

static int load_openblas(void **state)
{
    (void)state;
    nnt_error err = {0};
    assert_ok(nnt_blas_load(&err), err);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_of_tile_matches_the_reference),
        cmocka_unit_test(products_of_several_blocks_match_the_reference),
        cmocka_unit_test(a_streamed_operand_matches_the_reference),
        cmocka_unit_test(a_long_sum_matches_the_reference),
        cmocka_unit_test(an_empty_sum_leaves_the_bias),
        cmocka_unit_test(openblas_products_match_the_reference),
        cmocka_unit_test(every_route_takes_an_addend_that_is_not_c),
        cmocka_unit_test(a_product_that_is_handed_over_has_the_same_bits),
        cmocka_unit_test(a_packed_operand_gives_the_same_product),
        cmocka_unit_test(a_task_can_multiply_without_a_pool),
    };
    return cmocka_run_group_tests(tests, load_openblas, NULL);
}
