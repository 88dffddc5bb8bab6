/* A run's profile in its checkpoints, which carry it over pauses and restarts and to the client. */
#pragma once

#include "daemon/runner/task.h"

/* Takes over the counts of the job's checkpoint, if that has any. */
int nnt_profile_resume(nnt_profile *profile, const Nnt__Pb__JobCheckpoint *checkpoint,
                       nnt_error *err);

/* The message lives in `region`, and borrows the profile's names. */
int nnt_profile_describe(const nnt_profile *profile, nnt_region *region, Nnt__Pb__Profile **out,
                         nnt_error *err);
