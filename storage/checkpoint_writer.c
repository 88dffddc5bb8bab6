/* Streams a new checkpoint into the database.
 *
 * What is added waits in a queue, so a small checkpoint costs one transaction and one sync. A
 * large one spills in short unsynced transactions, as a pinned checkpoint with no model. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "storage/checksums.h"
#include "storage/chunks.h"
#include "storage/internal.h"

enum {
    QUEUE_BYTES = 1 << 20
};

typedef struct entry entry;
typedef int entry_storer(nnt_checkpoint_writer *writer, const entry *queued, nnt_error *err);

struct entry {
    entry *next;
    entry_storer *store;
    nnt_blob data;            /* A chunk, or a tensor's name. */
    nnt_stored_tensor tensor; /* A new tensor, but for its name. */
    uint64_t size_bytes;      /* Of a new tensor. */
    uint64_t from;            /* The checkpoint of a reused tensor. */
};

struct nnt_checkpoint_writer {
    nnt_store *store;
    uid_t owner;
    uid_t lender;           /* The owner of reused tensors. */
    bool ended;             /* Committed, or failed. */
    uint64_t missing_bytes; /* Of the tensor last added. */

    nnt_region queue;
    entry *first;
    entry *last;
    size_t queued_bytes;

    /* How far the database has got. */
    uint64_t id;
    uint64_t tensor_id;
    uint64_t position;
    bool has_grown; /* It has stored a chunk that its owner did not have. */
};

int nnt_checkpoint_writer_new(nnt_store *store, uid_t owner, nnt_checkpoint_writer **out,
                              nnt_error *err)
{
    nnt_checkpoint_writer *writer = nnt_calloc(1, sizeof *writer);
    if (!writer)
        return nnt_fail_memory(err);
    writer->store = store;
    writer->owner = owner;
    writer->lender = owner;
    *out = writer;
    return 0;
}

void nnt_checkpoint_writer_free(nnt_checkpoint_writer *writer)
{
    if (!writer)
        return;
    if (writer->id)
        nnt_store_checkpoint_unpin(writer->store, writer->id);
    nnt_region_clear(&writer->queue);
    free(writer);
}

uid_t nnt_checkpoint_writer_owner(const nnt_checkpoint_writer *writer)
{
    return writer->owner;
}

void nnt_checkpoint_writer_borrow_from(nnt_checkpoint_writer *writer, uid_t lender)
{
    writer->lender = lender;
}

int nnt_checkpoint_writer_check_room(const nnt_checkpoint_writer *writer, nnt_error *err)
{
    return nnt_store_check_room(writer->store, writer->queued_bytes, err);
}

static int check_unique(nnt_checkpoint_writer *writer, const char *name, nnt_error *err)
{
    uint64_t taken;
    nnt_sql sql = SQL("SELECT 1 FROM tensors WHERE checkpoint = ?1 AND name = ?2",
                      SQL_INT(writer->id), SQL_TEXT(name));
    NNT_TRY(nnt_db_integer(writer->store->db, sql, &taken, err));
    if (taken)
        return nnt_fail(err, -EINVAL, "the checkpoint has two tensors named \"%s\"", name);
    return 0;
}

static int store_tensor(nnt_checkpoint_writer *writer, const entry *queued, nnt_error *err)
{
    const nnt_stored_tensor *tensor = &queued->tensor;
    NNT_TRY(check_unique(writer, queued->data.data, err));
    writer->position = 0;
    nnt_sql sql = SQL("INSERT INTO tensors (checkpoint, name, dtype, dims, size_bytes)"
                      " VALUES (?1, ?2, ?3, ?4, ?5)",
                      SQL_INT(writer->id), SQL_TEXT(queued->data.data), SQL_INT(tensor->dtype),
                      SQL_DIMS(tensor->dims, tensor->rank), SQL_INT(queued->size_bytes));
    return nnt_db_insert(writer->store->db, sql, &writer->tensor_id, err);
}

static int store_chunk(nnt_checkpoint_writer *writer, const entry *queued, nnt_error *err)
{
    int added = nnt_chunk_put(writer->store->db, writer->owner, writer->tensor_id,
                              writer->position++, queued->data, err);
    NNT_TRY(added);
    writer->has_grown |= added;
    return 0;
}

static int store_reused(nnt_checkpoint_writer *writer, const entry *queued, nnt_error *err)
{
    const char *name = queued->data.data;
    uint64_t source;
    NNT_TRY(nnt_store_tensor_find(writer->store, writer->lender, queued->from, name, &source, err));
    NNT_TRY(check_unique(writer, name, err));

    nnt_sql tensor = SQL("INSERT INTO tensors (checkpoint, name, dtype, dims, size_bytes)"
                         " SELECT ?1, name, dtype, dims, size_bytes FROM tensors WHERE id = ?2",
                         SQL_INT(writer->id), SQL_INT(source));
    NNT_TRY(nnt_db_insert(writer->store->db, tensor, &writer->tensor_id, err));
    nnt_sql chunks = SQL("INSERT INTO tensor_chunks (tensor, position, chunk)"
                         " SELECT ?1, position, chunk FROM tensor_chunks WHERE tensor = ?2",
                         SQL_INT(writer->tensor_id), SQL_INT(source));
    return nnt_db_run(writer->store->db, chunks, err);
}

/* In a transaction. */
static int store_queue(nnt_checkpoint_writer *writer, nnt_error *err)
{
    if (!writer->id) {
        uint64_t id;
        nnt_sql sql = SQL("INSERT INTO checkpoints (owner) VALUES (?1)", SQL_INT(writer->owner));
        NNT_TRY(nnt_db_insert(writer->store->db, sql, &id, err));
        NNT_TRY(nnt_id_set_add(&writer->store->pinned, id, err));
        writer->id = id;
    }
    for (const entry *queued = writer->first; queued; queued = queued->next)
        NNT_TRY(queued->store(writer, queued, err));
    if (writer->has_grown)
        NNT_TRY(nnt_store_check_quota(writer->store, writer->owner, 0, err));

    nnt_region_clear(&writer->queue);
    writer->first = NULL;
    writer->last = NULL;
    writer->queued_bytes = 0;
    return 0;
}

static int spill(nnt_checkpoint_writer *writer, nnt_error *err)
{
    NNT_TRY(nnt_checkpoint_writer_check_room(writer, err));
    NNT_TRANSACTION(writer->store->db, NNT_DB_LAZY, err);
    NNT_TRY(store_queue(writer, err));
    return nnt_db_commit(writer->store->db, err);
}

/* Begins a call. The writer counts as failed until enqueue() ends that call well. */
static int enter(nnt_checkpoint_writer *writer, nnt_error *err)
{
    if (writer->ended)
        return nnt_fail(err, -EINVAL, "the checkpoint was already committed, or has failed");
    writer->ended = true;
    return 0;
}

static int enter_between_tensors(nnt_checkpoint_writer *writer, nnt_error *err)
{
    NNT_TRY(enter(writer, err));
    if (writer->missing_bytes)
        return nnt_fail(err, -EINVAL, "a tensor of the checkpoint lacks its last %" PRIu64 " bytes",
                        writer->missing_bytes);
    return 0;
}

static int enqueue(nnt_checkpoint_writer *writer, entry added, nnt_error *err)
{
    added.data.data = nnt_region_copy(&writer->queue, added.data.data, added.data.size_bytes);
    entry *queued = nnt_region_copy(&writer->queue, &added, sizeof added);
    if (!queued || !added.data.data)
        return nnt_fail_memory(err);
    if (writer->last)
        writer->last->next = queued;
    else
        writer->first = queued;
    writer->last = queued;

    writer->queued_bytes += sizeof added + added.data.size_bytes;
    if (writer->queued_bytes >= QUEUE_BYTES)
        NNT_TRY(spill(writer, err));
    writer->ended = false;
    return 0;
}

static int measure_tensor(const nnt_stored_tensor *tensor, uint64_t *size_bytes, nnt_error *err)
{
    if (!tensor->name || !*tensor->name)
        return nnt_fail(err, -EINVAL, "a tensor of the checkpoint has no name");
    int rc = nnt_store_measure(tensor->dtype, tensor->dims, tensor->rank, size_bytes, err);
    return rc < 0 ? nnt_fail_within(err, rc, "tensor \"%s\"", tensor->name) : 0;
}

int nnt_checkpoint_writer_add_tensor(nnt_checkpoint_writer *writer, const nnt_stored_tensor *tensor,
                                     nnt_error *err)
{
    NNT_TRY(enter_between_tensors(writer, err));
    NNT_TRY(measure_tensor(tensor, &writer->missing_bytes, err));
    entry added = {
        .store = store_tensor,
        .data = {tensor->name, strlen(tensor->name) + 1},
        .tensor = *tensor,
        .size_bytes = writer->missing_bytes,
    };
    return enqueue(writer, added, err);
}

int nnt_checkpoint_writer_add_chunk(nnt_checkpoint_writer *writer, const void *data,
                                    size_t size_bytes, nnt_error *err)
{
    NNT_TRY(enter(writer, err));
    uint64_t missing = writer->missing_bytes;
    size_t expected = missing < NNT_STORE_CHUNK_BYTES ? (size_t)missing : NNT_STORE_CHUNK_BYTES;
    if (expected == 0)
        return nnt_fail(err, -EINVAL, "a chunk of the checkpoint belongs to no tensor");
    if (size_bytes != expected)
        return nnt_fail(err, -EINVAL, "a chunk of the checkpoint has %zu bytes, expected %zu",
                        size_bytes, expected);
    writer->missing_bytes -= size_bytes;
    return enqueue(writer, (entry){.store = store_chunk, .data = {data, size_bytes}}, err);
}

int nnt_checkpoint_writer_reuse_tensor(nnt_checkpoint_writer *writer, uint64_t from,
                                       const char *name, nnt_error *err)
{
    NNT_TRY(enter_between_tensors(writer, err));
    uint64_t source;
    NNT_TRY(nnt_store_tensor_find(writer->store, writer->lender, from, name, &source, err));
    entry added = {.store = store_reused, .data = {name, strlen(name) + 1}, .from = from};
    return enqueue(writer, added, err);
}

int nnt_checkpoint_writer_finish(nnt_checkpoint_writer *writer, const nnt_checkpoint_label *label,
                                 uint64_t *id, nnt_error *err)
{
    NNT_TRY(enter_between_tensors(writer, err));
    NNT_TRY(store_queue(writer, err));
    nnt_sql sql =
        SQL("UPDATE checkpoints SET model = ?2, run = nullif(?3, 0), step = ?4,"
            " kept = ?5, created_ms = ?6, state = ?7 WHERE id = ?1",
            SQL_INT(writer->id), SQL_INT(label->model), SQL_INT(label->run), SQL_INT(label->step),
            SQL_INT(label->kept), SQL_INT(nnt_clock_unix_ms()), SQL_BLOB(label->state));
    NNT_TRY(nnt_db_run(writer->store->db, sql, err));
    nnt_sql sum = SQL("UPDATE checkpoints SET checksum = " NNT_CHECKPOINT_CHECKSUM " WHERE id = ?1",
                      SQL_INT(writer->id));
    NNT_TRY(nnt_db_run(writer->store->db, sum, err));
    *id = writer->id;
    return 0;
}
