/* NumPy's .npy: a magic string, a version, and a Python dictionary that describes the values. */
#include <ctype.h>
#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "client/lib/data/array.h"
#include "client/lib/data/text_array.h"
#include "client/lib/tensor.h"

#define MAGIC "\x93NUMPY"

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    NEWEST_VERSION = 3,
    DICTIONARY_MAX_BYTES = 1 << 20,
    /* Version 1 has the magic, two bytes of version and two of length before the dictionary. */
    PREAMBLE_BYTES = MAGIC_BYTES + 4,
    DATA_ALIGNMENT = 64,
};

static bool has_magic(const uint8_t magic[NNT_STREAM_MAGIC_BYTES])
{
    return memcmp(magic, MAGIC, NNT_STREAM_MAGIC_BYTES) == 0;
}

static int fail_header(const char *path, const char *part, nnt_error *err)
{
    return nnt_fail(err, -EBADMSG, "%s is damaged: its .npy header has no valid %s", path, part);
}

static int read_dictionary(const char *path, nnt_stream *stream, char **dictionary, nnt_error *err)
{
    struct {
        char rest_of_magic[MAGIC_BYTES - NNT_STREAM_MAGIC_BYTES];
        uint8_t major;
        uint8_t minor;
    } start;
    NNT_TRY(stream->ops->read(stream, &start, sizeof start, err));
    if (start.major < 1 || start.major > NEWEST_VERSION)
        return nnt_fail(err, -ENOTSUP, "%s has .npy version %d.%d, expected 1 to %d", path,
                        start.major, start.minor, NEWEST_VERSION);

    uint32_t length = 0;
    NNT_TRY(stream->ops->read(stream, &length, start.major == 1 ? 2 : 4, err));
    length = le32toh(length);
    if (length > DICTIONARY_MAX_BYTES)
        return fail_header(path, "length", err);
    *dictionary = nnt_calloc(length + 1, 1);
    if (!*dictionary)
        return nnt_fail_memory(err);
    return stream->ops->read(stream, *dictionary, length, err);
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\n");
}

/* The text from the key's value on, or "" if the key is missing. */
static const char *find_value(const char *dictionary, const char *key)
{
    const char *found = strstr(dictionary, key);
    if (!found)
        return "";
    const char *after = found + strlen(key);
    after = skip_spaces(after + strspn(after, "'\""));
    return *after == ':' ? skip_spaces(after + 1) : "";
}

/* Fills `strings` instead, and leaves the element NULL, for an array of text. */
static int parse_type(const char *path, const char *text, nnt_array_layout *layout,
                      nnt_text_layout *strings, nnt_error *err)
{
    if (*text == '[')
        return nnt_fail(err, -ENOTSUP, "%s holds a structured array, expected plain numbers", path);
    char type[16];
    if (sscanf(text, "%*1['\"]%15[^'\"]", type) != 1)
        return fail_header(path, "descr", err);
    layout->big_endian = type[0] == '>';
    const char *code = strchr("<>|=", type[0]) ? type + 1 : type;
    if (*code == 'U' || *code == 'S') {
        strings->characters = strtoul(code + 1, NULL, 10);
        strings->is_wide = *code == 'U';
        strings->big_endian = layout->big_endian;
        return 0;
    }
    if (*code == 'O')
        return nnt_fail(err, -ENOTSUP,
                        "%s holds Python objects; save it after astype(str) or astype(float)",
                        path);
    layout->element = nnt_element_find(code);
    if (!layout->element)
        return nnt_fail(err, -ENOTSUP,
                        "%s has dtype '%s', expected booleans, integers or floats of up to 64 bits",
                        path, type);
    return 0;
}

static int parse_shape(const char *path, const char *text, nnt_shape *shape, nnt_error *err)
{
    if (*text != '(')
        return fail_header(path, "shape", err);
    for (text = skip_spaces(text + 1); *text != ')';) {
        if (!isdigit((unsigned char)*text))
            return fail_header(path, "shape", err);
        if (shape->rank == NNT_MAX_RANK)
            return nnt_fail(err, -EINVAL, "%s has more than the limit of %d axes", path,
                            NNT_MAX_RANK);
        char *end;
        shape->dims[shape->rank++] = strtoul(text, &end, 10);
        /* Python 2 wrote an L after a long integer. */
        text = end + strspn(end, "L, ");
    }
    return 0;
}

static int open_stream(nnt_source *source, nnt_stream **stream, nnt_error *err)
{
    const char *path = source->name;
    NNT_AUTO_FREE char *dictionary = NULL;
    NNT_TRY(read_dictionary(path, *stream, &dictionary, err));

    nnt_array_layout layout = {0};
    nnt_text_layout strings = {0};
    NNT_TRY(parse_type(path, find_value(dictionary, "descr"), &layout, &strings, err));
    NNT_TRY(parse_shape(path, find_value(dictionary, "shape"), &layout.shape, err));
    const char *order = find_value(dictionary, "fortran_order");
    layout.fortran_order = strncmp(order, "True", strlen("True")) == 0;
    if (!layout.fortran_order && strncmp(order, "False", strlen("False")) != 0)
        return fail_header(path, "fortran_order", err);
    if (layout.element)
        return nnt_array_attach(source, &layout, stream, err);
    strings.shape = layout.shape;
    return nnt_text_array_attach(source, &strings, stream, err);
}

const nnt_data_format nnt_data_npy = {.has_magic = has_magic, .open_stream = open_stream};

size_t nnt_npy_format_header(const nnt_tensor *tensor, char header[NNT_NPY_HEADER_MAX_BYTES])
{
    const nnt_element *element = nnt_element_of_dtype(tensor->dtype);
    size_t length = PREAMBLE_BYTES;
    length += (size_t)snprintf(header + length, NNT_NPY_HEADER_MAX_BYTES - length,
                               "{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }",
                               element->size_bytes == 1 ? '|' : '<', element->code,
                               nnt_shape_format(&tensor->shape).text);
    while ((length + 1) % DATA_ALIGNMENT != 0)
        header[length++] = ' ';
    header[length++] = '\n';

    const uint8_t version_and_length[] = {1, 0, (uint8_t)(length - PREAMBLE_BYTES), 0};
    memcpy(header, MAGIC, MAGIC_BYTES); // NOLINT(bugprone-not-null-terminated-result)
    memcpy(header + MAGIC_BYTES, version_and_length, sizeof version_and_length);
    return length;
}
