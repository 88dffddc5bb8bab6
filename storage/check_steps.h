/* What the files that take a check through its steps share. Things may go between two slices, so
 * a check remembers them only by id. */
#pragma once

#include <limits.h>

#include "storage/check.h"
#include "storage/damage.h"
#include "storage/db_snapshot.h"
#include "storage/records.h"
#include "storage/seal.h"

/* Does one slice, and sets `step` to what comes next. */
typedef int nnt_check_step(nnt_store_check *check, nnt_error *err);

struct nnt_store_check {
    nnt_store *store;
    bool everyone;
    uid_t owner;
    nnt_check_step *step; /* NULL at the end. */
    nnt_check_counts counts;
    nnt_finding *finding; /* Of this slice. */
    nnt_db_snapshot *audit;

    /* The model or dataset in hand. */
    struct nnt_check_subject {
        uint64_t id;
        uid_t owner;
        char name[NNT_STORE_MAX_NAME_BYTES + 1];
    } subject;

    nnt_region region;
    uint64_t *checkpoints; /* Those of the model that are left. */
    size_t n_checkpoints;
    nnt_chunk_cursor cursor;
    uint64_t good_checkpoint;
    uint64_t run;

    char frozen_name[NAME_MAX + 1];
    int frozen_fd;
    nnt_seal_scan seal;

    uint64_t next_sample;
    nnt_record_scan *record; /* Of that one. */
    uint64_t last_sample;
    uint64_t first_damaged; /* Of the samples in a row before the next, or 0. */
};

/* check.c */

/* Takes the row that `sql` selects, an id, an owner and a name, as the subject. Returns 0, and
 * leaves an empty subject, if there is none. */
int nnt_check_take_subject(nnt_store_check *check, nnt_sql sql, nnt_error *err);

/* Whether a failure lies in what is stored, and not in a want of memory or the like. */
bool nnt_check_is_damage(int code);

void nnt_check_report(nnt_store_check *check, nnt_damaged_kind kind, uint64_t id,
                      const char *problem, const char *remedy);

/* The steps that begin each part, in their order. */
nnt_check_step nnt_check_next_model;
nnt_check_step nnt_check_next_dataset;
nnt_check_step nnt_check_database;
