/* The tables of training keys. */
#include "engine/model/training.h"

const nnt_property nnt_training_properties[] = {
    {0},
};

const nnt_property nnt_layer_training_properties[] = {
    {0},
};

float nnt_clip_norm(const nnt_training *model, const nnt_layer_training *layer)
{
    return (float)(model->clip_norm > 0 ? model->clip_norm : layer->clip_norm);
}
