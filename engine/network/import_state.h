/* What the importer's own files share. */
#pragma once

#include "engine/network/import_walk.h"

enum {
    NNT_FIRST_STATE_INPUT = 5 /* Of a recurrent operator. */
};

/* What a walk knows about a value besides the value itself. */
typedef struct {
    size_t readers_left;
    bool is_setting; /* A shape, bound or scale depends on it, so it never trains. */
    bool feeds_softmax;
    double *owned; /* Its known elements, freed after the last reader. */
    nnt_batch_place place;
    unsigned repeats; /* A bit for each axis along which a computed value is known to repeat. */
} nnt_value_notes;

typedef struct nnt_import_state {
    const nnt_import_job *job;
    nnt_value_notes *notes; /* By place in the network. */
    nnt_value ***inputs_by_node;
    nnt_region kept;

    /* Of the node being lowered. */
    const nnt_operator *row;
    nnt_region scratch;
    nnt_value **inputs; /* The network's values, or stand-ins that suit the batch. */
} nnt_import_state;

/* `words` has spaces between them, and may be NULL. */
bool nnt_words_include(const char *words, const char *word);

/* Whether that input of a node is an initializer whose name shows it to be no weight. */
bool nnt_import_is_named_constant(const nnt_network *network, const nnt_network_node *node,
                                  size_t input, const nnt_value_notes *notes);

/* Zeroed memory that lasts until the next node. On NULL, the failure is recorded. */
void *nnt_import_scratch(nnt_import *im, size_t count, size_t size_bytes);

/* The same, but it lasts for the whole walk. */
void *nnt_import_keep(nnt_import *im, size_t count, size_t size_bytes);

/* Values. Unlike the functions of import.h, these also take ones that the network does not name. */

nnt_value nnt_value_of_stored(const nnt_stored_array *array, const char *name, bool may_train);
nnt_value nnt_value_of_tensor(nnt_element element, nnt_tensor *tensor);
bool nnt_value_is_known(const nnt_value *value);

/* An element of a value that is known. */
double nnt_value_at(const nnt_value *value, size_t index);

nnt_tensor *nnt_value_tensor(nnt_import *im, const nnt_value *value);

/* Makes a copy of `value` an output of the node. */
void nnt_import_give(nnt_import *im, size_t output, const nnt_value *value);

/* Whether a known result of this shape is small enough to be worked out now. */
bool nnt_shape_folds(const nnt_shape *shape);

/* Checks an axis, as nnt_import_axis() does, but one along which the batch may lie. */
size_t nnt_import_any_axis(nnt_import *im, int64_t axis, size_t rank);

/* Following the batch. Unless the job has an exported batch, no value has a place. */

nnt_batch_place nnt_batch_of_input(const nnt_import *im, size_t input);
bool nnt_batch_lies_along(const nnt_import *im, size_t input, size_t axis);
void nnt_batch_set_place(nnt_import *im, size_t output, nnt_batch_place place);

/* The shape of an input at the exported batch, which is what the network's constants assume. */
nnt_shape nnt_batch_exported_shape(const nnt_import *im, size_t input);

/* Turns the shape that input 0 is to be reshaped to from the exported batch to the present one, and
 * places the batch in output 0. `hint` is the likely axis, or NNT_NO_VALUE. */
nnt_shape nnt_batch_reshape(nnt_import *im, nnt_shape exported, size_t hint);

/* The axes along which an input, or output 0, is known to repeat: a bit for each. */
unsigned nnt_batch_repeats(const nnt_import *im, size_t input);
void nnt_batch_set_repeats(nnt_import *im, unsigned repeats);

/* These come before and after each node. */
void nnt_batch_adapt_inputs(nnt_import *im);
void nnt_batch_place_outputs(nnt_import *im);
