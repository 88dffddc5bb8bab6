/* Makes stored arrays from ONNX's tensors, and converts their elements. */
#include "engine/network/network_array.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/parse.h"
#include "engine/kernels/ref/ref.h"

#define LEAST_MASK_MAGNITUDE 1e30

#define DEFINE_READER(name, type)                                                                  \
    static double read_##name(const void *element)                                                 \
    {                                                                                              \
        type value;                                                                                \
        memcpy(&value, element, sizeof value);                                                     \
        return (double)value;                                                                      \
    }

DEFINE_READER(float, float)
DEFINE_READER(double, double)
DEFINE_READER(int8, int8_t)
DEFINE_READER(int16, int16_t)
DEFINE_READER(int32, int32_t)
DEFINE_READER(int64, int64_t)
DEFINE_READER(uint8, uint8_t)
DEFINE_READER(uint16, uint16_t)
DEFINE_READER(uint32, uint32_t)
DEFINE_READER(uint64, uint64_t)

static double read_bool(const void *element)
{
    return read_uint8(element) != 0;
}

static double read_float16(const void *element)
{
    uint16_t bits = (uint16_t)read_uint16(element);
    float value;
    nnt_half_ref.unpack(1, &bits, &value);
    return value;
}

static double read_bfloat16(const void *element)
{
    uint32_t bits = (uint32_t)read_uint16(element) << 16;
    return read_float(&bits);
}

static const struct {
    size_t bytes;
    nnt_element element;
    double (*read)(const void *element);
} types[] = {
    [NNT_ONNX_FLOAT] = {4, NNT_ELEMENT_FLOAT, read_float},
    [NNT_ONNX_DOUBLE] = {8, NNT_ELEMENT_FLOAT, read_double},
    [NNT_ONNX_FLOAT16] = {2, NNT_ELEMENT_FLOAT, read_float16},
    [NNT_ONNX_BFLOAT16] = {2, NNT_ELEMENT_FLOAT, read_bfloat16},
    [NNT_ONNX_INT8] = {1, NNT_ELEMENT_INTEGER, read_int8},
    [NNT_ONNX_INT16] = {2, NNT_ELEMENT_INTEGER, read_int16},
    [NNT_ONNX_INT32] = {4, NNT_ELEMENT_INTEGER, read_int32},
    [NNT_ONNX_INT64] = {8, NNT_ELEMENT_INTEGER, read_int64},
    [NNT_ONNX_UINT8] = {1, NNT_ELEMENT_INTEGER, read_uint8},
    [NNT_ONNX_UINT16] = {2, NNT_ELEMENT_INTEGER, read_uint16},
    [NNT_ONNX_UINT32] = {4, NNT_ELEMENT_INTEGER, read_uint32},
    [NNT_ONNX_UINT64] = {8, NNT_ELEMENT_INTEGER, read_uint64},
    [NNT_ONNX_BOOL] = {1, NNT_ELEMENT_BOOLEAN, read_bool},
};

size_t nnt_stored_type_bytes(int stored_type)
{
    return (size_t)stored_type < NNT_COUNT(types) ? types[stored_type].bytes : 0;
}

int nnt_stored_type_element(int stored_type, nnt_element *element, nnt_error *err)
{
    if (!nnt_stored_type_bytes(stored_type))
        return nnt_fail(err, -EINVAL,
                        "found data type %d, expected floats of 16 to 64 bits, integers of 8 to 64 "
                        "bits, or booleans",
                        stored_type);
    *element = types[stored_type].element;
    return 0;
}

uint64_t nnt_stored_array_bytes(const nnt_stored_array *array)
{
    return (uint64_t)nnt_shape_count(&array->shape) * nnt_stored_type_bytes(array->stored_type);
}

bool nnt_stored_array_is_large(const nnt_stored_array *array)
{
    return array->element == NNT_ELEMENT_FLOAT &&
           nnt_shape_count(&array->shape) > NNT_NETWORK_INLINE_FLOATS;
}

void nnt_stored_array_read(const nnt_stored_array *array, size_t first, size_t count, double *out)
{
    size_t bytes = types[array->stored_type].bytes;
    for (size_t i = 0; i < count; i++)
        out[i] = types[array->stored_type].read((const char *)array->data + (first + i) * bytes);
}

bool nnt_stored_array_is_mask(const nnt_stored_array *array)
{
    if (!array || !array->data)
        return array && array->marked_as_mask;
    size_t count = nnt_shape_count(&array->shape);
    for (size_t i = 0; i < count; i++) {
        double element;
        nnt_stored_array_read(array, i, 1, &element);
        if (fabs(element) >= LEAST_MASK_MAGNITUDE)
            return true;
    }
    return false;
}

int nnt_stored_array_describe(nnt_stored_array *array, const Nnt__Onnx__Tensor *tensor,
                              nnt_error *err)
{
    *array = (nnt_stored_array){.stored_type = tensor->data_type, .shape.rank = tensor->n_dims};
    NNT_TRY(nnt_stored_type_element(tensor->data_type, &array->element, err));
    if (tensor->n_dims > NNT_MAX_RANK)
        return nnt_fail(err, -EINVAL, "it has %zu axes, and the limit is %d", tensor->n_dims,
                        NNT_MAX_RANK);
    for (size_t axis = 0; axis < tensor->n_dims; axis++) {
        if ((uint64_t)tensor->dims[axis] > NNT_MAX_ELEMENTS)
            return nnt_fail(err, -EINVAL, "axis %zu has length %" PRId64, axis, tensor->dims[axis]);
        array->shape.dims[axis] = (size_t)tensor->dims[axis];
    }
    if (nnt_shape_count(&array->shape) > NNT_MAX_ELEMENTS)
        return nnt_fail(err, -EINVAL, "its shape %s has more than %zu elements",
                        NNT_SHAPE_TEXT(array->shape), NNT_MAX_ELEMENTS);
    return 0;
}

int nnt_stored_array_check_bytes(const nnt_stored_array *array, uint64_t found_bytes,
                                 nnt_error *err)
{
    if (found_bytes == nnt_stored_array_bytes(array))
        return 0;
    return nnt_fail(err, -EINVAL, "found %" PRIu64 " bytes, expected %" PRIu64 " for the shape %s",
                    found_bytes, nnt_stored_array_bytes(array), NNT_SHAPE_TEXT(array->shape));
}

static const char *external_entry(const Nnt__Onnx__Tensor *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external_data; i++) {
        const Nnt__Onnx__Entry *entry = tensor->external_data[i];
        if (entry->key && strcmp(entry->key, key) == 0)
            return entry->value ? entry->value : "";
    }
    return NULL;
}

static int external_number(const Nnt__Onnx__Tensor *tensor, const char *key, uint64_t *number,
                           nnt_error *err)
{
    const char *text = external_entry(tensor, key);
    if (text && !nnt_parse_u64(text, number))
        return nnt_fail(err, -EINVAL, "the %s of its external data is \"%.40s\", expected a number",
                        key, text);
    return 0;
}

static int locate(nnt_stored_array *array, const Nnt__Onnx__Tensor *tensor, nnt_region *region,
                  nnt_error *err)
{
    const char *location = external_entry(tensor, "location");
    if (!location)
        return nnt_fail(err, -EINVAL, "its external data has no location");
    uint64_t length_bytes = nnt_stored_array_bytes(array);
    NNT_TRY(external_number(tensor, "offset", &array->offset_bytes, err));
    NNT_TRY(external_number(tensor, "length", &length_bytes, err));
    NNT_TRY(nnt_stored_array_check_bytes(array, length_bytes, err));
    array->marked_as_mask = external_entry(tensor, NNT_MASK_ENTRY) != NULL;
    array->file = nnt_region_copy(region, location, strlen(location) + 1);
    return array->file ? 0 : nnt_fail_memory(err);
}

typedef struct {
    const void *items;
    size_t count;
    size_t item_bytes; /* An element is the low bytes of an item. */
} number_list;

#define NUMBERS(tensor, field)                                                                     \
    ((number_list){(tensor)->field, (tensor)->n_##field, sizeof *(tensor)->field})

static number_list numbers_of(const Nnt__Onnx__Tensor *tensor)
{
    switch (tensor->data_type) {
    case NNT_ONNX_FLOAT:
        return NUMBERS(tensor, float_data);
    case NNT_ONNX_DOUBLE:
        return NUMBERS(tensor, double_data);
    case NNT_ONNX_INT64:
        return NUMBERS(tensor, int64_data);
    case NNT_ONNX_UINT32:
    case NNT_ONNX_UINT64:
        return NUMBERS(tensor, uint64_data);
    default:
        return NUMBERS(tensor, int32_data);
    }
}

static int copy_numbers(nnt_stored_array *array, number_list list, nnt_region *region,
                        nnt_error *err)
{
    size_t bytes = nnt_stored_type_bytes(array->stored_type);
    NNT_TRY(nnt_stored_array_check_bytes(array, (uint64_t)list.count * bytes, err));
    char *data = nnt_region_alloc(region, list.count, bytes);
    if (!data)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < list.count; i++)
        memcpy(data + i * bytes, (const char *)list.items + i * list.item_bytes, bytes);
    array->data = data;
    return 0;
}

int nnt_stored_array_init(nnt_stored_array *array, const Nnt__Onnx__Tensor *tensor,
                          nnt_region *region, nnt_error *err)
{
    NNT_TRY(nnt_stored_array_describe(array, tensor, err));
    if (tensor->data_location == NNT_ONNX_EXTERNAL)
        return locate(array, tensor, region, err);
    if (!tensor->raw_data.len)
        return copy_numbers(array, numbers_of(tensor), region, err);
    NNT_TRY(nnt_stored_array_check_bytes(array, tensor->raw_data.len, err));
    array->data = nnt_region_copy(region, tensor->raw_data.data, tensor->raw_data.len);
    return array->data ? 0 : nnt_fail_memory(err);
}
