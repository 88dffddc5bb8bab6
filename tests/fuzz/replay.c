/* Gives each target its corpus, and seeded mutations of it, without libFuzzer. */
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/io.h"
#include "engine/graph/random.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test.h"

enum {
    MAX_INPUT_BYTES = 64 << 10
};

typedef struct {
    const char *name;
    int (*run)(const uint8_t *data, size_t size_bytes);
    size_t n_mutations;
    const char *const *patterns; /* Of its files, ending with NULL. */
} target;

/* CMake lists the targets of this program in targets.inc. */
#define TARGET(name, ...) int fuzz_target_##name(const uint8_t *data, size_t size_bytes);
#include "targets.inc"
#undef TARGET

#define TARGET(name, n_mutations, ...)                                                             \
    {#name, fuzz_target_##name, n_mutations, (const char *const[]){__VA_ARGS__, NULL}},
static const target targets[] = {
#include "targets.inc"
};

typedef struct {
    uint8_t bytes[MAX_INPUT_BYTES];
    size_t size_bytes;
} input;

static void read_input(const char *path, input *out)
{
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = fd < 0 ? -1 : read(fd, out->bytes, sizeof out->bytes);
    assert_true(count > 0 && count < MAX_INPUT_BYTES);
    out->size_bytes = (size_t)count;
}

static void mutate(input *in, uint64_t key)
{
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff, '0', '9', '-'};
    size_t at = nnt_random_mix(key, 0) % in->size_bytes;
    uint64_t choice = nnt_random_mix(key, 1);
    switch (nnt_random_mix(key, 2) % 4) {
    case 0:
        in->size_bytes = at;
        break;
    case 1:
        in->bytes[at] ^= (uint8_t)(1U << choice % 8);
        break;
    case 2:
        in->bytes[at] = edges[choice % NNT_COUNT(edges)];
        break;
    default:
        memset(in->bytes + at, 0xff, nnt_min(4, in->size_bytes - at));
    }
}

/* A crash may end the process, so the input is first put where it can be found. The target gets a
 * copy of the exact size, so that sanitizers see a read past its end. */
static void feed(const target *to, const input *in)
{
    free(fuzz_write(to->name, in->bytes, in->size_bytes));
    NNT_AUTO_FREE uint8_t *copy = nnt_malloc(in->size_bytes);
    assert_non_null(copy);
    memcpy(copy, in->bytes, in->size_bytes);
    to->run(copy, in->size_bytes);
}

static void survives_its_corpus_and_mutations(void **state)
{
    const target *to = *state;
    glob_t files = {0};
    for (size_t i = 0; to->patterns[i]; i++)
        glob(to->patterns[i], i ? GLOB_APPEND : 0, NULL, &files);
    assert_true(files.gl_pathc > 0);

    static input in;
    size_t accepted_before = fuzz_accepted_count();
    for (size_t i = 0; i < files.gl_pathc; i++) {
        read_input(files.gl_pathv[i], &in);
        feed(to, &in);
    }
    assert_true(fuzz_accepted_count() > accepted_before);

    accepted_before = fuzz_accepted_count();
    for (size_t i = 0; i < to->n_mutations; i++) {
        read_input(files.gl_pathv[i % files.gl_pathc], &in);
        mutate(&in, i);
        feed(to, &in);
    }
    /* A target that refuses nothing has not reached its parser. */
    assert_true(fuzz_accepted_count() - accepted_before < to->n_mutations);
    globfree(&files);
}

int main(void)
{
    struct CMUnitTest tests[NNT_COUNT(targets)];
    for (size_t i = 0; i < NNT_COUNT(targets); i++)
        tests[i] = (struct CMUnitTest){.name = targets[i].name,
                                       .test_func = survives_its_corpus_and_mutations,
                                       .initial_state = (void *)&targets[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
