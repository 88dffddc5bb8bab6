/* Datasets and their record files. */
#include <fcntl.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/io.h"
#include "storage/records.h"
#include "tests/storage/fixture.h"

#define CREATE NNT_STORED_DATASET_CREATE
#define APPEND NNT_STORED_DATASET_APPEND
#define TEMPORARY NNT_STORED_DATASET_TEMPORARY

static int try_fields(nnt_stored_dataset_mode mode, const nnt_stored_field *fields, size_t count)
{
    NNT_AUTO(nnt_dataset_writer) writer = NULL;
    return nnt_dataset_writer_new(store, ALICE, "d", mode, fields, count, &writer, &err);
}

static int commit_and_free(nnt_dataset_writer *writer)
{
    nnt_stored_dataset dataset;
    int rc = nnt_dataset_writer_commit(writer, &region, &dataset, &err);
    nnt_dataset_writer_free(writer);
    return rc;
}

static bool exists(uint64_t id)
{
    nnt_stored_dataset dataset;
    return nnt_store_dataset_get_by_id(store, ALICE, id, &region, &dataset, &err) == 0;
}

TEST(bytes_may_be_cut_anywhere)
{
    const size_t total = (size_t)20 * SAMPLE_BYTES;
    const unsigned char *samples = make_samples(0, 20);
    for (size_t cut = 1; cut <= 15; cut++) {
        NNT_AUTO(nnt_dataset_writer) writer = stage_samples("t", TEMPORARY, 0, 0);
        for (size_t done = 0; done < total; done += cut)
            OK(nnt_dataset_writer_write(writer, samples + done, nnt_min(cut, total - done), &err));
        nnt_stored_dataset dataset;
        OK(nnt_dataset_writer_commit(writer, &region, &dataset, &err));
        assert_samples(dataset.id, 20);
        assert_true(dataset.fields[0].min == -19 && dataset.fields[0].max == 19);
        assert_true(dataset.fields[1].min == 0 && dataset.fields[1].max == 9);
    }
}

TEST(appends_extend_the_samples_and_their_range)
{
    add_samples("d", APPEND, 0, 2);
    add_samples("d", APPEND, 2, 10000);
    add_samples("d", APPEND, 10002, 1);
    reopen_store();

    nnt_stored_dataset *listed;
    size_t count;
    OK(nnt_store_dataset_list(store, ALICE, &region, &listed, &count, &err));
    assert_int_equal(count, 1);
    assert_samples(listed->id, 10003);
    assert_int_equal(listed->n_fields, 2);
    const nnt_stored_field *x = &listed->fields[0];
    const nnt_stored_field *y = &listed->fields[1];
    assert_string_equal(x->name, "x");
    assert_true(!x->is_label && x->dtype == NNT_FLOAT32 && x->rank == 2 && x->dims[1] == 3);
    assert_true(x->scale == 0.1f && x->min == -10002 && x->max == 10002);
    assert_true(y->is_label && y->rank == 0 && y->min == 0 && y->max == 9);
}

TEST(concurrent_appends_land_whole_in_the_order_of_their_commits)
{
    nnt_dataset_writer *last = stage_samples("d", APPEND, 4003, 4000);
    nnt_dataset_writer *abandoned = stage_samples("d", APPEND, 99, 4000);
    nnt_dataset_writer *creator = stage_samples("d", CREATE, 99, 1);
    nnt_dataset_writer *second = stage_samples("d", APPEND, 4000, 3);
    uint64_t id = add_samples("d", APPEND, 0, 4000).id;
    OK(commit_and_free(second));
    nnt_dataset_writer_free(abandoned);
    assert_fails(commit_and_free(creator), EEXIST, "dataset \"d\": it already exists");
    OK(commit_and_free(last));
    assert_samples(id, 8003);
    assert_int_equal(folder_bytes("staging"), 0);
}

TEST(bad_samples_are_refused_and_leave_nothing)
{
    assert_fails(commit_and_free(stage_samples("d", CREATE, 0, 0)), EINVAL, "no samples");

    nnt_dataset_writer *writer = stage_samples("d", CREATE, 0, 5000);
    OK(nnt_dataset_writer_write(writer, make_samples(0, 1), 12, &err));
    assert_fails(commit_and_free(writer), EINVAL, "sample 5000 has 12 of its 13 bytes");

    const float bad[] = {NAN, -INFINITY};
    for (size_t i = 0; i < NNT_COUNT(bad); i++) {
        writer = stage_samples("d", CREATE, 0, 5000);
        OK(nnt_dataset_writer_write(writer, &bad[i], 2 * i, &err));
        assert_fails(
            nnt_dataset_writer_write(writer, (const char *)&bad[i] + 2 * i, 4 - 2 * i, &err),
            EINVAL, "sample 5000, field \"x\": a value is not finite");
        assert_fails(commit_and_free(writer), EINVAL, "failed");
    }
    assert_int_equal(query("SELECT count(*) FROM datasets"), 0);
    assert_int_equal(folder_bytes("staging") + folder_bytes("datasets"), 0);
}

TEST(bad_fields_are_refused)
{
    nnt_stored_field fields[] = {sample_fields[0], sample_fields[0]};
    assert_fails(try_fields(CREATE, fields, 0), EINVAL, "0 fields");
    assert_fails(try_fields(CREATE, fields, 2), EINVAL, "two fields are named \"x\"");
    assert_fails(try_fields(0, fields, 1), EINVAL, "unknown mode");
    fields[0].dims[0] = 0;
    assert_fails(try_fields(CREATE, fields, 1), EINVAL, "field \"x\": it has an axis of length 0");
    fields[0].dims[0] = 1 << 30;
    assert_fails(try_fields(CREATE, fields, 1), E2BIG, "limit");
    fields[0].rank = 7;
    assert_fails(try_fields(CREATE, fields, 1), EINVAL, "7 axes");
    fields[0].dtype = 99;
    assert_fails(try_fields(CREATE, fields, 1), EINVAL, "unknown data type 99");
    fields[1].scale = NAN;
    assert_fails(try_fields(CREATE, fields + 1, 1), EINVAL, "scale");
}

TEST(an_append_must_have_the_same_fields)
{
    nnt_stored_field fields[] = {sample_fields[0], sample_fields[1]};
    fields[0].dims[0] = 3;
    fields[0].dims[1] = 1;
    nnt_dataset_writer *early = NULL;
    OK(nnt_dataset_writer_new(store, ALICE, "d", APPEND, fields, 2, &early, &err));
    OK(nnt_dataset_writer_write(early, make_samples(0, 1), SAMPLE_BYTES, &err));
    uint64_t id = add_samples("d", CREATE, 0, 2).id;

    assert_fails(commit_and_free(early), EINVAL, "expected input \"x\" (float32 [1, 3]");
    assert_fails(try_fields(APPEND, fields, 2), EINVAL, "float32 [3, 1]");
    assert_fails(try_fields(APPEND, sample_fields, 1), EINVAL, "1 fields, expected 2");
    assert_fails(try_fields(CREATE, sample_fields, 2), EEXIST, "already exists");
    assert_samples(id, 2);
}

TEST(a_damaged_record_is_detected)
{
    add_samples("d", CREATE, 0, 4);
    unsigned char record[SAMPLE_BYTES + NNT_RECORD_CHECKSUM_BYTES];
    NNT_AUTO_CLOSE int fd = open(state_path("datasets/1"), O_RDWR);
    assert_int_equal(nnt_pwrite_all(fd, "!", 1, sizeof record + 5), 0);
    assert_int_equal(ftruncate(fd, 4 * sizeof record - 1), 0);

    OK(nnt_record_read(fd, SAMPLE_BYTES, 2, record, &err));
    assert_fails(nnt_record_read(fd, SAMPLE_BYTES, 1, record, &err), EBADMSG,
                 "sample 1 is damaged");
    assert_fails(nnt_record_read(fd, SAMPLE_BYTES, 3, record, &err), EBADMSG, "cut short");
}

TEST(a_descriptor_is_read_only_and_outlives_its_dataset)
{
    uint64_t id = add_samples("d", CREATE, 0, 4).id;
    NNT_AUTO_CLOSE int fd = -1;
    OK(nnt_store_dataset_open(store, ALICE, id, &fd, &err));
    assert_int_equal(nnt_write_all(fd, "x", 1), -EBADF);

    OK(nnt_store_dataset_remove(store, ALICE, "d", &err));
    assert_int_equal(folder_bytes("datasets"), 0);
    unsigned char record[SAMPLE_BYTES + NNT_RECORD_CHECKSUM_BYTES];
    OK(nnt_record_read(fd, SAMPLE_BYTES, 3, record, &err));
    assert_true(add_samples("d", CREATE, 0, 1).id > id);
}

TEST(many_temporary_datasets_go_at_once)
{
    uint64_t ids[130];
    for (size_t i = 0; i < NNT_COUNT(ids); i++)
        ids[i] = add_samples("a.npy", TEMPORARY, 0, 1).id;
    nnt_store_dataset_release_all(store, ids, NNT_COUNT(ids));
    for (size_t i = 0; i < NNT_COUNT(ids); i++)
        assert_false(exists(ids[i]));
    assert_int_equal(folder_bytes("datasets"), 0);
}

TEST(a_temporary_dataset_lasts_while_it_is_held_or_used)
{
    add_model(ALICE, "m", 64, 0);
    nnt_stored_dataset released = add_samples("a.npy", TEMPORARY, 0, 3);
    nnt_stored_dataset held = add_samples("a.npy", TEMPORARY, 0, 3);
    nnt_stored_dataset used = add_samples("a.npy", TEMPORARY, 0, 3);
    uint64_t run = add_run("m", &used);

    nnt_stored_dataset *listed;
    size_t count;
    OK(nnt_store_dataset_list(store, ALICE, &region, &listed, &count, &err));
    assert_int_equal(count, 0);
    assert_fails(nnt_store_dataset_remove(store, ALICE, "a.npy", &err), ENOENT, "no dataset");

    nnt_store_dataset_release_all(store, (uint64_t[]){released.id, used.id}, 2);
    assert_true(!exists(released.id) && exists(held.id) && exists(used.id));
    reopen_store();
    assert_false(exists(held.id));
    assert_samples(used.id, 3);

    end_run(run, NNT_STORED_RUN_DONE);
    assert_false(exists(used.id));
    assert_int_equal(folder_bytes("datasets"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(bytes_may_be_cut_anywhere),
        STORE_TEST(appends_extend_the_samples_and_their_range),
        STORE_TEST(concurrent_appends_land_whole_in_the_order_of_their_commits),
        STORE_TEST(bad_samples_are_refused_and_leave_nothing),
        STORE_TEST(bad_fields_are_refused),
        STORE_TEST(an_append_must_have_the_same_fields),
        STORE_TEST(a_damaged_record_is_detected),
        STORE_TEST(a_descriptor_is_read_only_and_outlives_its_dataset),
        STORE_TEST(many_temporary_datasets_go_at_once),
        STORE_TEST(a_temporary_dataset_lasts_while_it_is_held_or_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
