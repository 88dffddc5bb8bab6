/* Unrolls a backbone over time. Step t of a layer is "scope/layer/t" and shares the weights of its
 * first step; an identity "scope/layer" exposes each end layer. Input layers are not repeated, and
 * steps that no end depends on are left out. */
#include "engine/model/backbone.h"

#include <string.h>
#include <strings.h>

#include "base/checked.h"

typedef struct {
    const nnt_backbone *backbone;
    nnt_description *out;
    nnt_region *region;
    const char *scope;
    bool *needed; /* By step, then member. */
} unrolling;

static bool has_type(const nnt_member *member, const char *type)
{
    const nnt_setting *setting = nnt_section_find(member->section, "type");
    return setting && strcasecmp(setting->value, type) == 0;
}

static bool is_same_connection(const char *a, const char *b)
{
    size_t length = strcspn(a, "(");
    return length == strcspn(b, "(") && strncmp(a, b, length) == 0 &&
           nnt_connection_index(a) == nnt_connection_index(b);
}

/* The place of a connection in a list, or the list's length. */
static size_t place_in(const nnt_words *list, const char *connection)
{
    size_t i = 0;
    while (i < list->count && !is_same_connection(list->items[i], connection))
        i++;
    return i;
}

/* What input `slot` of `member` reads of the step before, or NULL. */
static const char *recurrent_source(const nnt_backbone *b, const nnt_member *member, size_t slot)
{
    for (size_t i = 0; i < b->recurrent_inputs.count; i++) {
        const char *input = b->recurrent_inputs.items[i];
        if (nnt_backbone_member(b, input) == member && nnt_connection_index(input) == slot)
            return b->recurrent_outputs.items[i];
    }
    return NULL;
}

static bool is_repeated(const nnt_backbone *b, const nnt_member *member)
{
    return member && member->kept && (!has_type(member, "input") || recurrent_source(b, member, 0));
}

static size_t input_count(const nnt_backbone *b, const nnt_member *member, size_t step)
{
    return nnt_max(member->inputs.count, step && recurrent_source(b, member, 0));
}

/* The connection behind an input, and the step that it belongs to. */
static const char *source_of(const nnt_backbone *b, const nnt_member *member, size_t slot,
                             size_t *step)
{
    const char *recurrent = *step ? recurrent_source(b, member, slot) : NULL;
    *step -= recurrent != NULL;
    return recurrent ? recurrent : member->inputs.items[slot];
}

static bool *need(const unrolling *u, const nnt_member *member, size_t step)
{
    return &u->needed[step * u->backbone->n_members + (size_t)(member - u->backbone->members)];
}

static void mark_needed(const unrolling *u, const char *connection, size_t step)
{
    const nnt_member *member = nnt_backbone_member(u->backbone, connection);
    if (!is_repeated(u->backbone, member) || *need(u, member, step))
        return;
    *need(u, member, step) = true;
    for (size_t slot = 0; slot < input_count(u->backbone, member, step); slot++) {
        size_t from = step;
        const char *source = source_of(u->backbone, member, slot, &from);
        mark_needed(u, source, from);
    }
}

/* A connection as step `step` sees it, or NULL if memory is out. */
static const char *at_step(const unrolling *u, const char *connection, size_t step)
{
    const nnt_words *sequences = &u->backbone->input_is_sequence;
    size_t sequence = place_in(sequences, connection);
    if (sequence < sequences->count)
        return nnt_region_format(u->region, "%s/sequence_%zu(%zu)", u->scope, sequence, step);
    const nnt_member *member = nnt_backbone_member(u->backbone, connection);
    if (!is_repeated(u->backbone, member))
        return connection;
    const char *name = member->section->name;
    return nnt_region_format(u->region, "%s/%s/%zu%s", u->scope, name, step,
                             connection + strlen(name));
}

static int set_key(const unrolling *u, nnt_section *section, const char *key, const char *value,
                   nnt_error *err)
{
    if (!value)
        return nnt_fail_memory(err);
    return nnt_description_set(u->out, section, key, value, section->origin, err);
}

static int set_number(const unrolling *u, nnt_section *section, const char *key, size_t value,
                      nnt_error *err)
{
    return set_key(u, section, key, nnt_region_format(u->region, "%zu", value), err);
}

/* Adds a layer that the backbone's file does not have. */
static int add_glue(const unrolling *u, const char *name, const char *type, const nnt_words *inputs,
                    nnt_section **section, nnt_error *err)
{
    for (size_t i = 0; i < inputs->count; i++)
        name = inputs->items[i] ? name : NULL;
    if (!name)
        return nnt_fail_memory(err);
    nnt_section empty = {.name = name, .origin = u->backbone->section->origin};
    NNT_TRY(nnt_backbone_add_copy(u->backbone, &(nnt_member){.section = &empty}, name, inputs,
                                  u->out, section, err));
    return set_key(u, *section, "type", type, err);
}

static int share_weights(const unrolling *u, const nnt_member *member, size_t step,
                         nnt_section *copy, nnt_error *err)
{
    static const nnt_property shared_from = {"shared_from", &nnt_word, .offset = 0};
    const char *owner_name = member->section->name;
    NNT_TRY(nnt_property_read(member->section, &shared_from, &owner_name, u->region, err));
    const nnt_member *owner = nnt_backbone_member(u->backbone, owner_name);
    if (!is_repeated(u->backbone, owner))
        return 0;
    size_t first = 0;
    while (first + 1 < u->backbone->unroll_for && !*need(u, owner, first))
        first++;
    if (owner != member || step != first)
        return set_key(u, copy, "shared_from", at_step(u, owner_name, first), err);
    nnt_section_remove(copy, "shared_from");
    return 0;
}

static int add_step(const unrolling *u, const nnt_member *member, size_t step, nnt_error *err)
{
    const nnt_backbone *b = u->backbone;
    nnt_words inputs = {.count = input_count(b, member, step)};
    inputs.items = nnt_region_alloc(u->region, inputs.count, sizeof *inputs.items);
    const char *name =
        nnt_region_format(u->region, "%s/%s/%zu", u->scope, member->section->name, step);
    if (!inputs.items || !name)
        return nnt_fail_memory(err);
    if (!inputs.count && nnt_section_reads_previous(member->section))
        return nnt_section_fail(b->section, "input_layers", err, "name the layer that \"%s\" reads",
                                member->section->name);
    for (size_t slot = 0; slot < inputs.count; slot++) {
        size_t from = step;
        const char *source = source_of(b, member, slot, &from);
        inputs.items[slot] = at_step(u, source, from);
        if (!inputs.items[slot])
            return nnt_fail_memory(err);
    }

    nnt_section *copy;
    NNT_TRY(nnt_backbone_add_copy(b, member, name, &inputs, u->out, &copy, err));
    if (has_type(member, "zoneout_lstmcell")) {
        NNT_TRY(set_number(u, copy, "timestep", step, err));
        NNT_TRY(set_number(u, copy, "max_timestep", b->unroll_for, err));
    }
    return share_weights(u, member, step, copy, err);
}

static int add_inputs(const unrolling *u, nnt_error *err)
{
    const nnt_backbone *b = u->backbone;
    nnt_section *added;
    for (const nnt_member *m = b->members; m < b->members + b->n_members; m++) {
        if (m->kept && !is_repeated(b, m))
            NNT_TRY(nnt_backbone_add_copy(b, m, m->section->name, &m->inputs, u->out, &added, err));
    }
    for (size_t i = 0; i < b->input_is_sequence.count; i++) {
        const char *name = nnt_region_format(u->region, "%s/sequence_%zu", u->scope, i);
        nnt_words input = {&b->input_is_sequence.items[i], 1};
        NNT_TRY(add_glue(u, name, "split", &input, &added, err));
        NNT_TRY(set_number(u, added, "axis", 2, err));
        NNT_TRY(set_number(u, added, "split_number", b->unroll_for, err));
    }
    return 0;
}

/* The last step of an output, or all of its steps as rows. */
static int expose_output(const unrolling *u, const nnt_member *end, size_t output,
                         const char **exposed, nnt_error *err)
{
    const nnt_backbone *b = u->backbone;
    const char *connection = nnt_region_format(u->region, "%s(%zu)", end->section->name, output);
    nnt_words steps = {nnt_region_alloc(u->region, b->unroll_for, sizeof(char *)), b->unroll_for};
    if (!connection || !steps.items)
        return nnt_fail_memory(err);
    *exposed = at_step(u, connection, b->unroll_for - 1);
    if (place_in(&b->as_sequence, connection) == b->as_sequence.count)
        return 0;

    for (size_t step = 0; step < b->unroll_for; step++)
        steps.items[step] = at_step(u, connection, step);
    *exposed =
        nnt_region_format(u->region, "%s/%s/concat_%zu", u->scope, end->section->name, output);
    nnt_section *concat;
    NNT_TRY(add_glue(u, *exposed, "concat", &steps, &concat, err));
    return set_number(u, concat, "axis", 2, err);
}

static int expose(const unrolling *u, const nnt_member *member, nnt_error *err)
{
    const nnt_words *ends = &u->backbone->end_layers;
    nnt_words outputs = {0};
    for (size_t i = 0; i < ends->count; i++) {
        if (nnt_backbone_member(u->backbone, ends->items[i]) == member)
            outputs.count = nnt_max(outputs.count, nnt_connection_index(ends->items[i]) + 1);
    }
    if (!outputs.count)
        return 0;
    outputs.items = nnt_region_alloc(u->region, outputs.count, sizeof *outputs.items);
    if (!outputs.items)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < outputs.count; i++)
        NNT_TRY(expose_output(u, member, i, &outputs.items[i], err));
    nnt_section *identity;
    return add_glue(u, nnt_region_format(u->region, "%s/%s", u->scope, member->section->name),
                    "identity", &outputs, &identity, err);
}

static int check_keys(const nnt_backbone *b, nnt_error *err)
{
    if (!b->recurrent_inputs.count || b->recurrent_inputs.count != b->recurrent_outputs.count)
        return nnt_section_fail(b->section, "recurrent_input", err,
                                "found %zu entries for %zu of recurrent_output, expected pairs",
                                b->recurrent_inputs.count, b->recurrent_outputs.count);
    if (b->unroll_for > NNT_MAX_SECTIONS / b->n_members)
        return nnt_section_fail(b->section, "unroll_for", err, "a model has at most %d sections",
                                NNT_MAX_SECTIONS);
    for (size_t i = 0; i < b->recurrent_inputs.count; i++) {
        const char *input = b->recurrent_inputs.items[i];
        const nnt_member *member = nnt_backbone_member(b, input);
        if (!member || !member->kept ||
            nnt_connection_index(input) >= nnt_max(member->inputs.count, 1))
            return nnt_section_fail(b->section, "recurrent_input", err,
                                    "the backbone has no input \"%.200s\"", input);
    }
    for (size_t i = 0; i < b->as_sequence.count; i++) {
        if (place_in(&b->end_layers, b->as_sequence.items[i]) == b->end_layers.count)
            return nnt_section_fail(b->section, "as_sequence", err,
                                    "\"%.200s\" is not one of the end layers",
                                    b->as_sequence.items[i]);
    }
    return 0;
}

int nnt_backbone_unroll(const nnt_backbone *b, nnt_description *out, nnt_error *err)
{
    NNT_TRY(check_keys(b, err));
    NNT_AUTO_REGION region = {0};
    unrolling u = {b, out, &region, b->section->name,
                   nnt_region_alloc(&region, b->unroll_for * b->n_members, sizeof(bool))};
    if (!u.needed)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < b->end_layers.count; i++)
        mark_needed(&u, b->end_layers.items[i], b->unroll_for - 1);
    for (size_t i = 0; i < b->as_sequence.count * b->unroll_for; i++)
        mark_needed(&u, b->as_sequence.items[i / b->unroll_for], i % b->unroll_for);

    NNT_TRY(add_inputs(&u, err));
    for (size_t i = 0; i < b->unroll_for * b->n_members; i++) {
        if (u.needed[i])
            NNT_TRY(add_step(&u, &b->members[i % b->n_members], i / b->n_members, err));
    }
    for (size_t i = 0; i < b->n_members; i++)
        NNT_TRY(expose(&u, &b->members[i], err));
    return 0;
}
