/* Turns a stream of samples, cut anywhere, into checksummed records. It holds no whole record, so
 * its memory does not grow with their size. */
#pragma once

#include <xxhash.h>

#include "storage/datasets.h"

/* Takes the next bytes of the file. */
typedef int nnt_record_sink(void *context, const void *data, size_t size_bytes, nnt_error *err);

typedef struct {
    nnt_stored_field *fields; /* With the range of the values so far. */
    size_t n_fields;
    size_t record_bytes;
    uint64_t samples; /* Complete ones. */

    /* The rest is private. */
    nnt_region region;
    size_t field_bytes[NNT_STORE_MAX_FIELDS];
    XXH3_state_t *checksum;
    size_t field;        /* The one under way. */
    size_t offset_bytes; /* Within that field. */
    unsigned char cut_element[8];
    size_t cut_bytes;
} nnt_record_encoder;

/* Checks and copies the fields. Start from a zeroed encoder, and clear it even if this fails. */
int nnt_record_encoder_init(nnt_record_encoder *encoder, const nnt_stored_field *fields,
                            size_t n_fields, nnt_error *err);
void nnt_record_encoder_clear(nnt_record_encoder *encoder);

int nnt_record_encoder_write(nnt_record_encoder *encoder, const void *data, size_t size_bytes,
                             nnt_record_sink *sink, void *context, nnt_error *err);

/* Fails unless it was given at least one record, and only whole ones. */
int nnt_record_encoder_check_end(const nnt_record_encoder *encoder, nnt_error *err);
