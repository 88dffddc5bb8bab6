/* Lists the probes of a graph. */
#include "engine/runtime/trace.h"

#include <fnmatch.h>
#include <string.h>

#include "base/suggest.h"
#include "engine/ops/boundary.h"
#include "engine/ops/probe.h"

typedef struct {
    nnt_region *region;
    nnt_trace_entries entries;
    nnt_trace_entry **by_tensor;
} listing;

static size_t find_ordinal(const listing *list, const nnt_trace_entry *entry)
{
    for (size_t i = list->entries.count; i-- > 0;) {
        const nnt_trace_entry *earlier = &list->entries.items[i];
        if (earlier->op == entry->op && earlier->phase == entry->phase &&
            strcmp(earlier->probe->layer, entry->probe->layer) == 0)
            return earlier->ordinal + 1;
    }
    return 1;
}

static const char *make_name(nnt_region *region, const nnt_trace_entry *entry)
{
    const char *layer = entry->probe->layer;
    const char *scope = entry->phase == NNT_PHASE_BACKWARD ? "/backward/" : "/";
    if (entry->ordinal == 1)
        return nnt_region_format(region, "%s%s%s", layer, scope, entry->op);
    return nnt_region_format(region, "%s%s%s_%zu", layer, scope, entry->op, entry->ordinal);
}

/* What has no entry is a variable, or a view or a widened copy of one. */
static const char *name_of(const listing *list, const nnt_tensor *tensor)
{
    while (!tensor->variable && !list->by_tensor[tensor->id])
        tensor = tensor->producer->inputs[0];
    return tensor->variable ? tensor->variable->name : list->by_tensor[tensor->id]->name;
}

static bool name_inputs(const listing *list, const nnt_node *reader, nnt_trace_names *names)
{
    names->items = nnt_region_alloc(list->region, reader->n_inputs + 1, sizeof *names->items);
    for (size_t i = 0; names->items && i < reader->n_inputs; i++) {
        if (reader->inputs[i])
            names->items[names->count++] = name_of(list, reader->inputs[i]);
    }
    return names->items != NULL;
}

static nnt_phase phase_of(const nnt_node *node)
{
    if (node->op == &nnt_op_input)
        return NNT_PHASE_INPUT;
    return node->forward ? NNT_PHASE_FORWARD : NNT_PHASE_BACKWARD;
}

static bool add_entry(listing *list, const nnt_node *probe)
{
    const nnt_probe_attrs *attrs = probe->attrs;
    const nnt_node *maker = attrs->passed_on ? probe : probe->inputs[0]->producer;
    nnt_trace_entry *entry = &list->entries.items[list->entries.count];
    *entry = (nnt_trace_entry){
        .probe = probe,
        .op = attrs->passed_on ? "identity" : maker->op->name,
        .phase = phase_of(maker),
        .layer_output = attrs->layer_output,
        .chosen = true,
    };
    entry->ordinal = find_ordinal(list, entry);
    entry->name = make_name(list->region, entry);
    if (!entry->name || !name_inputs(list, maker, &entry->inputs))
        return false;
    if (!attrs->passed_on)
        list->by_tensor[probe->inputs[0]->id] = entry;
    list->entries.count++;
    return true;
}

/* The terms of a sum all have one gradient. The list doubles whenever its count is a power of 2. */
static bool note_gradient(const listing *list, const nnt_tensor *tensor, const char *name)
{
    nnt_trace_entry *entry = tensor->gradient ? list->by_tensor[tensor->gradient->id] : NULL;
    if (!entry)
        return true;
    nnt_trace_names *names = &entry->gradient_of;
    if ((names->count & (names->count - 1)) == 0) {
        const char **grown = nnt_region_alloc(list->region, 2 * names->count + 1, sizeof *grown);
        if (!grown)
            return false;
        for (size_t i = 0; i < names->count; i++)
            grown[i] = names->items[i];
        names->items = grown;
    }
    names->items[names->count++] = name;
    return true;
}

static bool note_gradients(const listing *list, const nnt_graph *graph)
{
    bool noted = true;
    for (size_t i = 0; noted && i < graph->n_variables; i++) {
        const nnt_tensor *weight = graph->variables[i];
        noted = !weight || note_gradient(list, weight, weight->variable->name);
    }
    for (size_t i = 0; noted && i < list->entries.count; i++) {
        const nnt_trace_entry *entry = &list->entries.items[i];
        noted = note_gradient(list, entry->probe->inputs[0], entry->name);
    }
    return noted;
}

int nnt_trace_list(const nnt_graph *graph, nnt_region *region, nnt_trace_entries *out,
                   nnt_error *err)
{
    listing list = {
        .region = region,
        .entries.items = nnt_region_alloc(region, graph->nodes.count, sizeof(nnt_trace_entry)),
        .by_tensor = nnt_region_alloc(region, graph->n_tensors, sizeof(nnt_trace_entry *)),
    };
    bool listed = list.entries.items && list.by_tensor;
    for (size_t n = 0; listed && n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        listed = node->op != &nnt_op_probe || add_entry(&list, node);
    }
    if (!listed || !note_gradients(&list, graph))
        return nnt_fail_memory(err);
    *out = list.entries;
    return 0;
}

static bool matches(const nnt_trace_entry *entry, const char *pattern)
{
    return fnmatch(pattern, entry->probe->layer, FNM_CASEFOLD) == 0 ||
           fnmatch(pattern, entry->op, FNM_CASEFOLD) == 0 ||
           fnmatch(pattern, entry->name, FNM_CASEFOLD) == 0;
}

static bool contains(const nnt_trace_entry *entry, const char *pattern)
{
    return strcasestr(entry->name, pattern) != NULL;
}

static bool choose_by(nnt_trace_entries entries, const char *pattern,
                      bool (*test)(const nnt_trace_entry *entry, const char *pattern))
{
    bool any = false;
    for (size_t i = 0; i < entries.count; i++) {
        entries.items[i].chosen = test(&entries.items[i], pattern);
        any |= entries.items[i].chosen;
    }
    return any;
}

int nnt_trace_choose(nnt_trace_entries entries, const char *pattern, nnt_error *err)
{
    if (choose_by(entries, pattern, matches) || choose_by(entries, pattern, contains))
        return 0;
    nnt_suggestion suggestion = {.word = pattern};
    for (size_t i = 0; i < entries.count; i++) {
        nnt_suggestion_offer(&suggestion, entries.items[i].probe->layer);
        nnt_suggestion_offer(&suggestion, entries.items[i].op);
        nnt_suggestion_offer(&suggestion, entries.items[i].name);
    }
    return nnt_fail(err, -ENOENT, "the filter \"%.200s\" matches no layer or op%s", pattern,
                    suggestion.nearest ? suggestion.hint : "; trace without it to see their names");
}
