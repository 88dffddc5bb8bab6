/* What owners share, what each is charged for, and what is left of a removed model. */
#include <stdio.h>

#include "storage/checksums.h"
#include "tests/storage/fixture.h"

enum {
    ADMIN = 0
};

static uint64_t stored_bytes(uid_t owner)
{
    nnt_store_usage usage;
    OK(nnt_store_get_usage(store, owner, &usage, &err));
    return usage.stored_bytes;
}

static uint64_t copy_published(uid_t owner, const char *name)
{
    nnt_stored_model model;
    OK(copy_model(NNT_STORE_EVERYONE, name, owner, "copy"));
    OK(nnt_store_model_get(store, owner, "copy", &region, &model, &err));
    return model.checkpoint;
}

TEST(a_copy_adds_no_chunks_and_a_changed_tensor_only_its_new_ones)
{
    add_model(ADMIN, "m", MIB, 1);
    OK(copy_model(ADMIN, "m", NNT_STORE_EVERYONE, "base"));
    assert_tensor(ALICE, copy_published(ALICE, "base"), "w", MIB, 1);
    assert_int_equal(query("SELECT sum(length(data)) FROM chunks"), MIB);

    uint64_t longer = add_model(ALICE, "longer", MIB + 64, 1);
    assert_int_equal(stored_bytes(ALICE), 64);
    assert_tensor(ALICE, longer, "w", MIB + 64, 1);
}

TEST(a_guess_at_anothers_weights_costs_the_same_whether_right_or_wrong)
{
    add_model(ADMIN, "m", MIB, 1);
    add_model(ADMIN, "private", MIB, 2);
    add_model(BOB, "private", MIB, 3);
    OK(copy_model(ADMIN, "m", NNT_STORE_EVERYONE, "base"));
    copy_published(ALICE, "base");

    add_model(ALICE, "guess 2", MIB, 2);
    add_model(ALICE, "guess 3", MIB, 3);
    assert_int_equal(stored_bytes(ALICE), 2 * MIB);
}

/* Changing the stored bytes is as good as finding others with the same hash. */
TEST(a_chunk_with_the_same_hash_neither_replaces_nor_stands_for_a_published_one)
{
    add_model(ADMIN, "m", KIB, 1);
    OK(copy_model(ADMIN, "m", NNT_STORE_EVERYONE, "base"));
    copy_published(ALICE, "base");
    query("UPDATE chunks SET data = zeroblob(1024)");

    assert_tensor(ALICE, add_model(ALICE, "twin", KIB, 1), "w", KIB, 1);
    assert_int_equal(query("SELECT data = zeroblob(1024) FROM chunks WHERE owner = 0"), 1);
}

TEST(free_copies_are_not_without_number)
{
    add_model(ALICE, "m", KIB, 1);
    nnt_store_set_quota(store, MIB);
    OK(copy_model(ALICE, "m", ALICE, "n"));
    query("UPDATE models SET description = zeroblob(6000000)");
    query("UPDATE models SET checksum = " NNT_MODEL_CHECKSUM);
    assert_fails(copy_model(ALICE, "m", ALICE, "o"), EDQUOT, "descriptions");
}

/* Small chunks lie within pages that others share, and move about as those split and merge. Larger
 * ones take over the pages of retired checkpoints. */
TEST(nothing_is_left_of_removed_models_that_lay_among_others)
{
    enum {
        MODELS = 24,
        MARKER_BYTES = 16,
        MARKER_SPACING_BYTES = 2048,
        SIZE_STEP_BYTES = 808,
    };
    char names[MODELS][32];
    for (size_t i = 0; i < MODELS; i++) {
        snprintf(names[i], sizeof names[i], "marker-name-%02zu", i);
        add_model(ALICE, names[i], (1 + i * 7 % MODELS) * SIZE_STEP_BYTES, 1000 + i);
        uint64_t run = add_run(names[i], NULL);
        for (uint64_t step = 1; step <= 3; step++)
            commit_step(run, 10 * i + step, (1 + i * 5 % MODELS) * SIZE_STEP_BYTES, false);
        end_run(run, NNT_STORED_RUN_DONE);
    }

    for (size_t i = 0; i < MODELS; i += 2) {
        assert_true(state_contains(names[i], strlen(names[i])));
        OK(nnt_store_model_remove(store, ALICE, names[i], &err));
        assert_false(state_contains(names[i], strlen(names[i])));
        for (uint64_t step = 0; step <= 3; step++) {
            char weights[MODELS * SIZE_STEP_BYTES];
            fill(weights, sizeof weights, step ? 10 * i + step : 1000 + i);
            for (size_t at = 0; at + MARKER_BYTES < sizeof weights; at += MARKER_SPACING_BYTES)
                assert_false(state_contains(weights + at, MARKER_BYTES));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_copy_adds_no_chunks_and_a_changed_tensor_only_its_new_ones),
        STORE_TEST(a_guess_at_anothers_weights_costs_the_same_whether_right_or_wrong),
        STORE_TEST(a_chunk_with_the_same_hash_neither_replaces_nor_stands_for_a_published_one),
        STORE_TEST(free_copies_are_not_without_number),
        STORE_TEST(nothing_is_left_of_removed_models_that_lay_among_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
