/* Goes to, just past and far past the limits that docs/limits.md states. */
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "engine/formats/flatbuffer.h"
#include "engine/formats/tflite/schema.h"
#include "tests/e2e/ctl.h"
#include "tests/support/onnx_bytes.h"

enum {
    MOST_RESIDENT_KIB = 48 << 10,
    MAX_WORDS = 10,
    COPIES_AT_ONCE = 4096,
};

typedef struct {
    const char *what; /* Its row in the manual. */
    /* The figure there, with its unit. The refusal has it, after `refusal`. */
    const char *figure;
    const char *refusal;
    size_t at;    /* The count that works, or 0 not to try it. */
    size_t past;  /* One that is refused. */
    size_t flood; /* A far larger one, or 0. */
    /* Of nntctl. A word's last "#" is the count, and "x" a new name. */
    const char *words[MAX_WORDS];
    /* The file has the head, the part `count` times with "#" as its number, and the tail. */
    const char *file;
    const char *head;
    const char *part;
    const char *tail;
    void (*prepare)(size_t count); /* For what that cannot make. */
} limit;

static nnt_test_daemon *d;

#define INPUT "[model]\nloss=mse\n[optimizer]\ntype=sgd\n[in]\ntype=input\ninput_shape=4\n"
#define DENSE "[a]\ntype=fully_connected\nunit=4\n"
#define ADD_MODEL .words = {"model", "add", "x", "f.ini"}, .file = "f.ini"
#define ADD_FILE(name) .words = {"model", "add", "x", (name)}
#define ADD_TABLE .words = {"dataset", "add", "x", "f.csv", "--label=k"}, .file = "f.csv"
#define ADD_IMAGES(folder) .words = {"dataset", "add", "x", (folder), "--shape=1:2:2"}

/* A call for each of millions of copies would be slow, above all under sanitizers. */
static void write_copies(FILE *file, const char *part, size_t count)
{
    size_t part_bytes = strlen(part);
    size_t at_once = nnt_min(count, COPIES_AT_ONCE);
    NNT_AUTO_FREE char *block = nnt_calloc(at_once + 1, part_bytes);
    assert_non_null(block);
    for (size_t i = 0; i < at_once; i++)
        stpcpy(block + i * part_bytes, part);
    for (size_t done = 0; done < count; done += at_once)
        fwrite(block, part_bytes, nnt_min(at_once, count - done), file);
}

static void write_repeats(const char *name, const char *head, const char *part, size_t count,
                          const char *tail)
{
    FILE *file = fopen(nnt_test_path(d, name), "we");
    assert_non_null(file);
    fputs(head, file);
    const char *mark = strchr(part, '#');
    if (!mark)
        write_copies(file, part, count);
    for (size_t i = 0; mark && i < count; i++)
        fprintf(file, "%.*s%zu%s", (int)(mark - part), part, i, mark + 1);
    fputs(tail ? tail : "", file);
    assert_int_equal(fclose(file), 0);
}

static void nest_backbones(size_t depth)
{
    for (size_t i = 1; i < depth; i++)
        nnt_test_write_text(d, text_of(d, "%zu.ini", i),
                            text_of(d, "[b%zu]\nbackbone=%zu.ini\n", i, i + 1));
    nnt_test_write_text(d, text_of(d, "%zu.ini", depth), DENSE);
    nnt_test_write_text(d, "f.ini", INPUT "[b]\nbackbone=1.ini\n");
}

/* Ten files, each of which names the next `count` times. */
static void multiply_backbones(size_t count)
{
    nest_backbones(10);
    for (size_t i = 1; i < 10; i++)
        write_repeats(text_of(d, "%zu.ini", i), "", text_of(d, "[b#]\nbackbone=%zu.ini\n", i + 1),
                      count, NULL);
}

static void spread_keys(size_t count)
{
    write_repeats("keys.ini", DENSE, "k=1\n", 10000, NULL);
    write_repeats("f.ini", INPUT, "[b#]\nbackbone=keys.ini\n", count / 10000, NULL);
}

static void connect_layers(size_t count)
{
    write_repeats("sum.ini", "[sum]\ntype=addition\ninput_layers=in", ",in", 9999, "\n");
    const char *sum = nnt_test_read(d, "sum.ini", NULL);
    write_repeats("f.ini", INPUT, text_of(d, "[s#%s", strchr(sum, ']')), count / 10000, NULL);
}

/* The header of a BMP file, without its pixels. */
static void promise_image(uint32_t width, uint32_t height)
{
    const uint32_t header[] = {54, 0, 54, 40, width, height, 1 | 24 << 16, 0, 0, 0, 0, 0, 0};
    uint8_t file[2 + sizeof header] = "BM";
    memcpy(file + 2, header, sizeof header);
    mkdir(nnt_test_path(d, "images"), 0700);
    mkdir(nnt_test_path(d, "images/a"), 0700);
    nnt_test_write(d, "images/a/i.bmp", file, sizeof file);
}

static void promise_line(size_t width)
{
    promise_image((uint32_t)width, 1);
}

static void promise_square(size_t side)
{
    promise_image((uint32_t)side, (uint32_t)side);
}

static void nest_folders(size_t depth)
{
    const char *path = nnt_test_path(d, "deep");
    for (size_t i = 0; i < depth + 2; i++) {
        mkdir(path, 0700);
        path = text_of(d, "%s/a", path);
    }
}

static void write_graph(bytes part, size_t count)
{
    char *graph = nnt_region_alloc(&onnx_region, count, part.size);
    assert_non_null(graph);
    for (size_t i = 0; i < count; i++)
        memcpy(graph + i * part.size, part.data, part.size);
    bytes model = onnx_model(17, 4, (bytes){graph, count * part.size});
    nnt_test_write(d, "f.onnx", model.data, model.size);
    /* A child's peak starts at the size of this process. */
    nnt_region_clear(&onnx_region);
}

static void repeat_nodes(size_t count)
{
    write_graph(pb_bytes(1, (bytes){0}), count);
}

static void repeat_outputs(size_t count)
{
    write_graph(pb_bytes(1, join(pb_text(2, ""), pb_text(2, ""), pb_text(2, ""), pb_text(2, ""),
                                 pb_text(2, ""), pb_text(2, ""), pb_text(2, ""), pb_text(2, ""))),
                count / 8);
}

static void repeat_attributes(size_t count)
{
    bytes node = {0};
    for (size_t i = 0; i < 64; i++)
        node = join(node, pb_bytes(5, (bytes){0}));
    write_graph(pb_bytes(1, node), count / 64);
}

static void write_header(const char *head, const char *part, size_t count, const char *tail)
{
    write_repeats("f.safetensors", text_of(d, "(length)%s", head), part, count, tail);
    FILE *file = fopen(nnt_test_path(d, "f.safetensors"), "r+e");
    assert_non_null(file);
    struct stat status;
    assert_int_equal(fstat(fileno(file), &status), 0);
    uint64_t text_bytes = (uint64_t)status.st_size - sizeof text_bytes;
    assert_int_equal(fwrite(&text_bytes, sizeof text_bytes, 1, file), 1);
    assert_int_equal(fclose(file), 0);
}

static void list_nulls(size_t count)
{
    write_header("[", "null,", count, "null]");
}

static void describe_escaped(size_t count)
{
    write_header("{\"__metadata__\":{\"nnt.description\":\"[", "0\\u002c", count, "0]\"}}");
}

/* A graph of one tensor, which is its input `count` times. */
static void list_operands(size_t count)
{
    nnt_flat_writer out = {0};
    nnt_flat_begin(&out, NNT_TFL_IDENTIFIER);
    uint32_t fields[NNT_TFL_MODEL_SUBGRAPHS + 1] = {[NNT_TFL_MODEL_VERSION] =
                                                        NNT_TFL_SCHEMA_VERSION};
    size_t model = nnt_flat_add_table(&out, 0, fields, NNT_COUNT(fields),
                                      1U << NNT_TFL_MODEL_VERSION | 1U << NNT_TFL_MODEL_SUBGRAPHS);
    size_t graphs = nnt_flat_add_list(&out, nnt_flat_slot(model, NNT_TFL_MODEL_SUBGRAPHS), NULL, 1);
    size_t graph =
        nnt_flat_add_table(&out, graphs, fields, NNT_COUNT(fields),
                           1U << NNT_TFL_SUBGRAPH_TENSORS | 1U << NNT_TFL_SUBGRAPH_INPUTS);
    size_t tensors =
        nnt_flat_add_list(&out, nnt_flat_slot(graph, NNT_TFL_SUBGRAPH_TENSORS), NULL, 1);
    nnt_flat_add_table(&out, tensors, fields, 1, 0);
    NNT_AUTO_FREE int32_t *zeros = nnt_calloc(count, sizeof *zeros);
    assert_non_null(zeros);
    nnt_flat_add_list(&out, nnt_flat_slot(graph, NNT_TFL_SUBGRAPH_INPUTS), zeros, count);
    assert_false(out.failed);
    nnt_test_write(d, "f.tflite", out.data, out.size_bytes);
    free(out.data);
}

static const limit limits[] = {
    {"Threads of a job", "256", "expected 1 to ", 256, 257, 2000000000,
     .words = {"eval", "small", "--data=random:1", "--threads", "#"}},
    {"Values shown of a traced tensor", "10000", "at most ", 10000, 10001, 2000000000,
     .words = {"trace", "small", "--data=random:1", "--values", "#"}},
    {"Samples of `random:N`", "4294967295", "from 1 to ", 4294967295, 4294967296, 0,
     .words = {"train", "small", "--steps=1", "--data=random:#"}},
    {"Elements of a tensor", "2147483647", "over the limit of ", 0, 536870912, 2147483647,
     .words = {"model", "add", "x", "small.ini", "--set=a.unit=#"}},
    {"Elements of a tensor", "2147483647", "over the limit of ", 536870911, 536870912, 0,
     .words = {"model", "add", "x", "small.ini", "--set=batch_size=#"}},
    {"`unit`, `batch_size` and other counts", "2147483647", "from 1 to ", 0, 2147483648, 0,
     .words = {"model", "add", "x", "small.ini", "--set=a.unit=#"}},

    {"An INI file", "8 MiB", "over the limit of ", 0, 1 << 18, 0, ADD_MODEL, INPUT DENSE,
     "; a comment of thirty-two bytes\n"},
    {"A line of it", "64 KiB", "limit of ", 65530, 65531, 4000000, ADD_MODEL,
     INPUT DENSE "unit=", " ", "4\n"},
    {"Sections", "4096", "at most ", 0, 4094, 1000000, ADD_MODEL, INPUT, "[a]\n"},
    {"Sections", "4096", "at most ", 0, 3, 100, ADD_MODEL, .prepare = multiply_backbones},
    {"Keys", "131072", "at most ", 131066, 131067, 1000000, ADD_MODEL, INPUT DENSE, "unit=4\n"},
    {"Keys", "131072", "at most ", 0, 140000, 2000000, ADD_MODEL, .prepare = spread_keys},
    {"Keys in a section", "128", "at most ", 0, 127, 100000, ADD_MODEL, INPUT DENSE, "k#=1\n"},
    {"Nested backbones", "16", "over the limit of ", 16, 17, 0, ADD_MODEL,
     .prepare = nest_backbones},
    {"Connections between layers", "65536", "at most ", 0, 70000, 500000, ADD_MODEL,
     .prepare = connect_layers},
    {"A layer's name", "200", " ", 200, 201, 60000, ADD_MODEL, INPUT "[", "n",
     "]\ntype=identity\n"},

    {"Its nodes", "65536", "more than ", 0, 65537, 500000, ADD_FILE("f.onnx"),
     .prepare = repeat_nodes},
    {"Its named tensors", "262144", "more than ", 0, 262144, 0, ADD_FILE("f.onnx"),
     .prepare = repeat_outputs},
    {"A network without its weights", "64 MiB", "more than ", 0, 1000000, 0, ADD_FILE("f.onnx"),
     .prepare = repeat_attributes},
    {"A safetensors header", "1048576", "more than ", 0, 1048576, 0, ADD_FILE("f.safetensors"),
     .prepare = list_nulls},
    {"A safetensors header", "1048576", "more than ", 0, 1048576, 0, ADD_FILE("f.safetensors"),
     .prepare = describe_escaped},
    {"Operands of all TFLite operators", "1048576", "more than ", 0, 1048577, 0,
     ADD_FILE("f.tflite"), .prepare = list_operands},

    {"Columns of a table", "65536", "over the limit of ", 0, 65536, 1000000, ADD_TABLE, "k", ",",
     "\n1\n"},
    {"A row of a table", "4 MiB", "over the limit of ", 0, (4 << 20) + 1, 0, ADD_TABLE, "k,", "a",
     "\n1,2\n"},
    {"Classes", "65536", "there are over ", 0, 65537, 0, ADD_TABLE, "a,k\n", "1,k#\n"},
    {"A class's name", "255", " ", 255, 256, 1000000, ADD_TABLE, "a,k\n1,b\n2,", "n", "\n"},
    {"A side of an image", "65535", " ", 0, 65536, 0, ADD_IMAGES("images"),
     .prepare = promise_line},
    {"Pixels of an image", "150 million", " ", 0, 12248, 20000, ADD_IMAGES("images"),
     .prepare = promise_square},
    {"Nested folders of a class of images", "32", "over the limit of ", 0, 33, 0,
     ADD_IMAGES("deep"), .prepare = nest_folders},
};

static nnt_test_outcome try_count(const limit *row, size_t count, int status)
{
    static unsigned serial;
    if (row->prepare)
        row->prepare(count);
    else if (row->file)
        write_repeats(row->file, row->head, row->part, count, row->tail);

    const char *argv[1 + MAX_WORDS] = {"nntctl"};
    for (size_t i = 0; row->words[i]; i++) {
        const char *word = row->words[i];
        if (strchr(word, '#'))
            word = text_of(d, "%.*s%zu", (int)strlen(word) - 1, word, count);
        else if (strcmp(word, "x") == 0)
            word = text_of(d, "x%u", serial++);
        argv[1 + i] = word;
    }
    return ctl_expect(d, status, argv);
}

/* Of every process that has ended so far, and of those that they waited for. */
static void expect_small_processes(void)
{
#ifndef __SANITIZE_ADDRESS__
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_CHILDREN, &usage), 0);
    assert_in_range(usage.ru_maxrss, 1, MOST_RESIDENT_KIB);
#endif
}

/* Without the commas in numbers. */
static const char *documented_limit(const char *what)
{
    const char *start = text_of(d, "\n| %s |", what);
    const char *row = strstr(nnt_test_read(d, NNT_LIMITS_PAGE, NULL), start);
    assert_non_null(row);
    row += strlen(start);
    char *cell = nnt_region_format(&d->region, "%.*s", (int)strcspn(row, "|"), row);
    assert_non_null(cell);
    size_t length = 0;
    for (const char *c = cell; *c; c++) {
        if (*c != ',')
            cell[length++] = *c;
    }
    cell[length] = '\0';
    return cell;
}

static void holds_as_documented(void **state)
{
    const limit *row = *state;
    assert_mentions(documented_limit(row->what), text_of(d, " %s ", row->figure));
    if (row->at)
        try_count(row, row->at, 0);
    const char *refusal = text_of(d, "%s%s", row->refusal, row->figure);
    assert_mentions(try_count(row, row->past, 1).err, refusal);
    if (row->flood)
        assert_mentions(try_count(row, row->flood, 1).err, refusal);
    expect_small_processes();
}

static void the_daemon_and_its_runners_stayed_small(void **state)
{
    (void)state;
    ctl(d, "eval", "small", "--data=random:1");
    nnt_test_daemon_stop(d);
    expect_small_processes();
}

int main(void)
{
    struct CMUnitTest tests[NNT_COUNT(limits) + 1] = {
        [NNT_COUNT(limits)] = cmocka_unit_test(the_daemon_and_its_runners_stayed_small)};
    for (size_t i = 0; i < NNT_COUNT(limits); i++)
        tests[i] = (struct CMUnitTest){.name = limits[i].what,
                                       .test_func = holds_as_documented,
                                       .initial_state = (void *)&limits[i]};
    d = nnt_test_daemon_new();
    nnt_test_daemon_start(d);
    ctl(d, "model", "add", "small", nnt_test_write_text(d, "small.ini", INPUT DENSE));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    nnt_test_daemon_free(d);
    return failed;
}
