/* Copies a node's attributes into its network. */
#include <string.h>

#include "engine/network/network_parts.h"

/* A writer may leave out a value of 0, and the oldest files leave out the type. */
static bool has_type(const Nnt__Onnx__Attribute *from, nnt_onnx_attribute_type type, bool present)
{
    return from->type ? from->type == (int)type : present;
}

static bool copy_strings(nnt_attribute *to, const ProtobufCBinaryData *from, size_t count,
                         nnt_region *region)
{
    const char **strings = nnt_region_alloc(region, count, sizeof *strings);
    for (size_t i = 0; strings && i < count; i++) {
        strings[i] = nnt_region_format(region, "%.*s", (int)from[i].len,
                                       from[i].len ? (const char *)from[i].data : "");
        if (!strings[i])
            return false;
    }
    to->strings = strings;
    to->n_strings = count;
    return strings != NULL;
}

static bool copy_integers(nnt_attribute *to, const int64_t *from, size_t count, nnt_region *region)
{
    to->integers = nnt_region_copy(region, from, count * sizeof *from);
    to->n_integers = count;
    return to->integers != NULL;
}

static bool copy_floats(nnt_attribute *to, const float *from, size_t count, nnt_region *region)
{
    to->floats = nnt_region_copy(region, from, count * sizeof *from);
    to->n_floats = count;
    return to->floats != NULL;
}

/* Any other type, such as a graph, keeps only its name. */
static bool copy_plain_value(nnt_attribute *to, const Nnt__Onnx__Attribute *from,
                             nnt_region *region)
{
    if (has_type(from, NNT_ONNX_ATTRIBUTE_INT, from->has_i))
        return copy_integers(to, &from->i, 1, region);
    if (has_type(from, NNT_ONNX_ATTRIBUTE_INTS, from->n_ints))
        return copy_integers(to, from->ints, from->n_ints, region);
    if (has_type(from, NNT_ONNX_ATTRIBUTE_FLOAT, from->has_f))
        return copy_floats(to, &from->f, 1, region);
    if (has_type(from, NNT_ONNX_ATTRIBUTE_FLOATS, from->n_floats))
        return copy_floats(to, from->floats, from->n_floats, region);
    if (has_type(from, NNT_ONNX_ATTRIBUTE_STRING, from->has_s))
        return copy_strings(to, &from->s, 1, region);
    if (has_type(from, NNT_ONNX_ATTRIBUTE_STRINGS, from->n_strings))
        return copy_strings(to, from->strings, from->n_strings, region);
    return true;
}

static int read_attribute(nnt_network *network, const Nnt__Onnx__Attribute *from, nnt_attribute *to,
                          nnt_error *err)
{
    if (!copy_plain_value(to, from, &network->region))
        return nnt_fail_memory(err);
    if (!from->t)
        return 0;
    nnt_stored_array *array;
    NNT_TRY(nnt_network_new_array(network, from->t, &array, err));
    to->array = array;
    return 0;
}

int nnt_network_read_attributes(nnt_network *network, const Nnt__Onnx__Node *from,
                                nnt_network_node *node, nnt_error *err)
{
    if (from->n_attribute > NNT_NETWORK_MAX_ATTRIBUTES)
        return nnt_fail(err, -E2BIG, "it has %zu attributes, and the limit is %d",
                        from->n_attribute, NNT_NETWORK_MAX_ATTRIBUTES);
    node->attributes = nnt_region_alloc(&network->region, from->n_attribute, sizeof(nnt_attribute));
    if (!node->attributes)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < from->n_attribute; i++) {
        nnt_attribute *to = &node->attributes[i];
        to->name = nnt_network_text(network, from->attribute[i]->name);
        if (!to->name)
            return nnt_fail_memory(err);
        if (nnt_network_attribute(node, to->name))
            return nnt_fail(err, -EINVAL, "it has two attributes called \"%.100s\"", to->name);
        int rc = read_attribute(network, from->attribute[i], to, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "attribute \"%.100s\"", to->name);
        node->n_attributes++;
    }
    return 0;
}

const nnt_attribute *nnt_network_attribute(const nnt_network_node *node, const char *name)
{
    for (size_t i = 0; i < node->n_attributes; i++) {
        if (strcmp(node->attributes[i].name, name) == 0)
            return &node->attributes[i];
    }
    return NULL;
}
