/* safetensors files: a JSON header that names each tensor, and then their bytes. Ours also carry
 * the model's description. docs/files.md has the details. */
#pragma once

#include "engine/formats/writer.h"
#include "engine/runtime/session.h"

typedef enum {
    NNT_SAFETENSORS_MODEL,   /* Everything but the adapters that are merged. */
    NNT_SAFETENSORS_ADAPTERS /* Only what trains, and no description. */
} nnt_safetensors_part;

/* The weights' preprocessing, as bytes that the engine does not read. It may be empty. */
typedef struct {
    const void *data;
    size_t size_bytes;
} nnt_safetensors_note;

int nnt_safetensors_read_note(int fd, nnt_region *region, nnt_safetensors_note *note,
                              nnt_error *err);

int nnt_safetensors_write(const nnt_session *session, nnt_safetensors_part part,
                          nnt_safetensors_note note, const nnt_writer *writer, nnt_error *err);

/* Each lists names, or has an empty message. */
typedef struct {
    nnt_error missing;
    nnt_error unexpected;
} nnt_safetensors_warnings;

/* Loads over the session's values, by name. `over_base` says that those are pretrained, so that the
 * file may hold only some; otherwise it may lack nothing but adapters. */
int nnt_safetensors_read(nnt_session *session, int fd, bool over_base,
                         nnt_safetensors_warnings *warnings, nnt_error *err);

/* Counts the file's tensors that the model has no place for. If the model's networks are of an
 * earlier `revision`, it fails with -EINVAL unless nnt wrote the file under that one. */
int nnt_safetensors_count_unexpected(const nnt_model *model, unsigned revision, int fd,
                                     size_t *count, nnt_error *err);

/* Adds the sections that a file carries to a description. `file` is its name, for messages. */
int nnt_safetensors_read_description(int fd, const char *file, nnt_description *description,
                                     nnt_error *err);
