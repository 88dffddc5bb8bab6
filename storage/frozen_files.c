/* The folder of frozen weights. The database knows nothing of it: a file's name is its key, and the
 * time of its last change is that of its last use. */
#include "storage/frozen_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/io.h"
#include "storage/internal.h"

NNT_DEFINE_AUTO(DIR, closedir)

typedef struct {
    char text[80];
} frozen_name;

static frozen_name name_of(const nnt_frozen_key *key)
{
    frozen_name name;
    snprintf(name.text, sizeof name.text, "%u-%" PRIu64 "-%016" PRIx64 "%016" PRIx64, key->owner,
             key->model, key->digest[0], key->digest[1]);
    return name;
}

typedef struct {
    const char *name;
    uid_t owner;
    uint64_t model;
    struct stat about;
} listed_file;

static DIR *start_listing(const nnt_store *store)
{
    int fd = openat(store->frozen_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        nnt_close(&fd);
    return folder;
}

/* Skips whatever is not named as we name files. */
static bool list_next(DIR *folder, listed_file *file)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char *end;
        file->name = entry->d_name;
        file->owner = (uid_t)strtoul(file->name, &end, 10);
        file->model = *end == '-' ? strtoull(end + 1, &end, 10) : 0;
        if (file->model && *end == '-' && fstatat(dirfd(folder), file->name, &file->about, 0) == 0)
            return true;
    }
    return false;
}

uint64_t nnt_store_frozen_bytes(const nnt_store *store, uid_t owner)
{
    NNT_AUTO(DIR) folder = start_listing(store);
    uint64_t size_bytes = 0;
    for (listed_file file; list_next(folder, &file);)
        size_bytes += file.owner == owner ? (uint64_t)file.about.st_size : 0;
    return size_bytes;
}

bool nnt_store_next_frozen(const nnt_store *store, uint64_t model, char name[NAME_MAX + 1])
{
    char next[NAME_MAX + 1] = "";
    NNT_AUTO(DIR) folder = start_listing(store);
    for (listed_file file; list_next(folder, &file);) {
        bool is_nearer = strcmp(file.name, name) > 0 && (!*next || strcmp(file.name, next) < 0);
        if (file.model == model && is_nearer)
            snprintf(next, sizeof next, "%s", file.name);
    }
    memcpy(name, next, sizeof next);
    return *name;
}

void nnt_store_drop_frozen(const nnt_store *store, const uid_t *owner)
{
    NNT_AUTO(DIR) folder = start_listing(store);
    for (listed_file file; list_next(folder, &file);) {
        if (!owner || file.owner == *owner)
            unlinkat(store->frozen_fd, file.name, 0);
    }
}

void nnt_store_collect_frozen(nnt_store *store)
{
    NNT_AUTO(DIR) folder = start_listing(store);
    for (listed_file file; list_next(folder, &file);) {
        uint64_t found = 0;
        nnt_sql sql = SQL("SELECT 1 FROM models WHERE id = ?1", SQL_INT(file.model));
        if (nnt_db_integer(store->db, sql, &found, NULL) < 0 || !found)
            unlinkat(store->frozen_fd, file.name, 0);
    }
}

static void mix(nnt_frozen_key *key, nnt_blob data)
{
    XXH128_hash_t added = XXH3_128bits(data.data, data.size_bytes);
    uint64_t both[] = {key->digest[0], key->digest[1], added.low64, added.high64};
    XXH128_hash_t mixed = XXH3_128bits(both, sizeof both);
    key->digest[0] = mixed.low64;
    key->digest[1] = mixed.high64;
}

static void mix_row(nnt_row *row, void *key)
{
    mix(key, nnt_row_peek(row));
}

static int mix_tensor(nnt_db *db, uint64_t tensor, nnt_frozen_key *key, nnt_error *err)
{
    int found = 1;
    for (uint64_t position = 0; found > 0; position++) {
        nnt_sql sql = SQL("SELECT hash FROM tensor_chunks JOIN chunks ON id = chunk"
                          " WHERE tensor = ?1 AND position = ?2",
                          SQL_INT(tensor), SQL_INT(position));
        found = nnt_db_read(db, sql, NULL, mix_row, key, err);
    }
    return found;
}

int nnt_store_frozen_digest(nnt_store *store, uint64_t checkpoint, char *const *tensors,
                            size_t n_tensors, const char *layout, nnt_frozen_key *key,
                            nnt_error *err)
{
    memset(key->digest, 0, sizeof key->digest);
    mix(key, (nnt_blob){layout, strlen(layout)});
    for (size_t i = 0; i < n_tensors; i++) {
        uint64_t tensor;
        NNT_TRY(nnt_store_tensor_find(store, key->owner, checkpoint, tensors[i], &tensor, err));
        NNT_TRY(mix_tensor(store->db, tensor, key, err));
    }
    return 0;
}

int nnt_store_frozen_open(nnt_store *store, const nnt_frozen_key *key)
{
    int fd = openat(store->frozen_fd, name_of(key).text, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        futimens(fd, NULL);
    return fd;
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* Of the model's files with other keys, only the one that was used last stays. */
static void make_way_for(const nnt_store *store, const nnt_frozen_key *key)
{
    unlinkat(store->frozen_fd, name_of(key).text, 0);
    char kept[NAME_MAX + 1] = "";
    struct timespec kept_time = {0};
    NNT_AUTO(DIR) folder = start_listing(store);
    for (listed_file file; list_next(folder, &file);) {
        if (file.model != key->model)
            continue;
        bool later = !*kept || is_later(file.about.st_mtim, kept_time);
        if (*kept)
            unlinkat(store->frozen_fd, later ? kept : file.name, 0);
        if (later) {
            snprintf(kept, sizeof kept, "%s", file.name);
            kept_time = file.about.st_mtim;
        }
    }
}

int nnt_store_frozen_draft(nnt_store *store, const nnt_frozen_key *key, uint64_t size_bytes,
                           nnt_frozen_draft *draft, int *fd, nnt_error *err)
{
    make_way_for(store, key);
    /* Staging would drop other models' files, and they would then take turns at being written. */
    NNT_TRY(nnt_store_check_quota_as_is(store, key->owner, size_bytes, err));
    if (size_bytes > nnt_store_free_bytes(store) / 2)
        return nnt_fail(err, -ENOSPC, "it would take over half of the disk's free space");
    NNT_TRY(nnt_store_stage(store, key->owner, size_bytes, err));
    *draft = (nnt_frozen_draft){.key = *key, .size_bytes = size_bytes};
    int rc = nnt_store_create_staged(store, &draft->staged, fd, err);
    if (rc < 0)
        nnt_store_unstage(store, key->owner, size_bytes);
    return rc;
}

void nnt_store_frozen_keep(nnt_store *store, nnt_frozen_draft *draft)
{
    if (!draft->staged)
        return;
    make_way_for(store, &draft->key);
    renameat(store->staging_fd, nnt_file_name_of(draft->staged).text, store->frozen_fd,
             name_of(&draft->key).text);
    nnt_store_frozen_discard(store, draft);
    /* Its model may have been removed while it was written. */
    nnt_store_collect_frozen(store);
}

void nnt_store_frozen_discard(nnt_store *store, nnt_frozen_draft *draft)
{
    if (!draft->staged)
        return;
    unlinkat(store->staging_fd, nnt_file_name_of(draft->staged).text, 0);
    nnt_store_unstage(store, draft->key.owner, draft->size_bytes);
    draft->staged = 0;
}
