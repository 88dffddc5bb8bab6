/* The fully connected layer, with an optional low-rank adapter (LoRA). */
#include "engine/layers/layer.h"

#include "engine/layers/adapter.h"
#include "engine/layers/tiles.h"
#include "engine/model/model.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/matmul.h"
#include "engine/ops/unary.h"

typedef struct {
    size_t unit;
    size_t lora_rank;
    double lora_alpha;
} dense_config;

#define FIELD(name) offsetof(dense_config, name)

static const nnt_property dense_properties[] = {
    {"unit", &nnt_count, FIELD(unit), NNT_REQUIRED, .doc = "the output's width"},
    {"lora_rank", &nnt_index, FIELD(lora_rank), "0",
     .doc = "above 0, W and b are frozen and an adapter A B of this rank learns instead"},
    {"lora_alpha", &nnt_non_negative, FIELD(lora_alpha), NULL,
     .doc = "the adapter is scaled by this over its rank; by default it is not scaled"},
    {0},
};

static void freeze_under_adapter(nnt_variables *variables, size_t first)
{
    for (size_t i = first; i < variables->count; i++) {
        nnt_variable *variable = variables->items[i];
        if (variable->adapter)
            continue;
        variable->adapted = variable->trained;
        variable->trained = false;
    }
}

/* Adds its result to y. A starts as zeros, so a new adapter changes nothing. */
static nnt_tensor *lower_adapter(nnt_lowering *at, const dense_config *dense, nnt_tensor *x,
                                 const nnt_tensor *weight, nnt_tensor *y)
{
    nnt_shape a_shape = NNT_SHAPE(nnt_shape_last(&x->type.shape), dense->lora_rank);
    nnt_shape b_shape = NNT_SHAPE(dense->lora_rank, dense->unit);
    size_t first = at->model->variables.count;
    nnt_tensor *a = nnt_lower_weight(at, "lora_a", a_shape, NNT_ROW_MAJOR);
    nnt_tensor *b = nnt_lower_weight(at, "lora_b", b_shape, NNT_ROW_MAJOR);
    bool scales = nnt_section_find(at->layer->section, "lora_alpha");
    float scale = scales ? (float)(dense->lora_alpha / (double)dense->lora_rank) : 1;
    if (at->survey && at->model->variables.count == first + 2) {
        at->survey->variables.items[first]->initializer = NNT_INIT_ZEROS;
        at->survey->variables.items[first + 1]->initializer = NNT_INIT_LECUN_NORMAL;
        nnt_lower_list_adapter(at, &(nnt_adapter){weight->variable, NNT_INPUTS_FIRST, a->variable,
                                                  b->variable, scale, .of_layer = true});
    }
    const nnt_adapter *listed = nnt_adapter_with_factor(at->model, a->variable);
    if (listed && listed->merged)
        return y;

    nnt_tensor *narrow = nnt_emit_matmul(at->graph, x, a, NULL);
    if (scales)
        narrow = nnt_emit_affine(at->graph, narrow, scale, 0);
    return NNT_EMIT(at->graph, &nnt_op_add, NULL, y, nnt_emit_matmul(at->graph, narrow, b, NULL));
}

static nnt_tensor *dense_lower(nnt_lowering *at, const void *config)
{
    const dense_config *dense = config;
    nnt_tensor *x = at->inputs[0];
    size_t first = at->model->variables.count;
    nnt_shape shape = NNT_SHAPE(nnt_shape_last(&x->type.shape), dense->unit);
    nnt_tensor *weight = nnt_lower_weight(at, "weight", shape, NNT_ROW_MAJOR);
    nnt_tensor *bias = nnt_lower_bias(at, "bias", dense->unit);
    nnt_tensor *y = nnt_lower_product(at, x, weight, bias);
    if (!dense->lora_rank) {
        if (dense->lora_alpha > 0)
            nnt_lower_warning(at, "lora_alpha does nothing without lora_rank");
        return y;
    }
    if (at->survey)
        freeze_under_adapter(&at->survey->variables, first);
    return lower_adapter(at, dense, x, weight, y);
}

const nnt_layer_def nnt_layer_fully_connected = {
    .type = "fully_connected",
    .doc = "x W + b along the last axis. Weights: W [inputs, unit], b, then an adapter's A and B.",
    .flags = NNT_LAYER_WEIGHTED,
    .properties = dense_properties,
    .config_bytes = sizeof(dense_config),
    .lower = dense_lower,
};
