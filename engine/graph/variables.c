/* The table of a model's variables. */
#include "engine/graph/variables.h"

#include <search.h>
#include <string.h>

#include "base/alloc.h"

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const nnt_variable *)left)->name, ((const nnt_variable *)right)->name);
}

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
    nnt_variable *added = append(variables, variable, &variables->count);
    return added && tsearch(added, &variables->by_name, compare_names) ? added : NULL;
}

nnt_variable *nnt_variables_add_part(nnt_variables *variables, const nnt_variable *part)
{
    return append(variables, part, &variables->n_parts);
}

nnt_variable *nnt_variables_find(const nnt_variables *variables, const char *name)
{
    nnt_variable **found = tfind(&(nnt_variable){.name = name}, &variables->by_name, compare_names);
    return found ? *found : NULL;
}

void nnt_variables_clear(nnt_variables *variables)
{
    nnt_tree_free(variables->by_name);
    free(variables->items);
    nnt_region_clear(&variables->region);
    *variables = (nnt_variables){0};
}
