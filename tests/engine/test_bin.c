/* The bytes of .bin files. */
#include "tests/engine/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include "engine/formats/bin.h"

#define INPUT "[in] type=input input_shape=2 "
#define DENSE " type=fully_connected unit=2 "

/* 6 frozen values, 4 statistics and 4 + 6 trained values. */
#define MIXED INPUT "[a]" DENSE "trainable=false [n] type=batch_normalization [b]" DENSE
#define ADAM "[model] epochs=5 [optimizer] type=adam "

typedef struct {
    unsigned char bytes[512];
    size_t size_bytes;
} file;

static void append(file *f, const void *data, size_t size_bytes)
{
    assert_true(f->size_bytes + size_bytes <= sizeof f->bytes);
    memcpy(f->bytes + f->size_bytes, data, size_bytes);
    f->size_bytes += size_bytes;
}

static void append_counting(file *f, int first, int count)
{
    for (int i = first; i < first + count; i++)
        append(f, &(float){(float)i}, sizeof(float));
}

/* The weights count from 1 and the moments from 101. An epoch of 0 leaves the trailer out. */
static file file_of(int weights, const char *tag, int moments, uint32_t epoch)
{
    file f = {0};
    append_counting(&f, 1, weights);
    append(&f, tag, strlen(tag));
    append_counting(&f, 101, moments);
    if (epoch)
        append(&f, (uint32_t[]){epoch, 77}, 2 * sizeof(uint32_t));
    return f;
}

static int read_file(nnt_session *session, file f, nnt_bin_tail *tail, nnt_error *err)
{
    int fd = memfd_create("weights", MFD_CLOEXEC);
    assert_true(fd >= 0);
    assert_int_equal(write(fd, f.bytes, f.size_bytes), f.size_bytes);
    int rc = nnt_bin_read(session, fd, tail, err);
    close(fd);
    return rc;
}

static nnt_bin_tail load(nnt_session *session, file f)
{
    nnt_bin_tail tail;
    nnt_error err;
    assert_ok(read_file(session, f, &tail, &err), err);
    return tail;
}

static void expect_refusal(nnt_session *session, file f, const char *cause)
{
    nnt_bin_tail tail;
    nnt_error err;
    assert_int_equal(read_file(session, f, &tail, &err), -EINVAL);
    assert_contains(err.message, cause);
}

static int collect(void *context, const void *data, size_t size_bytes, nnt_error *err)
{
    (void)err;
    append(context, data, size_bytes);
    return 0;
}

static file save(const nnt_session *session, nnt_bin_tail tail)
{
    file f = {0};
    nnt_error err;
    assert_ok(nnt_bin_write(session, &tail, &(nnt_writer){collect, &f}, &err), err);
    return f;
}

static void expect_same(file got, file want)
{
    assert_int_equal(got.size_bytes, want.size_bytes);
    assert_memory_equal(got.bytes, want.bytes, want.size_bytes);
}

static float *values_of(const nnt_session *session, const char *name)
{
    const nnt_variable *variable = nnt_variables_find(&nnt_session_model(session)->variables, name);
    assert_non_null(variable);
    return nnt_arena_variable(nnt_session_machine(session)->arena, variable);
}

TEST(every_valid_size_loads_and_no_other)
{
    NNT_AUTO(nnt_model) model = harness_model(ADAM MIXED);
    NNT_AUTO(nnt_session) session = harness_session(model, true);
    assert_int_equal(load(session, file_of(20, "", 0, 0)).iteration, 0);
    assert_int_equal(load(session, file_of(20, "adam", 0, 0)).iteration, 0);
    assert_int_equal(load(session, file_of(20, "", 0, 3)).iteration, 77);
    assert_int_equal(load(session, file_of(20, "adam", 0, 3)).iteration, 77);
    assert_false(load(session, file_of(20, "adam", 0, 3)).moments);
    assert_true(load(session, file_of(20, "adam", 20, 3)).moments);

    expect_refusal(session, file_of(19, "", 0, 0), "needs 80 ");
    expect_refusal(session, file_of(21, "", 0, 0), "does not start with \"adam\"");
    expect_refusal(session, file_of(20, "adam", 19, 3), "or 92 more");
    expect_refusal(session, file_of(20, "", 20, 3), "needs 80 ");
}

TEST(moments_are_m_then_v_for_each_trained_weight)
{
    NNT_AUTO(nnt_model) model = harness_model(ADAM MIXED);
    NNT_AUTO(nnt_session) session = harness_session(model, true);
    file original = file_of(20, "adam", 20, 3);
    nnt_bin_tail tail = load(session, original);
    assert_true(*values_of(session, "n:gamma:m") == 101);
    assert_true(*values_of(session, "n:gamma:v") == 103);
    assert_true(*values_of(session, "b:weight:v") == 113);
    assert_true(*values_of(session, "b:bias:m") == 117);
    expect_same(save(session, tail), original);
    tail.moments = false;
    expect_same(save(session, tail), file_of(20, "adam", 0, 3));

    original.bytes[80 + 4 + 2 * 4 + 3] |= 0x80;
    expect_refusal(session, original, "n:gamma:v is negative");
}

TEST(adapted_weights_have_room_for_moments_unless_their_layer_is_frozen)
{
    NNT_AUTO(nnt_model)
    model =
        harness_model(ADAM INPUT "[a]" DENSE "lora_rank=1 trainable=false [b]" DENSE "lora_rank=1");
    NNT_AUTO(nnt_session) session = harness_session(model, true);
    file want = file_of(20, "adam", 20, 3);
    nnt_bin_tail tail = load(session, want);
    memset(want.bytes + 20 * sizeof(float) + 4, 0, 12 * sizeof(float));
    expect_same(save(session, tail), want);
}

TEST(shared_weights_have_no_moments)
{
    NNT_AUTO(nnt_model)
    model = harness_model(ADAM INPUT "[a]" DENSE "[b]" DENSE "[c]" DENSE "shared_from=a");
    NNT_AUTO(nnt_session) session = harness_session(model, true);
    file original = file_of(12, "adam", 12, 3);
    nnt_bin_tail tail = load(session, original);
    assert_true(*values_of(session, "b:weight") == 1 && *values_of(session, "b:weight:m") == 101);
    assert_true(*values_of(session, "a:weight") == 7 && *values_of(session, "a:weight:m") == 0);
    expect_same(save(session, tail), original);
}

TEST(another_optimizer_skips_the_moments_and_writes_no_tag)
{
    NNT_AUTO(nnt_model) model = harness_model("[model] epochs=5 [optimizer] type=sgd " MIXED);
    NNT_AUTO(nnt_session) session = harness_session(model, true);
    nnt_bin_tail tail = load(session, file_of(20, "adam", 20, 3));
    assert_false(tail.moments);
    expect_same(save(session, tail), file_of(20, "", 0, 3));
}

TEST(a_complete_run_has_one_more_than_its_epochs_in_the_trailer)
{
    NNT_AUTO(nnt_model) model = harness_model(ADAM MIXED);
    NNT_AUTO(nnt_session) session = harness_session(model, true);
    assert_int_equal(load(session, file_of(20, "adam", 0, 5)).epoch, 5);
    assert_int_equal(load(session, file_of(20, "adam", 0, 6)).epoch, 5);
    expect_same(save(session, (nnt_bin_tail){5, 77, false}), file_of(20, "adam", 0, 6));
    for (uint64_t epoch = 0; epoch < 8; epoch++)
        assert_int_equal(load(session, save(session, (nnt_bin_tail){.epoch = epoch})).epoch, epoch);
}

TEST(the_precision_keys_decide_the_size_of_each_weight)
{
    static const struct {
        const char *model;
        const char *layer;
        size_t size_bytes;
    } cases[] = {
        {"tensor_type=FP16", DENSE, 4 * 4 + 2 * 4},
        {"model_tensor_type=FP16-FP16", DENSE, 4 * 2 + 2 * 2},
        {"model_tensor_type=FP16-FP32", DENSE, 4 * 2 + 2 * 4},
        {"model_tensor_type=FP32-FP16", DENSE, 4 * 4 + 2 * 2},
        {"model_tensor_type=FP16-FP32", DENSE "packed=false", 4 * 4 + 2 * 4},
        {"model_tensor_type=FP32-FP16", DENSE "packed=false", 4 * 2 + 2 * 2},
        {"model_tensor_type=FP32-FP32", DENSE "weight_dtype=FP16", 4 * 2 + 2 * 4},
        {"model_tensor_type=FP16-FP16", DENSE "weight_dtype=FP32", 4 * 4 + 2 * 2},
        {"model_tensor_type=FP16-FP16", DENSE "distribute=true", 4 * 4 + 2 * 4},
        {"model_tensor_type=FP16-FP32", "type=conv2d filters=2 kernel_size=1,1", 2 * 2 + 2 * 2},
        {"model_tensor_type=FP16-FP32", "type=batch_normalization", 16},
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++) {
        NNT_AUTO_FREE char *text =
            nnt_format("[model] %s " INPUT "[a] %s", cases[i].model, cases[i].layer);
        NNT_AUTO(nnt_model) model = harness_model(text);
        NNT_AUTO(nnt_session) session = harness_session(model, true);
        assert_int_equal(save(session, (nnt_bin_tail){0}).size_bytes, cases[i].size_bytes + 12);
    }
}

TEST(half_weights_are_binary16_and_their_moments_float32)
{
    NNT_AUTO(nnt_model) model = harness_model(ADAM INPUT "[a]" DENSE "weight_dtype=FP16");
    NNT_AUTO(nnt_session) session = harness_session(model, true);
    file original = {0};
    append(&original, (uint16_t[]){0x3c00, 0xc100, 0x7bff, 0x0001}, 4 * sizeof(uint16_t));
    file rest = file_of(2, "adam", 12, 3);
    append(&original, rest.bytes, rest.size_bytes);
    nnt_bin_tail tail = load(session, original);
    float *weight = values_of(session, "a:weight");
    assert_true(weight[0] == 1 && weight[1] == -2.5F && weight[2] == 65504 &&
                weight[3] == 0x1p-24F);
    weight[0] += 1e-4F;
    expect_same(save(session, tail), original);

    weight[2] = 65520;
    nnt_error err;
    assert_int_equal(nnt_bin_write(session, &tail, &(nnt_writer){collect, &rest}, &err), -ERANGE);
    assert_contains(err.message, "a:weight");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_valid_size_loads_and_no_other),
        cmocka_unit_test(moments_are_m_then_v_for_each_trained_weight),
        cmocka_unit_test(adapted_weights_have_room_for_moments_unless_their_layer_is_frozen),
        cmocka_unit_test(shared_weights_have_no_moments),
        cmocka_unit_test(another_optimizer_skips_the_moments_and_writes_no_tag),
        cmocka_unit_test(a_complete_run_has_one_more_than_its_epochs_in_the_trailer),
        cmocka_unit_test(the_precision_keys_decide_the_size_of_each_weight),
        cmocka_unit_test(half_weights_are_binary16_and_their_moments_float32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
