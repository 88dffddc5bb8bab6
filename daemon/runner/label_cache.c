/* One entry for each place in a batch. A sample's bytes never change, so none can go stale. */
#include "daemon/runner/label_cache.h"

#include <string.h>

enum {
    /* Little enough to fall within a runner's allowance for odds and ends. */
    MAX_BYTES = 32 << 10
};

typedef struct {
    uint64_t id;
    bool filled;
} entry;

struct nnt_label_cache {
    size_t offset_bytes, label_bytes;
    size_t count;
    char *labels;
    entry entries[];
};

nnt_label_cache *nnt_label_cache_new(size_t batch, size_t offset_bytes, size_t record_bytes)
{
    size_t label_bytes = record_bytes - offset_bytes;
    size_t entry_bytes = sizeof(entry) + label_bytes;
    size_t count = batch <= MAX_BYTES / entry_bytes ? batch : 0;
    nnt_label_cache *cache = nnt_calloc(1, sizeof *cache + count * entry_bytes);
    if (cache)
        *cache =
            (nnt_label_cache){offset_bytes, label_bytes, count, (char *)(cache->entries + count)};
    return cache;
}

void nnt_label_cache_put(nnt_label_cache *cache, uint64_t position, uint64_t id, const char *record)
{
    if (cache->count == 0)
        return;
    size_t index = (size_t)(position % cache->count);
    cache->entries[index] = (entry){id, true};
    memcpy(cache->labels + index * cache->label_bytes, record + cache->offset_bytes,
           cache->label_bytes);
}

bool nnt_label_cache_get(const nnt_label_cache *cache, uint64_t position, uint64_t id, char *record)
{
    if (cache->count == 0)
        return false;
    size_t index = (size_t)(position % cache->count);
    if (!cache->entries[index].filled || cache->entries[index].id != id)
        return false;
    memcpy(record + cache->offset_bytes, cache->labels + index * cache->label_bytes,
           cache->label_bytes);
    return true;
}
