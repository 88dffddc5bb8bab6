/* Makes entries from descriptions and options, and resolves the paths that they hold. */
#include "client/lib/ini_entry.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

nnt_ini_entry nnt_ini_entry_of(const Nnt__Pb__Section *section, const Nnt__Pb__Setting *setting)
{
    unsigned line = setting ? setting->line : section->line;
    return (nnt_ini_entry){
        .section = section->name,
        .key = setting ? setting->key : NULL,
        .value = setting ? setting->value : NULL,
        .file = line ? section->file : NULL,
        .line = line,
    };
}

int nnt_ini_entry_parse(const char *option, nnt_region *region, nnt_ini_entry *entry,
                        nnt_error *err)
{
    char *value = nnt_region_format(region, "%s", option);
    if (!value)
        return nnt_fail_memory(err);
    char *name = strsep(&value, "=");
    if (!value)
        return nnt_fail(err, -EINVAL, "option \"%s\" is not of the form key=value", option);

    /* Layer names may hold dots, and keys do not. */
    char *dot = strrchr(name, '.');
    if (dot)
        *dot = '\0';
    *entry = (nnt_ini_entry){
        .section = dot ? nnt_text_trim(name) : "model",
        .key = nnt_text_trim(dot ? dot + 1 : name),
        .value = nnt_text_trim(value),
    };
    return 0;
}

char *nnt_path_in(nnt_region *region, const char *folder, const char *path)
{
    if (*path == '/')
        return nnt_region_format(region, "%s", path);
    return nnt_region_format(region, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path);
}

int nnt_path_absolute(nnt_region *region, const char *path, char **absolute, nnt_error *err)
{
    NNT_AUTO_FREE char *folder = *path == '/' ? nnt_strdup("/") : getcwd(NULL, 0);
    if (!folder)
        return nnt_fail_errno(err, "cannot find the working directory, for %s", path);
    *absolute = nnt_path_in(region, folder, path);
    return *absolute ? 0 : nnt_fail_memory(err);
}
