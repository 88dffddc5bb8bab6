/* Finds the images under a folder. It holds only the names in the folders that it is inside. */
#include "client/lib/data/image_walk.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "client/lib/data/image.h"
#include "client/lib/fiber.h"

enum {
    MAX_DEPTH = 32
};

typedef struct {
    char *path; /* With a slash at its end. */
    char *real_path;
    char *names; /* One after the other, which takes the least memory. */
    size_t names_bytes;
    size_t names_capacity;
    char **sorted;
    size_t count;
    size_t next;
} folder;

struct nnt_image_walk {
    const char *single; /* The root, if it is an image that is still to be given. */
    char *path;
    size_t n_open;
    folder open[MAX_DEPTH + 1];
};

/* What systems and file managers leave behind, some of it with thumbnails inside. */
static bool is_litter(const char *name)
{
    static const char *const names[] = {
        "__MACOSX",   "@eaDir",    "$RECYCLE.BIN", "System Volume Information",
        "lost+found", "Thumbs.db",
    };
    for (size_t i = 0; i < NNT_COUNT(names); i++) {
        if (strcasecmp(name, names[i]) == 0)
            return true;
    }
    return name[0] == '.';
}

static int read_names(folder *listed, DIR *directory, nnt_error *err)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            return errno ? nnt_fail_errno(err, "cannot list %s", listed->path) : 0;
        if (is_litter(entry->d_name))
            continue;
        size_t size_bytes = strlen(entry->d_name) + 1;
        size_t needed_bytes = listed->names_bytes + size_bytes;
        if (nnt_reserve(&listed->names, &listed->names_capacity, needed_bytes, 1) < 0)
            return nnt_fail_memory(err);
        memcpy(listed->names + listed->names_bytes, entry->d_name, size_bytes);
        listed->names_bytes = needed_bytes;
        listed->count++;
    }
}

static int sort_names(folder *listed, nnt_error *err)
{
    listed->sorted = nnt_calloc(listed->count, sizeof *listed->sorted);
    if (!listed->sorted)
        return nnt_fail_memory(err);
    char *name = listed->names;
    for (size_t i = 0; i < listed->count; i++, name += strlen(name) + 1)
        listed->sorted[i] = name;
    nnt_text_sort_naturally(listed->sorted, listed->count);
    return 0;
}

static char *with_slash(const char *path)
{
    return nnt_format("%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/");
}

/* Whether a link leads to a folder that the walk is inside, or to one around that. */
static bool leads_back(const nnt_image_walk *walk, const char *real_path)
{
    for (size_t i = 0; i < walk->n_open; i++) {
        if (strncmp(walk->open[i].real_path, real_path, strlen(real_path)) == 0)
            return true;
    }
    return false;
}

static int enter(nnt_image_walk *walk, const char *path, nnt_error *err)
{
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        return nnt_fail_errno(err, "cannot list %s", path);
    NNT_AUTO_FREE char *real_path = with_slash(resolved);
    if (!real_path)
        return nnt_fail_memory(err);
    if (leads_back(walk, real_path))
        return 0;
    if (walk->n_open == NNT_COUNT(walk->open))
        return nnt_fail(err, -ELOOP, "%s is over the limit of %d nested folders", path, MAX_DEPTH);

    folder *listed = &walk->open[walk->n_open++];
    *listed = (folder){.path = with_slash(path), .real_path = NNT_MOVE(real_path)};
    if (!listed->path)
        return nnt_fail_memory(err);
    DIR *directory = opendir(path);
    if (!directory)
        return nnt_fail_errno(err, "cannot list %s", path);
    int rc = read_names(listed, directory, err);
    closedir(directory);
    return rc < 0 ? rc : sort_names(listed, err);
}

static void leave(nnt_image_walk *walk)
{
    folder *listed = &walk->open[--walk->n_open];
    free(listed->path);
    free(listed->real_path);
    free(listed->names);
    free(listed->sorted);
}

void nnt_image_walk_free(nnt_image_walk *walk)
{
    if (!walk)
        return;
    while (walk->n_open > 0)
        leave(walk);
    free(walk->path);
    free(walk);
}

int nnt_image_walk_new(const char *root, nnt_image_walk **walk, nnt_error *err)
{
    NNT_AUTO(nnt_image_walk) made = nnt_calloc(1, sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    struct stat status;
    if (stat(root, &status) < 0)
        return nnt_fail_errno(err, "cannot read %s", root);
    if (S_ISDIR(status.st_mode))
        NNT_TRY(enter(made, root, err));
    else
        made->single = root;
    *walk = NNT_MOVE(made);
    return 0;
}

/* Moves to the next name in the innermost folder, and into it if it is a folder's. */
static int step(nnt_image_walk *walk, bool *is_image, nnt_error *err)
{
    folder *inner = &walk->open[walk->n_open - 1];
    if (inner->next == inner->count) {
        leave(walk);
        return 0;
    }
    free(walk->path);
    walk->path = nnt_format("%s%s", inner->path, inner->sorted[inner->next++]);
    if (!walk->path)
        return nnt_fail_memory(err);
    struct stat status;
    if (stat(walk->path, &status) < 0)
        return nnt_fail_errno(err, "cannot read %s", walk->path);
    if (S_ISDIR(status.st_mode))
        return enter(walk, walk->path, err);
    return S_ISREG(status.st_mode) ? nnt_image_recognise(walk->path, is_image, err) : 0;
}

int nnt_image_walk_next(nnt_image_walk *walk, nnt_image_found *found, nnt_error *err)
{
    *found = (nnt_image_found){.path = NNT_MOVE(walk->single)};
    bool is_image = false;
    while (walk->n_open > 0 && !is_image) {
        NNT_TRY(nnt_check_interruption(err));
        NNT_TRY(step(walk, &is_image, err));
    }
    if (is_image) {
        const folder *root = &walk->open[0];
        found->path = walk->path;
        found->depth = walk->n_open - 1;
        found->top_folder = found->depth > 0 ? root->sorted[root->next - 1] : NULL;
    }
    return 0;
}
