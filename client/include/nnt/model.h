/* Stored models. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_MODEL_H
#define NNT_MODEL_H

#include <nnt/client.h>
#include <nnt/preprocessing.h>
#include <nnt/tensor.h>

NNT_BEGIN_C

/* An input, label or output. */
typedef struct nnt_port_info {
    const char *name;
    nnt_shape shape; /* Of one sample. */
} nnt_port_info;

typedef struct nnt_layer_info {
    const char *name;
    const char *type;
    size_t n_inputs;
    const char **inputs; /* The names of the layers that it reads. */
    size_t n_outputs;
    nnt_port_info **outputs;
    uint64_t parameters;
    bool trainable;
    size_t n_settings;
    const char **settings; /* Its keys but for the type, as nnt_options: "unit=10". */
} nnt_layer_info;

typedef struct nnt_model_info {
    const char *name;
    uint64_t checkpoint; /* The current one. */
    int64_t created_unix_ms;
    uint64_t parameters;
    /* From here on, members are zero or empty in a list. */
    uint64_t trainable_parameters;
    const char *loss;
    const char *optimizer;
    uint64_t batch_size;
    uint64_t epochs;
    size_t n_layers;
    nnt_layer_info **layers;
    size_t n_inputs;
    nnt_port_info **inputs;
    size_t n_labels;
    nnt_port_info **labels;
    size_t n_outputs;
    nnt_port_info **outputs;
    size_t n_warnings;
    const char **warnings;
    nnt_preprocessing_info preprocessing; /* That of the current weights. */
} nnt_model_info;

typedef struct nnt_model_list {
    size_t count;
    nnt_model_info **items;
} nnt_model_list;

/* Stores the model that the INI file at `path` describes, with its backbones. By its extension,
 * `path` may instead be an ONNX or TFLite file, which becomes a model of one layer called "net", or
 * a safetensors file that nnt_model_export() wrote. Options:
 *   weights=FILE       its weights, in the format that the extension names
 *   with_weights=true  its weights are in the file that its save_path names
 *   seed=N             for initialising the weights, where neither is given
 * Any other is a setting, [SECTION.]KEY=VALUE, that overrides the file: "optimizer.type=sgd". */
int nnt_model_add(nnt_client *client, const char *name, const char *path, nnt_options options,
                  nnt_model_info **model, nnt_error *err);

int nnt_list_models(nnt_client *client, nnt_model_list **models, nnt_error *err);
int nnt_model_show(nnt_client *client, const char *name, nnt_model_info **model, nnt_error *err);
int nnt_model_copy(nnt_client *client, const char *from, const char *to, nnt_model_info **model,
                   nnt_error *err);
int nnt_model_remove(nnt_client *client, const char *name, nnt_error *err);

/* Writes the model in the format that the extension of `path` names, replacing the file
 * atomically: .bin for its weights, .ini for its description. Options:
 *   checkpoint=ID      the weights of this checkpoint, instead of the current ones
 *   moments=true       follow the weights with Adam's moments
 *   with_weights=true  beside NAME.ini, write NAME.bin and make that its save_path */
int nnt_model_export(nnt_client *client, const char *name, const char *path, nnt_options options,
                     nnt_error *err);

NNT_END_C

#endif
