/* The types of layer, and their keys. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_LAYER_TYPES_H
#define NNT_LAYER_TYPES_H

#include <nnt/client.h>

NNT_BEGIN_C

/* A key of a layer's section in an INI file. */
typedef struct nnt_key_info {
    const char *name;
    const char *doc;
    const char *kind; /* What its value looks like, in words. */
    bool required;
    const char *default_value; /* Empty if it has none, or one that depends on other keys. */
    size_t n_choices;          /* 0 unless its value is one of a few words. */
    const char **choices;
} nnt_key_info;

typedef struct nnt_layer_type_info {
    const char *type;
    const char *doc;
    bool weighted; /* It also has the list's weight_keys. */
    size_t n_keys;
    nnt_key_info **keys;
} nnt_layer_type_info;

typedef struct nnt_layer_type_list {
    size_t count;
    nnt_layer_type_info **items;
    size_t n_common_keys; /* Those of every layer. */
    nnt_key_info **common_keys;
    size_t n_weight_keys;
    nnt_key_info **weight_keys;
} nnt_layer_type_list;

/* The layers that are built into the daemon, in alphabetical order. */
int nnt_list_layer_types(nnt_client *client, nnt_layer_type_list **types, nnt_error *err);

NNT_END_C

#endif
