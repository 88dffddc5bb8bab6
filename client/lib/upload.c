/* Streams files and samples to the daemon. */
#include "client/lib/upload.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/io.h"
#include "client/lib/datasets.h"

enum {
    WRITES_IN_FLIGHT = 8,
    /* Others wait while the daemon stores this much. */
    SHARED_WRITE_BYTES = 1 << 20,
};

typedef struct {
    nnt_client *client;
    nnt_link *link;
    const char *source;
    uint64_t total_bytes;
    uint64_t id;
    uint64_t sent_bytes;
    size_t unanswered;
} upload;

static int begin(upload *up, Nnt__Pb__Request *request, nnt_error *err)
{
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
    NNT_TRY(nnt_link_call(up->link, request, NNT_REPLY(UPLOAD), &reply, err));
    up->id = reply->upload->id;
    return 0;
}

static int await_answers(upload *up, size_t leaving, nnt_error *err)
{
    for (; up->unanswered > leaving; up->unanswered--)
        NNT_TRY(nnt_link_receive(up->link, NNT_REPLY_NONE, NULL, err));
    return 0;
}

static int report_progress(const upload *up, nnt_error *err)
{
    const nnt_client *client = up->client;
    /* A pipe has no size to tell beforehand. */
    uint64_t total_bytes = up->total_bytes > up->sent_bytes ? up->total_bytes : up->sent_bytes;
    if (client->upload_callback &&
        client->upload_callback(client->upload_context, up->source, up->sent_bytes, total_bytes))
        return nnt_fail(err, -ECANCELED, "the sending of %s was cancelled", up->source);
    return 0;
}

static int write_bytes(upload *up, uint8_t *data, size_t size_bytes, nnt_error *err)
{
    for (size_t done = 0; done < size_bytes; done += NNT_CHUNK_BYTES) {
        NNT_TRY(await_answers(up, WRITES_IN_FLIGHT - 1, err));
        ProtobufCBinaryData piece = {nnt_min(size_bytes - done, NNT_CHUNK_BYTES), data + done};
        Nnt__Pb__UploadWrite body = NNT__PB__UPLOAD_WRITE__INIT;
        NNT_PB_SET(&body, upload, up->id);
        NNT_PB_SET(&body, data, piece);
        NNT_TRY(nnt_link_send(up->link, NNT_REQUEST(UPLOAD_WRITE, upload_write, &body), err));
        up->unanswered++;
        up->sent_bytes += piece.len;
        NNT_TRY(report_progress(up, err));
    }
    return 0;
}

/* Waits for each answer, since the memory is then used again. */
static int write_shared(upload *up, size_t size_bytes, nnt_error *err)
{
    for (size_t done = 0; done < size_bytes; done += SHARED_WRITE_BYTES) {
        Nnt__Pb__UploadWrite body = NNT__PB__UPLOAD_WRITE__INIT;
        NNT_PB_SET(&body, upload, up->id);
        NNT_PB_SET(&body, shared_offset, done);
        NNT_PB_SET(&body, shared_bytes, nnt_min(size_bytes - done, SHARED_WRITE_BYTES));
        nnt_link_attach(up->link, up->link->shared.fd);
        int rc = nnt_link_call(up->link, NNT_REQUEST(UPLOAD_WRITE, upload_write, &body),
                               NNT_REPLY_NONE, NULL, err);
        /* The daemon has no room for the descriptor just now, and has taken nothing. */
        if (rc == -EBUSY || rc == -EBADF) {
            NNT_TRY(write_bytes(up, up->link->shared.data + done, size_bytes - done, err));
            return await_answers(up, 0, err);
        }
        NNT_TRY(rc);
        up->sent_bytes += body.shared_bytes;
        NNT_TRY(report_progress(up, err));
    }
    return 0;
}

int nnt_upload_open(nnt_link *link, uint64_t *id, nnt_error *err)
{
    upload up = {.link = link};
    NNT_TRY(begin(&up, NNT_REQUEST(UPLOAD_OPEN, upload_open, NNT_BODY_EMPTY), err));
    *id = up.id;
    return 0;
}

int nnt_upload_append(nnt_client *client, nnt_link *link, uint64_t id, const char *path,
                      uint64_t *size_bytes, nnt_error *err)
{
    struct stat about;
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &about) < 0)
        return nnt_fail_errno(err, "cannot read %s", path);
    NNT_AUTO_FREE uint8_t *buffer = nnt_malloc(NNT_CHUNK_BYTES);
    if (!buffer)
        return nnt_fail_memory(err);

    upload up = {client, link, path, (uint64_t)about.st_size, .id = id};
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(read(fd, buffer, NNT_CHUNK_BYTES))) > 0)
        NNT_TRY(write_bytes(&up, buffer, (size_t)got, err));
    if (got < 0)
        return nnt_fail_errno(err, "cannot read %s", path);
    *size_bytes = up.sent_bytes;
    return await_answers(&up, 0, err);
}

int nnt_upload_file(nnt_client *client, nnt_link *link, const char *path, uint64_t *id,
                    nnt_error *err)
{
    if (access(path, R_OK) < 0)
        return nnt_fail_errno(err, "cannot read %s", path);
    uint64_t size_bytes;
    NNT_TRY(nnt_upload_open(link, id, err));
    return nnt_upload_append(client, link, *id, path, &size_bytes, err);
}

/* Inputs are called x and labels y, numbered from 0 where there are several. */
static char *name_field(nnt_region *region, const nnt_source *source, size_t index)
{
    if (source->fields[index].name)
        return nnt_region_format(region, "%s", source->fields[index].name);
    bool is_label = source->fields[index].is_label;
    size_t alike = 0;
    size_t earlier = 0;
    for (size_t i = 0; i < source->n_fields; i++) {
        alike += source->fields[i].is_label == is_label;
        earlier += source->fields[i].is_label == is_label && i < index;
    }
    const char *letter = is_label ? "y" : "x";
    if (alike == 1)
        return nnt_region_format(region, "%s", letter);
    return nnt_region_format(region, "%s%zu", letter, earlier);
}

static Nnt__Pb__Field *describe_field(nnt_region *region, const nnt_source *source, size_t index)
{
    const nnt_source_field *field = &source->fields[index];
    Nnt__Pb__Field *wire = nnt_region_alloc(region, 1, sizeof *wire);
    if (!wire)
        return NULL;
    nnt__pb__field__init(wire);
    wire->name = name_field(region, source, index);
    wire->dims = nnt_region_alloc(region, NNT_MAX_RANK, sizeof *wire->dims);
    if (!wire->name || !wire->dims)
        return NULL;
    for (; wire->n_dims < field->shape.rank; wire->n_dims++)
        wire->dims[wire->n_dims] = field->shape.dims[wire->n_dims];
    NNT_PB_SET(wire, is_label, field->is_label);
    NNT_PB_SET(wire, dtype, field->dtype);
    NNT_PB_SET(wire, scale, field->scale);
    return wire;
}

static int describe_fields(nnt_region *region, const nnt_source *source, Nnt__Pb__DatasetOpen *body,
                           nnt_error *err)
{
    body->preprocessing = (Nnt__Pb__Preprocessing *)source->preprocessing;
    body->n_fields = source->n_fields;
    body->fields = nnt_region_alloc(region, source->n_fields, sizeof *body->fields);
    if (!body->fields)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < source->n_fields; i++) {
        body->fields[i] = describe_field(region, source, i);
        if (!body->fields[i])
            return nnt_fail_memory(err);
    }
    return 0;
}

/* Reads as many samples as nnt_source_batch() gives for `room_bytes`, or as there are. */
static int read_batch(nnt_source *source, size_t room_bytes, void *records, size_t *size_bytes,
                      nnt_error *err)
{
    uint64_t before = source->position;
    NNT_TRY(nnt_source_read(source, nnt_source_batch(source, room_bytes), records, err));
    *size_bytes = (size_t)(source->position - before) * source->record_bytes;
    return 0;
}

static int write_samples(upload *up, nnt_source *source, nnt_error *err)
{
    size_t batch = nnt_source_batch(source, NNT_CHUNK_BYTES);
    NNT_AUTO_FREE uint8_t *records = nnt_malloc(batch * source->record_bytes);
    if (!records)
        return nnt_fail_memory(err);
    while (source->position < source->samples) {
        size_t size_bytes;
        NNT_TRY(read_batch(source, NNT_CHUNK_BYTES, records, &size_bytes, err));
        NNT_TRY(write_bytes(up, records, size_bytes, err));
    }
    return await_answers(up, 0, err);
}

static int share_samples(upload *up, nnt_source *source, nnt_error *err)
{
    nnt_shared *shared = &up->link->shared;
    size_t batch = nnt_source_batch(source, SHARED_WRITE_BYTES);
    if (nnt_shared_reserve(shared, batch * source->record_bytes, NULL) < 0)
        return write_samples(up, source, err);
    while (source->position < source->samples) {
        size_t size_bytes;
        NNT_TRY(read_batch(source, SHARED_WRITE_BYTES, shared->data, &size_bytes, err));
        NNT_TRY(write_shared(up, size_bytes, err));
    }
    nnt_shared_clear(shared);
    return 0;
}

/* 0 if it is not known. */
static uint64_t bytes_of(const nnt_source *source)
{
    return source->samples == NNT_SOURCE_UNCOUNTED ? 0 : source->samples * source->record_bytes;
}

int nnt_upload_samples(nnt_client *client, nnt_link *link, const Nnt__Pb__DatasetOpen *body,
                       nnt_source *source, nnt_dataset_info **dataset, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    Nnt__Pb__DatasetOpen whole = *body;
    NNT_TRY(describe_fields(&region, source, &whole, err));
    upload up = {
        .client = client, .link = link, .source = source->name, .total_bytes = bytes_of(source)};
    NNT_TRY(begin(&up, NNT_REQUEST(DATASET_OPEN, dataset_open, &whole), err));
    bool shares = source->in_memory && up.total_bytes > NNT_CHUNK_BYTES &&
                  link->protocol >= NNT_PROTOCOL_SHARED;
    NNT_TRY(shares ? share_samples(&up, source, err) : write_samples(&up, source, err));
    return nnt_result_request(link, NNT_REQUEST(DATASET_COMMIT, dataset_commit, NNT_BODY_ID(up.id)),
                              &nnt_dataset_result, dataset, err);
}

int nnt_upload_dataset(nnt_client *client, nnt_link *link, const char *name,
                       Nnt__Pb__DatasetOpen__Mode mode, nnt_source *source,
                       nnt_dataset_info **dataset, nnt_error *err)
{
    Nnt__Pb__DatasetOpen body = NNT__PB__DATASET_OPEN__INIT;
    body.name = (char *)name;
    NNT_PB_SET(&body, mode, mode);
    return nnt_upload_samples(client, link, &body, source, dataset, err);
}

/* Progress is told first, so that cancelling still leaves nothing stored. */
static int send_at_once(upload *up, const Nnt__Pb__DatasetOpen *body, nnt_source *source,
                        nnt_dataset_info **dataset, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    Nnt__Pb__DatasetOpen whole = *body;
    NNT_TRY(describe_fields(&region, source, &whole, err));
    whole.has_records = true;
    whole.records.data = nnt_region_alloc(&region, source->samples, source->record_bytes);
    if (!whole.records.data)
        return nnt_fail_memory(err);
    NNT_TRY(read_batch(source, NNT_CHUNK_BYTES, whole.records.data, &whole.records.len, err));
    up->sent_bytes = whole.records.len;
    NNT_TRY(report_progress(up, err));
    return nnt_result_request(up->link, NNT_REQUEST(DATASET_OPEN, dataset_open, &whole),
                              &nnt_dataset_result, dataset, err);
}

int nnt_upload_named_dataset(nnt_client *client, const Nnt__Pb__DatasetOpen *body,
                             nnt_source *source, nnt_dataset_info **dataset, nnt_error *err)
{
    NNT_AUTO_LEASE(lease);
    NNT_TRY(nnt_client_lease(client, &lease, err));
    /* The daemon of version 0.1, which may still be running, would ignore the records. */
    bool is_current = lease.link.protocol >= NNT_PROTOCOL_SHARED;
    if (is_current && source->samples <= NNT_CHUNK_BYTES / source->record_bytes) {
        upload up = {.client = client, .link = &lease.link, .source = source->name};
        return send_at_once(&up, body, source, dataset, err);
    }
    int rc = nnt_upload_samples(client, &lease.link, body, source, dataset, err);
    if (rc < 0)
        nnt_link_close(&lease.link);
    return rc;
}
