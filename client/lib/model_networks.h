/* Sends the files of a model's networks. The client never parses one, and the daemon opens no
 * client's path, so a runner says which external data they need, and that is sent next. */
#pragma once

#include "client/lib/client.h"

/* Whether the extension is that of an ONNX or TFLite file. */
bool nnt_path_is_network(const char *path);

/* Uploads the files that the description's sections name, if any, and notes in `body` where they
 * lie. What it adds lives in `region`. */
int nnt_networks_send(nnt_client *client, nnt_link *link, Nnt__Pb__ModelAdd *body,
                      nnt_region *region, nnt_error *err);

/* Adds a file that is yet to be sent to a section. NULL if memory ran out. */
Nnt__Pb__SentFile *nnt_section_add_file(Nnt__Pb__Section *section, const char *name,
                                        nnt_region *region);
