/* A model's graph, in TensorBoard's terms. */
#pragma once

#include <nnt/nnt.h>

#include "base/region.h"
#include "proto/tensorboard.pb-c.h"

/* The result lies in `region`. It is NULL if memory ran out. */
Nnt__Tb__Graph *nnt_event_graph(const nnt_graph_info *graph, nnt_region *region);
