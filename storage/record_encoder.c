/* Checks samples' values and adds each record's checksum. */
#include "storage/record_encoder.h"

#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/dtype.h"
#include "storage/internal.h"

/* Widens a field's range to hold `count` elements. False if one is not finite. */
typedef bool range_widener(nnt_stored_field *field, const unsigned char *data, size_t count);

#define DEFINE_WIDEN(name, type)                                                                   \
    static bool name(nnt_stored_field *field, const unsigned char *data, size_t count)             \
    {                                                                                              \
        type low;                                                                                  \
        memcpy(&low, data, sizeof low);                                                            \
        type high = low;                                                                           \
        bool finite = true;                                                                        \
        for (size_t i = 0; i < count; i++) {                                                       \
            type value;                                                                            \
            memcpy(&value, data + i * sizeof value, sizeof value);                                 \
            finite &= isfinite((double)value) != 0;                                                \
            low = value < low ? value : low;                                                       \
            high = value > high ? value : high;                                                    \
        }                                                                                          \
        field->min = fmin(field->min, low);                                                        \
        field->max = fmax(field->max, high);                                                       \
        return finite;                                                                             \
    }

DEFINE_WIDEN(widen_float32, float)
DEFINE_WIDEN(widen_uint8, uint8_t)
DEFINE_WIDEN(widen_int32, int32_t)

static range_widener *const wideners[] = {
    [NNT_FLOAT32] = widen_float32,
    [NNT_UINT8] = widen_uint8,
    [NNT_INT32] = widen_int32,
};

int nnt_record_encoder_init(nnt_record_encoder *encoder, const nnt_stored_field *fields,
                            size_t n_fields, nnt_error *err)
{
    NNT_TRY(nnt_fields_measure(fields, n_fields, encoder->field_bytes, err));
    encoder->fields = nnt_region_copy(&encoder->region, fields, n_fields * sizeof *fields);
    encoder->n_fields = n_fields;
    encoder->checksum = XXH3_createState();
    if (!encoder->fields || !encoder->checksum)
        return nnt_fail_memory(err);
    XXH3_64bits_reset(encoder->checksum);

    for (size_t i = 0; i < n_fields; i++) {
        nnt_stored_field *field = &encoder->fields[i];
        if (field->dtype >= NNT_COUNT(wideners) || !wideners[field->dtype])
            return nnt_fail(err, -EINVAL, "field \"%s\": a dataset cannot hold %s", field->name,
                            nnt_dtype_name(field->dtype));
        field->name = nnt_region_format(&encoder->region, "%s", field->name);
        if (!field->name)
            return nnt_fail_memory(err);
        field->min = INFINITY;
        field->max = -INFINITY;
        encoder->record_bytes += encoder->field_bytes[i];
    }
    return 0;
}

void nnt_record_encoder_clear(nnt_record_encoder *encoder)
{
    XXH3_freeState(encoder->checksum);
    nnt_region_clear(&encoder->region);
    *encoder = (nnt_record_encoder){0};
}

/* Looks at the next bytes of the field under way. False if a value is not finite. */
static bool scan_values(nnt_record_encoder *encoder, const unsigned char *data, size_t size_bytes)
{
    nnt_stored_field *field = &encoder->fields[encoder->field];
    range_widener *widen = wideners[field->dtype];
    size_t element_bytes = nnt_dtype_bytes(field->dtype);

    while (size_bytes > 0) {
        size_t taken;
        if (encoder->cut_bytes == 0 && size_bytes >= element_bytes) {
            taken = size_bytes - size_bytes % element_bytes;
            if (!widen(field, data, taken / element_bytes))
                return false;
        } else {
            taken = nnt_min(size_bytes, element_bytes - encoder->cut_bytes);
            memcpy(encoder->cut_element + encoder->cut_bytes, data, taken);
            encoder->cut_bytes = (encoder->cut_bytes + taken) % element_bytes;
            if (encoder->cut_bytes == 0 && !widen(field, encoder->cut_element, 1))
                return false;
        }
        data += taken;
        size_bytes -= taken;
    }
    return true;
}

static int end_field(nnt_record_encoder *encoder, nnt_record_sink *sink, void *context,
                     nnt_error *err)
{
    encoder->offset_bytes = 0;
    if (++encoder->field < encoder->n_fields)
        return 0;

    uint64_t checksum = htole64(XXH3_64bits_digest(encoder->checksum));
    XXH3_64bits_reset(encoder->checksum);
    encoder->field = 0;
    encoder->samples++;
    return sink(context, &checksum, sizeof checksum, err);
}

int nnt_record_encoder_write(nnt_record_encoder *encoder, const void *data, size_t size_bytes,
                             nnt_record_sink *sink, void *context, nnt_error *err)
{
    for (size_t done = 0; done < size_bytes;) {
        const unsigned char *piece = (const unsigned char *)data + done;
        size_t missing = encoder->field_bytes[encoder->field] - encoder->offset_bytes;
        size_t taken = nnt_min(missing, size_bytes - done);
        if (!scan_values(encoder, piece, taken))
            return nnt_fail(err, -EINVAL,
                            "sample %" PRIu64 ", field \"%s\": a value is not finite (NaN or "
                            "infinity)",
                            encoder->samples, encoder->fields[encoder->field].name);
        XXH3_64bits_update(encoder->checksum, piece, taken);
        NNT_TRY(sink(context, piece, taken, err));

        done += taken;
        encoder->offset_bytes += taken;
        if (taken == missing)
            NNT_TRY(end_field(encoder, sink, context, err));
    }
    return 0;
}

int nnt_record_encoder_check_end(const nnt_record_encoder *encoder, nnt_error *err)
{
    size_t partial_bytes = encoder->offset_bytes;
    for (size_t i = 0; i < encoder->field; i++)
        partial_bytes += encoder->field_bytes[i];
    if (partial_bytes > 0)
        return nnt_fail(err, -EINVAL,
                        "the data is truncated: sample %" PRIu64 " has %zu of its %zu bytes",
                        encoder->samples, partial_bytes, encoder->record_bytes);
    if (encoder->samples == 0)
        return nnt_fail(err, -EINVAL, "the data has no samples");
    return 0;
}
