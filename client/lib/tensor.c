/* Shapes and tensors in memory. */
#include "client/lib/tensor.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/dtype.h"

const char *nnt_dtype_string(nnt_dtype dtype)
{
    return nnt_dtype_name(dtype);
}

size_t nnt_shape_count(const nnt_shape *shape)
{
    size_t count = 1;
    for (size_t axis = 0; axis < shape->rank; axis++)
        count *= shape->dims[axis];
    return count;
}

nnt_shape_text nnt_shape_format(const nnt_shape *shape)
{
    nnt_shape_text out = {"("};
    size_t length = 1;
    for (size_t axis = 0; axis < shape->rank; axis++)
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%zu",
                                   axis ? ", " : "", shape->dims[axis]);
    snprintf(out.text + length, sizeof out.text - length, "%s", shape->rank == 1 ? ",)" : ")");
    return out;
}

nnt_shape nnt_shape_of_sample(const nnt_shape *shape)
{
    nnt_shape sample = {0};
    for (size_t axis = 1; axis < shape->rank; axis++)
        sample.dims[sample.rank++] = shape->dims[axis];
    return sample;
}

bool nnt_shape_bytes(const nnt_shape *shape, nnt_dtype dtype, size_t *size_bytes)
{
    size_t product = nnt_dtype_bytes(dtype);
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (!nnt_checked_mul(product, shape->dims[axis], &product))
            return false;
    }
    *size_bytes = product;
    return true;
}

int nnt_tensor_check(const nnt_tensor *tensor, size_t *size_bytes, nnt_error *err)
{
    if (nnt_dtype_bytes(tensor->dtype) == 0)
        return nnt_fail(err, -EINVAL, "the tensor's dtype, %d, is not a type", (int)tensor->dtype);
    if (tensor->shape.rank > NNT_MAX_RANK)
        return nnt_fail(err, -EINVAL, "the tensor has %zu axes, and the limit is %d",
                        tensor->shape.rank, NNT_MAX_RANK);
    if (!nnt_shape_bytes(&tensor->shape, tensor->dtype, size_bytes) || *size_bytes == 0)
        return nnt_fail(err, -EINVAL, "the tensor's shape, %s, is empty or too large",
                        nnt_shape_format(&tensor->shape).text);
    if (!isfinite(tensor->scale))
        return nnt_fail(err, -EINVAL, "the tensor's scale is not a finite number");
    if (!tensor->data)
        return nnt_fail(err, -EINVAL, "the tensor's data is NULL");
    return 0;
}

float nnt_tensor_scale(const nnt_tensor *tensor, bool is_label)
{
    if (tensor->scale != 0)
        return tensor->scale;
    return tensor->dtype == NNT_UINT8 && !is_label ? 1.0F / UINT8_MAX : 1;
}

void nnt_tensor_clear(nnt_tensor *tensor)
{
    free((void *)tensor->data);
    *tensor = (nnt_tensor){0};
}
