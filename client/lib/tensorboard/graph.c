/* A node's name is [BACKBONE/]LAYER[/OPERATOR], and each slash opens a scope. Weights are nodes
 * too: within their layer's scope, or beside their operator. */
#include "client/lib/tensorboard/graph.h"

#include <search.h>
#include <string.h>
#include <strings.h>

#include "client/lib/tensorboard/event_file.h"
#include "proto/frame.h"
#include "proto/message.h"

typedef struct {
    nnt_region *region;
    Nnt__Tb__Graph *graph;
    char **names; /* Of the model's nodes so far. */
    void *taken;  /* A search tree of every name so far. */
} builder;

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* Drops empty scopes, and replaces what has a meaning in a node's inputs. */
static char *tidy_name(char *name)
{
    if (!name)
        return NULL;
    char *end = name;
    for (const char *next = name; *next; next++) {
        if (*next == ':' || *next == '^')
            *end++ = '_';
        else if (*next != '/' || (end > name && end[-1] != '/'))
            *end++ = *next;
    }
    if (end > name && end[-1] == '/')
        end--;
    *end = '\0';
    return nnt_event_text(name);
}

/* A name that is taken gets the node's number. */
static char *take_name(builder *b, char *wanted)
{
    char *name = tidy_name(wanted);
    while (name && (!*name || tfind(name, &b->taken, compare_names)))
        name = nnt_region_format(b->region, "%s_%zu", name, b->graph->n_nodes);
    return name && tsearch(name, &b->taken, compare_names) ? name : NULL;
}

static const char *after_last(const char *text, char separator)
{
    const char *last = strrchr(text, separator);
    return last ? last + 1 : text;
}

/* A network's layer is already a scope for it. */
static const char *backbone_file(const nnt_graph_node_info *node)
{
    const char *extension = after_last(node->backbone, '.');
    bool is_network = strcasecmp(extension, "onnx") == 0 || strcasecmp(extension, "tflite") == 0;
    return is_network ? "" : after_last(node->backbone, '/');
}

static char *path_of(nnt_region *region, const nnt_graph_node_info *node)
{
    if (node->kind == NNT_GRAPH_INPUT)
        return nnt_region_format(region, "input/%s", node->name);
    const char *file = backbone_file(node);
    int stem = (int)strcspn(file, ".");
    if (node->kind != NNT_GRAPH_OPERATOR)
        return nnt_region_format(region, "%.*s/%s", stem, file, node->layer);
    return nnt_region_format(region, "%.*s/%s/%s", stem, file, node->layer,
                             *node->name ? node->name : node->type);
}

static Nnt__Tb__Shape *new_shape(nnt_region *region, const nnt_shape *from, bool adds_batch)
{
    Nnt__Tb__Shape *shape = nnt_message_new(region, &nnt__tb__shape__descriptor);
    if (!shape || !(shape->axes = nnt_region_alloc(region, from->rank + 1, sizeof *shape->axes)))
        return NULL;
    for (size_t i = adds_batch ? 0 : 1; i <= from->rank; i++) {
        Nnt__Tb__Axis *axis = nnt_message_new(region, &nnt__tb__axis__descriptor);
        if (!axis)
            return NULL;
        NNT_PB_SET(axis, length, i ? (int64_t)from->dims[i - 1] : -1);
        shape->axes[shape->n_axes++] = axis;
    }
    return shape;
}

/* A node with its one attribute, which lists the shapes of its outputs. */
typedef struct {
    Nnt__Tb__Node node;
    Nnt__Tb__Attribute *attributes[1];
    Nnt__Tb__Attribute attribute;
    Nnt__Tb__AttributeValue value;
    Nnt__Tb__Shapes outputs;
} shaped_node;

/* Leaves room for its inputs and outputs. */
static shaped_node *add_node(builder *b, char *name, const char *op, size_t n_inputs,
                             size_t n_outputs)
{
    shaped_node *made = nnt_region_alloc(b->region, 1, sizeof *made);
    if (!made)
        return NULL;
    *made = (shaped_node){NNT__TB__NODE__INIT,
                          {&made->attribute},
                          NNT__TB__ATTRIBUTE__INIT,
                          NNT__TB__ATTRIBUTE_VALUE__INIT,
                          NNT__TB__SHAPES__INIT};
    made->attribute.key = (char *)"_output_shapes";
    made->attribute.value = &made->value;
    made->value.shapes = &made->outputs;
    made->outputs.shapes = nnt_region_alloc(b->region, n_outputs, sizeof *made->outputs.shapes);

    Nnt__Tb__Node *node = &made->node;
    node->name = take_name(b, name);
    node->op = nnt_event_text(nnt_region_format(b->region, "%s", op));
    node->inputs = nnt_region_alloc(b->region, n_inputs, sizeof *node->inputs);
    node->attributes = made->attributes;
    node->n_attributes = 1;
    b->graph->nodes[b->graph->n_nodes++] = node;
    return node->name && node->op && node->inputs && made->outputs.shapes ? made : NULL;
}

static bool add_output(builder *b, shaped_node *to, const nnt_shape *from, bool adds_batch)
{
    Nnt__Tb__Shape *shape = new_shape(b->region, from, adds_batch);
    to->outputs.shapes[to->outputs.n_shapes++] = shape;
    return shape != NULL;
}

static bool add_input(builder *b, Nnt__Tb__Node *to, const nnt_graph_edge_info *edge)
{
    char *name = b->names[edge->node];
    if (name && edge->output)
        name = nnt_region_format(b->region, "%s:%zu", name, edge->output);
    to->inputs[to->n_inputs++] = name;
    return name != NULL;
}

static bool add_weight(builder *b, Nnt__Tb__Node *reader, nnt_graph_node_kind kind,
                       const nnt_graph_weight_info *weight)
{
    size_t scope = strlen(reader->name);
    if (kind == NNT_GRAPH_OPERATOR)
        scope -= strlen(after_last(reader->name, '/'));
    char *name = nnt_region_format(b->region, "%.*s/%s", (int)scope, reader->name,
                                   after_last(weight->name, ':'));
    shaped_node *made = add_node(b, name, weight->trainable ? "Variable" : "FrozenVariable", 0, 1);
    if (!made)
        return false;
    reader->inputs[reader->n_inputs++] = made->node.name;
    return add_output(b, made, &weight->shape, false);
}

static bool add_model_node(builder *b, size_t index, const nnt_graph_node_info *from)
{
    shaped_node *made = add_node(b, path_of(b->region, from), from->type,
                                 from->n_inputs + from->n_weights, from->n_outputs);
    if (!made)
        return false;
    b->names[index] = made->node.name;
    bool ok = true;
    for (size_t i = 0; ok && i < from->n_inputs; i++)
        ok = add_input(b, &made->node, from->inputs[i]);
    for (size_t i = 0; ok && i < from->n_weights; i++)
        ok = add_weight(b, &made->node, from->kind, from->weights[i]);
    for (size_t i = 0; ok && i < from->n_outputs; i++)
        ok = add_output(b, made, &from->outputs[i]->shape, from->kind != NNT_GRAPH_OPERATOR);
    return ok;
}

Nnt__Tb__Graph *nnt_event_graph(const nnt_graph_info *graph, nnt_region *region)
{
    size_t count = graph->n_nodes;
    for (size_t i = 0; i < graph->n_nodes; i++)
        count += graph->nodes[i]->n_weights;
    builder b = {
        .region = region,
        .graph = nnt_message_new(region, &nnt__tb__graph__descriptor),
        .names = nnt_region_alloc(region, graph->n_nodes, sizeof *b.names),
    };
    if (!b.graph || !b.names)
        return NULL;
    b.graph->nodes = nnt_region_alloc(region, count, sizeof *b.graph->nodes);
    bool ok = b.graph->nodes != NULL;
    for (size_t i = 0; ok && i < graph->n_nodes; i++)
        ok = add_model_node(&b, i, graph->nodes[i]);
    nnt_tree_free(b.taken);
    return ok ? b.graph : NULL;
}
