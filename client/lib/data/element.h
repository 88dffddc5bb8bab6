/* The types of number that files hold, and how each becomes one that a dataset stores. */
#pragma once

#include <nnt/types.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *code; /* NumPy's: a letter for the kind, and the size, as in "f4". */
    size_t size_bytes;
    nnt_dtype stored;
    float scale; /* The default for an input. */
    /* Converts unaligned values, and returns how many came before the first that does not fit. */
    size_t (*convert)(const char *from, size_t count, char *to);
} nnt_element;

/* Returns NULL for a type that is not read. */
const nnt_element *nnt_element_find(const char *code);

/* The type that is stored unchanged as `dtype`. */
const nnt_element *nnt_element_of_dtype(nnt_dtype dtype);

void nnt_element_swap_bytes(const nnt_element *element, char *values, size_t count);
