/* Models that every user may copy. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_PUBLISH_H
#define NNT_PUBLISH_H

#include <nnt/client.h>

NNT_BEGIN_C

NNT_END_C

#endif
