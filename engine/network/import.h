/* Lowers a network's nodes to ops. Each operator is a function and a row of a table.
 *
 * As with any graph, building needs no error checks: the first failure is kept, and from then on
 * the functions here return harmless placeholders. Do not index by a shape without checking it. */
#pragma once

#include "engine/layers/layer.h"
#include "engine/network/network.h"

/* What a value is once sizes are bound. It is known now, or stored, or computed by the program. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): initialisers start with type and shape.
typedef struct nnt_value {
    nnt_element element;
    nnt_shape shape;                /* Only a known value may have an axis of length 0. */
    const double *known;            /* Its elements, or NULL. Ask nnt_import_known(). */
    const nnt_stored_array *stored; /* Unless a node made it. */
    const char *name;
    nnt_tensor *tensor;                 /* NULL until it is needed. Ask nnt_import_tensor(). */
    bool trains;                        /* Of a stored value. */
    const struct nnt_value *transposes; /* A stored matrix that this is the transpose of. */
} nnt_value;

/* One node being lowered. */
typedef struct {
    nnt_lowering *at;
    nnt_graph *graph;
    const nnt_network *network;
    const nnt_network_node *node;
    nnt_value *values; /* By place in the network. */
    struct nnt_import_state *state;
} nnt_import;

typedef struct {
    const char *type;
    size_t min_inputs; /* These must be present. */
    size_t max_inputs;
    /* Sets each output of the node that is not left out. */
    void (*lower)(nnt_import *im);
    /* The attributes that it obeys, or that change nothing, with spaces between them. A node with
     * any other is refused. */
    const char *attributes;
    const void *detail; /* For operators that share a function. */
} nnt_operator;

/* The families of operators. Each ends with a zeroed row. */
extern const nnt_operator nnt_shape_operators[];
extern const nnt_operator nnt_math_operators[];
extern const nnt_operator nnt_layer_operators[];

/* The row of the node being lowered. */
const nnt_operator *nnt_import_operator(const nnt_import *im);

/* Records a mistake in the model, naming the node and its type, and returns the placeholder. */
nnt_tensor *nnt_import_fail(nnt_import *im, const char *format, ...) NNT_PRINTF(2, 3);
bool nnt_import_failed(const nnt_import *im);

/* Inputs. Each of these gives NULL for one that is left out. */

const nnt_value *nnt_import_input(nnt_import *im, size_t input);

/* An input as a tensor of the program. A float initializer becomes a variable that may train. */
nnt_tensor *nnt_import_tensor(nnt_import *im, size_t input);

/* The same, for an initializer whose variable is to have this role and layout. */
nnt_tensor *nnt_import_variable(nnt_import *im, size_t input, nnt_variable_role role,
                                nnt_layout layout);

/* The variable of the stored matrix that an input is the transpose of, or NULL. A product asks this
 * first, so that the transpose is never computed. */
nnt_tensor *nnt_import_untransposed(nnt_import *im, size_t input);

/* Whether an input is known, and never trains. */
bool nnt_import_is_known(nnt_import *im, size_t input);

/* The elements of an input that must be known now, such as a shape. A small initializer serves.
 * They last until the next node. */
const double *nnt_import_known(nnt_import *im, size_t input);

/* Outputs. An output that is left out is ignored. */

void nnt_import_set(nnt_import *im, size_t output, nnt_element element, nnt_tensor *tensor);

/* Makes an output a known value, and returns its zeroed elements to fill. NULL after a failure. */
double *nnt_import_set_known(nnt_import *im, size_t output, nnt_element element, nnt_shape shape);

/* Whether a result of this shape is to be worked out now: all inputs are known, and it is small. */
bool nnt_import_folds(nnt_import *im, const nnt_shape *result);

/* Whether anything reads that output. */
bool nnt_import_wants(const nnt_import *im, size_t output);

/* Attributes. */

int64_t nnt_import_integer(nnt_import *im, const char *name, int64_t otherwise);
double nnt_import_real(nnt_import *im, const char *name, double otherwise);
const char *nnt_import_string(nnt_import *im, const char *name, const char *otherwise);

typedef struct {
    const int64_t *items;
    size_t count;
    bool given;
} nnt_integers;

/* A list that is the attribute `name` in older opsets and an input in newer ones. Either may be
 * NULL or NNT_NO_VALUE. */
nnt_integers nnt_import_integers(nnt_import *im, const char *name, size_t input);

/* Checks an axis of input 0 that the node works along. It counts from the end if it is negative. */
size_t nnt_import_axis(nnt_import *im, int64_t axis, size_t rank);

/* A tensor with these elements. */
nnt_tensor *nnt_import_constant(nnt_import *im, nnt_shape shape, const double *elements);
