/* Writes FlatBuffers from the front. */
#include "engine/formats/flatbuffer.h"

#include <string.h>

#include "base/alloc.h"
#include "base/checked.h"

/* Appends zeros, in whole slots so that everything stays aligned, and returns their place. */
static size_t grow(nnt_flat_writer *writer, size_t size_bytes)
{
    size_t at = writer->size_bytes;
    size_t end = nnt_flat_slot(at, nnt_div_up(size_bytes, NNT_FLAT_SLOT_BYTES));
    if (writer->failed || nnt_reserve(&writer->data, &writer->capacity, end, 1) < 0) {
        writer->failed = true;
        return at;
    }
    memset(writer->data + at, 0, end - at);
    writer->size_bytes = end;
    return at;
}

static void store(nnt_flat_writer *writer, size_t at, size_t bits, size_t width)
{
    for (size_t i = 0; i < width && !writer->failed; i++)
        writer->data[at + i] = (uint8_t)(bits >> 8 * i);
}

void nnt_flat_link(nnt_flat_writer *writer, size_t link, size_t target)
{
    store(writer, link, target - link, NNT_FLAT_SLOT_BYTES);
}

void nnt_flat_begin(nnt_flat_writer *writer, const char identifier[4])
{
    grow(writer, NNT_FLAT_SLOT_BYTES + 4);
    if (!writer->failed)
        memcpy(writer->data + NNT_FLAT_SLOT_BYTES, identifier, 4);
}

size_t nnt_flat_add_table(nnt_flat_writer *writer, size_t link, const uint32_t *fields,
                          size_t n_fields, uint32_t present)
{
    size_t list_bytes = 4 + 2 * n_fields;
    size_t table_bytes = nnt_flat_slot(4, n_fields);
    size_t list_at = grow(writer, list_bytes);
    size_t at = grow(writer, table_bytes);
    store(writer, list_at, list_bytes, 2);
    store(writer, list_at + 2, table_bytes, 2);
    store(writer, at, at - list_at, 4);
    for (size_t i = 0; i < n_fields; i++) {
        store(writer, list_at + 4 + 2 * i, present >> i & 1 ? nnt_flat_slot(4, i) : 0, 2);
        store(writer, nnt_flat_slot(at + 4, i), fields ? fields[i] : 0, NNT_FLAT_SLOT_BYTES);
    }
    nnt_flat_link(writer, link, at);
    return at + 4;
}

static size_t add_vector(nnt_flat_writer *writer, size_t link, size_t count, size_t size_bytes)
{
    size_t at = grow(writer, 4 + size_bytes);
    store(writer, at, count, 4);
    nnt_flat_link(writer, link, at);
    return at + 4;
}

size_t nnt_flat_add_list(nnt_flat_writer *writer, size_t link, const int32_t *items, size_t count)
{
    size_t first = add_vector(writer, link, count, count * NNT_FLAT_SLOT_BYTES);
    for (size_t i = 0; items && i < count; i++)
        store(writer, nnt_flat_slot(first, i), (uint32_t)items[i], NNT_FLAT_SLOT_BYTES);
    return first;
}

void nnt_flat_add_string(nnt_flat_writer *writer, size_t link, const char *text)
{
    size_t length = strlen(text);
    size_t first = add_vector(writer, link, length, length + 1);
    if (!writer->failed)
        memcpy(writer->data + first, text, length + 1);
}
