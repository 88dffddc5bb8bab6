/* Finds the mean and deviation of each channel or column: given, known or measured. */
#include "client/lib/data/standardise.h"

#include <math.h>
#include <string.h>

#include "base/parse.h"
#include "base/region.h"

/* Welford's running figures, which stay exact where values are far from zero. */
typedef struct {
    double count;
    double mean;
    double squares; /* Of the distances from the mean. */
} moments;

struct nnt_standardiser {
    nnt_region region;
    Nnt__Pb__Standardisation figures; /* With no means if nothing is standardised. */
    moments *running;                 /* NULL unless it measures. */
    double scale;
};

void nnt_standardiser_free(nnt_standardiser *standardiser)
{
    if (standardiser)
        nnt_region_clear(&standardiser->region);
    free(standardiser);
}

static int allocate_figures(nnt_standardiser *made, size_t count, uint64_t stride, nnt_error *err)
{
    Nnt__Pb__Standardisation *figures = &made->figures;
    figures->mean = nnt_region_alloc(&made->region, count, sizeof(double));
    figures->deviation = nnt_region_alloc(&made->region, count, sizeof(double));
    if (!figures->mean || !figures->deviation)
        return nnt_fail_memory(err);
    figures->n_mean = count;
    figures->n_deviation = count;
    figures->has_stride = true;
    figures->stride = stride;
    return 0;
}

static int parse_figures(const char *option, const char *text, const nnt_standardised_parts *parts,
                         double *values, nnt_error *err)
{
    NNT_AUTO_FREE char *copy = nnt_strdup(text);
    if (!copy)
        return nnt_fail_memory(err);
    size_t count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(copy, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        double value;
        if (!nnt_parse_double(word, &value) || !isfinite((float)value))
            return nnt_fail(err, -EINVAL, "the %s option has \"%s\", expected a number", option,
                            word);
        if (count < parts->count)
            values[count] = value;
        count++;
    }
    if (count != 1 && count != parts->count)
        return nnt_fail(err, -EINVAL,
                        "the %s option has %zu numbers, expected one, or one for each %s (%zu)",
                        option, count, parts->noun, parts->count);
    for (; count < parts->count; count++)
        values[count] = values[0];
    return 0;
}

static int take_given(nnt_standardiser *made, const nnt_reading *reading,
                      const nnt_standardised_parts *parts, nnt_error *err)
{
    if (reading->standardise)
        return nnt_fail(err, -EINVAL,
                        "the standardise option measures the mean and deviation, so they cannot "
                        "be given too");
    const char *mean = reading->mean ? reading->mean : "0";
    const char *deviation = reading->deviation ? reading->deviation : "1";
    NNT_TRY(allocate_figures(made, parts->count, parts->stride, err));
    NNT_TRY(parse_figures("mean", mean, parts, made->figures.mean, err));
    NNT_TRY(parse_figures("deviation", deviation, parts, made->figures.deviation, err));
    for (size_t i = 0; i < parts->count; i++) {
        float value = (float)made->figures.deviation[i];
        if (value < 0 || !isnormal(value))
            return nnt_fail(err, -EINVAL, "the deviation option has %g, expected a number above 0",
                            made->figures.deviation[i]);
    }
    return 0;
}

static int take_known(nnt_standardiser *made, const Nnt__Pb__Standardisation *known, nnt_error *err)
{
    NNT_TRY(allocate_figures(made, known->n_mean, known->stride, err));
    memcpy(made->figures.mean, known->mean, known->n_mean * sizeof(double));
    memcpy(made->figures.deviation, known->deviation, known->n_mean * sizeof(double));
    return 0;
}

static int prepare_to_measure(nnt_standardiser *made, const nnt_standardised_parts *parts,
                              nnt_error *err)
{
    made->running = nnt_region_alloc(&made->region, parts->count, sizeof *made->running);
    if (!made->running)
        return nnt_fail_memory(err);
    return allocate_figures(made, parts->count, parts->stride, err);
}

static bool suits(const Nnt__Pb__Standardisation *known, const nnt_standardised_parts *parts)
{
    if (!known || known->n_mean != known->n_deviation)
        return false;
    return known->n_mean == 1 || (known->n_mean == parts->count && known->stride == parts->stride);
}

int nnt_standardiser_new(const nnt_source_options *options, const nnt_standardised_parts *parts,
                         nnt_standardiser **standardiser, nnt_error *err)
{
    NNT_AUTO(nnt_standardiser) made = nnt_calloc(1, sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    nnt__pb__standardisation__init(&made->figures);
    made->scale = options->scale != 0 ? options->scale : parts->scale;

    const nnt_reading *reading = &options->reading;
    if (reading->mean || reading->deviation)
        NNT_TRY(take_given(made, reading, parts, err));
    else if (options->known && suits(options->known->standardisation, parts))
        NNT_TRY(take_known(made, options->known->standardisation, err));
    else if (reading->standardise)
        NNT_TRY(prepare_to_measure(made, parts, err));
    *standardiser = NNT_MOVE(made);
    return 0;
}

bool nnt_standardiser_measures(const nnt_standardiser *standardiser)
{
    return standardiser->running != NULL;
}

void nnt_standardiser_add(nnt_standardiser *standardiser, size_t part, double value, uint64_t times)
{
    if (!standardiser->running || times == 0)
        return;
    moments *running = &standardiser->running[part];
    double distance = value - running->mean;
    running->count += (double)times;
    running->mean += distance * ((double)times / running->count);
    running->squares += distance * (value - running->mean) * (double)times;
}

void nnt_standardiser_settle(nnt_standardiser *standardiser, Nnt__Pb__Preprocessing *out)
{
    Nnt__Pb__Standardisation *figures = &standardiser->figures;
    for (size_t i = 0; standardiser->running && i < figures->n_mean; i++) {
        const moments *running = &standardiser->running[i];
        double deviation = sqrt(running->squares / running->count) * fabs(standardiser->scale);
        figures->mean[i] = running->mean * standardiser->scale;
        figures->deviation[i] = isnormal((float)deviation) ? deviation : 1;
    }
    out->standardisation = figures->n_mean > 0 ? figures : NULL;
}
