/* Checks Preprocessing messages, alone and against each other. */
#include "daemon/runner/preprocessing_check.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "storage/store.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int check_classes(char *const *names, size_t count, nnt_error *err)
{
    if (count > NNT_PREPROCESSING_MAX_CLASSES)
        return nnt_fail(err, -EINVAL, "there are %zu classes, and the limit is %d", count,
                        NNT_PREPROCESSING_MAX_CLASSES);
    NNT_AUTO_FREE char **sorted = nnt_calloc(count, sizeof *sorted);
    if (!sorted)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        NNT_TRY(nnt_store_check_name("class", names[i], err));
        sorted[i] = names[i];
    }
    qsort((void *)sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 1; i < count; i++) {
        if (strcmp(sorted[i - 1], sorted[i]) == 0)
            return nnt_fail(err, -EINVAL, "class \"%s\" is listed twice", sorted[i]);
    }
    return 0;
}

/* Models compute with floats, so the figures must hold as those. */
static int check_figures(const Nnt__Pb__Standardisation *figures, nnt_error *err)
{
    if (!figures->n_mean || figures->n_mean != figures->n_deviation)
        return nnt_fail(err, -EINVAL,
                        "there are %zu means and %zu deviations, expected as many of each",
                        figures->n_mean, figures->n_deviation);
    if (!figures->stride)
        return nnt_fail(err, -EINVAL, "the stride of the means must be at least 1");
    for (size_t i = 0; i < figures->n_mean; i++) {
        if (!isfinite((float)figures->mean[i]))
            return nnt_fail(err, -EINVAL, "mean %zu is %g, expected a finite 32-bit number", i + 1,
                            figures->mean[i]);
        if (!isnormal((float)figures->deviation[i]) || figures->deviation[i] < 0)
            return nnt_fail(err, -EINVAL, "deviation %zu is %g, expected a 32-bit number above 0",
                            i + 1, figures->deviation[i]);
    }
    return 0;
}

static int check_image(const Nnt__Pb__ImageReading *image, nnt_error *err)
{
    if (!image->channels || !image->height || !image->width)
        return nnt_fail(err, -EINVAL, "an image needs channels, a height and a width");
    if (!protobuf_c_enum_descriptor_get_value(&nnt__pb__image_reading__resize__descriptor,
                                              image->resize))
        return nnt_fail(err, -EINVAL, "an image must be resized by STRETCH or CROP");
    return 0;
}

/* A column may have no name. */
static int check_columns(char *const *names, size_t count, nnt_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (names[i] && *names[i])
            NNT_TRY(nnt_store_check_name("column", names[i], err));
    }
    return 0;
}

int nnt_preprocessing_check(const Nnt__Pb__Preprocessing *preprocessing, nnt_error *err)
{
    size_t size_bytes = nnt__pb__preprocessing__get_packed_size(preprocessing);
    if (size_bytes > NNT_PREPROCESSING_MAX_BYTES)
        return nnt_fail(err, -E2BIG,
                        "the class names, columns and means take %zu bytes, and the limit is %d",
                        size_bytes, NNT_PREPROCESSING_MAX_BYTES);
    NNT_TRY(check_classes(preprocessing->classes, preprocessing->n_classes, err));
    if (preprocessing->standardisation)
        NNT_TRY(check_figures(preprocessing->standardisation, err));
    if (preprocessing->image)
        NNT_TRY(check_image(preprocessing->image, err));
    const Nnt__Pb__TableReading *table = preprocessing->table;
    if (!table)
        return 0;
    NNT_TRY(check_columns(table->inputs, table->n_inputs, err));
    NNT_TRY(check_columns(table->labels, table->n_labels, err));
    return check_columns(&table->group, 1, err);
}

int nnt_standardisation_check_fit(const Nnt__Pb__Standardisation *figures, uint64_t values,
                                  nnt_error *err)
{
    if (!figures ||
        (values % figures->stride == 0 && values / figures->stride % figures->n_mean == 0))
        return 0;
    return nnt_fail(err, -EINVAL,
                    "%zu means, each for %" PRIu64
                    " values in turn, do not fit a sample of %" PRIu64 " values",
                    figures->n_mean, figures->stride, values);
}

int nnt_table_reading_check_same(const Nnt__Pb__TableReading *found,
                                 const Nnt__Pb__TableReading *expected, const char *whose,
                                 nnt_error *err)
{
    if (!found || !expected)
        return 0;
    if (found->n_inputs != expected->n_inputs)
        return nnt_fail(err, -EINVAL, "it has %zu input columns, but %s has %zu", found->n_inputs,
                        whose, expected->n_inputs);
    for (size_t i = 0; i < found->n_inputs; i++) {
        if (strcmp(found->inputs[i], expected->inputs[i]) != 0)
            return nnt_fail(err, -EINVAL,
                            "its input column %zu is \"%.100s\", but that of %s is \"%.100s\"; "
                            "name the same columns in the same order",
                            i + 1, found->inputs[i], whose, expected->inputs[i]);
    }
    uint32_t rows = found->window ? found->window : 1;
    uint32_t expected_rows = expected->window ? expected->window : 1;
    if (rows != expected_rows)
        return nnt_fail(err, -EINVAL,
                        "its window has %" PRIu32 " rows, but that of %s has %" PRIu32, rows, whose,
                        expected_rows);
    if (rows > 1 && found->n_inputs > 1 && found->columns_first != expected->columns_first)
        return nnt_fail(err, -EINVAL, "its windows have %s first, unlike those of %s",
                        found->columns_first ? "columns" : "rows", whose);
    return 0;
}
