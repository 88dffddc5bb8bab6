/* Models and their checkpoints. */
#include "storage/damage.h"
#include "storage/db_internal.h"
#include "tests/storage/fixture.h"

static nnt_checkpoint_writer *new_writer(void)
{
    nnt_checkpoint_writer *writer = NULL;
    OK(nnt_checkpoint_writer_new(store, ALICE, &writer, &err));
    return writer;
}

static uint64_t commit_model(nnt_checkpoint_writer *writer, const char *name)
{
    nnt_stored_model model = {.name = name};
    OK(nnt_store_model_add(store, &model, writer, (nnt_blob){0}, &err));
    return model.checkpoint;
}

TEST(a_model_survives_a_restart)
{
    uint64_t checkpoint = add_model(ALICE, "m", 600 * KIB, 1);
    add_model(ALICE, "a", 4, 1);
    reopen_store();

    nnt_stored_model model;
    OK(nnt_store_model_get(store, ALICE, "m", &region, &model, &err));
    assert_int_equal(model.checkpoint, checkpoint);
    assert_int_equal(model.parameters, 600 * KIB);
    assert_int_equal(model.summary.size_bytes, 8);
    assert_memory_equal(model.summary.data, "sum\0mary", 8);
    assert_memory_equal(model.description.data, "the description", 15);
    assert_tensor(ALICE, checkpoint, "w", 600 * KIB, 1);

    nnt_stored_model *models;
    nnt_stored_checkpoint *checkpoints;
    size_t count;
    OK(nnt_store_model_list(store, ALICE, &region, &models, &count, &err));
    assert_int_equal(count, 2);
    assert_string_equal(models[0].name, "a");
    OK(nnt_store_checkpoint_list(store, ALICE, "m", &region, &checkpoints, &count, &err));
    assert_int_equal(count, 1);
    assert_true(checkpoints[0].current && !checkpoints[0].kept && checkpoints[0].run == 0);
    assert_int_equal(checkpoints[0].size_bytes, 600 * KIB);
}

TEST(a_manifest_keeps_order_types_and_shapes)
{
    uint64_t base = add_model(ALICE, "base", 300 * KIB, 1);
    const nnt_stored_tensor tensors[] = {
        {"z", NNT_FLOAT32, 6, {1, 2, 1, 3, 1, 1}},
        {"scalar", NNT_INT32, 0, {0}},
        {"empty", NNT_FLOAT32, 2, {0, 5}},
    };
    char zeros[24] = {0};
    NNT_AUTO(nnt_checkpoint_writer) writer = new_writer();
    OK(nnt_checkpoint_writer_add_tensor(writer, &tensors[0], &err));
    OK(nnt_checkpoint_writer_add_chunk(writer, zeros, 24, &err));
    OK(nnt_checkpoint_writer_add_tensor(writer, &tensors[1], &err));
    OK(nnt_checkpoint_writer_add_chunk(writer, zeros, 4, &err));
    OK(nnt_checkpoint_writer_add_tensor(writer, &tensors[2], &err));
    OK(nnt_checkpoint_writer_reuse_tensor(writer, base, "w", &err));
    uint64_t id = commit_model(writer, "m");

    nnt_manifest manifest;
    OK(nnt_store_checkpoint_manifest(store, ALICE, id, &region, &manifest, &err));
    assert_int_equal(manifest.n_tensors, 4);
    for (size_t i = 0; i < NNT_COUNT(tensors); i++) {
        assert_string_equal(manifest.tensors[i].name, tensors[i].name);
        assert_int_equal(manifest.tensors[i].dtype, tensors[i].dtype);
        assert_int_equal(manifest.tensors[i].rank, tensors[i].rank);
        assert_memory_equal(manifest.tensors[i].dims, tensors[i].dims, sizeof tensors[i].dims);
    }
    assert_tensor(ALICE, id, "w", 300 * KIB, 1);
    size_t size;
    assert_fails(nnt_store_checkpoint_read_chunk(store, ALICE, id, "z", 1, zeros, &size, &err),
                 ERANGE, "no chunk 1");
    assert_fails(nnt_store_checkpoint_read_chunk(store, ALICE, id, "q", 0, zeros, &size, &err),
                 ENOENT, "no tensor \"q\"");
}

TEST(a_malformed_checkpoint_is_refused)
{
    nnt_stored_tensor tensor = {"w", NNT_FLOAT32, 1, {2}};
    nnt_stored_model model = {.name = "m"};

    NNT_AUTO(nnt_checkpoint_writer) cut = new_writer();
    OK(nnt_checkpoint_writer_add_tensor(cut, &tensor, &err));
    assert_fails(nnt_store_model_add(store, &model, cut, (nnt_blob){0}, &err), EINVAL, "8 bytes");

    NNT_AUTO(nnt_checkpoint_writer) uneven = new_writer();
    OK(nnt_checkpoint_writer_add_tensor(uneven, &tensor, &err));
    assert_fails(nnt_checkpoint_writer_add_chunk(uneven, "abc", 3, &err), EINVAL, "expected 8");
    assert_fails(nnt_checkpoint_writer_add_chunk(uneven, "abcdefg", 8, &err), EINVAL, "failed");

    NNT_AUTO(nnt_checkpoint_writer) twice = new_writer();
    write_tensor(twice, "w", 4, 1);
    write_tensor(twice, "w", 4, 2);
    assert_fails(nnt_store_model_add(store, &model, twice, (nnt_blob){0}, &err), EINVAL, "two");

    NNT_AUTO(nnt_checkpoint_writer) huge = new_writer();
    tensor.dims[0] = UINT64_MAX / 2;
    assert_fails(nnt_checkpoint_writer_add_tensor(huge, &tensor, &err), E2BIG, "\"w\"");

    assert_int_equal(query("SELECT count(*) FROM models"), 0);
    assert_int_equal(query("SELECT count(*) FROM checkpoints"), 0);
}

TEST(writers_interleave_and_the_loser_of_a_name_leaves_nothing)
{
    NNT_AUTO(nnt_checkpoint_writer) first = new_writer();
    nnt_checkpoint_writer *second = new_writer();
    write_tensor(first, "a", 1100 * KIB, 1);
    write_tensor(second, "a", 1100 * KIB, 1);
    add_model(ALICE, "other", 1100 * KIB, 1);
    OK(nnt_store_model_remove(store, ALICE, "other", &err));
    write_tensor(second, "b", 1100 * KIB, 3);
    write_tensor(first, "b", 1100 * KIB, 2);

    uint64_t id = commit_model(first, "m");
    nnt_stored_model model = {.name = "m"};
    assert_fails(nnt_store_model_add(store, &model, second, (nnt_blob){0}, &err), EEXIST, "\"m\"");
    nnt_checkpoint_writer_free(second);

    assert_tensor(ALICE, id, "a", 1100 * KIB, 1);
    assert_tensor(ALICE, id, "b", 1100 * KIB, 2);
    assert_int_equal(query("SELECT sum(length(data)) FROM chunks"), 2200 * KIB);
}

TEST(a_large_checkpoint_keeps_the_log_short)
{
    uint64_t id = add_model(ALICE, "m", 24 * MIB, 1);
    assert_true(file_bytes("nnt.db-wal") <= 6 * MIB);
    assert_tensor(ALICE, id, "w", 24 * MIB, 1);
}

TEST(a_copy_shares_chunks_and_outlives_its_source)
{
    add_model(ALICE, "m", 600 * KIB, 1);
    OK(copy_model(ALICE, "m", ALICE, "copy"));
    assert_fails(copy_model(ALICE, "m", ALICE, "copy"), EEXIST, "already exists");
    assert_int_equal(query("SELECT count(*) FROM chunks"), 3);

    OK(nnt_store_model_remove(store, ALICE, "m", &err));
    uint64_t id = current_checkpoint("copy");
    assert_tensor(ALICE, id, "w", 600 * KIB, 1);
    nnt_manifest manifest;
    OK(nnt_store_checkpoint_manifest(store, ALICE, id, &region, &manifest, &err));
    assert_memory_equal(manifest.state.data, "fresh", 5);
}

TEST(removing_a_model_erases_its_bytes)
{
    enum {
        SIZE = 6 * MIB + 64
    };
    char *weights = nnt_region_alloc(&region, 1, SIZE);
    fill(weights, SIZE, 1);
    add_model(ALICE, "private-name", SIZE, 1);
    uint64_t later = add_model(ALICE, "later", 600 * KIB, 2);
    assert_true(state_contains(weights + 16, 32));

    OK(nnt_store_model_remove(store, ALICE, "private-name", &err));
    assert_true(folder_bytes("") - file_bytes("reserve") < MIB);
    for (size_t offset = 0; offset < SIZE; offset += 128 * KIB)
        assert_false(state_contains(weights + offset + 16, 32));
    assert_false(state_contains("private-name", 12));
    assert_tensor(ALICE, later, "w", 600 * KIB, 2);
}

TEST(a_pin_keeps_a_removed_checkpoint_readable)
{
    uint64_t id = add_model(ALICE, "m", 2 * MIB, 1);
    OK(nnt_store_checkpoint_pin(store, ALICE, id, &err));
    OK(nnt_store_checkpoint_pin(store, ALICE, id, &err));
    OK(nnt_store_model_remove(store, ALICE, "m", &err));
    assert_false(is_listed(id));

    nnt_store_checkpoint_unpin(store, id);
    assert_tensor(ALICE, id, "w", 2 * MIB, 1);
    nnt_store_checkpoint_unpin(store, id);
    assert_fails(nnt_store_checkpoint_pin(store, ALICE, id, &err), ENOENT, "no checkpoint");
    assert_true(folder_bytes("") - file_bytes("reserve") < MIB / 2);

    reopen_store();
    assert_true(add_model(ALICE, "m", 4, 1) > id);
}

TEST(a_damaged_chunk_is_detected_and_not_inherited)
{
    uint64_t id = add_model(ALICE, "m", 600 * KIB, 1);
    query("UPDATE chunks SET data = zeroblob(length(data)) WHERE id = 2");

    void *chunk = nnt_region_alloc(&region, 1, NNT_STORE_CHUNK_BYTES);
    size_t size;
    OK(nnt_store_checkpoint_read_chunk(store, ALICE, id, "w", 0, chunk, &size, &err));
    assert_fails(nnt_store_checkpoint_read_chunk(store, ALICE, id, "w", 1, chunk, &size, &err),
                 EBADMSG, "tensor \"w\": chunk 1 is damaged");

    assert_tensor(ALICE, add_model(ALICE, "again", 600 * KIB, 1), "w", 600 * KIB, 1);
}

static int count_instruction(void *count)
{
    ++*(uint64_t *)count;
    return 0;
}

static int verify(uint64_t checkpoint)
{
    nnt_chunk_cursor cursor = {0};
    int more = 1;
    while (more > 0)
        more = nnt_checkpoint_verify_some(store, checkpoint, &cursor, &err);
    return more;
}

/* In instructions of SQLite's virtual machine. */
static uint64_t cost_of_verifying(const char *model, unsigned n_tensors)
{
    NNT_AUTO(nnt_checkpoint_writer) writer = new_writer();
    for (unsigned i = 0; i < n_tensors; i++)
        write_tensor(writer, nnt_file_name_of(i).text, 4, i);
    uint64_t checkpoint = commit_model(writer, model);

    uint64_t count = 0;
    sqlite3_progress_handler(store->db->sqlite, 1, count_instruction, &count);
    int rc = verify(checkpoint);
    sqlite3_progress_handler(store->db->sqlite, 0, NULL, NULL);
    OK(rc);
    return count;
}

TEST(verifying_a_checkpoint_costs_in_proportion_to_its_tensors)
{
    uint64_t few = cost_of_verifying("few", 50);
    assert_in_range(cost_of_verifying("many", 500), 5 * few, 15 * few);
}

TEST(verifying_skips_the_tensors_of_a_checkpoint_written_meanwhile)
{
    NNT_AUTO(nnt_checkpoint_writer) writer = new_writer();
    write_tensor(writer, "first", 2 * MIB, 1);
    add_model(ALICE, "between", 8, 2);
    write_tensor(writer, "last", 12, 3);
    uint64_t checkpoint = commit_model(writer, "m");
    assert_int_equal(query("SELECT max(id) - min(id) FROM tensors WHERE name != 'w'"), 2);

    query("UPDATE chunks SET data = zeroblob(8) WHERE length(data) = 8");
    OK(verify(checkpoint));
    query("UPDATE chunks SET data = zeroblob(12) WHERE length(data) = 12");
    assert_fails(verify(checkpoint), EBADMSG, "tensor \"last\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_model_survives_a_restart),
        STORE_TEST(a_manifest_keeps_order_types_and_shapes),
        STORE_TEST(a_malformed_checkpoint_is_refused),
        STORE_TEST(writers_interleave_and_the_loser_of_a_name_leaves_nothing),
        STORE_TEST(a_large_checkpoint_keeps_the_log_short),
        STORE_TEST(a_copy_shares_chunks_and_outlives_its_source),
        STORE_TEST(removing_a_model_erases_its_bytes),
        STORE_TEST(a_pin_keeps_a_removed_checkpoint_readable),
        STORE_TEST(a_damaged_chunk_is_detected_and_not_inherited),
        STORE_TEST(verifying_a_checkpoint_costs_in_proportion_to_its_tensors),
        STORE_TEST(verifying_skips_the_tensors_of_a_checkpoint_written_meanwhile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
