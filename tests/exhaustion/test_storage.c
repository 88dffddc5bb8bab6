/* Each store call, with each allocation of ours and of SQLite failing in turn, and each write. */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "storage/backup.h"
#include "storage/check.h"
#include "storage/frozen_files.h"
#include "storage/label_scan.h"
#include "storage/orders.h"
#include "storage/revisions.h"
#include "storage/sample_view.h"
#include "tests/exhaustion/sweep.h"
#include "tests/storage/fixture.h"

enum {
    SHARE = 8,
    TENSOR_BYTES = 5000,
    SAMPLES = 20,
    OPENING_POINTS = 500,
};

/* The state that every operation starts from, and the files that hold it. */

static struct {
    uint64_t first, current, run, latest;
    nnt_stored_dataset data;
    nnt_stored_order order;
    const unsigned char *samples;
    const char *folder;
} start;

typedef struct saved_file {
    struct saved_file *next;
    const char *path;
    void *data;
    size_t size_bytes;
} saved_file;

static saved_file *saved_files;

static int save_file(const char *path, const struct stat *about, int type)
{
    if (type != FTW_F)
        return 0;
    size_t size_bytes = (size_t)about->st_size;
    saved_file file = {saved_files, nnt_region_format(&region, "%s", path),
                       nnt_region_alloc(&region, size_bytes, 1), size_bytes};
    saved_files = nnt_region_copy(&region, &file, sizeof file);
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return nnt_read_all(fd, file.data, size_bytes);
}

static int remove_file(const char *path, const struct stat *about, int type)
{
    (void)about;
    return type == FTW_F ? unlink(path) : 0;
}

static void restore_files(const void *argument)
{
    (void)argument;
    close_store();
    assert_int_equal(ftw(start.folder, remove_file, 8), 0);
    for (const saved_file *file = saved_files; file; file = file->next) {
        NNT_AUTO_CLOSE int fd = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        assert_int_equal(nnt_write_all(fd, file->data, file->size_bytes), 0);
    }
    OK(nnt_store_open(start.folder, &store, &err));
}

static int setup(void **state)
{
    /* Syncs take no time there. */
    setenv("TMPDIR", "/dev/shm", 1);
    store_setup(state);
    start.folder = state_path("");
    start.samples = make_samples(SAMPLES, SAMPLES);
    start.data = add_samples("d", NNT_STORED_DATASET_CREATE, 0, SAMPLES);
    add_samples("spare", NNT_STORED_DATASET_CREATE, 0, SAMPLES);
    start.first = add_model(ALICE, "m", TENSOR_BYTES, 1);
    add_model(ALICE, "idle", TENSOR_BYTES, 2);
    uint64_t ended = add_run("m", NULL);
    start.current = commit_step(ended, 3, TENSOR_BYTES, false);
    end_run(ended, NNT_STORED_RUN_DONE);
    start.run = add_run("m", &start.data);
    end_run(start.run, NNT_STORED_RUN_RUNNING);
    start.latest = commit_step(start.run, 4, TENSOR_BYTES, false);
    OK(nnt_store_order_add(store, &(nnt_stored_order){.owner = ALICE, .name = "o"}, &err));
    OK(nnt_store_order_get(store, ALICE, "o", &region, &start.order, &err));
    close_store();
    return ftw(start.folder, save_file, 8);
}

/* Reading everything, which is both an operation and how the state is known. */

static int read_checkpoint(uint64_t id, nnt_region *scratch, nnt_error *e)
{
    static char chunk[NNT_STORE_CHUNK_BYTES];
    nnt_manifest manifest;
    size_t size_bytes;
    NNT_TRY(nnt_store_checkpoint_manifest(store, ALICE, id, scratch, &manifest, e));
    note(manifest.state.data, manifest.state.size_bytes);
    for (size_t i = 0; i < manifest.n_tensors; i++) {
        const nnt_stored_tensor *tensor = &manifest.tensors[i];
        NNT_TRY(nnt_store_checkpoint_read_chunk(store, ALICE, id, tensor->name, 0, chunk,
                                                &size_bytes, e));
        note(tensor->dims, tensor->rank * sizeof *tensor->dims);
        note(chunk, size_bytes);
    }
    return 0;
}

static int read_model(const char *name, nnt_region *scratch, nnt_error *e)
{
    nnt_stored_model model;
    NNT_TRY(nnt_store_model_get(store, ALICE, name, scratch, &model, e));
    note_text(model.name);
    note(model.description.data, model.description.size_bytes);
    nnt_stored_checkpoint *list;
    size_t count;
    NNT_TRY(nnt_store_checkpoint_list(store, ALICE, name, scratch, &list, &count, e));
    for (size_t i = 0; i < count; i++) {
        note_number((double)list[i].step + (list[i].current ? 0.5 : 0));
        NNT_TRY(read_checkpoint(list[i].id, scratch, e));
    }
    return 0;
}

static int read_models(const void *argument, nnt_error *e)
{
    (void)argument;
    NNT_AUTO_REGION scratch = {0};
    nnt_stored_model *models;
    size_t count;
    NNT_TRY(nnt_store_model_list(store, NNT_STORE_EVERYONE, &scratch, &models, &count, e));
    note_number((double)count);
    NNT_TRY(nnt_store_model_list(store, ALICE, &scratch, &models, &count, e));
    for (size_t i = 0; i < count; i++)
        NNT_TRY(read_model(models[i].name, &scratch, e));
    return 0;
}

static void note_label(void *context, uint64_t id, size_t class_number)
{
    (void)context;
    note_number((double)(id * 100 + class_number));
}

static int read_datasets(const void *argument, nnt_error *e)
{
    (void)argument;
    NNT_AUTO_REGION scratch = {0};
    nnt_stored_dataset *list;
    size_t count;
    NNT_TRY(nnt_store_dataset_list(store, ALICE, &scratch, &list, &count, e));
    for (size_t i = 0; i < count; i++) {
        nnt_stored_dataset data;
        NNT_TRY(nnt_store_dataset_get(store, ALICE, list[i].name, &scratch, &data, e));
        note_text(data.name);
        note_number((double)data.max_samples);
        nnt_label_scan scan = nnt_label_scan_of(ALICE, &data);
        while (!nnt_label_scan_is_over(&scan))
            NNT_TRY(nnt_label_scan_advance(&scan, store, note_label, NULL, e));
    }
    return 0;
}

static int read_runs(const void *argument, nnt_error *e)
{
    (void)argument;
    NNT_AUTO_REGION scratch = {0};
    nnt_stored_run *runs;
    size_t count;
    NNT_TRY(nnt_store_run_list(store, ALICE, NULL, &scratch, &runs, &count, e));
    for (size_t i = 0; i < count; i++) {
        nnt_stored_epoch epochs[2];
        size_t n_epochs;
        NNT_TRY(nnt_store_run_read_epochs(store, ALICE, runs[i].id, 0, epochs, 2, &n_epochs, e));
        uint64_t facts[] = {runs[i].state,        runs[i].checkpoint,     runs[i].paused,
                            runs[i].budget_bytes, runs[i].progress.steps, n_epochs};
        note(facts, sizeof facts);
        note_text(runs[i].reason);
    }
    nnt_stored_order *orders;
    NNT_TRY(nnt_store_order_list(store, NULL, &scratch, &orders, &count, e));
    for (size_t i = 0; i < count; i++) {
        nnt_stored_decision *decisions;
        size_t n_decisions;
        NNT_TRY(
            nnt_store_order_decisions(store, &orders[i], 9, &scratch, &decisions, &n_decisions, e));
        note_number((double)(orders[i].run * 10 + n_decisions));
    }
    return 0;
}

static void note_store(void)
{
    OK(read_models(NULL, &err));
    OK(read_datasets(NULL, &err));
    OK(read_runs(NULL, &err));
    nnt_store_usage usage = {0};
    OK(nnt_store_get_usage(store, ALICE, &usage, &err));
    assert_int_equal(usage.staged_bytes, 0);
}

/* Changes. */

#define CHANGE(name) static int name(const void *argument __attribute__((unused)), nnt_error *e)

static int write_weights(nnt_checkpoint_writer **writer, nnt_error *e)
{
    static const char values[TENSOR_BYTES] = "new";
    nnt_stored_tensor tensor = {"new", NNT_UINT8, 1, {sizeof values}};
    NNT_TRY(nnt_checkpoint_writer_new(store, ALICE, writer, e));
    NNT_TRY(nnt_checkpoint_writer_add_tensor(*writer, &tensor, e));
    NNT_TRY(nnt_checkpoint_writer_add_chunk(*writer, values, sizeof values, e));
    return nnt_checkpoint_writer_reuse_tensor(*writer, start.current, "w", e);
}

CHANGE(add_a_model)
{
    NNT_AUTO(nnt_checkpoint_writer) writer = NULL;
    NNT_TRY(write_weights(&writer, e));
    nnt_stored_model model = {.name = "new", .description = {"text", 4}, .summary = {"sum", 3}};
    return nnt_store_model_add(store, &model, writer, (nnt_blob){"state", 5}, e);
}

static const nnt_stored_progress progress = {.steps = 9};
static const nnt_stored_epoch epoch = {.epoch = 1};
static const nnt_run_update news = {.progress = &progress, .epochs = &epoch, .n_epochs = 1};

CHANGE(commit_a_step)
{
    NNT_AUTO(nnt_checkpoint_writer) writer = NULL;
    NNT_TRY(write_weights(&writer, e));
    uint64_t id;
    nnt_run_commit commit = {.step = 9, .update = news};
    return nnt_store_run_commit(store, start.run, writer, &commit, &id, e);
}

CHANGE(revise)
{
    NNT_AUTO(nnt_checkpoint_writer) writer = NULL;
    NNT_TRY(write_weights(&writer, e));
    uint64_t id;
    nnt_revision revision = {.model = "m", .model_id = 1, .becomes_current = true};
    return nnt_store_revise(store, writer, &revision, &id, e);
}

static int write_samples(const void *name, nnt_error *e)
{
    NNT_AUTO(nnt_dataset_writer) writer = NULL;
    NNT_TRY(nnt_dataset_writer_new(store, ALICE, name, NNT_STORED_DATASET_APPEND, sample_fields, 2,
                                   &writer, e));
    NNT_TRY(nnt_dataset_writer_write(writer, start.samples, (size_t)SAMPLES * SAMPLE_BYTES, e));
    NNT_AUTO_REGION scratch = {0};
    return nnt_dataset_writer_commit(writer, &scratch, &(nnt_stored_dataset){0}, e);
}

CHANGE(limit)
{
    NNT_AUTO_REGION scratch = {0};
    nnt_caps_change caps = {.max_samples = &(uint64_t){3}};
    return nnt_store_dataset_limit(store, ALICE, "spare", &caps, &scratch, &(nnt_stored_dataset){0},
                                   e);
}

CHANGE(forget)
{
    NNT_AUTO_REGION scratch = {0};
    return nnt_store_dataset_forget(store, ALICE, "spare", (uint64_t[]){1, 7}, 2, &scratch,
                                    &(nnt_stored_dataset){0}, e);
}

CHANGE(view_held_out_samples)
{
    NNT_AUTO_REGION scratch = {0};
    nnt_stored_source source;
    NNT_TRY(nnt_store_dataset_select(store, ALICE, start.data.id, 0.3, true, &scratch, &source, e));
    note_number((double)source.samples);
    NNT_AUTO(nnt_sample_view) view = NULL;
    nnt_sample_files files;
    NNT_TRY(nnt_sample_view_new(store, ALICE, &source, &view, &files, e));
    nnt_close(&files.records_fd);
    nnt_close(&files.set_fd);
    return 0;
}

CHANGE(draft_frozen_file)
{
    nnt_frozen_key key = {.owner = ALICE, .model = 1};
    NNT_TRY(nnt_store_frozen_digest(store, start.current, (char *[]){"w"}, 1, "rows", &key, e));
    note(key.digest, sizeof key.digest);
    nnt_frozen_draft draft = {0};
    NNT_AUTO_CLOSE int fd = -1;
    NNT_TRY(nnt_store_frozen_draft(store, &key, TENSOR_BYTES, &draft, &fd, e));
    nnt_store_frozen_keep(store, &draft);
    return 0;
}

NNT_DEFINE_AUTO(nnt_store_check, nnt_store_check_free)
NNT_DEFINE_AUTO(nnt_store_backup, nnt_store_backup_free)

/* A shortage must not be taken for damage. */
CHANGE(check)
{
    NNT_AUTO(nnt_store_check) checking = NULL;
    NNT_TRY(nnt_store_check_new(store, NULL, &checking, e));
    int going;
    do {
        nnt_finding finding = {0};
        going = nnt_store_check_slice(checking, &finding, e);
        NNT_TRY(going);
        if (finding.kind)
            return nnt_fail(e, -EBADMSG, "damage was reported: %s", finding.problem.message);
    } while (going != NNT_CHECK_DONE);
    nnt_check_counts counts = nnt_store_check_counts(checking);
    note(&counts, sizeof counts);
    return 0;
}

CHANGE(back_up)
{
    NNT_AUTO(nnt_store_backup) backup = NULL;
    NNT_TRY(nnt_store_backup_new(store, &backup, e));
    nnt_backup_piece piece;
    int rc;
    while ((rc = nnt_store_backup_read(backup, &piece, e)) > 0)
        note_number((double)(piece.dataset + piece.bytes.size_bytes));
    return rc;
}

/* The fixture's helpers leave their failure in `err`. */
static int pass_on(int rc, nnt_error *e)
{
    return rc < 0 ? nnt_fail(e, rc, "%s", err.message) : 0;
}

CHANGE(copy)
{
    return pass_on(copy_model(ALICE, "m", ALICE, "copy"), e);
}

CHANGE(publish)
{
    return pass_on(copy_model(ALICE, "m", NNT_STORE_EVERYONE, "base"), e);
}

CHANGE(restore)
{
    return pass_on(restore_checkpoint(ALICE, "m", start.first), e);
}

CHANGE(open_a_new_store)
{
    NNT_AUTO(nnt_store) other = NULL;
    NNT_TRY(nnt_store_open(argument, &other, e));
    return nnt_store_finish_erasures(other, e);
}

#define NEW_RUN                                                                                    \
    (&(nnt_stored_run){                                                                            \
        .owner = ALICE, .model = "idle", .data = {start.data.id, "d", .samples = SAMPLES}})
#define COPY(order) (&(nnt_stored_order[]){order}[0])

/* The changes that are one call. */
#define CALLS(X)                                                                                   \
    X(model_remove, ALICE, "idle")                                                                 \
    X(checkpoint_remove, ALICE, start.first)                                                       \
    X(dataset_remove, ALICE, "spare")                                                              \
    X(expire_samples, &(uint64_t){0})                                                              \
    X(run_add, NEW_RUN)                                                                            \
    X(run_update, ALICE, start.run, &news)                                                         \
    X(run_set_state, ALICE, start.run, NNT_STORED_RUN_DONE, "over", &news)                         \
    X(run_conclude, ALICE, start.run,                                                              \
      &(nnt_stored_verdict){true, "better", .result.checkpoint = start.latest,                     \
                            .previous.checkpoint = start.current},                                 \
      &news)                                                                                       \
    X(run_set_paused, ALICE, start.run, true)                                                      \
    X(run_set_budget, ALICE, start.run, MIB)                                                       \
    X(run_discard, ALICE, start.run)                                                               \
    X(order_add, &(nnt_stored_order){.owner = ALICE, .name = "new"})                               \
    X(order_start, COPY(start.order), (nnt_order_mark){0}, NEW_RUN)                                \
    X(order_decide, COPY(start.order), &(nnt_stored_decision){.outcome = NNT_DECISION_FAILED})     \
    X(order_remove, &start.order)

#define DEFINE_CALL(name, ...)                                                                     \
    CHANGE(name)                                                                                   \
    {                                                                                              \
        return nnt_store_##name(store, __VA_ARGS__, e);                                            \
    }
CALLS(DEFINE_CALL)

static char new_folder[256];

#define ROW(name, ...) {#name, name, NULL},
static const operation operations[] = {{"read_models", read_models, NULL},
                                       {"read_datasets", read_datasets, NULL},
                                       {"read_runs", read_runs, NULL},
                                       {"model_add", add_a_model, NULL},
                                       {"model_copy", copy, NULL},
                                       {"model_publish", publish, NULL},
                                       {"checkpoint_restore", restore, NULL},
                                       {"run_commit", commit_a_step, NULL},
                                       {"revise", revise, NULL},
                                       {"dataset_add", write_samples, "new"},
                                       {"dataset_append", write_samples, "d"},
                                       {"dataset_limit", limit, NULL},
                                       {"dataset_forget", forget, NULL},
                                       {"sample_view", view_held_out_samples, NULL},
                                       {"frozen_file", draft_frozen_file, NULL},
                                       {"check", check, NULL},
                                       {"backup", back_up, NULL},
                                       CALLS(ROW)};

static void remove_new_store(const void *folder)
{
    ftw(folder, remove_file, 8);
}

/* SQLite allocates 27,000 times to make the schema, so its share of the points is sampled. */
static void sweep_opening(shortage *lack)
{
    static const operation opening = {"open", open_a_new_store, new_folder};
    static const subject new_store = {remove_new_store, NULL};
    if (lack->kind == FAULT_MEMORY) {
        lack->plan->spares_sqlite = true;
        sweep(lack, &new_store, &opening, 1, 1);
        lack->plan->spares_sqlite = false;
    }
    lack->most_points = OPENING_POINTS;
    sweep(lack, &new_store, &opening, 1, 1);
}

static void sweep_store(shortage lack)
{
    snprintf(new_folder, sizeof new_folder, "%sother", start.folder);
    sweep(&lack, &(subject){restore_files, note_store}, operations, NNT_COUNT(operations), SHARE);
    sweep_opening(&lack);
    sweep_conclude(&lack);
}

TEST(without_memory_a_call_changes_all_or_nothing)
{
    sweep_store(memory_shortage("storage, memory", fault_own_plan));
}

TEST(on_a_full_disk_a_call_changes_all_or_nothing)
{
    sweep_store(disk_shortage("storage, disk", fault_own_plan));
}

TEST(without_descriptors_a_call_changes_all_or_nothing)
{
    sweep_store(descriptor_shortage("storage, descriptors", 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_memory_a_call_changes_all_or_nothing),
        cmocka_unit_test(on_a_full_disk_a_call_changes_all_or_nothing),
        cmocka_unit_test(without_descriptors_a_call_changes_all_or_nothing),
    };
    return cmocka_run_group_tests(tests, setup, store_teardown);
}
