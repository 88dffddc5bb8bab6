/* Runs, their statistics, and retention. */
#include "tests/storage/fixture.h"

/* Gives the checkpoint of a whole run of one step. */
static uint64_t train(uint64_t step, nnt_stored_run_state ending)
{
    uint64_t run = add_run("m", NULL);
    uint64_t checkpoint = commit_step(run, step, 64, false);
    end_run(run, ending);
    return checkpoint;
}

TEST(an_unfinished_run_is_found_after_a_restart)
{
    uint64_t start = add_model(ALICE, "m", 64, 0);
    train(1, NNT_STORED_RUN_FAILED);
    nnt_stored_dataset data = add_samples("d", NNT_STORED_DATASET_CREATE, 0, 5);
    nnt_stored_run run = {
        .owner = ALICE,
        .model = "m",
        .request = {"ask", 3},
        .seed = UINT64_MAX,
        .threads = 3,
        .budget_bytes = 100,
        .data = {.dataset = data.id, .name = "d", .samples = 5},
        .test = {.name = "random:9", .samples = 9},
    };
    OK(nnt_store_run_add(store, &run, &err));
    assert_int_equal(run.state, NNT_STORED_RUN_QUEUED);
    assert_int_equal(get_run(run.id).budget_bytes, 100);
    OK(nnt_store_run_set_budget(store, ALICE, run.id, 200, &err));
    nnt_stored_progress progress = {1, 2, 3, 4, {0.5, 0.25, 7}, 1.5, 2.5, 8, 9, 10, 3.5};
    OK(nnt_store_run_set_state(store, ALICE, run.id, NNT_STORED_RUN_PAUSED, "too hot",
                               &(nnt_run_update){.progress = &progress}, &err));
    add_samples("d", NNT_STORED_DATASET_APPEND, 5, 5);
    reopen_store();

    nnt_stored_run *found;
    size_t count;
    OK(nnt_store_run_list_unfinished(store, &region, &found, &count, &err));
    assert_int_equal(count, 1);
    assert_true(found->id == run.id && found->owner == ALICE && found->threads == 3);
    assert_true(found->seed == UINT64_MAX && found->state == NNT_STORED_RUN_PAUSED);
    assert_true(found->start_checkpoint == start && found->checkpoint == 0);
    assert_true(found->created_unix_ms > 0 && found->ended_unix_ms == 0);
    assert_int_equal(found->budget_bytes, 200);
    assert_string_equal(found->model, "m");
    assert_string_equal(found->reason, "too hot");
    assert_memory_equal(found->request.data, "ask", 3);
    assert_memory_equal(&found->progress, &progress, sizeof progress);
    assert_true(found->data.dataset == data.id && found->data.samples == 5);
    assert_true(found->valid.samples == 0 && found->test.dataset == 0);
    assert_string_equal(found->test.name, "random:9");

    add_model(ALICE, "other", 64, 0);
    add_run("other", NULL);
    OK(nnt_store_run_list(store, ALICE, "m", &region, &found, &count, &err));
    assert_int_equal(count, 2);
    OK(nnt_store_run_list(store, ALICE, NULL, &region, &found, &count, &err));
    assert_int_equal(count, 3);
}

TEST(a_queued_run_starts_from_what_is_current_when_its_turn_comes)
{
    add_model(ALICE, "m", 64, 0);
    uint64_t run = add_run("m", NULL);
    uint64_t promoted = train(1, NNT_STORED_RUN_DONE);
    OK(nnt_store_run_set_state(store, ALICE, run, NNT_STORED_RUN_RUNNING, NULL, NULL, &err));
    assert_int_equal(get_run(run).start_checkpoint, promoted);

    train(2, NNT_STORED_RUN_DONE);
    OK(nnt_store_run_set_state(store, ALICE, run, NNT_STORED_RUN_RUNNING, NULL, NULL, &err));
    assert_int_equal(get_run(run).start_checkpoint, promoted);
}

TEST(epochs_are_replaced_and_read_in_pages)
{
    add_model(ALICE, "m", 64, 0);
    uint64_t run = add_run("m", NULL);
    nnt_stored_epoch epochs[] = {
        {.epoch = 1, .train = {2, 0.25, 10}, .seconds = 1.5, .learning_rate = 0.1, .steps = 5},
        {.epoch = 2, .train = {9, 0.5, 10}},
        {.epoch = 3, .train = {0.5, NAN, 10}, .test = {0.75, 1, 2}},
    };
    OK(nnt_store_run_update(store, ALICE, run, &(nnt_run_update){.epochs = epochs, .n_epochs = 2},
                            &err));
    epochs[1] = (nnt_stored_epoch){.epoch = 2, .train = {1, 0.5, 10}, .valid = {3, 0.125, 4}};
    NNT_AUTO(nnt_checkpoint_writer) writer = NULL;
    uint64_t checkpoint;
    OK(nnt_checkpoint_writer_new(store, ALICE, &writer, &err));
    nnt_run_commit commit = {.update = {.epochs = epochs + 1, .n_epochs = 2}};
    OK(nnt_store_run_commit(store, run, writer, &commit, &checkpoint, &err));

    nnt_stored_epoch page[2];
    size_t count;
    OK(nnt_store_run_read_epochs(store, ALICE, run, 0, page, 2, &count, &err));
    assert_int_equal(count, 2);
    assert_memory_equal(page, epochs, sizeof page);
    OK(nnt_store_run_read_epochs(store, ALICE, run, 2, page, 2, &count, &err));
    assert_int_equal(count, 1);
    assert_true(isnan(page[0].train.accuracy) && page[0].test.loss == 0.75);
    assert_int_equal(query("SELECT avg(valid_loss) FROM epochs"), 3);
}

TEST(old_epochs_are_thinned_but_for_the_first_and_the_best)
{
    add_model(ALICE, "m", 64, 0);
    uint64_t run = add_run("m", NULL);
    query("UPDATE runs SET best_epoch = 777");
    nnt_stored_epoch *batch = nnt_region_alloc(&region, 1000, sizeof *batch);
    for (uint64_t done = 0; done < 30000;) {
        for (size_t i = 0; i < 1000; i++)
            batch[i].epoch = ++done;
        OK(nnt_store_run_update(store, ALICE, run,
                                &(nnt_run_update){.epochs = batch, .n_epochs = 1000}, &err));
        int64_t stored = query("SELECT count(*) FROM epochs");
        assert_true(done <= 10000 ? stored == (int64_t)done : stored <= 10002);
    }
    assert_int_equal(query("SELECT count(*) FROM epochs WHERE epoch > 25000"), 5000);
    assert_int_equal(query("SELECT count(*) FROM epochs WHERE epoch <= 25000"), 25000 / 8 + 2);
    assert_int_equal(query("SELECT count(*) FROM epochs WHERE epoch IN (1, 777)"), 2);
}

TEST(only_a_run_that_is_done_moves_the_current_checkpoint)
{
    uint64_t start = add_model(ALICE, "m", 64, 0);
    train(1, NNT_STORED_RUN_FAILED);
    train(2, NNT_STORED_RUN_CANCELLED);
    uint64_t run = add_run("m", NULL);
    uint64_t result = commit_step(run, 3, 64, false);
    assert_int_equal(current_checkpoint("m"), start);

    end_run(run, NNT_STORED_RUN_DONE);
    assert_int_equal(current_checkpoint("m"), result);
    assert_true(get_run(run).ended_unix_ms > 0);
    assert_fails(nnt_store_run_set_state(store, ALICE, run, NNT_STORED_RUN_FAILED, "", NULL, &err),
                 EALREADY, "already ended");

    OK(restore_checkpoint(ALICE, "m", start));
    assert_int_equal(current_checkpoint("m"), start);
    OK(nnt_store_checkpoint_remove(store, ALICE, result, &err));
    assert_int_equal(get_run(run).checkpoint, 0);
}

TEST(what_a_run_needs_cannot_be_removed)
{
    uint64_t start = add_model(ALICE, "m", 64, 0);
    nnt_stored_dataset data = add_samples("d", NNT_STORED_DATASET_CREATE, 0, 5);
    uint64_t run = add_run("m", &data);
    uint64_t latest = commit_step(run, 1, 64, false);
    assert_fails(nnt_store_checkpoint_remove(store, ALICE, start, &err), EBUSY, "current");
    assert_fails(nnt_store_checkpoint_remove(store, ALICE, latest, &err), EBUSY, "unfinished run");
    assert_fails(nnt_store_model_remove(store, ALICE, "m", &err), EBUSY, "in use by run 1");
    assert_fails(nnt_store_dataset_remove(store, ALICE, "d", &err), EBUSY, "in use by run 1");

    end_run(run, NNT_STORED_RUN_CANCELLED);
    OK(nnt_store_dataset_remove(store, ALICE, "d", &err));
    assert_string_equal(get_run(run).data.name, "d");
    OK(nnt_store_model_remove(store, ALICE, "m", &err));
    assert_int_equal(query("SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM chunks)"),
                     0);
}

TEST(a_starting_checkpoint_lasts_until_the_run_has_its_own)
{
    uint64_t start = add_model(ALICE, "m", 64, 0);
    uint64_t waiting = add_run("m", NULL);
    for (uint64_t step = 1; step <= 5; step++)
        train(step, NNT_STORED_RUN_DONE);
    reopen_store();
    assert_false(is_listed(start));
    assert_tensor(ALICE, get_run(waiting).start_checkpoint, "w", 64, 0);

    commit_step(waiting, 9, 64, false);
    assert_int_equal(nnt_store_checkpoint_pin(store, ALICE, start, &err), -ENOENT);
}

TEST(each_unfinished_run_keeps_its_last_two_and_those_requested)
{
    add_model(ALICE, "m", 64, 0);
    uint64_t runs[] = {add_run("m", NULL), add_run("m", NULL)};
    uint64_t made[10];
    for (size_t i = 0; i < 10; i++)
        made[i] = commit_step(runs[i % 2], i, 64, i == 1);
    for (size_t i = 0; i < 10; i++)
        assert_int_equal(is_listed(made[i]), i == 1 || i >= 6);

    end_run(runs[0], NNT_STORED_RUN_DONE);
    end_run(runs[1], NNT_STORED_RUN_CANCELLED);
    for (size_t i = 0; i < 10; i++)
        assert_int_equal(is_listed(made[i]), i == 1 || i >= 8);
}

TEST(a_model_keeps_a_few_results_and_a_few_stopped_runs)
{
    add_model(ALICE, "m", 64, 0);
    uint64_t done[6];
    uint64_t stopped[6];
    for (size_t i = 0; i < 6; i++) {
        stopped[i] = train(10 + i, i % 2 ? NNT_STORED_RUN_FAILED : NNT_STORED_RUN_CANCELLED);
        done[i] = train(20 + i, NNT_STORED_RUN_DONE);
    }
    for (size_t i = 0; i < 6; i++) {
        assert_int_equal(is_listed(done[i]), i >= 2);
        assert_int_equal(is_listed(stopped[i]), i >= 4);
    }

    /* Restoring the oldest makes it the most recent. */
    OK(restore_checkpoint(ALICE, "m", done[2]));
    train(30, NNT_STORED_RUN_DONE);
    assert_true(is_listed(done[2]) && !is_listed(done[3]));
}

TEST(the_history_of_runs_is_bounded)
{
    add_model(ALICE, "m", 64, 0);
    uint64_t unfinished = add_run("m", NULL);
    for (int i = 0; i < 103; i++)
        end_run(add_run("m", NULL), NNT_STORED_RUN_FAILED);

    nnt_stored_run *runs;
    size_t count;
    OK(nnt_store_run_list(store, ALICE, "m", &region, &runs, &count, &err));
    assert_int_equal(count, 101);
    assert_true(runs[0].id == unfinished && runs[1].id == unfinished + 4);
}

TEST(frequent_checkpoints_do_not_fill_the_disk)
{
    add_model(ALICE, "m", 750 * KIB, 0);
    uint64_t run = add_run("m", NULL);
    for (uint64_t step = 1; step <= 40; step++) {
        commit_step(run, step, 750 * KIB, false);
        assert_true(folder_bytes("") < 10 * MIB);
    }
    assert_tensor(ALICE, get_run(run).checkpoint, "w", 750 * KIB, 40);
}

TEST(a_discarded_run_leaves_nothing_but_a_used_id)
{
    add_model(ALICE, "m", 64, 0);
    uint64_t run = add_run("m", NULL);
    uint64_t checkpoint = commit_step(run, 1, 64, false);
    OK(nnt_store_run_discard(store, ALICE, run, &err));
    assert_false(is_listed(checkpoint));
    assert_int_equal(query("SELECT count(*) FROM runs"), 0);
    assert_true(add_run("m", NULL) > run);
}

static void a_verdict_on_weights_that_are_no_longer_current_changes_nothing(void **state)
{
    (void)state;
    uint64_t first = add_model(ALICE, "m", KIB, 1);
    nnt_stored_run run = {.owner = ALICE, .model = "m", .background = true};
    OK(nnt_store_run_add(store, &run, &err));
    uint64_t result = commit_step(run.id, 1, KIB, false);
    uint64_t other = add_run("m", NULL);
    uint64_t newer = commit_step(other, 2, KIB, false);
    end_run(other, NNT_STORED_RUN_DONE);

    nnt_stored_verdict verdict = {true, "better", {.checkpoint = result}, {.checkpoint = first}};
    assert_fails(nnt_store_run_conclude(store, ALICE, run.id, &verdict, NULL, &err), ESTALE,
                 "changed");
    assert_int_equal(current_checkpoint("m"), newer);
    assert_int_equal(get_run(run.id).verdict.previous.checkpoint, 0);

    verdict.previous.checkpoint = newer;
    OK(nnt_store_run_conclude(store, ALICE, run.id, &verdict, NULL, &err));
    reopen_store();
    assert_int_equal(current_checkpoint("m"), result);
    assert_int_equal(get_run(run.id).state, NNT_STORED_RUN_DONE);
    assert_string_equal(get_run(run.id).verdict.reason, "better");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(an_unfinished_run_is_found_after_a_restart),
        STORE_TEST(a_queued_run_starts_from_what_is_current_when_its_turn_comes),
        STORE_TEST(epochs_are_replaced_and_read_in_pages),
        STORE_TEST(old_epochs_are_thinned_but_for_the_first_and_the_best),
        STORE_TEST(only_a_run_that_is_done_moves_the_current_checkpoint),
        STORE_TEST(a_verdict_on_weights_that_are_no_longer_current_changes_nothing),
        STORE_TEST(what_a_run_needs_cannot_be_removed),
        STORE_TEST(a_starting_checkpoint_lasts_until_the_run_has_its_own),
        STORE_TEST(each_unfinished_run_keeps_its_last_two_and_those_requested),
        STORE_TEST(a_model_keeps_a_few_results_and_a_few_stopped_runs),
        STORE_TEST(the_history_of_runs_is_bounded),
        STORE_TEST(frequent_checkpoints_do_not_fill_the_disk),
        STORE_TEST(a_discarded_run_leaves_nothing_but_a_used_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
