/* Checks a shape that came in a message. */
#include "daemon/runner/wire_shape.h"

int nnt_shape_from_dims(const uint64_t *dims, size_t n_dims, nnt_shape *shape, nnt_error *err)
{
    if (n_dims > NNT_MAX_RANK)
        return nnt_fail(err, -EINVAL, "it has %zu axes, and the limit is %d", n_dims, NNT_MAX_RANK);
    *shape = (nnt_shape){.rank = n_dims};
    for (size_t axis = 0; axis < n_dims; axis++)
        shape->dims[axis] = dims[axis] <= NNT_MAX_ELEMENTS ? dims[axis] : 0;
    size_t count = nnt_shape_count(shape);
    if (count == 0 || count > NNT_MAX_ELEMENTS)
        return nnt_fail(err, -EINVAL, "it must have from 1 to %zu elements", NNT_MAX_ELEMENTS);
    return 0;
}
