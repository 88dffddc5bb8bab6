/* Reads and writes FlatBuffers without a compiled schema. Fields are known by their numbers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reading needs no error checks. An offset that leads outside the bytes sets `damaged`, and what it
 * led to counts as absent. An absent table has only defaults, and an absent vector is empty. */
typedef struct {
    const uint8_t *data;
    size_t size_bytes;
    bool damaged;
} nnt_flat_reader;

typedef struct {
    nnt_flat_reader *reader;
    size_t at; /* 0 if it is absent. */
    size_t offsets_at;
    size_t n_fields;
} nnt_flat_table;

/* A string is a vector of bytes. */
typedef struct {
    nnt_flat_reader *reader;
    size_t at; /* Of its first item. */
    size_t count;
} nnt_flat_vector;

nnt_flat_table nnt_flat_root(nnt_flat_reader *reader);

/* A signed field that is 1, 4 or 8 bytes wide. */
int64_t nnt_flat_integer(nnt_flat_table table, size_t field, size_t width, int64_t otherwise);
float nnt_flat_float(nnt_flat_table table, size_t field);
nnt_flat_table nnt_flat_child(nnt_flat_table table, size_t field);
nnt_flat_vector nnt_flat_bytes(nnt_flat_table table, size_t field);

/* A vector of tables, or of numbers that are 4 bytes wide. */
nnt_flat_vector nnt_flat_list(nnt_flat_table table, size_t field);

/* An index that is out of range counts as damage. */
nnt_flat_table nnt_flat_table_at(nnt_flat_vector list, size_t index);
int32_t nnt_flat_int32_at(nnt_flat_vector list, size_t index);

/* Writing goes from the front, so a parent comes before its children. Each new object is given the
 * place of the link that is to lead to it. The root's link is at 0. If memory runs out, `failed` is
 * set and nothing more is written. */
typedef struct {
    uint8_t *data; /* For free(). */
    size_t size_bytes;
    size_t capacity;
    bool failed;
} nnt_flat_writer;

enum {
    NNT_FLAT_SLOT_BYTES = 4
};

/* Starts a zeroed writer with the four letters that mark its kind of file. */
void nnt_flat_begin(nnt_flat_writer *writer, const char identifier[4]);

/* Every field takes one slot, which holds a link or any narrower number. Field i is there if bit i
 * of `present` is set. Returns the place of the first slot. */
size_t nnt_flat_add_table(nnt_flat_writer *writer, size_t link, const uint32_t *fields,
                          size_t n_fields, uint32_t present);

/* Without `items`, the slots are links to come. Returns the place of the first. */
size_t nnt_flat_add_list(nnt_flat_writer *writer, size_t link, const int32_t *items, size_t count);
void nnt_flat_add_string(nnt_flat_writer *writer, size_t link, const char *text);

/* Makes a link lead to a later place, which may be past what the writer holds. */
void nnt_flat_link(nnt_flat_writer *writer, size_t link, size_t target);

static inline size_t nnt_flat_slot(size_t first, size_t index)
{
    return first + index * NNT_FLAT_SLOT_BYTES;
}
