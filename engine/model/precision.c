/* The tables of precision keys. */
#include "engine/model/precision.h"

const nnt_property nnt_precision_properties[] = {
    {0},
};

const nnt_property nnt_layer_precision_properties[] = {
    {0},
};
