/* Work that comes in slices stays right whatever happens between two of them. */
#include <fcntl.h>
#include <unistd.h>

#include "base/io.h"
#include "storage/check.h"
#include "storage/records.h"
#include "tests/storage/fixture.h"

#define LARGE (3 * MIB)

static nnt_store_copy *begin_copy(void)
{
    nnt_store_copy *copy = NULL;
    OK(nnt_store_copy_new(store, ALICE, "m", ALICE, "copy", &copy, &err));
    assert_int_equal(nnt_store_copy_advance(copy, &err), 1);
    return copy;
}

static int finish_copy(nnt_store_copy *copy)
{
    int more = 1;
    while (more > 0)
        more = nnt_store_copy_advance(copy, &err);
    nnt_store_copy_free(copy);
    return more;
}

static void damage_newest_chunk(void)
{
    query(
        "UPDATE chunks SET data = zeroblob(length(data)) WHERE id = (SELECT max(id) FROM chunks)");
}

/* Gives the checkpoint that it makes current. */
static uint64_t train(size_t size_bytes)
{
    uint64_t run = add_run("m", NULL);
    uint64_t checkpoint = commit_step(run, 100 + run, size_bytes, false);
    end_run(run, NNT_STORED_RUN_DONE);
    return checkpoint;
}

TEST(a_copy_has_the_weights_of_its_start_although_the_model_is_replaced)
{
    uint64_t original = add_model(ALICE, "m", LARGE, 1);
    nnt_store_copy *copy = begin_copy();
    OK(nnt_store_model_remove(store, ALICE, "m", &err));
    add_model(ALICE, "m", 8, 2);
    OK(finish_copy(copy));
    assert_tensor(ALICE, current_checkpoint("copy"), "w", LARGE, 1);
    assert_fails(nnt_store_checkpoint_pin(store, ALICE, original, &err), ENOENT, "no checkpoint");
}

TEST(a_copy_is_refused_if_its_name_is_taken_meanwhile)
{
    add_model(ALICE, "m", LARGE, 1);
    nnt_store_copy *copy = begin_copy();
    add_model(ALICE, "copy", 8, 2);
    assert_fails(finish_copy(copy), EEXIST, "already exists");
}

TEST(an_abandoned_copy_holds_nothing)
{
    add_model(ALICE, "m", LARGE, 1);
    nnt_store_copy *copy = begin_copy();
    OK(nnt_store_model_remove(store, ALICE, "m", &err));
    nnt_store_copy_free(copy);
    assert_int_equal(query("SELECT count(*) FROM chunks"), 0);
    assert_int_equal(query("SELECT count(*) FROM models"), 0);
}

TEST(damage_in_the_last_slice_is_refused)
{
    uint64_t checkpoint = add_model(ALICE, "m", LARGE, 1);
    damage_newest_chunk();
    assert_fails(finish_copy(begin_copy()), EBADMSG, "chunk 11 is damaged");
    assert_fails(restore_checkpoint(ALICE, "m", checkpoint), EBADMSG, "chunk 11 is damaged");
}

TEST(a_refusal_leaves_the_search_among_large_checkpoints_to_a_check)
{
    add_model(ALICE, "m", 9 * MIB, 1);
    train(8);
    damage_newest_chunk();
    assert_fails(copy_model(ALICE, "m", ALICE, "copy"), EBADMSG, "nntctl check");
}

TEST(a_checkpoint_that_is_retired_meanwhile_is_not_restored)
{
    uint64_t first = add_model(ALICE, "m", LARGE, 1);
    uint64_t latest = train(8);
    nnt_chunk_cursor cursor = {0};
    assert_int_equal(nnt_store_checkpoint_restore(store, ALICE, "m", first, &cursor, &err), 1);
    while (is_listed(first))
        latest = train(8);
    assert_fails(nnt_store_checkpoint_restore(store, ALICE, "m", first, &cursor, &err), ENOENT,
                 "has no checkpoint");
    assert_int_equal(current_checkpoint("m"), latest);
}

TEST(a_run_does_not_fall_back_to_a_checkpoint_that_is_removed_meanwhile)
{
    add_model(ALICE, "m", 8, 1);
    uint64_t run = add_run("m", NULL);
    uint64_t first = commit_step(run, 2, LARGE, true);
    uint64_t second = commit_step(run, 3, LARGE, false);
    commit_step(run, 4, LARGE, false);
    damage_newest_chunk();

    nnt_fallback_search search = {0};
    nnt_error note;
    while (search.suspect != second)
        assert_int_equal(nnt_store_run_fall_back(store, ALICE, run, &search, &note, &err), 1);
    OK(nnt_store_checkpoint_remove(store, ALICE, second, &err));
    int more = 1;
    while (more > 0)
        more = nnt_store_run_fall_back(store, ALICE, run, &search, &note, &err);
    OK(more);
    assert_int_equal(get_run(run).checkpoint, first);
}

/* Samples. */

#define RECORD_BYTES (2 * MIB + 5)

static void add_large_samples(size_t count)
{
    const nnt_stored_field field = {
        .name = "x", .dtype = NNT_UINT8, .rank = 1, .dims = {RECORD_BYTES}, .scale = 1};
    NNT_AUTO(nnt_dataset_writer) writer = NULL;
    OK(nnt_dataset_writer_new(store, ALICE, "d", NNT_STORED_DATASET_CREATE, &field, 1, &writer,
                              &err));
    void *record = nnt_region_alloc(&region, RECORD_BYTES, 1);
    for (size_t i = 0; i < count; i++) {
        fill(record, RECORD_BYTES, i);
        OK(nnt_dataset_writer_write(writer, record, RECORD_BYTES, &err));
    }
    nnt_stored_dataset dataset;
    OK(nnt_dataset_writer_commit(writer, &region, &dataset, &err));
}

/* Takes it into the middle of the first sample. */
static nnt_store_check *begin_check(void)
{
    nnt_store_check *check = NULL;
    OK(nnt_store_check_new(store, &(uid_t){ALICE}, &check, &err));
    nnt_finding finding;
    while (!nnt_store_check_counts(check).datasets)
        assert_int_equal(nnt_store_check_slice(check, &finding, &err), NNT_CHECK_GOES_ON);
    assert_int_equal(nnt_store_check_slice(check, &finding, &err), NNT_CHECK_GOES_ON);
    assert_int_equal(nnt_store_check_counts(check).samples, 0);
    return check;
}

/* Gives a bit for each damaged sample. */
static unsigned finish_check(nnt_store_check *check, uint64_t samples)
{
    unsigned damaged = 0;
    for (int progress = NNT_CHECK_GOES_ON; progress != NNT_CHECK_DONE;) {
        nnt_finding finding;
        progress = nnt_store_check_slice(check, &finding, &err);
        assert_true(progress >= 0);
        for (uint64_t i = 0; finding.kind && i < finding.count; i++)
            damaged |= 1U << (finding.id + i);
    }
    assert_int_equal(nnt_store_check_counts(check).samples, samples);
    nnt_store_check_free(check);
    return damaged;
}

TEST(a_large_sample_is_checked_in_pieces_from_end_to_end)
{
    add_large_samples(4);
    assert_int_equal(finish_check(begin_check(), 4), 0);

    const off_t stride = RECORD_BYTES + NNT_RECORD_CHECKSUM_BYTES;
    NNT_AUTO_CLOSE int fd = open(state_path("datasets/1"), O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, "harm", 4, 0), 4);
    assert_int_equal(pwrite(fd, "harm", 4, 2 * stride + RECORD_BYTES - 4), 4);
    assert_int_equal(finish_check(begin_check(), 4), 1U << 1 | 1U << 3);
}

TEST(a_sample_that_is_forgotten_half_checked_is_no_damage)
{
    add_large_samples(2);
    nnt_store_check *check = begin_check();
    nnt_stored_dataset dataset;
    OK(nnt_store_dataset_forget(store, ALICE, "d", (uint64_t[]){1}, 1, &region, &dataset, &err));
    assert_int_equal(finish_check(check, 1), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_copy_has_the_weights_of_its_start_although_the_model_is_replaced),
        STORE_TEST(a_copy_is_refused_if_its_name_is_taken_meanwhile),
        STORE_TEST(an_abandoned_copy_holds_nothing),
        STORE_TEST(damage_in_the_last_slice_is_refused),
        STORE_TEST(a_refusal_leaves_the_search_among_large_checkpoints_to_a_check),
        STORE_TEST(a_checkpoint_that_is_retired_meanwhile_is_not_restored),
        STORE_TEST(a_run_does_not_fall_back_to_a_checkpoint_that_is_removed_meanwhile),
        STORE_TEST(a_large_sample_is_checked_in_pieces_from_end_to_end),
        STORE_TEST(a_sample_that_is_forgotten_half_checked_is_no_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
