/* A description as JSON: a list of {"name", "settings", and for a network its skeleton in base64}.
 */
#include "engine/formats/safetensors/header.h"

#include <resolv.h>
#include <string.h>
#include <strings.h>

#include "base/checked.h"

/* They name files of one machine, which a model from elsewhere must not have written. */
static bool is_path(const char *key)
{
    return strcasecmp(key, "save_path") == 0 || strcasecmp(key, "save_best_path") == 0;
}

static bool names_dataset(const char *section)
{
    return nnt_section_is_reserved(section) && strcasecmp(section, NNT_SECTION_MODEL) != 0 &&
           strcasecmp(section, NNT_SECTION_OPTIMIZER) != 0 &&
           strcasecmp(section, NNT_SECTION_SCHEDULE) != 0;
}

static bool is_lora_key(const char *key)
{
    return strcmp(key, "lora") == 0 || strcmp(key, "lora_rank") == 0 ||
           strcmp(key, "lora_alpha") == 0 || strcmp(key, "lora_sequences") == 0;
}

json_t *nnt_safetensors_encode(const void *data, size_t size_bytes)
{
    size_t capacity = nnt_div_up(size_bytes, 3) * 4 + 1;
    NNT_AUTO_FREE char *text = nnt_malloc(capacity);
    if (!text || b64_ntop(data, size_bytes, text, capacity) < 0)
        return NULL;
    return json_string(text);
}

/* NULL if memory is out or some text is not UTF-8. */
static json_t *section_to_json(const nnt_section *section, bool merged)
{
    NNT_AUTO(json_t) settings = json_object();
    for (const nnt_setting *setting = section->settings; setting; setting = setting->next) {
        if (is_path(setting->key) || (merged && is_lora_key(setting->key)))
            continue;
        if (json_object_set_new(settings, setting->key, json_string(setting->value)) < 0)
            return NULL;
    }
    NNT_AUTO(json_t) object = json_pack("{s:s, s:O}", "name", section->name, "settings", settings);
    nnt_skeleton network = section->network;
    if (network.size_bytes &&
        json_object_set_new(object, "network",
                            nnt_safetensors_encode(network.data, network.size_bytes)) < 0)
        return NULL;
    return NNT_MOVE(object);
}

int nnt_safetensors_describe(const nnt_model *model, char **out, nnt_error *err)
{
    const nnt_adapter *adapter = model->training.tuning.adapters;
    NNT_AUTO(json_t) sections = json_array();
    for (const nnt_section *s = model->description->sections; s; s = s->next) {
        if (!names_dataset(s->name) &&
            json_array_append_new(sections, section_to_json(s, adapter && adapter->merged)) < 0)
            return nnt_section_fail(s, NULL, err, "a safetensors file needs its text to be UTF-8");
    }
    *out = json_dumps(sections, JSON_COMPACT);
    return *out ? 0 : nnt_fail_memory(err);
}

static int refuse_damage(nnt_error *err)
{
    return nnt_fail(err, -EINVAL, "the model's description in it is damaged");
}

static int decode(const char *text, nnt_region *region, nnt_skeleton *skeleton, nnt_error *err)
{
    size_t capacity = strlen(text) / 4 * 3 + 3;
    unsigned char *bytes = nnt_region_alloc(region, capacity, 1);
    if (!bytes)
        return nnt_fail_memory(err);
    int size_bytes = b64_pton(text, bytes, capacity);
    if (size_bytes <= 0)
        return refuse_damage(err);
    *skeleton = (nnt_skeleton){bytes, (size_t)size_bytes};
    return 0;
}

static int section_from_json(json_t *object, nnt_origin origin, nnt_description *description,
                             nnt_error *err)
{
    const char *name;
    json_t *settings;
    const char *network = NULL;
    if (json_unpack(object, "{s:s, s:o, s?s}", "name", &name, "settings", &settings, "network",
                    &network) < 0 ||
        !json_is_object(settings))
        return nnt_json_outcome(refuse_damage(err), err);
    if (names_dataset(name))
        return 0;
    nnt_section *section;
    NNT_TRY(nnt_description_open(description, name, origin, &section, err));
    for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at)) {
        const char *key = json_object_iter_key(at);
        const char *value = json_string_value(json_object_iter_value(at));
        if (!value)
            return refuse_damage(err);
        if (!is_path(key))
            NNT_TRY(nnt_description_set(description, section, key, value, origin, err));
    }
    return network ? decode(network, &description->region, &section->network, err) : 0;
}

static int read_description(int fd, const char *file, nnt_description *description, nnt_error *err)
{
    NNT_AUTO_SAFETENSORS_HEADER header = {0};
    NNT_TRY(nnt_safetensors_header_read(fd, &header, err));
    const char *text = nnt_safetensors_metadata(&header, NNT_METADATA_DESCRIPTION);
    if (!text)
        return nnt_fail(err, -EINVAL,
                        "it holds weights but no model; add the model's INI or ONNX file, with "
                        "this one as its weights");
    json_t *sections = NULL;
    NNT_TRY(nnt_json_parse(text, strlen(text), &header.region, &sections, NULL, err));
    if (!json_array_size(sections))
        return refuse_damage(err);
    for (size_t i = 0; i < json_array_size(sections); i++)
        NNT_TRY(section_from_json(json_array_get(sections, i), (nnt_origin){file, 1}, description,
                                  err));
    return 0;
}

int nnt_safetensors_read_description(int fd, const char *file, nnt_description *description,
                                     nnt_error *err)
{
    int rc = read_description(fd, file, description, err);
    return rc < 0 ? nnt_fail_within(err, rc, "%.300s", file) : 0;
}

int nnt_safetensors_read_note(int fd, nnt_region *region, nnt_safetensors_note *note,
                              nnt_error *err)
{
    NNT_AUTO_SAFETENSORS_HEADER header = {0};
    NNT_TRY(nnt_safetensors_header_read(fd, &header, err));
    const char *text = nnt_safetensors_metadata(&header, NNT_METADATA_PREPROCESSING);
    nnt_skeleton bytes = {0};
    if (text)
        NNT_TRY(decode(text, region, &bytes, err));
    *note = (nnt_safetensors_note){bytes.data, bytes.size_bytes};
    return 0;
}
