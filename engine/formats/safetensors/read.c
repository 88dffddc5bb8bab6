/* Reads safetensors files by name, a block at a time. */
#include "engine/formats/safetensors/header.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/io.h"
#include "base/parse.h"
#include "engine/network/network.h"

/* PEFT puts this before the names of adapters. */
#define PEFT_PREFIX "base_model.model."

enum {
    NAMES_SHOWN = 5
};

typedef struct {
    size_t count;
    char text[360];
} name_list;

typedef struct {
    const nnt_model *model;
    const nnt_machine *machine;
    int fd;
    const nnt_safetensors_header *header;
    nnt_safetensors_entry *entries; /* By variable. One that the file lacks has no dtype. */
    size_t n_found;
    size_t n_adapters_found;
} reader;

static void add_name(name_list *list, const char *name)
{
    size_t used = strlen(list->text);
    size_t room = sizeof list->text - used;
    if (list->count < NAMES_SHOWN)
        snprintf(list->text + used, room, "%s\"%.120s\"", used ? ", " : "", name);
    else if (list->count == NAMES_SHOWN)
        snprintf(list->text + used, room, ", ...");
    list->count++;
}

static int check_entry(const reader *in, const nnt_variable *variable, const char *name,
                       nnt_error *err)
{
    const nnt_safetensors_entry *entry = &in->entries[variable->index];
    nnt_shape shape = nnt_safetensors_shape(in->model, variable);
    if (!nnt_shape_fits(&entry->shape, &shape))
        return nnt_fail(err, -EINVAL, "tensor \"%.200s\" has the shape %s, and the model needs %s",
                        name, NNT_SHAPE_TEXT(entry->shape), NNT_SHAPE_TEXT(shape));
    if (!entry->dtype->to_floats)
        return nnt_fail(err, -EINVAL, "tensor \"%.200s\" is %s, expected F32, F16, BF16 or F64",
                        name, entry->dtype->name);
    return 0;
}

/* What the header calls a variable, or NULL if it has none. It lasts as long as the header. */
static int find_name(const nnt_model *model, const nnt_safetensors_header *header,
                     const nnt_variable *variable, const char **name, nnt_error *err)
{
    const char *own = nnt_safetensors_name(model, variable);
    NNT_AUTO_FREE char *of_peft = nnt_format(PEFT_PREFIX "%s", own);
    if (!of_peft)
        return nnt_fail_memory(err);
    const char *names[] = {own, variable->name, of_peft};
    *name = NULL;
    for (size_t i = 0; !*name && i < NNT_COUNT(names); i++)
        *name = json_object_iter_key(json_object_iter_at(header->tensors, names[i]));
    return 0;
}

/* Takes a variable's entry out of the header, which leaves the unexpected ones. */
static int claim(reader *in, const nnt_variable *variable, nnt_error *err)
{
    const char *name = NULL;
    NNT_TRY(find_name(in->model, in->header, variable, &name, err));
    if (!name)
        return 0;
    NNT_TRY(nnt_safetensors_entry_read(in->header, name, &in->entries[variable->index], err));
    nnt_safetensors_header_drop(in->header, name);
    in->n_found++;
    in->n_adapters_found += nnt_adapter_with_factor(in->model, variable) != NULL;
    return check_entry(in, variable, name, err);
}

/* Version 0.2 stated its part, and no revision. */
static bool is_from_revision(const nnt_safetensors_header *header, unsigned revision)
{
    const char *text = nnt_safetensors_metadata(header, NNT_METADATA_REVISION);
    uint64_t stated = 0;
    if (!nnt_safetensors_metadata(header, NNT_METADATA_PART) ||
        (text && !nnt_parse_u64(text, &stated)))
        return false;
    return stated == revision;
}

int nnt_safetensors_count_unexpected(const nnt_model *model, unsigned revision, int fd,
                                     size_t *count, nnt_error *err)
{
    NNT_AUTO_SAFETENSORS_HEADER header = {0};
    NNT_TRY(nnt_safetensors_header_read(fd, &header, err));
    if (revision != NNT_NETWORK_REVISION && !is_from_revision(&header, revision))
        return nnt_fail(err, -EINVAL, "it was not made under revision %u", revision);
    for (size_t i = 0; i < model->variables.count; i++) {
        const nnt_variable *variable = model->variables.items[i];
        const char *name = NULL;
        if (variable->role != NNT_OPTIMIZER_STATE)
            NNT_TRY(find_name(model, &header, variable, &name, err));
        if (name)
            nnt_safetensors_header_drop(&header, name);
    }
    *count = json_object_size(header.tensors);
    return 0;
}

/* Adapters with another scale would load without complaint, and give other results. */
static int check_scale(const reader *in, nnt_error *err)
{
    const char *text = nnt_safetensors_metadata(in->header, NNT_METADATA_LORA_SCALE);
    double scale;
    if (!text || !nnt_parse_double(text, &scale))
        return 0;
    for (const nnt_adapter *a = in->model->training.tuning.adapters; a; a = a->next) {
        if (!a->of_layer && fabs(a->scale - scale) > 1e-6 * scale)
            return nnt_fail(err, -EINVAL,
                            "lora_alpha over lora_rank is %g for its adapters, but %g here", scale,
                            (double)a->scale);
    }
    return 0;
}

static int claim_all(reader *in, nnt_error *err)
{
    const nnt_variables *variables = &in->model->variables;
    for (size_t i = 0; i < variables->count; i++) {
        if (variables->items[i]->role != NNT_OPTIMIZER_STATE)
            NNT_TRY(claim(in, variables->items[i], err));
    }
    return check_scale(in, err);
}

static bool holds_only_adapters(const reader *in)
{
    const char *part = nnt_safetensors_metadata(in->header, NNT_METADATA_PART);
    return part ? strcmp(part, "adapters") == 0
                : in->n_found && in->n_found == in->n_adapters_found;
}

/* Leaves out what nobody would expect of the file: a base's weights, or new adapters. */
static name_list list_missing(const reader *in, bool over_base)
{
    name_list missing = {0};
    for (size_t i = 0; i < in->model->variables.count; i++) {
        const nnt_variable *variable = in->model->variables.items[i];
        if (variable->role == NNT_OPTIMIZER_STATE || in->entries[i].dtype)
            continue;
        bool expected = nnt_adapter_with_factor(in->model, variable)
                            ? in->n_adapters_found > 0
                            : !over_base || !holds_only_adapters(in) || variable->trained;
        if (expected)
            add_name(&missing, nnt_safetensors_name(in->model, variable));
    }
    return missing;
}

/* A published file often holds more than an export uses. Trained adapters must never be dropped. */
static name_list list_unexpected(const reader *in, bool *essential)
{
    name_list unexpected = {0};
    json_t *tensors = in->header->tensors;
    for (void *at = json_object_iter(tensors); at; at = json_object_iter_next(tensors, at)) {
        add_name(&unexpected, json_object_iter_key(at));
        *essential |= holds_only_adapters(in) || strstr(json_object_iter_key(at), "lora_");
    }
    return unexpected;
}

static int match_names(const reader *in, bool over_base, nnt_safetensors_warnings *warnings,
                       nnt_error *err)
{
    bool essential = false;
    name_list missing = list_missing(in, over_base);
    name_list unexpected = list_unexpected(in, &essential);
    if (missing.count)
        nnt_error_set(&warnings->missing, -EINVAL, "%zu of the model's tensors %s missing: %s",
                      missing.count, missing.count == 1 ? "is" : "are", missing.text);
    if (unexpected.count)
        nnt_error_set(&warnings->unexpected, -EINVAL, "%zu of its tensors %s unexpected: %s",
                      unexpected.count, unexpected.count == 1 ? "is" : "are", unexpected.text);
    if ((!missing.count && !unexpected.count) || (over_base && in->n_found && !essential))
        return 0;
    return nnt_fail(err, -EINVAL, "%s%s%s", warnings->missing.message,
                    missing.count && unexpected.count ? "; " : "", warnings->unexpected.message);
}

static int read_variable(const reader *in, const nnt_variable *variable, nnt_error *err)
{
    const nnt_safetensors_entry *entry = &in->entries[variable->index];
    size_t element_bytes = entry->dtype->element_bytes;
    union {
        double doubles[NNT_SAFETENSORS_BLOCK_ELEMENTS];
        uint16_t halves[NNT_SAFETENSORS_BLOCK_ELEMENTS];
    } raw;
    float block[NNT_SAFETENSORS_BLOCK_ELEMENTS];
    size_t total = nnt_shape_count(&variable->type.shape);
    for (size_t first = 0; first < total; first += NNT_COUNT(block)) {
        size_t count = nnt_min(NNT_COUNT(block), total - first);
        uint64_t offset = entry->offset_bytes + (uint64_t)first * element_bytes;
        if (nnt_pread_all(in->fd, &raw, count * element_bytes, offset) < 0)
            return nnt_fail_errno(err, "cannot read %s", variable->name);
        entry->dtype->to_floats(in->machine->kernels, count, &raw, block);
        /* A network's mask may hold infinities. */
        bool is_constant = variable->stored && variable->role == NNT_STATISTIC;
        for (size_t i = 0; i < count; i++) {
            if (is_constant ? isnan(block[i]) : !isfinite(block[i]))
                return nnt_fail(err, -EINVAL, "value %zu of \"%.200s\" is not a finite number",
                                first + i, nnt_safetensors_name(in->model, variable));
        }
        nnt_arena_write(in->machine->arena, variable, first, count, block);
    }
    return 0;
}

/* Ends a refusal with the keys that would make the file's adapters fit. */
static int advise(const reader *in, int rc, nnt_error *err)
{
    const char *keys = nnt_safetensors_metadata(in->header, NNT_METADATA_LORA);
    if (!keys || !err)
        return rc;
    nnt_error cause = *err;
    return nnt_fail(err, rc, "%s; the file was made with %.200s", cause.message, keys);
}

int nnt_safetensors_read(nnt_session *session, int fd, bool over_base,
                         nnt_safetensors_warnings *warnings, nnt_error *err)
{
    *warnings = (nnt_safetensors_warnings){0};
    NNT_AUTO_SAFETENSORS_HEADER header = {0};
    NNT_TRY(nnt_safetensors_header_read(fd, &header, err));
    const nnt_model *model = nnt_session_model(session);
    NNT_AUTO_FREE nnt_safetensors_entry *entries =
        nnt_calloc(model->variables.count, sizeof *entries);
    if (!entries)
        return nnt_fail_memory(err);
    reader in = {model, nnt_session_machine(session), fd, &header, .entries = entries};
    int rc = claim_all(&in, err);
    if (rc == 0)
        rc = match_names(&in, over_base, warnings, err);
    if (rc < 0)
        return advise(&in, rc, err);
    for (size_t i = 0; i < model->variables.count; i++) {
        if (entries[i].dtype)
            NNT_TRY(read_variable(&in, model->variables.items[i], err));
    }
    return 0;
}
