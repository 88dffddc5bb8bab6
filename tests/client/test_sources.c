/* The readers of data, and tensors in files. */
#include <sys/stat.h>
#include <unistd.h>
#include <zip.h>
#include <zlib.h>

#include "base/dtype.h"
#include "client/lib/data/source.h"
#include "tests/client/fixture.h"

/* A string literal's bytes and their count. */
#define BYTES(literal) (literal), sizeof(literal) - 1

#define IMAGES                                                                                     \
    "\0\0\x08\x03\0\0\0\x03\0\0\0\x01\0\0\0\x02"                                                   \
    "abcdef"
#define LABELS "\0\0\x08\x01\0\0\0\x03\x07\x08\x09"

static const nnt_model_info two_in_three_out = {
    .name = "m",
    .n_inputs = 1,
    .inputs = (nnt_port_info *[]){&(nnt_port_info){"in", {3, {1, 1, 2}}}},
    .n_labels = 1,
    .labels = (nnt_port_info *[]){&(nnt_port_info){"out", {3, {1, 1, 3}}}},
};

static const char *write_npy(nnt_test_daemon *scratch, int version, const char *type,
                             const char *order, const char *shape, const void *data,
                             size_t size_bytes)
{
    const char *dictionary =
        nnt_region_format(&scratch->region, "{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n",
                          type, order, shape);
    size_t length = strlen(dictionary);
    const char start[12] = {'\x93', 'N', 'U', 'M', 'P', 'Y', (char)version, 0, (char)length};
    char *file = nnt_region_alloc(&scratch->region, 1, sizeof start + length + size_bytes);
    char *end = mempcpy(file, start, version == 1 ? 10 : 12);
    end = mempcpy(end, dictionary, length);
    end = mempcpy(end, data, size_bytes);
    return nnt_test_write(scratch, "array.npy", file, (size_t)(end - file));
}

static const char *write_gzip(nnt_test_daemon *scratch, const void *data, size_t size_bytes)
{
    const char *path = nnt_test_path(scratch, "packed.gz");
    gzFile file = gzopen(path, "wb1");
    assert_int_equal(gzfwrite(data, 1, size_bytes, file), size_bytes);
    assert_int_equal(gzclose(file), Z_OK);
    return path;
}

static nnt_source *open_source(const char *name, nnt_source_options options)
{
    nnt_error err;
    nnt_source *source = NULL;
    assert_ok(nnt_source_open(name, &options, &source, &err), err);
    assert_non_null(source);
    return source;
}

static void assert_source_refused(const char *name, nnt_source_options options, const char *part)
{
    nnt_error err;
    nnt_source *source;
    assert_refused(nnt_source_open(name, &options, &source, &err), err, part);
}

static void assert_load_refused(const char *path, const char *part)
{
    nnt_error err;
    nnt_tensor tensor;
    assert_refused(nnt_tensor_load(path, NULL, &tensor, &err), err, part);
    assert_contains(err.message, path);
}

static void idx_images_are_paired_with_their_labels_gzipped_or_not(void **state)
{
    const char *paths[] = {nnt_test_write(*state, "images", BYTES(IMAGES)),
                           write_gzip(*state, BYTES(IMAGES))};
    const char *labels = nnt_test_write(*state, "labels", BYTES(LABELS));
    for (size_t i = 0; i < NNT_COUNT(paths); i++) {
        NNT_AUTO(nnt_source) source = open_source(paths[i], (nnt_source_options){.labels = labels});
        assert_int_equal(source->samples, 3);
        assert_int_equal(source->fields[0].shape.rank, 2);
        assert_close(source->fields[0].scale, 1 / 255.0, 1e-9);
        assert_true(source->fields[1].is_label && source->fields[1].scale == 1);

        char records[9];
        assert_int_equal(nnt_source_read(source, 1, records, NULL), 0);
        assert_int_equal(nnt_source_read(source, 2, records + 3, NULL), 0);
        assert_memory_equal(records, "ab\7cd\10ef\11", sizeof records);
    }
    NNT_AUTO(nnt_source)
    scaled = open_source(paths[0], (nnt_source_options){.labels = labels, .scale = 2});
    assert_true(scaled->fields[0].scale == 2 && scaled->fields[1].scale == 1);
}

static void labels_must_be_as_many_as_samples(void **state)
{
    const char *labels = nnt_test_write(*state, "labels", BYTES("\0\0\x08\x01\0\0\0\x02\1\2"));
    assert_source_refused(nnt_test_write(*state, "images", BYTES(IMAGES)),
                          (nnt_source_options){.labels = labels}, "labels has 2 labels");
}

static void every_npy_type_and_version_gives_its_value(void **state)
{
    static const struct {
        const char *type;
        const char *bytes;
        size_t size_bytes;
        nnt_dtype stored;
        float scaled;
    } cases[] = {
        {"'|b1'", BYTES("\1"), NNT_UINT8, 1},
        {"'|u1'", BYTES("\x33"), NNT_UINT8, 0.2F},
        {"'|i1'", BYTES("\xFE"), NNT_INT32, -2},
        {"'<u2'", BYTES("\xFE\xFF"), NNT_INT32, 65534},
        {"'>i2'", BYTES("\xFF\xFE"), NNT_INT32, -2},
        {"'>u4'", BYTES("\0\0\1\2"), NNT_INT32, 258},
        {"'<i4'", BYTES("\xFE\xFF\xFF\xFF"), NNT_INT32, -2},
        {"'<u8'", BYTES("\2\1\0\0\0\0\0\0"), NNT_INT32, 258},
        {"'>i8'", BYTES("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFE"), NNT_INT32, -2},
        {"'<f2'", BYTES("\0\xBE"), NNT_FLOAT32, -1.5F},
        {"'>f2'", BYTES("\2\0"), NNT_FLOAT32, 0x1p-15F},
        {"'>f4'", BYTES("\x3F\xC0\0\0"), NNT_FLOAT32, 1.5F},
        {"\"<f8\"", BYTES("\0\0\0\0\0\0\xF8\x3F"), NNT_FLOAT32, 1.5F},
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++) {
        const char *path = write_npy(*state, 1 + (int)(i % 3), cases[i].type, "False", "(1,)",
                                     cases[i].bytes, cases[i].size_bytes);
        nnt_error err;
        nnt_tensor tensor;
        assert_ok(nnt_tensor_load(path, NULL, &tensor, &err), err);
        assert_int_equal(tensor.dtype, cases[i].stored);
        float value;
        nnt_dtype_to_float(tensor.dtype, tensor.data, 1, tensor.scale, &value);
        assert_close(value, cases[i].scaled, 1e-7);
        nnt_tensor_clear(&tensor);
    }
}

static void assert_counts_up(const char *path, size_t values)
{
    nnt_error err;
    nnt_tensor tensor;
    assert_ok(nnt_tensor_load(path, NULL, &tensor, &err), err);
    assert_int_equal(nnt_shape_count(&tensor.shape), values);
    size_t right = 0;
    for (size_t i = 0; i < values; i++)
        right += ((const int32_t *)tensor.data)[i] == (int32_t)i;
    assert_int_equal(right, values);
    nnt_tensor_clear(&tensor);
}

static void fortran_order_is_transposed_across_blocks(void **state)
{
    nnt_test_daemon *scratch = *state;
    const size_t samples = 180000;
    int64_t *values = nnt_region_alloc(&scratch->region, samples * 6, sizeof *values);
    for (size_t i = 0; i < samples * 6; i++)
        values[i / 6 + samples * (i / 3 % 2 + 2 * (i % 3))] = (int64_t)i;
    const char *path = write_npy(scratch, 1, "'<i8'", "True", "(180000, 2, 3)", values,
                                 samples * 6 * sizeof *values);
    assert_counts_up(path, samples * 6);

    size_t size_bytes;
    const void *file = nnt_test_read(scratch, path, &size_bytes);
    assert_counts_up(write_gzip(scratch, file, size_bytes), samples * 6);
}

static void bad_npy_files_are_refused_with_the_cause(void **state)
{
    static const char *const cases[][4] = {
        {"'<c8'", "False", "(1,)", "has dtype '<c8'"},
        {"[('a', '<i8')]", "False", "(1,)", "structured array"},
        {"'<i8'", "False", "(1,)", "sample 0 has a value too large for int32"},
        {"'<f4'", "False", "(3,)", "truncated: it has 8 bytes of data, and its header promises 12"},
        {"'<f4'", "False", "(1,)", "too long"},
        {"'<f4'", "False", "(0, 2)", "holds no samples"},
        {"'<f8'", "False", "()", "holds no samples"},
        {"'<f4'", "False", "(2, 0)", "is empty"},
        {"'<f4'", "False", "(-2,)", "no valid shape"},
        {"'<f4'", "0", "(2,)", "no valid fortran_order"},
        {"'<f4'", "False", "(2, 1, 1, 1, 1, 1, 1)", "limit of 6 axes"},
        {"'<f4'", "False", "(1, 4294967296, 4294967296)", "over the limit"},
        {"'<f4'", "False", "(99999999999999999999999, 2)", "impossibly large"},
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++)
        assert_load_refused(
            write_npy(*state, 1, cases[i][0], cases[i][1], cases[i][2], BYTES("12345678")),
            cases[i][3]);
    assert_load_refused(write_npy(*state, 4, "'<f4'", "False", "(1,)", BYTES("1234")), "version 4");
    assert_load_refused(nnt_test_write_text(*state, "table.csv", "1,2,3\n"), "is not an IDX");
}

static void a_file_cut_anywhere_is_called_truncated(void **state)
{
    size_t packed_bytes;
    const char *packed = nnt_test_read(*state, write_gzip(*state, BYTES(IMAGES)), &packed_bytes);
    for (size_t kept = 1; kept < packed_bytes; kept++)
        assert_load_refused(nnt_test_write(*state, "cut.gz", packed, kept), "truncated");
    for (size_t kept = 1; kept < sizeof IMAGES - 1; kept++) {
        assert_load_refused(nnt_test_write(*state, "cut", IMAGES, kept), "truncated");
        assert_load_refused(write_gzip(*state, IMAGES, kept), "truncated");
    }
    assert_load_refused(write_gzip(*state, BYTES(IMAGES "g")), "too long");
    assert_load_refused(write_gzip(*state, BYTES("\0\0\x08\x02\x7f\0\0\0\0\x10\0\0")),
                        "cannot hold");
}

/* zlib unpacks a large read straight into the caller's buffer, which is another path through it. */
static void a_large_gzip_file_needs_its_whole_trailer(void **state)
{
    static const char array[8 + 200000] = "\0\0\x08\x01\0\x03\x0d\x40";
    size_t size_bytes;
    const char *path = write_gzip(*state, array, sizeof array);
    const char *packed = nnt_test_read(*state, path, &size_bytes);
    for (size_t missing = 1; missing <= 16; missing++)
        assert_load_refused(nnt_test_write(*state, "cut.gz", packed, size_bytes - missing),
                            "truncated");
    nnt_error err;
    nnt_tensor whole;
    assert_ok(nnt_tensor_load(path, NULL, &whole, &err), err);
    nnt_tensor_clear(&whole);
}

static void a_wrong_gzip_checksum_is_noticed(void **state)
{
    size_t size_bytes;
    char *packed = (char *)nnt_test_read(*state, write_gzip(*state, BYTES(IMAGES)), &size_bytes);
    packed[size_bytes - 6] ^= 1;
    assert_load_refused(nnt_test_write(*state, "bad.gz", packed, size_bytes), "is damaged");
}

static void raw_records_are_cut_by_the_models_shapes(void **state)
{
    /* It starts as a gzip file would. */
    const char data[41] = "\x1F\x8B\x08 and any other bytes at all, to forty";
    nnt_source_options options = {.model = &two_in_three_out};
    const char *path = nnt_test_write(*state, "train.DAT", data, 40);
    NNT_AUTO(nnt_source) source = open_source(path, options);
    assert_int_equal(source->samples, 2);
    assert_true(!source->fields[0].is_label && source->fields[1].is_label);
    char records[40];
    assert_int_equal(nnt_source_read(source, 2, records, NULL), 0);
    assert_memory_equal(records, data, sizeof records);

    assert_source_refused(path, (nnt_source_options){0}, "name a model");
    assert_source_refused(path, (nnt_source_options){.model = options.model, .labels = path},
                          "has labels of its own");
    assert_source_refused(nnt_test_write(*state, "odd.dat", data, 27), options,
                          "records of 20 bytes, and 7 bytes are left over");
}

static void random_samples_follow_their_seed(void **state)
{
    (void)state;
    float records[3][50][5];
    for (size_t i = 0; i < 3; i++) {
        nnt_source_options options = {.model = &two_in_three_out, .seed = i / 2, .has_seed = true};
        NNT_AUTO(nnt_source) source = open_source("random:50", options);
        assert_int_equal(nnt_source_read(source, 50, records[i], NULL), 0);
    }
    assert_memory_equal(records[0], records[1], sizeof records[0]);
    assert_memory_not_equal(records[0], records[2], sizeof records[0]);
    for (size_t i = 0; i < 50; i++) {
        const float *record = records[0][i];
        assert_true(record[0] >= 0 && record[0] < 1);
        assert_true(record[2] + record[3] + record[4] == 1);
    }
    assert_source_refused("random:0", (nnt_source_options){0}, "expected random:N");
}

static void a_saved_tensor_loads_again_and_keeps_the_files_mode(void **state)
{
    const float values[] = {1, 2, 3, 4, 5, 6};
    nnt_tensor tensor = {.data = values, .dtype = NNT_FLOAT32, .shape = {2, {3, 2}}};
    const char *path = nnt_test_write_text(*state, "saved.npy", "older");
    const char *link = nnt_test_path(*state, "link.npy");
    assert_int_equal(symlink(path, link), 0);
    nnt_error err;
    assert_ok(nnt_tensor_save(link, &tensor, &err), err);

    struct stat about;
    assert_int_equal(stat(path, &about), 0);
    assert_int_equal(about.st_mode & ACCESSPERMS, 0600);
    assert_int_equal(about.st_size, 128 + sizeof values);
    assert_memory_equal(
        nnt_test_read(*state, path, NULL),
        "\x93NUMPY\1\0v\0{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }", 69);

    assert_ok(nnt_tensor_load(path, NNT_OPTIONS("limit=2", "scale=0.5"), &tensor, &err), err);
    assert_true(tensor.shape.dims[0] == 2 && tensor.shape.dims[1] == 2 && tensor.scale == 0.5F);
    assert_memory_equal(tensor.data, values, 4 * sizeof(float));
    nnt_tensor_clear(&tensor);
    assert_refused(nnt_tensor_save(path, &tensor, &err), err, "is not a type");
}

TEST(bad_options_are_explained)
{
    static const char *const cases[][2] = {
        {"limt=2", "unknown option \"limt\"; did you mean \"limit\"?"},
        {"limit=-1", "limit is \"-1\", expected a whole number above 0"},
        {"scale=0", "expected a number other than 0"},
        {"limit", "is not of the form key=value"},
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++) {
        nnt_error err;
        nnt_tensor tensor;
        assert_refused(nnt_tensor_load("", NNT_OPTIONS(cases[i][0]), &tensor, &err), err,
                       cases[i][1]);
    }
}

/* Array number n holds two samples in Fortran order: (n, n + 20) and (n + 10, n + 30). */
static const char *write_npz(nnt_test_daemon *scratch, int method, const char *const *members)
{
    const char *path = nnt_test_path(scratch, "arrays.NPZ");
    zip_t *archive = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    for (char n = 0; *members; members++, n++) {
        const char values[] = {n, (char)(n + 10), (char)(n + 20), (char)(n + 30)};
        size_t size_bytes;
        const void *bytes = nnt_test_read(
            scratch, write_npy(scratch, 1, "'|u1'", "True", "(2, 2)", values, sizeof values),
            &size_bytes);
        zip_int64_t index =
            zip_file_add(archive, *members, zip_source_buffer(archive, bytes, size_bytes, 0), 0);
        assert_int_equal(zip_set_file_compression(archive, (zip_uint64_t)index, method, 1), 0);
    }
    assert_int_equal(zip_close(archive), 0);
    return path;
}

static void the_names_in_an_npz_file_tell_inputs_from_labels(void **state)
{
    const struct {
        nnt_options members;
        const nnt_model_info *model;
        uint8_t input, label;
        const char *split;
    } cases[] = {
        {NNT_OPTIONS("arr_0.npy", "arr_1.npy"), NULL, 0, 1, ""},
        {NNT_OPTIONS("x_train.npy", "y_train.npy", "X_test.npy", "y_test.npy"), NULL, 2, 3,
         ":test"},
        {NNT_OPTIONS("val_labels.npy", "val_images.npy", "valid_x.npy"), NULL, 1, 0, ":val"},
        {NNT_OPTIONS("x.npy", "y.npy"), NULL, 0, 1, ""},
        {NNT_OPTIONS("Y.npy", "ids.npy", "notes.txt", "X.npy"), NULL, 3, 0, ""},
        {NNT_OPTIONS("labels.npy", "images.npy"), NULL, 1, 0, ""},
        {NNT_OPTIONS("x.npy", "out.npy", "in.npy"), &two_in_three_out, 2, 1, ""},
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++) {
        const char *path =
            write_npz(*state, i % 2 ? ZIP_CM_DEFLATE : ZIP_CM_STORE, cases[i].members);
        NNT_AUTO_FREE char *name = nnt_format("%s%s", path, cases[i].split);
        NNT_AUTO(nnt_source)
        source = open_source(name, (nnt_source_options){.model = cases[i].model});
        assert_int_equal(source->n_fields, 2);
        assert_true(source->fields[1].is_label && source->fields[1].scale == 1);
        uint8_t x = cases[i].input;
        uint8_t y = cases[i].label;
        const uint8_t wanted[] = {x, x + 20, y, y + 20, x + 10, x + 30, y + 10, y + 30};
        uint8_t records[sizeof wanted];
        nnt_error err;
        assert_ok(nnt_source_read(source, 2, records, &err), err);
        assert_memory_equal(records, wanted, sizeof wanted);
    }
}

static void an_ambiguous_or_cut_npz_file_is_refused(void **state)
{
    const char *path = write_npz(*state, 0, NNT_OPTIONS("x_train.npy", "y_train.npy"));
    assert_source_refused(path, (nnt_source_options){0},
                          "holds x_train, y_train; expected x and y");
    assert_source_refused(path, (nnt_source_options){0}, "as in FILE.npz:train");
    NNT_AUTO_FREE char *absent = nnt_format("%s:test", path);
    assert_source_refused(absent, (nnt_source_options){0}, "has no split \"test\"");
    assert_int_equal(truncate(path, 200), 0);
    assert_source_refused(path, (nnt_source_options){0}, "truncated");
}

static void a_wrong_zip_checksum_is_noticed(void **state)
{
    const char *path = write_npz(*state, ZIP_CM_STORE, NNT_OPTIONS("x.npy"));
    size_t size_bytes;
    char *bytes = (char *)nnt_test_read(*state, path, &size_bytes);
    char *values = memmem(bytes, size_bytes, BYTES("\0\x0A\x14\x1E"));
    assert_non_null(values);
    values[0] = 1;
    nnt_test_write(*state, path, bytes, size_bytes);

    NNT_AUTO(nnt_source) source = open_source(path, (nnt_source_options){0});
    char records[4];
    nnt_error err;
    assert_refused(nnt_source_read(source, 2, records, &err), err, "corrupt");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idx_images_are_paired_with_their_labels_gzipped_or_not),
        cmocka_unit_test(labels_must_be_as_many_as_samples),
        cmocka_unit_test(every_npy_type_and_version_gives_its_value),
        cmocka_unit_test(fortran_order_is_transposed_across_blocks),
        cmocka_unit_test(bad_npy_files_are_refused_with_the_cause),
        cmocka_unit_test(a_file_cut_anywhere_is_called_truncated),
        cmocka_unit_test(a_large_gzip_file_needs_its_whole_trailer),
        cmocka_unit_test(a_wrong_gzip_checksum_is_noticed),
        cmocka_unit_test(the_names_in_an_npz_file_tell_inputs_from_labels),
        cmocka_unit_test(an_ambiguous_or_cut_npz_file_is_refused),
        cmocka_unit_test(a_wrong_zip_checksum_is_noticed),
        cmocka_unit_test(raw_records_are_cut_by_the_models_shapes),
        cmocka_unit_test(random_samples_follow_their_seed),
        cmocka_unit_test(a_saved_tensor_loads_again_and_keeps_the_files_mode),
        cmocka_unit_test(bad_options_are_explained),
    };
    return cmocka_run_group_tests(tests, scratch_setup, nnt_test_daemon_teardown);
}
