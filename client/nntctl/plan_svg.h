/* A picture of a plan: the arena's blocks, with time to the right and offsets upwards. */
#pragma once

#include <nnt/nnt.h>

int ctl_plan_write_svg(const char *path, const char *model, const nnt_plan_info *plan,
                       nnt_error *err);
