/* Recognises what exporters spell out: layer norm, GELU, attention, and a product with its bias. */
#pragma once

#include "engine/network/import.h"

/* Call it after a node is lowered. If the node ends one of those, its output becomes that of the
 * whole op. The network stays as it is, so whatever else reads a value in between still has it, and
 * pruning drops the ops that nothing needs any more. */
void nnt_import_fuse(nnt_import *im);
