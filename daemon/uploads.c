/* Requests that send bulk data: a file's bytes, or a dataset's records. */
#include "daemon/uploads.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "base/io.h"
#include "base/log.h"
#include "base/parse.h"
#include "daemon/bounds.h"
#include "daemon/convert.h"
#include "daemon/dataset_requests.h"
#include "daemon/preprocessing.h"
#include "daemon/requests.h"
#include "daemon/runner/shared_memory.h"

#define TEMPORARY_PREFIX "temporary:"
#define LENT_PREFIX "temporary:lent:"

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
} upload;

struct nnt_uploads {
    upload slots[NNT_MAX_UPLOADS];
    uint64_t last_id;
    uint64_t *temporaries;
    size_t n_temporaries;
    size_t temporaries_capacity;
};

nnt_uploads *nnt_uploads_new(void)
{
    return nnt_calloc(1, sizeof(nnt_uploads));
}

static void discard(upload *slot)
{
    if (!slot->id)
        return;
    if (slot->charged_bytes)
        nnt_store_unstage(slot->store, slot->owner, slot->charged_bytes);
    nnt_close(&slot->fd);
    nnt_dataset_writer_free(slot->writer);
    nnt_region_clear(&slot->region);
    free(slot->failure);
    *slot = (upload){0};
}

void nnt_uploads_free(nnt_uploads *uploads, nnt_store *store)
{
    for (size_t i = 0; i < NNT_MAX_UPLOADS; i++) {
        upload *slot = &uploads->slots[i];
        if (slot->id && !slot->failure)
            nnt_log(NNT_LOG_WARNING,
                    "a client left in the middle of an upload; discarded its %" PRIu64 " bytes",
                    slot->size_bytes);
        discard(slot);
    }
    for (size_t i = 0; i < uploads->n_temporaries; i++)
        nnt_store_dataset_release(store, uploads->temporaries[i]);
    free(uploads->temporaries);
    free(uploads);
}

static int find(nnt_uploads *uploads, uint64_t id, upload **out, nnt_error *err)
{
    NNT_TRY(nnt_request_check_id("upload", id, err));
    for (size_t i = 0; i < NNT_MAX_UPLOADS; i++) {
        if (uploads->slots[i].id == id) {
            *out = &uploads->slots[i];
            return 0;
        }
    }
    return nnt_fail(err, -ENOENT, "this connection has no upload %" PRIu64, id);
}

static int check_intact(const upload *slot, nnt_error *err)
{
    if (!slot->failure)
        return 0;
    *err = *slot->failure;
    return nnt_negative(err->code);
}

/* A free slot or, failing that, one whose upload has failed. */
static upload *find_room(nnt_uploads *uploads)
{
    upload *failed = NULL;
    for (size_t i = 0; i < NNT_MAX_UPLOADS; i++) {
        if (!uploads->slots[i].id)
            return &uploads->slots[i];
        if (uploads->slots[i].failure)
            failed = &uploads->slots[i];
    }
    return failed;
}

/* Opens an upload that has no destination yet, and puts its id in the reply. */
static int open_upload(nnt_call *call, nnt_store *store, upload **out, nnt_error *err)
{
    upload *slot = find_room(call->uploads);
    if (!slot)
        return nnt_fail(err, -EBUSY, "this connection already has %d uploads", NNT_MAX_UPLOADS);
    call->reply.body_case = NNT__PB__REPLY__BODY_UPLOAD;
    call->reply.upload = nnt_message_new(&call->region, &nnt__pb__id__descriptor);
    if (!call->reply.upload)
        return nnt_fail_memory(err);
    discard(slot);
    *slot = (upload){.id = ++call->uploads->last_id, .fd = -1, .store = store, .owner = call->user};
    NNT_PB_SET(call->reply.upload, id, slot->id);
    *out = slot;
    return 0;
}

int nnt_answer_upload_open(nnt_call *call, nnt_store *store, nnt_error *err)
{
    upload *slot;
    NNT_TRY(open_upload(call, store, &slot, err));
    int rc = nnt_store_open_spool(store, &slot->fd, err);
    if (rc < 0)
        discard(slot);
    return rc;
}

static int spool(upload *slot, ProtobufCBinaryData bytes, nnt_error *err)
{
    NNT_TRY(nnt_store_stage(slot->store, slot->owner, bytes.len, err));
    slot->charged_bytes += bytes.len;
    if (nnt_pwrite_all(slot->fd, bytes.data, bytes.len, slot->size_bytes) < 0)
        return nnt_fail_errno(err, "cannot store the upload");
    return 0;
}

static int write_bytes(upload *slot, ProtobufCBinaryData bytes, nnt_error *err)
{
    if (bytes.len == 0)
        return 0;
    NNT_TRY(slot->writer ? nnt_dataset_writer_write(slot->writer, bytes.data, bytes.len, err)
                         : spool(slot, bytes, err));
    slot->size_bytes += bytes.len;
    return 0;
}

static int write_shared(upload *slot, int fd, const Nnt__Pb__UploadWrite *request, nnt_error *err)
{
    if (request->has_data || request->shared_bytes > NNT_FRAME_MAX_BYTES)
        return nnt_fail(err, -EINVAL, "a write from shared memory has no data, and at most %d MiB",
                        NNT_FRAME_MAX_BYTES >> 20);
    NNT_TRY(nnt_shared_memory_check(fd, request->shared_offset, request->shared_bytes, err));
    NNT_AUTO_FREE uint8_t *buffer = nnt_malloc(NNT_CHUNK_BYTES);
    if (!buffer)
        return nnt_fail_memory(err);
    for (size_t done = 0; done < request->shared_bytes; done += NNT_CHUNK_BYTES) {
        size_t size_bytes = nnt_min((size_t)request->shared_bytes - done, NNT_CHUNK_BYTES);
        NNT_TRY(nnt_shared_memory_read(fd, request->shared_offset + done, buffer, size_bytes, err));
        NNT_TRY(write_bytes(slot, (ProtobufCBinaryData){size_bytes, buffer}, err));
    }
    return 0;
}

/* Gives back the disk space at once, and remembers only why. */
static void spoil(upload *slot, const nnt_error *why)
{
    uint64_t id = slot->id;
    discard(slot);
    nnt_error *failure = nnt_malloc(sizeof *failure);
    if (!failure)
        return;
    *failure = *why;
    *slot = (upload){.id = id, .fd = -1, .failure = failure};
}

int nnt_answer_upload_write(nnt_call *call, nnt_store *store, nnt_error *err)
{
    (void)store;
    const Nnt__Pb__UploadWrite *request = call->request->upload_write;
    upload *slot;
    NNT_TRY(find(call->uploads, request->upload, &slot, err));
    NNT_TRY(check_intact(slot, err));
    int rc = request->has_shared_bytes ? write_shared(slot, call->shared_fd, request, err)
                                       : write_bytes(slot, request->data, err);
    if (rc < 0)
        spoil(slot, err);
    return rc;
}

int nnt_answer_upload_abort(nnt_call *call, nnt_store *store, nnt_error *err)
{
    (void)store;
    upload *slot;
    NNT_TRY(find(call->uploads, call->request->upload_abort->id, &slot, err));
    discard(slot);
    return 0;
}

static int find_file(nnt_uploads *uploads, uint64_t id, upload **out, nnt_error *err)
{
    NNT_TRY(find(uploads, id, out, err));
    if ((*out)->writer)
        return nnt_fail(err, -EINVAL, "upload %" PRIu64 " is a dataset, not a file", id);
    return 0;
}

int nnt_uploads_share_file(nnt_uploads *uploads, uint64_t id, int *fd, nnt_error *err)
{
    upload *slot;
    NNT_TRY(find_file(uploads, id, &slot, err));
    NNT_TRY(check_intact(slot, err));
    *fd = fcntl(slot->fd, F_DUPFD_CLOEXEC, 0);
    return *fd < 0 ? nnt_fail_errno(err, "cannot open the upload") : 0;
}

int nnt_uploads_take_file(nnt_uploads *uploads, uint64_t id, int *fd, nnt_error *err)
{
    upload *slot;
    NNT_TRY(find_file(uploads, id, &slot, err));
    int rc = check_intact(slot, err);
    if (rc == 0) {
        *fd = slot->fd;
        slot->fd = -1;
    }
    discard(slot);
    return rc;
}

static int check_dataset_open(const Nnt__Pb__DatasetOpen *request, nnt_error *err)
{
    if (!request->name)
        return nnt_fail(err, -EINVAL, "the request names no dataset");
    if (!request->has_mode || !protobuf_c_enum_descriptor_get_value(
                                  &nnt__pb__dataset_open__mode__descriptor, request->mode))
        return nnt_fail(err, -EINVAL, "the mode must be CREATE, APPEND or TEMPORARY");
    if (request->n_fields > NNT_STORE_MAX_FIELDS)
        return nnt_fail(err, -EINVAL, "the dataset has %zu fields, and the limit is %d",
                        request->n_fields, NNT_STORE_MAX_FIELDS);
    return 0;
}

static int open_writer(upload *slot, const Nnt__Pb__DatasetOpen *request, nnt_error *err)
{
    nnt_stored_field fields[NNT_STORE_MAX_FIELDS];
    for (size_t i = 0; i < request->n_fields; i++)
        NNT_TRY(nnt_field_from_pb(request->fields[i], &fields[i], err));
    NNT_TRY(nnt_dataset_writer_new(slot->store, slot->owner, request->name,
                                   (nnt_stored_dataset_mode)request->mode, fields,
                                   request->n_fields, &slot->writer, err));
    slot->lend = request->lend;
    nnt_caps_change caps = nnt_caps_change_from_pb(request->caps);
    return request->caps ? nnt_dataset_writer_set_caps(slot->writer, &caps, err) : 0;
}

static int offer_preprocessing(nnt_call *call, upload *slot, nnt_error *err)
{
    return nnt_dataset_writer_offer(slot->writer, slot->store, slot->owner, slot->preprocessing,
                                    &call->region, err);
}

static int take_preprocessing(nnt_call *call, upload *slot, nnt_error *err)
{
    const Nnt__Pb__DatasetOpen *request = call->request->dataset_open;
    int rc = nnt_dataset_open_check_preprocessing(request, err);
    if (rc == 0)
        rc = nnt_pb_pack(&slot->region, &request->preprocessing->base, &slot->preprocessing, err);
    if (rc == 0)
        rc = offer_preprocessing(call, slot, err);
    return rc < 0 ? nnt_fail_within(err, rc, "dataset \"%.255s\"", request->name) : 0;
}

static int hold_temporary(nnt_uploads *uploads, uint64_t id, nnt_error *err)
{
    if (uploads->n_temporaries >= NNT_MAX_TEMPORARY_DATASETS)
        return nnt_fail(err, -EBUSY, "this connection already has %d temporary datasets",
                        NNT_MAX_TEMPORARY_DATASETS);
    if (nnt_reserve(&uploads->temporaries, &uploads->temporaries_capacity,
                    uploads->n_temporaries + 1, sizeof *uploads->temporaries) < 0)
        return nnt_fail_memory(err);
    uploads->temporaries[uploads->n_temporaries++] = id;
    return 0;
}

static int commit_dataset(nnt_call *call, nnt_store *store, upload *slot, nnt_error *err)
{
    nnt_stored_dataset dataset;
    NNT_TRY(offer_preprocessing(call, slot, err));
    NNT_TRY(nnt_dataset_writer_commit(slot->writer, &call->region, &dataset, err));
    if (dataset.temporary) {
        int rc = hold_temporary(call->uploads, dataset.id, err);
        if (rc < 0) {
            nnt_store_dataset_release(store, dataset.id);
            return rc;
        }
        dataset.name = nnt_region_format(&call->region, "%s%" PRIu64,
                                         slot->lend ? LENT_PREFIX : TEMPORARY_PREFIX, dataset.id);
        if (!dataset.name)
            return nnt_fail_memory(err);
    }
    NNT_TRY(nnt_call_reply_changed_dataset(call, &dataset, err));
    NNT_TRY(nnt_reply_add_preprocessing(call, store, dataset.id, err));
    NNT_PB_SET(call->reply.dataset, first_added_id,
               dataset.last_id + 1 - nnt_dataset_writer_samples(slot->writer));
    return 0;
}

int nnt_answer_dataset_open(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const Nnt__Pb__DatasetOpen *request = call->request->dataset_open;
    NNT_TRY(check_dataset_open(request, err));
    upload *slot;
    NNT_TRY(open_upload(call, store, &slot, err));
    int rc = open_writer(slot, request, err);
    if (rc == 0 && request->preprocessing)
        rc = take_preprocessing(call, slot, err);
    if (rc == 0 && !request->has_records)
        return 0;
    if (rc == 0)
        rc = write_bytes(slot, request->records, err);
    if (rc == 0)
        rc = commit_dataset(call, store, slot, err);
    discard(slot);
    return rc;
}

int nnt_answer_dataset_commit(nnt_call *call, nnt_store *store, nnt_error *err)
{
    upload *slot;
    NNT_TRY(find(call->uploads, call->request->dataset_commit->id, &slot, err));
    if (slot->fd >= 0)
        return nnt_fail(err, -EINVAL, "upload %" PRIu64 " is a file, not a dataset", slot->id);
    int rc = check_intact(slot, err);
    if (rc == 0)
        rc = commit_dataset(call, store, slot, err);
    discard(slot);
    return rc;
}

/* The number that follows the prefix, or 0. */
static uint64_t id_in(const char *name, const char *prefix)
{
    size_t length = strlen(prefix);
    uint64_t id;
    return strncmp(name, prefix, length) == 0 && nnt_parse_u64(name + length, &id) ? id : 0;
}

uint64_t nnt_uploads_find_lent(nnt_store *store, const char *name)
{
    uint64_t id = id_in(name, LENT_PREFIX);
    return id && nnt_store_dataset_is_held(store, id) ? id : 0;
}

uint64_t nnt_uploads_find_temporary(const nnt_uploads *uploads, const char *name)
{
    if (!uploads)
        return 0;
    uint64_t id = id_in(name, TEMPORARY_PREFIX);
    for (size_t i = 0; i < uploads->n_temporaries; i++) {
        if (uploads->temporaries[i] == id)
            return id;
    }
    return 0;
}

void nnt_uploads_release_temporary(nnt_uploads *uploads, nnt_store *store, uint64_t id)
{
    for (size_t i = 0; i < uploads->n_temporaries; i++) {
        if (uploads->temporaries[i] != id)
            continue;
        uploads->temporaries[i] = uploads->temporaries[--uploads->n_temporaries];
        nnt_store_dataset_release(store, id);
        return;
    }
}
