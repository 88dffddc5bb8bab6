/* What reading and writing a safetensors file share. */
#pragma once

#include <jansson.h>

#include "engine/formats/safetensors/safetensors.h"

NNT_DEFINE_AUTO(json_t, json_decref)

#define NNT_SAFETENSORS_METADATA "__metadata__"

/* Our keys in the metadata, whose values are all strings. */
#define NNT_METADATA_DESCRIPTION "nnt.description"
#define NNT_METADATA_PART "nnt.part"
#define NNT_METADATA_REVISION "nnt.network_revision"
#define NNT_METADATA_LORA "nnt.lora"
#define NNT_METADATA_LORA_SCALE "nnt.lora_scale"
#define NNT_METADATA_PREPROCESSING "nnt.preprocessing"

enum {
    NNT_SAFETENSORS_MAX_HEADER_BYTES = 32 << 20,
    NNT_SAFETENSORS_BLOCK_ELEMENTS = 8192, /* So many are converted at a time. */
};

typedef struct {
    const char *name;
    size_t element_bytes;
    /* NULL for a type that weights cannot have. */
    void (*to_floats)(const nnt_kernels *kernels, size_t count, const void *data, float *out);
} nnt_safetensors_dtype;

typedef struct {
    const nnt_safetensors_dtype *dtype;
    nnt_shape shape;
    uint64_t offset_bytes; /* In the file. */
    uint64_t size_bytes;
} nnt_safetensors_entry;

typedef struct {
    json_t *tensors;  /* An object, by name. */
    json_t *metadata; /* May be NULL. */
    uint64_t data_offset_bytes;
    uint64_t data_bytes;
    nnt_region region; /* Holds the JSON, which is only to be read. */
} nnt_safetensors_header;

/* Checks every entry against the file's size. Clear the header even after a failure. */
int nnt_safetensors_header_read(int fd, nnt_safetensors_header *header, nnt_error *err);
void nnt_safetensors_header_clear(nnt_safetensors_header *header);
#define NNT_AUTO_SAFETENSORS_HEADER                                                                \
    __attribute__((cleanup(nnt_safetensors_header_clear))) nnt_safetensors_header

/* Takes an entry out of `tensors`. */
void nnt_safetensors_header_drop(const nnt_safetensors_header *header, const char *name);

int nnt_safetensors_entry_read(const nnt_safetensors_header *header, const char *name,
                               nnt_safetensors_entry *entry, nnt_error *err);

/* NULL if the file has none. */
const char *nnt_safetensors_metadata(const nnt_safetensors_header *header, const char *key);

/* What files call a variable, and its shape in them. */
const char *nnt_safetensors_name(const nnt_model *model, const nnt_variable *variable);
nnt_shape nnt_safetensors_shape(const nnt_model *model, const nnt_variable *variable);

/* The model's description as JSON text, for the caller to free(). */
int nnt_safetensors_describe(const nnt_model *model, char **out, nnt_error *err);

/* Jansson takes a lack of memory for bad text, or drops a part without a word. So call the first
 * before using it, and afterwards pass the outcome through the second. */
void nnt_json_watch_memory(void);
int nnt_json_outcome(int rc, nnt_error *err);

/* Refuses JSON of too many values: a header, or one of its texts, where escapes may have hidden
 * them from the header's count. */
int nnt_safetensors_check_values(const char *text, size_t text_bytes, nnt_error *err);

/* Parses text into a region, whose values need no json_decref() and must not be changed. It fails
 * past that limit or without memory; bad text only gives NULL. `error` may be NULL. */
int nnt_json_parse(const char *text, size_t text_bytes, nnt_region *region, json_t **out,
                   json_error_t *error, nnt_error *err);

/* The bytes in base64, or NULL if memory is out. */
json_t *nnt_safetensors_encode(const void *data, size_t size_bytes);
