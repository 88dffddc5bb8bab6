/* Describes how files become samples. */
#pragma once

#include "client/nntctl/json.h"

/* Adds the keys "classes" and "preprocessing" to `object`, and returns it. */
json_t *ctl_json_with_preprocessing(json_t *object, const nnt_preprocessing_info *preprocessing);

/* Prints fields, or nothing if there is nothing to say. */
void ctl_say_preprocessing(const nnt_preprocessing_info *preprocessing);
