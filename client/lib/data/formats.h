/* What the readers of data share. A new format is one file and one row of the table in source.c. */
#pragma once

#include "base/region.h"
#include "client/lib/data/source.h"
#include "client/lib/data/stream.h"

/* A format is told by the source's name, or else by the first bytes of the file. Its function sets
 * the source's samples, fields and reader; after a failure the source is only freed. */
typedef struct {
    bool (*has_name)(const char *name);
    int (*open_named)(nnt_source *source, const nnt_source_options *options, nnt_error *err);

    bool (*has_magic)(const uint8_t magic[NNT_STREAM_MAGIC_BYTES]);
    /* The stream is just past the magic, and may be taken with NNT_MOVE. */
    int (*open_stream)(nnt_source *source, nnt_stream **stream, nnt_error *err);

    bool takes_seed;
} nnt_data_format;

extern const nnt_data_format nnt_data_idx;
extern const nnt_data_format nnt_data_images;
extern const nnt_data_format nnt_data_list;
extern const nnt_data_format nnt_data_npy;
extern const nnt_data_format nnt_data_npz;
extern const nnt_data_format nnt_data_random;
extern const nnt_data_format nnt_data_raw;
extern const nnt_data_format nnt_data_table;

/* A source with no fields and no reader yet, or NULL. */
nnt_source *nnt_source_new(const char *name);

/* Replaces `*source` by one that owns it and gives the same samples. The caller may then give that
 * a state, and a reader or preprocessing of its own. */
int nnt_source_wrap(nnt_source **source, nnt_error *err);

int nnt_source_add_field(nnt_source *source, const nnt_source_field *field, nnt_error *err);

/* Adds a float32 field for each of the model's inputs, and then for each of its labels. */
int nnt_source_add_model_fields(nnt_source *source, const nnt_model_info *model, nnt_error *err);

/* Makes a source that joins the samples of parts. `*names`, unless NULL, lasts as long as it. */
int nnt_source_begin_joining(nnt_source *whole, nnt_region **names, nnt_error *err);

/* Adds a part's fields, and takes it on success. */
int nnt_source_join(nnt_source *whole, nnt_source **part, nnt_error *err);

/* Replaces `*source` by one that also has the labels in a file, or in a list of files. After a
 * failure it may be NULL. */
int nnt_source_add_labels(nnt_source **source, const char *paths, nnt_error *err);

enum {
    NNT_NPY_HEADER_MAX_BYTES = 256
};

/* Writes what precedes the tensor's values in a version 1.0 .npy file, and returns its length. */
size_t nnt_npy_format_header(const nnt_tensor *tensor, char header[NNT_NPY_HEADER_MAX_BYTES]);
