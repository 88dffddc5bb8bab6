/* Reads labels from a record file. Of large records it skips the inputs, and so the checksums,
 * which a job's own reading verifies. */
#include "storage/label_scan.h"

#include <inttypes.h>
#include <math.h>

#include "base/checked.h"
#include "base/clock.h"
#include "base/dtype.h"
#include "base/io.h"
#include "storage/samples.h"

enum {
    BLOCK_BYTES = 64 << 10,
    /* Up to this size, reading whole records at once costs less than seeking to each label. */
    SMALL_RECORD_BYTES = 4 << 10,
};

static const double SLICE_SECONDS = 0.004;

/* Where the first label lies in a record. */
typedef struct {
    const nnt_stored_field *field; /* NULL if there is none. */
    size_t offset_bytes;
    size_t count;
    nnt_dtype dtype;
} label_place;

typedef struct {
    nnt_label_scan *scan;
    nnt_label_visitor *visit;
    void *context;
    nnt_stored_dataset dataset;
    label_place label;
    int fd;
    char *block;
    const char *first_label; /* In the block. */
    float *values;
} slice;

static label_place find_label(const nnt_stored_dataset *dataset)
{
    size_t offset_bytes = 0;
    for (size_t i = 0; i < dataset->n_fields; i++) {
        const nnt_stored_field *field = &dataset->fields[i];
        size_t count = 1;
        for (size_t axis = 0; axis < field->rank; axis++)
            count *= (size_t)field->dims[axis];
        if (field->is_label)
            return (label_place){field, offset_bytes, count, field->dtype};
        offset_bytes += count * nnt_dtype_bytes(field->dtype);
    }
    return (label_place){0};
}

/* The range may be wider than that of the samples that remain, so it proves nothing about them. */
static size_t most_classes(label_place label)
{
    const nnt_stored_field *field = label.field;
    if (!field || label.count > NNT_MAX_DATASET_CLASSES)
        return 0;
    if (label.count > 1)
        return field->dims[field->rank - 1] == label.count ? label.count : 0;
    return field->max >= 0 ? (size_t)fmin(field->max + 1, NNT_MAX_DATASET_CLASSES) : 0;
}

nnt_label_scan nnt_label_scan_of(uid_t owner, const nnt_stored_dataset *dataset)
{
    return (nnt_label_scan){owner, dataset->id, dataset->first_id, dataset->last_id,
                            most_classes(find_label(dataset))};
}

/* These two give SIZE_MAX for a label that is no class. */

static size_t class_of_number(float number, size_t classes)
{
    bool is_class = number >= 0 && number < (float)classes && number == floorf(number);
    return is_class ? (size_t)number : SIZE_MAX;
}

static size_t class_of_row(const float *row, size_t count)
{
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        if (row[i] == 0)
            continue;
        if (row[i] != 1 || found != SIZE_MAX)
            return SIZE_MAX;
        found = i;
    }
    return found;
}

static size_t class_at(const slice *self, size_t index)
{
    const label_place *label = &self->label;
    if (!self->scan->classes)
        return 0;
    nnt_dtype_to_float(label->dtype, self->first_label + index * nnt_dataset_stride(&self->dataset),
                       label->count, 1, self->values);
    return label->count == 1 ? class_of_number(self->values[0], self->scan->classes)
                             : class_of_row(self->values, label->count);
}

static int read_block(slice *self, size_t skipped_bytes, size_t size_bytes, nnt_error *err)
{
    const nnt_stored_dataset *dataset = &self->dataset;
    uint64_t offset = nnt_dataset_offset(dataset, self->scan->next_id) + skipped_bytes;
    self->first_label = self->block + (self->label.offset_bytes - skipped_bytes);
    int rc = nnt_pread_all(self->fd, self->block, size_bytes, offset);
    if (rc == -ENODATA)
        return nnt_fail(err, -EBADMSG,
                        "dataset \"%s\" is damaged: its file is cut short; " NNT_REMEDY_SAMPLES,
                        dataset->name);
    return rc < 0 ? nnt_fail_errno(err, "cannot read dataset \"%s\"", dataset->name) : 0;
}

static int read_labels(slice *self, size_t samples, nnt_error *err)
{
    const label_place *label = &self->label;
    size_t stride = (size_t)nnt_dataset_stride(&self->dataset);
    if (stride > SMALL_RECORD_BYTES)
        return read_block(self, label->offset_bytes, label->count * nnt_dtype_bytes(label->dtype),
                          err);
    NNT_TRY(read_block(self, 0, samples * stride, err));
    for (size_t i = 0; i < samples; i++) {
        if (!nnt_record_is_intact(self->block + i * stride, self->dataset.record_bytes))
            return nnt_fail(err, -EBADMSG,
                            "id %" PRIu64 " of dataset \"%s\" is damaged; " NNT_REMEDY_SAMPLES,
                            self->scan->next_id + i, self->dataset.name);
    }
    return 0;
}

/* Visits some of the samples before `end_id`, between which there is no gap. */
static int visit_block(slice *self, uint64_t end_id, nnt_error *err)
{
    nnt_label_scan *scan = self->scan;
    size_t stride = (size_t)nnt_dataset_stride(&self->dataset);
    size_t samples = stride <= SMALL_RECORD_BYTES ? BLOCK_BYTES / stride : 1;
    if (samples > end_id - scan->next_id)
        samples = (size_t)(end_id - scan->next_id);
    if (scan->classes)
        NNT_TRY(read_labels(self, samples, err));
    for (size_t i = 0; i < samples; i++) {
        size_t class_number = class_at(self, i);
        if (class_number == SIZE_MAX) {
            scan->classes = 0;
            scan->next_id = scan->last_id + 1;
            break;
        }
        self->visit(self->context, scan->next_id++, class_number);
    }
    return 0;
}

static int open_slice(slice *self, nnt_store *store, nnt_region *region, nnt_error *err)
{
    nnt_label_scan *scan = self->scan;
    NNT_TRY(nnt_dataset_get_fresh(store, scan->owner, scan->dataset, region, &self->dataset, err));
    if (scan->next_id < self->dataset.first_id)
        scan->next_id = self->dataset.first_id;
    if (!scan->classes)
        return 0;
    self->label = find_label(&self->dataset);
    size_t label_bytes = self->label.count * nnt_dtype_bytes(self->label.dtype);
    self->block = nnt_region_alloc(region, 1, nnt_max(BLOCK_BYTES, label_bytes));
    self->values = nnt_region_alloc(region, self->label.count, sizeof *self->values);
    if (!self->block || !self->values)
        return nnt_fail_memory(err);
    return nnt_store_dataset_open(store, scan->owner, scan->dataset, &self->fd, err);
}

/* Samples that were forgotten between two slices may leave the scan in the middle of a gap. */
static int find_gap(const slice *self, nnt_store *store, nnt_sample_gap *gap, nnt_error *err)
{
    uint64_t from_id;
    nnt_sql sql = SQL("SELECT ifnull(max(first_id), ?2) FROM sample_gaps"
                      " WHERE dataset = ?1 AND first_id <= ?2",
                      SQL_INT(self->dataset.id), SQL_INT(self->scan->next_id));
    NNT_TRY(nnt_db_integer(store->db, sql, &from_id, err));
    NNT_TRY(nnt_dataset_next_gap(store, &self->dataset, from_id, gap, err));
    if (gap->last_id >= self->scan->next_id)
        return 0;
    return nnt_dataset_next_gap(store, &self->dataset, self->scan->next_id, gap, err);
}

static int read_slice(slice *self, nnt_store *store, nnt_error *err)
{
    nnt_label_scan *scan = self->scan;
    double deadline = nnt_clock_seconds() + SLICE_SECONDS;
    nnt_sample_gap gap = {0};
    while (!nnt_label_scan_is_over(scan)) {
        if (gap.last_id < scan->next_id)
            NNT_TRY(find_gap(self, store, &gap, err));
        uint64_t end_id = gap.first_id <= scan->last_id ? gap.first_id : scan->last_id + 1;
        if (scan->next_id < end_id)
            NNT_TRY(visit_block(self, end_id, err));
        else
            scan->next_id = gap.last_id + 1;
        if (nnt_clock_seconds() >= deadline)
            break;
    }
    return 0;
}

int nnt_label_scan_advance(nnt_label_scan *scan, nnt_store *store, nnt_label_visitor *visit,
                           void *context, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    slice self = {.scan = scan, .visit = visit, .context = context, .fd = -1};
    NNT_TRY(open_slice(&self, store, &region, err));
    int rc = read_slice(&self, store, err);
    nnt_close(&self.fd);
    return rc;
}
