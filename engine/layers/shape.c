/* Layers that change only a tensor's shape or the order of its elements. */
#include "engine/layers/layer.h"

#include <string.h>

#include "engine/ops/movement.h"

enum {
    SAMPLE_AXES = 3,
    INFERRED = 0 /* The length that -1 stands for. */
};

/* NNTrainer saves -1 as an unsigned number of its machine's width. */
static bool is_minus_one(const char *text)
{
    return strcmp(text, "-1") == 0 || strcmp(text, "4294967295") == 0 ||
           strcmp(text, "18446744073709551615") == 0;
}

/* Like a shape in nnt_shape_list, but one of its sizes may be -1. */
static int parse_target(const nnt_property *property, char *text, nnt_region *region, void *field)
{
    (void)property;
    (void)region;
    nnt_shape *target = field;
    *target = NNT_SHAPE(1, 1, 1);
    size_t found = 0;
    for (char *item; (item = strsep(&text, ":")); found++) {
        size_t length = INFERRED;
        if (!is_minus_one(item))
            NNT_TRY(nnt_parse_counts(item, ":", 1, &length, 1));
        *target = NNT_SHAPE(target->dims[1], target->dims[2], length);
    }
    size_t inferred = 0;
    for (size_t axis = 0; axis < SAMPLE_AXES; axis++)
        inferred += target->dims[axis] == INFERRED;
    return found <= SAMPLE_AXES + 1 && inferred <= 1 ? 0 : -EINVAL;
}

static const nnt_value_kind target_kind = {"a shape such as 3:32:32, in which one size may be -1",
                                           parse_target};

static const nnt_property reshape_properties[] = {
    {"target_shape", &target_kind, 0, NNT_REQUIRED,
     .doc = "the new shape; a -1 takes what the other sizes leave, or if they are all 1 flattens"},
    {0},
};

static nnt_tensor *reshape_lower(nnt_lowering *at, const void *config)
{
    nnt_tensor *x = at->inputs[0];
    nnt_shape sample = nnt_shape_of_sample(&x->type.shape);
    nnt_shape target = *(const nnt_shape *)config;
    for (size_t axis = 0; axis < SAMPLE_AXES; axis++) {
        if (target.dims[axis] != INFERRED)
            continue;
        target.dims[axis] = 1;
        size_t known = nnt_shape_count(&target);
        if (known == 1)
            return nnt_emit_flatten(at->graph, x, 1, 3);
        if (nnt_shape_count(&sample) % known)
            return nnt_graph_fail(at->graph,
                                  "cannot reshape %s: the other sizes of target_shape multiply to "
                                  "%zu, which does not divide it",
                                  NNT_SHAPE_TEXT(sample), known);
        target.dims[axis] = nnt_shape_count(&sample) / known;
    }
    return nnt_emit_reshape(at->graph, x, nnt_shape_of_batch(&target, x->type.shape.dims[0]));
}

const nnt_layer_def nnt_layer_reshape = {
    .type = "reshape",
    .doc = "Gives the same elements, in row-major order, another shape.",
    .properties = reshape_properties,
    .config_bytes = sizeof(nnt_shape),
    .lower = reshape_lower,
};

typedef struct {
    size_t first;
    size_t last;
    nnt_shape target; /* Of rank 0 unless it is stated. */
} flatten_config;

static const nnt_property flatten_properties[] = {
    {"start_dimension", &nnt_axis, offsetof(flatten_config, first), "1",
     .doc = "the first axis to join"},
    {"end_dimension", &nnt_axis, offsetof(flatten_config, last), "3",
     .doc = "the last, which takes their product"},
    {"target_shape", &target_kind, offsetof(flatten_config, target), NULL,
     .doc = "the result, which NNTrainer saves in place of those two; they override it"},
    {0},
};

nnt_tensor *nnt_emit_flatten(nnt_graph *graph, nnt_tensor *x, size_t first, size_t last)
{
    nnt_shape shape = x->type.shape;
    for (size_t axis = first; axis < last; axis++) {
        shape.dims[last] *= shape.dims[axis];
        shape.dims[axis] = 1;
    }
    return nnt_emit_reshape(graph, x, shape);
}

static nnt_tensor *flatten_lower(nnt_lowering *at, const void *config)
{
    const flatten_config *flatten = config;
    const nnt_section *section = at->layer->section;
    if (flatten->target.rank && !nnt_section_find(section, "start_dimension") &&
        !nnt_section_find(section, "end_dimension"))
        return reshape_lower(at, &flatten->target);
    if (flatten->first > flatten->last)
        return nnt_graph_fail(at->graph, "start_dimension %zu is after end_dimension %zu",
                              flatten->first, flatten->last);
    return nnt_emit_flatten(at->graph, at->inputs[0], flatten->first, flatten->last);
}

const nnt_layer_def nnt_layer_flatten = {
    .type = "flatten",
    .doc = "Joins neighbouring axes into one.",
    .properties = flatten_properties,
    .config_bytes = sizeof(flatten_config),
    .lower = flatten_lower,
};

static int parse_direction(const nnt_property *property, char *text, nnt_region *region,
                           void *field)
{
    (void)property;
    (void)region;
    size_t *axes = ((nnt_permute_attrs *)field)->axes;
    if (nnt_parse_counts(text, ",", 1, &axes[1], SAMPLE_AXES) != SAMPLE_AXES)
        return -EINVAL;
    bool seen[SAMPLE_AXES + 1] = {0};
    for (size_t i = 1; i <= SAMPLE_AXES; i++) {
        if (axes[i] > SAMPLE_AXES || seen[axes[i]])
            return -EINVAL;
        seen[axes[i]] = true;
    }
    return 0;
}

static const nnt_value_kind direction_kind = {"1, 2 and 3 in some order, such as 2,3,1",
                                              parse_direction};

static const nnt_property permute_properties[] = {
    {"direction", &direction_kind, 0, NNT_REQUIRED,
     .doc = "the input's axes that become axes 1, 2 and 3 of the output"},
    {0},
};

static nnt_tensor *permute_lower(nnt_lowering *at, const void *attrs)
{
    return NNT_EMIT(at->graph, &nnt_op_permute, attrs, at->inputs[0]);
}

const nnt_layer_def nnt_layer_permute = {
    .type = "permute",
    .doc = "Puts the axes in another order.",
    .properties = permute_properties,
    .config_bytes = sizeof(nnt_permute_attrs),
    .lower = permute_lower,
};

static const nnt_property channel_shuffle_properties[] = {
    {"split_number", &nnt_count, 0, NNT_REQUIRED,
     .doc = "how many groups: a divisor of the channels, other than 1 and their number"},
    {0},
};

static nnt_tensor *channel_shuffle_lower(nnt_lowering *at, const void *config)
{
    size_t groups = *(const size_t *)config;
    size_t channels = at->inputs[0]->type.shape.dims[1];
    if (groups == 1 || groups >= channels)
        return nnt_graph_fail(at->graph,
                              "split_number is %zu, but must be above 1 and below the %zu channels",
                              groups, channels);
    return NNT_EMIT(at->graph, &nnt_op_channel_shuffle, &groups, at->inputs[0]);
}

const nnt_layer_def nnt_layer_channel_shuffle = {
    .type = "channel_shuffle",
    .doc = "Interleaves groups of channels: the first of each group, then the second, and so on.",
    /* It has no weights, but NNTrainer saves it with their keys. */
    .flags = NNT_LAYER_WEIGHTED,
    .properties = channel_shuffle_properties,
    .config_bytes = sizeof(size_t),
    .lower = channel_shuffle_lower,
};
