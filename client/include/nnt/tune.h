/* Standing orders for fine-tuning in the background. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_TUNE_H
#define NNT_TUNE_H

#include <nnt/client.h>

NNT_BEGIN_C

NNT_END_C

#endif
