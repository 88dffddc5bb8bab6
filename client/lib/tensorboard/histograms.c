/* A weight is streamed twice, for its range and then for its counts, so that none is ever held. */
#include "client/lib/tensorboard/histograms.h"

#include <inttypes.h>
#include <math.h>

#include "base/checked.h"
#include "client/lib/result.h"
#include "client/lib/tensorboard/event_file.h"
#include "client/lib/variables.h"
#include "proto/frame.h"

enum {
    BUCKETS = 30 /* As many as TensorBoard draws. */
};

typedef struct {
    Nnt__Tb__Value value;
    Nnt__Tb__Histogram histogram;
    double upper_edges[BUCKETS];
    double counts[BUCKETS];
} weight_entry;

static void measure_piece(void *context, const float *values, size_t count)
{
    Nnt__Tb__Histogram *histogram = context;
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        if (!isfinite(value))
            continue;
        histogram->min = value < histogram->min ? value : histogram->min;
        histogram->max = value > histogram->max ? value : histogram->max;
        histogram->count++;
        histogram->sum += value;
        histogram->sum_of_squares += value * value;
    }
}

static void count_piece(void *context, const float *values, size_t count)
{
    Nnt__Tb__Histogram *histogram = context;
    double range = histogram->max - histogram->min;
    double buckets_per_unit = range > 0 ? BUCKETS / range : 0;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            continue;
        size_t bucket = (size_t)((values[i] - histogram->min) * buckets_per_unit);
        histogram->counts[nnt_min(bucket, BUCKETS - 1)]++;
    }
}

static void start_histogram(weight_entry *entry)
{
    Nnt__Tb__Histogram *histogram = &entry->histogram;
    nnt__tb__value__init(&entry->value);
    nnt__tb__histogram__init(histogram);
    entry->value.histogram = histogram;
    histogram->upper_edges = entry->upper_edges;
    histogram->counts = entry->counts;
    NNT_PB_SET(histogram, min, INFINITY);
    NNT_PB_SET(histogram, max, -INFINITY);
    NNT_PB_SET(histogram, count, 0);
    NNT_PB_SET(histogram, sum, 0);
    NNT_PB_SET(histogram, sum_of_squares, 0);
}

/* The buckets are equally wide. Values that are all the same get just one. */
static void lay_out_buckets(Nnt__Tb__Histogram *histogram)
{
    if (histogram->count == 0)
        histogram->min = histogram->max = 0;
    double range = histogram->max - histogram->min;
    size_t buckets = range > 0 ? BUCKETS : 1;
    for (size_t i = 1; i < buckets; i++)
        histogram->upper_edges[i - 1] = histogram->min + range * (double)i / BUCKETS;
    histogram->upper_edges[buckets - 1] = histogram->max;
    histogram->n_upper_edges = buckets;
    histogram->n_counts = buckets;
}

static int summarise_weight(nnt_client *client, uint64_t checkpoint,
                            const nnt_variable_info *weight, nnt_region *region,
                            Nnt__Tb__Value **value, nnt_error *err)
{
    weight_entry *entry = nnt_region_alloc(region, 1, sizeof *entry);
    char *tag = nnt_event_text(nnt_region_format(region, "weights/%s", weight->name));
    if (!entry || !tag)
        return nnt_fail_memory(err);
    start_histogram(entry);
    entry->value.tag = tag;
    NNT_TRY(nnt_variable_stream(client, checkpoint, weight, measure_piece, &entry->histogram, err));
    lay_out_buckets(&entry->histogram);
    NNT_TRY(nnt_variable_stream(client, checkpoint, weight, count_piece, &entry->histogram, err));
    *value = &entry->value;
    return 0;
}

int nnt_summarise_weights(nnt_client *client, const char *model, uint64_t checkpoint,
                          nnt_region *region, Nnt__Tb__Summary *summary, nnt_error *err)
{
    const char *options[] = {nnt_region_format(region, "checkpoint=%" PRIu64, checkpoint), NULL};
    if (!options[0])
        return nnt_fail_memory(err);
    NNT_AUTO_RESULT nnt_variable_list *variables = NULL;
    NNT_TRY(nnt_list_variables(client, model, options, &variables, err));
    summary->values = nnt_region_alloc(region, variables->count, sizeof *summary->values);
    if (!summary->values)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < variables->count; i++) {
        if (!variables->items[i]->is_optimizer_state)
            NNT_TRY(summarise_weight(client, checkpoint, variables->items[i], region,
                                     &summary->values[summary->n_values++], err));
    }
    return 0;
}
