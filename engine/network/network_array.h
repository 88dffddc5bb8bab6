/* Makes stored arrays from ONNX's tensors, and converts their elements. */
#pragma once

#include "engine/network/network.h"
#include "engine/onnx/onnx.h"

/* The key by which a skeleton marks external data as a mask. */
#define NNT_MASK_ENTRY "mask"

/* The size of one element, or 0 for a data type that we do not read. */
size_t nnt_stored_type_bytes(int stored_type);

/* Fails, naming the data type, unless we read it. */
int nnt_stored_type_element(int stored_type, nnt_element *element, nnt_error *err);

uint64_t nnt_stored_array_bytes(const nnt_stored_array *array);

/* Fails unless that is the size of its data. */
int nnt_stored_array_check_bytes(const nnt_stored_array *array, uint64_t found_bytes,
                                 nnt_error *err);

/* Whether a skeleton leaves it where it lies. */
bool nnt_stored_array_is_large(const nnt_stored_array *array);

/* Checks a tensor, and copies its data or its location into `region`. */
int nnt_stored_array_init(nnt_stored_array *array, const Nnt__Onnx__Tensor *tensor,
                          nnt_region *region, nnt_error *err);

/* Sets only the type and the shape, whatever data the tensor has. */
int nnt_stored_array_describe(nnt_stored_array *array, const Nnt__Onnx__Tensor *tensor,
                              nnt_error *err);
