/* Whether today's answer says all that a recorded one did. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

/* Every recorded key must be there with its value; more may have come. match.c lists the values
 * that may vary, and more of them do in a `live` answer, such as one about a run under way. The
 * error gives the path to the first difference. */
int match_recorded(const json_t *recorded, const json_t *actual, bool live, nnt_error *err);

/* Within what another CPU's kernels may make of it. */
bool is_close_to_recorded(double recorded, double actual);
