/* What the suites for tables share: a table goes in as text, and its samples come out as text. */
#pragma once

#include <stdio.h>

#include "base/dtype.h"
#include "client/lib/data/source.h"
#include "tests/client/fixture.h"

#define READING(...) ((nnt_source_options){.reading = {__VA_ARGS__}})
#define PLAIN ((nnt_source_options){0})

static inline nnt_source *open_table(void **state, const char *text, nnt_source_options options)
{
    nnt_error err;
    nnt_source *source = NULL;
    const char *path = nnt_test_write_text(*state, "table.csv", text);
    if (nnt_source_open(path, &options, &source, &err) < 0)
        fail_msg("%s, for:\n%s", err.message, text);
    assert_non_null(source);
    return source;
}

static inline void print_sample(const nnt_source *source, const char *record, FILE *out)
{
    for (size_t i = 0; i < source->n_fields; i++) {
        const nnt_source_field *field = &source->fields[i];
        fputs(field->is_label ? ">" : "", out);
        for (size_t k = 0; k < nnt_shape_count(&field->shape); k++, record += sizeof(float)) {
            float value;
            nnt_dtype_to_float(field->dtype, record, 1, 1, &value);
            if (field->is_label && source->preprocessing->n_classes > 0)
                fputs(source->preprocessing->classes[(size_t)value], out);
            else
                fprintf(out, "%s%.7g", k > 0 ? " " : "", value);
        }
    }
}

/* Expects samples as in "1 2>cat|3 4>dog". */
static inline void assert_samples(nnt_source *source, const char *expected)
{
    NNT_AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    NNT_AUTO_FREE char *record = nnt_malloc(source->record_bytes);
    while (source->position < source->samples) {
        nnt_error err;
        fputs(source->position > 0 ? "|" : "", out);
        assert_ok(nnt_source_read(source, 1, record, &err), err);
        print_sample(source, record, out);
    }
    fclose(out);
    assert_string_equal(text, expected);
}

static inline void assert_table(void **state, const char *text, nnt_source_options options,
                                const char *expected)
{
    NNT_AUTO(nnt_source) source = open_table(state, text, options);
    assert_samples(source, expected);
}

static inline void assert_table_refused(void **state, const char *text, nnt_source_options options,
                                        const char *part)
{
    nnt_error err;
    NNT_AUTO(nnt_source) source = NULL;
    const char *path = nnt_test_write_text(*state, "table.csv", text);
    if (nnt_source_open(path, &options, &source, &err) == 0)
        fail_msg("expected \"%s\" for:\n%s", part, text);
    assert_contains(err.message, "table.csv: ");
    assert_contains(err.message, part);
}
