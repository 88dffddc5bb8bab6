/* A source yields samples in order, as the records that a dataset stores, in bounded memory. */
#pragma once

#include <nnt/nnt.h>

#include "base/alloc.h"
#include "base/error.h"
#include "client/lib/data/progress.h"
#include "client/lib/data/reading.h"
#include "proto/preprocessing.pb-c.h"

enum {
    NNT_SOURCE_MAX_FIELDS = 64,
    NNT_SOURCE_MAX_RECORD_BYTES = 256 << 20,
};

#define NNT_SOURCE_UNCOUNTED UINT64_MAX

typedef struct {
    bool is_label;
    nnt_dtype dtype;
    nnt_shape shape; /* Of one sample. */
    float scale;
    const char *name; /* Borrowed. NULL for x or y, with a number if there are several. */
} nnt_source_field;

typedef struct nnt_source nnt_source;

struct nnt_source {
    const char *name; /* For messages. Borrowed from whoever opened the source. */
    uint64_t samples; /* At least 1, or NNT_SOURCE_UNCOUNTED until the reader meets the end. */
    uint64_t position;
    size_t record_bytes;
    bool in_memory;
    size_t n_fields; /* At least 1, with the inputs first. */
    nnt_source_field fields[NNT_SOURCE_MAX_FIELDS];

    /* How its files became samples, or NULL. It is complete once the source is open. */
    const Nnt__Pb__Preprocessing *preprocessing;
    /* The file or row that a sample came from, for people, or NULL if samples have only numbers.
     * It takes a sample of the latest read, and its result lasts until the next call. */
    const char *(*origin)(nnt_source *source, uint64_t sample);

    nnt_source *inner; /* What nnt_source_wrap() put inside it, or NULL. */

    /* The reader's. */
    int (*read)(nnt_source *source, size_t count, void *records, nnt_error *err);
    void (*free_state)(void *state);
    void *state;
};

typedef struct {
    const char *labels;          /* A file or a list of files, or NULL. */
    const nnt_model_info *model; /* For sources that have no shapes of their own, or NULL. */
    float scale;                 /* Of the inputs, or 0 for the format's. */
    uint64_t seed;
    int has_seed;
    bool is_raw; /* Whatever its name. */
    nnt_reading reading;
    /* Of the dataset that the samples join, or of the training data or weights that they meet, or
     * NULL. It settles what `reading` leaves open, and its classes keep their numbers. */
    const Nnt__Pb__Preprocessing *known;
    bool inputs_only;      /* For inference: labels are neither needed nor read. */
    nnt_progress progress; /* Of the passes that opening it takes. */
} nnt_source_options;

/* `name` is a file in any format, a list of array files, or "random:N". */
int nnt_source_open(const char *name, const nnt_source_options *options, nnt_source **source,
                    nnt_error *err);

/* Checks the source's shapes against the model's, and replaces `*source` by one that also checks
 * class numbers as it reads them. A source without labels may fit. */
int nnt_source_fit_model(nnt_source **source, const nnt_model_info *model, nnt_error *err);

/* Opens a file that holds one array, which gives one field. */
int nnt_source_open_array(const char *path, nnt_source **source, nnt_error *err);

typedef struct {
    const nnt_tensor *inputs;
    size_t n_inputs;
    const nnt_tensor *labels;
    size_t n_labels;
    bool one_sample; /* Otherwise first axes count the samples. */
} nnt_source_tensors;

/* Borrows the tensors' data until the source is freed. */
int nnt_source_open_tensors(const char *name, const nnt_source_tensors *tensors,
                            nnt_source **source, nnt_error *err);

/* Borrows the generator until the source is freed. */
int nnt_source_open_generator(const char *name, const nnt_generator *generator, nnt_source **source,
                              nnt_error *err);

/* How many of the remaining samples fit in that many bytes, but at least one while any remain. */
size_t nnt_source_batch(const nnt_source *source, size_t size_bytes);

/* Reads the next `count` samples, which must remain. Reading the last also checks the file's end.
 * An uncounted source may give fewer, as its position then shows. */
int nnt_source_read(nnt_source *source, size_t count, void *records, nnt_error *err);

void nnt_source_free(nnt_source *source);

NNT_DEFINE_AUTO(nnt_source, nnt_source_free)

/* Whether it is several names with commas between them, and not one file's. */
bool nnt_source_is_list(const char *name);

/* Whether it is "FILE.npz:SPLIT". */
bool nnt_source_is_split(const char *name);

bool nnt_source_is_random(const char *name);

/* The N of "random:N". */
int nnt_source_random_count(const char *name, uint64_t *samples, nnt_error *err);
