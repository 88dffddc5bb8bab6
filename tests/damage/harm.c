/* Finds stored values in the files, and flips their bits. */
#include "tests/damage/harm.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/io.h"

enum {
    SOUGHT_BYTES = 24
};

const char *state_file(nnt_test_daemon *d, const char *name)
{
    return text_of(d, "%s/%s", d->state_dir, name);
}

void flip_bit(const char *path, uint64_t offset, unsigned bit)
{
    NNT_AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    uint8_t byte;
    assert_int_equal(nnt_pread_all(fd, &byte, 1, offset), 0);
    byte ^= (uint8_t)(1u << bit);
    assert_int_equal(nnt_pwrite_all(fd, &byte, 1, offset), 0);
}

static size_t select_bytes(const char *path, const char *query, char sought[SOUGHT_BYTES])
{
    sqlite3 *db;
    sqlite3_stmt *row;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(db, query, -1, &row, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(row), SQLITE_ROW);
    size_t size_bytes = nnt_min((size_t)sqlite3_column_bytes(row, 0), SOUGHT_BYTES);
    memcpy(sought, sqlite3_column_blob(row, 0), size_bytes);
    sqlite3_finalize(row);
    sqlite3_close(db);
    return size_bytes;
}

void damage_value(nnt_test_daemon *d, const char *query)
{
    if (d->pid)
        nnt_test_daemon_stop(d);
    const char *path = state_file(d, "nnt.db");
    char sought[SOUGHT_BYTES];
    size_t sought_bytes = select_bytes(path, query, sought);
    size_t size_bytes;
    const char *file = nnt_test_read(d, path, &size_bytes);
    size_t places = 0;
    for (size_t at = 0; at + sought_bytes <= size_bytes; at++) {
        if (memcmp(file + at, sought, sought_bytes) != 0)
            continue;
        flip_bit(path, at + sought_bytes - 1, 0);
        places++;
    }
    assert_true(places > 0);
    nnt_test_daemon_start(d);
}

void damage_checkpoint(nnt_test_daemon *d, const char *id)
{
    damage_value(d, text_of(d,
                            "SELECT data FROM tensors t JOIN tensor_chunks ON tensor = t.id"
                            " JOIN chunks k ON k.id = chunk WHERE checkpoint = %s"
                            " ORDER BY t.id LIMIT 1",
                            id));
}

const char *shell(nnt_test_daemon *d, const char *line)
{
    return ctl_expect(d, 0, NNT_TEST_ARGV("/bin/sh", "-ec", line)).out;
}
