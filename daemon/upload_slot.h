/* One upload, as uploads.c and upload_datasets.c share it. */
#pragma once

#include "daemon/bounds.h"
#include "daemon/call.h"
#include "daemon/uploads.h"

typedef struct {
    uint64_t id; /* 0 for a free slot. */
    int fd;
    nnt_dataset_writer *writer;
    nnt_blob preprocessing; /* Packed, in `region`. */
    nnt_region region;
    bool lend;
    uint64_t size_bytes;
    /* What a file has counted against its owner's quota. A writer counts its own. */
    nnt_store *store;
    uid_t owner;
    uint64_t charged_bytes;
    /* Why a write failed. The requests that the client had already sent must fail likewise. */
    nnt_error *failure;
} nnt_upload_slot;

struct nnt_uploads {
    nnt_upload_slot slots[NNT_MAX_UPLOADS];
    uint64_t last_id;
    uint64_t *temporaries;
    size_t n_temporaries;
    size_t temporaries_capacity;
};

/* Opens an upload that has no destination yet, and puts its id in the reply. */
int nnt_upload_slot_open(nnt_call *call, nnt_store *store, nnt_upload_slot **out, nnt_error *err);

int nnt_upload_slot_find(nnt_uploads *uploads, uint64_t id, nnt_upload_slot **out, nnt_error *err);

/* Repeats the failure of an earlier write, if there was one. */
int nnt_upload_slot_check_intact(const nnt_upload_slot *slot, nnt_error *err);

int nnt_upload_slot_write(nnt_upload_slot *slot, ProtobufCBinaryData bytes, nnt_error *err);

/* Frees the slot, with whatever it has not committed. */
void nnt_upload_slot_discard(nnt_upload_slot *slot);
