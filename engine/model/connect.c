/* Connects the layers and sorts them exactly as NNTrainer does, since a .bin file has no names and
 * depends on that order: a depth-first search over consumers in file order, reversed. */
#include "engine/model/model.h"

#include <string.h>

#include "base/parse.h"
#include "engine/layers/network.h"

enum {
    MAX_CONNECTIONS = 1 << 16
};

/* "name" or "name(i)" */
int nnt_model_find_output(const nnt_model *model, const char *text, const nnt_section *section,
                          const char *key, nnt_connection *out, nnt_error *err)
{
    NNT_AUTO_FREE char *name = nnt_strdup(text);
    if (!name)
        return nnt_fail_memory(err);
    uint64_t output = 0;
    char *open = strchr(name, '(');
    if (open) {
        char *close = name + strlen(name) - 1;
        bool closed = *close == ')';
        *open = '\0';
        *close = '\0';
        if (!closed || !nnt_parse_u64(open + 1, &output) || output > MAX_CONNECTIONS)
            return nnt_section_fail(section, key, err,
                                    "found \"%.200s\", expected a name or name(number)", text);
    }
    out->output = output;
    return nnt_model_find_layer(model, name, section, key, &out->layer, err);
}

static size_t least_inputs(const nnt_layer *layer)
{
    if (layer->def == &nnt_layer_network)
        return ((const nnt_network_layer *)layer->config)->network->n_inputs;
    return layer->def->min_inputs ? layer->def->min_inputs : 1;
}

static int check_input_count(const nnt_layer *layer, size_t count, nnt_error *err)
{
    size_t least = least_inputs(layer);
    size_t most = layer->def->max_inputs ? layer->def->max_inputs : least;
    if (count < least || count > most)
        return nnt_section_fail(
            layer->section, "input_layers", err, "a %s layer takes %s %zu input%s, and has %zu",
            layer->def->type, count < least ? "at least" : "at most", count < least ? least : most,
            (count < least ? least : most) == 1 ? "" : "s", count);
    return 0;
}

static int connect_layer(nnt_model *model, nnt_layer *layer, nnt_error *err)
{
    size_t named = layer->input_layers.count;
    if ((layer->def->flags & NNT_LAYER_SOURCE) && named)
        return nnt_section_fail(layer->section, "input_layers", err, "a %s layer reads no other",
                                layer->def->type);
    layer->n_model_inputs = named ? 0 : layer->input_shapes.count;
    if (layer->def->flags & NNT_LAYER_SOURCE)
        return 0;
    if (layer->n_model_inputs)
        return check_input_count(layer, layer->n_model_inputs, err);
    if (!named && layer->index == 0 && layer->def == &nnt_layer_network) {
        layer->n_model_inputs = least_inputs(layer);
        return 0;
    }
    if (!named && (layer->index == 0 || layer->def == &nnt_layer_input))
        return nnt_section_fail(layer->section, NULL, err,
                                "the key \"input_shape\" is missing: this layer starts the model");

    layer->n_inputs = named ? named : 1;
    NNT_TRY(check_input_count(layer, layer->n_inputs, err));
    layer->inputs = nnt_region_alloc(&model->region, layer->n_inputs, sizeof *layer->inputs);
    if (!layer->inputs)
        return nnt_fail_memory(err);
    if (!named)
        layer->inputs[0].layer = model->layers[layer->index - 1];
    for (size_t i = 0; i < named; i++)
        NNT_TRY(nnt_model_find_output(model, layer->input_layers.items[i], layer->section,
                                      "input_layers", &layer->inputs[i], err));
    return 0;
}

typedef struct {
    size_t from;
    size_t output;
    size_t to;
    size_t mention; /* Its place among all the connections of the file. */
    /* NNTrainer lists a node right after the producer for each output that is used more than
     * once, in the order of their first mention, and its consumers are reached through that node.
     * This is that place in the list. */
    size_t listed_at;
    size_t listed_after;
} edge;

typedef struct {
    nnt_model *model;
    edge *edges;
    size_t n_edges;
    size_t *first_edge; /* For each layer. */
    enum {
        UNSEEN,
        OPEN,
        DONE,
    } * marks;
    nnt_layer **sorted;
    size_t unsorted;
} sorter;

static int compare_keys(const size_t *a, const size_t *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    }
    return 0;
}

static bool is_same_output(const edge *a, const edge *b)
{
    return a->from == b->from && a->output == b->output;
}

static int compare_by_output(const void *left, const void *right)
{
    const edge *a = left;
    const edge *b = right;
    return compare_keys((size_t[]){a->from, a->output, a->mention},
                        (size_t[]){b->from, b->output, b->mention}, 3);
}

static int compare_by_listing(const void *left, const void *right)
{
    const edge *a = left;
    const edge *b = right;
    return compare_keys((size_t[]){a->from, a->listed_at, a->listed_after, a->to},
                        (size_t[]){b->from, b->listed_at, b->listed_after, b->to}, 4);
}

static void list_edges(sorter *s)
{
    for (size_t to = 0; to < s->model->n_layers; to++) {
        const nnt_layer *layer = s->model->layers[to];
        for (size_t i = 0; i < layer->n_inputs; i++) {
            const nnt_connection *from = &layer->inputs[i];
            from->layer->consumed = true;
            s->edges[s->n_edges] = (edge){from->layer->index, from->output, to, s->n_edges, to, 0};
            s->n_edges++;
        }
    }
    qsort(s->edges, s->n_edges, sizeof(edge), compare_by_output);
    for (size_t i = 0; i < s->n_edges; i++) {
        edge *e = &s->edges[i];
        bool repeats = i > 0 && is_same_output(e - 1, e);
        if (repeats || (i + 1 < s->n_edges && is_same_output(e, e + 1))) {
            e->listed_at = e->from;
            e->listed_after = repeats ? e[-1].listed_after : 1 + e->mention;
        }
    }
    qsort(s->edges, s->n_edges, sizeof(edge), compare_by_listing);
    for (size_t i = s->n_edges; i-- > 0;)
        s->first_edge[s->edges[i].from] = i;
}

static int visit(sorter *s, size_t index, nnt_error *err)
{
    if (s->marks[index] == DONE)
        return 0;
    nnt_layer *const *layers = s->model->layers;
    s->marks[index] = OPEN;
    for (size_t i = s->first_edge[index]; i < s->n_edges && s->edges[i].from == index; i++) {
        const nnt_layer *consumer = layers[s->edges[i].to];
        if (s->marks[consumer->index] == OPEN)
            return nnt_section_fail(consumer->section, "input_layers", err,
                                    "the layers form a cycle: \"%s\" reads \"%s\", which depends "
                                    "on it",
                                    consumer->name, layers[index]->name);
        NNT_TRY(visit(s, consumer->index, err));
    }
    s->marks[index] = DONE;
    s->sorted[--s->unsorted] = layers[index];
    return 0;
}

static int sort_layers(nnt_model *model, size_t n_edges, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    size_t count = model->n_layers;
    sorter s = {.model = model, .unsorted = count};
    s.edges = nnt_region_alloc(&region, n_edges, sizeof *s.edges);
    s.first_edge = nnt_region_alloc(&region, count, sizeof *s.first_edge);
    s.marks = nnt_region_alloc(&region, count, sizeof *s.marks);
    s.sorted = nnt_region_alloc(&model->region, count, sizeof *s.sorted);
    if (!s.edges || !s.first_edge || !s.marks || !s.sorted)
        return nnt_fail_memory(err);

    list_edges(&s);
    for (size_t i = 0; i < count; i++)
        NNT_TRY(visit(&s, i, err));
    model->layers = s.sorted;
    for (size_t i = 0; i < count; i++)
        model->layers[i]->index = i;
    return 0;
}

int nnt_model_connect(nnt_model *model, nnt_error *err)
{
    size_t n_edges = 0;
    for (size_t i = 0; i < model->n_layers; i++) {
        n_edges += model->layers[i]->input_layers.count + 1;
        if (n_edges > MAX_CONNECTIONS)
            return nnt_section_fail(model->layers[i]->section, "input_layers", err,
                                    "a model has at most %d connections", MAX_CONNECTIONS);
        NNT_TRY(connect_layer(model, model->layers[i], err));
    }
    return sort_layers(model, n_edges, err);
}
