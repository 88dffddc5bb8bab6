/* The job that describes a model as a graph. */
#pragma once

#include "daemon/runner/link.h"
#include "engine/model/model.h"

/* Sends Done. It needs no weights and no session. */
int nnt_runner_graph(const nnt_model *model, nnt_runner_link *link, nnt_error *err);
