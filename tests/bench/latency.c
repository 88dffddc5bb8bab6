/* How long a warm inference takes, on an idle machine and beside background training. */
#include <poll.h>

#include "base/clock.h"
#include "client/lib/infer.h"
#include "tests/bench/rig.h"

enum {
    SIDE = 28,
    WARM_UP_CALLS = 100,
    CALLS = 1500,
    ROUNDS = 3,
    /* An app does something between its calls; and without a gap, training would get no CPU. */
    GAP_MS = 1,
};

static const double MAX_ADDED_US = 200;
static const double MAX_P99_RATIO = 2;

typedef struct {
    double model_us; /* These two are medians. */
    double added_us;
    double p99_us; /* Of the whole round trip. */
} figures;

static int time_call(bench_rig *rig, double *whole_us, double *model_us, nnt_error *err)
{
    static const float image[SIDE * SIDE] = {1};
    nnt_tensor input = {.data = image, .dtype = NNT_FLOAT32, .shape = {3, {1, SIDE, SIDE}}};
    nnt_tensor output;
    nnt_infer_facts facts;
    double started = nnt_clock_seconds();
    NNT_TRY(nnt_infer_reporting(rig->client, "served", NULL, &input, 1, &output, 1, &facts, err));
    *whole_us = (nnt_clock_seconds() - started) * 1e6;
    *model_us = (double)facts.model_ns / 1e3;
    nnt_tensor_clear(&output);
    return 0;
}

static int measure(bench_rig *rig, int gap_ms, figures *out, nnt_error *err)
{
    double whole_us[CALLS];
    double model_us[CALLS];
    double added_us[CALLS];
    for (int i = 0; i < WARM_UP_CALLS; i++)
        NNT_TRY(time_call(rig, whole_us, model_us, err));
    for (int i = 0; i < CALLS; i++) {
        poll(NULL, 0, gap_ms);
        NNT_TRY(time_call(rig, &whole_us[i], &model_us[i], err));
        added_us[i] = whole_us[i] - model_us[i];
    }
    out->model_us = bench_quantile(model_us, CALLS, 0.5);
    out->added_us = bench_quantile(added_us, CALLS, 0.5);
    out->p99_us = bench_quantile(whole_us, CALLS, 0.99);
    return 0;
}

static int measure_beside_training(bench_rig *rig, figures *out, double *steps, nnt_error *err)
{
    uint64_t before;
    uint64_t after;
    NNT_TRY(bench_training_start(rig, err));
    NNT_TRY(bench_training_steps(rig, &before, err));
    NNT_TRY(measure(rig, GAP_MS, out, err));
    NNT_TRY(bench_training_steps(rig, &after, err));
    if (after == before)
        return nnt_fail(err, -EAGAIN, "background training made no step during the inferences");
    *steps = (double)(after - before);
    return bench_training_stop(rig, err);
}

static int judge_round_trip(bench_rig *rig, bool *missed, nnt_error *err)
{
    figures rapid;
    figures paced;
    NNT_TRY(measure(rig, 0, &rapid, err));
    NNT_TRY(measure(rig, GAP_MS, &paced, err));
    bench_note("the model's own time", rapid.model_us, "us");
    bench_judge("a round trip adds, back to back", rapid.added_us, MAX_ADDED_US, "us", missed);
    bench_judge("a round trip adds, after a pause", paced.added_us, MAX_ADDED_US, "us", missed);
    return 0;
}

/* The two sides alternate, since the machine's speed drifts. */
static int judge_percentile(bench_rig *rig, bool *missed, nnt_error *err)
{
    double idle_us[ROUNDS];
    double busy_us[ROUNDS];
    double ratios[ROUNDS];
    double steps[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        figures idle;
        figures busy;
        NNT_TRY(measure(rig, GAP_MS, &idle, err));
        NNT_TRY(measure_beside_training(rig, &busy, &steps[i], err));
        idle_us[i] = idle.p99_us;
        busy_us[i] = busy.p99_us;
        ratios[i] = busy.p99_us / idle.p99_us;
    }
    bench_note("99th percentile, idle", bench_quantile(idle_us, ROUNDS, 0.5), "us");
    bench_note("99th percentile, during background training", bench_quantile(busy_us, ROUNDS, 0.5),
               "us");
    bench_note("  which meanwhile made", bench_quantile(steps, ROUNDS, 0.5), "steps");
    bench_judge("their ratio", bench_quantile(ratios, ROUNDS, 0.5), MAX_P99_RATIO, "times", missed);
    return 0;
}

int bench_latency(bool *missed, nnt_error *err)
{
    BENCH_AUTO_RIG(rig);
    NNT_TRY(bench_rig_start(&rig, BENCH_PRIORITY_ALONE, NNT_BENCH_WORKLOADS "/resnet18.ini", err));
    NNT_TRY(judge_round_trip(&rig, missed, err));
    return judge_percentile(&rig, missed, err);
}
