/* Reads FlatBuffers, checking every offset. */
#include "engine/formats/flatbuffer.h"

#include <string.h>

static bool holds(nnt_flat_reader *reader, uint64_t at, uint64_t size_bytes)
{
    bool inside = at <= reader->size_bytes && size_bytes <= reader->size_bytes - at;
    if (!inside)
        reader->damaged = true;
    return inside;
}

static uint64_t load(nnt_flat_reader *reader, uint64_t at, size_t width)
{
    uint64_t bits = 0;
    if (!holds(reader, at, width))
        return 0;
    for (size_t i = width; i-- > 0;)
        bits = bits << 8 | reader->data[at + i];
    return bits;
}

static uint64_t follow(nnt_flat_reader *reader, size_t link)
{
    return link + load(reader, link, NNT_FLAT_SLOT_BYTES);
}

/* A table starts with the way back to a list of 16-bit numbers: that list's size, the table's size,
 * and then the place of each field in the table. */
static nnt_flat_table table_behind(nnt_flat_reader *reader, size_t link)
{
    uint64_t at = follow(reader, link);
    uint64_t list_at = at - (uint64_t)(int64_t)(int32_t)load(reader, at, 4);
    uint64_t list_bytes = load(reader, list_at, 2);
    if (list_bytes < 4 || !holds(reader, at, 4) || !holds(reader, list_at, list_bytes)) {
        reader->damaged = true;
        return (nnt_flat_table){.reader = reader};
    }
    return (nnt_flat_table){reader, (size_t)at, (size_t)list_at + 4, (size_t)list_bytes / 2 - 2};
}

/* 0 if it is absent. */
static size_t field_place(nnt_flat_table table, size_t field)
{
    if (field >= table.n_fields)
        return 0;
    size_t offset = (size_t)load(table.reader, table.offsets_at + 2 * field, 2);
    return offset ? table.at + offset : 0;
}

nnt_flat_table nnt_flat_root(nnt_flat_reader *reader)
{
    return table_behind(reader, 0);
}

int64_t nnt_flat_integer(nnt_flat_table table, size_t field, size_t width, int64_t otherwise)
{
    size_t at = field_place(table, field);
    if (!at)
        return otherwise;
    uint64_t sign = (uint64_t)1 << (8 * width - 1);
    return (int64_t)((load(table.reader, at, width) ^ sign) - sign);
}

float nnt_flat_float(nnt_flat_table table, size_t field)
{
    int32_t bits = (int32_t)nnt_flat_integer(table, field, sizeof bits, 0);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

nnt_flat_table nnt_flat_child(nnt_flat_table table, size_t field)
{
    size_t link = field_place(table, field);
    return link ? table_behind(table.reader, link) : (nnt_flat_table){.reader = table.reader};
}

static nnt_flat_vector vector_of(nnt_flat_table table, size_t field, size_t item_bytes)
{
    nnt_flat_vector absent = {.reader = table.reader};
    size_t link = field_place(table, field);
    if (!link)
        return absent;
    uint64_t at = follow(table.reader, link);
    uint64_t count = load(table.reader, at, 4);
    if (!holds(table.reader, at + 4, count * item_bytes))
        return absent;
    return (nnt_flat_vector){table.reader, (size_t)at + 4, (size_t)count};
}

nnt_flat_vector nnt_flat_bytes(nnt_flat_table table, size_t field)
{
    return vector_of(table, field, 1);
}

nnt_flat_vector nnt_flat_list(nnt_flat_table table, size_t field)
{
    return vector_of(table, field, NNT_FLAT_SLOT_BYTES);
}

static bool has_item(nnt_flat_vector list, size_t index)
{
    if (index >= list.count)
        list.reader->damaged = true;
    return index < list.count;
}

nnt_flat_table nnt_flat_table_at(nnt_flat_vector list, size_t index)
{
    if (!has_item(list, index))
        return (nnt_flat_table){.reader = list.reader};
    return table_behind(list.reader, nnt_flat_slot(list.at, index));
}

int32_t nnt_flat_int32_at(nnt_flat_vector list, size_t index)
{
    return has_item(list, index) ? (int32_t)load(list.reader, nnt_flat_slot(list.at, index), 4) : 0;
}
