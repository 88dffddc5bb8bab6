/* Describing a model layer by layer. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_BUILDER_H
#define NNT_BUILDER_H

#include <nnt/client.h>

NNT_BEGIN_C

NNT_END_C

#endif
