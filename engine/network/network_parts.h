/* What the steps of making a network share. */
#pragma once

#include "engine/network/network_array.h"

/* As nnt_onnx_parse(), but what is beyond the limits on nodes, tensors and parsed bytes is refused
 * before anything is allocated. */
int nnt_network_parse(const ProtobufCMessageDescriptor *type, const void *data, size_t size_bytes,
                      nnt_region *region, void *message, nnt_error *err);

/* A copy in the network's region, or NULL if memory is out. An absent text becomes "". */
char *nnt_network_text(nnt_network *network, const char *text);

/* As nnt_stored_array_init(), but only large float tensors may be external. */
int nnt_network_new_array(nnt_network *network, const Nnt__Onnx__Tensor *tensor,
                          nnt_stored_array **out, nnt_error *err);

int nnt_network_read_attributes(nnt_network *network, const Nnt__Onnx__Node *from,
                                nnt_network_node *node, nnt_error *err);

/* Puts each node after those that it reads, moving as few as it can. Fails for a cycle. */
int nnt_network_sort(nnt_network *network, nnt_error *err);
