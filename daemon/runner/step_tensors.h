/* Moves a trainer's tensors between a call's shared memory and the engine. */
#pragma once

#include "engine/runtime/stepper.h"
#include "proto/runner.pb-c.h"

/* Below, `fd` is the call's shared memory. */

/* Copies a range of a tensor's elements as floats, which must be finite. */
int nnt_step_read(int fd, const Nnt__Pb__Tensor *tensor, size_t first, size_t count, float *values,
                  nnt_error *err);

/* Fills `rows` from a tensor that must hold exactly so many samples. */
int nnt_step_read_rows(int fd, const Nnt__Pb__Tensor *tensor, size_t samples, const nnt_rows *rows,
                       nnt_error *err);

/* The same for a label, which may also be class numbers in place of one-hot rows. */
int nnt_step_read_label(int fd, const Nnt__Pb__Tensor *tensor, size_t samples, nnt_label_kind kind,
                        const nnt_rows *rows, nnt_error *err);

/* Gives `result` a float32 tensor of each shape, placed one after the other from `offset`. If they
 * do not fit the shared memory, it gets `room_bytes` instead. */
int nnt_step_place_results(int fd, uint64_t offset, const nnt_shape *shapes, size_t count,
                           nnt_region *region, Nnt__Pb__TrainerResult *result, nnt_error *err);

/* Fills a range of such a tensor. */
int nnt_step_write(int fd, const Nnt__Pb__Tensor *tensor, size_t first, size_t count,
                   const float *values, nnt_error *err);
