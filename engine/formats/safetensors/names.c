/* How a model's variables appear in a safetensors file. */
#include "engine/formats/safetensors/header.h"

#include <string.h>

#include "engine/network/network.h"

/* A network's own name serves unless another network has it too. */
const char *nnt_safetensors_name(const nnt_model *model, const nnt_variable *variable)
{
    if (!variable->file_name)
        return variable->name;
    for (size_t i = 0; i < model->variables.count; i++) {
        const nnt_variable *other = model->variables.items[i];
        if (other != variable && other->role != NNT_OPTIMIZER_STATE && other->file_name &&
            strcmp(other->file_name, variable->file_name) == 0)
            return variable->name;
    }
    return variable->file_name;
}

nnt_shape nnt_safetensors_shape(const nnt_model *model, const nnt_variable *variable)
{
    const nnt_shape *shape = &variable->type.shape;
    if (variable->stored)
        return variable->stored->shape;
    if (!variable->adapter)
        return *shape;
    /* A factor has as many axes as its weight. */
    size_t axes = nnt_adapter_with_factor(model, variable)->weight->type.shape.rank;
    if (axes == 2)
        return NNT_SHAPE(shape->dims[0], nnt_shape_last(shape));
    if (axes == 3)
        return NNT_SHAPE(shape->dims[0], shape->dims[1], nnt_shape_last(shape));
    return *shape;
}
