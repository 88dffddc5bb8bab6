/* The file has an entry for each sample, and in it a run of whole pages for each output: the id of
 * the sample that it was made from, and then the values. An entry is valid while that id is the one
 * that the dataset gives, so a forgotten sample is not trained on through its cached outputs. */
#include "daemon/runner/prefix_cache.h"

#include <pthread.h>
#include <string.h>

#include "base/checked.h"
#include "base/log.h"
#include "daemon/runner/memory.h"
#include "engine/ops/prefix.h"
#include "engine/passes/prefix.h"

enum {
    BUFFER_BYTES = 16 * NNT_PAGE_BYTES,
    ID_BYTES = sizeof(uint64_t),
    /* Below this, computing a byte again is cheaper than the flash's time and wear. */
    LEAST_FLOPS_PER_BYTE = 2000,
    MAX_FILE_BYTES = 1 << 30,
};

struct nnt_prefix_cache {
    nnt_prefix_store filling; /* First. Its positions count the samples in `missing`. */
    nnt_source reading;       /* For the head. */
    const nnt_data *data;
    size_t first_slot;
    nnt_prefix prefix;
    size_t offsets[NNT_MAX_PREFIX_OUTPUTS + 1]; /* In an entry, and then its size. */

    /* The prefix always runs on this many samples. Kernels are chosen by size, so that is what
     * gives a sample the same bits whichever others it is computed with. */
    size_t group;
    uint64_t *missing; /* Positions in the data. */
    size_t n_missing;

    pthread_mutex_t lock; /* Guards the rest. */
    nnt_swap *file;
    char *buffer;
};

NNT_DEFINE_AUTO(nnt_prefix_cache, nnt_prefix_cache_free)

static uint64_t place_of(const nnt_prefix_cache *cache, uint64_t sample, size_t output)
{
    return sample * cache->offsets[cache->prefix.n_outputs] + cache->offsets[output];
}

static int move_buffer(nnt_prefix_cache *cache, bool write, size_t size_bytes, uint64_t offset,
                       nnt_error *err)
{
    size_t whole_bytes = nnt_round_up(size_bytes, NNT_PAGE_BYTES);
    nnt_swap_start(cache->file, write, cache->buffer, whole_bytes, offset);
    return nnt_swap_wait(cache->file, UINT64_MAX, err);
}

static int move_output(nnt_prefix_cache *cache, bool write, uint64_t position, size_t output,
                       char *values, nnt_error *err)
{
    nnt_sample_identity sample = nnt_data_identify(cache->data, position);
    uint64_t offset = place_of(cache, sample.number, output);
    size_t left_bytes = cache->prefix.elements[output] * sizeof(float);
    memcpy(cache->buffer, &sample.id, ID_BYTES);
    for (size_t skip = ID_BYTES; left_bytes > 0; skip = 0) {
        size_t piece_bytes = nnt_min(left_bytes, BUFFER_BYTES - skip);
        if (write)
            memcpy(cache->buffer + skip, values, piece_bytes);
        NNT_TRY(move_buffer(cache, write, skip + piece_bytes, offset, err));
        if (!write)
            memcpy(values, cache->buffer + skip, piece_bytes);
        values += piece_bytes;
        left_bytes -= piece_bytes;
        offset += BUFFER_BYTES;
    }
    return 0;
}

static int read_for_head(const nnt_source *source, size_t slot, uint64_t position, size_t thread,
                         float *out, nnt_error *err)
{
    nnt_prefix_cache *cache =
        (nnt_prefix_cache *)((char *)source - offsetof(nnt_prefix_cache, reading));
    const nnt_source *samples = nnt_data_source(cache->data);
    if (slot < cache->first_slot)
        return samples->read(samples, slot, position, thread, out, err);
    pthread_mutex_lock(&cache->lock);
    int rc = move_output(cache, false, position, slot - cache->first_slot, (char *)out, err);
    pthread_mutex_unlock(&cache->lock);
    return rc;
}

/* A group that is not full is made up with copies of its last sample. */
static int read_for_prefix(const nnt_source *source, size_t slot, uint64_t position, size_t thread,
                           float *out, nnt_error *err)
{
    const nnt_prefix_cache *cache = (const nnt_prefix_cache *)source;
    const nnt_source *samples = nnt_data_source(cache->data);
    uint64_t missing = cache->missing[nnt_min(position, cache->n_missing - 1)];
    return samples->read(samples, slot, missing, thread, out, err);
}

static int write_output(const nnt_prefix_store *store, size_t output, uint64_t position,
                        const float *values, nnt_error *err)
{
    nnt_prefix_cache *cache = (nnt_prefix_cache *)store;
    if (position >= cache->n_missing)
        return 0;
    return move_output(cache, true, cache->missing[position], output, (char *)values, err);
}

static int compute_missing(nnt_task *task, nnt_mode mode, nnt_prefix_cache *cache, nnt_error *err)
{
    nnt_step step = {.source = &cache->filling.source};
    int rc = nnt_session_run(task->session, nnt_mode_of_prefix(mode), cache->group, &step, err);
    cache->n_missing = 0;
    return rc;
}

static int fill(nnt_task *task, nnt_mode mode, nnt_prefix_cache *cache, uint64_t first,
                size_t batch, nnt_error *err)
{
    for (uint64_t position = first; position < first + batch; position++) {
        nnt_sample_identity sample = nnt_data_identify(cache->data, position);
        NNT_TRY(move_buffer(cache, false, ID_BYTES, place_of(cache, sample.number, 0), err));
        if (memcmp(cache->buffer, &sample.id, ID_BYTES) != 0)
            cache->missing[cache->n_missing++] = position;
        if (cache->n_missing == cache->group)
            NNT_TRY(compute_missing(task, mode, cache, err));
    }
    return cache->n_missing ? compute_missing(task, mode, cache, err) : 0;
}

int nnt_task_run_batch(nnt_task *task, nnt_mode mode, const nnt_data *data, size_t batch,
                       nnt_step *step, nnt_error *err)
{
    nnt_prefix_cache *cache = mode == NNT_MODE_TRAIN ? task->train_cache : task->valid_cache;
    if (!cache || cache->data != data) {
        step->source = nnt_data_source(data);
        return nnt_session_run(task->session, mode, batch, step, err);
    }
    NNT_TRY(fill(task, mode, cache, step->position, batch, err));
    step->source = &cache->reading;
    return nnt_session_run(task->session, mode | NNT_TAKES_PREFIX, batch, step, err);
}

static bool pays(nnt_prefix_cache *cache)
{
    const nnt_prefix *prefix = &cache->prefix;
    for (size_t i = 0; i < prefix->n_outputs; i++) {
        size_t size_bytes = ID_BYTES + prefix->elements[i] * sizeof(float);
        cache->offsets[i + 1] = cache->offsets[i] + nnt_round_up(size_bytes, NNT_PAGE_BYTES);
    }
    size_t entry_bytes = cache->offsets[prefix->n_outputs];
    return entry_bytes && prefix->flops >= (double)entry_bytes * LEAST_FLOPS_PER_BYTE &&
           nnt_data_samples(cache->data) <= MAX_FILE_BYTES / entry_bytes;
}

static bool has_frozen_weights(const nnt_model *model)
{
    for (size_t i = 0; i < model->variables.count; i++) {
        if (model->variables.items[i]->role == NNT_WEIGHT && !model->variables.items[i]->trained)
            return true;
    }
    return false;
}

static uint64_t file_bytes(const nnt_prefix_cache *cache)
{
    return cache ? place_of(cache, nnt_data_samples(cache->data), 0) : 0;
}

static int open_file(const nnt_task *task, nnt_prefix_cache *cache, nnt_error *err)
{
    if (nnt_folder_is_in_memory(task->job->swap_dir))
        return nnt_fail(err, -ENOSPC, "the swap folder is on tmpfs, and so takes memory");
    uint64_t taken_bytes = nnt_swap_file_bytes(task->fit) + file_bytes(task->train_cache);
    if (task->job->has_disk_left_bytes &&
        taken_bytes + file_bytes(cache) > task->job->disk_left_bytes)
        return nnt_fail(err, -EDQUOT, "they would pass the user's disk quota");
    NNT_TRY(nnt_swap_new(task->job->swap_dir, &cache->file, err));
    return nnt_swap_reserve(cache->file, file_bytes(cache), err);
}

int nnt_prefix_cache_new(nnt_task *task, nnt_mode mode, const nnt_data *data,
                         nnt_prefix_cache **out, nnt_error *err)
{
    *out = NULL;
    if (!data || !task->model->training.cache_frozen || !has_frozen_weights(task->model))
        return 0;
    NNT_AUTO(nnt_prefix_cache) cache = nnt_malloc(sizeof *cache);
    if (!cache)
        return nnt_fail_memory(err);
    *cache = (nnt_prefix_cache){
        .filling = {{read_for_prefix}, write_output},
        .reading = {read_for_head},
        .data = data,
        .first_slot = nnt_first_prefix_slot(task->model),
        .group = task->fit->part,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    NNT_TRY(nnt_prefix_find(task->model, mode, &cache->prefix, err));
    if (!pays(cache))
        return 0;
    cache->missing = nnt_calloc(cache->group, sizeof *cache->missing);
    cache->buffer = aligned_alloc(NNT_PAGE_BYTES, BUFFER_BYTES);
    if (!cache->missing || !cache->buffer)
        return nnt_fail_memory(err);
    memset(cache->buffer, 0, BUFFER_BYTES);

    nnt_error why;
    if (open_file(task, cache, &why) == 0)
        *out = NNT_MOVE(cache);
    else
        nnt_log(NNT_LOG_WARNING, "not caching the frozen layers' outputs: %s", why.message);
    return 0;
}

void nnt_prefix_cache_free(nnt_prefix_cache *cache)
{
    if (!cache)
        return;
    nnt_swap_free(cache->file);
    free(cache->buffer);
    free(cache->missing);
    free(cache);
}

nnt_swap_traffic nnt_prefix_cache_traffic(const nnt_prefix_cache *cache)
{
    return nnt_swap_totals(cache ? cache->file : NULL);
}
