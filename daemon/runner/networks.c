/* Finds a network's files in the upload, and hands them to the reader of their format. */
#include "daemon/runner/networks.h"

#include <string.h>

#include "base/text.h"
#include "daemon/runner/describe.h"
#include "engine/formats/tflite/tflite.h"
#include "engine/network/skeleton.h"
#include "proto/frame.h"
#include "proto/message.h"

enum {
    MAX_EXTERNAL_FILES = 4096, /* Of one network. */
    MAX_LOCATION_BYTES = 1024,
};

static const struct {
    const char *extension;
    int (*read)(const nnt_network_file *file, nnt_region *region, nnt_skeleton *out,
                nnt_error *err);
} formats[] = {
    {".onnx", nnt_onnx_skeleton},
    {".tflite", nnt_tflite_skeleton},
};

typedef struct {
    const Nnt__Pb__Section *section;
    nnt_file_range found;
    Nnt__Pb__Section *wanted; /* Lists what was not sent. If it is NULL, that is an error. */
    nnt_region *region;
    unsigned revisions_ago;
} search;

static nnt_file_range range_of(const Nnt__Pb__SentFile *file)
{
    return (nnt_file_range){file->offset_bytes, file->size_bytes};
}

static const Nnt__Pb__SentFile *find_file(const Nnt__Pb__Section *section, size_t first,
                                          const char *name)
{
    for (size_t i = first; i < section->n_files; i++) {
        if (section->files[i]->name && strcmp(section->files[i]->name, name) == 0)
            return section->files[i];
    }
    return NULL;
}

static int want(search *s, const char *location, nnt_error *err)
{
    if (find_file(s->wanted, 0, location))
        return 0;
    if (s->wanted->n_files == MAX_EXTERNAL_FILES || strlen(location) > MAX_LOCATION_BYTES)
        return nnt_fail(err, -E2BIG,
                        "the limits are %d files of external data, with names of %d bytes",
                        MAX_EXTERNAL_FILES, MAX_LOCATION_BYTES);
    if (!s->wanted->files)
        s->wanted->files = nnt_region_alloc(s->region, MAX_EXTERNAL_FILES, sizeof(void *));
    Nnt__Pb__SentFile *file = nnt_message_new(s->region, &nnt__pb__sent_file__descriptor);
    if (file)
        file->name = nnt_region_format(s->region, "%s", location);
    if (!s->wanted->files || !file || !file->name)
        return nnt_fail_memory(err);
    s->wanted->files[s->wanted->n_files++] = file;
    return 0;
}

static int find_external(void *context, const char *location, const nnt_file_range **range,
                         nnt_error *err)
{
    search *s = context;
    const Nnt__Pb__SentFile *file = find_file(s->section, 1, location);
    *range = file ? &s->found : NULL;
    if (file) {
        s->found = range_of(file);
        return 0;
    }
    if (s->wanted)
        return want(s, location, err);
    return nnt_fail(err, -EINVAL, "its external data, %.200s, was not sent", location);
}

static int read_network(const Nnt__Pb__Job *job, search *s, nnt_region *region, nnt_skeleton *out,
                        nnt_error *err)
{
    const Nnt__Pb__SentFile *own = s->section->files[0];
    const char *name = own->name ? own->name : "";
    nnt_network_file file = {job->files_fd, range_of(own), find_external, s, s->revisions_ago};
    for (size_t i = 0; i < NNT_COUNT(formats); i++) {
        if (!nnt_path_has_extension(name, formats[i].extension))
            continue;
        int rc = formats[i].read(&file, region, out, err);
        return rc < 0 ? nnt_fail_within(err, rc, "%.300s", name) : 0;
    }
    return nnt_fail(err, -EINVAL, "%.300s: its extension names no format of networks", name);
}

int nnt_section_skeleton(const Nnt__Pb__Job *job, const Nnt__Pb__Section *section,
                         unsigned revisions_ago, nnt_region *region, nnt_skeleton *out,
                         nnt_error *err)
{
    search s = {.section = section, .revisions_ago = revisions_ago};
    return read_network(job, &s, region, out, err);
}

int nnt_runner_inspect(const Nnt__Pb__Job *job, nnt_runner_link *link, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    Nnt__Pb__Description wanted = NNT__PB__DESCRIPTION__INIT;
    if (!NNT_NEW_MESSAGES(&region, section, job->description->n_sections, &wanted, sections))
        return nnt_fail_memory(err);
    for (size_t i = 0; i < wanted.n_sections; i++) {
        search s = {job->description->sections[i], .wanted = wanted.sections[i], .region = &region};
        NNT_AUTO_REGION scratch = {0};
        nnt_skeleton unused;
        if (s.section->n_files)
            NNT_TRY(read_network(job, &s, &scratch, &unused, err));
    }
    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    done.description = &wanted;
    return NNT_RUNNER_SEND(link, DONE, done, &done, err);
}
