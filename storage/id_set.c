/* Keeps ids in an unordered array: there are only a few for each job or connection. */
#include "storage/id_set.h"

#include "base/alloc.h"

static size_t position_of(const nnt_id_set *set, uint64_t id)
{
    size_t i = 0;
    while (i < set->count && set->ids[i] != id)
        i++;
    return i;
}

int nnt_id_set_add(nnt_id_set *set, uint64_t id, nnt_error *err)
{
    if (nnt_reserve(&set->ids, &set->capacity, set->count + 1, sizeof *set->ids) < 0)
        return nnt_fail_memory(err);
    set->ids[set->count++] = id;
    return 0;
}

void nnt_id_set_remove(nnt_id_set *set, uint64_t id)
{
    size_t i = position_of(set, id);
    if (i < set->count)
        set->ids[i] = set->ids[--set->count];
}

bool nnt_id_set_has(const nnt_id_set *set, uint64_t id)
{
    return position_of(set, id) < set->count;
}

void nnt_id_set_clear(nnt_id_set *set)
{
    free(set->ids);
    *set = (nnt_id_set){0};
}
