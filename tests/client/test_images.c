/* The reader of images: the pixels of each form of file, and folders as people keep them. */
#include <stb/stb_image_write.h>
#include <sys/stat.h>
#include <turbojpeg.h>
#include <unistd.h>
#include <zlib.h>

#include "client/lib/data/source.h"
#include "client/lib/tensor.h"
#include "tests/client/fixture.h"
#include "tests/client/image_files.h"

#define BYTES(...) ((const uint8_t[]){__VA_ARGS__})
#define SHAPED(text) ((nnt_source_options){.reading.shape = (text), .inputs_only = true})
#define OWN_SIZE SHAPED(NULL)
#define LABELLED ((nnt_source_options){0})
#define MODEL(...)                                                                                 \
    (&(nnt_model_info){.name = "m",                                                                \
                       .n_inputs = 1,                                                              \
                       .inputs = (nnt_port_info *[]){&(nnt_port_info){"in", __VA_ARGS__}}})

enum {
    MAX_RECORD_BYTES = 4096,
    JPEG_ERROR = 2,
};

static nnt_source *open_source(const char *path, nnt_source_options options)
{
    nnt_error err;
    nnt_source *source = NULL;
    assert_ok(nnt_source_open(path, &options, &source, &err), err);
    assert_non_null(source);
    assert_true(source->record_bytes <= MAX_RECORD_BYTES);
    return source;
}

static const uint8_t *next_record(nnt_source *source)
{
    static uint8_t record[MAX_RECORD_BYTES];
    nnt_error err;
    assert_ok(nnt_source_read(source, 1, record, &err), err);
    return record;
}

static void assert_near(const char *path, nnt_source_options options, const uint8_t *want,
                        size_t count, int tolerance)
{
    NNT_AUTO(nnt_source) source = open_source(path, options);
    assert_int_equal(source->record_bytes, count);
    const uint8_t *got = next_record(source);
    for (size_t i = 0; i < count; i++) {
        if (abs(got[i] - want[i]) > tolerance)
            fail_msg("%s: value %zu is %d, expected %d", path, i, got[i], want[i]);
    }
}

#define assert_roughly(path, options, tolerance, ...)                                              \
    assert_near(path, options, BYTES(__VA_ARGS__), sizeof BYTES(__VA_ARGS__), tolerance)
#define assert_pixels(path, options, ...) assert_roughly(path, options, 0, __VA_ARGS__)

/* The failure may come on opening or on reading. */
static void assert_unreadable(const char *path, nnt_source_options options, const char *part)
{
    nnt_error err;
    NNT_AUTO(nnt_source) source = NULL;
    int rc = nnt_source_open(path, &options, &source, &err);
    uint8_t record[MAX_RECORD_BYTES];
    while (rc == 0 && source->position < source->samples)
        rc = nnt_source_read(source, 1, record, &err);
    assert_refused(rc, err, part);
}

static const char *write_dot(nnt_test_daemon *scratch, const char *name, uint8_t grey)
{
    return write_png(scratch, name, (test_image){1, 1, PNG_COLOR_TYPE_GRAY, .rows = &grey});
}

static const char *write_two_colours(nnt_test_daemon *scratch, const char *name)
{
    const uint8_t *rows = BYTES(255, 0, 30, 51, 200, 30);
    return write_png(scratch, name, (test_image){2, 1, PNG_COLOR_TYPE_RGB, .rows = rows});
}

static void write_stray(nnt_test_daemon *scratch, const char *name, const char *text)
{
    place_file(scratch, name);
    nnt_test_write_text(scratch, name, text);
}

static const uint8_t *noise(void)
{
    static uint8_t values[32 * 32 * 3];
    for (size_t i = 0; i < sizeof values; i++)
        values[i] = (uint8_t)(i * i * 2654435761U >> 13);
    return values;
}

static void overwrite(const char *path, long offset, const void *bytes, size_t size_bytes)
{
    FILE *file = fopen(path, "r+b");
    assert_non_null(file);
    assert_int_equal(fseek(file, offset, SEEK_SET), 0);
    assert_int_equal(fwrite(bytes, 1, size_bytes, file), size_bytes);
    assert_int_equal(fclose(file), 0);
}

static void cut_to_percent(const char *path, int percent)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(truncate(path, status.st_size * percent / 100), 0);
}

static void every_kind_of_png_gives_its_values(void **state)
{
    test_image image = {2, 1, PNG_COLOR_TYPE_GRAY, .rows = BYTES(7, 200)};
    assert_pixels(write_png(*state, "grey.png", image), OWN_SIZE, 7, 200);
    image.bits = 1;
    image.rows = BYTES(0x40);
    assert_pixels(write_png(*state, "bits.png", image), OWN_SIZE, 0, 255);
    image.bits = 16;
    image.rows = BYTES(0x80, 0x80, 0x01, 0xff);
    assert_pixels(write_png(*state, "deep.png", image), OWN_SIZE, 128, 2);

    image = (test_image){2, 1, PNG_COLOR_TYPE_GRAY_ALPHA, .rows = BYTES(9, 255, 0, 51)};
    assert_pixels(write_png(*state, "veiled.png", image), SHAPED("1:1:2"), 9, 204);
    image = (test_image){2, 1, PNG_COLOR_TYPE_PALETTE, .rows = BYTES(0x10), .bits = 4};
    image.palette = (png_color[]){{1, 2, 3}, {4, 5, 6}};
    image.palette_alphas = BYTES(0, 255);
    image.n_palette = 2;
    assert_pixels(write_png(*state, "palette.png", image), OWN_SIZE, 4, 255, 5, 255, 6, 255);

    image = (test_image){32, 31, PNG_COLOR_TYPE_RGB, .rows = noise(), .is_interlaced = true};
    const char *interlaced = write_png(*state, "interlaced.JPG", image);
    assert_near(interlaced, SHAPED("31:32:3"), noise(), (size_t)31 * 32 * 3, 0);
}

static void every_kind_of_jpeg_gives_its_values(void **state)
{
    test_image image = {1, 1, TJPF_GRAY, .rows = BYTES(77)};
    assert_roughly(write_jpeg(*state, "grey.jpg", image), OWN_SIZE, JPEG_ERROR, 77);
    image = (test_image){1, 1, TJPF_RGB, .rows = BYTES(200, 100, 50)};
    assert_roughly(write_jpeg(*state, "no-extension", image), OWN_SIZE, JPEG_ERROR, 200, 100, 50);
    image.is_interlaced = true;
    assert_roughly(write_jpeg(*state, "steps.JPEG", image), OWN_SIZE, JPEG_ERROR, 200, 100, 50);
    image = (test_image){1, 1, TJPF_CMYK, .rows = BYTES(250, 100, 0, 204)};
    assert_roughly(write_jpeg(*state, "inks.jpg", image), OWN_SIZE, JPEG_ERROR, 200, 80, 0);
}

static void transparency_is_over_white_unless_there_are_four_channels(void **state)
{
    const uint8_t *rows = BYTES(10, 20, 30, 255, 0, 255, 5, 51);
    const char *bmp = place_file(*state, "a.BMP");
    assert_true(stbi_write_bmp(bmp, 1, 2, 4, rows));
    const char *paths[] = {
        bmp, write_png(*state, "a.png", (test_image){1, 2, PNG_COLOR_TYPE_RGBA, .rows = rows})};
    for (size_t i = 0; i < NNT_COUNT(paths); i++) {
        assert_pixels(paths[i], OWN_SIZE, 10, 204, 20, 255, 30, 205);
        assert_pixels(paths[i], SHAPED("4:2:1"), 10, 0, 20, 255, 30, 5, 255, 51);
    }
}

static void channels_are_merged_or_repeated(void **state)
{
    assert_pixels(write_two_colours(*state, "a.png"), SHAPED("1:1:2"), 80, 136);
    assert_pixels(write_dot(*state, "b.png", 9), SHAPED("3:1:1"), 9, 9, 9);
    assert_pixels(write_dot(*state, "b.png", 9), SHAPED("4x1x1"), 9, 9, 9, 255);
}

static void all_eight_orientations_come_upright(void **state)
{
    static const uint8_t stored[][6] = {
        [1] = {10, 20, 30, 40, 50, 60}, [2] = {30, 20, 10, 60, 50, 40},
        [3] = {60, 50, 40, 30, 20, 10}, [4] = {40, 50, 60, 10, 20, 30},
        [5] = {10, 40, 20, 50, 30, 60}, [6] = {30, 60, 20, 50, 10, 40},
        [7] = {60, 30, 50, 20, 40, 10}, [8] = {40, 10, 50, 20, 60, 30},
    };
    nnt_source_options cropped = SHAPED("1:2:2");
    cropped.reading.resize = "crop";
    for (int number = 1; number <= 8; number++) {
        test_image image = {number < 5 ? 3 : 2, number < 5 ? 2 : 3, TJPF_GRAY,
                            .rows = stored[number], .orientation = number};
        assert_near(write_jpeg(*state, "a.jpg", image), OWN_SIZE, stored[1], 6, JPEG_ERROR);
        image.type = PNG_COLOR_TYPE_GRAY;
        const char *png = write_png(*state, "a.png", image);
        assert_near(png, SHAPED("1:2:3"), stored[1], 6, 0);
        assert_pixels(png, cropped, 10, 20, 40, 50);
    }
}

static void shrinking_averages_and_cropping_keeps_the_middle(void **state)
{
    enum {
        WIDTH = 1041,
        HEIGHT = 520
    };
    /* Fine stripes, between margins that are black. */
    static uint8_t rows[HEIGHT][WIDTH];
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 250; x < WIDTH - 250; x++)
            rows[y][x] = x % 2 ? 200 : 0;
    }
    const char *paths[] = {
        write_png(*state, "a.png", (test_image){WIDTH, HEIGHT, PNG_COLOR_TYPE_GRAY, .rows = rows}),
        write_jpeg(*state, "a.jpg", (test_image){WIDTH, HEIGHT, TJPF_GRAY, .rows = rows}),
    };
    nnt_source_options cropped = SHAPED("1:4:4");
    uint8_t even[16];
    memset(even, 100, sizeof even);
    cropped.reading.resize = "crop";
    for (size_t i = 0; i < NNT_COUNT(paths); i++) {
        assert_roughly(paths[i], SHAPED("1:1:5"), 10, 0, 80, 100, 80, 0);
        assert_near(paths[i], cropped, even, sizeof even, JPEG_ERROR);
    }
}

static void any_size_becomes_any_other(void **state)
{
    uint8_t flat[100];
    memset(flat, 90, sizeof flat);
    for (int width = 1; width <= 100; width++) {
        test_image image = {width, 1, PNG_COLOR_TYPE_GRAY, .rows = flat};
        assert_near(write_png(*state, "a.png", image), SHAPED("1:3:28"), flat, 84, 0);
    }
}

static void the_model_gives_size_and_layout(void **state)
{
    const char *path = write_two_colours(*state, "a.png");
    nnt_source_options options = {.model = MODEL({3, {3, 1, 2}}), .inputs_only = true};
    assert_pixels(path, options, 255, 51, 0, 200, 30, 30);
    options.model = MODEL({3, {2, 2, 3}});
    assert_pixels(path, options, 255, 0, 30, 51, 200, 30, 255, 0, 30, 51, 200, 30);
    options.reading.shape = "3:2:2";
    assert_pixels(path, options, 255, 0, 30, 51, 200, 30, 255, 0, 30, 51, 200, 30);

    options.model = MODEL({3, {1, 1, 12}});
    NNT_AUTO(nnt_source) flat = open_source(path, options);
    assert_string_equal(nnt_shape_format(&flat->fields[0].shape).text,
                        nnt_shape_format(&options.model->inputs[0]->shape).text);
    options.reading.shape = NULL;
    assert_unreadable(path, options, "takes 12 values in a row");
    options.model = MODEL({3, {1, 1, 2}});
    assert_pixels(path, options, 80, 136);
    options.model = MODEL({3, {5, 6, 7}});
    assert_unreadable(path, options, "not an image");
}

static void assert_next(nnt_source *source, uint8_t grey, int32_t label, const char *name)
{
    const uint8_t *record = next_record(source);
    assert_int_equal(record[0], grey);
    assert_memory_equal(record + source->record_bytes - sizeof label, &label, sizeof label);
    assert_contains(source->origin(source, source->position - 1), name);
}

static void folders_are_classes_and_strays_are_passed_over(void **state)
{
    write_dot(*state, "pets/dog/1.png", 4);
    write_dot(*state, "pets/cat/10.PNG", 2);
    write_dot(*state, "pets/cat/9.png", 1);
    write_dot(*state, "pets/cat/old/1.png", 3);
    write_dot(*state, "elsewhere/1.png", 5);
    write_two_colours(*state, "pets/cover.png");
    write_dot(*state, "pets/.thumbnails/1.png", 0);
    write_dot(*state, "pets/__MACOSX/cat/1.png", 0);
    const char *strays[] = {"pets/.DS_Store", "pets/cat/Thumbs.db", "pets/cat/._9.png",
                            "pets/dog/desktop.ini", "pets/empty/notes.txt"};
    for (size_t i = 0; i < NNT_COUNT(strays); i++)
        write_stray(*state, strays[i], "BMW is not the start of a bitmap");
    assert_int_equal(mkfifo(place_file(*state, "pets/dog/pipe"), 0600), 0);
    assert_int_equal(symlink("../elsewhere", place_file(*state, "pets/fox")), 0);
    assert_int_equal(symlink(".", place_file(*state, "pets/cat/here")), 0);
    assert_int_equal(symlink("../..", place_file(*state, "pets/cat/above")), 0);

    NNT_AUTO(nnt_source) source = open_source(nnt_test_path(*state, "pets/"), LABELLED);
    assert_int_equal(source->samples, 5);
    assert_int_equal(source->preprocessing->n_classes, 3);
    assert_string_equal(source->preprocessing->classes[2], "fox");
    assert_next(source, 1, 0, "pets/cat/9.png");
    assert_next(source, 2, 0, "pets/cat/10.PNG");
    assert_next(source, 3, 0, "pets/cat/old/1.png");
    assert_next(source, 4, 1, "pets/dog/1.png");
    assert_next(source, 5, 2, "pets/fox/1.png");

    NNT_AUTO(nnt_source) inputs = open_source(nnt_test_path(*state, "pets"), SHAPED("1:1:1"));
    assert_int_equal(inputs->samples, 6);
    assert_int_equal(inputs->n_fields, 1);
}

static void other_layouts_get_advice(void **state)
{
    write_dot(*state, "zip/set/train/cat/1.png", 0);
    write_dot(*state, "zip/set/val/cat/1.png", 0);
    write_stray(*state, "none/notes.txt", "");
    assert_unreadable(nnt_test_path(*state, "zip"), LABELLED, "sub-folder \"set\"");
    assert_unreadable(nnt_test_path(*state, "zip/set"), LABELLED, "sub-folder \"train\"");
    assert_unreadable(nnt_test_path(*state, "zip/set/val/cat"), LABELLED, "has no classes");
    assert_unreadable(nnt_test_path(*state, "none"), LABELLED, "no JPEG, PNG or BMP");
    write_dot(*state, "zip/set/val/2.png", 0);
    assert_unreadable(nnt_test_path(*state, "zip/set/val"), LABELLED, "outside its sub-folders");

    write_dot(*state, "vehicles/train/steam/1.png", 0);
    write_dot(*state, "vehicles/bus/1.png", 0);
    NNT_AUTO(nnt_source) source = open_source(nnt_test_path(*state, "vehicles"), LABELLED);
    assert_int_equal(source->preprocessing->n_classes, 2);
    write_two_colours(*state, "vehicles/bus/2.png");
    assert_unreadable(nnt_test_path(*state, "vehicles"), LABELLED, "2.png has 2x1 pixels");
}

static void a_folder_that_changes_while_it_is_read_is_an_error(void **state)
{
    write_dot(*state, "set/a/1.png", 0);
    NNT_AUTO(nnt_source) source = open_source(nnt_test_path(*state, "set"), LABELLED);
    write_dot(*state, "set/a/0.png", 0);
    nnt_error err;
    uint8_t record[MAX_RECORD_BYTES];
    assert_refused(nnt_source_read(source, 1, record, &err), err, "changed while it was read");
}

static void a_truncated_image_is_named(void **state)
{
    for (int percent = 0; percent < 100; percent += 7) {
        const char *bmp = place_file(*state, "a.bmp");
        assert_true(stbi_write_bmp(bmp, 32, 32, 3, noise()));
        test_image jpeg = {32, 32, TJPF_RGB, .rows = noise(), .is_interlaced = percent % 2};
        test_image png = {32, 32, PNG_COLOR_TYPE_RGB, .rows = noise()};
        const char *paths[] = {bmp, write_jpeg(*state, "a.jpg", jpeg),
                               write_png(*state, "a.png", png)};
        for (size_t i = 0; i < NNT_COUNT(paths); i++) {
            cut_to_percent(paths[i], percent);
            assert_unreadable(paths[i], SHAPED("3:4:4"), paths[i]);
            assert_unreadable(paths[i], SHAPED("3:4:4"), "damaged");
        }
    }
}

static void a_compressed_bmp_is_refused_with_the_remedy(void **state)
{
    const long compression_offset = 30;
    const char *path = place_file(*state, "a.bmp");
    assert_true(stbi_write_bmp(path, 32, 32, 3, noise()));
    for (uint8_t kind = 1; kind <= 2; kind++) {
        overwrite(path, compression_offset, &kind, 1);
        assert_unreadable(path, SHAPED("3:4:4"), "RLE compression, which cannot be read; save it");
    }
}

static void a_harmless_flaw_is_accepted_but_hides_no_truncation(void **state)
{
    const long jfif_version_offset = 11;
    const char *path =
        write_jpeg(*state, "a.jpg", (test_image){32, 32, TJPF_GRAY, .rows = noise()});
    overwrite(path, jfif_version_offset, BYTES(3), 1);
    assert_near(path, OWN_SIZE, noise(), (size_t)32 * 32, JPEG_ERROR);
    cut_to_percent(path, 80);
    assert_unreadable(path, OWN_SIZE, "ends too early");
}

static void other_photo_formats_are_named(void **state)
{
    static const char *const heads[][2] = {
        {"....ftypheic....", "b/photo is in HEIC format"},
        {"RIFF....WEBPVP8 ", "b/photo is in WebP format"},
        {"GIF89a..........", "b/photo is in GIF format"},
        {"II*\0............", "b/photo is in TIFF format"},
    };
    write_dot(*state, "set/b/1.png", 0);
    for (size_t i = 0; i < NNT_COUNT(heads); i++) {
        nnt_test_write(*state, "set/b/photo", heads[i][0], 16);
        assert_unreadable(nnt_test_path(*state, "set"), LABELLED, heads[i][1]);
    }
}

static void too_many_pixels_are_refused_from_the_header(void **state)
{
    const char *path = write_dot(*state, "a.png", 0);
    uint8_t header[] = "IHDR\0\0\x80\0\0\0\x80\0\x08\0\0\0\0";
    uint32_t sum = htobe32((uint32_t)crc32(0, header, sizeof header - 1));
    overwrite(path, 12, header, sizeof header - 1);
    overwrite(path, 12 + sizeof header - 1, &sum, sizeof sum);
    assert_unreadable(path, SHAPED("1:2:2"), "32768x32768 pixels are over the limit");
}

static void figures_are_given_or_measured(void **state)
{
    const char *path = write_two_colours(*state, "a.png");
    nnt_source_options options = {.reading.standardise = true, .inputs_only = true};
    NNT_AUTO(nnt_source) measured = open_source(path, options);
    const Nnt__Pb__Standardisation *figures = measured->preprocessing->standardisation;
    assert_int_equal(figures->n_mean, 3);
    assert_int_equal(figures->stride, 2);
    assert_close(figures->mean[0], 0.6, 1e-6);
    assert_close(figures->deviation[0], 0.4, 1e-6);
    assert_close(figures->mean[2], 30.0 / 255, 1e-6);
    assert_close(figures->deviation[2], 1, 0);
    assert_int_equal(next_record(measured)[1], 51);

    options.reading = (nnt_reading){.shape = "2:2:3", .mean = "0.1, 0.2,0.3", .deviation = "0.5"};
    NNT_AUTO(nnt_source) given = open_source(path, options);
    figures = given->preprocessing->standardisation;
    assert_int_equal(figures->stride, 1);
    assert_close(figures->mean[1], 0.2, 0);
    assert_close(figures->deviation[2], 0.5, 0);
}

static void what_is_known_settles_size_classes_and_figures(void **state)
{
    write_dot(*state, "first/cat/1.png", 0);
    write_dot(*state, "first/dog/1.png", 255);
    write_dot(*state, "second/dog/1.png", 7);
    nnt_source_options options = {.reading = {.shape = "3:2:4", .resize = "crop"}};
    options.reading.standardise = true;
    NNT_AUTO(nnt_source) first = open_source(nnt_test_path(*state, "first"), options);
    options = (nnt_source_options){.known = first->preprocessing};
    NNT_AUTO(nnt_source) second = open_source(nnt_test_path(*state, "second"), options);
    assert_int_equal(second->record_bytes, first->record_bytes);
    assert_int_equal(second->preprocessing->image->resize, NNT__PB__IMAGE_READING__RESIZE__CROP);
    assert_close(second->preprocessing->standardisation->mean[0], 0.5, 1e-6);
    assert_next(second, 7, 1, "dog/1.png");
}

static void wrong_options_are_named(void **state)
{
    static const struct {
        nnt_reading reading;
        const char *part;
    } cases[] = {
        {{.shape = "2:8:8"}, "the shape option"},
        {{.shape = "3:8"}, "the shape option"},
        {{.shape = "3:8:8:1"}, "the shape option"},
        {{.shape = "3:60000:60000"}, "over the limit"},
        {{.resize = "pad"}, "stretch or crop"},
        {{.mean = "0.1,0.2"}, "one for each channel (1)"},
        {{.mean = "half"}, "expected a number"},
        {{.deviation = "0"}, "above 0"},
        {{.mean = "0", .standardise = true}, "cannot be given too"},
        {{.window = 3}, "the window option"},
        {{.classes = "b"}, "does not list \"a\""},
    };
    write_dot(*state, "set/a/1.png", 0);
    for (size_t i = 0; i < NNT_COUNT(cases); i++)
        assert_unreadable(nnt_test_path(*state, "set"),
                          (nnt_source_options){.reading = cases[i].reading}, cases[i].part);
}

#define SCRATCH_TEST(name)                                                                         \
    cmocka_unit_test_setup_teardown(name, scratch_setup, nnt_test_daemon_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_kind_of_png_gives_its_values),
        SCRATCH_TEST(every_kind_of_jpeg_gives_its_values),
        SCRATCH_TEST(transparency_is_over_white_unless_there_are_four_channels),
        SCRATCH_TEST(channels_are_merged_or_repeated),
        SCRATCH_TEST(all_eight_orientations_come_upright),
        SCRATCH_TEST(shrinking_averages_and_cropping_keeps_the_middle),
        SCRATCH_TEST(any_size_becomes_any_other),
        SCRATCH_TEST(the_model_gives_size_and_layout),
        SCRATCH_TEST(folders_are_classes_and_strays_are_passed_over),
        SCRATCH_TEST(other_layouts_get_advice),
        SCRATCH_TEST(a_folder_that_changes_while_it_is_read_is_an_error),
        SCRATCH_TEST(a_truncated_image_is_named),
        SCRATCH_TEST(a_compressed_bmp_is_refused_with_the_remedy),
        SCRATCH_TEST(a_harmless_flaw_is_accepted_but_hides_no_truncation),
        SCRATCH_TEST(other_photo_formats_are_named),
        SCRATCH_TEST(too_many_pixels_are_refused_from_the_header),
        SCRATCH_TEST(figures_are_given_or_measured),
        SCRATCH_TEST(what_is_known_settles_size_classes_and_figures),
        SCRATCH_TEST(wrong_options_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
