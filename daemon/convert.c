/* Copies fields between records and messages. */
#include "daemon/convert.h"

#include <math.h>

/* Sets an optional figure, unless it is the NaN that the store uses for "unknown". */
#define SET_IF_KNOWN(message, field, value)                                                        \
    ((message)->has_##field = !isnan(value), (message)->field = isnan(value) ? 0 : (value))

#define GET_OR_NAN(message, field) ((message)->has_##field ? (message)->field : NAN)

int nnt_pb_pack(nnt_region *region, const ProtobufCMessage *message, nnt_blob *out, nnt_error *err)
{
    uint8_t *bytes = nnt_region_alloc(region, 1, protobuf_c_message_get_packed_size(message));
    if (!bytes)
        return nnt_fail_memory(err);
    *out = (nnt_blob){bytes, protobuf_c_message_pack(message, bytes)};
    return 0;
}

int nnt_pb_unpack(nnt_region *region, const ProtobufCMessageDescriptor *type, nnt_blob blob,
                  void *message, nnt_error *err)
{
    void *unpacked = nnt_message_read(region, type, blob.data, blob.size_bytes);
    if (!unpacked)
        return nnt_fail_unless_short(err, -EBADMSG, "cannot read a stored %s", type->short_name);
    __builtin_memcpy(message, &unpacked, sizeof unpacked);
    return 0;
}

Nnt__Pb__Model *nnt_pb_model(nnt_region *region, const nnt_stored_model *model)
{
    Nnt__Pb__Model *out = nnt_message_new(region, &nnt__pb__model__descriptor);
    if (!out)
        return NULL;
    out->name = (char *)model->name;
    NNT_PB_SET(out, checkpoint, model->checkpoint);
    NNT_PB_SET(out, created_unix_ms, model->created_unix_ms);
    NNT_PB_SET(out, parameters, model->parameters);
    return out;
}

static Nnt__Pb__Field *pb_field(nnt_region *region, const nnt_stored_field *field)
{
    Nnt__Pb__Field *out = nnt_message_new(region, &nnt__pb__field__descriptor);
    if (!out)
        return NULL;
    out->name = (char *)field->name;
    out->n_dims = field->rank;
    out->dims = (uint64_t *)field->dims;
    NNT_PB_SET(out, is_label, field->is_label);
    NNT_PB_SET(out, dtype, field->dtype);
    NNT_PB_SET(out, scale, field->scale);
    SET_IF_KNOWN(out, min, field->min);
    SET_IF_KNOWN(out, max, field->max);
    return out;
}

Nnt__Pb__Dataset *nnt_pb_dataset(nnt_region *region, const nnt_stored_dataset *dataset)
{
    Nnt__Pb__Dataset *out = nnt_message_new(region, &nnt__pb__dataset__descriptor);
    Nnt__Pb__Field **fields = nnt_region_alloc(region, dataset->n_fields, sizeof *fields);
    if (!out || !fields)
        return NULL;
    for (size_t i = 0; i < dataset->n_fields; i++) {
        fields[i] = pb_field(region, &dataset->fields[i]);
        if (!fields[i])
            return NULL;
    }
    out->name = (char *)dataset->name;
    out->n_fields = dataset->n_fields;
    out->fields = fields;
    NNT_PB_SET(out, samples, dataset->samples);
    NNT_PB_SET(out, size_bytes, dataset->size_bytes);
    NNT_PB_SET(out, created_unix_ms, dataset->created_unix_ms);
    return out;
}

Nnt__Pb__Checkpoint *nnt_pb_checkpoint(nnt_region *region, const nnt_stored_checkpoint *checkpoint)
{
    Nnt__Pb__Checkpoint *out = nnt_message_new(region, &nnt__pb__checkpoint__descriptor);
    if (!out)
        return NULL;
    NNT_PB_SET(out, id, checkpoint->id);
    NNT_PB_SET(out, step, checkpoint->step);
    NNT_PB_SET(out, current, checkpoint->current);
    NNT_PB_SET(out, size_bytes, checkpoint->size_bytes);
    NNT_PB_SET(out, created_unix_ms, checkpoint->created_unix_ms);
    NNT_PB_SET(out, kept, checkpoint->kept);
    if (checkpoint->run)
        NNT_PB_SET(out, run, checkpoint->run);
    return out;
}

Nnt__Pb__JobCheckpoint *nnt_pb_manifest(nnt_region *region, const nnt_manifest *manifest)
{
    Nnt__Pb__JobCheckpoint *out = nnt_message_new(region, &nnt__pb__job_checkpoint__descriptor);
    Nnt__Pb__StoredTensor **tensors =
        nnt_region_alloc(region, manifest->n_tensors, sizeof *tensors);
    if (!out || !tensors)
        return NULL;
    for (size_t i = 0; i < manifest->n_tensors; i++) {
        nnt_stored_tensor *tensor = &manifest->tensors[i];
        tensors[i] = nnt_message_new(region, &nnt__pb__stored_tensor__descriptor);
        if (!tensors[i])
            return NULL;
        tensors[i]->name = (char *)tensor->name;
        tensors[i]->n_dims = tensor->rank;
        tensors[i]->dims = tensor->dims;
        NNT_PB_SET(tensors[i], dtype, tensor->dtype);
    }
    out->n_tensors = manifest->n_tensors;
    out->tensors = tensors;
    out->has_state = manifest->state.size_bytes > 0;
    out->state = (ProtobufCBinaryData){manifest->state.size_bytes, (uint8_t *)manifest->state.data};
    return out;
}

/* Leaves `*out` NULL for an absent score. Returns false if memory ran out. */
static bool set_score(nnt_region *region, const nnt_stored_score *score, Nnt__Pb__Score **out)
{
    if (!score->samples)
        return true;
    *out = nnt_message_new(region, &nnt__pb__score__descriptor);
    if (!*out)
        return false;
    SET_IF_KNOWN(*out, loss, score->loss);
    SET_IF_KNOWN(*out, accuracy, score->accuracy);
    NNT_PB_SET(*out, samples, score->samples);
    return true;
}

Nnt__Pb__Progress *nnt_pb_progress(nnt_region *region, const nnt_stored_progress *progress)
{
    Nnt__Pb__Progress *out = nnt_message_new(region, &nnt__pb__progress__descriptor);
    if (!out || !set_score(region, &progress->train, &out->train))
        return NULL;
    NNT_PB_SET(out, steps, progress->steps);
    NNT_PB_SET(out, total_steps, progress->total_steps);
    NNT_PB_SET(out, epoch, progress->epoch);
    NNT_PB_SET(out, total_epochs, progress->total_epochs);
    NNT_PB_SET(out, peak_rss_bytes, progress->peak_rss_bytes);
    NNT_PB_SET(out, swap_read_bytes, progress->swap_read_bytes);
    NNT_PB_SET(out, swap_written_bytes, progress->swap_written_bytes);
    SET_IF_KNOWN(out, stalled_seconds, progress->stalled_seconds);
    SET_IF_KNOWN(out, step_ms, progress->step_ms);
    SET_IF_KNOWN(out, samples_per_second, progress->samples_per_second);
    return out;
}

Nnt__Pb__Epoch *nnt_pb_epoch(nnt_region *region, const nnt_stored_epoch *epoch)
{
    Nnt__Pb__Epoch *out = nnt_message_new(region, &nnt__pb__epoch__descriptor);
    if (!out || !set_score(region, &epoch->train, &out->train) ||
        !set_score(region, &epoch->valid, &out->valid) ||
        !set_score(region, &epoch->test, &out->test))
        return NULL;
    NNT_PB_SET(out, epoch, epoch->epoch);
    NNT_PB_SET(out, steps, epoch->steps);
    NNT_PB_SET(out, peak_rss_bytes, epoch->peak_rss_bytes);
    SET_IF_KNOWN(out, seconds, epoch->seconds);
    SET_IF_KNOWN(out, learning_rate, epoch->learning_rate);
    return out;
}

static bool set_trial(nnt_region *region, const nnt_stored_trial *trial, Nnt__Pb__Trial **field)
{
    Nnt__Pb__Trial *out = nnt_message_new(region, &nnt__pb__trial__descriptor);
    if (!out)
        return false;
    NNT_PB_SET(out, checkpoint, trial->checkpoint);
    *field = out;
    return set_score(region, &trial->valid, &out->valid) &&
           set_score(region, &trial->guard, &out->guard);
}

static bool set_verdict(nnt_region *region, const nnt_stored_verdict *verdict,
                        Nnt__Pb__Verdict **field)
{
    if (!verdict->previous.checkpoint)
        return true;
    Nnt__Pb__Verdict *out = nnt_message_new(region, &nnt__pb__verdict__descriptor);
    if (!out)
        return false;
    NNT_PB_SET(out, promoted, verdict->promoted);
    out->reason = (char *)verdict->reason;
    *field = out;
    return set_trial(region, &verdict->result, &out->result) &&
           set_trial(region, &verdict->previous, &out->previous);
}

Nnt__Pb__Run *nnt_pb_run(nnt_region *region, const nnt_stored_run *run)
{
    Nnt__Pb__Run *out = nnt_message_new(region, &nnt__pb__run__descriptor);
    Nnt__Pb__Progress *progress = nnt_pb_progress(region, &run->progress);
    if (!out || !progress || !set_verdict(region, &run->verdict, &out->verdict))
        return NULL;
    out->model = (char *)run->model;
    out->reason = *run->reason ? (char *)run->reason : NULL;
    out->recovery = *run->recovery ? (char *)run->recovery : NULL;
    out->data = (char *)run->data.name;
    out->progress = progress;
    NNT_PB_SET(out, id, run->id);
    NNT_PB_SET(out, state,
               run->paused ? NNT__PB__RUN__STATE__PAUSED : (Nnt__Pb__Run__State)run->state);
    NNT_PB_SET(out, seed, run->seed);
    NNT_PB_SET(out, threads, run->threads);
    NNT_PB_SET(out, created_unix_ms, run->created_unix_ms);
    if (run->budget_bytes)
        NNT_PB_SET(out, budget_bytes, run->budget_bytes);
    if (run->checkpoint)
        NNT_PB_SET(out, checkpoint, run->checkpoint);
    if (run->best_checkpoint)
        NNT_PB_SET(out, best_checkpoint, run->best_checkpoint);
    if (run->best_epoch)
        NNT_PB_SET(out, best_epoch, run->best_epoch);
    NNT_PB_SET(out, keep_best, run->keep_best);
    NNT_PB_SET(out, stopped_early, run->stopped_early);
    NNT_PB_SET(out, background, run->background);
    NNT_PB_SET(out, limit_reached, (Nnt__Pb__Limit)run->usage.limit_reached);
    NNT_PB_SET(out, trained_seconds, run->usage.seconds);
    NNT_PB_SET(out, written_bytes, run->usage.written_bytes);
    if (run->ended_unix_ms)
        NNT_PB_SET(out, ended_unix_ms, run->ended_unix_ms);
    return out;
}

static int copy_dims(const char *name, const uint64_t *dims, size_t rank, uint64_t *out,
                     nnt_error *err)
{
    if (rank > NNT_MAX_RANK)
        return nnt_fail(err, -EINVAL, "\"%s\" has %zu axes, and the limit is %d", name, rank,
                        NNT_MAX_RANK);
    for (size_t i = 0; i < rank; i++)
        out[i] = dims[i];
    return 0;
}

int nnt_field_from_pb(const Nnt__Pb__Field *field, nnt_stored_field *out, nnt_error *err)
{
    if (!field->name)
        return nnt_fail(err, -EINVAL, "a field has no name");
    *out = (nnt_stored_field){
        .name = field->name,
        .is_label = field->is_label,
        .dtype = (nnt_dtype)field->dtype,
        .rank = field->n_dims,
        .scale = field->scale,
    };
    return copy_dims(field->name, field->dims, field->n_dims, out->dims, err);
}

int nnt_tensor_from_pb(const Nnt__Pb__StoredTensor *tensor, nnt_stored_tensor *out, nnt_error *err)
{
    if (!tensor || !tensor->name)
        return nnt_fail(err, -EINVAL, "a tensor has no name");
    *out = (nnt_stored_tensor){
        .name = tensor->name,
        .dtype = (nnt_dtype)tensor->dtype,
        .rank = tensor->n_dims,
    };
    return copy_dims(tensor->name, tensor->dims, tensor->n_dims, out->dims, err);
}

static nnt_stored_score score_from_pb(const Nnt__Pb__Score *score)
{
    if (!score)
        return (nnt_stored_score){0};
    return (nnt_stored_score){GET_OR_NAN(score, loss), GET_OR_NAN(score, accuracy), score->samples};
}

nnt_stored_progress nnt_progress_from_pb(const Nnt__Pb__Progress *progress)
{
    return (nnt_stored_progress){
        .steps = progress->steps,
        .total_steps = progress->total_steps,
        .epoch = progress->epoch,
        .total_epochs = progress->total_epochs,
        .train = score_from_pb(progress->train),
        .step_ms = GET_OR_NAN(progress, step_ms),
        .samples_per_second = GET_OR_NAN(progress, samples_per_second),
        .peak_rss_bytes = progress->peak_rss_bytes,
        .swap_read_bytes = progress->swap_read_bytes,
        .swap_written_bytes = progress->swap_written_bytes,
        .stalled_seconds = progress->stalled_seconds,
    };
}

nnt_stored_epoch nnt_epoch_from_pb(const Nnt__Pb__Epoch *epoch)
{
    return (nnt_stored_epoch){
        .epoch = epoch->epoch,
        .train = score_from_pb(epoch->train),
        .valid = score_from_pb(epoch->valid),
        .test = score_from_pb(epoch->test),
        .seconds = GET_OR_NAN(epoch, seconds),
        .learning_rate = GET_OR_NAN(epoch, learning_rate),
        .steps = epoch->steps,
        .peak_rss_bytes = epoch->peak_rss_bytes,
    };
}

nnt_stored_trial nnt_trial_from_pb(const Nnt__Pb__Trial *trial, uint64_t checkpoint)
{
    if (!trial)
        return (nnt_stored_trial){.checkpoint = checkpoint};
    return (nnt_stored_trial){checkpoint, score_from_pb(trial->valid), score_from_pb(trial->guard)};
}

nnt_error nnt_error_from_pb(const Nnt__Pb__Error *error)
{
    enum {
        MAX_ERRNO = 4095
    };
    int code = error->code && error->code <= MAX_ERRNO ? -(int)error->code : -EIO;
    nnt_error out;
    nnt_error_set(&out, code, "%s", error->message ? error->message : "no reason was given");
    return out;
}
