/* The rule by which a sample fits a model's input or label. */
#pragma once

#include <nnt/nnt.h>

/* Whether `given` differs from the first `port_rank` axes of `port` only by axes of length 1. */
bool nnt_shape_suits(const nnt_shape *given, const nnt_shape *port, size_t port_rank);
