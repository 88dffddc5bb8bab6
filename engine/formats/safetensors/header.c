/* Parses and checks the header of a safetensors file. */
#include "engine/formats/safetensors/header.h"

#include <inttypes.h>
#include <setjmp.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"

/* A parsed value takes far more memory than its text, so their number has a limit of its own. */
enum {
    MAX_HEADER_VALUES = 1 << 20
};

static _Thread_local bool json_ran_out;

static void *json_allocate(size_t size_bytes)
{
    void *memory = nnt_malloc(size_bytes);
    json_ran_out |= !memory;
    return memory;
}

void nnt_json_watch_memory(void)
{
    json_ran_out = false;
    json_set_alloc_funcs(json_allocate, free);
}

int nnt_json_outcome(int rc, nnt_error *err)
{
    return json_ran_out ? nnt_fail_memory(err) : rc;
}

/* Jansson's parser goes on without a character that it has no memory for, and may then crash. So
 * it is left by a jump, and what it had made ends with the region. */
static _Thread_local struct {
    nnt_region *region;
    jmp_buf escape;
} parsing;

static void *allocate_or_escape(size_t size_bytes)
{
    void *memory = nnt_region_alloc(parsing.region, 1, size_bytes);
    if (!memory)
        longjmp(parsing.escape, 1);
    return memory;
}

static void leave_in_region(void *memory)
{
    (void)memory;
}

static json_t *load(const char *text, size_t text_bytes, nnt_region *region, json_error_t *error)
{
    if (setjmp(parsing.escape)) {
        nnt_json_watch_memory();
        json_ran_out = true;
        return NULL;
    }
    parsing.region = region;
    json_set_alloc_funcs(allocate_or_escape, leave_in_region);
    json_t *value = json_loadb(text, text_bytes, JSON_REJECT_DUPLICATES, error);
    nnt_json_watch_memory();
    return value;
}

static void from_f32(const nnt_kernels *kernels, size_t count, const void *data, float *out)
{
    (void)kernels;
    memcpy(out, data, count * sizeof *out);
}

static void from_f16(const nnt_kernels *kernels, size_t count, const void *data, float *out)
{
    kernels->half->unpack(count, data, out);
}

static void from_bf16(const nnt_kernels *kernels, size_t count, const void *data, float *out)
{
    (void)kernels;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = (uint32_t)((const uint16_t *)data)[i] << 16;
        memcpy(&out[i], &bits, sizeof bits);
    }
}

static void from_f64(const nnt_kernels *kernels, size_t count, const void *data, float *out)
{
    (void)kernels;
    for (size_t i = 0; i < count; i++)
        out[i] = (float)((const double *)data)[i];
}

static const nnt_safetensors_dtype dtypes[] = {
    {"F32", 4, from_f32}, {"F16", 2, from_f16}, {"BF16", 2, from_bf16}, {"F64", 8, from_f64},
    {"BOOL", 1, NULL},    {"U8", 1, NULL},      {"I8", 1, NULL},        {"F8_E4M3", 1, NULL},
    {"F8_E5M2", 1, NULL}, {"U16", 2, NULL},     {"I16", 2, NULL},       {"U32", 4, NULL},
    {"I32", 4, NULL},     {"U64", 8, NULL},     {"I64", 8, NULL},
};

static int find_dtype(const char *name, const nnt_safetensors_dtype **out, nnt_error *err)
{
    for (size_t i = 0; i < NNT_COUNT(dtypes); i++) {
        if (strcmp(dtypes[i].name, name) == 0) {
            *out = &dtypes[i];
            return 0;
        }
    }
    return nnt_fail(err, -EINVAL, "unknown dtype \"%.40s\"", name);
}

static int read_shape(const json_t *dims, nnt_shape *shape, nnt_error *err)
{
    if (!json_is_array(dims) || json_array_size(dims) > NNT_MAX_RANK)
        return nnt_fail(err, -EINVAL, "its shape must be a list of up to %d sizes", NNT_MAX_RANK);
    *shape = (nnt_shape){.rank = json_array_size(dims)};
    for (size_t axis = 0; axis < shape->rank; axis++) {
        const json_t *dim = json_array_get(dims, axis);
        if (!json_is_integer(dim) || (uint64_t)json_integer_value(dim) > NNT_MAX_ELEMENTS)
            return nnt_fail(err, -EINVAL, "its sizes must be whole numbers from 0 to %zu",
                            NNT_MAX_ELEMENTS);
        shape->dims[axis] = (size_t)json_integer_value(dim);
    }
    if (nnt_shape_count(shape) > NNT_MAX_ELEMENTS)
        return nnt_fail(err, -EINVAL, "it has more than %zu elements", NNT_MAX_ELEMENTS);
    return 0;
}

static int read_entry(const nnt_safetensors_header *header, json_t *value,
                      nnt_safetensors_entry *entry, nnt_error *err)
{
    const char *dtype;
    json_t *dims;
    json_int_t begin;
    json_int_t end;
    if (json_unpack(value, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &dims, "data_offsets",
                    &begin, &end) < 0)
        return nnt_fail(err, -EINVAL, "expected a dtype, a shape and two data_offsets");
    NNT_TRY(find_dtype(dtype, &entry->dtype, err));
    NNT_TRY(read_shape(dims, &entry->shape, err));
    entry->size_bytes = (uint64_t)nnt_shape_count(&entry->shape) * entry->dtype->element_bytes;
    if (begin < 0 || end < begin || (uint64_t)(end - begin) != entry->size_bytes)
        return nnt_fail(err, -EINVAL,
                        "its shape and dtype need %" PRIu64 " bytes, but it lies from %lld to %lld",
                        entry->size_bytes, begin, end);
    if ((uint64_t)end > header->data_bytes)
        return nnt_fail(err, -EINVAL,
                        "it ends at byte %lld of the data, which has %" PRIu64
                        "; is the file truncated?",
                        end, header->data_bytes);
    entry->offset_bytes = header->data_offset_bytes + (uint64_t)begin;
    return 0;
}

int nnt_safetensors_entry_read(const nnt_safetensors_header *header, const char *name,
                               nnt_safetensors_entry *entry, nnt_error *err)
{
    int rc = nnt_json_outcome(
        read_entry(header, json_object_get(header->tensors, name), entry, err), err);
    return rc < 0 ? nnt_fail_within(err, rc, "tensor \"%.200s\"", name) : 0;
}

static int compare_entries(const void *left, const void *right)
{
    const nnt_safetensors_entry *a = left;
    const nnt_safetensors_entry *b = right;
    if (a->offset_bytes != b->offset_bytes)
        return a->offset_bytes < b->offset_bytes ? -1 : 1;
    return (a->size_bytes > b->size_bytes) - (a->size_bytes < b->size_bytes);
}

/* The format wants every byte of the data to belong to exactly one tensor. */
static int check_entries(const nnt_safetensors_header *header, nnt_error *err)
{
    NNT_AUTO_FREE nnt_safetensors_entry *entries =
        nnt_calloc(json_object_size(header->tensors), sizeof *entries);
    if (!entries)
        return nnt_fail_memory(err);
    size_t count = 0;
    for (void *at = json_object_iter(header->tensors); at;
         at = json_object_iter_next(header->tensors, at))
        NNT_TRY(
            nnt_safetensors_entry_read(header, json_object_iter_key(at), &entries[count++], err));
    qsort(entries, count, sizeof *entries, compare_entries);

    uint64_t covered = header->data_offset_bytes;
    size_t i = 0;
    while (i < count && entries[i].offset_bytes == covered)
        covered += entries[i++].size_bytes;
    if (i < count || covered != header->data_offset_bytes + header->data_bytes)
        return nnt_fail(err, -EINVAL, "its tensors overlap or leave a gap, at byte %" PRIu64,
                        covered);
    return 0;
}

static int read_sizes(int fd, nnt_safetensors_header *header, uint64_t *text_bytes, nnt_error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return nnt_fail_errno(err, "cannot find the file's size");
    uint64_t file_bytes = (uint64_t)status.st_size;
    if (file_bytes < sizeof *text_bytes)
        return nnt_fail(err, -EINVAL, "it has %" PRIu64 " bytes, too few for a safetensors file",
                        file_bytes);
    if (nnt_pread_all(fd, text_bytes, sizeof *text_bytes, 0) < 0)
        return nnt_fail_errno(err, "cannot read the header's size");
    if (*text_bytes > file_bytes - sizeof *text_bytes)
        return nnt_fail(err, -EINVAL,
                        "its header claims %" PRIu64 " bytes, and the file has %" PRIu64
                        "; it is truncated, or not a safetensors file",
                        *text_bytes, file_bytes);
    if (*text_bytes > NNT_SAFETENSORS_MAX_HEADER_BYTES)
        return nnt_fail(err, -EINVAL, "its header has %" PRIu64 " bytes, and the limit is %d",
                        *text_bytes, NNT_SAFETENSORS_MAX_HEADER_BYTES);
    header->data_offset_bytes = sizeof *text_bytes + *text_bytes;
    header->data_bytes = file_bytes - header->data_offset_bytes;
    return 0;
}

int nnt_safetensors_check_values(const char *text, size_t text_bytes, nnt_error *err)
{
    size_t values = 0;
    for (size_t i = 0; i < text_bytes; i++)
        values += text[i] == ',' || text[i] == '[' || text[i] == '{';
    if (values > MAX_HEADER_VALUES)
        return nnt_fail(err, -EINVAL, "its header has more than %d values", MAX_HEADER_VALUES);
    return 0;
}

int nnt_json_parse(const char *text, size_t text_bytes, nnt_region *region, json_t **out,
                   json_error_t *error, nnt_error *err)
{
    NNT_TRY(nnt_safetensors_check_values(text, text_bytes, err));
    *out = load(text, text_bytes, region, error);
    return nnt_json_outcome(0, err);
}

static int parse(const char *text, size_t text_bytes, nnt_region *region, json_t **out,
                 nnt_error *err)
{
    json_error_t error = {0};
    NNT_TRY(nnt_json_parse(text, text_bytes, region, out, &error, err));
    if (!*out)
        return nnt_fail(err, -EINVAL, "its header is damaged at byte %d: %s", error.position,
                        error.text);
    return json_is_object(*out) ? 0 : nnt_fail(err, -EINVAL, "its header is not a JSON object");
}

int nnt_safetensors_header_read(int fd, nnt_safetensors_header *header, nnt_error *err)
{
    uint64_t text_bytes = 0;
    NNT_TRY(read_sizes(fd, header, &text_bytes, err));
    NNT_AUTO_FREE char *text = nnt_malloc(text_bytes);
    if (!text)
        return nnt_fail_memory(err);
    if (nnt_pread_all(fd, text, text_bytes, sizeof text_bytes) < 0)
        return nnt_fail_errno(err, "cannot read the header");
    NNT_TRY(parse(text, text_bytes, &header->region, &header->tensors, err));
    header->metadata = json_incref(json_object_get(header->tensors, NNT_SAFETENSORS_METADATA));
    nnt_safetensors_header_drop(header, NNT_SAFETENSORS_METADATA);
    return nnt_json_outcome(check_entries(header, err), err);
}

void nnt_safetensors_header_drop(const nnt_safetensors_header *header, const char *name)
{
    json_set_alloc_funcs(json_allocate, leave_in_region);
    json_object_del(header->tensors, name);
    json_set_alloc_funcs(json_allocate, free);
}

void nnt_safetensors_header_clear(nnt_safetensors_header *header)
{
    nnt_region_clear(&header->region);
    *header = (nnt_safetensors_header){0};
}

const char *nnt_safetensors_metadata(const nnt_safetensors_header *header, const char *key)
{
    return json_string_value(json_object_get(header->metadata, key));
}
