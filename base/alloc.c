/* Counted wrappers around the C allocator. */
#include "base/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static atomic_size_t allocations;

static void count_allocation(void)
{
    atomic_fetch_add_explicit(&allocations, 1, memory_order_relaxed);
}

size_t nnt_allocation_count(void)
{
    return atomic_load_explicit(&allocations, memory_order_relaxed);
}

void *nnt_malloc(size_t size_bytes)
{
    count_allocation();
    return malloc(size_bytes ? size_bytes : 1);
}

void *nnt_calloc(size_t count, size_t size_bytes)
{
    count_allocation();
    return count && size_bytes ? calloc(count, size_bytes) : calloc(1, 1);
}

void *nnt_realloc(void *memory, size_t count, size_t size_bytes)
{
    count_allocation();
    return count && size_bytes ? reallocarray(memory, count, size_bytes) : realloc(memory, 1);
}

char *nnt_strdup(const char *text)
{
    count_allocation();
    return strdup(text);
}

char *nnt_format(const char *format, ...)
{
    count_allocation();
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return length < 0 ? NULL : text;
}

int nnt_reserve(void *items, size_t *capacity, size_t count, size_t item_bytes)
{
    if (count <= *capacity)
        return 0;
    size_t wanted = count > 2 * *capacity ? count : 2 * *capacity;
    void *array;
    memcpy(&array, items, sizeof array);
    array = nnt_realloc(array, wanted, item_bytes);
    if (!array)
        return -ENOMEM;
    memcpy(items, &array, sizeof array);
    *capacity = wanted;
    return 0;
}
