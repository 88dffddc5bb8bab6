/* How much a training step keeps when it has no budget, and how tightly that is placed. */
#include "tests/engine/harness.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>

#include "engine/graph/random.h"
#include "engine/ops/activation.h"
#include "engine/ops/relu_mask.h"
#include "engine/passes/lower.h"

/* An INI file as the words of harness_read. */
static char *words_of(const char *path)
{
    char *words;
    size_t length;
    FILE *in = fopen(path, "r");
    FILE *out = open_memstream(&words, &length);
    assert_true(in && out);
    for (char line[256]; fgets(line, sizeof line, in); fputc(' ', out)) {
        for (const char *at = line; *at && *at != '#'; at++) {
            if (!isspace((unsigned char)*at))
                fputc(*at, out);
        }
    }
    fclose(in);
    fclose(out);
    return words;
}

static nnt_graph *training_step(const nnt_model *model)
{
    nnt_compile_options options = {.optimizer = &model->optimizer, .training = &model->training};
    nnt_graph *graph;
    nnt_error err;
    assert_ok(nnt_lower(model, NNT_MODE_TRAIN, model->batch_size, &graph, &err), err);
    assert_ok(nnt_compile(graph, &options, &err), err);
    return graph;
}

TEST(each_workload_is_placed_within_5_percent_of_its_live_peak)
{
    glob_t found;
    assert_int_equal(glob(NNT_TEST_DATA "/workloads/*.ini", 0, NULL, &found), 0);
    for (char **path = found.gl_pathv; *path; path++) {
        NNT_AUTO_FREE char *words = words_of(*path);
        NNT_AUTO(nnt_model) model = harness_model(words);
        NNT_AUTO(nnt_graph) graph = training_step(model);
        for (size_t threads = 1; threads <= 8; threads *= 2) {
            nnt_target target = {harness_kernels(), threads};
            nnt_plan plan;
            nnt_error err;
            assert_ok(nnt_plan_make(graph, &target, false, &plan, &err), err);
            if (plan.size_bytes > plan.live_peak_bytes + plan.live_peak_bytes / 20)
                fail_msg("%s takes %zu bytes for a live peak of %zu", *path, plan.size_bytes,
                         plan.live_peak_bytes);
        }
    }
    globfree(&found);
}

TEST(blocks_alive_together_never_overlap)
{
    nnt_block blocks[300];
    for (uint64_t seed = 0; seed < 10; seed++) {
        for (size_t i = 0; i < NNT_COUNT(blocks); i++) {
            uint64_t key = nnt_random_mix(seed, i);
            blocks[i].size_bytes = NNT_ALIGNMENT_BYTES * (1 + nnt_random_mix(key, 0) % 100);
            blocks[i].first = nnt_random_mix(key, 1) % 100;
            blocks[i].last = blocks[i].first + nnt_random_mix(key, 2) % 20;
        }
        size_t total_bytes;
        nnt_error err;
        assert_ok(nnt_place_blocks(blocks, NNT_COUNT(blocks), &total_bytes, &err), err);
        for (const nnt_block *a = blocks; a < blocks + NNT_COUNT(blocks); a++) {
            assert_true(a->offset + a->size_bytes <= total_bytes);
            for (const nnt_block *b = blocks; b < a; b++)
                assert_true(a->last < b->first || b->last < a->first ||
                            a->offset + a->size_bytes <= b->offset ||
                            b->offset + b->size_bytes <= a->offset);
        }
    }
}

/* The output of [a] spans several of the pool's tasks, and ends within a word of its mask. */
#define RELU_THEN(layers)                                                                          \
    "[model] loss=mse batch_size=3 [optimizer] type=sgd [in] type=input input_shape=2:38:42 "      \
    "[a] type=conv2d filters=5 kernel_size=1,1 activation=relu " layers
#define CONV "type=conv2d filters=2 kernel_size=1,1 "

enum {
    RELU_ELEMENTS = 3 * 5 * 38 * 42,
    MASK_BYTES = (RELU_ELEMENTS / 512 + 1) * 64,
};

static const struct {
    const char *model;
    size_t kept_bytes; /* For the relu's gradient. */
} relu_cases[] = {
    {RELU_THEN("[b] " CONV), RELU_ELEMENTS * sizeof(float)},
    {RELU_THEN("[b] " CONV "trainable=false"), MASK_BYTES},
    {RELU_THEN("[d] type=dropout dropout_rate=0.5 [b] " CONV), MASK_BYTES},
    {RELU_THEN("[p] type=pooling2d pooling=average pool_size=2,2 [b] " CONV), MASK_BYTES},
    {RELU_THEN("[p] type=pooling2d pooling=max pool_size=2,2 stride=2,2 [b] " CONV),
     RELU_ELEMENTS / 4 * sizeof(float)},
    {RELU_THEN("[p] type=pooling2d pooling=max pool_size=3,3 padding=same [b] " CONV
               "trainable=false"),
     MASK_BYTES},
};

static size_t kept_for_relu(const nnt_graph *graph)
{
    size_t total_bytes = 0;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        if (node->op == &nnt_op_relu_grad || node->op == &nnt_op_masked_relu_grad)
            total_bytes += nnt_type_bytes(&node->inputs[1]->type);
    }
    return total_bytes;
}

static float *first_weight_after_a_step(const nnt_model *model, bool plain)
{
    NNT_AUTO(nnt_session) session = harness_session(model, plain);
    harness_source samples = harness_samples(model->slots);
    nnt_step step = {.source = &samples.source, .learning_rate = 1};
    nnt_error err;
    assert_ok(nnt_session_run(session, NNT_MODE_TRAIN, model->batch_size, &step, &err), err);
    return harness_values(nnt_session_machine(session)->arena, model->variables.items[0]);
}

TEST(a_relu_keeps_no_more_than_its_gradient_needs)
{
    for (size_t c = 0; c < NNT_COUNT(relu_cases); c++) {
        NNT_AUTO(nnt_model) model = harness_model(relu_cases[c].model);
        NNT_AUTO(nnt_graph) graph = training_step(model);
        assert_int_equal(kept_for_relu(graph), relu_cases[c].kept_bytes);

        NNT_AUTO_FREE float *got = first_weight_after_a_step(model, false);
        NNT_AUTO_FREE float *want = first_weight_after_a_step(model, true);
        for (size_t i = 0; i < nnt_shape_count(&model->variables.items[0]->type.shape); i++)
            assert_close(got[i], want[i], 1e-5);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_workload_is_placed_within_5_percent_of_its_live_peak),
        cmocka_unit_test(blocks_alive_together_never_overlap),
        cmocka_unit_test(a_relu_keeps_no_more_than_its_gradient_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
