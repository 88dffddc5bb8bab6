/* One real user tries every request on what another has. Each reply must be, byte for byte, the one
 * that he got before she had anything. */
#include <sys/socket.h>

#include "tests/users/attempts.h"

#define MODE(name) NNT__PB__DATASET_OPEN__MODE__##name

typedef struct {
    char *bytes;
    size_t size_bytes;
} transcript;

static void assert_same(transcript before, transcript after, const char *what)
{
    bool same = before.size_bytes == after.size_bytes &&
                memcmp(before.bytes, after.bytes, after.size_bytes) == 0;
    free(before.bytes);
    free(after.bytes);
    if (!same)
        fail_msg("the replies to %s have changed", what);
}

/* One transcript for each field of Request. */
static transcript *try_everything(nnt_test_daemon *daemon, uid_t user)
{
    const ProtobufCMessageDescriptor *type = &nnt__pb__request__descriptor;
    transcript *all = nnt_region_alloc(&daemon->region, type->n_fields, sizeof *all);
    int fd = open_as(daemon, user);
    for (size_t i = 0; i < type->n_fields; i++) {
        FILE *file = open_memstream(&all[i].bytes, &all[i].size_bytes);
        assert_non_null(file);
        if (type->fields[i].flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            attempt(fd, &type->fields[i], file);
        fclose(file);
    }
    shutdown(fd, SHUT_RDWR);
    return all;
}

static void give_bob_his_own(nnt_test_daemon *daemon)
{
    int bob = open_as(daemon, BOB);
    add_model(bob, HIS_MODEL, 4, 1);
    add_dataset(bob, HIS_DATASET, MODE(CREATE), 20);
    shutdown(bob, SHUT_RDWR);

    int admin = open_as(daemon, ADMIN);
    add_model(admin, PUBLISHED_MODEL, 4, 2);
    wire_call(admin,
              REQUEST(MODEL_PUBLISH, PB(ModelPublish, model_publish, .model = PUBLISHED_MODEL)));
}

/* She has one of everything, in use where it can be. */
static void give_alice_everything(int fd, int trainer)
{
    assert_int_equal(wire_call(fd, REQUEST(UPLOAD_OPEN, EMPTY))->upload->id, HER_UPLOAD);
    wire_call(fd, write_request(HER_UPLOAD, 1));
    assert_int_equal(add_model(fd, HER_MODEL, 4, 1), HER_CHECKPOINT);
    add_dataset(fd, HER_DATASET, MODE(CREATE), 20);
    assert_string_equal(add_dataset(fd, "lent", MODE(TEMPORARY), 2)->name, HER_TEMPORARY);
    train_briefly(fd, HER_MODEL);
    infer(fd, HER_MODEL);

    wire_call(fd, REQUEST(MODEL_COPY,
                          PB(ModelCopy, model_copy, .from = HER_MODEL, .to = HER_BUSY_MODEL)));
    assert_int_equal(start_run(fd, HER_BUSY_MODEL, RANDOM(ENDLESS), ENDLESS), HER_RUN);

    Nnt__Pb__Train *train = PB(Train, train, .model = HER_MODEL, .data = DATASET(HER_DATASET));
    wire_call(fd, REQUEST(TUNE_ADD, PB(TuneAdd, tune_add, .name = HER_ORDER, .train = train,
                                       .has_min_samples = true, .min_samples = 1)));
    Nnt__Pb__Request *open =
        REQUEST(TRAINER_OPEN, PB(TrainerOpen, trainer_open, .model = HER_MODEL));
    assert_int_equal(call_with_memory(trainer, HER_TRAINER, open)->trainer->trainer, HER_TRAINER);
}

static transcript take_stock(int fd)
{
    Nnt__Pb__Request *requests[] = {
        REQUEST(MODEL_LIST, EMPTY),
        REQUEST(PUBLISHED_LIST, EMPTY),
        REQUEST(DATASET_LIST, EMPTY),
        REQUEST(DATASET_SHOW, NAME(HER_TEMPORARY)),
        REQUEST(TUNE_LIST, EMPTY),
        REQUEST(CHECKPOINT_LIST, NAME(HER_MODEL)),
        REQUEST(CHECKPOINT_LIST, NAME(HER_BUSY_MODEL)),
        REQUEST(RUN_LIST, PB(RunList, run_list, .model = HER_MODEL)),
    };
    transcript stock = {0};
    FILE *file = open_memstream(&stock.bytes, &stock.size_bytes);
    assert_non_null(file);
    for (size_t i = 0; i < NNT_COUNT(requests); i++)
        transcribe(wire_call(fd, requests[i]), file);
    const Nnt__Pb__Status *status = wire_status(fd);
    fwrite(&status->stored_bytes, sizeof status->stored_bytes, 1, file);
    fwrite(&status->staged_bytes, sizeof status->staged_bytes, 1, file);
    fprintf(file, "%a", infer(fd, HER_MODEL));
    fclose(file);
    return stock;
}

static void every_request_on_anothers_objects_is_refused_and_tells_nothing(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, NULL);
    give_bob_his_own(daemon);
    transcript *alone = try_everything(daemon, BOB);

    int alice = open_as(daemon, ALICE);
    int trainer = open_as(daemon, ALICE);
    give_alice_everything(alice, trainer);
    transcript stock = take_stock(alice);
    transcript *beside_her = try_everything(daemon, BOB);

    for (size_t i = 0; i < nnt__pb__request__descriptor.n_fields; i++)
        assert_same(alone[i], beside_her[i], nnt__pb__request__descriptor.fields[i].name);
    assert_same(stock, take_stock(alice), "Alice");
    assert_int_equal(show_run(alice, HER_RUN)->state, NNT__PB__RUN__STATE__RUNNING);
    assert_int_equal(show_run(alice, HER_RUN)->budget_bytes, 0);
    wire_send(trainer, REQUEST(TRAINER_CLOSE, ID(HER_TRAINER)));
    assert_int_not_equal(wire_receive(trainer)->body_case, NNT__PB__REPLY__BODY_ERROR);
}

static void an_administrator_sees_totals_but_nobodys_objects(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, NULL);
    int alice = open_as(daemon, ALICE);
    int admin = open_as(daemon, ADMIN);
    add_model(alice, HER_MODEL, 4, 1);
    infer(alice, HER_MODEL);
    assert_false(wire_status(alice)->administrator);
    assert_int_equal(wire_status(alice)->runners, 1);

    nnt_test_wait_until(wire_status(admin)->connections == 2);
    const Nnt__Pb__Status *status = wire_status(admin);
    assert_true(status->administrator);
    assert_int_equal(status->runners, 1);
    assert_int_equal(status->models, 0);
    wire_expect_refusal(admin,
                        REQUEST(MODEL_PUBLISH, PB(ModelPublish, model_publish, .model = HER_MODEL)),
                        ENOENT, "no model");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GUEST_TEST(every_request_on_anothers_objects_is_refused_and_tells_nothing),
        GUEST_TEST(an_administrator_sees_totals_but_nobodys_objects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
