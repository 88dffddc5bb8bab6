/* Arrays, in memory and in files. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_TENSOR_H
#define NNT_TENSOR_H

#include <nnt/common.h>

NNT_BEGIN_C

/* The lengths of some axes; the last varies fastest. This layout never changes. */
typedef struct nnt_shape {
    size_t rank;
    size_t dims[NNT_MAX_RANK];
} nnt_shape;

/* A dense array. This layout never changes. */
typedef struct nnt_tensor {
    const void *data;
    nnt_dtype dtype;
    float scale; /* Multiplies each value. 0 means 1/255 for an NNT_UINT8 input, and else 1. */
    nnt_shape shape;
} nnt_tensor;

/* "float32", "uint8" or "int32". */
const char *nnt_dtype_string(nnt_dtype dtype);

/* The number of elements. */
size_t nnt_shape_count(const nnt_shape *shape);

/* Reads a .npy or IDX file, gzipped or not, keeping its shape. Options:
 *   limit=N  keep at most the first N entries of the first axis
 *   scale=X  the tensor's scale */
int nnt_tensor_load(const char *path, nnt_options options, nnt_tensor *tensor, nnt_error *err);

/* Writes the values, unscaled, as a .npy file, replacing `path` atomically. */
int nnt_tensor_save(const char *path, const nnt_tensor *tensor, nnt_error *err);

/* Releases a tensor that nnt_tensor_load() or nnt_infer() filled, or a zeroed one, and zeroes it.
 */
void nnt_tensor_clear(nnt_tensor *tensor);

NNT_END_C

#endif
