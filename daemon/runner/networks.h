/* The networks of a model that is being added, from the files that its client sent. */
#pragma once

#include "daemon/runner/link.h"
#include "engine/model/description.h"

/* Makes the skeleton, in `region`, of a section that has files. `revisions_ago` is that of
 * nnt_network_file. */
int nnt_section_skeleton(const Nnt__Pb__Job *job, const Nnt__Pb__Section *section,
                         unsigned revisions_ago, nnt_region *region, nnt_skeleton *out,
                         nnt_error *err);

/* Does a job that only finds which external data the networks need. */
int nnt_runner_inspect(const Nnt__Pb__Job *job, nnt_runner_link *link, nnt_error *err);
