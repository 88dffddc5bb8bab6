/* The table of element types. */
#include "client/lib/data/element.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

/* IEEE 754 binary16: a sign, 5 bits of exponent biased by 15, and 10 bits of fraction. */
static float half_to_float(uint16_t bits)
{
    int exponent = bits >> 10 & 0x1F;
    int fraction = bits & 0x3FF;
    float magnitude;
    if (exponent == 0x1F)
        magnitude = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = ldexpf((float)fraction, -24);
    else
        magnitude = ldexpf((float)(fraction | 0x400), exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

/* `fits` and `converted` are expressions in `value`. */
#define DEFINE_CONVERT(name, from_type, to_type, fits, converted)                                  \
    static size_t name(const char *from, size_t count, char *to)                                   \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            from_type value;                                                                       \
            memcpy(&value, from + i * sizeof value, sizeof value);                                 \
            if (!(fits))                                                                           \
                return i;                                                                          \
            to_type result = (to_type)(converted);                                                 \
            memcpy(to + i * sizeof result, &result, sizeof result);                                \
        }                                                                                          \
        return count;                                                                              \
    }

DEFINE_CONVERT(from_bool, uint8_t, uint8_t, true, value != 0)
DEFINE_CONVERT(from_u8, uint8_t, uint8_t, true, value)
DEFINE_CONVERT(from_u16, uint16_t, int32_t, true, value)
DEFINE_CONVERT(from_u32, uint32_t, int32_t, value <= INT32_MAX, value)
DEFINE_CONVERT(from_u64, uint64_t, int32_t, value <= INT32_MAX, value)
DEFINE_CONVERT(from_i8, int8_t, int32_t, true, value)
DEFINE_CONVERT(from_i16, int16_t, int32_t, true, value)
DEFINE_CONVERT(from_i32, int32_t, int32_t, true, value)
DEFINE_CONVERT(from_i64, int64_t, int32_t, value >= INT32_MIN && value <= INT32_MAX, value)
DEFINE_CONVERT(from_f16, uint16_t, float, true, half_to_float(value))
DEFINE_CONVERT(from_f32, float, float, true, value)
DEFINE_CONVERT(from_f64, double, float, !isfinite(value) || fabs(value) <= FLT_MAX, value)

/* The first row for each stored type is the one that needs no conversion. */
static const nnt_element elements[] = {
    {"u1", 1, NNT_UINT8, 1.0F / UINT8_MAX, from_u8},
    {"b1", 1, NNT_UINT8, 1, from_bool},
    {"i4", 4, NNT_INT32, 1, from_i32},
    {"i1", 1, NNT_INT32, 1, from_i8},
    {"i2", 2, NNT_INT32, 1, from_i16},
    {"i8", 8, NNT_INT32, 1, from_i64},
    {"u2", 2, NNT_INT32, 1, from_u16},
    {"u4", 4, NNT_INT32, 1, from_u32},
    {"u8", 8, NNT_INT32, 1, from_u64},
    {"f4", 4, NNT_FLOAT32, 1, from_f32},
    {"f2", 2, NNT_FLOAT32, 1, from_f16},
    {"f8", 8, NNT_FLOAT32, 1, from_f64},
};

const nnt_element *nnt_element_find(const char *code)
{
    for (size_t i = 0; i < NNT_COUNT(elements); i++) {
        if (strcmp(elements[i].code, code) == 0)
            return &elements[i];
    }
    return NULL;
}

const nnt_element *nnt_element_of_dtype(nnt_dtype dtype)
{
    for (size_t i = 0; i < NNT_COUNT(elements); i++) {
        if (elements[i].stored == dtype)
            return &elements[i];
    }
    return NULL;
}

void nnt_element_swap_bytes(const nnt_element *element, char *values, size_t count)
{
    size_t size = element->size_bytes;
    for (char *value = values; value < values + count * size; value += size) {
        for (size_t i = 0; i < size / 2; i++) {
            char low = value[i];
            value[i] = value[size - 1 - i];
            value[size - 1 - i] = low;
        }
    }
}
