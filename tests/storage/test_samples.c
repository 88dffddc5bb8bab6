/* Samples' ids, caps, forgetting and held-out shares, and what they leave on the disk. */
#include <fcntl.h>
#include <ftw.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "storage/checksums.h"
#include "storage/records.h"
#include "storage/sample_set.h"
#include "storage/sample_view.h"
#include "tests/storage/fixture.h"

enum {
    STRIDE = SAMPLE_BYTES + NNT_RECORD_CHECKSUM_BYTES,
    MAX_ID = 8000,
};

#define CAP(value) (&(const uint64_t){value})
#define IDS(...) (const uint64_t[]){__VA_ARGS__}, NNT_COUNT(((const uint64_t[]){__VA_ARGS__}))

/* In these tests the sample with id n is the fixture's sample n. */
static nnt_stored_dataset append(size_t first_id, size_t count)
{
    return add_samples("d", NNT_STORED_DATASET_APPEND, first_id, count);
}

static nnt_stored_dataset limit(nnt_caps_change change)
{
    nnt_stored_dataset dataset = {0};
    OK(nnt_store_dataset_limit(store, ALICE, "d", &change, &region, &dataset, &err));
    return dataset;
}

static nnt_stored_dataset forget(const uint64_t *ids, size_t n_ids)
{
    nnt_stored_dataset dataset = {0};
    OK(nnt_store_dataset_forget(store, ALICE, "d", ids, n_ids, &region, &dataset, &err));
    return dataset;
}

static nnt_blob sought;

static int search_file(const char *path, const struct stat *about, int type)
{
    if (type != FTW_F || about->st_size == 0)
        return 0;
    size_t size_bytes = (size_t)about->st_size;
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    NNT_AUTO_FREE char *content = nnt_malloc(size_bytes);
    assert_int_equal(nnt_read_all(fd, content, size_bytes), 0);
    return memmem(content, size_bytes, sought.data, sought.size_bytes) != NULL;
}

/* Searches every file in the state folder. */
static bool folder_contains(const void *data, size_t size_bytes)
{
    sought = (nnt_blob){data, size_bytes};
    int found = ftw(state_path("."), search_file, 8);
    assert_in_range(found, 0, 1);
    return found;
}

static bool is_on_disk(uint64_t id)
{
    return folder_contains(make_samples(id, 1), SAMPLE_BYTES);
}

static struct stat record_file(void)
{
    struct stat about;
    assert_int_equal(stat(state_path("datasets/1"), &about), 0);
    return about;
}

typedef struct {
    nnt_sample_view *view;
    nnt_sample_files files;
    nnt_sample_set *set;
} reader;

static reader open_source(nnt_stored_source source)
{
    reader job = {0};
    OK(nnt_sample_view_new(store, ALICE, &source, &job.view, &job.files, &err));
    size_t size_bytes = (size_t)lseek(job.files.set_fd, 0, SEEK_END);
    job.set = mmap(NULL, size_bytes, PROT_READ, MAP_SHARED, job.files.set_fd, 0);
    assert_ptr_not_equal(job.set, MAP_FAILED);
    return job;
}

static reader open_side(double share, bool held_out)
{
    nnt_stored_source source = {0};
    OK(nnt_store_dataset_select(store, ALICE, 1, share, held_out, &region, &source, &err));
    return open_source(source);
}

static void close_reader(reader job)
{
    munmap(job.set, nnt_sample_set_bytes(job.set->n_bits));
    nnt_close(&job.files.set_fd);
    nnt_close(&job.files.records_fd);
    nnt_sample_view_free(job.view);
}

/* Checks each sample that the reader has, marks its id in `seen` unless NULL, and counts them. */
static size_t read_all(reader job, bool *seen)
{
    size_t count = 0;
    for (uint64_t bit = 0; bit < job.set->n_bits; bit++) {
        if (!nnt_sample_set_has(job.set, bit))
            continue;
        char record[STRIDE];
        uint64_t id = job.set->first_id + bit;
        OK(nnt_record_read(job.files.records_fd, SAMPLE_BYTES, job.set->first_record + bit, record,
                           &err));
        assert_memory_equal(record, make_samples(id, 1), SAMPLE_BYTES);
        if (seen)
            seen[id] = true;
        count++;
    }
    return count;
}

static size_t read_side(double share, bool held_out, bool *seen)
{
    reader job = open_side(share, held_out);
    size_t count = read_all(job, seen);
    close_reader(job);
    return count;
}

static void caps_drop_the_oldest_and_last_until_lifted(void **state)
{
    (void)state;
    append(1, 10);
    assert_int_equal(limit((nnt_caps_change){.max_samples = CAP(6)}).first_id, 5);
    reopen_store();
    assert_int_equal(append(11, 2).first_id, 7);
    assert_false(is_on_disk(6));
    assert_true(is_on_disk(7));

    nnt_stored_dataset dataset = limit((nnt_caps_change){.max_bytes = CAP(5 * STRIDE - 1)});
    assert_int_equal(dataset.size_bytes, 4 * STRIDE);
    assert_int_equal(dataset.max_samples, 6);
    limit((nnt_caps_change){.max_samples = CAP(0), .max_bytes = CAP(0)});
    assert_int_equal(append(13, 10).last_id, 22);
    assert_int_equal(read_side(0, false, NULL), 14);

    nnt_caps_change tiny = {.max_bytes = CAP(STRIDE - 1)};
    assert_fails(nnt_store_dataset_limit(store, ALICE, "d", &tiny, &region, &dataset, &err), EINVAL,
                 "one sample takes 21");
}

static void forgetting_erases_only_the_named_samples(void **state)
{
    (void)state;
    append(1, 10);
    nnt_stored_dataset dataset;
    assert_fails(nnt_store_dataset_forget(store, ALICE, "d", IDS(2, 11), &region, &dataset, &err),
                 ENOENT, "never had a sample 11");
    assert_fails(nnt_store_dataset_forget(store, BOB, "d", IDS(2), &region, &dataset, &err), ENOENT,
                 "\"d\"");

    assert_int_equal(forget(IDS(3, 5, 4, 10, 4)).forgotten, 4);
    for (uint64_t id = 1; id <= 10; id++)
        assert_int_equal(is_on_disk(id), id < 3 || (id > 5 && id < 10));
    assert_int_equal(append(11, 1).last_id, 11);
    assert_int_equal(read_side(0, false, NULL), 7);
    assert_int_equal(limit((nnt_caps_change){.max_samples = CAP(4)}).first_id, 7);
    assert_int_equal(forget(IDS(1, 9, 8, 7)).first_id, 11);
    assert_int_equal(read_side(0, false, NULL), 1);
}

static void a_capped_file_stays_small_and_is_seldom_rewritten(void **state)
{
    (void)state;
    append(1, 2000);
    limit((nnt_caps_change){.max_samples = CAP(2000)});
    size_t rewrites = 0;
    for (size_t id = 2001; id < MAX_ID; id += 200) {
        ino_t before = record_file().st_ino;
        append(id, 200);
        rewrites += record_file().st_ino != before;
        assert_true(record_file().st_size <= (off_t)2 * 2000 * STRIDE);
    }
    assert_int_equal(rewrites, 3);
    reopen_store();
    assert_int_equal(read_side(0, false, NULL), 2000);
}

static void an_emptied_dataset_frees_its_disk_and_goes_on_counting(void **state)
{
    (void)state;
    append(1, 4000);
    query("UPDATE sample_arrivals SET arrived_ms = arrived_ms - 7200000");
    assert_int_equal(limit((nnt_caps_change){.max_age_ms = CAP(3600000)}).samples, 0);
    assert_int_equal(record_file().st_size, STRIDE);
    reopen_store();
    assert_int_equal(append(4001, 2).first_id, 4001);
    assert_int_equal(read_side(0, false, NULL), 2);
}

static void a_job_is_never_given_an_expired_sample(void **state)
{
    (void)state;
    append(1, 5);
    query("UPDATE sample_arrivals SET arrived_ms = arrived_ms - 3000000");
    append(6, 3);
    assert_int_equal(limit((nnt_caps_change){.max_age_ms = CAP(3600000)}).samples, 8);
    uint64_t wait_ms = 0;
    OK(nnt_store_expire_samples(store, &wait_ms, &err));
    assert_in_range(wait_ms, 1, 600000);

    query("UPDATE sample_arrivals SET arrived_ms = arrived_ms - 600000");
    assert_int_equal(read_side(0, false, NULL), 3);
    assert_false(is_on_disk(5));
}

static void a_job_loses_removed_samples_and_keeps_the_rest(void **state)
{
    (void)state;
    append(1, 4000);
    reader job = open_side(0, false);
    limit((nnt_caps_change){.max_samples = CAP(10)});
    forget(IDS(3995));
    append(4001, 1);
    assert_int_equal(read_all(job, NULL), 9);
    assert_false(job.set->exhausted);
    append(4002, 9);
    assert_true(job.set->exhausted);
    close_reader(job);
}

static void no_change_moves_a_sample_across_the_held_out_share(void **state)
{
    (void)state;
    bool held[MAX_ID] = {0};
    bool trained[MAX_ID] = {0};
    append(1, 3000);
    size_t n_held = read_side(0.2, true, held);
    assert_in_range(n_held, 520, 680);
    assert_int_equal(read_side(0.2, false, trained), 3000 - n_held);

    forget(IDS(7, 2800, 2801));
    limit((nnt_caps_change){.max_samples = CAP(1000)});
    append(3001, 500);
    assert_int_equal(read_side(0.2, true, held) + read_side(0.2, false, trained), 1000);
    for (size_t id = 1; id <= 3500; id++)
        assert_int_not_equal(held[id], trained[id]);

    nnt_stored_source source;
    assert_fails(nnt_store_dataset_select(store, ALICE, 1, 1e-9, true, &region, &source, &err),
                 EINVAL, "no samples in a held-out share");
}

static void restart(void)
{
    reopen_store();
    OK(nnt_store_finish_erasures(store, &err));
}

static void a_start_erases_what_a_crash_left_behind(void **state)
{
    (void)state;
    append(1, 10);
    query("UPDATE datasets SET first_id = 3, samples = 7, forgotten = 1");
    query("INSERT INTO sample_gaps VALUES (1, 6, 6, 0)");
    query("UPDATE datasets SET checksum = " NNT_DATASET_CHECKSUM);
    restart();
    assert_false(is_on_disk(2));
    assert_false(is_on_disk(6));
    assert_int_equal(read_side(0, false, NULL), 7);
}

static void a_crash_on_either_side_of_replacing_the_file_loses_nothing(void **state)
{
    (void)state;
    append(1, 4000);
    limit((nnt_caps_change){.max_samples = CAP(3000)});
    query("UPDATE datasets SET next_base_id = 1000");
    restart();
    assert_int_equal(read_side(0, false, NULL), 3000);

    assert_int_equal(limit((nnt_caps_change){.max_samples = CAP(100)}).base_id, 3900);
    query("UPDATE datasets SET base_id = 0");
    restart();
    append(4001, 1);
    assert_int_equal(read_side(0, false, NULL), 100);
}

static void only_growth_counts_against_the_quota(void **state)
{
    (void)state;
    nnt_store_set_quota(store, (uint64_t)10 * STRIDE);
    append(1, 10);
    NNT_AUTO(nnt_dataset_writer) writer = stage_samples("d", NNT_STORED_DATASET_APPEND, 11, 1);
    nnt_stored_dataset dataset;
    assert_fails(nnt_dataset_writer_commit(writer, &region, &dataset, &err), EDQUOT, "quota");
    limit((nnt_caps_change){.max_samples = CAP(10)});
    assert_int_equal(append(11, 1).last_id, 11);
}

static void a_removed_dataset_leaves_no_trace(void **state)
{
    (void)state;
    static const char name[] = "a-name-that-is-a-marker";
    add_samples("other", NNT_STORED_DATASET_CREATE, 1, 5);
    add_samples(name, NNT_STORED_DATASET_CREATE, 100, 10);
    add_samples(name, NNT_STORED_DATASET_APPEND, 110, 5000);
    assert_true(folder_contains(name, strlen(name)));
    assert_true(is_on_disk(2000));

    OK(nnt_store_dataset_remove(store, ALICE, name, &err));
    assert_false(folder_contains(name, strlen(name)));
    assert_false(is_on_disk(100));
    assert_false(is_on_disk(2000));
    assert_true(is_on_disk(5));
}

/* Record files have not changed, so only the database is replaced. */
static void go_back_to_first_schema(void)
{
    static char script[8192];
    NNT_AUTO_CLOSE int fd = open(NNT_OLD_DATABASE, O_RDONLY | O_CLOEXEC);
    assert_in_range(read(fd, script, sizeof script), 1, sizeof script - 1);
    close_store();
    assert_int_equal(unlink(state_path("nnt.db")), 0);
    sqlite3 *db;
    assert_int_equal(sqlite3_open(state_path("nnt.db"), &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, script, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
    open_store();
}

static void samples_of_the_first_schema_gain_ids_and_ages(void **state)
{
    (void)state;
    append(1, 10);
    go_back_to_first_schema();
    assert_int_equal(read_side(0, false, NULL), 10);
    reader old_run = open_source((nnt_stored_source){.dataset = 1, .samples = 7});
    assert_int_equal(read_all(old_run, NULL), 7);
    close_reader(old_run);

    assert_int_equal(append(11, 2).last_id, 12);
    assert_int_equal(limit((nnt_caps_change){.max_age_ms = CAP(3600000)}).first_id, 11);
    assert_int_equal(read_side(0, false, NULL), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(caps_drop_the_oldest_and_last_until_lifted),
        STORE_TEST(forgetting_erases_only_the_named_samples),
        STORE_TEST(a_capped_file_stays_small_and_is_seldom_rewritten),
        STORE_TEST(an_emptied_dataset_frees_its_disk_and_goes_on_counting),
        STORE_TEST(a_job_is_never_given_an_expired_sample),
        STORE_TEST(a_job_loses_removed_samples_and_keeps_the_rest),
        STORE_TEST(no_change_moves_a_sample_across_the_held_out_share),
        STORE_TEST(a_start_erases_what_a_crash_left_behind),
        STORE_TEST(a_crash_on_either_side_of_replacing_the_file_loses_nothing),
        STORE_TEST(only_growth_counts_against_the_quota),
        STORE_TEST(a_removed_dataset_leaves_no_trace),
        STORE_TEST(samples_of_the_first_schema_gain_ids_and_ages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
