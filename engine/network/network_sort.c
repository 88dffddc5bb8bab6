/* Orders a network's nodes by a depth-first search, whose stack is on the heap. */
#include <string.h>

#include "engine/network/network_parts.h"

typedef struct {
    bool entered;
    bool placed;
    size_t next_input;
    size_t reader; /* The node that waits for this one. */
} visit;

typedef struct {
    const nnt_network *network;
    visit *visits;
    nnt_network_node *sorted;
    size_t n_sorted;
} search;

/* The first node that this one reads and that is not yet placed, or NNT_NO_VALUE. */
static size_t next_awaited(const search *s, size_t place)
{
    const nnt_network_node *node = &s->network->nodes[place];
    for (size_t *i = &s->visits[place].next_input; *i < node->n_inputs; ++*i) {
        size_t value = node->inputs[*i];
        size_t producer = value == NNT_NO_VALUE ? value : s->network->values[value].producer;
        if (producer != NNT_NO_VALUE && !s->visits[producer].placed)
            return producer;
    }
    return NNT_NO_VALUE;
}

static int place_with_sources(search *s, size_t place, nnt_error *err)
{
    s->visits[place] = (visit){.entered = true, .reader = NNT_NO_VALUE};
    while (place != NNT_NO_VALUE) {
        size_t awaited = next_awaited(s, place);
        if (awaited == NNT_NO_VALUE) {
            s->sorted[s->n_sorted++] = s->network->nodes[place];
            s->visits[place].placed = true;
            place = s->visits[place].reader;
        } else if (s->visits[awaited].entered) {
            return nnt_fail(err, -EINVAL, "the graph has a cycle through node \"%.200s\"",
                            s->network->nodes[awaited].name);
        } else {
            s->visits[awaited] = (visit){.entered = true, .reader = place};
            place = awaited;
        }
    }
    return 0;
}

int nnt_network_sort(nnt_network *network, nnt_error *err)
{
    NNT_AUTO_FREE visit *visits = nnt_calloc(network->n_nodes, sizeof *visits);
    NNT_AUTO_FREE nnt_network_node *sorted = nnt_calloc(network->n_nodes, sizeof *sorted);
    if (!visits || !sorted)
        return nnt_fail_memory(err);
    search s = {network, visits, sorted, 0};
    for (size_t place = 0; place < network->n_nodes; place++) {
        if (!visits[place].placed)
            NNT_TRY(place_with_sources(&s, place, err));
    }

    memcpy(network->nodes, sorted, network->n_nodes * sizeof *sorted);
    for (size_t place = 0; place < network->n_nodes; place++) {
        const nnt_network_node *node = &network->nodes[place];
        for (size_t i = 0; i < node->n_outputs; i++) {
            if (node->outputs[i] != NNT_NO_VALUE)
                network->values[node->outputs[i]].producer = place;
        }
    }
    return 0;
}
