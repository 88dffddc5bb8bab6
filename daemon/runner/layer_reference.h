/* Describes the engine's layers. It reads only constant tables, so the daemon calls it directly. */
#pragma once

#include "base/region.h"
#include "proto/nnt.pb-c.h"

/* NULL if memory ran out. */
Nnt__Pb__LayerTypes *nnt_layer_types_message(nnt_region *region);
