/* Checks each model: its description, checkpoints, unfinished runs and files of frozen weights. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "storage/check_steps.h"
#include "storage/models.h"

static nnt_check_step next_frozen_file;

static int check_frozen_file(nnt_store_check *check, nnt_error *err)
{
    int more = nnt_seal_scan_next(&check->seal, check->frozen_fd);
    if (more > 0)
        return 0;
    if (more == -ENOMEM)
        return nnt_fail_memory(err);
    nnt_close(&check->frozen_fd);
    check->step = next_frozen_file;
    if (more < 0) {
        unlinkat(check->store->frozen_fd, check->frozen_name, 0);
        nnt_check_report(check, NNT_DAMAGED_CACHE, check->subject.id, "its checksum is wrong",
                         "nothing: it has been deleted, and is made again when it is needed");
    }
    return 0;
}

static int next_frozen_file(nnt_store_check *check, nnt_error *err)
{
    if (!nnt_store_next_frozen(check->store, check->subject.id, check->frozen_name)) {
        check->step = nnt_check_next_model;
        return 0;
    }
    struct stat about;
    check->frozen_fd = openat(check->store->frozen_fd, check->frozen_name, O_RDONLY | O_CLOEXEC);
    if (check->frozen_fd < 0 || fstat(check->frozen_fd, &about) < 0)
        return nnt_fail_errno(err, "cannot open frozen/%s", check->frozen_name);
    off_t size_bytes = about.st_size > NNT_SEAL_BYTES ? about.st_size - NNT_SEAL_BYTES : 0;
    check->seal = nnt_seal_scan_of((uint64_t)size_bytes);
    check->step = check_frozen_file;
    return 0;
}

static int next_run(nnt_store_check *check, nnt_error *err)
{
    nnt_sql sql = SQL("SELECT min(id) FROM unfinished_runs WHERE model = ?1 AND +id > ?2",
                      SQL_INT(check->subject.id), SQL_INT(check->run));
    NNT_TRY(nnt_db_integer(check->store->db, sql, &check->run, err));
    if (!check->run) {
        *check->frozen_name = '\0';
        check->step = next_frozen_file;
        return 0;
    }
    int rc = nnt_store_run_verify(check->store, check->run, err);
    if (!nnt_check_is_damage(rc))
        return rc;
    nnt_check_report(check, NNT_DAMAGED_RUN, check->run, "the checksum of its request is wrong",
                     "cancel the run, and train again");
    return 0;
}

static int report_checkpoint(nnt_store_check *check, uint64_t id, const char *problem,
                             nnt_error *err)
{
    uint64_t current;
    uint64_t in_use;
    nnt_sql model = SQL("SELECT checkpoint FROM models WHERE id = ?1", SQL_INT(check->subject.id));
    NNT_TRY(nnt_db_integer(check->store->db, model, &current, err));
    nnt_sql run =
        SQL("SELECT 1 FROM unfinished_runs WHERE ?1 IN (checkpoint, best_checkpoint)", SQL_INT(id));
    NNT_TRY(nnt_db_integer(check->store->db, run, &in_use, err));

    nnt_error stock =
        nnt_checkpoint_remedy(id, check->subject.name, id == current, check->good_checkpoint);
    const char *remedy = stock.message;
    if (check->subject.owner == NNT_STORE_EVERYONE)
        remedy = "unpublish the model, and publish a good one";
    else if (in_use && id != current)
        remedy = "pause and resume its run, which then replaces it";
    nnt_check_report(check, NNT_DAMAGED_CHECKPOINT, id, problem, remedy);
    return 0;
}

static int check_checkpoint(nnt_store_check *check, nnt_error *err)
{
    if (!check->n_checkpoints) {
        check->step = next_run;
        return 0;
    }
    uint64_t id = *check->checkpoints;
    uint64_t gone;
    nnt_sql sql = SQL("SELECT NOT EXISTS (SELECT 1 FROM checkpoints WHERE model = ?2 AND +id = ?1)",
                      SQL_INT(id), SQL_INT(check->subject.id));
    NNT_TRY(nnt_db_integer(check->store->db, sql, &gone, err));
    int more = gone ? 0 : nnt_checkpoint_verify_some(check->store, id, &check->cursor, err);
    if (more > 0)
        return 0;

    check->checkpoints++;
    check->n_checkpoints--;
    check->cursor = (nnt_chunk_cursor){0};
    check->counts.checkpoints += !gone;
    if (more == 0 && !gone && !check->good_checkpoint)
        check->good_checkpoint = id;
    if (!nnt_check_is_damage(more))
        return more;
    nnt_error problem = *err;
    return report_checkpoint(check, id, problem.message, err);
}

static void read_id(nnt_row *row, void *id)
{
    *(uint64_t *)id = nnt_row_int(row);
}

/* The current one comes last, so that by then it is known what could replace it. */
static int list_checkpoints(nnt_store_check *check, nnt_error *err)
{
    nnt_region_clear(&check->region);
    check->good_checkpoint = 0;
    nnt_sql sql = SQL("SELECT id FROM checkpoints WHERE model = ?1 ORDER BY"
                      " id = (SELECT checkpoint FROM models WHERE id = ?1),"
                      " " NNT_BEST_REPLACEMENT_FIRST,
                      SQL_INT(check->subject.id));
    return nnt_db_read_array(check->store->db, sql, &check->region, read_id, sizeof(uint64_t),
                             &check->checkpoints, &check->n_checkpoints, err);
}

int nnt_check_next_model(nnt_store_check *check, nnt_error *err)
{
    nnt_sql sql = SQL("SELECT id, owner, name FROM models WHERE id > ?1 AND (?2 OR owner = ?3)"
                      " ORDER BY id LIMIT 1",
                      SQL_INT(check->subject.id), SQL_INT(check->everyone), SQL_INT(check->owner));
    int found = nnt_check_take_subject(check, sql, err);
    check->step = found ? check_checkpoint : nnt_check_next_dataset;
    if (found <= 0)
        return found;
    check->counts.models++;
    NNT_TRY(list_checkpoints(check, err));

    const char *remedy = NNT_REMEDY_MODEL;
    int rc = nnt_model_verify(check->store, check->subject.id, err);
    if (rc == 0) {
        remedy = NNT_REMEDY_CURRENT;
        rc = nnt_model_verify_current(check->store, check->subject.id, err);
    }
    if (!nnt_check_is_damage(rc))
        return rc;
    nnt_check_report(check, NNT_DAMAGED_MODEL, check->subject.id, err->message, remedy);
    return 0;
}
