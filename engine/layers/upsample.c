/* The upsampling layer. */
#include "engine/layers/layer.h"

#include "engine/ops/stretch.h"

typedef struct {
    enum {
        NEAREST,
        BILINEAR,
    } method;
    size_t factors[2];
} upsample_config;

static const char *const method_names[] = {[NEAREST] = "nearest", [BILINEAR] = "bilinear", NULL};

#define FIELD(name) offsetof(upsample_config, name)

static const nnt_property upsample_properties[] = {
    {"upsample", &nnt_choice, FIELD(method), NNT_REQUIRED, "how new pixels are made", method_names},
    {"kernel_size", &nnt_count_pair, FIELD(factors), NNT_REQUIRED, .doc = "the scale factors"},
    {0},
};

/* Width goes first, since its rows in memory are the shorter and so cost more per element. */
static nnt_tensor *upsample_lower(nnt_lowering *at, const void *config)
{
    const upsample_config *upsample = config;
    bool linear = upsample->method == BILINEAR;
    nnt_stretch_attrs across = {3, upsample->factors[1], linear};
    nnt_stretch_attrs down = {2, upsample->factors[0], linear};
    return nnt_emit_stretch(at->graph, nnt_emit_stretch(at->graph, at->inputs[0], across), down);
}

const nnt_layer_def nnt_layer_upsample2d = {
    .type = "upsample2d",
    .doc = "Enlarges height and width by whole factors. Bilinear output i is read at "
           "(i + 0.5) / factor - 0.5, clamped to the edges.",
    .properties = upsample_properties,
    .config_bytes = sizeof(upsample_config),
    .lower = upsample_lower,
};
