/* Reads TensorBoard's event files with none of the code, schema or libraries that write them.
 * Everything lasts until the daemon is freed. */
#pragma once

#include "tests/e2e/ctl.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} message;

/* Occurrence `index` of a field, as its bytes; `data` is NULL if there is none. */
message field_at(message from, unsigned number, size_t index);
size_t field_count(message from, unsigned number);

/* These expect the field to be there. */
int64_t integer_field(message from, unsigned number);
double real_field(message from, unsigned number);
const char *text_field(nnt_test_daemon *d, message from, unsigned number, size_t index);

typedef struct {
    const char *path;
    size_t count;
    message *items;
    size_t stray_bytes; /* Of a last record that is not whole. */
} events;

/* Reads the folder's only event file, and checks every checksum. It is empty if there is none. */
events read_events(nnt_test_daemon *d, const char *folder);

typedef struct {
    size_t count;
    int64_t *steps;
    message *values;
} series;

series series_of(nnt_test_daemon *d, events all, const char *tag);

/* The file's only graph. */
message graph_of(events all);
