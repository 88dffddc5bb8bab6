/* Lets NNT_AUTO own libnnt's results. */
#pragma once

#include <nnt/nnt.h>

#include "base/alloc.h"

NNT_DEFINE_AUTO(nnt_checkpoint_info, nnt_free)
NNT_DEFINE_AUTO(nnt_checkpoint_list, nnt_free)
NNT_DEFINE_AUTO(nnt_dataset_info, nnt_free)
NNT_DEFINE_AUTO(nnt_dataset_list, nnt_free)
NNT_DEFINE_AUTO(nnt_graph_info, nnt_free)
NNT_DEFINE_AUTO(nnt_layer_type_list, nnt_free)
NNT_DEFINE_AUTO(nnt_model_info, nnt_free)
NNT_DEFINE_AUTO(nnt_model_list, nnt_free)
NNT_DEFINE_AUTO(nnt_plan_info, nnt_free)
NNT_DEFINE_AUTO(nnt_run_info, nnt_free)
NNT_DEFINE_AUTO(nnt_run_list, nnt_free)
NNT_DEFINE_AUTO(nnt_score, nnt_free)
NNT_DEFINE_AUTO(nnt_status_info, nnt_free)
NNT_DEFINE_AUTO(nnt_tune_order_list, nnt_free)
