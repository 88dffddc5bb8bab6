/* Checks each dataset: its row, its preprocessing and its records. */
#include <fcntl.h>
#include <inttypes.h>

#include "base/io.h"
#include "storage/check_steps.h"
#include "storage/samples.h"

enum {
    SLICE_BYTES = 1 << 20,
    /* A small record costs about as much as reading this. */
    LEAST_RECORD_COST_BYTES = 1 << 10,
};

static void report_dataset(nnt_store_check *check, const char *problem)
{
    nnt_check_report(check, NNT_DAMAGED_DATASET, check->subject.id, problem, NNT_REMEDY_DATASET);
    check->step = nnt_check_next_dataset;
}

/* Reports the damaged samples in a row that end before the next one, if there are any. */
static bool report_samples(nnt_store_check *check)
{
    uint64_t first = check->first_damaged;
    if (!first)
        return false;
    uint64_t count = check->next_sample - first;
    nnt_error remedy;
    nnt_error_set(&remedy, -EBADMSG,
                  count == 1 ? "forget it: nntctl dataset forget %s %" PRIu64
                             : "forget each: nntctl dataset forget %s %" PRIu64 " ...",
                  check->subject.name, first);
    nnt_check_report(check, NNT_DAMAGED_SAMPLES, first,
                     count == 1 ? "its checksum is wrong" : "their checksums are wrong",
                     remedy.message);
    check->finding->count = count;
    check->first_damaged = 0;
    return true;
}

/* Goes on towards `end_id`, before which there is no gap. */
static int read_samples(nnt_store_check *check, const nnt_stored_dataset *dataset, int fd,
                        uint64_t end_id, nnt_error *err)
{
    size_t record_bytes = dataset->record_bytes;
    size_t piece_bytes =
        record_bytes < NNT_RECORD_PIECE_BYTES ? record_bytes : NNT_RECORD_PIECE_BYTES;
    for (size_t done = 0; done < SLICE_BYTES && check->next_sample < end_id;
         done += piece_bytes + LEAST_RECORD_COST_BYTES) {
        uint64_t index = check->next_sample - dataset->base_id - 1;
        int rc = nnt_record_scan_next(check->record, fd, record_bytes, index, err);
        if (rc > 0)
            continue;
        if (rc < 0 && !nnt_check_is_damage(rc))
            return rc;
        if (rc == 0 && report_samples(check))
            return 0;
        if (rc < 0 && !check->first_damaged)
            check->first_damaged = check->next_sample;
        check->next_sample++;
        check->counts.samples++;
    }
    return 0;
}

/* Finds the gap that the next sample is in, or else the one that follows it. */
static int find_gap(nnt_store_check *check, const nnt_stored_dataset *dataset, nnt_sample_gap *gap,
                    nnt_error *err)
{
    *gap = (nnt_sample_gap){0, dataset->first_id - 1};
    if (check->next_sample <= gap->last_id)
        return 0;
    nnt_sql sql = SQL("SELECT first_id, last_id FROM sample_gaps"
                      " WHERE dataset = ?1 AND first_id <= ?2 ORDER BY first_id DESC LIMIT 1",
                      SQL_INT(dataset->id), SQL_INT(check->next_sample));
    NNT_TRY(nnt_db_read(check->store->db, sql, NULL, nnt_sample_gap_read, gap, err));
    if (check->next_sample <= gap->last_id)
        return 0;
    return nnt_dataset_next_gap(check->store, dataset, check->next_sample, gap, err);
}

static int check_records(nnt_store_check *check, nnt_error *err)
{
    nnt_stored_dataset dataset;
    int rc = nnt_dataset_load(check->store, check->subject.id, &dataset, err);
    if (rc == -ENOENT || check->next_sample > check->last_sample) {
        report_samples(check);
        check->step = nnt_check_next_dataset;
        return 0;
    }
    NNT_TRY(rc);
    nnt_sample_gap gap;
    NNT_TRY(find_gap(check, &dataset, &gap, err));
    if (gap.first_id <= check->next_sample) {
        report_samples(check);
        check->next_sample = gap.last_id + 1;
        nnt_record_scan_restart(check->record);
        return 0;
    }

    NNT_AUTO_CLOSE int fd = -1;
    rc = nnt_store_open_records(check->store, dataset.id, O_RDONLY, &fd, err);
    if (rc == -ENOENT) {
        report_dataset(check, "its file is missing");
        return 0;
    }
    NNT_TRY(rc);
    NNT_TRY(nnt_dataset_settle_file(check->store, &dataset, err));
    uint64_t end_id = gap.first_id <= check->last_sample ? gap.first_id : check->last_sample + 1;
    return read_samples(check, &dataset, fd, end_id, err);
}

/* Samples that come later are left out, or a check might never catch up with an app. */
static int start_dataset(nnt_store_check *check, nnt_error *err)
{
    nnt_stored_dataset dataset;
    NNT_TRY(nnt_dataset_verify(check->store, check->subject.id, err));
    NNT_TRY(nnt_preprocessing_verify(check->store, check->subject.id, err));
    NNT_TRY(nnt_dataset_load(check->store, check->subject.id, &dataset, err));
    check->next_sample = dataset.first_id;
    check->last_sample = dataset.last_id;
    check->first_damaged = 0;
    if (!check->record)
        return nnt_record_scan_new(&check->record, err);
    nnt_record_scan_restart(check->record);
    return 0;
}

int nnt_check_next_dataset(nnt_store_check *check, nnt_error *err)
{
    nnt_sql sql = SQL("SELECT id, owner, name FROM datasets WHERE id > ?1 AND NOT temporary"
                      " AND (?2 OR owner = ?3) ORDER BY id LIMIT 1",
                      SQL_INT(check->subject.id), SQL_INT(check->everyone), SQL_INT(check->owner));
    int found = nnt_check_take_subject(check, sql, err);
    check->step = found ? check_records : nnt_check_database;
    if (found <= 0)
        return found;
    check->counts.datasets++;
    int rc = start_dataset(check, err);
    if (!nnt_check_is_damage(rc))
        return rc;
    report_dataset(check, err->message);
    return 0;
}
