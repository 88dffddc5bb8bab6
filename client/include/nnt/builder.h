/* Describing a model layer by layer. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_BUILDER_H
#define NNT_BUILDER_H

#include <nnt/model.h>

NNT_BEGIN_C

/* What an INI file would say, held in the app's memory. Keys and values are those of the file, and
 * are checked by nnt_model_build(). A call that fails leaves the builder as it was. Use a builder
 * from one thread at a time. */
typedef struct nnt_builder nnt_builder;

/* Starts with nothing if `path` is NULL, and else with the sections of that INI file. Relative file
 * names in any section are in the file's folder, or without a file in the working directory. */
int nnt_builder_new(const char *path, nnt_builder **builder, nnt_error *err);

/* Accepts NULL. */
void nnt_builder_free(nnt_builder *builder);

/* Appends a layer, which reads the one before it unless its `keys` say otherwise. `type` is NULL
 * for a layer whose keys name a backbone. With `name` NULL, it is named after its type and a
 * number, as in "conv2d_1". A name that is taken fails with -EEXIST. */
int nnt_builder_add_layer(nnt_builder *builder, const char *type, const char *name,
                          nnt_options keys, nnt_error *err);

/* The same, but before the layer called `before`. */
int nnt_builder_insert_layer(nnt_builder *builder, const char *before, const char *type,
                             const char *name, nnt_options keys, nnt_error *err);

/* Sets keys of a layer, or of "model", "optimizer", "learningratescheduler" or a dataset section
 * such as "train_set". */
int nnt_builder_set(nnt_builder *builder, const char *section, nnt_options keys, nnt_error *err);

/* Stores the model, as nnt_model_add() does and with the same options. The builder is unchanged. */
int nnt_model_build(nnt_client *client, const char *name, const nnt_builder *builder,
                    nnt_options options, nnt_model_info **model, nnt_error *err);

NNT_END_C

#endif
