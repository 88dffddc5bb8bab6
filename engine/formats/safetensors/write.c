/* Writes safetensors files, a block at a time. */
#include "engine/formats/safetensors/header.h"

#include <string.h>

#include "base/checked.h"
#include "engine/layers/network.h"

enum {
    HEADER_ALIGNMENT_BYTES = 8,
    PIECE_BYTES = 64 << 10,
};

/* A network's statistics are constants. A layer's move unless the keys freeze all its weights. */
static bool statistic_moves(const nnt_model *model, const nnt_variable *statistic)
{
    size_t prefix_bytes = strcspn(statistic->name, ":") + 1;
    bool has_weights = false;
    for (size_t i = 0; !statistic->stored && i < model->variables.count; i++) {
        const nnt_variable *other = model->variables.items[i];
        if (other->role != NNT_WEIGHT || strncmp(other->name, statistic->name, prefix_bytes) != 0)
            continue;
        if (!nnt_tuning_freezes(model, other))
            return true;
        has_weights = true;
    }
    return !statistic->stored && !has_weights;
}

static bool is_written(const nnt_model *model, const nnt_variable *variable,
                       nnt_safetensors_part part)
{
    const nnt_adapter *adapter = nnt_adapter_with_factor(model, variable);
    if (adapter)
        return !adapter->merged;
    if (part == NNT_SAFETENSORS_MODEL)
        return variable->role != NNT_OPTIMIZER_STATE;
    return variable->role == NNT_STATISTIC ? statistic_moves(model, variable) : variable->trained;
}

static json_t *entry_of(const nnt_shape *shape, uint64_t begin, uint64_t end)
{
    NNT_AUTO(json_t) dims = json_array();
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (json_array_append_new(dims, json_integer((json_int_t)shape->dims[axis])) < 0)
            return NULL;
    }
    return json_pack("{s:s, s:O, s:[II]}", "dtype", "F32", "shape", dims, "data_offsets",
                     (json_int_t)begin, (json_int_t)end);
}

static int add_entries(const nnt_model *model, nnt_safetensors_part part, json_t *header,
                       nnt_error *err)
{
    uint64_t begin = 0;
    for (size_t i = 0; i < model->variables.count; i++) {
        const nnt_variable *variable = model->variables.items[i];
        if (!is_written(model, variable, part))
            continue;
        const char *name = nnt_safetensors_name(model, variable);
        nnt_shape shape = nnt_safetensors_shape(model, variable);
        uint64_t end = begin + (uint64_t)nnt_shape_count(&shape) * sizeof(float);
        if (json_object_get(header, name) ||
            json_object_set_new(header, name, entry_of(&shape, begin, end)) < 0)
            return nnt_fail(err, -EINVAL, "the name \"%.200s\" is taken, or is not UTF-8", name);
        begin = end;
    }
    if (!begin && part == NNT_SAFETENSORS_ADAPTERS)
        return nnt_fail(err, -EINVAL, "the model has no adapters, and no weights that train");
    return 0;
}

/* What loading the adapters elsewhere must repeat. */
static int add_lora(const nnt_model *model, json_t *metadata, nnt_error *err)
{
    const nnt_tuning *tuning = &model->training.tuning;
    const nnt_adapter *adapter = tuning->adapters;
    while (adapter && adapter->of_layer)
        adapter = adapter->next;
    if (!adapter || adapter->merged)
        return 0;
    const nnt_section *section = nnt_description_find(model->description, NNT_SECTION_MODEL);
    double scale = adapter->scale;
    json_t *keys = json_sprintf("lora=%s lora_rank=%zu lora_alpha=%.7g%s",
                                nnt_section_find(section, "lora")->value, tuning->lora_rank,
                                scale * (double)tuning->lora_rank,
                                tuning->lora_sequences ? " lora_sequences=true" : "");
    if (json_object_set_new(metadata, NNT_METADATA_LORA, keys) < 0 ||
        json_object_set_new(metadata, NNT_METADATA_LORA_SCALE, json_sprintf("%.9g", scale)) < 0)
        return nnt_section_fail(section, "lora", err, "a safetensors file needs it to be UTF-8");
    return 0;
}

static unsigned network_revision(const nnt_model *model)
{
    unsigned revision = NNT_NETWORK_REVISION;
    for (size_t i = 0; i < model->n_layers; i++) {
        if (model->layers[i]->def != &nnt_layer_network)
            continue;
        const nnt_network_layer *net = model->layers[i]->config;
        revision = nnt_min(revision, net->network->revision);
    }
    return revision;
}

static int add_metadata(const nnt_model *model, nnt_safetensors_part part,
                        nnt_safetensors_note note, json_t *header, nnt_error *err)
{
    NNT_AUTO_FREE char *description = NULL;
    if (part == NNT_SAFETENSORS_MODEL)
        NNT_TRY(nnt_safetensors_describe(model, &description, err));
    /* Hugging Face's loaders insist on the format. */
    json_t *metadata =
        json_pack("{s:s, s:s, s:s*}", "format", "pt", NNT_METADATA_PART,
                  description ? "model" : "adapters", NNT_METADATA_DESCRIPTION, description);
    if (json_object_set_new(header, NNT_SAFETENSORS_METADATA, metadata) < 0)
        return nnt_fail_memory(err);
    if (json_object_set_new(metadata, NNT_METADATA_REVISION,
                            json_sprintf("%u", network_revision(model))) < 0)
        return nnt_fail_memory(err);
    if (note.size_bytes &&
        json_object_set_new(metadata, NNT_METADATA_PREPROCESSING,
                            nnt_safetensors_encode(note.data, note.size_bytes)) < 0)
        return nnt_fail_memory(err);
    return add_lora(model, metadata, err);
}

static int write_header(const nnt_model *model, nnt_safetensors_part part,
                        nnt_safetensors_note note, const nnt_writer *writer, nnt_error *err)
{
    nnt_json_watch_memory();
    NNT_AUTO(json_t) header = json_object();
    NNT_TRY(nnt_json_outcome(add_metadata(model, part, note, header, err), err));
    NNT_TRY(nnt_json_outcome(add_entries(model, part, header, err), err));
    NNT_AUTO_FREE char *text = json_dumps(header, JSON_COMPACT);
    if (!text)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_json_outcome(0, err));
    size_t text_bytes = strlen(text);
    uint64_t padded_bytes = nnt_round_up(text_bytes, HEADER_ALIGNMENT_BYTES);
    if (padded_bytes > NNT_SAFETENSORS_MAX_HEADER_BYTES)
        return nnt_fail(err, -EINVAL, "the header would have %zu bytes, and the limit is %d",
                        text_bytes, NNT_SAFETENSORS_MAX_HEADER_BYTES);
    NNT_TRY(nnt_safetensors_check_values(text, text_bytes, err));

    NNT_TRY(nnt_write(writer, &padded_bytes, sizeof padded_bytes, err));
    for (size_t done = 0; done < text_bytes; done += PIECE_BYTES)
        NNT_TRY(nnt_write(writer, text + done, nnt_min(PIECE_BYTES, text_bytes - done), err));
    return padded_bytes > text_bytes ? nnt_write(writer, "       ", padded_bytes - text_bytes, err)
                                     : 0;
}

static int write_values(nnt_arena *arena, const nnt_variable *variable, const nnt_writer *writer,
                        nnt_error *err)
{
    float block[PIECE_BYTES / sizeof(float)];
    size_t total = nnt_shape_count(&variable->type.shape);
    for (size_t first = 0; first < total; first += NNT_COUNT(block)) {
        size_t count = nnt_min(NNT_COUNT(block), total - first);
        nnt_arena_read(arena, variable, first, count, block);
        NNT_TRY(nnt_write(writer, block, count * sizeof *block, err));
    }
    return 0;
}

int nnt_safetensors_write(const nnt_session *session, nnt_safetensors_part part,
                          nnt_safetensors_note note, const nnt_writer *writer, nnt_error *err)
{
    const nnt_model *model = nnt_session_model(session);
    NNT_TRY(write_header(model, part, note, writer, err));
    for (size_t i = 0; i < model->variables.count; i++) {
        const nnt_variable *variable = model->variables.items[i];
        if (is_written(model, variable, part))
            NNT_TRY(write_values(nnt_session_machine(session)->arena, variable, writer, err));
    }
    return 0;
}
