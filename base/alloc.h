/* Heap allocation and scoped ownership. All our allocations pass through here, so that tests can
 * count them. Release with free(). A size of zero gives a valid pointer. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

void *nnt_malloc(size_t size_bytes);
void *nnt_calloc(size_t count, size_t size_bytes);
void *nnt_realloc(void *memory, size_t count, size_t size_bytes);
char *nnt_strdup(const char *text);
char *nnt_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Makes room for `count` items in the array whose address is `items`, doubling `*capacity` as
 * needed. Returns 0, or -ENOMEM with the array untouched. */
int nnt_reserve(void *items, size_t *capacity, size_t count, size_t item_bytes);

/* How many allocations this process has asked for. */
size_t nnt_allocation_count(void);

#define NNT_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Lets NNT_AUTO(type) declare a `type *` that `release` frees at the end of its scope. */
#define NNT_DEFINE_AUTO(type, release)                                                             \
    static inline void type##_auto_release(type **pointer)                                         \
    {                                                                                              \
        if (*pointer)                                                                              \
            release(*pointer);                                                                     \
    }
#define NNT_AUTO(type) __attribute__((cleanup(type##_auto_release))) type *

/* For a pointer that free() releases: `NNT_AUTO_FREE char *text = ...`. */
#define NNT_AUTO_FREE __attribute__((cleanup(nnt_auto_free)))

/* Takes a pointer from its owner, leaving NULL behind. */
#define NNT_MOVE(pointer) ((__typeof__(pointer))nnt_take_pointer(&(pointer)))

static inline void nnt_auto_free(void *address)
{
    free(*(void **)address);
}

static inline void *nnt_take_pointer(void *address)
{
    void *pointer;
    void *none = NULL;
    __builtin_memcpy(&pointer, address, sizeof pointer);
    __builtin_memcpy(address, &none, sizeof none);
    return pointer;
}
