/* The vector steps of attention against their reference twins. */
#include "tests/engine/kernels/harness.h"

#include "base/checked.h"

enum {
    /* Between rows, standing for other heads. */
    GAP = 3,
};

typedef struct {
    nnt_scores shape;
    size_t width;
    const float *query, *key, *mask, *dweights;
} problem;

typedef struct {
    float *weights, *dscores, *gathered, *scattered;
} results;

static nnt_head head_at(const float *data, size_t rows, size_t width)
{
    return (nnt_head){(float *)data, rows, width, width + GAP};
}

/* Every result starts as NaN, and so must stay in the gaps. */
static results run(const nnt_kernels *table, const problem *p)
{
    const nnt_attention_kernels *kernels = table->attention;
    const nnt_scores *shape = &p->shape;
    size_t scores = shape->rows * shape->stride;
    results r = {harness_output(scores), harness_copy(p->dweights, scores),
                 harness_output(shape->rows * (p->width + GAP)),
                 harness_output(shape->keys * (p->width + GAP))};
    nnt_head query = head_at(p->query, shape->rows, p->width);
    nnt_head key = head_at(p->key, shape->keys, p->width);
    void *scratch =
        harness_workers(1, kernels->scratch(shape->rows, shape->keys, p->width)).scratch;

    kernels->compare(&(nnt_attention_product){*shape, r.weights, query, key, key, scratch});
    kernels->weigh(shape, 0.4F, p->mask, shape->keys, r.weights);
    kernels->weigh_grad(shape, 1.5F, r.weights, r.dscores);
    nnt_attention_product gather = {*shape, r.weights, head_at(r.gathered, shape->rows, p->width),
                                    key, .scratch = scratch};
    kernels->gather(&gather);
    nnt_attention_product scatter = {
        *shape, r.weights, query, head_at(r.scattered, shape->keys, p->width), .scratch = scratch};
    kernels->scatter(&scatter, false);
    scatter.matrix = r.dscores;
    kernels->scatter(&scatter, true);
    return r;
}

static void compare(const problem *p)
{
    const nnt_scores *shape = &p->shape;
    results want = run(&nnt_kernels_ref, p);
    FOR_EACH_VECTOR_TABLE (table) {
        results got = run(table, p);
        const struct {
            const float *got, *want;
            size_t count;
        } pairs[] = {
            {got.weights, want.weights, shape->rows * shape->stride},
            {got.dscores, want.dscores, shape->rows * shape->stride},
            {got.gathered, want.gathered, shape->rows * (p->width + GAP)},
            {got.scattered, want.scattered, shape->keys * (p->width + GAP)},
        };
        for (size_t i = 0; i < NNT_COUNT(pairs); i++)
            harness_compare(pairs[i].got, pairs[i].want, pairs[i].count, 3e-6,
                            "%s result %zu, %zu x %zu x %zu, %zu seen", table->name, i, shape->rows,
                            shape->keys, p->width, shape->first_seen);
    }
}

static problem problem_of(size_t rows, size_t keys, size_t width, size_t first_seen)
{
    return (problem){
        .shape = {rows, keys, keys + GAP, first_seen},
        .width = width,
        .query = harness_random(rows * (width + GAP)),
        .key = harness_random(keys * (width + GAP)),
        .mask = width % 2 ? harness_random(rows * keys) : NULL,
        .dweights = harness_random(rows * (keys + GAP)),
    };
}

static void check(size_t rows, size_t keys, size_t width, size_t first_seen)
{
    problem p = problem_of(rows, keys, width, first_seen);
    compare(&p);
    harness_release();
}

TEST(awkward_sizes_match_the_reference)
{
    for (size_t keys = 1; keys <= 37; keys++)
        check(1 + keys * 5 % 19, keys, 1 + keys * 7 % 36, keys);
}

TEST(rows_use_only_the_keys_that_they_see)
{
    for (size_t keys = 1; keys <= 70; keys += 3)
        check(1 + keys * 5 % 41, keys, 1 + keys % 18, 1 + keys % 7 * 5);
    check(NNT_ATTENTION_MAX_ROWS, 131, 5, 1);
}

TEST(long_and_wide_heads_are_taken_in_chunks)
{
    check(7, 530, 9, 530);
    check(21, 300, 4, 245);
    check(7, 10, 277, 10);
}

TEST(a_row_that_is_all_hidden_gets_zeros_but_a_nan_stays)
{
    problem p = problem_of(3, 11, 5, 11);
    float *mask = harness_output(33);
    for (size_t i = 0; i < 32; i++)
        mask[i] = i == 13 ? 0 : -INFINITY;
    p.mask = mask;
    FOR_EACH_TABLE (table) {
        results r = run(table, &p);
        for (size_t key = 0; key < 11; key++) {
            assert_true(r.weights[key] == 0);
            assert_true(r.weights[p.shape.stride + key] == (key == 2 ? 1.0F : 0.0F));
        }
        assert_true(isnan(r.weights[2 * p.shape.stride + 10]));
    }
    harness_release();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(awkward_sizes_match_the_reference),
        cmocka_unit_test(rows_use_only_the_keys_that_they_see),
        cmocka_unit_test(long_and_wide_heads_are_taken_in_chunks),
        cmocka_unit_test(a_row_that_is_all_hidden_gets_zeros_but_a_nan_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
