/* Matches class names.
 *
 * Names such as folders 0 to 9 mean those outputs, even if one is missing, as they would in an
 * array of labels. That holds only while the job's classes are unnamed or their own numbers. */
#include "daemon/runner/classes.h"

#include <string.h>

#include "base/checked.h"
#include "base/parse.h"
#include "daemon/runner/preprocessing_check.h"
#include "engine/ops/labels.h"

#define UNKNOWN_CLASS UINT32_MAX

static size_t outputs_of(const nnt_model *model)
{
    const nnt_port *port = &model->slots[model->n_inputs];
    return port->classes ? port->classes : nnt_shape_last(&port->shape);
}

size_t nnt_model_class_room(const nnt_model *model)
{
    if (!model->n_labels)
        return 0;
    size_t outputs = outputs_of(model);
    return nnt_min(outputs == 1 ? 2 : outputs, NNT_PREPROCESSING_MAX_CLASSES);
}

int nnt_classes_fail_room(size_t classes, size_t room, nnt_error *err)
{
    return nnt_fail(err, -EINVAL,
                    "it has %zu classes, but the model's outputs tell only %zu apart; give its "
                    "last layer an output for each",
                    classes, room);
}

/* Whether the names are rising whole numbers below `bound`. Any other order was asked for. */
static bool are_numerals(const Nnt__Pb__Preprocessing *of, size_t bound)
{
    uint64_t least = 0;
    for (size_t i = 0; i < of->n_classes; i++) {
        uint64_t number;
        if (!nnt_parse_u64(of->classes[i], &number) || number < least || number >= bound)
            return false;
        least = number + 1;
    }
    return true;
}

static bool goes_by_numerals(const Nnt__Pb__Preprocessing *job, const Nnt__Pb__Preprocessing *data,
                             size_t room)
{
    return are_numerals(job, job->n_classes) && are_numerals(data, room);
}

static uint32_t numeral_of(const char *name)
{
    uint64_t number = 0;
    nnt_parse_u64(name, &number);
    return (uint32_t)number;
}

typedef struct {
    const char *name;
    uint32_t number;
} named_class;

static int compare_classes(const void *a, const void *b)
{
    return strcmp(((const named_class *)a)->name, ((const named_class *)b)->name);
}

static int look_up_all(const Nnt__Pb__Preprocessing *job, const Nnt__Pb__Preprocessing *data,
                       uint32_t *numbers, nnt_error *err)
{
    NNT_AUTO_FREE named_class *sorted = nnt_calloc(job->n_classes, sizeof *sorted);
    if (!sorted)
        return nnt_fail_memory(err);
    for (uint32_t i = 0; i < job->n_classes; i++)
        sorted[i] = (named_class){job->classes[i], i};
    qsort(sorted, job->n_classes, sizeof *sorted, compare_classes);
    for (size_t i = 0; i < data->n_classes; i++) {
        named_class key = {.name = data->classes[i]};
        named_class *found = bsearch(&key, sorted, job->n_classes, sizeof key, compare_classes);
        numbers[i] = found ? found->number : UNKNOWN_CLASS;
    }
    return 0;
}

static int number_classes(const Nnt__Pb__Preprocessing *job, const Nnt__Pb__Preprocessing *data,
                          size_t room, uint32_t *numbers, nnt_error *err)
{
    if (!goes_by_numerals(job, data, room))
        return look_up_all(job, data, numbers, err);
    for (size_t i = 0; i < data->n_classes; i++)
        numbers[i] = numeral_of(data->classes[i]);
    return 0;
}

/* Names the numbers from `first` that no class has taken. */
static int name_gaps(char **names, size_t first, size_t count, nnt_region *region, nnt_error *err)
{
    for (size_t i = first; i < count; i++) {
        if (!names[i])
            names[i] = nnt_region_format(region, "%zu", i);
        if (!names[i])
            return nnt_fail_memory(err);
    }
    return 0;
}

int nnt_classes_extend(Nnt__Pb__Preprocessing *job, const Nnt__Pb__Preprocessing *data, size_t room,
                       nnt_region *region, nnt_error *err)
{
    NNT_AUTO_FREE uint32_t *numbers = nnt_calloc(data->n_classes, sizeof *numbers);
    if (!numbers)
        return nnt_fail_memory(err);
    NNT_TRY(number_classes(job, data, room, numbers, err));
    size_t count = job->n_classes;
    for (size_t i = 0; i < data->n_classes; i++) {
        if (numbers[i] == UNKNOWN_CLASS)
            numbers[i] = (uint32_t)count;
        count = nnt_max(count, (size_t)numbers[i] + 1);
    }
    if (count > room)
        return 0;

    char **names = nnt_region_alloc(region, count, sizeof *names);
    if (!names)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < data->n_classes; i++)
        names[numbers[i]] = data->classes[i];
    for (size_t i = 0; i < job->n_classes; i++)
        names[i] = job->classes[i];
    NNT_TRY(name_gaps(names, job->n_classes, count, region, err));
    job->classes = names;
    job->n_classes = count;
    return 1;
}

static bool is_table_of_numbers(const Nnt__Pb__Preprocessing *data)
{
    return data->table && data->table->n_labels == 1 && !data->table->real_labels &&
           !data->n_classes;
}

static bool counts_from_one(const Nnt__Pb__Preprocessing *job)
{
    return job->n_classes > 1 && are_numerals(job, job->n_classes + 1) &&
           numeral_of(job->classes[0]) == 1;
}

int nnt_classes_count_from_one(Nnt__Pb__Preprocessing *job, const Nnt__Pb__JobData *data,
                               nnt_model *model, nnt_error *err)
{
    if (job->n_classes || model->n_labels != 1 || !is_table_of_numbers(data->preprocessing))
        return 0;
    size_t count = outputs_of(model);
    const Nnt__Pb__Field *label = data->fields[data->n_fields - 1];
    if (count < 2 || label->min < 1 || label->max != (double)count ||
        label->max == (double)model->training.ignore_label)
        return 0;
    char **names = nnt_region_alloc(&model->region, count + 1, sizeof *names);
    if (!names)
        return nnt_fail_memory(err);
    NNT_TRY(name_gaps(names, 1, count + 1, &model->region, err));
    job->classes = names + 1;
    job->n_classes = count;
    return 0;
}

int nnt_class_map_init(nnt_class_map *map, const Nnt__Pb__Preprocessing *job,
                       const Nnt__Pb__Preprocessing *data, size_t room, nnt_error *err)
{
    *map = (nnt_class_map){.of = data};
    if (is_table_of_numbers(data) && counts_from_one(job)) {
        *map = (nnt_class_map){.of = job, .counts_from_one = true};
        return 0;
    }
    if (!job->n_classes && !are_numerals(data, room))
        return data->n_classes > room ? nnt_classes_fail_room(data->n_classes, room, err) : 0;
    NNT_AUTO_FREE uint32_t *found = nnt_calloc(data->n_classes, sizeof *found);
    if (!found)
        return nnt_fail_memory(err);
    NNT_TRY(number_classes(job, data, room, found, err));
    size_t kept = 0;
    while (kept < data->n_classes && found[kept] == kept)
        kept++;
    if (kept < data->n_classes)
        map->numbers = NNT_MOVE(found);
    return 0;
}

int nnt_class_map_apply(const nnt_class_map *map, float *number, nnt_error *err)
{
    if (map->counts_from_one) {
        if (!nnt_class_map_covers(map, *number, *number))
            return nnt_fail(err, -EINVAL,
                            "label %g is out of range: the model's classes are 1 to %zu", *number,
                            map->of->n_classes);
        *number -= 1;
        return 0;
    }
    NNT_TRY(nnt_check_class_number(*number, map->of->n_classes, err));
    size_t own = (size_t)*number;
    if (map->numbers[own] == UNKNOWN_CLASS)
        return nnt_fail(err, -EINVAL, "class \"%s\" is not one that the model is trained on",
                        map->of->classes[own]);
    *number = (float)map->numbers[own];
    return 0;
}

bool nnt_class_map_covers(const nnt_class_map *map, double least, double most)
{
    if (map->counts_from_one)
        return least >= 1 && most <= (double)map->of->n_classes;
    if (!(least >= 0 && most < (double)map->of->n_classes))
        return false;
    for (size_t i = (size_t)least; i <= (size_t)most; i++) {
        if (map->numbers[i] == UNKNOWN_CLASS)
            return false;
    }
    return true;
}
