/* An ONNX graph on its way to a file. It holds no weights, only their variables.
 *
 * As with nnt_graph, building needs no error check: once memory is out, every builder returns a
 * placeholder. */
#pragma once

#include "engine/formats/writer.h"
#include "engine/onnx/onnx.h"
#include "engine/runtime/session.h"

typedef struct nnt_draft_attribute nnt_draft_attribute;
typedef struct nnt_draft_value nnt_draft_value;

struct nnt_draft_attribute {
    const char *name;
    nnt_onnx_attribute_type type;
    float number;
    int64_t integers[NNT_MAX_RANK];
    size_t count;
    nnt_draft_attribute *next;
};

/* An input, an initializer, or a node together with its one output. */
struct nnt_draft_value {
    const char *name;
    size_t index; /* In the order of making. */
    bool needed;

    const char *op_type;
    nnt_draft_value **inputs;
    size_t n_inputs;
    nnt_draft_attribute *attributes;
    const nnt_node *refused; /* The node of ours that it stands for, if ONNX has nothing like it. */

    /* Of ports and initializers. */
    nnt_onnx_data_type type;
    nnt_shape shape;
    const void *data;
    const nnt_variable *variable;
    bool infers_one; /* A list of lengths in which one may be -1. */
};

typedef struct {
    nnt_region region;
    nnt_draft_value **values; /* Each after those that it reads. */
    size_t count;
    size_t capacity;
    size_t n_made;
    nnt_draft_value **inputs;
    size_t n_inputs;
    nnt_draft_value **outputs;
    size_t n_outputs;
    bool dynamic_batch;
    bool out_of_memory;
    nnt_draft_value placeholder;
    nnt_graph *source; /* Owned, since constants borrow from it. */
} nnt_draft;

void nnt_draft_clear(nnt_draft *draft);
#define NNT_AUTO_DRAFT __attribute__((cleanup(nnt_draft_clear))) nnt_draft

/* Zeroed memory that lasts as long as the draft. On NULL, the failure is recorded. */
void *nnt_draft_alloc(nnt_draft *draft, size_t count, size_t size_bytes);

/* Appends a copy of `value`, and names it if it has no name. */
nnt_draft_value *nnt_draft_add(nnt_draft *draft, nnt_draft_value value);
void nnt_draft_keep(nnt_draft *draft, nnt_draft_value *value);

/* Inputs at the end may be NULL. */
nnt_draft_value *nnt_draft_node(nnt_draft *draft, const char *op_type,
                                nnt_draft_value *const *inputs, size_t n_inputs);
#define NNT_NODE(draft, op_type, ...)                                                              \
    nnt_draft_node((draft), (op_type), (nnt_draft_value *[]){__VA_ARGS__},                         \
                   sizeof((nnt_draft_value *[]){__VA_ARGS__}) / sizeof(nnt_draft_value *))

/* These give a node an attribute, and return the node. A shape serves as a short list. */
nnt_draft_value *nnt_draft_int(nnt_draft *draft, nnt_draft_value *node, const char *name,
                               size_t number);
nnt_draft_value *nnt_draft_ints(nnt_draft *draft, nnt_draft_value *node, const char *name,
                                nnt_shape list);
nnt_draft_value *nnt_draft_float(nnt_draft *draft, nnt_draft_value *node, const char *name,
                                 float number);

/* Constants. The first two borrow their elements. */
nnt_draft_value *nnt_draft_floats(nnt_draft *draft, nnt_shape shape, const float *elements);
nnt_draft_value *nnt_draft_integers(nnt_draft *draft, size_t count, const int64_t *elements);
nnt_draft_value *nnt_draft_list(nnt_draft *draft, nnt_shape list);
nnt_draft_value *nnt_draft_scalar(nnt_draft *draft, double number);

nnt_draft_value *nnt_draft_cast(nnt_draft *draft, nnt_draft_value *x, nnt_onnx_data_type type);
nnt_draft_value *nnt_draft_reshape(nnt_draft *draft, nnt_draft_value *x, nnt_shape shape);
nnt_draft_value *nnt_draft_transpose(nnt_draft *draft, nnt_draft_value *x, nnt_shape axes);
nnt_draft_value *nnt_draft_slice(nnt_draft *draft, nnt_draft_value *x, size_t axis, size_t start,
                                 size_t length);

/* scale x + shift */
nnt_draft_value *nnt_draft_affine(nnt_draft *draft, nnt_draft_value *x, double scale, double shift);

/* Sets `needed` on all that the outputs depend on. */
void nnt_draft_mark_needed(nnt_draft *draft);

/* Takes drafts of one model at two batch sizes. If only lengths that are multiples of the batch
 * differ, it makes the first serve any batch, and sets its `dynamic_batch`. */
void nnt_draft_free_batch(nnt_draft *draft, const nnt_draft *other);

size_t nnt_draft_data_bytes(const nnt_draft_value *initializer);

int nnt_draft_write(nnt_draft *draft, const nnt_machine *machine, const nnt_writer *writer,
                    nnt_error *err);
