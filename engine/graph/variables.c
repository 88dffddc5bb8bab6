/* The table of a model's variables. */
#include "engine/graph/variables.h"

#include <string.h>

#include "base/alloc.h"

static nnt_variable *append(nnt_variables *variables, const nnt_variable *variable, size_t *counter)
{
    size_t index = variables->count + variables->n_parts;
    nnt_variable *copy = nnt_region_copy(&variables->region, variable, sizeof *variable);
    const char *name = nnt_region_format(&variables->region, "%s", variable->name);
    if (!copy || !name ||
        nnt_reserve(&variables->items, &variables->capacity, index + 1, sizeof copy) < 0)
        return NULL;
    copy->name = name;
    copy->index = index;
    variables->items[index] = copy;
    (*counter)++;
    return copy;
}

nnt_variable *nnt_variables_add(nnt_variables *variables, const nnt_variable *variable)
{
    return append(variables, variable, &variables->count);
}

nnt_variable *nnt_variables_add_part(nnt_variables *variables, const nnt_variable *part)
{
    return append(variables, part, &variables->n_parts);
}

nnt_variable *nnt_variables_find(const nnt_variables *variables, const char *name)
{
    for (size_t i = 0; i < variables->count; i++) {
        if (strcmp(variables->items[i]->name, name) == 0)
            return variables->items[i];
    }
    return NULL;
}

void nnt_variables_clear(nnt_variables *variables)
{
    free(variables->items);
    nnt_region_clear(&variables->region);
    *variables = (nnt_variables){0};
}
