/* Shows a run's profile. */
#pragma once

#include "client/nntctl/json.h"

/* null for NULL. */
json_t *ctl_profile_json(const nnt_profile_info *profile);

/* Prints its tables. Says nothing of NULL. */
int ctl_say_profile(const nnt_profile_info *profile, nnt_error *err);
