/* Weights and optimizer state, by name. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_VARIABLE_H
#define NNT_VARIABLE_H

#include <nnt/client.h>

NNT_BEGIN_C

NNT_END_C

#endif
