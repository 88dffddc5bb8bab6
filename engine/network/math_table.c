/* The table of math operators. */
#include "engine/network/import.h"

const nnt_operator nnt_math_operators[] = {{0}};
