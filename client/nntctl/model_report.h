/* Describes models. */
#pragma once

#include "client/nntctl/json.h"
#include "client/nntctl/text.h"

/* model_report.c */

json_t *ctl_port_json(const void *item);         /* Of an nnt_port_info. */
json_t *ctl_listed_model_json(const void *item); /* Of an nnt_model_info, without its details. */
json_t *ctl_model_json(const nnt_model_info *model);

ctl_phrase ctl_port_shapes(nnt_port_info *const *ports, size_t count); /* 1:1:4, 1:1:8 */
void ctl_log_model_warnings(const nnt_model_info *model);
void ctl_say_model(const nnt_model_info *model);

/* model_dot.c */

/* Prints the graph in Graphviz's language. */
int ctl_say_dot(const nnt_model_info *model, const nnt_graph_info *graph, nnt_error *err);
