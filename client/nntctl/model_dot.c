/* Writes a model's graph in Graphviz's language. Nodes go by number, so that names appear only
 * inside labels. */
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "client/nntctl/model_report.h"

/* Within a label, a backslash starts an escape and an ampersand an entity. */
static void put_escaped(const char *text)
{
    ctl_phrase printable = ctl_phrase_of("%s", text);
    for (const char *c = printable.text; *c; c++) {
        if (*c == '"' || *c == '\\')
            printf("\\%c", *c);
        else if (*c == '&')
            fputs("&amp;", stdout);
        else
            putchar(*c);
    }
}

static const char *style_of(const nnt_graph_node_info *node)
{
    if (node->n_inputs == 0)
        return "shape=ellipse, fillcolor=\"#e3f2d9\"";
    for (size_t i = 0; i < node->n_weights; i++) {
        if (node->weights[i]->trainable)
            return "fillcolor=\"#d6e6f7\"";
    }
    return node->n_weights ? "fillcolor=\"#dddddd\"" : "fillcolor=white";
}

static void put_node(size_t place, const nnt_graph_node_info *node)
{
    printf("  n%zu [%s, label=\"", place, style_of(node));
    put_escaped(node->name);
    fputs("\\n", stdout);
    put_escaped(node->type);
    puts("\"];");
}

static void open_cluster(size_t place, const char *title)
{
    printf("  subgraph cluster_%zu {\n  style=\"rounded,dashed\"; labeljust=l; label=\"", place);
    put_escaped(title);
    puts("\";");
}

/* The model's inputs lie outside any backbone. */
static const char *cluster_of(const nnt_graph_node_info *node)
{
    return node->kind == NNT_GRAPH_INPUT ? "" : node->backbone;
}

/* A network is a cluster by itself, even if another layer has the same file. */
static bool share_cluster(const nnt_graph_node_info *first, const nnt_graph_node_info *other)
{
    if (strcmp(cluster_of(first), cluster_of(other)) != 0)
        return false;
    return first->kind != NNT_GRAPH_OPERATOR || strcmp(first->layer, other->layer) == 0;
}

static void put_nodes(const nnt_graph_info *graph, bool *done)
{
    for (size_t first = 0; first < graph->n_nodes; first++) {
        const nnt_graph_node_info *node = graph->nodes[first];
        if (done[first])
            continue;
        if (!*cluster_of(node)) {
            put_node(first, node);
            continue;
        }
        open_cluster(first, node->backbone);
        for (size_t i = first; i < graph->n_nodes; i++) {
            if (done[i] || !share_cluster(node, graph->nodes[i]))
                continue;
            put_node(i, graph->nodes[i]);
            done[i] = true;
        }
        puts("  }");
    }
}

/* Marks the nodes that others read. */
static void put_edges(const nnt_graph_info *graph, bool *read)
{
    for (size_t to = 0; to < graph->n_nodes; to++) {
        for (size_t i = 0; i < graph->nodes[to]->n_inputs; i++) {
            const nnt_graph_edge_info *edge = graph->nodes[to]->inputs[i];
            const nnt_port_info *port = graph->nodes[edge->node]->outputs[edge->output];
            printf("  n%zu -> n%zu [label=\" %s\"];\n", edge->node, to,
                   ctl_shape(&port->shape).text);
            read[edge->node] = true;
        }
    }
}

/* Each gets an edge too, for its shape. */
static void put_outputs(const nnt_graph_info *graph, const bool *read)
{
    for (size_t from = 0; from < graph->n_nodes; from++) {
        const nnt_graph_node_info *node = graph->nodes[from];
        if (read[from] || node->kind != NNT_GRAPH_LAYER)
            continue;
        printf("  out%zu [shape=ellipse, fillcolor=\"#fdebd0\", label=\"output\"];\n", from);
        printf("  n%zu -> out%zu [label=\" %s\"];\n", from, from,
               ctl_port_shapes(node->outputs, node->n_outputs).text);
    }
}

int ctl_say_dot(const nnt_model_info *model, const nnt_graph_info *graph, nnt_error *err)
{
    NNT_AUTO_FREE bool *done = nnt_calloc(graph->n_nodes + 1, sizeof *done);
    NNT_AUTO_FREE bool *read = nnt_calloc(graph->n_nodes + 1, sizeof *read);
    if (!done || !read)
        return nnt_fail_memory(err);
    fputs("digraph model {\n  fontname=Helvetica; ranksep=0.3; labelloc=t; label=\"", stdout);
    put_escaped(model->name);
    puts("\";\n"
         "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n"
         "  edge [fontname=Helvetica, fontsize=9];");
    put_nodes(graph, done);
    put_edges(graph, read);
    put_outputs(graph, read);
    puts("}");
    return 0;
}
