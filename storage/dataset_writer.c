/* Stages new records, and commits them to a dataset.
 *
 * Nothing touches the dataset before the commit, so writers never wait for each other. A new
 * dataset takes the staged file as it is. An append copies it, and a short one never needs it. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/log.h"
#include "storage/record_encoder.h"
#include "storage/samples.h"

enum {
    BUFFER_BYTES = 64 << 10
};

struct nnt_dataset_writer {
    nnt_store *store;
    uid_t owner;
    char *name;
    nnt_stored_dataset_mode mode;
    bool ended; /* Committed, or failed. */
    nnt_record_encoder encoder;
    nnt_caps_change caps; /* Points into `cap_values`. */
    uint64_t cap_values[3];
    nnt_blob preprocessing; /* Borrowed. If it is empty, the dataset keeps its own. */

    /* The records are the staged file's bytes, and then the buffer's. */
    int staged_fd;
    uint64_t staged_number; /* 0 unless the file is in the staging folder. */
    uint64_t staged_bytes;
    uint64_t charged_bytes; /* What counts against the quota as staged. */
    size_t buffered_bytes;
    char buffer[BUFFER_BYTES];
};

static int fail_in_dataset(const nnt_dataset_writer *writer, int rc, nnt_error *err)
{
    return nnt_fail_within(err, rc, "dataset \"%s\"", writer->name);
}

/* Gives the dataset that the records go to the end of, with id 0 if they make a new one. */
static int find_target(nnt_dataset_writer *writer, nnt_region *region, nnt_stored_dataset *target,
                       nnt_error *err)
{
    *target = (nnt_stored_dataset){0};
    if (writer->mode == NNT_STORED_DATASET_TEMPORARY)
        return 0;
    uint64_t id;
    NNT_TRY(nnt_store_dataset_look_up(writer->store, writer->owner, writer->name, &id, err));
    if (!id)
        return 0;
    if (writer->mode == NNT_STORED_DATASET_CREATE)
        return nnt_fail(err, -EEXIST, "it already exists");
    NNT_TRY(nnt_store_dataset_get_by_id(writer->store, writer->owner, id, region, target, err));
    return nnt_fields_check_same(target, writer->encoder.fields, writer->encoder.n_fields, err);
}

int nnt_dataset_writer_new(nnt_store *store, uid_t owner, const char *name,
                           nnt_stored_dataset_mode mode, const nnt_stored_field *fields,
                           size_t n_fields, nnt_dataset_writer **out, nnt_error *err)
{
    if (mode < NNT_STORED_DATASET_CREATE || mode > NNT_STORED_DATASET_TEMPORARY)
        return nnt_fail(err, -EINVAL, "unknown mode %u for writing a dataset", mode);
    if (mode != NNT_STORED_DATASET_TEMPORARY)
        NNT_TRY(nnt_store_check_name("dataset", name, err));

    NNT_AUTO(nnt_dataset_writer) writer = nnt_calloc(1, sizeof *writer);
    if (!writer)
        return nnt_fail_memory(err);
    writer->store = store;
    writer->owner = owner;
    writer->mode = mode;
    writer->staged_fd = -1;
    writer->name = nnt_strdup(name ? name : "");
    if (!writer->name)
        return nnt_fail_memory(err);

    /* The commit looks for its target again; this only refuses early. */
    NNT_AUTO_REGION region = {0};
    nnt_stored_dataset target;
    int rc = nnt_record_encoder_init(&writer->encoder, fields, n_fields, err);
    if (rc == 0)
        rc = find_target(writer, &region, &target, err);
    if (rc < 0)
        return fail_in_dataset(writer, rc, err);
    *out = NNT_MOVE(writer);
    return 0;
}

static const uint64_t *keep_cap(const uint64_t *cap, uint64_t *copy)
{
    if (!cap)
        return NULL;
    *copy = *cap;
    return copy;
}

int nnt_dataset_writer_set_caps(nnt_dataset_writer *writer, const nnt_caps_change *change,
                                nnt_error *err)
{
    nnt_stored_dataset trial = {.record_bytes = writer->encoder.record_bytes};
    int rc = writer->mode == NNT_STORED_DATASET_TEMPORARY
                 ? nnt_fail(err, -EINVAL, "a temporary dataset has no caps")
                 : nnt_dataset_change_caps(&trial, change, err);
    if (rc < 0)
        return fail_in_dataset(writer, rc, err);
    writer->caps = (nnt_caps_change){
        keep_cap(change->max_samples, &writer->cap_values[0]),
        keep_cap(change->max_bytes, &writer->cap_values[1]),
        keep_cap(change->max_age_ms, &writer->cap_values[2]),
    };
    return 0;
}

int nnt_dataset_writer_target(nnt_dataset_writer *writer, uint64_t *id, nnt_error *err)
{
    *id = 0;
    if (writer->mode != NNT_STORED_DATASET_APPEND)
        return 0;
    return nnt_store_dataset_look_up(writer->store, writer->owner, writer->name, id, err);
}

void nnt_dataset_writer_set_preprocessing(nnt_dataset_writer *writer, nnt_blob preprocessing)
{
    writer->preprocessing = preprocessing;
}

uint64_t nnt_dataset_writer_samples(const nnt_dataset_writer *writer)
{
    return writer->encoder.samples;
}

static void uncharge(nnt_dataset_writer *writer)
{
    nnt_store_unstage(writer->store, writer->owner, writer->charged_bytes);
    writer->charged_bytes = 0;
}

void nnt_dataset_writer_free(nnt_dataset_writer *writer)
{
    if (!writer)
        return;
    uncharge(writer);
    if (writer->staged_number)
        unlinkat(writer->store->staging_fd, nnt_file_name_of(writer->staged_number).text, 0);
    nnt_close(&writer->staged_fd);
    nnt_record_encoder_clear(&writer->encoder);
    free(writer->name);
    free(writer);
}

static int stage_buffer(nnt_dataset_writer *writer, nnt_error *err)
{
    if (writer->staged_fd < 0)
        NNT_TRY(nnt_store_create_staged(writer->store, &writer->staged_number, &writer->staged_fd,
                                        err));
    if (nnt_write_all(writer->staged_fd, writer->buffer, writer->buffered_bytes) < 0)
        return nnt_fail_errno(err, "cannot store its samples");
    writer->staged_bytes += writer->buffered_bytes;
    writer->buffered_bytes = 0;
    return 0;
}

static int buffer_records(void *context, const void *data, size_t size_bytes, nnt_error *err)
{
    nnt_dataset_writer *writer = context;
    for (size_t done = 0; done < size_bytes;) {
        if (writer->buffered_bytes == BUFFER_BYTES) {
            NNT_TRY(nnt_store_stage(writer->store, writer->owner, BUFFER_BYTES, err));
            writer->charged_bytes += BUFFER_BYTES;
            NNT_TRY(stage_buffer(writer, err));
        }
        size_t taken = nnt_min(size_bytes - done, BUFFER_BYTES - writer->buffered_bytes);
        memcpy(writer->buffer + writer->buffered_bytes, (const char *)data + done, taken);
        writer->buffered_bytes += taken;
        done += taken;
    }
    return 0;
}

static int check_open(const nnt_dataset_writer *writer, nnt_error *err)
{
    return writer->ended ? nnt_fail(err, -EINVAL, "the upload was committed, or has failed") : 0;
}

int nnt_dataset_writer_write(nnt_dataset_writer *writer, const void *data, size_t size_bytes,
                             nnt_error *err)
{
    NNT_TRY(check_open(writer, err));
    int rc =
        nnt_record_encoder_write(&writer->encoder, data, size_bytes, buffer_records, writer, err);
    writer->ended = rc < 0;
    return rc < 0 ? fail_in_dataset(writer, rc, err) : 0;
}

static int add_empty_dataset(nnt_dataset_writer *writer, uint64_t *id, nnt_error *err)
{
    nnt_sql sql = SQL("INSERT INTO datasets"
                      " (owner, name, temporary, samples, record_bytes, size_bytes, created_ms)"
                      " VALUES (?1, ?2, ?3, 0, ?4, 0, ?5)",
                      SQL_INT(writer->owner), SQL_TEXT(writer->name),
                      SQL_INT(writer->mode == NNT_STORED_DATASET_TEMPORARY),
                      SQL_INT(writer->encoder.record_bytes), SQL_INT(nnt_clock_unix_ms()));
    return nnt_db_insert(writer->store->db, sql, id, err);
}

/* Adds the fields if they are new, and else widens their ranges. */
static int store_fields(nnt_dataset_writer *writer, uint64_t id, nnt_error *err)
{
    for (size_t i = 0; i < writer->encoder.n_fields; i++) {
        const nnt_stored_field *field = &writer->encoder.fields[i];
        nnt_sql sql = SQL(
            "INSERT INTO fields (dataset, position, name, is_label, dtype, dims, scale, min, max)"
            " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE"
            " SET min = min(min, ?8), max = max(max, ?9) WHERE ?8 < min OR ?9 > max",
            SQL_INT(id), SQL_INT(i), SQL_TEXT(field->name), SQL_INT(field->is_label),
            SQL_INT(field->dtype), SQL_DIMS(field->dims, field->rank), SQL_REAL(field->scale),
            SQL_REAL(field->min), SQL_REAL(field->max));
        NNT_TRY(nnt_db_run(writer->store->db, sql, err));
    }
    return 0;
}

static int store_preprocessing(nnt_dataset_writer *writer, uint64_t id, nnt_error *err)
{
    if (!writer->preprocessing.size_bytes)
        return 0;
    nnt_sql sql = SQL("REPLACE INTO preprocessings VALUES (?1, ?2)", SQL_INT(id),
                      SQL_BLOB(writer->preprocessing));
    NNT_TRY(nnt_db_run(writer->store->db, sql, err));
    return nnt_store_check_description_quota(writer->store, writer->owner, err);
}

/* Gives the new samples their ids, and drops the oldest if the dataset is then over its caps. */
static int count_records(nnt_dataset_writer *writer, nnt_stored_dataset *dataset, nnt_error *err)
{
    if (!dataset->temporary)
        NNT_TRY(nnt_dataset_note_arrival(writer->store, dataset->id, dataset->last_id + 1, err));
    dataset->samples += writer->encoder.samples;
    dataset->last_id += writer->encoder.samples;
    NNT_TRY(nnt_dataset_change_caps(dataset, &writer->caps, err));
    return nnt_dataset_apply_caps(writer->store, dataset, err);
}

/* A dataset that is at its cap does not grow, and so takes samples even at the quota. */
static int check_growth(nnt_dataset_writer *writer, const nnt_stored_dataset *target,
                        nnt_error *err)
{
    nnt_stored_dataset after = *target;
    after.record_bytes = writer->encoder.record_bytes;
    NNT_TRY(nnt_dataset_change_caps(&after, &writer->caps, err));
    uint64_t capacity = nnt_dataset_capacity(&after);
    uint64_t samples = target->samples + writer->encoder.samples;
    uint64_t size_bytes = (samples < capacity ? samples : capacity) * nnt_dataset_stride(&after);
    uncharge(writer);
    if (size_bytes > target->size_bytes)
        NNT_TRY(nnt_store_check_quota(writer->store, writer->owner, size_bytes - target->size_bytes,
                                      err));
    uint64_t copied_bytes = target->id ? writer->staged_bytes : 0;
    return nnt_store_check_room(writer->store, copied_bytes + writer->buffered_bytes, err);
}

static int move_records(nnt_dataset_writer *writer, uint64_t id, nnt_error *err)
{
    nnt_store *store = writer->store;
    NNT_TRY(stage_buffer(writer, err));
    if (fdatasync(writer->staged_fd) < 0 ||
        renameat(store->staging_fd, nnt_file_name_of(writer->staged_number).text,
                 store->datasets_fd, nnt_file_name_of(id).text) < 0 ||
        fsync(store->datasets_fd) < 0)
        return nnt_fail_errno(err, "cannot store its samples");
    writer->staged_number = 0;
    return 0;
}

static int append_records(nnt_dataset_writer *writer, const nnt_stored_dataset *target,
                          nnt_error *err)
{
    NNT_AUTO_CLOSE int fd = -1;
    NNT_TRY(nnt_store_open_records(writer->store, target->id, O_WRONLY, &fd, err));

    /* The buffer's bytes go first, to the far end, which frees it for the copy. The staged file
     * is a whole number of buffers long. */
    uint64_t start = nnt_dataset_offset(target, target->last_id + 1);
    int rc =
        nnt_pwrite_all(fd, writer->buffer, writer->buffered_bytes, start + writer->staged_bytes);
    for (uint64_t done = 0; rc == 0 && done < writer->staged_bytes; done += BUFFER_BYTES) {
        rc = nnt_pread_all(writer->staged_fd, writer->buffer, BUFFER_BYTES, done);
        if (rc == 0)
            rc = nnt_pwrite_all(fd, writer->buffer, BUFFER_BYTES, start + done);
    }
    if (rc < 0 || fdatasync(fd) < 0)
        return nnt_fail_errno(err, "cannot store its samples");
    return 0;
}

/* The records are synced before the length that makes them visible. */
static int commit_records(nnt_dataset_writer *writer, const nnt_stored_dataset *target,
                          nnt_region *region, nnt_stored_dataset *out, nnt_error *err)
{
    nnt_store *store = writer->store;
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    uint64_t id = target->id;
    if (!id)
        NNT_TRY(add_empty_dataset(writer, &id, err));
    NNT_TRY(store_fields(writer, id, err));
    NNT_TRY(store_preprocessing(writer, id, err));
    NNT_TRY(nnt_store_dataset_get_by_id(store, writer->owner, id, region, out, err));
    NNT_TRY(count_records(writer, out, err));

    NNT_TRY(target->id ? append_records(writer, target, err) : move_records(writer, id, err));
    if (out->temporary)
        NNT_TRY(nnt_id_set_add(&store->held, id, err));
    int rc = nnt_db_commit(store->db, err);
    if (rc < 0)
        nnt_id_set_remove(&store->held, id);
    return rc;
}

static int commit(nnt_dataset_writer *writer, nnt_region *region, nnt_stored_dataset *out,
                  nnt_error *err)
{
    NNT_TRY(nnt_record_encoder_check_end(&writer->encoder, err));
    nnt_stored_dataset target;
    NNT_TRY(find_target(writer, region, &target, err));
    NNT_TRY(nnt_dataset_settle_file(writer->store, &target, err));
    NNT_TRY(check_growth(writer, &target, err));
    NNT_TRY(commit_records(writer, &target, region, out, err));

    /* The samples are stored whatever happens now, and the next start erases again. */
    uint64_t first_id = target.id ? target.first_id : 1;
    nnt_error why;
    if (out->first_id > first_id &&
        nnt_dataset_erase_removed(writer->store, out, first_id, &why) < 0)
        nnt_log(NNT_LOG_WARNING, "dataset \"%s\": %s", writer->name, why.message);
    return 0;
}

int nnt_dataset_writer_commit(nnt_dataset_writer *writer, nnt_region *region,
                              nnt_stored_dataset *out, nnt_error *err)
{
    NNT_TRY(check_open(writer, err));
    writer->ended = true;
    nnt_stored_dataset dataset = {0};
    int rc = commit(writer, region, &dataset, err);
    if (rc == 0) {
        *out = dataset;
        return 0;
    }
    /* After an I/O error the commit may yet turn up in the log, so the next start decides. */
    if (dataset.id && rc != -EIO)
        nnt_store_sweep_records(writer->store, dataset.id, NULL);
    return fail_in_dataset(writer, rc, err);
}
