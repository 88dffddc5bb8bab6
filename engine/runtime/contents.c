/* Plain loops in double precision: none of this runs in a healthy training step. */
#include "engine/runtime/contents.h"

#include <math.h>
#include <string.h>

#include "base/dtype.h"

static double element(nnt_dtype dtype, const void *memory, size_t place)
{
    if (dtype == NNT_UINT8)
        return ((const uint8_t *)memory)[place];
    if (dtype == NNT_INT32)
        return ((const int32_t *)memory)[place];
    return ((const float *)memory)[place];
}

/* A second pass, since the difference of two sums would lose a small spread about a large mean. */
static double squares_about(const nnt_type *type, const void *memory, double mean)
{
    double sum = 0;
    for (size_t i = 0, count = nnt_shape_count(&type->shape); i < count; i++) {
        double value = element(type->dtype, memory, i);
        if (isfinite(value))
            sum += (value - mean) * (value - mean);
    }
    return sum;
}

nnt_statistics nnt_contents_measure(const nnt_type *type, const void *memory)
{
    nnt_statistics found = {.min = NAN, .max = NAN};
    size_t count = nnt_shape_count(&type->shape);
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double value = element(type->dtype, memory, i);
        found.nans += isnan(value) != 0;
        found.infinities += isinf(value) != 0;
        if (!isfinite(value))
            continue;
        found.min = fmin(found.min, value);
        found.max = fmax(found.max, value);
        sum += value;
        squares += value * value;
    }
    uint64_t n_finite = count - found.nans - found.infinities;
    double divisor = n_finite ? (double)n_finite : NAN;
    found.mean = sum / divisor;
    found.rms = sqrt(squares / divisor);
    found.deviation = sqrt(squares_about(type, memory, found.mean) / divisor);
    return found;
}

static size_t place_of(const nnt_shape *shape, const size_t *strides, size_t index)
{
    size_t place = 0;
    for (size_t axis = shape->rank; axis-- > 0; index /= shape->dims[axis])
        place += index % shape->dims[axis] * strides[axis];
    return place;
}

double nnt_contents_at(const nnt_type *type, const void *memory, size_t index)
{
    size_t strides[NNT_MAX_RANK];
    nnt_type_strides(type, strides);
    return element(type->dtype, memory, place_of(&type->shape, strides, index));
}

void nnt_contents_copy(const nnt_type *type, const void *memory, size_t first, size_t count,
                       void *out)
{
    size_t element_bytes = nnt_dtype_bytes(type->dtype);
    size_t strides[NNT_MAX_RANK];
    nnt_type_strides(type, strides);
    for (size_t i = 0; i < count; i++) {
        size_t place = place_of(&type->shape, strides, first + i);
        memcpy((char *)out + i * element_bytes, (const char *)memory + place * element_bytes,
               element_bytes);
    }
}

nnt_flaw nnt_worst_flaw(const float *values, size_t count)
{
    int has_nan = 0;
    int has_plus = 0;
    int has_minus = 0;
    for (size_t i = 0; i < count; i++) {
        has_nan |= isnan(values[i]) != 0;
        has_plus |= values[i] == INFINITY;
        has_minus |= values[i] == -INFINITY;
    }
    if (has_nan)
        return NNT_NAN;
    if (has_plus)
        return NNT_INFINITY;
    return has_minus ? NNT_MINUS_INFINITY : NNT_FINITE;
}
