/* Keeps a connection's uploads, and answers the requests that open, fill and abort them. */
#include "daemon/uploads.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/checked.h"
#include "base/io.h"
#include "base/log.h"
#include "daemon/requests.h"
#include "daemon/runner/shared_memory.h"
#include "daemon/upload_slot.h"
#include "proto/message.h"

nnt_uploads *nnt_uploads_new(void)
{
    return nnt_calloc(1, sizeof(nnt_uploads));
}

void nnt_upload_slot_discard(nnt_upload_slot *slot)
{
    if (!slot->id)
        return;
    if (slot->charged_bytes)
        nnt_store_unstage(slot->store, slot->owner, slot->charged_bytes);
    nnt_close(&slot->fd);
    nnt_dataset_writer_free(slot->writer);
    nnt_region_clear(&slot->region);
    free(slot->failure);
    *slot = (nnt_upload_slot){0};
}

void nnt_uploads_free(nnt_uploads *uploads, nnt_store *store)
{
    for (size_t i = 0; i < NNT_MAX_UPLOADS; i++) {
        nnt_upload_slot *slot = &uploads->slots[i];
        if (slot->id && !slot->failure)
            nnt_log(NNT_LOG_WARNING,
                    "a client left in the middle of an upload; discarded its %" PRIu64 " bytes",
                    slot->size_bytes);
        nnt_upload_slot_discard(slot);
    }
    nnt_store_dataset_release_all(store, uploads->temporaries, uploads->n_temporaries);
    free(uploads->temporaries);
    free(uploads);
}

int nnt_upload_slot_find(nnt_uploads *uploads, uint64_t id, nnt_upload_slot **out, nnt_error *err)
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

int nnt_upload_slot_check_intact(const nnt_upload_slot *slot, nnt_error *err)
{
    if (!slot->failure)
        return 0;
    *err = *slot->failure;
    return nnt_negative(err->code);
}

/* A free slot or, failing that, one whose upload has failed. */
static nnt_upload_slot *find_room(nnt_uploads *uploads)
{
    nnt_upload_slot *failed = NULL;
    for (size_t i = 0; i < NNT_MAX_UPLOADS; i++) {
        if (!uploads->slots[i].id)
            return &uploads->slots[i];
        if (uploads->slots[i].failure)
            failed = &uploads->slots[i];
    }
    return failed;
}

int nnt_upload_slot_open(nnt_call *call, nnt_store *store, nnt_upload_slot **out, nnt_error *err)
{
    nnt_upload_slot *slot = find_room(call->uploads);
    if (!slot)
        return nnt_fail(err, -EBUSY, "this connection already has %d uploads", NNT_MAX_UPLOADS);
    call->reply.body_case = NNT__PB__REPLY__BODY_UPLOAD;
    call->reply.upload = nnt_message_new(&call->region, &nnt__pb__id__descriptor);
    if (!call->reply.upload)
        return nnt_fail_memory(err);
    nnt_upload_slot_discard(slot);
    *slot = (nnt_upload_slot){
        .id = ++call->uploads->last_id, .fd = -1, .store = store, .owner = call->user};
    NNT_PB_SET(call->reply.upload, id, slot->id);
    *out = slot;
    return 0;
}

int nnt_answer_upload_open(nnt_call *call, nnt_store *store, nnt_error *err)
{
    nnt_upload_slot *slot;
    NNT_TRY(nnt_upload_slot_open(call, store, &slot, err));
    int rc = nnt_store_open_spool(store, &slot->fd, err);
    if (rc < 0)
        nnt_upload_slot_discard(slot);
    return rc;
}

static int spool(nnt_upload_slot *slot, ProtobufCBinaryData bytes, nnt_error *err)
{
    NNT_TRY(nnt_store_stage(slot->store, slot->owner, bytes.len, err));
    slot->charged_bytes += bytes.len;
    if (nnt_pwrite_all(slot->fd, bytes.data, bytes.len, slot->size_bytes) < 0)
        return nnt_fail_errno(err, "cannot store the upload");
    return 0;
}

int nnt_upload_slot_write(nnt_upload_slot *slot, ProtobufCBinaryData bytes, nnt_error *err)
{
    if (bytes.len == 0)
        return 0;
    NNT_TRY(slot->writer ? nnt_dataset_writer_write(slot->writer, bytes.data, bytes.len, err)
                         : spool(slot, bytes, err));
    slot->size_bytes += bytes.len;
    return 0;
}

static int write_shared(nnt_upload_slot *slot, int fd, const Nnt__Pb__UploadWrite *request,
                        nnt_error *err)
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
        NNT_TRY(nnt_upload_slot_write(slot, (ProtobufCBinaryData){size_bytes, buffer}, err));
    }
    return 0;
}

/* Gives back the disk space at once, and remembers only why. */
static void spoil(nnt_upload_slot *slot, const nnt_error *why)
{
    uint64_t id = slot->id;
    nnt_upload_slot_discard(slot);
    nnt_error *failure = nnt_malloc(sizeof *failure);
    if (!failure)
        return;
    *failure = *why;
    *slot = (nnt_upload_slot){.id = id, .fd = -1, .failure = failure};
}

int nnt_answer_upload_write(nnt_call *call, nnt_store *store, nnt_error *err)
{
    (void)store;
    const Nnt__Pb__UploadWrite *request = call->request->upload_write;
    nnt_upload_slot *slot;
    NNT_TRY(nnt_upload_slot_find(call->uploads, request->upload, &slot, err));
    NNT_TRY(nnt_upload_slot_check_intact(slot, err));
    int rc = request->has_shared_bytes ? write_shared(slot, call->shared_fd, request, err)
                                       : nnt_upload_slot_write(slot, request->data, err);
    if (rc < 0)
        spoil(slot, err);
    return rc;
}

int nnt_answer_upload_abort(nnt_call *call, nnt_store *store, nnt_error *err)
{
    (void)store;
    nnt_upload_slot *slot;
    NNT_TRY(nnt_upload_slot_find(call->uploads, call->request->upload_abort->id, &slot, err));
    nnt_upload_slot_discard(slot);
    return 0;
}

static int find_file(nnt_uploads *uploads, uint64_t id, nnt_upload_slot **out, nnt_error *err)
{
    NNT_TRY(nnt_upload_slot_find(uploads, id, out, err));
    if ((*out)->writer)
        return nnt_fail(err, -EINVAL, "upload %" PRIu64 " is a dataset, not a file", id);
    return 0;
}

int nnt_uploads_share_file(nnt_uploads *uploads, uint64_t id, int *fd, nnt_error *err)
{
    nnt_upload_slot *slot;
    NNT_TRY(find_file(uploads, id, &slot, err));
    NNT_TRY(nnt_upload_slot_check_intact(slot, err));
    *fd = fcntl(slot->fd, F_DUPFD_CLOEXEC, 0);
    return *fd < 0 ? nnt_fail_errno(err, "cannot open the upload") : 0;
}

int nnt_uploads_take_file(nnt_uploads *uploads, uint64_t id, int *fd, nnt_error *err)
{
    nnt_upload_slot *slot;
    NNT_TRY(find_file(uploads, id, &slot, err));
    int rc = nnt_upload_slot_check_intact(slot, err);
    if (rc == 0) {
        *fd = slot->fd;
        slot->fd = -1;
    }
    nnt_upload_slot_discard(slot);
    return rc;
}
