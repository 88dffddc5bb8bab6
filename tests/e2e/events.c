/* The checksum bit by bit, and protocol buffers field by field. */
#include "tests/e2e/events.h"

#include <glob.h>

static uint64_t little_endian(const uint8_t *data, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)data[i] << 8 * i;
    return value;
}

static void check_sum(const uint8_t *data, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    }
    uint32_t rotated = little_endian(data + size, 4) - 0xa282ead8;
    assert_int_equal(rotated << 15 | rotated >> 17, ~crc);
}

static message take(message *from, size_t size)
{
    assert_true(size <= from->size);
    message taken = {from->data, size};
    *from = (message){from->data + size, from->size - size};
    return taken;
}

static uint64_t take_varint(message *from)
{
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *take(from, 1).data;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
}

static message take_value(message *from, unsigned wire_type)
{
    if (wire_type == 2)
        return take(from, take_varint(from));
    if (wire_type != 0)
        return take(from, wire_type == 1 ? 8 : 4);
    message rest = *from;
    take_varint(&rest);
    return take(from, from->size - rest.size);
}

message field_at(message from, unsigned number, size_t index)
{
    while (from.size > 0) {
        uint64_t key = take_varint(&from);
        message value = take_value(&from, key & 7);
        if (key >> 3 == number && index-- == 0)
            return value;
    }
    return (message){0};
}

size_t field_count(message from, unsigned number)
{
    size_t count = 0;
    while (field_at(from, number, count).data)
        count++;
    return count;
}

int64_t integer_field(message from, unsigned number)
{
    message value = field_at(from, number, 0);
    assert_non_null(value.data);
    return (int64_t)take_varint(&value);
}

double real_field(message from, unsigned number)
{
    message value = field_at(from, number, 0);
    assert_non_null(value.data);
    union {
        float narrow;
        double wide;
    } real = {.wide = 0};
    assert_true(value.size == sizeof real.narrow || value.size == sizeof real.wide);
    memcpy(&real, value.data, value.size);
    return value.size == sizeof real.narrow ? real.narrow : real.wide;
}

const char *text_field(nnt_test_daemon *d, message from, unsigned number, size_t index)
{
    message value = field_at(from, number, index);
    assert_non_null(value.data);
    return text_of(d, "%.*s", (int)value.size, (const char *)value.data);
}

static const char *find_file(nnt_test_daemon *d, const char *folder)
{
    glob_t found;
    if (glob(text_of(d, "%s/*tfevents*", nnt_test_path(d, folder)), 0, NULL, &found) != 0)
        return NULL;
    assert_int_equal(found.gl_pathc, 1);
    const char *path = text_of(d, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

events read_events(nnt_test_daemon *d, const char *folder)
{
    events all = {.path = find_file(d, folder)};
    if (!all.path)
        return all;
    message rest;
    rest.data = nnt_test_read(d, all.path, &rest.size);
    all.items = nnt_region_alloc(&d->region, rest.size / 16, sizeof *all.items);
    while (rest.size >= 16 && rest.size - 16 >= little_endian(rest.data, 8)) {
        message head = take(&rest, 12);
        check_sum(head.data, 8);
        message event = take(&rest, little_endian(head.data, 8));
        check_sum(event.data, event.size);
        take(&rest, 4);
        all.items[all.count++] = event;
    }
    all.stray_bytes = rest.size;
    return all;
}

series series_of(nnt_test_daemon *d, events all, const char *tag)
{
    series found = {
        .steps = nnt_region_alloc(&d->region, all.count, sizeof *found.steps),
        .values = nnt_region_alloc(&d->region, all.count, sizeof *found.values),
    };
    for (size_t i = 0; i < all.count; i++) {
        message summary = field_at(all.items[i], 5, 0);
        for (size_t j = 0; j < field_count(summary, 1); j++) {
            message value = field_at(summary, 1, j);
            if (strcmp(text_field(d, value, 1, 0), tag) != 0)
                continue;
            found.steps[found.count] = integer_field(all.items[i], 2);
            found.values[found.count++] = value;
            break;
        }
    }
    return found;
}

message graph_of(events all)
{
    message graph = {0};
    for (size_t i = 0; i < all.count; i++) {
        if (field_count(all.items[i], 4) == 0)
            continue;
        assert_null(graph.data);
        graph = field_at(all.items[i], 4, 0);
    }
    assert_non_null(graph.data);
    return graph;
}
