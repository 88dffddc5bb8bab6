/* Converts between the store's records and protocol messages. A message is made in the region and
 * borrows its record's strings and arrays; NULL means that memory ran out. */
#pragma once

#include "proto/frame.h"
#include "proto/message.h"
#include "proto/runner.pb-c.h"
#include "storage/datasets.h"
#include "storage/models.h"
#include "storage/runs.h"

/* Packs a message, for the store to keep. */
int nnt_pb_pack(nnt_region *region, const ProtobufCMessage *message, nnt_blob *out, nnt_error *err);

/* Unpacks one into the region. `message` is the address of a pointer to its type. */
int nnt_pb_unpack(nnt_region *region, const ProtobufCMessageDescriptor *type, nnt_blob blob,
                  void *message, nnt_error *err);

Nnt__Pb__Model *nnt_pb_model(nnt_region *region, const nnt_stored_model *model);
Nnt__Pb__Dataset *nnt_pb_dataset(nnt_region *region, const nnt_stored_dataset *dataset);
Nnt__Pb__Checkpoint *nnt_pb_checkpoint(nnt_region *region, const nnt_stored_checkpoint *checkpoint);
Nnt__Pb__JobCheckpoint *nnt_pb_manifest(nnt_region *region, const nnt_manifest *manifest);
Nnt__Pb__Progress *nnt_pb_progress(nnt_region *region, const nnt_stored_progress *progress);
Nnt__Pb__Epoch *nnt_pb_epoch(nnt_region *region, const nnt_stored_epoch *epoch);
Nnt__Pb__Run *nnt_pb_run(nnt_region *region, const nnt_stored_run *run); /* Without epochs. */

/* The other way. These borrow the message's strings. */
int nnt_field_from_pb(const Nnt__Pb__Field *field, nnt_stored_field *out, nnt_error *err);
int nnt_tensor_from_pb(const Nnt__Pb__StoredTensor *tensor, nnt_stored_tensor *out, nnt_error *err);
nnt_stored_progress nnt_progress_from_pb(const Nnt__Pb__Progress *progress);
nnt_stored_epoch nnt_epoch_from_pb(const Nnt__Pb__Epoch *epoch);
nnt_stored_trial nnt_trial_from_pb(const Nnt__Pb__Trial *trial, uint64_t checkpoint);
nnt_error nnt_error_from_pb(const Nnt__Pb__Error *error);
