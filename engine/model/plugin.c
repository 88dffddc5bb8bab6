/* Opens plugins. A model chooses only a file's name, never its folder. */
#include "engine/model/plugin.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/stat.h>

static int load(const char *plugin_dir, const char *path, const nnt_plugin **out, nnt_error *err)
{
    struct stat folder;
    struct stat file;
    if (stat(plugin_dir, &folder) < 0 || stat(path, &file) < 0)
        return errno == ENOENT ? 0 : nnt_fail_errno(err, "cannot read the plugin %s", path);
    if ((folder.st_mode | file.st_mode) & S_IWOTH)
        return nnt_fail(err, -EPERM,
                        "the plugin %s is refused: anyone may write to it or its folder", path);

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return nnt_fail(err, -ENOEXEC, "cannot load the plugin: %s", dlerror());
    const nnt_plugin *plugin = dlsym(library, "nnt_plugin_entry");
    if (!plugin)
        return nnt_fail(err, -ENOEXEC, "the plugin %s does not define nnt_plugin_entry", path);
    if (plugin->version < 1 || plugin->version > NNT_PLUGIN_VERSION)
        return nnt_fail(err, -ENOEXEC,
                        "the plugin %s has interface version %u, and the newest here is %d", path,
                        plugin->version, NNT_PLUGIN_VERSION);
    *out = plugin;
    return 0;
}

int nnt_plugin_open(const char *plugin_dir, const nnt_section *section, const char *type,
                    const nnt_plugin **out, nnt_error *err)
{
    *out = NULL;
    size_t length = strspn(type, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (!plugin_dir || type[length] || length > NNT_MAX_NAME_BYTES)
        return 0;
    NNT_AUTO_FREE char *path = nnt_format("%s/%s.so", plugin_dir, type);
    if (!path)
        return nnt_fail_memory(err);
    if (load(plugin_dir, path, out, err) < 0)
        return nnt_negative(nnt_section_locate(section, "type", err));
    return 0;
}

void nnt_plugin_properties(const nnt_plugin_key *keys, size_t offset, nnt_property *properties)
{
    for (size_t i = 0; i < NNT_PLUGIN_MAX_KEYS && keys[i].name; i++) {
        properties[i] = (nnt_property){
            .key = keys[i].name,
            .kind = &nnt_real,
            .offset = offset + i * sizeof(double),
            .fallback = keys[i].fallback ? keys[i].fallback : NNT_REQUIRED,
            .doc = keys[i].doc ? keys[i].doc : "a number",
        };
    }
}
