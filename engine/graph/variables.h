/* Variables: the tensors that outlive a step, and that all of a model's programs share. */
#pragma once

#include "base/region.h"
#include "engine/graph/type.h"

typedef enum {
    NNT_WEIGHT,
    NNT_STATISTIC, /* Changed by training but not by the optimizer, as a moving mean is. */
    NNT_OPTIMIZER_STATE,
    NNT_GRADIENT_SUM, /* Over the parts of a split batch, so it holds nothing between steps. */
} nnt_variable_role;

typedef enum {
    NNT_INIT_ZEROS,
    NNT_INIT_ONES,
    NNT_INIT_NONE,
    NNT_INIT_LECUN_NORMAL,
    NNT_INIT_LECUN_UNIFORM,
    NNT_INIT_XAVIER_NORMAL,
    NNT_INIT_XAVIER_UNIFORM,
    NNT_INIT_HE_NORMAL,
    NNT_INIT_HE_UNIFORM,
} nnt_initializer;

/* How memory holds a variable's values. Only a frozen weight may be narrower than its type. */
typedef enum {
    NNT_FORM_FP32,
    NNT_FORM_FP16,
    NNT_FORM_INT8,
} nnt_form;

enum {
    NNT_MAX_OPTIMIZER_STATES = 4
};

typedef struct nnt_variable nnt_variable;

struct nnt_variable {
    /* "layer:weight", or "layer:weight:m" for its state. Checkpoints find tensors by it. */
    const char *name;
    nnt_type type;
    nnt_variable_role role;
    nnt_initializer initializer;
    nnt_form form;
    bool trained;
    bool stopped;    /* It gets no gradient, though files hold it as a trained weight. */
    bool adapted;    /* Frozen by LoRA or a tuning key, though a .bin file has moments for it. */
    bool adapter;    /* Added by the key `lora`, so a .bin file holds it merged. */
    bool shared;     /* By several layers, so a .bin file has no moments for it. */
    bool half;       /* Used and exported as binary16. Its memory is the float32 master copy. */
    float clip_norm; /* 0 for no clipping. */
    float l2;        /* Adds l2 w to the gradient, and its integral to the loss. */
    float decay;     /* Adds decay w to the gradient only. */
    const nnt_variable *state[NNT_MAX_OPTIMIZER_STATES];
    const nnt_variable *gradient_sum; /* Over the batches of an update, or the parts of a batch. */

    /* A large weight is cut into tiles along its first axis, and programs then use only those. */
    bool wants_tiles;
    nnt_variable *const *tiles;
    size_t n_tiles;
    const nnt_variable *whole; /* Of a tile. */

    /* Of a network's variable: where its first values lie, and what its file calls it. */
    const struct nnt_stored_array *stored;
    const char *file_name;
    const char *node; /* The name of the first node that reads it, for the tuning keys. */

    /* If not 0, a matrix is stored in panels of so many columns, each of them row-major. */
    size_t panel_columns;

    size_t index; /* In its table. */
};

/* Zero-initialise it to start. */
typedef struct {
    nnt_region region;
    nnt_variable **items;
    size_t count;   /* Those that files and checkpoints hold. */
    size_t n_parts; /* After them: tiles, and the sums of split batches. */
    size_t capacity;
    void *by_name; /* A tsearch() tree of the first `count`. */
} nnt_variables;

/* Adds a copy of `variable` and its name. Returns NULL if memory is out. */
nnt_variable *nnt_variables_add(nnt_variables *variables, const nnt_variable *variable);

/* The same for a part. No other variable may be added after one. */
nnt_variable *nnt_variables_add_part(nnt_variables *variables, const nnt_variable *part);

nnt_variable *nnt_variables_find(const nnt_variables *variables, const char *name);
void nnt_variables_clear(nnt_variables *variables);
