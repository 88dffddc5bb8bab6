/* Flips one bit at a time in the database and a record file. Each flip must be detected or do no
 * harm: no answer is wrong, and a daemon that has started stays up.
 *
 * Usage: test_damage_flips [FLIPS [SEED]] */
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "tests/damage/harm.h"

static unsigned long n_flips = 6;
static unsigned seed = 1;

/* Each leaves its answer in a file. Training comes last, and stores and deletes checkpoints. */
#define CTL NNT_TEST_BIN "/nntctl "
static const char *const questions[] = {
    CTL "infer m d.npy -o answer.npy",
    CTL "eval m --data d --threads 1 --json >answer.npy",
    CTL "train m --data d --seed 3 --threads 1 && " CTL "infer m d.npy -o answer.npy",
};

typedef struct {
    const void *data; /* NULL for a refusal. */
    size_t size_bytes;
    const char *complaint;
} answer;

typedef enum {
    REFUSED_AT_START,
    DETECTED,
    HARMLESS,
    N_OUTCOMES,
} outcome;

static answer ask(nnt_test_daemon *d, const char *question)
{
    nnt_test_outcome result = nnt_test_run(d, "/bin/sh", "-c", question);
    answer given = {.complaint = result.err};
    if (result.status == 0)
        given.data = nnt_test_read(d, "answer.npy", &given.size_bytes);
    else
        assert_int_equal(result.status, 1);
    return given;
}

static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

static bool try_to_start(nnt_test_daemon *d)
{
    nnt_test_process nntd = nnt_test_spawn(
        d, NNT_TEST_ARGV("nntd", "--socket", d->socket, "--state-dir", d->state_dir));
    nnt_test_wait_until(has_ended(nntd.pid) || nnt_test_run(d, "nntctl", "layers").status == 0);
    if (!has_ended(nntd.pid)) {
        d->pid = nntd.pid;
        d->log = nntd.err_path;
        return true;
    }
    nnt_test_outcome refusal = nnt_test_finish(d, nntd);
    assert_int_equal(refusal.status, 1);
    if (!strstr(refusal.err, "newer version"))
        assert_contains(refusal.err, "damaged");
    return false;
}

static outcome examine(nnt_test_daemon *d, const answer *right, const char *flip)
{
    if (!try_to_start(d))
        return REFUSED_AT_START;
    bool detected = nnt_test_run(d, "nntctl", "check").status == 1;
    for (size_t i = 0; i < NNT_COUNT(questions); i++) {
        answer given = ask(d, questions[i]);
        if (!given.data && !detected && !strstr(given.complaint, "damaged"))
            fail_msg("%s: the check found nothing, and yet: %s", flip, given.complaint);
        if (given.data && (given.size_bytes != right[i].size_bytes ||
                           memcmp(given.data, right[i].data, given.size_bytes) != 0))
            fail_msg("%s: a wrong answer to %s", flip, questions[i]);
        detected |= !given.data;
    }
    nnt_test_daemon_stop(d);
    return detected ? DETECTED : HARMLESS;
}

/* Most of a small database is empty, so the byte is one that is in use, or follows one. */
static uint64_t choose_offset(nnt_test_daemon *d, const char *path)
{
    size_t size_bytes;
    const char *bytes = nnt_test_read(d, path, &size_bytes);
    size_t offset;
    do
        offset = (size_t)rand_r(&seed) % size_bytes;
    while (!bytes[offset] && !(offset && bytes[offset - 1]));
    return offset;
}

static void reset_state(nnt_test_daemon *d)
{
    shell(d, text_of(d, "rm -rf '%s'; cp -r good '%s'", d->state_dir, d->state_dir));
}

static void make_good_state(nnt_test_daemon *d, answer *right)
{
    add_classifier(d, "m");
    add_blobs(d, "d", 24);
    ctl(d, "dataset", "limit", "d", "--max-samples", "23");
    ctl(d, "dataset", "forget", "d", "9");
    ctl(d, "train", "m", "--data", "d", "--seed", "2", "--threads", "1");
    ctl(d, "backup", "good");
    for (size_t i = 0; i < NNT_COUNT(questions); i++) {
        right[i] = ask(d, questions[i]);
        assert_non_null(right[i].data);
    }
    nnt_test_daemon_stop(d);
}

DAEMON_TEST(each_flipped_bit_is_detected_or_harmless)
{
    answer right[NNT_COUNT(questions)];
    make_good_state(d, right);
    unsigned long counts[N_OUTCOMES] = {0};
    for (unsigned long i = 0; i < n_flips; i++) {
        reset_state(d);
        const char *name = i % 10 == 0 ? "datasets/1" : "nnt.db";
        uint64_t offset = choose_offset(d, state_file(d, name));
        unsigned bit = (unsigned)rand_r(&seed) % 8;
        flip_bit(state_file(d, name), offset, bit);
        counts[examine(d, right, text_of(d, "bit %u at %" PRIu64 " of %s", bit, offset, name))]++;
    }
    printf("%lu flips: %lu refused at the start, %lu detected, %lu harmless, no wrong answer\n",
           n_flips, counts[REFUSED_AT_START], counts[DETECTED], counts[HARMLESS]);
    assert_true(counts[DETECTED] > 0);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        n_flips = strtoul(argv[1], NULL, 10);
    if (argc > 2)
        seed = (unsigned)strtoul(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {with_own_daemon(each_flipped_bit_is_detected_or_harmless)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
