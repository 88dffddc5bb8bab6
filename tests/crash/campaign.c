/* Chooses the power cuts, and judges what the daemon makes of each. */
#include "tests/crash/campaign.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "tests/crash/cut.h"
#include "tests/crash/inspect.h"
#include "tests/e2e/ctl.h"

enum {
    QUICK_CUTS = 2,
    STATES_PER_SECOND_CUT = 8,
};

static struct {
    size_t moments;
    size_t states;
    size_t second_cuts;
} totals;

/* The two things that may be stored after a cut, which are the same if nothing was under way. */
typedef struct {
    const acknowledgement *before;
    const acknowledgement *after;
} outcomes;

static unsigned setting(const char *name)
{
    const char *value = getenv(name);
    return value ? (unsigned)strtoul(value, NULL, 10) : 0;
}

static void start_recorded(history *h)
{
    history_start_recording(h);
    nnt_test_daemon_start(h->daemon);
    history_stop_recording();
}

int campaign_setup(void **state)
{
    campaign *c = nnt_calloc(1, sizeof *c);
    assert_non_null(c);
    c->daemon = nnt_test_daemon_new();
    history_init(&c->history, c->daemon);
    *state = c;
    return 0;
}

int campaign_teardown(void **state)
{
    campaign *c = *state;
    history_clear(&c->history);
    nnt_test_daemon_free(c->daemon);
    free(c);
    return 0;
}

void campaign_begin(campaign *c)
{
    start_recorded(&c->history);
    c->steps[c->n_steps++] =
        (acknowledgement){c->history.start, "the start", inspect_contents(c->daemon)};
}

void campaign_step(campaign *c, const char *const *argv)
{
    nnt_test_daemon *d = c->daemon;
    assert_true(c->n_steps < MAX_STEPS);
    ctl_output(d, argv);
    history_catch_up(&c->history);
    acknowledgement *now = &c->steps[c->n_steps++];
    *now = (acknowledgement){c->history.last_reply, text_of(d, "%s %s", argv[1], argv[2]),
                             inspect_contents(d)};
    assert_true(now->moment > now[-1].moment);
    assert_string_not_equal(now->contents, now[-1].contents);
}

/* The log's index is left out: SQLite maps it into memory, and rebuilds it at each start. */
static void assert_recording_is_complete(const history *h)
{
    nnt_test_daemon *d = h->daemon;
    const char *copy = nnt_test_path(d, "replayed");
    assert_int_equal(mkdir(copy, 0700), 0);
    cut_power(h, h->count, CUT_LOSES_NOTHING, copy);
    glob_t found;
    history_list_disk(h, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        struct stat about;
        if (strstr(path, "-shm") || stat(path, &about) < 0 || S_ISDIR(about.st_mode))
            continue;
        size_t size_bytes;
        const void *replayed =
            nnt_test_read(d, text_of(d, "%s%s", copy, path + strlen(h->disk)), &size_bytes);
        if (size_bytes != (size_t)about.st_size ||
            memcmp(replayed, nnt_test_read(d, path, NULL), size_bytes) != 0)
            fail_msg("the recorder missed a change to %s", path);
    }
    globfree(&found);
}

static const char *judge(campaign *c, nnt_test_daemon *restarted, outcomes allowed)
{
    const char *flaw = inspect_flaws(restarted);
    if (flaw)
        return text_of(c->daemon, "%s", flaw);
    const char *found = inspect_contents(restarted);
    if (strcmp(found, allowed.before->contents) == 0 || strcmp(found, allowed.after->contents) == 0)
        return NULL;
    return text_of(c->daemon, "it holds\n%safter \"%s\" it held\n%sand after \"%s\"\n%s", found,
                   allowed.before->command, allowed.before->contents, allowed.after->command,
                   allowed.after->contents);
}

/* Leaves what the restarted daemon did in `recovery`. */
static const char *restart_after_cut(campaign *c, const history *h, size_t moment, unsigned luck,
                                     outcomes allowed, history *recovery)
{
    nnt_test_daemon *d = nnt_test_daemon_new();
    history_init(recovery, d);
    cut_power(h, moment, luck, recovery->disk);
    if (luck == CUT_LOSES_NOTHING)
        history_continue(recovery, h, moment);
    start_recorded(recovery);
    nnt_test_wait_until(c->has_endless_run || inspect_is_settled(d));
    nnt_test_outcome check = nnt_test_run(d, "nntctl", "check");
    nnt_test_daemon_stop(d);
    totals.states++;
    const char *loss =
        check.status ? text_of(d, "%s%s", check.out, check.err) : judge(c, d, allowed);
    if (!loss)
        return NULL;
    return text_of(c->daemon, "cut at moment %zu (%s) with luck %u: %s", moment - h->start,
                   moment ? h->changes[moment - 1].event.path : "", luck, loss);
}

static void discard(history *recovery)
{
    history_clear(recovery);
    nnt_test_daemon_free(recovery->daemon);
}

static size_t pick_moment(const history *h)
{
    return h->start + (size_t)(drand48() * (double)(h->count - h->start + 1));
}

static unsigned pick_luck(void)
{
    return CUT_FIRST_SEED + (unsigned)(lrand48() % 1000000);
}

static outcomes outcomes_at(const campaign *c, size_t moment)
{
    const acknowledgement *last = &c->steps[c->n_steps - 1];
    const acknowledgement *before = last;
    while (before->moment > moment)
        before--;
    return (outcomes){before, before == last || before->moment == moment ? before : before + 1};
}

static const char *cut_recovery(campaign *c, const history *recovery, size_t moment, unsigned luck,
                                outcomes allowed)
{
    totals.second_cuts++;
    __attribute__((cleanup(discard))) history again;
    const char *loss = restart_after_cut(c, recovery, moment, luck, allowed, &again);
    return loss ? text_of(c->daemon, "during recovery, %s", loss) : NULL;
}

/* Now and then the power fails again while the daemon recovers. */
static const char *try_cut(campaign *c, size_t moment, unsigned luck)
{
    outcomes allowed = outcomes_at(c, moment);
    __attribute__((cleanup(discard))) history recovery;
    const char *loss = restart_after_cut(c, &c->history, moment, luck, allowed, &recovery);
    if (loss || totals.states % STATES_PER_SECOND_CUT != 0)
        return loss;

    history_catch_up(&recovery);
    size_t second_moment = pick_moment(&recovery);
    loss = cut_recovery(c, &recovery, second_moment, pick_luck(), allowed);
    return loss ? text_of(c->daemon, "cut at moment %zu with luck %u; %s",
                          moment - c->history.start, luck, loss)
                : NULL;
}

static bool is_sync(const history *h, size_t index)
{
    return h->changes[index].event.kind == EVENT_SYNC;
}

/* Only the daemon dies. The next one sees what was not synced, and may act on it before the power
 * fails. That is tried on either side of each of its syncs. */
static const char *try_kill(campaign *c, size_t moment)
{
    outcomes allowed = outcomes_at(c, moment);
    __attribute__((cleanup(discard))) history recovery;
    const char *loss =
        restart_after_cut(c, &c->history, moment, CUT_LOSES_NOTHING, allowed, &recovery);
    history_catch_up(&recovery);
    for (size_t i = recovery.start + 1; !loss && i < recovery.count; i++) {
        if (!is_sync(&recovery, i) || is_sync(&recovery, i - 1))
            continue;
        loss = cut_recovery(c, &recovery, i, pick_luck(), allowed);
        if (!loss)
            loss = cut_recovery(c, &recovery, i + 1, CUT_LOSES_ALL, allowed);
    }
    return loss ? text_of(c->daemon, "killed at moment %zu; %s", moment - c->history.start, loss)
                : NULL;
}

static const char *cut_at_replies(campaign *c)
{
    const char *loss = NULL;
    for (size_t i = 1; !loss && i < c->n_steps; i++)
        loss = try_cut(c, c->steps[i].moment, CUT_LOSES_ALL);
    return loss;
}

static const char *cut_here_and_there(campaign *c)
{
    const char *loss = NULL;
    for (size_t i = 0; !loss && i < QUICK_CUTS; i++) {
        size_t moment = pick_moment(&c->history);
        loss = try_cut(c, moment, pick_luck());
    }
    return loss;
}

/* Losing all that was not synced gives the same disk from one sync to the next. */
static const char *cut_everywhere(campaign *c, unsigned ways)
{
    const history *h = &c->history;
    const char *loss = NULL;
    for (size_t moment = h->start + 1; !loss && moment <= h->count; moment++) {
        totals.moments++;
        if (is_sync(h, moment - 1))
            loss = try_cut(c, moment, CUT_LOSES_ALL);
        else if (moment < h->count && is_sync(h, moment))
            loss = try_kill(c, moment);
        for (unsigned i = 0; !loss && i < ways; i++)
            loss = try_cut(c, moment, pick_luck());
    }
    return loss;
}

static void end_recording(campaign *c)
{
    nnt_test_daemon_stop(c->daemon);
    history_catch_up(&c->history);
    assert_recording_is_complete(&c->history);
    srand48((long)setting("NNT_SEED") + 1);
}

const char *campaign_find_loss_after_kill(campaign *c)
{
    end_recording(c);
    size_t moment = c->steps[c->n_steps - 2].moment;
    while (!is_sync(&c->history, moment))
        moment++;
    return try_kill(c, moment);
}

const char *campaign_find_loss(campaign *c)
{
    end_recording(c);
    const char *loss = cut_at_replies(c);
    if (loss)
        return loss;
    return getenv("NNT_POWER_CUTS") ? cut_everywhere(c, setting("NNT_POWER_CUTS"))
                                    : cut_here_and_there(c);
}

void campaign_print_totals(void)
{
    if (totals.moments)
        printf("%zu crash points, ", totals.moments);
    printf("%zu restarts, %zu of them after a cut during recovery\n", totals.states,
           totals.second_cuts);
}
