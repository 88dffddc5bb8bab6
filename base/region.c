/* A bump allocator over a list of blocks. */
#include "base/region.h"

#include <search.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/checked.h"

/* Under AddressSanitizer each allocation gets its own block, so that overruns are seen. Tests
 * that fail each allocation in turn ask for the same. */
#if defined(__SANITIZE_ADDRESS__) || defined(NNT_REGION_UNPOOLED)
enum {
    BLOCK_BYTES = 0
};
#else
enum {
    BLOCK_BYTES = 16 << 10
};
#endif

struct nnt_region_block {
    nnt_region_block *older;
    size_t used_bytes;
    size_t size_bytes;
    alignas(max_align_t) char data[];
};

void *nnt_region_alloc(nnt_region *region, size_t count, size_t size_bytes)
{
    size_t wanted;
    if (!nnt_checked_mul(count, size_bytes, &wanted) || wanted > SIZE_MAX / 2)
        return NULL;
    wanted = nnt_round_up(wanted, alignof(max_align_t));

    nnt_region_block *block = region->newest;
    if (!block || wanted > block->size_bytes - block->used_bytes) {
        size_t capacity = nnt_max(wanted, BLOCK_BYTES);
        block = nnt_calloc(1, sizeof *block + capacity);
        if (!block)
            return NULL;
        block->older = region->newest;
        block->size_bytes = capacity;
        region->newest = block;
    }
    void *memory = block->data + block->used_bytes;
    block->used_bytes += wanted;
    return memory;
}

void *nnt_region_copy(nnt_region *region, const void *data, size_t size_bytes)
{
    void *copy = nnt_region_alloc(region, 1, size_bytes);
    if (copy && size_bytes)
        memcpy(copy, data, size_bytes);
    return copy;
}

char *nnt_region_format(nnt_region *region, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);

    char *text = length < 0 ? NULL : nnt_region_alloc(region, 1, (size_t)length + 1);
    if (!text)
        return NULL;
    va_start(args, format);
    vsnprintf(text, (size_t)length + 1, format, args);
    va_end(args);
    return text;
}

size_t nnt_region_bytes(const nnt_region *region)
{
    size_t size_bytes = 0;
    for (const nnt_region_block *block = region->newest; block; block = block->older)
        size_bytes += sizeof *block + block->size_bytes;
    return size_bytes;
}

void nnt_region_clear(nnt_region *region)
{
    while (region->newest) {
        nnt_region_block *block = region->newest;
        region->newest = block->older;
        free(block);
    }
}

static void keep_key(void *key)
{
    (void)key;
}

void nnt_tree_free(void *root)
{
    tdestroy(root, keep_key);
}
