/* The table of element types. */
#include "base/dtype.h"

#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

#define DEFINE_TO_FLOAT(name, type)                                                                \
    static void name(const char *restrict data, size_t count, float scale, float *restrict out)    \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            type value;                                                                            \
            memcpy(&value, data + i * sizeof value, sizeof value);                                 \
            out[i] = (float)value * scale;                                                         \
        }                                                                                          \
    }

DEFINE_TO_FLOAT(from_float32, float)
DEFINE_TO_FLOAT(from_uint8, uint8_t)
DEFINE_TO_FLOAT(from_int32, int32_t)

static const struct {
    const char *name;
    size_t size_bytes;
    void (*to_float)(const char *data, size_t count, float scale, float *out);
} dtypes[] = {
    [NNT_FLOAT32] = {"float32", 4, from_float32},
    [NNT_UINT8] = {"uint8", 1, from_uint8},
    [NNT_INT32] = {"int32", 4, from_int32},
};

size_t nnt_dtype_bytes(nnt_dtype dtype)
{
    return (size_t)dtype < NNT_COUNT(dtypes) ? dtypes[dtype].size_bytes : 0;
}

const char *nnt_dtype_name(nnt_dtype dtype)
{
    return nnt_dtype_bytes(dtype) ? dtypes[dtype].name : "unknown";
}

void nnt_dtype_to_float(nnt_dtype dtype, const void *data, size_t count, float scale, float *out)
{
    dtypes[dtype].to_float(data, count, scale, out);
}
