/* Helpers for the storage suites. */
#include "tests/storage/fixture.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/io.h"
#include "storage/records.h"
#include "storage/sql_checksum.h"

nnt_store *store;
nnt_region region;
nnt_error err;

static char *root;

int store_setup(void **state)
{
    (void)state;
    const char *temporary = getenv("TMPDIR");
    root = nnt_region_format(&region, "%s/nnt-store-XXXXXX", temporary ? temporary : "/tmp");
    assert_non_null(mkdtemp(root));
    open_store();
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info;
    (void)type;
    (void)walk;
    return remove(path);
}

int store_teardown(void **state)
{
    (void)state;
    close_store();
    int rc = nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    nnt_region_clear(&region);
    return rc;
}

void open_store(void)
{
    OK(nnt_store_open(state_path(""), &store, &err));
}

void close_store(void)
{
    nnt_store_close(NNT_MOVE(store));
}

void reopen_store(void)
{
    close_store();
    open_store();
}

void crash_after(void (*work)(void))
{
    close_store();
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        /* A failed assertion must end the child, not go on to the next test. */
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        open_store();
        work();
        raise(SIGKILL);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    open_store();
}

const char *state_path(const char *name)
{
    return nnt_region_format(&region, "%s/new/state/%s", root, name);
}

uint64_t file_bytes(const char *name)
{
    struct stat info;
    assert_int_equal(stat(state_path(name), &info), 0);
    return (uint64_t)info.st_size;
}

static uint64_t walked_bytes;

static int add_size(const char *path, const struct stat *info, int type)
{
    (void)path;
    walked_bytes += type == FTW_F ? (uint64_t)info->st_size : 0;
    return 0;
}

uint64_t folder_bytes(const char *name)
{
    walked_bytes = 0;
    assert_int_equal(ftw(state_path(name), add_size, 8), 0);
    return walked_bytes;
}

static bool file_contains(const char *name, const void *data, size_t size_bytes)
{
    NNT_AUTO_CLOSE int fd = open(state_path(name), O_RDONLY);
    if (fd < 0)
        return false;
    size_t length = (size_t)file_bytes(name);
    NNT_AUTO_FREE char *content = nnt_malloc(length);
    assert_int_equal(nnt_read_all(fd, content, length), 0);
    return memmem(content, length, data, size_bytes) != NULL;
}

bool state_contains(const void *data, size_t size_bytes)
{
    return file_contains("nnt.db", data, size_bytes) ||
           file_contains("nnt.db-wal", data, size_bytes);
}

int64_t query(const char *sql)
{
    sqlite3 *db;
    sqlite3_stmt *statement;
    assert_int_equal(sqlite3_open(state_path("nnt.db"), &db), SQLITE_OK);
    assert_int_equal(nnt_sql_checksum_register(db), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &statement, NULL), SQLITE_OK);
    int64_t value = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    assert_int_equal(sqlite3_finalize(statement), SQLITE_OK);
    sqlite3_close(db);
    return value;
}

void fill(void *data, size_t size_bytes, uint64_t seed)
{
    uint64_t value = seed * 0x9e3779b97f4a7c15u + 1;
    for (size_t done = 0; done < size_bytes; done += sizeof value) {
        value = value * 6364136223846793005u + 1442695040888963407u;
        memcpy((char *)data + done, &value, nnt_min(sizeof value, size_bytes - done));
    }
}

void write_tensor(nnt_checkpoint_writer *writer, const char *name, size_t size_bytes, uint64_t seed)
{
    NNT_AUTO_FREE char *data = nnt_malloc(size_bytes);
    fill(data, size_bytes, seed);
    nnt_stored_tensor tensor = {name, NNT_UINT8, 1, {size_bytes}};
    OK(nnt_checkpoint_writer_add_tensor(writer, &tensor, &err));
    for (size_t done = 0; done < size_bytes; done += NNT_STORE_CHUNK_BYTES) {
        size_t length = nnt_min(NNT_STORE_CHUNK_BYTES, size_bytes - done);
        OK(nnt_checkpoint_writer_add_chunk(writer, data + done, length, &err));
    }
}

void assert_tensor(uid_t owner, uint64_t checkpoint, const char *name, size_t size_bytes,
                   uint64_t seed)
{
    NNT_AUTO_FREE char *expected = nnt_malloc(size_bytes);
    NNT_AUTO_FREE char *chunk = nnt_malloc(NNT_STORE_CHUNK_BYTES);
    fill(expected, size_bytes, seed);
    for (size_t done = 0; done < size_bytes; done += NNT_STORE_CHUNK_BYTES) {
        size_t length = 0;
        OK(nnt_store_checkpoint_read_chunk(store, owner, checkpoint, name,
                                           done / NNT_STORE_CHUNK_BYTES, chunk, &length, &err));
        assert_int_equal(length, nnt_min(NNT_STORE_CHUNK_BYTES, size_bytes - done));
        assert_true(memcmp(chunk, expected + done, length) == 0);
    }
}

uint64_t add_model(uid_t owner, const char *name, size_t size_bytes, uint64_t seed)
{
    NNT_AUTO(nnt_checkpoint_writer) writer = NULL;
    OK(nnt_checkpoint_writer_new(store, owner, &writer, &err));
    write_tensor(writer, "w", size_bytes, seed);
    nnt_stored_model model = {
        .name = name,
        .description = {"the description", 15},
        .summary = {"sum\0mary", 8},
        .parameters = size_bytes,
    };
    OK(nnt_store_model_add(store, &model, writer, (nnt_blob){"fresh", 5}, &err));
    return model.checkpoint;
}

uint64_t commit_step(uint64_t run, uint64_t step, size_t size_bytes, bool kept)
{
    NNT_AUTO(nnt_checkpoint_writer) writer = NULL;
    OK(nnt_checkpoint_writer_new(store, ALICE, &writer, &err));
    write_tensor(writer, "w", size_bytes, step);
    nnt_stored_progress progress = {.steps = step};
    nnt_run_commit commit = {.step = step, .kept = kept, .update.progress = &progress};
    uint64_t checkpoint = 0;
    OK(nnt_store_run_commit(store, run, writer, &commit, &checkpoint, &err));
    return checkpoint;
}

int copy_model(uid_t owner, const char *from, uid_t new_owner, const char *to)
{
    NNT_AUTO(nnt_store_copy) copy = NULL;
    NNT_TRY(nnt_store_copy_new(store, owner, from, new_owner, to, &copy, &err));
    int more = 1;
    while (more > 0)
        more = nnt_store_copy_advance(copy, &err);
    return more;
}

int restore_checkpoint(uid_t owner, const char *model, uint64_t id)
{
    nnt_chunk_cursor cursor = {0};
    int more = 1;
    while (more > 0)
        more = nnt_store_checkpoint_restore(store, owner, model, id, &cursor, &err);
    return more;
}

uint64_t add_run(const char *model, const nnt_stored_dataset *data)
{
    nnt_stored_run run = {
        .owner = ALICE, .model = model, .data = {.dataset = 0, .name = "random:8", .samples = 8}};
    if (data)
        run.data =
            (nnt_stored_source){.dataset = data->id, .name = data->name, .samples = data->samples};
    OK(nnt_store_run_add(store, &run, &err));
    return run.id;
}

nnt_stored_run get_run(uint64_t run)
{
    nnt_stored_run stored = {0};
    OK(nnt_store_run_get(store, ALICE, run, &region, &stored, &err));
    return stored;
}

void end_run(uint64_t run, nnt_stored_run_state state)
{
    OK(nnt_store_run_set_state(store, ALICE, run, state, NULL, NULL, &err));
}

uint64_t current_checkpoint(const char *model)
{
    nnt_stored_model stored = {0};
    OK(nnt_store_model_get(store, ALICE, model, &region, &stored, &err));
    return stored.checkpoint;
}

bool is_listed(uint64_t checkpoint)
{
    nnt_stored_checkpoint stored;
    int rc = nnt_store_checkpoint_get(store, ALICE, checkpoint, &stored, &err);
    assert_true(rc == 0 || rc == -ENOENT);
    return rc == 0;
}

const nnt_stored_field sample_fields[2] = {
    {.name = "x", .dtype = NNT_FLOAT32, .rank = 2, .dims = {1, 3}, .scale = 0.1f},
    {.name = "y", .is_label = true, .dtype = NNT_UINT8, .scale = 1},
};

unsigned char *make_samples(size_t first, size_t count)
{
    unsigned char *samples = nnt_region_alloc(&region, count, SAMPLE_BYTES);
    for (size_t i = 0; i < count; i++) {
        float x[3] = {(float)(first + i), -(float)(first + i), 0.5f};
        memcpy(samples + i * SAMPLE_BYTES, x, sizeof x);
        samples[i * SAMPLE_BYTES + sizeof x] = (first + i) % 10;
    }
    return samples;
}

nnt_dataset_writer *stage_samples(const char *name, nnt_stored_dataset_mode mode, size_t first,
                                  size_t count)
{
    nnt_dataset_writer *writer = NULL;
    OK(nnt_dataset_writer_new(store, ALICE, name, mode, sample_fields, 2, &writer, &err));
    OK(nnt_dataset_writer_write(writer, make_samples(first, count), count * SAMPLE_BYTES, &err));
    return writer;
}

nnt_stored_dataset add_samples(const char *name, nnt_stored_dataset_mode mode, size_t first,
                               size_t count)
{
    NNT_AUTO(nnt_dataset_writer) writer = stage_samples(name, mode, first, count);
    nnt_stored_dataset dataset = {0};
    OK(nnt_dataset_writer_commit(writer, &region, &dataset, &err));
    return dataset;
}

void assert_samples(uint64_t dataset, size_t count)
{
    nnt_stored_dataset stored = {0};
    OK(nnt_store_dataset_get_by_id(store, ALICE, dataset, &region, &stored, &err));
    assert_int_equal(stored.samples, count);

    NNT_AUTO_CLOSE int fd = -1;
    OK(nnt_store_dataset_open(store, ALICE, dataset, &fd, &err));
    assert_int_equal(lseek(fd, 0, SEEK_END), stored.size_bytes);
    const unsigned char *expected = make_samples(0, count);
    for (size_t i = 0; i < count; i++) {
        unsigned char record[SAMPLE_BYTES + NNT_RECORD_CHECKSUM_BYTES];
        OK(nnt_record_read(fd, stored.record_bytes, i, record, &err));
        assert_memory_equal(record, expected + i * SAMPLE_BYTES, SAMPLE_BYTES);
    }
}
