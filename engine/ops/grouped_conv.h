/* Convolution whose channels form groups that do not mix. */
#pragma once

#include "engine/ops/window.h"

typedef struct {
    nnt_window window;
    size_t groups; /* It divides the input's channels and the output's. */
} nnt_grouped_conv_attrs;

/* (x [N,C,H,W], filter [F,C/groups,kh,kw], optional bias [F]) -> y */
extern const nnt_op_def nnt_op_grouped_conv;

/* (dy, filter) -> dx */
extern const nnt_op_def nnt_op_grouped_conv_grad_input;

/* (x, dy) -> dfilter */
extern const nnt_op_def nnt_op_grouped_conv_grad_filter;

/* Emits the quickest ops for two groups or more. */
nnt_tensor *nnt_emit_grouped_conv(nnt_graph *graph, nnt_grouped_conv_attrs attrs, nnt_tensor *x,
                                  nnt_tensor *filter, nnt_tensor *bias);
