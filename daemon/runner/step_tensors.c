/* Checks and converts the tensors of a trainer's calls. */
#include "daemon/runner/step_tensors.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/dtype.h"
#include "daemon/runner/describe.h"
#include "daemon/runner/shared_memory.h"
#include "proto/frame.h"

enum {
    STAGED_ELEMENTS = 16384
};

int nnt_step_read(int fd, const Nnt__Pb__Tensor *tensor, size_t first, size_t count, float *values,
                  nnt_error *err)
{
    uint64_t element_bytes = nnt_dtype_bytes(tensor->dtype);
    if (!element_bytes)
        return nnt_fail(err, -EINVAL, "unknown element type %u", tensor->dtype);
    if (!tensor->has_shared_offset)
        return nnt_fail(err, -EINVAL, "a trainer's tensors must be in shared memory");
    NNT_TRY(
        nnt_shared_memory_check(fd, tensor->shared_offset, (first + count) * element_bytes, err));

    float staged[STAGED_ELEMENTS];
    for (size_t done = 0; done < count; done += STAGED_ELEMENTS) {
        size_t some = nnt_min(STAGED_ELEMENTS, count - done);
        NNT_TRY(nnt_shared_memory_read(fd, tensor->shared_offset + (first + done) * element_bytes,
                                       staged, some * element_bytes, err));
        nnt_dtype_to_float(tensor->dtype, staged, some, tensor->scale, values + done);
    }
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            return nnt_fail(err, -EINVAL, "element %zu is NaN or infinite", first + i);
    }
    return 0;
}

int nnt_step_read_rows(int fd, const Nnt__Pb__Tensor *tensor, size_t samples, const nnt_rows *rows,
                       nnt_error *err)
{
    size_t found;
    NNT_TRY(nnt_count_samples(tensor, &rows->sample, &found, err));
    if (found != samples)
        return nnt_fail(err, -EINVAL, "found %zu samples, and the batch has %zu", found, samples);
    return nnt_step_read(fd, tensor, 0, samples * nnt_shape_count(&rows->sample), rows->values,
                         err);
}

/* From the back, so that no row overwrites a number that is still to be read. */
static int spread_classes(float *values, size_t count, size_t classes, nnt_error *err)
{
    for (size_t i = count; i-- > 0;) {
        double number = values[i];
        if (number < 0 || number >= (double)classes || number != floor(number))
            return nnt_fail(err, -EINVAL, "found class %g, expected 0 to %zu", number, classes - 1);
        memset(values + i * classes, 0, classes * sizeof *values);
        values[i * classes + (size_t)number] = 1;
    }
    return 0;
}

int nnt_step_read_label(int fd, const Nnt__Pb__Tensor *tensor, size_t samples, nnt_label_kind kind,
                        const nnt_rows *rows, nnt_error *err)
{
    if (kind == NNT_LABEL_NUMBERS)
        return nnt_step_read_rows(fd, tensor, samples, rows, err);
    size_t classes = nnt_shape_last(&rows->sample);
    nnt_rows numbers = *rows;
    numbers.sample.dims[numbers.sample.rank - 1] = 1;
    size_t found;
    bool numbered = classes > 1 && (kind == NNT_LABEL_CLASSES || tensor->dtype != NNT_FLOAT32) &&
                    nnt_count_samples(tensor, &numbers.sample, &found, NULL) == 0 &&
                    found == samples;
    NNT_TRY(nnt_step_read_rows(fd, tensor, samples, numbered ? &numbers : rows, err));
    size_t count = samples * nnt_shape_count(&numbers.sample);
    return numbered ? spread_classes(rows->values, count, classes, err) : 0;
}

int nnt_step_place_results(int fd, uint64_t offset, const nnt_shape *shapes, size_t count,
                           nnt_region *region, Nnt__Pb__TrainerResult *result, nnt_error *err)
{
    if (!NNT_NEW_MESSAGES(region, tensor, count, result, tensors))
        return nnt_fail_memory(err);
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        Nnt__Pb__Tensor *tensor = result->tensors[i];
        tensor->dims = nnt_region_alloc(region, NNT_MAX_RANK, sizeof *tensor->dims);
        if (!tensor->dims)
            return nnt_fail_memory(err);
        tensor->n_dims = nnt_shape_to_dims(&shapes[i], tensor->dims);
        NNT_PB_SET(tensor, dtype, NNT_FLOAT32);
        NNT_PB_SET(tensor, shared_offset, offset + size_bytes);
        size_bytes += (uint64_t)nnt_shape_count(&shapes[i]) * sizeof(float);
    }
    if (count && nnt_shared_memory_check(fd, offset, size_bytes, NULL) < 0) {
        result->n_tensors = 0;
        NNT_PB_SET(result, room_bytes, size_bytes);
    }
    return 0;
}

int nnt_step_write(int fd, const Nnt__Pb__Tensor *tensor, size_t first, size_t count,
                   const float *values, nnt_error *err)
{
    return nnt_shared_memory_write(fd, tensor->shared_offset + first * sizeof *values, values,
                                   count * sizeof *values, err);
}
