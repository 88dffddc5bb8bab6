/* Opens, locks and recovers the state folder. */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "storage/damage.h"
#include "storage/db_snapshot.h"

#define DATABASE_FILE "nnt.db"

/* Makes one folder. Its name is synced, or a power cut could lose all that goes into it. */
static int make_folder(const char *path, nnt_error *err)
{
    if (access(path, F_OK) == 0)
        return 0;
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return nnt_fail_errno(err, "cannot create %s", path);

    NNT_AUTO_FREE char *parent = nnt_format("%s/..", path);
    if (!parent)
        return nnt_fail_memory(err);
    NNT_AUTO_CLOSE int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && fsync(fd) < 0)
        return nnt_fail_errno(err, "cannot sync %s", parent);
    return 0;
}

static int make_folder_and_parents(const char *folder, nnt_error *err)
{
    NNT_AUTO_FREE char *path = nnt_strdup(folder);
    if (!path)
        return nnt_fail_memory(err);
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        NNT_TRY(make_folder(path, err));
        *slash = '/';
    }
    return make_folder(path, err);
}

/* Opens, and if need be creates, something directly inside the state folder. */
static int open_entry(nnt_store *store, const char *name, int flags, int *fd, nnt_error *err)
{
    NNT_AUTO_FREE char *path = nnt_format("%s/%s", store->folder, name);
    if (!path)
        return nnt_fail_memory(err);
    if (flags & O_DIRECTORY)
        NNT_TRY(make_folder(path, err));
    *fd = open(path, flags | O_CLOEXEC, 0600);
    if (*fd < 0)
        return nnt_fail_errno(err, "cannot open %s", name);
    return 0;
}

/* A POSIX lock ends with its process and, unlike flock(), is not shared with a forked child. */
static int take_lock(nnt_store *store, nnt_error *err)
{
    NNT_TRY(open_entry(store, "lock", O_RDWR | O_CREAT, &store->lock_fd, err));
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(store->lock_fd, F_SETLK, &lock) == 0)
        return 0;
    if (errno != EAGAIN && errno != EACCES)
        return nnt_fail_errno(err, "cannot lock it");
    if (fcntl(store->lock_fd, F_GETLK, &lock) == 0 && lock.l_pid > 0)
        return nnt_fail(err, -EBUSY, "already in use by another daemon (process %d)", lock.l_pid);
    return nnt_fail(err, -EBUSY, "already in use by another daemon");
}

/* Gives -1 for what is not there. */
static off_t entry_bytes(int folder_fd, const char *name)
{
    struct stat about;
    return fstatat(folder_fd, name, &about, 0) == 0 ? about.st_size : -1;
}

static bool has_records(int folder_fd)
{
    struct dirent **entries;
    int count = scandirat(folder_fd, "datasets", &entries, NULL, NULL);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    if (count >= 0)
        free(entries);
    return count > 2; /* "." and ".." */
}

/* Refuses what this version cannot use, before anything in the folder is created or changed. */
static int inspect(const nnt_store *store, int folder_fd, nnt_error *err)
{
    if (entry_bytes(folder_fd, DATABASE_FILE) <= 0) {
        if (has_records(folder_fd) || entry_bytes(folder_fd, DATABASE_FILE "-wal") > 0)
            return nnt_fail(err, -EBADMSG, "the database is damaged: it is missing or empty");
        return 0;
    }
    /* Only a first start that was cut short leaves this, which SQLite has to roll back. */
    if (entry_bytes(folder_fd, DATABASE_FILE "-journal") > 0)
        return 0;
    NNT_AUTO_FREE char *path = nnt_format("%s/" DATABASE_FILE, store->folder);
    if (!path)
        return nnt_fail_memory(err);
    return nnt_db_peek(path, nnt_schema_check_version, err);
}

static int lock_and_inspect(nnt_store *store, nnt_error *err)
{
    NNT_AUTO_CLOSE int folder_fd = open(store->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0)
        return nnt_fail_errno(err, "cannot open it");
    /* With no lock file, no daemon is changing the folder, and a refusal must not leave one. */
    bool has_lock_file = entry_bytes(folder_fd, "lock") >= 0;
    if (has_lock_file)
        NNT_TRY(take_lock(store, err));
    NNT_TRY(inspect(store, folder_fd, err));
    return has_lock_file ? 0 : take_lock(store, err);
}

static int open_database(nnt_store *store, nnt_error *err)
{
    /* SQLite would create the file readable by all. Its log takes the same mode. */
    int fd;
    NNT_TRY(open_entry(store, DATABASE_FILE, O_RDWR | O_CREAT, &fd, err));
    nnt_close(&fd);

    NNT_AUTO_FREE char *path = nnt_format("%s/" DATABASE_FILE, store->folder);
    if (!path)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_db_open(path, &store->db, err));
    int rc = nnt_schema_prepare(store->db, err);
    if (rc < 0) {
        /* Returning the reserve must not write to a database that was refused. */
        nnt_db_leave_untouched(store->db);
        nnt_db_close(NNT_MOVE(store->db));
        return rc;
    }
    NNT_TRY(nnt_db_expose_set(store->db, "pinned", &store->pinned, err));
    return nnt_db_expose_set(store->db, "held", &store->held, err);
}

static int open_folder(nnt_store *store, const char *folder, nnt_error *err)
{
    NNT_TRY(make_folder_and_parents(folder, err));
    store->folder = realpath(folder, NULL);
    if (!store->folder)
        return nnt_fail_errno(err, "cannot find it");
    NNT_TRY(lock_and_inspect(store, err));
    NNT_TRY(open_entry(store, "reserve", O_RDWR | O_CREAT, &store->reserve_fd, err));
    NNT_USE_RESERVE(store);
    NNT_TRY(open_database(store, err));
    NNT_TRY(open_entry(store, "datasets", O_RDONLY | O_DIRECTORY, &store->datasets_fd, err));
    NNT_TRY(open_entry(store, "staging", O_RDONLY | O_DIRECTORY, &store->staging_fd, err));
    NNT_TRY(open_entry(store, "frozen", O_RDONLY | O_DIRECTORY, &store->frozen_fd, err));

    NNT_TRY(nnt_store_sweep_files(store, err));
    /* Nothing is pinned or held yet, so this also deletes what the last process left half-made. */
    nnt_store_tidy(store);
    return 0;
}

int nnt_store_open(const char *folder, nnt_store **out, nnt_error *err)
{
    NNT_AUTO(nnt_store) store = nnt_malloc(sizeof *store);
    if (!store)
        return nnt_fail_memory(err);
    *store = (nnt_store){
        .lock_fd = -1, .datasets_fd = -1, .staging_fd = -1, .frozen_fd = -1, .reserve_fd = -1};

    int rc = open_folder(store, folder, err);
    if (rc == -EBADMSG && err) {
        nnt_error problem = *err;
        nnt_error_set(err, rc, "%s; " NNT_REMEDY_BACKUP, problem.message);
    }
    if (rc < 0)
        return nnt_fail_within(err, rc, "state folder %s", folder);
    *out = NNT_MOVE(store);
    return 0;
}

void nnt_store_close(nnt_store *store)
{
    if (!store)
        return;
    nnt_db_close(store->db);
    nnt_close(&store->frozen_fd);
    nnt_close(&store->staging_fd);
    nnt_close(&store->datasets_fd);
    nnt_close(&store->reserve_fd);
    nnt_close(&store->lock_fd);
    nnt_id_set_clear(&store->pinned);
    nnt_id_set_clear(&store->held);
    nnt_id_set_clear(&store->copying);
    free(store->staged);
    free(store->folder);
    free(store);
}

const char *nnt_store_folder(const nnt_store *store)
{
    return store->folder;
}
