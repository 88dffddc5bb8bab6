/* Requests about models. Those that must understand one are left to a runner. */
#include "daemon/model_requests.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "daemon/dataset_requests.h"
#include "daemon/inference.h"
#include "daemon/preprocessing.h"
#include "daemon/requests.h"
#include "daemon/runner/layer_reference.h"
#include "daemon/short_job.h"
#include "daemon/trainers.h"
#include "daemon/uploads.h"

int nnt_reply_with_model(nnt_call *call, nnt_store *store, uid_t owner, const char *name,
                         nnt_error *err)
{
    nnt_stored_model stored;
    NNT_TRY(nnt_store_model_get(store, owner, name, &call->region, &stored, err));
    Nnt__Pb__Model *model = nnt_pb_model(&call->region, &stored);
    if (!model)
        return nnt_fail_memory(err);
    call->reply.body_case = NNT__PB__REPLY__BODY_MODEL;
    call->reply.model = model;
    NNT_TRY(nnt_pb_unpack(&call->region, &nnt__pb__model_summary__descriptor, stored.summary,
                          &model->summary, err));
    NNT_TRY(nnt_pb_unpack(&call->region, &nnt__pb__description__descriptor, stored.description,
                          &model->description, err));
    for (size_t i = 0; i < model->description->n_sections; i++)
        model->description->sections[i]->has_network = false;
    return nnt_checkpoint_preprocessing(store, owner, stored.checkpoint, &call->region,
                                        &model->preprocessing, err);
}

static int check_files(const Nnt__Pb__Description *description, int fd, nnt_error *err)
{
    struct stat about = {0};
    if (fd >= 0 && fstat(fd, &about) < 0)
        return nnt_fail_errno(err, "cannot read the upload");
    uint64_t sent_bytes = (uint64_t)about.st_size;
    bool whole = fd >= 0 || !description->carrier;
    for (size_t i = 0; i < description->n_sections; i++) {
        const Nnt__Pb__Section *section = description->sections[i];
        if (section->has_network)
            return nnt_fail(err, -EINVAL, "a network must be sent as a file");
        for (size_t j = 0; j < section->n_files; j++) {
            const Nnt__Pb__SentFile *file = section->files[j];
            whole &= fd >= 0 && file->offset_bytes <= sent_bytes &&
                     file->size_bytes <= sent_bytes - file->offset_bytes;
        }
    }
    return whole ? 0 : nnt_fail(err, -EINVAL, "the request names files that its upload lacks");
}

static int take_files(nnt_call *call, nnt_job_spec *spec, int *fd, nnt_error *err)
{
    const Nnt__Pb__ModelAdd *request = call->request->model_add;
    if (!request->has_files_upload)
        return 0;
    NNT_TRY(request->inspect
                ? nnt_uploads_share_file(call->uploads, request->files_upload, fd, err)
                : nnt_uploads_take_file(call->uploads, request->files_upload, fd, err));
    NNT_PB_SET(&spec->message, files_fd, nnt_job_spec_add_file(spec, *fd));
    return 0;
}

static int prepare_add(nnt_call *call, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    const Nnt__Pb__ModelAdd *request = call->request->model_add;
    Nnt__Pb__Job *job = &spec->message;
    /* First, so that the uploads end with this request whatever else is wrong. */
    int files_fd = -1;
    NNT_TRY(take_files(call, spec, &files_fd, err));
    if (request->has_weights_upload) {
        int fd;
        NNT_TRY(nnt_uploads_take_file(call->uploads, request->weights_upload, &fd, err));
        NNT_PB_SET(job, weights_fd, nnt_job_spec_add_file(spec, fd));
    }
    if (!request->has_weights_upload != !request->weights_file)
        return nnt_fail(err, -EINVAL, "weights need both an upload and a file name");
    if (!request->description)
        return nnt_fail(err, -EINVAL, "the request has no description of the model");
    NNT_TRY(check_files(request->description, files_fd, err));
    NNT_TRY(nnt_store_model_check_new(store, call->user, request->name, err));

    NNT_PB_SET(job, inspect, request->inspect);
    job->description = request->description;
    job->n_settings = request->n_settings;
    job->settings = request->settings;
    job->weights_file = request->weights_file;
    job->has_seed = true;
    return nnt_request_choose_seed(request->has_seed, request->seed, &job->seed, err);
}

static int conclude_inspection(nnt_call *call, const Nnt__Pb__Done *done, nnt_error *err)
{
    call->reply.body_case = NNT__PB__REPLY__BODY_MODEL;
    call->reply.model = nnt_message_new(&call->region, &nnt__pb__model__descriptor);
    if (!call->reply.model)
        return nnt_fail_memory(err);
    call->reply.model->description = done->description; /* The job outlives the reply. */
    return 0;
}

static int conclude_add(nnt_call *call, nnt_store *store, const Nnt__Pb__Done *done,
                        const nnt_job_checkpoint *held, nnt_error *err)
{
    if (call->request->model_add->inspect)
        return conclude_inspection(call, done, err);
    if (!held || !done->description || !done->summary)
        return nnt_fail(err, -EPROTO, "the runner's account of the model is incomplete");
    nnt_stored_model model = {
        .name = call->request->model_add->name,
        .parameters = done->summary->parameters,
    };
    NNT_TRY(nnt_pb_pack(&call->region, &done->description->base, &model.description, err));
    NNT_TRY(nnt_pb_pack(&call->region, &done->summary->base, &model.summary, err));
    NNT_TRY(nnt_store_model_add(store, &model, held->writer, held->state, err));
    return nnt_reply_with_model(call, store, call->user, model.name, err);
}

void nnt_start_model_add(nnt_call *call)
{
    static const nnt_short_job_def def = {NNT__PB__JOB__KIND__PREPARE, "adding", prepare_add,
                                          conclude_add};
    nnt_short_job_start(call, &def, call->request->model_add->name, 0);
}

int nnt_reply_with_models(nnt_call *call, nnt_store *store, uid_t owner, nnt_error *err)
{
    nnt_stored_model *models;
    size_t count;
    NNT_TRY(nnt_store_model_list(store, owner, &call->region, &models, &count, err));
    Nnt__Pb__Models *list = nnt_message_new(&call->region, &nnt__pb__models__descriptor);
    Nnt__Pb__Model **items = nnt_region_alloc(&call->region, count, sizeof *items);
    if (!list || !items)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        items[i] = nnt_pb_model(&call->region, &models[i]);
        if (!items[i])
            return nnt_fail_memory(err);
    }
    list->n_models = count;
    list->models = items;
    call->reply.body_case = NNT__PB__REPLY__BODY_MODELS;
    call->reply.models = list;
    return 0;
}

int nnt_answer_model_list(nnt_call *call, nnt_store *store, nnt_error *err)
{
    return nnt_reply_with_models(call, store, call->user, err);
}

int nnt_answer_model_show(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const char *name = call->request->model_show->name;
    NNT_TRY(nnt_request_check_name("model", name, err));
    return nnt_reply_with_model(call, store, call->user, name, err);
}

static int remove_model(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const char *name = call->request->model_remove->name;
    NNT_TRY(nnt_request_check_name("model", name, err));
    return nnt_store_model_remove(store, call->user, name, err);
}

static void after_removing(nnt_call *call)
{
    nnt_inference_forget(call->service->inference, call->user, call->request->model_remove->name);
    nnt_trainers_forget(call->service, call->user, call->request->model_remove->name);
    nnt_call_finish(call);
}

void nnt_start_model_remove(nnt_call *call)
{
    nnt_call_store(call, remove_model, after_removing);
}

static int check_checkpoint(nnt_call *call, nnt_store *store, const char *model, uint64_t id,
                            nnt_error *err)
{
    nnt_stored_checkpoint *checkpoints;
    size_t count;
    NNT_TRY(nnt_store_checkpoint_list(store, call->user, model, &call->region, &checkpoints, &count,
                                      err));
    for (size_t i = 0; i < count; i++) {
        if (checkpoints[i].id == id)
            return 0;
    }
    return nnt_fail(err, -ENOENT, "model \"%s\" has no checkpoint %" PRIu64, model, id);
}

static int prepare_export(nnt_call *call, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    const Nnt__Pb__Export *request = call->request->export_model;
    if (!request->format)
        return nnt_fail(err, -EINVAL, "the request names no format");
    spec->message.format = request->format;
    spec->message.n_options = request->n_options;
    spec->message.options = request->options;
    if (request->has_checkpoint)
        NNT_TRY(check_checkpoint(call, store, request->model, request->checkpoint, err));
    return nnt_job_spec_set_model(spec, store, request->model, request->checkpoint, err);
}

void nnt_start_export(nnt_call *call)
{
    static const nnt_short_job_def def = {NNT__PB__JOB__KIND__EXPORT, "exporting", prepare_export,
                                          NULL};
    nnt_short_job_start(call, &def, call->request->export_model->model, 0);
}

int nnt_prepare_evaluation(nnt_call *call, nnt_store *store, const Nnt__Pb__Eval *request,
                           nnt_job_spec *spec, nnt_error *err)
{
    Nnt__Pb__Job *job = &spec->message;
    if (!request->data)
        return nnt_fail(err, -EINVAL, "the request names no data to evaluate on");
    NNT_TRY(nnt_request_choose_threads(call, request->has_threads, request->threads, &job->threads,
                                       err));
    job->n_settings = request->n_settings;
    job->settings = request->settings;
    job->has_seed = request->has_seed;
    job->seed = request->seed;
    NNT_TRY(nnt_job_spec_set_model(spec, store, request->model, 0, err));

    nnt_stored_source data;
    NNT_TRY(nnt_call_resolve_source(call, store, "data", request->data, &data, err));
    return nnt_job_spec_add_source(spec, store, &data, &job->data, err);
}

static int prepare_eval(nnt_call *call, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    return nnt_prepare_evaluation(call, store, call->request->eval, spec, err);
}

static int conclude_eval(nnt_call *call, nnt_store *store, const Nnt__Pb__Done *done,
                         const nnt_job_checkpoint *held, nnt_error *err)
{
    (void)store;
    (void)held;
    if (!done->score)
        return nnt_fail(err, -EPROTO, "the runner gave no score");
    call->reply.body_case = NNT__PB__REPLY__BODY_SCORE;
    call->reply.score = done->score; /* The job outlives the reply. */
    return 0;
}

void nnt_start_eval(nnt_call *call)
{
    static const nnt_short_job_def def = {NNT__PB__JOB__KIND__EVAL, "evaluating", prepare_eval,
                                          conclude_eval};
    nnt_short_job_start(call, &def, call->request->eval->model, call->request->eval->budget_bytes);
}

static int prepare_plan(nnt_call *call, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    const Nnt__Pb__PlanRequest *request = call->request->plan;
    Nnt__Pb__Job *job = &spec->message;
    NNT_TRY(nnt_request_choose_threads(call, request->has_threads, request->threads, &job->threads,
                                       err));
    job->n_settings = request->n_settings;
    job->settings = request->settings;
    return nnt_job_spec_set_model(spec, store, request->model, 0, err);
}

static int conclude_plan(nnt_call *call, nnt_store *store, const Nnt__Pb__Done *done,
                         const nnt_job_checkpoint *held, nnt_error *err)
{
    (void)store;
    (void)held;
    if (!done->plan)
        return nnt_fail(err, -EPROTO, "the runner gave no plan");
    call->reply.body_case = NNT__PB__REPLY__BODY_PLAN;
    call->reply.plan = done->plan; /* The job outlives the reply. */
    return 0;
}

void nnt_start_plan(nnt_call *call)
{
    static const nnt_short_job_def def = {NNT__PB__JOB__KIND__PLAN, "planning", prepare_plan,
                                          conclude_plan};
    nnt_short_job_start(call, &def, call->request->plan->model, call->request->plan->budget_bytes);
}

int nnt_answer_layer_type_list(nnt_call *call, nnt_store *store, nnt_error *err)
{
    (void)store;
    Nnt__Pb__LayerTypes *types = nnt_layer_types_message(&call->region);
    if (!types)
        return nnt_fail_memory(err);
    call->reply.body_case = NNT__PB__REPLY__BODY_LAYER_TYPES;
    call->reply.layer_types = types;
    return 0;
}
