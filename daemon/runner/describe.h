/* Translates models between their messages and the engine's terms. Messages that are made here
 * live in `region` and borrow the model's text; they are NULL if memory is out. */
#pragma once

#include "daemon/runner/wire_shape.h"
#include "engine/model/model.h"
#include "proto/runner.pb-c.h"

/* Builds the job's model, with its settings applied. `revisions_ago` is that of
 * nnt_network_file. */
int nnt_model_from_job(const Nnt__Pb__Job *job, unsigned revisions_ago, nnt_model **out,
                       nnt_error *err);

Nnt__Pb__Description *nnt_description_message(const nnt_model *model, nnt_region *region);
Nnt__Pb__ModelSummary *nnt_summary_message(const nnt_model *model, nnt_region *region);
bool nnt_port_fill(Nnt__Pb__Port *to, const char *name, const nnt_shape *shape, nnt_region *region);

/* Finds how many samples of that shape a tensor holds. */
int nnt_count_samples(const Nnt__Pb__Tensor *tensor, const nnt_shape *sample, size_t *samples,
                      nnt_error *err);

/* `dims` has room for NNT_MAX_RANK. Returns how many there are. */
size_t nnt_shape_to_dims(const nnt_shape *shape, uint64_t *dims);

/* Fills a repeated field, whose address is `field`, with `count` fresh messages. */
bool nnt_new_messages(nnt_region *region, const ProtobufCMessageDescriptor *type, size_t count,
                      void *field, size_t *n_field);

#define NNT_NEW_MESSAGES(region, type, count, message, field)                                      \
    nnt_new_messages((region), &nnt__pb__##type##__descriptor, (count), &(message)->field,         \
                     &(message)->n_##field)
