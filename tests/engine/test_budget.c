/* Budgets: seeded random graphs in every size of arena down to the least, against no limit. */
#include "tests/engine/harness.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/checked.h"

enum {
    THREADS = 3,
    GRAPHS = 30,
    SIZES = 4
};

#define SWAP_DIR "/var/tmp"

typedef struct {
    nnt_fit *fit;
    nnt_session *session;
} fitted;

static void fitted_clear(fitted *f)
{
    nnt_session_free(f->session);
    nnt_fit_free(f->fit);
}

#define AUTO_FITTED __attribute__((cleanup(fitted_clear))) fitted

static nnt_fit *fit_to(const nnt_model *model, nnt_mode mode, uint64_t arena_bytes, size_t part)
{
    nnt_fit_request request = {model,
                               {harness_kernels(), THREADS},
                               .mode = mode,
                               .batch = model->batch_size,
                               .arena_bytes = arena_bytes,
                               .part = part};
    nnt_fit *fit;
    nnt_error err;
    assert_ok(nnt_fit_new(&request, &fit, &err), err);
    return fit;
}

static void open_session(fitted *f)
{
    assert_non_null(f->fit->homes);
    assert_true(f->fit->homes->resident_bytes + f->fit->workspace_bytes <=
                f->fit->request.arena_bytes);
    nnt_session_options options = {harness_kernels(), THREADS, .fit = f->fit, .swap_dir = SWAP_DIR};
    nnt_error err;
    assert_ok(nnt_session_new(f->fit->request.model, &options, &f->session, &err), err);
    nnt_session_initialize(f->session, 1);
}

static fitted start(const nnt_model *model, nnt_mode mode, uint64_t arena_bytes, size_t part)
{
    fitted f = {fit_to(model, mode, arena_bytes, part), NULL};
    open_session(&f);
    harness_randomize(nnt_session_machine(f.session)->arena, &model->variables);
    return f;
}

static double run(const fitted *f, nnt_mode mode, uint64_t iteration, size_t batch)
{
    harness_source samples = harness_samples(nnt_session_model(f->session)->slots);
    nnt_step step = {.source = &samples.source,
                     .position = 100 * iteration,
                     .seed = 1,
                     .iteration = iteration,
                     .learning_rate = 0.02};
    nnt_error err;
    assert_ok(nnt_session_run(f->session, mode, batch, &step, &err), err);
    return step.loss;
}

/* A full batch, a short one, and an evaluation. */
static double train(const fitted *f)
{
    size_t batch = f->fit->request.batch;
    double losses = run(f, NNT_MODE_TRAIN, 0, batch);
    losses += run(f, NNT_MODE_TRAIN, 1, batch - 1);
    return losses + run(f, NNT_MODE_EVAL, 2, batch);
}

static void assert_same_variables(const fitted *a, const fitted *b, double tolerance)
{
    const nnt_variables *variables = &nnt_session_model(a->session)->variables;
    for (size_t v = 0; v < variables->count; v++) {
        const nnt_variable *variable = variables->items[v];
        const nnt_variable *twin = nnt_session_model(b->session)->variables.items[v];
        NNT_AUTO_FREE float *got = harness_values(nnt_session_machine(a->session)->arena, variable);
        NNT_AUTO_FREE float *want = harness_values(nnt_session_machine(b->session)->arena, twin);
        if (tolerance == 0)
            assert_memory_equal(got, want, nnt_type_bytes(&variable->type));
        for (size_t i = 0; tolerance > 0 && i < nnt_shape_count(&variable->type.shape); i++)
            assert_close(got[i], want[i], tolerance);
    }
}

static const nnt_agenda *agenda_of(const fitted *f)
{
    nnt_program *program;
    nnt_error err;
    const nnt_fit_request *request = &f->fit->request;
    assert_ok(nnt_session_program(f->session, request->mode, request->batch, &program, &err), err);
    return nnt_program_agenda(program);
}

/* A stay ends with its last run. */
static void assert_no_overlap(const nnt_agenda *agenda, size_t workspace_bytes)
{
    for (size_t i = 0; i < agenda->n_stays; i++) {
        const nnt_block *a = &agenda->stays[i].block;
        assert_true(a->offset + a->size_bytes <= workspace_bytes);
        for (size_t k = 0; k < i; k++) {
            const nnt_block *b = &agenda->stays[k].block;
            assert_true(a->last < b->first || b->last < a->first ||
                        a->offset + a->size_bytes <= b->offset ||
                        b->offset + b->size_bytes <= a->offset);
        }
    }
}

typedef struct {
    size_t repeats, activation_writes, variable_writes, splits;
} coverage;

static void count_means(const fitted *f, coverage *seen)
{
    const nnt_agenda *agenda = agenda_of(f);
    for (size_t i = 0; i < agenda->n_runs; i++)
        seen->repeats += agenda->runs[i].repeated;
    for (const nnt_transfer *t = agenda->transfers; t < agenda->transfers + agenda->n_transfers;
         t++)
        *(t->tensor->variable ? &seen->variable_writes : &seen->activation_writes) += t->write;
    seen->splits += f->fit->part < f->fit->request.batch;
}

/* `part` is the batch to rule out splitting, or 0 to allow it. */
static void check_budgets(const nnt_model *model, size_t part, coverage *seen)
{
    AUTO_FITTED free_run = start(model, NNT_MODE_TRAIN, NNT_NO_LIMIT, part);
    double loss = train(&free_run);
    uint64_t least = free_run.fit->least_bytes;
    uint64_t most = free_run.fit->unlimited_bytes;
    NNT_AUTO(nnt_fit) too_small = fit_to(model, NNT_MODE_TRAIN, least - 1, part);
    assert_null(too_small->homes);

    for (uint64_t size = 0; size < SIZES && least < most; size++) {
        AUTO_FITTED tight =
            start(model, NNT_MODE_TRAIN, least + (most - least) * size * size / 20, part);
        double tolerance = tight.fit->part < model->batch_size ? 1e-5 : 0;
        assert_close(train(&tight), loss, tolerance);
        assert_same_variables(&tight, &free_run, tolerance);
        assert_no_overlap(agenda_of(&tight), tight.fit->workspace_bytes);
        count_means(&tight, seen);
    }
}

TEST(a_budget_does_not_change_what_random_graphs_learn)
{
    static const char *const settings[] = {
        "[optimizer] momentum=0.9",
        "[model] clip_grad_by_norm=0.5",
        "",
        "[model] loss_scale=8",
    };
    coverage seen = {0};
    for (uint64_t seed = 0; seed < GRAPHS; seed++) {
        NNT_AUTO_FREE char *layers = harness_random_model(seed, 600);
        NNT_AUTO_FREE char *text =
            nnt_format("%s [model] batch_size=7 %s", layers, settings[seed % 4]);
        NNT_AUTO(nnt_model) model = harness_model(text);
        check_budgets(model, seed % 3 ? model->batch_size : 0, &seen);
    }
    assert_true(seen.repeats > 20 && seen.activation_writes > 20 && seen.splits > 2);
}

#define DENSE "type=fully_connected activation=tanh "
#define HEAVY                                                                                      \
    "[model] loss=mse batch_size=5 [in] type=input input_shape=200 [a] " DENSE "unit=300 "         \
    "[b] " DENSE "unit=300 trainable=false [c] " DENSE "unit=300 [d] " DENSE                       \
    "unit=300 shared_from=c "                                                                      \
    "[e] " DENSE "unit=80 flatten=true "

TEST(swapped_weights_and_moments_give_the_same_bits)
{
    static const char *const texts[] = {
        HEAVY,
        HEAVY "[model] model_tensor_type=fp16-fp16",
        HEAVY "[model] dynamic_fine_tuning_threshold=0.0002 fsu_lookahead=1",
        ("[model] loss=mse batch_size=3 [a] type=conv2d input_shape=40:4:4 filters=40 "
         "kernel_size=3 "
         "padding=1 [n] type=batch_normalization [b] type=conv2d filters=50 kernel_size=3"),
    };
    coverage seen = {0};
    for (size_t i = 0; i < NNT_COUNT(texts); i++) {
        NNT_AUTO(nnt_model) model = harness_model(texts[i]);
        check_budgets(model, model->batch_size, &seen);
    }
    assert_true(seen.variable_writes > 20);
}

static uint64_t bytes_written_by_a_step(const char *text, nnt_mode mode)
{
    NNT_AUTO(nnt_model) model = harness_model(text);
    AUTO_FITTED f = start(model, mode, NNT_NO_LIMIT, 0);
    nnt_arena *arena = nnt_session_machine(f.session)->arena;
    run(&f, mode, 0, model->batch_size);
    nnt_swap_traffic before = nnt_swap_totals(nnt_arena_swap(arena));
    size_t allocations = nnt_allocation_count();
    run(&f, mode, 1, model->batch_size);
    assert_int_equal(nnt_allocation_count(), allocations);
    nnt_swap_traffic after = nnt_swap_totals(nnt_arena_swap(arena));
    assert_true(after.read_bytes > before.read_bytes);
    return after.written_bytes - before.written_bytes;
}

TEST(only_changed_variables_are_written)
{
#define STREAMED HEAVY "[model] fsu=true [optimizer] type=sgd "
    size_t trained_bytes = 0;
    static const size_t trained_rows[] = {200, 300, 80};
    for (size_t i = 0; i < NNT_COUNT(trained_rows); i++)
        trained_bytes += nnt_round_up(trained_rows[i] * 300 * sizeof(float), NNT_PAGE_BYTES);
    assert_int_equal(bytes_written_by_a_step(STREAMED, NNT_MODE_TRAIN), trained_bytes);
    assert_int_equal(bytes_written_by_a_step(STREAMED, NNT_MODE_EVAL), 0);
    assert_int_equal(bytes_written_by_a_step(STREAMED "[model] dynamic_fine_tuning_threshold=1e6",
                                             NNT_MODE_TRAIN),
                     0);
}

/* From w = 0 the gradient is -2 x y / units, so this rate makes w the outer product. */
TEST(a_weight_larger_than_the_arena_trains_in_tiles)
{
    enum {
        ROWS = 36000,
        UNITS = 100,
        ARENA_BYTES = 7 << 20
    };
    NNT_AUTO(nnt_model)
    model = harness_model("[model] loss=mse [optimizer] type=sgd [wide] type=fully_connected "
                          "input_shape=36000 unit=100 "
                          "weight_initializer=zeros");
    AUTO_FITTED f = {fit_to(model, NNT_MODE_TRAIN, ARENA_BYTES, 0), NULL};
    assert_true(nnt_type_bytes(&model->variables.items[0]->type) > ARENA_BYTES);
    open_session(&f);
    nnt_session *session = f.session;
    nnt_error err;

    static float x[ROWS];
    static float y[UNITS];
    for (size_t i = 0; i < ROWS; i++)
        x[i] = harness_value(1, i);
    for (size_t i = 0; i < UNITS; i++)
        y[i] = harness_value(2, i);
    harness_source samples = harness_samples(model->slots);
    samples.fixed = (const float *[]){x, y};
    nnt_step step = {.source = &samples.source, .learning_rate = UNITS / 2.0};
    assert_ok(nnt_session_run(session, NNT_MODE_TRAIN, 1, &step, &err), err);
    NNT_AUTO_FREE float *w =
        harness_values(nnt_session_machine(session)->arena, model->variables.items[0]);
    for (size_t i = 0; i < (size_t)ROWS * UNITS; i += 97)
        assert_close(w[i], x[i / UNITS] * y[i % UNITS], 1e-6);
}

TEST(a_weight_with_very_long_rows_has_small_tiles_too)
{
    NNT_AUTO(nnt_model) model = harness_model("[a] input_shape=16 unit=1000000 " DENSE);
    assert_int_equal(model->variables.items[0]->n_tiles, 16);
}

/* The same model with its tiles taken away again. */
static nnt_model *untiled_model(const char *text)
{
    nnt_model *model = harness_model(text);
    assert_true(model->variables.items[0]->n_tiles + model->variables.items[2]->n_tiles > 3);
    for (size_t i = 0; i < model->variables.count; i++)
        model->variables.items[i]->n_tiles = 0;
    model->variables.n_parts = 0;
    return model;
}

TEST(tiles_train_as_whole_weights_do)
{
#define TILED "[model] loss=mse batch_size=2 [optimizer] type=sgd momentum=0.5 "
    static const char *const texts[] = {
        TILED "[a] input_shape=3 unit=2100 " DENSE "[b] unit=1000 weight_regularizer=l2norm "
              "weight_regularizer_constant=0.001 activation=relu type=fully_connected",
        TILED "[index] type=input input_shape=6 [far] type=pow exponent=16 "
              "[e] type=embedding in_dim=70000 out_dim=30 [b] unit=2 " DENSE,
        TILED "[a] type=conv2d input_shape=2:3:3 filters=1100 kernel_size=1 "
              "[b] type=conv2d filters=430 kernel_size=3",
    };
    for (size_t i = 0; i < NNT_COUNT(texts); i++) {
        NNT_AUTO(nnt_model) tiled = harness_model(texts[i]);
        NNT_AUTO(nnt_model) whole = untiled_model(texts[i]);
        NNT_AUTO(nnt_fit) free_fit = fit_to(tiled, NNT_MODE_TRAIN, NNT_NO_LIMIT, 2);
        assert_true(free_fit->least_bytes < 9 << 20);
        AUTO_FITTED tight = {fit_to(tiled, NNT_MODE_TRAIN, free_fit->least_bytes, 2), NULL};
        AUTO_FITTED plain = {fit_to(whole, NNT_MODE_TRAIN, NNT_NO_LIMIT, 2), NULL};
        open_session(&tight);
        open_session(&plain);
        for (uint64_t step = 0; step < 2; step++)
            assert_close(run(&tight, NNT_MODE_TRAIN, step, 2), run(&plain, NNT_MODE_TRAIN, step, 2),
                         1e-5);
        assert_same_variables(&tight, &plain, 1e-6);
    }
}

TEST(a_failed_write_fails_the_step_and_all_after_it)
{
    NNT_AUTO(nnt_model) model = harness_model(STREAMED);
    AUTO_FITTED f = start(model, NNT_MODE_TRAIN, NNT_NO_LIMIT, 0);
    run(&f, NNT_MODE_TRAIN, 0, 5);
    harness_source samples = harness_samples(model->slots);
    nnt_step step = {.source = &samples.source};
    nnt_error err;

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){NNT_PAGE_BYTES, usual.rlim_max});
    int rc = nnt_session_run(f.session, NNT_MODE_TRAIN, 5, &step, &err);
    setrlimit(RLIMIT_FSIZE, &usual);

    assert_int_equal(rc, -EFBIG);
    assert_contains(err.message, "cannot write the swap file in " SWAP_DIR);
    assert_int_equal(nnt_arena_flush(nnt_session_machine(f.session)->arena, &err), -EFBIG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_budget_does_not_change_what_random_graphs_learn),
        cmocka_unit_test(swapped_weights_and_moments_give_the_same_bits),
        cmocka_unit_test(only_changed_variables_are_written),
        cmocka_unit_test(a_weight_larger_than_the_arena_trains_in_tiles),
        cmocka_unit_test(a_weight_with_very_long_rows_has_small_tiles_too),
        cmocka_unit_test(tiles_train_as_whole_weights_do),
        cmocka_unit_test(a_failed_write_fails_the_step_and_all_after_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
