/* Joins a model's network files in one upload, and keeps external data within their folders. */
#include "client/lib/model_networks.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "client/lib/description.h"
#include "client/lib/ini_entry.h"
#include "client/lib/upload.h"
#include "proto/message.h"

typedef struct {
    nnt_client *client;
    nnt_link *link;
    Nnt__Pb__ModelAdd *body;
    nnt_region *region;
    uint64_t sent_bytes;
} sender;

bool nnt_path_is_network(const char *path)
{
    return nnt_path_has_extension(path, ".onnx") || nnt_path_has_extension(path, ".tflite");
}

Nnt__Pb__SentFile *nnt_section_add_file(Nnt__Pb__Section *section, const char *name,
                                        nnt_region *region)
{
    Nnt__Pb__SentFile *file = nnt_message_new(region, &nnt__pb__sent_file__descriptor);
    if (!file)
        return NULL;
    file->name = nnt_region_format(region, "%s", name);
    bool ok =
        file->name && nnt_description_append(region, &section->files, &section->n_files, file);
    return ok ? file : NULL;
}

static int send_file(sender *s, const char *path, Nnt__Pb__SentFile *file, nnt_error *err)
{
    NNT_PB_SET(file, offset_bytes, s->sent_bytes);
    NNT_TRY(
        nnt_upload_append(s->client, s->link, s->body->files_upload, path, &file->size_bytes, err));
    file->has_size_bytes = true;
    s->sent_bytes += file->size_bytes;
    return 0;
}

static bool climbs(const char *location)
{
    for (const char *part = location; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", length) == 0)
            return true;
        part += length;
    }
    return false;
}

static bool is_within(const char *real_path, const char *real_folder)
{
    size_t length = strlen(real_folder);
    return strncmp(real_path, real_folder, length) == 0 &&
           (real_path[length] == '/' || real_folder[length - 1] == '/');
}

/* A link may lead to where the model's own file really is, as in Hugging Face's cache. */
static int check_links(const char *model, const char *folder, const char *path, nnt_error *err)
{
    NNT_AUTO_FREE char *real_path = realpath(path, NULL);
    NNT_AUTO_FREE char *real_folder = real_path ? realpath(folder, NULL) : NULL;
    NNT_AUTO_FREE char *real_model = real_folder ? realpath(model, NULL) : NULL;
    struct stat about;
    if (!real_model || stat(real_path, &about) < 0)
        return nnt_fail_errno(err, "cannot read its external data %.300s", path);
    if (!is_within(real_path, real_folder) && !is_within(real_path, dirname(real_model)))
        return nnt_fail(err, -EINVAL,
                        "its external data %.300s is a link that leaves the model's folder", path);
    if (!S_ISREG(about.st_mode))
        return nnt_fail(err, -EINVAL, "its external data %.300s is not a regular file", path);
    return 0;
}

static int send_external(sender *s, Nnt__Pb__Section *section, const char *location, nnt_error *err)
{
    if (*location == '/' || climbs(location))
        return nnt_fail(err, -EINVAL,
                        "the path of its external data, \"%.200s\", leaves the model's folder",
                        location);
    const char *model = section->files[0]->name;
    char *copy = nnt_region_format(s->region, "%s", model);
    const char *folder = copy ? dirname(copy) : NULL;
    const char *path = folder ? nnt_path_in(s->region, folder, location) : NULL;
    Nnt__Pb__SentFile *file = nnt_section_add_file(section, location, s->region);
    if (!path || !file)
        return nnt_fail_memory(err);
    NNT_TRY(check_links(model, folder, path, err));
    return send_file(s, path, file, err);
}

static int send_wanted(sender *s, const Nnt__Pb__Description *wanted, nnt_error *err)
{
    const Nnt__Pb__Description *description = s->body->description;
    if (!wanted || wanted->n_sections != description->n_sections)
        return nnt_fail(err, -EPROTO, "the daemon did not say which files the model needs");
    for (size_t i = 0; i < wanted->n_sections; i++) {
        Nnt__Pb__Section *section = description->sections[i];
        for (size_t j = 0; section->n_files && j < wanted->sections[i]->n_files; j++) {
            const char *location = nnt_text_or_empty(wanted->sections[i]->files[j]->name);
            int rc = send_external(s, section, location, err);
            if (rc < 0)
                return nnt_fail_within(err, rc, "%.300s", section->files[0]->name);
        }
    }
    return 0;
}

static int send_all(sender *s, nnt_error *err)
{
    const Nnt__Pb__Description *description = s->body->description;
    for (size_t i = 0; i < description->n_sections; i++) {
        Nnt__Pb__Section *section = description->sections[i];
        if (section->n_files)
            NNT_TRY(send_file(s, section->files[0]->name, section->files[0], err));
    }
    Nnt__Pb__ModelAdd question = NNT__PB__MODEL_ADD__INIT;
    question.name = s->body->name;
    question.description = s->body->description;
    NNT_PB_SET(&question, files_upload, s->body->files_upload);
    NNT_PB_SET(&question, inspect, true);
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
    NNT_TRY(nnt_link_call(s->link, NNT_REQUEST(MODEL_ADD, model_add, &question), NNT_REPLY(MODEL),
                          &reply, err));
    return send_wanted(s, reply->model->description, err);
}

static bool has_files(const Nnt__Pb__Description *description)
{
    for (size_t i = 0; i < description->n_sections; i++) {
        if (description->sections[i]->n_files)
            return true;
    }
    return description->carrier != NULL;
}

int nnt_networks_send(nnt_client *client, nnt_link *link, Nnt__Pb__ModelAdd *body,
                      nnt_region *region, nnt_error *err)
{
    if (!has_files(body->description))
        return 0;
    if (link->protocol < NNT_PROTOCOL_FILES)
        return nnt_fail(err, -ENOTSUP,
                        "this daemon is too old to read ONNX, TFLite or safetensors files; "
                        "restart it");
    body->has_files_upload = true;
    if (body->description->carrier)
        return nnt_upload_file(client, link, body->description->carrier, &body->files_upload, err);

    NNT_TRY(nnt_upload_open(link, &body->files_upload, err));
    int rc = send_all(&(sender){client, link, body, region, 0}, err);
    /* Otherwise the daemon would log a client that left in the middle of an upload. */
    if (rc < 0 && link->fd >= 0 && !link->unanswered)
        nnt_link_call(link,
                      NNT_REQUEST(UPLOAD_ABORT, upload_abort, NNT_BODY_ID(body->files_upload)),
                      NNT_REPLY_NONE, NULL, NULL);
    return rc;
}
