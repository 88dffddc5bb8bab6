/* Models whose networks are written as text, in statements that end with ';':
 *
 *     input x batch,7,4; integers ids 1,7; weight w 4,3; y = MatMul x w; output y;
 *
 * A node's inputs may be literals, as in "Reshape x [1,-1]" or "Gather x #0", and its attributes
 * follow them, as in "perm=1,0" or "mode=edge". A node is named after its first output. The
 * skeleton is as version 0.2 stored it, unless a statement such as "revision 1" says otherwise. */
#pragma once

#include "tests/engine/harness.h"

/* The network is the section "net", followed by `settings` in the words of harness_read(). */
int network_text_read(const char *network, const char *settings, nnt_model **out, nnt_error *err);
nnt_model *network_text_model(const char *network, const char *settings);
