/* Accounts for a runner's memory outside its arena. The figures are bounds, not readings, so that
 * the same budget always gives the same plan. */
#include "daemon/runner/memory.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "daemon/runner/class_report.h"
#include "daemon/runner/trace.h"
#include "engine/layers/network.h"
#include "engine/runtime/stepper.h"

#define MIB ((uint64_t)1 << 20)

/* Code and libraries, the main stack, and a checkpoint's chunk with its frames. */
#define BASE_BYTES (15 * MIB / 2)
#define STACK_BYTES_PER_THREAD (MIB / 4)
/* What OpenBLAS touches of its buffers for the largest tile that we give it. */
#define BLAS_BYTES_PER_THREAD (5 * MIB / 2)
/* For each node of a step: the graphs, agendas and planning of all of a job's programs. */
#define BYTES_PER_NODE ((uint64_t)8 << 10)
/* A server's or a trainer's programs may all be as large as its first, where a run's are mostly
 * for evaluation. */
#define BYTES_PER_SERVED_NODE ((uint64_t)12 << 10)
#define BYTES_PER_LAYER ((uint64_t)4 << 10)
/* For each value of a network: what a walk knows of it, and a graph that is thrown away. */
#define BYTES_PER_NETWORK_VALUE ((uint64_t)1 << 10)
/* The job's message and the description each hold a network's skeleton. */
#define SKELETON_COPIES 2
/* A graph's nodes take less than this each. The rest of it is constants, in every program. */
#define GRAPH_BYTES_PER_NODE ((uint64_t)2 << 10)

/* Counted whether or not they are given, so that a plan holds for any run. */
#define DATASETS_OF_A_RUN 3

static uint64_t sample_bytes(const nnt_port *ports, size_t count)
{
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < count; i++)
        size_bytes += nnt_shape_count(&ports[i].shape) * sizeof(float);
    return size_bytes;
}

/* Each thread stages a record of each dataset; a server holds a message and its frame. */
static uint64_t buffer_bytes(const Nnt__Pb__Job *job, const nnt_model *model, size_t threads)
{
    if (job->kind == NNT__PB__JOB__KIND__SERVE)
        return 2 * nnt_max(NNT_SERVED_BYTES, sample_bytes(model->slots, model->n_inputs)) +
               2 * nnt_max(NNT_SERVED_BYTES, sample_bytes(model->outputs, model->n_outputs));
    if (job->kind == NNT__PB__JOB__KIND__STEP)
        return nnt_stepper_bytes(model, job->trainer->input_gradients);
    if (job->kind == NNT__PB__JOB__KIND__PREPARE || job->kind == NNT__PB__JOB__KIND__EXPORT)
        return 0;
    bool reports_classes = job->kind == NNT__PB__JOB__KIND__EVAL && job->data;
    return (reports_classes ? nnt_class_report_bytes(model) : 0) +
           DATASETS_OF_A_RUN * threads *
               sample_bytes(model->slots, model->n_inputs + model->n_labels);
}

static uint64_t network_bytes(const nnt_fit *fit)
{
    const nnt_model *model = fit->request.model;
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < model->n_layers; i++) {
        const nnt_layer *layer = model->layers[i];
        if (layer->def != &nnt_layer_network)
            continue;
        const nnt_network *network = ((const nnt_network_layer *)layer->config)->network;
        size_bytes += SKELETON_COPIES * (uint64_t)layer->section->network.size_bytes +
                      nnt_region_bytes(&network->region) +
                      network->n_values * BYTES_PER_NETWORK_VALUE;
    }
    uint64_t node_bytes = fit->n_nodes * GRAPH_BYTES_PER_NODE;
    if (size_bytes && fit->graph_bytes > node_bytes)
        size_bytes += NNT_KEPT_PROGRAMS * (fit->graph_bytes - node_bytes);
    return size_bytes;
}

static uint64_t process_bytes(const Nnt__Pb__Job *job, const nnt_fit *fit)
{
    const nnt_model *model = fit->request.model;
    size_t threads = fit->request.target.threads;
    uint64_t per_thread =
        STACK_BYTES_PER_THREAD + (fit->large_products ? BLAS_BYTES_PER_THREAD : 0);
    bool serves = job->kind == NNT__PB__JOB__KIND__SERVE || job->kind == NNT__PB__JOB__KIND__STEP;
    uint64_t per_node = serves ? BYTES_PER_SERVED_NODE : BYTES_PER_NODE;
    return BASE_BYTES + threads * per_thread + fit->n_nodes * per_node +
           model->n_layers * BYTES_PER_LAYER + network_bytes(fit) +
           buffer_bytes(job, model, threads);
}

/* `fsu_path` comes from a user, so it may only narrow the administrator's choice. */
static int find_swap_dir(const Nnt__Pb__Job *job, const nnt_model *model, char **out,
                         nnt_error *err)
{
    if (!job->swap_dir)
        return 0;
    const nnt_section *section = nnt_description_find(model->description, NNT_SECTION_MODEL);
    const nnt_setting *setting = nnt_section_find(section, "fsu_path");
    if (!setting) {
        *out = nnt_strdup(job->swap_dir);
        return *out ? 0 : nnt_fail_memory(err);
    }
    NNT_AUTO_FREE char *allowed = realpath(job->swap_dir, NULL);
    NNT_AUTO_FREE char *joined = *setting->value == '/'
                                     ? nnt_strdup(setting->value)
                                     : nnt_format("%s/%s", job->swap_dir, setting->value);
    NNT_AUTO_FREE char *wanted = joined ? realpath(joined, NULL) : NULL;
    size_t length = allowed ? strlen(allowed) : 0;
    if (!allowed || !wanted || strncmp(wanted, allowed, length) != 0 ||
        (wanted[length] && wanted[length] != '/'))
        return nnt_section_fail(section, "fsu_path", err,
                                "found \"%.200s\", expected a folder within the daemon's swap "
                                "folder %.300s; fsu_path=. names that folder",
                                setting->value, job->swap_dir);
    *out = NNT_MOVE(wanted);
    return 0;
}

/* A resumed run keeps its split, which decides its bits, unless it has been given a new budget. */
static int find_kept_part(const Nnt__Pb__Job *job, size_t *part, nnt_error *err)
{
    if (!job->resume)
        return 0;
    NNT_AUTO_MESSAGE Nnt__Pb__TrainingState *state = NULL;
    ProtobufCBinaryData stored = job->checkpoint->state;
    NNT_TRY(nnt_message_unpack(&nnt__pb__training_state__descriptor, stored.data, stored.len,
                               &state, err));
    if (state->budget_bytes == job->budget_bytes)
        *part = state->part_size;
    return 0;
}

static uint64_t limit_of(const Nnt__Pb__Job *job)
{
    uint64_t budget = job->budget_bytes ? job->budget_bytes : NNT_NO_LIMIT;
    return job->allowed_bytes && job->allowed_bytes < budget ? job->allowed_bytes : budget;
}

static nnt_fit_request request_for(const Nnt__Pb__Job *job, const nnt_model *model,
                                   const nnt_session_options *options)
{
    nnt_fit_request request = {model,
                               {options->kernels, options->threads},
                               options->plain,
                               NNT_MODE_TRAIN,
                               model->batch_size,
                               .arena_bytes = NNT_NO_LIMIT};
    if (job->kind == NNT__PB__JOB__KIND__EVAL)
        request.mode = NNT_MODE_EVAL;
    if (job->kind == NNT__PB__JOB__KIND__SERVE)
        request.mode = NNT_MODE_INFER;
    if (job->kind == NNT__PB__JOB__KIND__TRACE)
        request.mode = nnt_trace_mode(job, model);
    if (job->kind == NNT__PB__JOB__KIND__STEP)
        request.mode = nnt_stepper_mode(model, job->trainer->input_gradients);
    if (job->kind == NNT__PB__JOB__KIND__PREPARE || job->kind == NNT__PB__JOB__KIND__EXPORT)
        request.batch = 0;
    return request;
}

/* The first fit, without a limit, finds the size of the step, on which the process's own depends.
 */
int nnt_memory_fit(const Nnt__Pb__Job *job, const nnt_model *model,
                   const nnt_session_options *options, nnt_memory *memory, nnt_error *err)
{
    NNT_TRY(find_swap_dir(job, model, &memory->swap_dir, err));
    nnt_fit_request request = request_for(job, model, options);
    NNT_TRY(find_kept_part(job, &request.part, err));
    NNT_TRY(nnt_fit_new(&request, &memory->fit, err));
    memory->process_bytes = process_bytes(job, memory->fit);

    /* Other bits are better than a lost run. */
    if (request.part && job->allowance_bytes &&
        nnt_memory_least_bytes(memory) > job->allowance_bytes)
        request.part = 0;

    uint64_t limit = limit_of(job);
    if (memory->fit->homes && nnt_memory_peak_bytes(memory) <= limit)
        return 0;
    request.arena_bytes = limit > memory->process_bytes ? limit - memory->process_bytes : 0;
    nnt_fit_free(NNT_MOVE(memory->fit));
    return nnt_fit_new(&request, &memory->fit, err);
}

void nnt_memory_clear(nnt_memory *memory)
{
    nnt_fit_free(memory->fit);
    free(memory->swap_dir);
}

uint64_t nnt_memory_peak_bytes(const nnt_memory *memory)
{
    return memory->process_bytes + memory->fit->homes->resident_bytes +
           memory->fit->workspace_bytes;
}

/* Whole mebibytes, so that the figure in a message is the figure that works. */
uint64_t nnt_memory_least_bytes(const nnt_memory *memory)
{
    return (memory->process_bytes + memory->fit->least_bytes + MIB - 1) / MIB * MIB;
}

/* A job that takes no steps has only its variables there. */
uint64_t nnt_swap_file_bytes(const nnt_fit *fit)
{
    return fit->cost.file_bytes ? fit->cost.file_bytes : fit->homes->swapped_bytes;
}

int nnt_memory_announce(const nnt_memory *memory, const Nnt__Pb__Job *job, nnt_runner_link *link,
                        nnt_error *err)
{
    Nnt__Pb__Needs needs = NNT__PB__NEEDS__INIT;
    NNT_PB_SET(&needs, min_memory_bytes, nnt_memory_least_bytes(memory));
    if (memory->fit->homes) {
        NNT_PB_SET(&needs, memory_bytes, nnt_memory_peak_bytes(memory));
        NNT_PB_SET(&needs, swap_bytes, nnt_swap_file_bytes(memory->fit));
    }
    NNT_TRY(NNT_RUNNER_SEND(link, NEEDS, needs, &needs, err));
    if (memory->fit->homes)
        return 0;
    return nnt_fail(err, -ENOSPC,
                    "%.4g MiB of memory is too little for this job; the least that works is "
                    "%" PRIu64 "M",
                    (double)limit_of(job) / MIB, needs.min_memory_bytes / MIB);
}

bool nnt_memory_warning(const nnt_memory *memory, nnt_error *warning)
{
    const nnt_fit *fit = memory->fit;
    bool swaps = fit->homes->swapped_bytes || fit->cost.written_bytes;
    if (!swaps || !memory->swap_dir || !nnt_folder_is_in_memory(memory->swap_dir))
        return false;
    nnt_error_set(warning, 0, "the swap folder %s is on tmpfs, so swapping there frees no memory",
                  memory->swap_dir);
    return true;
}
