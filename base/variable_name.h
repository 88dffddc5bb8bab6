/* A weight is named LAYER:WEIGHT, and its optimizer state LAYER:WEIGHT:STATE. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool nnt_names_optimizer_state(const char *name)
{
    return strchr(name, ':') != strrchr(name, ':');
}
