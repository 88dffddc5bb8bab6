/* Gives the classes of arrays their names, and checks that each class number has one. */
#include "client/lib/data/array_classes.h"

#include <inttypes.h>
#include <math.h>

#include "base/dtype.h"
#include "client/lib/data/joined.h"
#include "client/lib/data/text_array.h"

typedef struct {
    nnt_classes *classes;
    Nnt__Pb__Preprocessing preprocessing;
    const nnt_source_field *label; /* NULL unless it is one class number. */
    size_t label_offset_bytes;
} naming;

static void free_naming(void *state)
{
    naming *named = state;
    nnt_classes_free(named->classes);
    free(named);
}

NNT_DEFINE_AUTO(naming, free_naming)

static int read_named(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    const naming *named = source->state;
    size_t n_classes = named->preprocessing.n_classes;
    NNT_TRY(nnt_source_read(source->inner, count, records, err));
    for (size_t i = 0; named->label && i < count; i++) {
        const char *record = (const char *)records + i * source->record_bytes;
        float number;
        nnt_dtype_to_float(named->label->dtype, record + named->label_offset_bytes, 1, 1, &number);
        if (!(number >= 0 && number < (float)n_classes) || number != floorf(number))
            return nnt_fail(err, -ERANGE,
                            "%s, sample %" PRIu64 " (from 0): label %.9g has no name among the %zu "
                            "classes",
                            source->name, source->position + i, number, n_classes);
    }
    return 0;
}

static size_t first_label(const nnt_source *source, size_t *offset_bytes)
{
    size_t index = 0;
    *offset_bytes = 0;
    for (; index < source->n_fields && !source->fields[index].is_label; index++) {
        const nnt_source_field *field = &source->fields[index];
        *offset_bytes += nnt_shape_count(&field->shape) * nnt_dtype_bytes(field->dtype);
    }
    return index;
}

static size_t count_items(const char *list)
{
    size_t count = 1;
    for (; *list; list++)
        count += *list == ',';
    return count;
}

/* The numbers in the file follow the list, whatever order the known classes have. */
static int take_listed(naming *named, const nnt_source *source, const nnt_source_field *label,
                       const nnt_source_options *options, nnt_error *err)
{
    nnt_source_options listed = {.reading.classes = options->reading.classes};
    NNT_TRY(nnt_classes_new(&listed, &named->classes, err));
    nnt_classes_settle(named->classes, &named->preprocessing);
    size_t n_classes = named->preprocessing.n_classes;
    if (n_classes != count_items(options->reading.classes))
        return nnt_fail(err, -EINVAL, "the classes option lists a name twice");
    size_t n_values = nnt_shape_count(&label->shape);
    if (n_values == 1)
        named->label = label;
    else if (n_values != n_classes)
        return nnt_fail(err, -EINVAL, "%s has labels of %zu values, but %zu classes are named",
                        source->name, n_values, n_classes);
    return 0;
}

static int take_gathered(naming *named, nnt_source *text, const nnt_source_options *options,
                         nnt_error *err)
{
    NNT_TRY(nnt_classes_new(options, &named->classes, err));
    NNT_TRY(nnt_text_array_gather(text, named->classes, err));
    nnt_classes_settle(named->classes, &named->preprocessing);
    return 0;
}

int nnt_source_name_classes(nnt_source **source, const nnt_source_options *options, nnt_error *err)
{
    nnt_source *inner = *source;
    size_t offset_bytes;
    size_t index = first_label(inner, &offset_bytes);
    const Nnt__Pb__Preprocessing *own = inner->preprocessing;
    bool is_listed = options->reading.classes && !(own && own->n_classes);
    if (index == inner->n_fields && is_listed)
        return nnt_fail(err, -EINVAL, "the classes option goes with labels, and %s has none",
                        inner->name);
    nnt_source *part = index < inner->n_fields ? nnt_source_part_with(inner, index) : NULL;
    bool is_text = part && nnt_source_is_text_array(part);
    if (!is_text && !is_listed)
        return 0;

    NNT_AUTO(naming) named = nnt_calloc(1, sizeof *named);
    if (!named)
        return nnt_fail_memory(err);
    /* Having names must not cost the samples the standardisation that they would otherwise get. */
    const Nnt__Pb__Preprocessing *rest = own ? own : options->known;
    named->preprocessing = rest ? *rest : (Nnt__Pb__Preprocessing)NNT__PB__PREPROCESSING__INIT;
    named->label_offset_bytes = offset_bytes;
    NNT_TRY(is_text ? take_gathered(named, part, options, err)
                    : take_listed(named, inner, &inner->fields[index], options, err));

    NNT_TRY(nnt_source_wrap(source, err));
    nnt_source *outer = *source;
    outer->preprocessing = &named->preprocessing;
    outer->read = read_named;
    outer->free_state = free_naming;
    outer->state = NNT_MOVE(named);
    return 0;
}
