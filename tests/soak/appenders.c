/* Clients that append to shared datasets. Each sample of the journal says who sent it, and as part
 * of what, so that the file can be audited against what was acknowledged. */
#include <fcntl.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/io.h"
#include "storage/records.h"
#include "tests/soak/roles.h"
#include "tests/support/test.h"

enum {
    LARGEST_BATCH = 4,
    CAP = 50,
    FIRST_SENT_ID = 2, /* The first sample only makes the dataset. */
};

typedef struct {
    float client;
    float serial;
    float place;
    float batch_size;
    float filling[SOAK_JOURNAL_VALUES - 4];
} entry;

typedef struct {
    uint64_t *first_ids; /* By serial number; 0 for an append that was not acknowledged. */
    unsigned n_sent;
    uint64_t last_id;
    unsigned n_audited; /* Those before this serial number have been met or passed over. */
} appender;

static unsigned batch_size_of(unsigned serial)
{
    return 1 + serial % LARGEST_BATCH;
}

static entry entry_for(unsigned client, unsigned serial, unsigned place)
{
    entry made = {(float)client, (float)serial, (float)place, (float)batch_size_of(serial), {0}};
    uint64_t random = (uint64_t)client << 40 | (uint64_t)serial << 8 | place;
    for (size_t i = 0; i < NNT_COUNT(made.filling); i++)
        made.filling[i] = (float)soak_random_below(&random, 1 << 24);
    return made;
}

static int send_entries(nnt_client *nnt, const char *dataset, const entry *entries, size_t count,
                        nnt_options options, nnt_dataset_info *seen, nnt_error *err)
{
    nnt_tensor input = {entries, NNT_FLOAT32, .shape = {2, {count, SOAK_JOURNAL_VALUES}}};
    nnt_dataset_info *info;
    NNT_TRY(nnt_dataset_add_tensors(nnt, dataset, &input, 1, NULL, 0, options, &info, err));
    *seen = *info;
    nnt_free(info);
    return 0;
}

static int show(nnt_client *nnt, const char *dataset, nnt_dataset_info *seen, nnt_error *err)
{
    nnt_dataset_info *info;
    NNT_TRY(nnt_dataset_show(nnt, dataset, &info, err));
    *seen = *info;
    nnt_free(info);
    return 0;
}

static int append(soak_client *client, nnt_error *err)
{
    appender *self = client->state;
    uint64_t *grown = nnt_realloc(self->first_ids, self->n_sent + 1, sizeof *grown);
    if (!grown)
        return nnt_fail_memory(err);
    self->first_ids = grown;
    unsigned serial = self->n_sent++;
    self->first_ids[serial] = 0;

    entry entries[LARGEST_BATCH];
    for (unsigned place = 0; place < batch_size_of(serial); place++)
        entries[place] = entry_for(client->number, serial, place);
    nnt_dataset_info seen;
    NNT_TRY(send_entries(client->nnt, SOAK_JOURNAL, entries, batch_size_of(serial),
                         NNT_OPTIONS("append=true"), &seen, err));
    self->first_ids[serial] = seen.first_added_id;
    self->last_id = seen.last_id;
    soak_count(client, SOAK_SAMPLES, batch_size_of(serial));
    return 0;
}

/* The audit reads the contents. A sample that is lost or changed does not come back before it. */
static int check_length(soak_client *client, nnt_error *err)
{
    const appender *self = client->state;
    nnt_dataset_info seen;
    NNT_TRY(show(client->nnt, SOAK_JOURNAL, &seen, err));
    if (seen.last_id < self->last_id || seen.samples != seen.last_id)
        return soak_wrong(err, "the journal has %" PRIu64 " samples, expected %" PRIu64 " or more",
                          seen.samples, self->last_id);
    return 0;
}

const soak_role soak_appender = {"appender", 1000, sizeof(appender), append, .check = check_length};

static int expect_capped(soak_client *client, const nnt_dataset_info *seen, uint64_t least_id,
                         nnt_error *err)
{
    uint64_t *last_id = client->state;
    if (seen->last_id < least_id || seen->samples != (seen->last_id < CAP ? seen->last_id : CAP))
        return soak_wrong(err, "found %" PRIu64 " samples up to id %" PRIu64 ", after id %" PRIu64,
                          seen->samples, seen->last_id, *last_id);
    *last_id = seen->last_id;
    return 0;
}

static int append_capped(soak_client *client, nnt_error *err)
{
    static const entry entries[CAP / 2];
    const uint64_t *last_id = client->state;
    nnt_dataset_info seen;
    NNT_TRY(send_entries(client->nnt, SOAK_CAPPED, entries, NNT_COUNT(entries),
                         NNT_OPTIONS("append=true"), &seen, err));
    return expect_capped(client, &seen, *last_id + NNT_COUNT(entries), err);
}

static int check_capped(soak_client *client, nnt_error *err)
{
    const uint64_t *last_id = client->state;
    nnt_dataset_info seen;
    NNT_TRY(show(client->nnt, SOAK_CAPPED, &seen, err));
    return expect_capped(client, &seen, *last_id, err);
}

const soak_role soak_capped_appender = {"capped appender", 1500, sizeof(uint64_t), append_capped,
                                        .check = check_capped};

void soak_prepare_journal(soak_crowd *crowd)
{
    static const entry first;
    NNT_AUTO_FREE char *cap = nnt_format("max_samples=%d", CAP);
    nnt_dataset_info seen;
    nnt_error err;
    assert_ok(send_entries(crowd->nnt, SOAK_JOURNAL, &first, 1, NULL, &seen, &err), err);
    assert_ok(send_entries(crowd->nnt, SOAK_CAPPED, &first, 1, NNT_OPTIONS(cap), &seen, &err), err);
}

static entry read_entry(int fd, uint64_t id)
{
    struct {
        entry values;
        char checksum[NNT_RECORD_CHECKSUM_BYTES];
    } record;
    nnt_error err;
    assert_ok(nnt_record_read(fd, sizeof record.values, id - 1, &record, &err), err);
    return record.values;
}

/* Appends that the journal lacks must be ones that were never acknowledged. */
static void pass_over(appender *sender, unsigned until_serial)
{
    for (; sender->n_audited < until_serial; sender->n_audited++)
        assert_int_equal(sender->first_ids[sender->n_audited], 0);
}

/* Expects one whole append that was sent, and has not been met before. Gives its size. */
static unsigned audit_append(soak_crowd *crowd, int fd, uint64_t id)
{
    entry first = read_entry(fd, id);
    unsigned number = (unsigned)first.client;
    unsigned serial = (unsigned)first.serial;
    assert_true(number < crowd->n_clients && crowd->clients[number].role == &soak_appender);
    appender *sender = crowd->clients[number].state;
    assert_true(serial >= sender->n_audited && serial < sender->n_sent);
    pass_over(sender, serial);
    sender->n_audited++;
    assert_true(sender->first_ids[serial] == id || sender->first_ids[serial] == 0);
    for (unsigned place = 0; place < batch_size_of(serial); place++) {
        entry found = read_entry(fd, id + place);
        entry expected = entry_for(number, serial, place);
        assert_memory_equal(&found, &expected, sizeof found);
    }
    return batch_size_of(serial);
}

void soak_audit_journal(soak_crowd *crowd)
{
    nnt_dataset_info seen = {0};
    nnt_error err;
    assert_ok(show(crowd->nnt, SOAK_JOURNAL, &seen, &err), err);
    NNT_AUTO_FREE char *path = nnt_format("%s" SOAK_JOURNAL_FILE, crowd->daemon->state_dir);
    assert_non_null(path);
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_true(fd >= 0);
    uint64_t id = FIRST_SENT_ID;
    while (id <= seen.last_id)
        id += audit_append(crowd, fd, id);
    assert_int_equal(id, seen.last_id + 1);

    for (size_t i = 0; i < crowd->n_clients; i++) {
        if (crowd->clients[i].role != &soak_appender)
            continue;
        appender *sender = crowd->clients[i].state;
        pass_over(sender, sender->n_sent);
        free(NNT_MOVE(sender->first_ids));
    }
}
