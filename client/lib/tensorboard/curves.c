/* A figure that was not measured is NaN here, and gives no point. */
#include "client/lib/tensorboard/curves.h"

#include <assert.h>
#include <math.h>

#include "proto/frame.h"

enum {
    MAX_POINTS = 16
};

typedef struct {
    const char *tag;
    double value;
} point;

int nnt_write_summary(nnt_event_file *file, Nnt__Tb__Summary *summary, uint64_t step,
                      double unix_seconds, nnt_error *err)
{
    Nnt__Tb__Event event = NNT__TB__EVENT__INIT;
    NNT_PB_SET(&event, unix_seconds, unix_seconds);
    NNT_PB_SET(&event, step, (int64_t)step);
    event.summary = summary;
    return summary->n_values ? nnt_event_file_append(file, &event, err) : 0;
}

static int write_points(nnt_event_file *file, const point *points, size_t count, uint64_t step,
                        double unix_seconds, nnt_error *err)
{
    assert(count <= MAX_POINTS);
    Nnt__Tb__Value values[MAX_POINTS];
    Nnt__Tb__Value *known[MAX_POINTS];
    Nnt__Tb__Summary summary = NNT__TB__SUMMARY__INIT;
    summary.values = known;
    for (size_t i = 0; i < count; i++) {
        if (isnan(points[i].value))
            continue;
        nnt__tb__value__init(&values[i]);
        values[i].tag = (char *)points[i].tag;
        NNT_PB_SET(&values[i], scalar, (float)points[i].value);
        known[summary.n_values++] = &values[i];
    }
    return nnt_write_summary(file, &summary, step, unix_seconds, err);
}

static double loss_of(const nnt_score *score)
{
    return score ? score->loss : NAN;
}

static double accuracy_of(const nnt_score *score)
{
    return score ? score->accuracy : NAN;
}

static double memory_of(uint64_t size_bytes)
{
    return size_bytes ? (double)size_bytes : NAN;
}

int nnt_write_epoch_points(nnt_event_file *file, const nnt_epoch_info *epoch, double unix_seconds,
                           nnt_error *err)
{
    const point points[] = {
        {"loss/train", loss_of(epoch->train)},
        {"loss/valid", loss_of(epoch->valid)},
        {"loss/test", loss_of(epoch->test)},
        {"accuracy/train", accuracy_of(epoch->train)},
        {"accuracy/valid", accuracy_of(epoch->valid)},
        {"accuracy/test", accuracy_of(epoch->test)},
        {"learning_rate", epoch->learning_rate},
        {"memory/peak_rss_bytes", memory_of(epoch->peak_rss_bytes)},
        {"epoch_seconds", epoch->seconds},
    };
    return write_points(file, points, NNT_COUNT(points), epoch->epoch, unix_seconds, err);
}

int nnt_write_progress_points(nnt_event_file *file, const nnt_run_info *run, double unix_seconds,
                              nnt_error *err)
{
    const point points[] = {
        {NNT_PROGRESS_TAG "loss", loss_of(run->train)},
        {NNT_PROGRESS_TAG "accuracy", accuracy_of(run->train)},
        {NNT_PROGRESS_TAG "samples_per_second", run->samples_per_second},
        {NNT_PROGRESS_TAG "peak_rss_bytes", memory_of(run->peak_rss_bytes)},
    };
    return write_points(file, points, NNT_COUNT(points), run->steps, unix_seconds, err);
}
