/* Reads backbones depth first, into one list of sections. */
#include "client/lib/backbone.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/text.h"
#include "client/lib/ini_entry.h"
#include "client/lib/ini_lines.h"
#include "client/lib/model_networks.h"
#include "proto/frame.h"

typedef struct {
    const char *folder;
    nnt_region *region;
    nnt_ini_warnings *warnings;
    Nnt__Pb__Section **sections;
    size_t n_sections;
    size_t n_keys;
    uint64_t size_bytes; /* Of the files so far, each counted as often as it is named. */
    struct stat open_files[NNT_BACKBONE_MAX_DEPTH + 1]; /* By depth. */
} gathering;

static bool join_settings(Nnt__Pb__Section *to, const Nnt__Pb__Section *from, nnt_region *region)
{
    for (size_t i = 0; i < from->n_settings; i++) {
        if (!nnt_description_append(region, &to->settings, &to->n_settings, from->settings[i]))
            return false;
    }
    return true;
}

/* A repeated section belongs at its first place, and so does its backbone. */
static int merge_repeats(Nnt__Pb__Description *file, nnt_region *region, nnt_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < file->n_sections; i++) {
        Nnt__Pb__Section *section = file->sections[i];
        size_t first = 0;
        while (first < kept && strcasecmp(file->sections[first]->name, section->name) != 0)
            first++;
        if (first == kept)
            file->sections[kept++] = section;
        else if (!join_settings(file->sections[first], section, region))
            return nnt_fail_memory(err);
    }
    file->n_sections = kept;
    return 0;
}

static nnt_ini_entry backbone_of(const Nnt__Pb__Section *section)
{
    for (size_t i = section->n_settings; i-- > 0;) {
        if (strcasecmp(section->settings[i]->key, "backbone") == 0)
            return nnt_ini_entry_of(section, section->settings[i]);
    }
    return (nnt_ini_entry){0};
}

static int stat_regular(const char *path, struct stat *about, nnt_error *err)
{
    if (stat(path, about) < 0)
        return nnt_fail_errno(err, "cannot read %s", path);
    if (!S_ISREG(about->st_mode))
        return nnt_fail(err, -EINVAL, "%s is not a regular file", path);
    return 0;
}

static int note_network(gathering *all, Nnt__Pb__Section *section, const char *name, nnt_error *err)
{
    const char *path = nnt_path_in(all->region, all->folder, name);
    if (!path || !nnt_section_add_file(section, path, all->region))
        return nnt_fail_memory(err);
    struct stat about;
    return stat_regular(path, &about, err);
}

/* Files are told apart by their inodes, so that no link or other spelling hides a cycle. */
static int admit_file(gathering *all, const char *path, size_t depth, nnt_error *err)
{
    struct stat about;
    NNT_TRY(stat_regular(path, &about, err));
    for (size_t i = 0; i < depth; i++) {
        if (all->open_files[i].st_dev == about.st_dev && all->open_files[i].st_ino == about.st_ino)
            return nnt_fail(err, -ELOOP, "%s includes itself", path);
    }
    if (depth > NNT_BACKBONE_MAX_DEPTH)
        return nnt_fail(err, -E2BIG, "backbones are nested over the limit of %d deep",
                        NNT_BACKBONE_MAX_DEPTH);
    all->size_bytes += (uint64_t)about.st_size;
    if (all->size_bytes > NNT_INI_MAX_BYTES)
        return nnt_fail(err, -EFBIG, "the model with its backbones is over the limit of %d MiB",
                        NNT_INI_MAX_BYTES >> 20);
    all->open_files[depth] = about;
    return 0;
}

static int read_backbone(gathering *all, const char *name, size_t depth,
                         Nnt__Pb__Description **file, nnt_error *err)
{
    if (!nnt_path_has_extension(name, ".ini"))
        return nnt_fail(err, -EINVAL,
                        "found \"%.200s\", expected the name of an .ini, .onnx or .tflite file",
                        name);
    const char *path = nnt_path_in(all->region, all->folder, name);
    if (!path)
        return nnt_fail_memory(err);
    NNT_TRY(admit_file(all, path, depth, err));
    NNT_TRY(nnt_description_read(path, all->region, file, all->warnings, err));

    size_t kept = 0;
    for (size_t i = 0; i < (*file)->n_sections; i++) {
        if (!nnt_section_name_is_reserved((*file)->sections[i]->name))
            (*file)->sections[kept++] = (*file)->sections[i];
    }
    (*file)->n_sections = kept;
    return kept ? 0 : nnt_fail(err, -EINVAL, "%s has no layers", path);
}

static int refuse_section(const Nnt__Pb__Section *section, int limit, const char *what,
                          nnt_error *err)
{
    nnt_ini_entry heading = nnt_ini_entry_of(section, NULL);
    return nnt_ini_entry_fail(&heading, err, "a model has at most %d %s, with its backbones", limit,
                              what);
}

static int count_keys(gathering *all, const Nnt__Pb__Description *file, nnt_error *err)
{
    for (size_t i = 0; i < file->n_sections; i++) {
        all->n_keys += file->sections[i]->n_settings;
        if (all->n_keys > NNT_DESCRIPTION_MAX_KEYS)
            return refuse_section(file->sections[i], NNT_DESCRIPTION_MAX_KEYS, "keys", err);
    }
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): admit_file() bounds the depth. */
static int gather(gathering *all, Nnt__Pb__Description *file, size_t depth, nnt_error *err)
{
    NNT_TRY(count_keys(all, file, err));
    NNT_TRY(merge_repeats(file, all->region, err));

    for (size_t i = 0; i < file->n_sections; i++) {
        Nnt__Pb__Section *section = file->sections[i];
        if (all->n_sections == NNT_DESCRIPTION_MAX_SECTIONS)
            return refuse_section(section, NNT_DESCRIPTION_MAX_SECTIONS, "sections", err);
        if (depth > 0)
            NNT_PB_SET(section, depth, (uint32_t)depth);
        if (!nnt_description_append(all->region, &all->sections, &all->n_sections, section))
            return nnt_fail_memory(err);

        nnt_ini_entry backbone = backbone_of(section);
        if (!backbone.value || nnt_section_name_is_reserved(section->name))
            continue;
        Nnt__Pb__Description *inner = NULL;
        int rc = nnt_path_is_network(backbone.value)
                     ? note_network(all, section, backbone.value, err)
                     : read_backbone(all, backbone.value, depth + 1, &inner, err);
        if (rc < 0)
            return nnt_ini_entry_locate(&backbone, rc, err);
        if (inner)
            NNT_TRY(gather(all, inner, depth + 1, err));
    }
    return 0;
}

int nnt_backbones_insert(Nnt__Pb__Description *description, const char *path, const char *folder,
                         nnt_region *region, nnt_ini_warnings *warnings, nnt_error *err)
{
    gathering all = {.folder = folder, .region = region, .warnings = warnings};
    if (path && stat(path, &all.open_files[0]) < 0)
        return nnt_fail_errno(err, "cannot read %s", path);
    all.size_bytes = (uint64_t)all.open_files[0].st_size;
    NNT_TRY(gather(&all, description, 0, err));
    description->sections = all.sections;
    description->n_sections = all.n_sections;
    return 0;
}
