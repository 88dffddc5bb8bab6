/* Calls that do not block, for an app's own event loop. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_LOOP_H
#define NNT_LOOP_H

#include <nnt/client.h>

NNT_BEGIN_C

NNT_END_C

#endif
