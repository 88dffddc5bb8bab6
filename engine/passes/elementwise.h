/* The passes that save sweeps over memory by elementwise ops. They come after all that look for
 * particular ops, and change no bit of any result. */
#pragma once

#include "engine/passes/passes.h"

/* Has layer normalisation do the sums of the residual connection around it. */
void nnt_pass_norm_residuals(nnt_graph *graph, const nnt_compile_options *options);

/* Makes each run of elementwise nodes that feed one another into a chain. */
void nnt_pass_chain(nnt_graph *graph, const nnt_compile_options *options);
