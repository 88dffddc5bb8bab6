/* Sends an option that names no section to the model's only network, if the key is a network's. */
#include <string.h>
#include <strings.h>

#include "engine/layers/network.h"
#include "engine/model/backbone.h"

static bool sets_key(const char *option, const char *key)
{
    size_t length = strlen(key);
    return strncasecmp(option, key, length) == 0 &&
           option[length + strspn(option + length, " ")] == '=';
}

static bool sets_network_key(const char *option)
{
    for (const nnt_property *row = nnt_layer_network.properties; row->key; row++) {
        if (sets_key(option, row->key))
            return true;
    }
    return sets_key(option, "input_shape");
}

/* NOLINTNEXTLINE(misc-no-recursion): NNT_MAX_BACKBONE_DEPTH bounds the depth. */
static size_t count_networks(const nnt_description *description, const nnt_section **last)
{
    size_t count = 0;
    for (const nnt_section *section = description->sections; section; section = section->next) {
        if (section->network.data) {
            *last = section;
            count++;
        }
        if (section->backbone)
            count += count_networks(section->backbone, last);
    }
    return count;
}

int nnt_description_apply(nnt_description *description, const char *option, nnt_error *err)
{
    const nnt_section *network = NULL;
    size_t count = sets_network_key(option) ? count_networks(description, &network) : 0;
    if (!network)
        return nnt_description_override(description, option, err);
    if (count > 1)
        return nnt_fail(err, -EINVAL, "the model has %zu networks; name one, as in %.200s.%.300s",
                        count, network->name, option);
    NNT_AUTO_FREE char *whole = nnt_format("%s.%s", network->name, option);
    return whole ? nnt_description_override(description, whole, err) : nnt_fail_memory(err);
}
