/* The table of layer operators. */
#include "engine/network/import.h"

const nnt_operator nnt_layer_operators[] = {{0}};
