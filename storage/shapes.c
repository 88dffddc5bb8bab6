/* Checks the shapes of tensors and of datasets' fields where they enter the store. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/dtype.h"
#include "storage/internal.h"

int nnt_store_measure(nnt_dtype dtype, const uint64_t *dims, size_t rank, uint64_t *size_bytes,
                      nnt_error *err)
{
    int64_t size = (int64_t)nnt_dtype_bytes(dtype);
    if (size == 0)
        return nnt_fail(err, -EINVAL, "unknown data type %u", dtype);
    if (rank > NNT_MAX_RANK)
        return nnt_fail(err, -EINVAL, "it has %zu axes, and the limit is %d", rank, NNT_MAX_RANK);
    for (size_t i = 0; i < rank; i++) {
        if (__builtin_mul_overflow(size, dims[i], &size))
            return nnt_fail(err, -E2BIG, "it is too large");
    }
    *size_bytes = (uint64_t)size;
    return 0;
}

static int measure_field(const nnt_stored_field *field, uint64_t *size_bytes, nnt_error *err)
{
    NNT_TRY(nnt_store_measure(field->dtype, field->dims, field->rank, size_bytes, err));
    if (*size_bytes == 0)
        return nnt_fail(err, -EINVAL, "it has an axis of length 0");
    if (!isfinite(field->scale))
        return nnt_fail(err, -EINVAL, "its scale is %g, expected a finite number", field->scale);
    return 0;
}

static int check_field_name(const nnt_stored_field *fields, size_t index, nnt_error *err)
{
    NNT_TRY(nnt_store_check_name("field", fields[index].name, err));
    for (size_t i = 0; i < index; i++) {
        if (strcmp(fields[i].name, fields[index].name) == 0)
            return nnt_fail(err, -EINVAL, "two fields are named \"%s\"", fields[i].name);
    }
    return 0;
}

int nnt_fields_measure(const nnt_stored_field *fields, size_t n_fields, size_t *field_bytes,
                       nnt_error *err)
{
    if (n_fields == 0 || n_fields > NNT_STORE_MAX_FIELDS)
        return nnt_fail(err, -EINVAL, "a sample has %zu fields, expected 1 to %d", n_fields,
                        NNT_STORE_MAX_FIELDS);

    uint64_t record_bytes = 0;
    for (size_t i = 0; i < n_fields; i++) {
        NNT_TRY(check_field_name(fields, i, err));
        uint64_t size_bytes;
        int rc = measure_field(&fields[i], &size_bytes, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "field \"%s\"", fields[i].name);
        record_bytes += size_bytes;
        if (record_bytes > NNT_STORE_MAX_RECORD_BYTES)
            return nnt_fail(err, -E2BIG, "field \"%s\" takes a sample past the limit of %d bytes",
                            fields[i].name, NNT_STORE_MAX_RECORD_BYTES);
        field_bytes[i] = (size_t)size_bytes;
    }
    return 0;
}

static bool same_field(const nnt_stored_field *a, const nnt_stored_field *b)
{
    return strcmp(a->name, b->name) == 0 && a->is_label == b->is_label && a->dtype == b->dtype &&
           a->scale == b->scale && a->rank == b->rank &&
           memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

typedef struct {
    char text[NNT_STORE_MAX_NAME_BYTES + 200];
} field_text;

static field_text describe(const nnt_stored_field *field)
{
    char dims[NNT_MAX_RANK * sizeof ", 18446744073709551615"] = "";
    size_t length = 0;
    for (size_t i = 0; i < field->rank; i++)
        length += (size_t)sprintf(dims + length, "%s%" PRIu64, i ? ", " : "", field->dims[i]);

    field_text out;
    snprintf(out.text, sizeof out.text, "%s \"%s\" (%s [%s], scale %.9g)",
             field->is_label ? "label" : "input", field->name, nnt_dtype_name(field->dtype), dims,
             field->scale);
    return out;
}

int nnt_fields_check_same(const nnt_stored_dataset *dataset, const nnt_stored_field *fields,
                          size_t n_fields, nnt_error *err)
{
    if (n_fields != dataset->n_fields)
        return nnt_fail(err, -EINVAL, "the new samples have %zu fields, expected %zu", n_fields,
                        dataset->n_fields);
    for (size_t i = 0; i < n_fields; i++) {
        if (!same_field(&fields[i], &dataset->fields[i]))
            return nnt_fail(err, -EINVAL, "the new samples have the field %s, expected %s",
                            describe(&fields[i]).text, describe(&dataset->fields[i]).text);
    }
    return 0;
}
