/* Training step by step. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_TRAINER_H
#define NNT_TRAINER_H

#include <nnt/client.h>

NNT_BEGIN_C

NNT_END_C

#endif
