/* NumPy's .npz: a zip archive of .npy files, whose names tell inputs from labels. */
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#include <zip.h>

#include "base/shortage.h"
#include "client/lib/data/formats.h"

typedef struct {
    const char *member;
    const char *name; /* Without the extension. */
} entry;

typedef struct {
    nnt_source *source;
    nnt_region *region; /* The source's. */
    const char *path;
    const char *split; /* What follows the path and a colon, or NULL. */
    entry entries[NNT_SOURCE_MAX_FIELDS];
    size_t count;
    const char *listing; /* Their names, for messages. */
} archive;

/* Where the path ends in "FILE.npz" or "FILE.npz:SPLIT", and NULL in any other name. */
static const char *end_of_path(const char *name)
{
    const char *extension = strrchr(name, '.');
    if (!extension || strncasecmp(extension, ".npz", strlen(".npz")) != 0)
        return NULL;
    const char *end = extension + strlen(".npz");
    return !*end || (*end == ':' && !strchr(end, '/')) ? end : NULL;
}

static bool has_name(const char *name)
{
    return end_of_path(name) != NULL;
}

bool nnt_source_is_split(const char *name)
{
    const char *end = end_of_path(name);
    return end && *end;
}

static int add_entry(archive *all, const char *member, nnt_error *err)
{
    const char *extension = strrchr(member, '.');
    /* Archivers add folders and notes of their own. */
    if (!extension || strcasecmp(extension, ".npy") != 0 || strstr(member, "__MACOSX/"))
        return 0;
    if (all->count == NNT_SOURCE_MAX_FIELDS)
        return nnt_fail(err, -E2BIG, "%s holds more than the limit of %d arrays", all->source->name,
                        NNT_SOURCE_MAX_FIELDS);
    entry *added = &all->entries[all->count];
    added->member = nnt_region_format(all->region, "%s", member);
    added->name = nnt_region_format(all->region, "%.*s", (int)(extension - member), member);
    if (!added->member || !added->name)
        return nnt_fail_memory(err);
    all->listing =
        nnt_region_format(all->region, "%s%s%s", all->listing, all->count ? ", " : "", added->name);
    all->count++;
    return all->listing ? 0 : nnt_fail_memory(err);
}

NNT_DEFINE_AUTO(zip_t, zip_discard)

static int read_directory(archive *all, nnt_error *err)
{
    const char *path = all->path;
    if (access(path, R_OK) < 0)
        return nnt_fail_errno(err, "cannot read %s", path);
    NNT_AUTO(zip_t) file = nnt_zip_open(path);
    if (!file && nnt_errno_is_shortage())
        return nnt_fail_errno(err, "cannot read %s", path);
    if (!file)
        return nnt_fail(err, -EBADMSG, "%s is truncated, or is not an .npz file", path);
    for (zip_int64_t i = 0; i < zip_get_num_entries(file, 0); i++) {
        const char *member = zip_get_name(file, (zip_uint64_t)i, 0);
        NNT_TRY(member ? add_entry(all, member, err) : nnt_fail_memory(err));
    }
    if (all->count == 0)
        return nnt_fail(err, -EBADMSG, "%s is damaged, or holds no .npy array", all->source->name);
    return 0;
}

static const entry *find(const archive *all, const char *name)
{
    for (size_t i = 0; i < all->count; i++) {
        if (strcasecmp(all->entries[i].name, name) == 0)
            return &all->entries[i];
    }
    return NULL;
}

/* "x" for "x_train" or "train_x", and "" for an array of another split. */
static const char *name_in_split(const archive *all, const char *name)
{
    size_t length = strlen(all->split);
    if (strlen(name) <= length)
        return "";
    size_t rest = strlen(name) - length - 1;
    if (name[length] == '_' && strncasecmp(name, all->split, length) == 0)
        return name + length + 1;
    if (name[rest] == '_' && strcasecmp(name + rest + 1, all->split) == 0)
        return nnt_region_format(all->region, "%.*s", (int)rest, name);
    return "";
}

static int keep_split(archive *all, nnt_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        const char *name = name_in_split(all, all->entries[i].name);
        if (!name)
            return nnt_fail_memory(err);
        if (*name)
            all->entries[kept++] = (entry){all->entries[i].member, name};
    }
    all->count = kept;
    if (kept == 0)
        return nnt_fail(err, -EINVAL, "%s has no split \"%.100s\"; it holds %.400s", all->path,
                        all->split, all->listing);
    return 0;
}

/* As numpy.savez(file, x, y) writes them. */
static void name_unnamed_pair(archive *all)
{
    if (all->count != 2 || strcmp(all->entries[0].name, "arr_0") != 0 ||
        strcmp(all->entries[1].name, "arr_1") != 0)
        return;
    all->entries[0].name = "x";
    all->entries[1].name = "y";
}

static int add_array(archive *all, const entry *array, bool is_label, nnt_error *err)
{
    const char *name =
        nnt_region_format(all->region, "%s, array %s", all->source->name, array->name);
    NNT_AUTO(nnt_source) part = name ? nnt_source_new(name) : NULL;
    if (!part)
        return nnt_fail_memory(err);
    NNT_AUTO(nnt_stream) stream = NULL;
    NNT_TRY(nnt_stream_open_member(all->path, array->member, name, &stream, err));
    if (!nnt_data_npy.has_magic(stream->magic))
        return nnt_fail(err, -EBADMSG, "%s is not in .npy format", name);
    NNT_TRY(nnt_data_npy.open_stream(part, &stream, err));
    part->fields[0].is_label = is_label;
    if (is_label)
        part->fields[0].scale = 1;
    return nnt_source_join(all->source, &part, err);
}

/* Adds the array called `letter`, or else those called `letter` and 0, 1 and so on. */
static int add_numbered(archive *all, const char *letter, bool is_label, nnt_error *err)
{
    const entry *array = find(all, letter);
    if (array)
        return add_array(all, array, is_label, err);
    for (size_t number = 0;; number++) {
        char name[32];
        snprintf(name, sizeof name, "%s%zu", letter, number);
        array = find(all, name);
        if (!array)
            return 0;
        NNT_TRY(add_array(all, array, is_label, err));
    }
}

static bool has_ports(const archive *all, nnt_port_info *const *ports, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!find(all, ports[i]->name))
            return false;
    }
    return count > 0;
}

static const char *const label_names[] = {"y", "labels", "label", "targets", "target"};

static bool is_label_name(const char *name)
{
    for (size_t i = 0; i < NNT_COUNT(label_names); i++) {
        size_t length = strlen(label_names[i]);
        if (strncasecmp(name, label_names[i], length) == 0 &&
            strspn(name + length, "0123456789") == strlen(name + length))
            return true;
    }
    return false;
}

/* The fields keep the arrays' names, by which a runner finds the inputs that they are for. */
static int add_named_input(archive *all, const entry *array, nnt_error *err)
{
    NNT_TRY(add_array(all, array, false, err));
    all->source->fields[all->source->n_fields - 1].name = array->name;
    return 0;
}

static int add_inputs(archive *all, const nnt_model_info *model, nnt_error *err)
{
    if (model && has_ports(all, model->inputs, model->n_inputs)) {
        for (size_t i = 0; i < model->n_inputs; i++)
            NNT_TRY(add_named_input(all, find(all, model->inputs[i]->name), err));
        return 0;
    }
    if (find(all, "x") || find(all, "x0"))
        return add_numbered(all, "x", false, err);

    size_t n_labels = 0;
    for (size_t i = 0; i < all->count; i++)
        n_labels += is_label_name(all->entries[i].name);
    size_t n_inputs = all->count - n_labels;
    if (n_inputs == 0 || (n_inputs > 1 && (model || n_labels == 0)))
        return nnt_fail(err, -EINVAL,
                        "%s holds %.400s; expected x and y, or arrays named after the model's "
                        "inputs and y%s",
                        all->source->name, all->listing,
                        !all->split && strcasestr(all->listing, "train")
                            ? "; choose a split as in FILE.npz:train"
                            : "");
    for (size_t i = 0; i < all->count; i++) {
        if (!is_label_name(all->entries[i].name))
            NNT_TRY(add_named_input(all, &all->entries[i], err));
    }
    return 0;
}

static int add_labels(archive *all, const nnt_model_info *model, nnt_error *err)
{
    size_t n_inputs = all->source->n_fields;
    for (size_t i = 0; i < NNT_COUNT(label_names) && all->source->n_fields == n_inputs; i++)
        NNT_TRY(add_numbered(all, label_names[i], true, err));
    if (all->source->n_fields > n_inputs || all->count == n_inputs || !model ||
        !has_ports(all, model->labels, model->n_labels))
        return 0;
    for (size_t i = 0; i < model->n_labels; i++)
        NNT_TRY(add_array(all, find(all, model->labels[i]->name), true, err));
    return 0;
}

static int open_named(nnt_source *source, const nnt_source_options *options, nnt_error *err)
{
    archive all = {.source = source, .listing = ""};
    NNT_TRY(nnt_source_begin_joining(source, &all.region, err));
    const char *end = end_of_path(source->name);
    all.path = nnt_region_format(all.region, "%.*s", (int)(end - source->name), source->name);
    all.split = *end ? end + 1 : NULL;
    if (!all.path)
        return nnt_fail_memory(err);
    NNT_TRY(read_directory(&all, err));
    if (all.split)
        NNT_TRY(keep_split(&all, err));
    if (!options->model || !has_ports(&all, options->model->inputs, options->model->n_inputs))
        name_unnamed_pair(&all);
    NNT_TRY(add_inputs(&all, options->model, err));
    return options->inputs_only ? 0 : add_labels(&all, options->model, err);
}

const nnt_data_format nnt_data_npz = {.has_name = has_name, .open_named = open_named};
