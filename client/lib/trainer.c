/* The public functions of a trainer. Every tensor travels in its connection's shared memory. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/checked.h"
#include "client/lib/client.h"
#include "client/lib/options.h"
#include "client/lib/tensor.h"

struct nnt_trainer {
    nnt_link link;
    uint64_t id;
};

NNT_DEFINE_AUTO(nnt_trainer, nnt_trainer_close)

/* One call. Its `result_offset` is the end of the tensors that it has put into shared memory. */
typedef struct {
    nnt_trainer *trainer;
    Nnt__Pb__TrainerCall call;
    nnt_region region;
    Nnt__Pb__Reply *reply;
} exchange;

static void exchange_clear(exchange *x)
{
    nnt_shared_trim(&x->trainer->link.shared);
    nnt_region_clear(&x->region);
    nnt_message_free(x->reply);
}

/* Declares an exchange whose call has the body `value`. */
#define EXCHANGE(name, owner, KIND, member, value)                                                 \
    __attribute__((cleanup(exchange_clear))) exchange name = {                                     \
        (owner), .call = {PROTOBUF_C_MESSAGE_INIT(&nnt__pb__trainer_call__descriptor),             \
                          .body_case = NNT__PB__TRAINER_CALL__BODY_##KIND, .member = (value)}}

static int start(nnt_link *link, Nnt__Pb__TrainerOpen *body, uint64_t *id, nnt_error *err)
{
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
    NNT_TRY(nnt_link_send(link, NNT_REQUEST(TRAINER_OPEN, trainer_open, body), err));
    NNT_TRY(nnt_link_receive(link, NNT_REPLY(TRAINER), &reply, err));
    if (reply->body_case != NNT_REPLY(TRAINER))
        return nnt_fail(err, -EPROTO, "the daemon opened no trainer");
    *id = reply->trainer->trainer;
    return 0;
}

/* A model may have these keys for its runs. Given to a trainer, they would do nothing. */
static int check_applies(const char *setting, nnt_error *err)
{
    static const char *const keys_of_runs[] = {
        "epochs=",    "gradient_accumulation=", "keep_best=", "best_by=", "early_stopping_",
        "save_path=", "save_best_path=",
    };
    static const char section[] = "model.";
    if (strncasecmp(setting, section, strlen(section)) == 0)
        setting += strlen(section);
    for (size_t i = 0; i < NNT_COUNT(keys_of_runs); i++) {
        if (strncasecmp(setting, keys_of_runs[i], strlen(keys_of_runs[i])) == 0)
            return nnt_fail(err, -EINVAL, "%s does not apply to a trainer, whose loop is the app's",
                            setting);
    }
    return 0;
}

int nnt_trainer_open(nnt_client *client, const char *model, nnt_options options,
                     nnt_trainer **trainer, nnt_error *err)
{
    Nnt__Pb__TrainerOpen body = NNT__PB__TRAINER_OPEN__INIT;
    bool input_gradients = true;
    const nnt_option known[] = {
        {"seed", nnt_option_u64, &body.seed, &body.has_seed},
        {"threads", nnt_option_positive_u32, &body.threads, &body.has_threads},
        {"memory", nnt_option_size, &body.budget_bytes, &body.has_budget_bytes},
        {"input_gradients", nnt_option_bool, &input_gradients, NULL},
        {0},
    };
    NNT_AUTO_SETTINGS settings = {0};
    NNT_TRY(nnt_options_parse(options, known, &settings, err));
    for (size_t i = 0; i < settings.count; i++)
        NNT_TRY(check_applies(settings.words[i], err));
    body.model = (char *)model;
    body.settings = settings.words;
    body.n_settings = settings.count;
    NNT_PB_SET(&body, input_gradients, input_gradients);

    NNT_AUTO(nnt_trainer) self = nnt_calloc(1, sizeof *self);
    if (!self)
        return nnt_fail_memory(err);
    self->link.fd = -1;
    NNT_TRY(nnt_client_open_link(client, &self->link, err));
    int rc = start(&self->link, &body, &self->id, err);
    if (rc < 0)
        return nnt_settings_explain(&settings, known, rc, err);
    *trainer = NNT_MOVE(self);
    return 0;
}

void nnt_trainer_close(nnt_trainer *trainer)
{
    if (trainer)
        nnt_link_close(&trainer->link);
    free(trainer);
}

static int share(exchange *x, const nnt_tensor *tensor, bool is_input, Nnt__Pb__Tensor *wire,
                 nnt_error *err)
{
    size_t size_bytes;
    NNT_TRY(nnt_tensor_check(tensor, &size_bytes, err));
    size_t offset = x->call.result_offset;
    wire->dims = nnt_region_alloc(&x->region, NNT_MAX_RANK, sizeof *wire->dims);
    if (!wire->dims || size_bytes > PTRDIFF_MAX - offset)
        return nnt_fail_memory(err);
    nnt_shared *shared = &x->trainer->link.shared;
    NNT_TRY(nnt_shared_reserve(shared, offset + size_bytes, err));
    memcpy(shared->data + offset, tensor->data, size_bytes);
    NNT_PB_SET(&x->call, result_offset, offset + size_bytes);

    for (wire->n_dims = 0; wire->n_dims < tensor->shape.rank; wire->n_dims++)
        wire->dims[wire->n_dims] = tensor->shape.dims[wire->n_dims];
    NNT_PB_SET(wire, dtype, tensor->dtype);
    NNT_PB_SET(wire, scale, nnt_tensor_scale(tensor, !is_input));
    NNT_PB_SET(wire, shared_offset, offset);
    return 0;
}

typedef struct {
    const char *name;
    bool is_input;
    bool may_be_empty;
} role;

static int share_all(exchange *x, role as, const nnt_tensor *tensors, size_t count,
                     Nnt__Pb__Tensor ***out, nnt_error *err)
{
    if (count && !tensors)
        return nnt_fail(err, -EINVAL, "%s 0 is NULL", as.name);
    Nnt__Pb__Tensor *wires = nnt_region_alloc(&x->region, count, sizeof *wires);
    *out = nnt_region_alloc(&x->region, count, sizeof **out);
    if (!wires || !*out)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        nnt__pb__tensor__init(&wires[i]);
        (*out)[i] = &wires[i];
        if (as.may_be_empty && !tensors[i].data)
            continue;
        int rc = share(x, &tensors[i], as.is_input, &wires[i], err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "%s %zu", as.name, i);
    }
    return 0;
}

static int send_once(exchange *x, nnt_error *err)
{
    nnt_link *link = &x->trainer->link;
    if (link->fd < 0)
        return nnt_fail(err, -ENOTCONN, "the trainer has ended with its connection");
    NNT_PB_SET(&x->call, trainer, x->trainer->id);
    if (link->shared.data)
        nnt_link_attach(link, link->shared.fd);
    nnt_message_free(NNT_MOVE(x->reply));
    NNT_TRY(nnt_link_call(link, NNT_REQUEST(TRAINER_CALL, trainer_call, &x->call),
                          NNT_REPLY(TRAINER), &x->reply, err));
    if (x->reply->body_case != NNT_REPLY(TRAINER))
        return nnt_fail(err, -EPROTO, "the daemon sent no result");
    return 0;
}

static int send_call(exchange *x, nnt_error *err)
{
    NNT_TRY(send_once(x, err));
    uint64_t room_bytes = x->reply->trainer->room_bytes;
    if (!room_bytes)
        return 0;
    if (room_bytes > PTRDIFF_MAX - x->call.result_offset)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_shared_reserve(&x->trainer->link.shared, x->call.result_offset + room_bytes, err));
    return send_once(x, err);
}

static int copy_result(const nnt_shared *shared, const Nnt__Pb__Tensor *wire, nnt_tensor *out,
                       nnt_error *err)
{
    nnt_shape shape = nnt_shape_from_wire(wire->dims, wire->n_dims);
    size_t size_bytes;
    if (!nnt_shape_bytes(&shape, NNT_FLOAT32, &size_bytes) || !size_bytes ||
        wire->shared_offset > shared->size_bytes ||
        size_bytes > shared->size_bytes - wire->shared_offset)
        return nnt_fail(err, -EPROTO, "the daemon sent a tensor outside the shared memory");
    void *data = nnt_malloc(size_bytes);
    if (!data)
        return nnt_fail_memory(err);
    memcpy(data, shared->data + wire->shared_offset, size_bytes);
    *out = (nnt_tensor){data, NNT_FLOAT32, 1, shape};
    return 0;
}

static int fetch(exchange *x, nnt_tensor *out, size_t count, nnt_error *err)
{
    nnt_tensor *copies = nnt_region_alloc(&x->region, count, sizeof *copies);
    if (!copies)
        return nnt_fail_memory(err);
    NNT_TRY(send_call(x, err));
    const Nnt__Pb__TrainerResult *result = x->reply->trainer;
    if (result->n_tensors != count)
        return nnt_fail(err, -EPROTO, "the daemon sent %zu tensors for %zu", result->n_tensors,
                        count);
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++)
        rc = copy_result(&x->trainer->link.shared, result->tensors[i], &copies[i], err);
    for (size_t i = 0; i < count; i++) {
        if (rc < 0)
            nnt_tensor_clear(&copies[i]);
        else
            out[i] = copies[i];
    }
    return rc;
}

int nnt_trainer_forward(nnt_trainer *trainer, const nnt_trainer_batch *batch, nnt_options options,
                        nnt_tensor *outputs, size_t n_outputs, double *loss, nnt_error *err)
{
    bool training = true;
    const nnt_option known[] = {{"training", nnt_option_bool, &training, NULL}, {0}};
    NNT_TRY(nnt_options_parse(options, known, NULL, err));
    Nnt__Pb__TrainerForward body = NNT__PB__TRAINER_FORWARD__INIT;
    NNT_PB_SET(&body, training, training);
    NNT_PB_SET(&body, outputs, (uint32_t)nnt_min(n_outputs, UINT32_MAX));
    body.n_inputs = batch->n_inputs;
    body.n_labels = batch->n_labels;

    EXCHANGE(x, trainer, FORWARD, forward, &body);
    NNT_TRY(share_all(&x, (role){"input", .is_input = true}, batch->inputs, body.n_inputs,
                      &body.inputs, err));
    NNT_TRY(
        share_all(&x, (role){.name = "label"}, batch->labels, body.n_labels, &body.labels, err));
    Nnt__Pb__Tensor weights = NNT__PB__TENSOR__INIT;
    if (batch->sample_weights) {
        int rc = share(&x, batch->sample_weights, false, &weights, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "sample weights");
        body.sample_weights = &weights;
    }
    NNT_TRY(fetch(&x, outputs, n_outputs, err));
    if (loss)
        *loss = x.reply->trainer->has_loss ? x.reply->trainer->loss : NAN;
    return 0;
}

int nnt_trainer_backward(nnt_trainer *trainer, const nnt_tensor *output_gradients,
                         size_t n_gradients, nnt_options options, nnt_error *err)
{
    Nnt__Pb__TrainerBackward body = NNT__PB__TRAINER_BACKWARD__INIT;
    bool from_loss = n_gradients == 0;
    const nnt_option known[] = {
        {"loss", nnt_option_bool, &from_loss, NULL},
        {"scale", nnt_option_scale, &body.scale, &body.has_scale},
        {0},
    };
    NNT_TRY(nnt_options_parse(options, known, NULL, err));
    NNT_PB_SET(&body, loss, from_loss);
    body.n_output_gradients = n_gradients;
    EXCHANGE(x, trainer, BACKWARD, backward, &body);
    NNT_TRY(share_all(&x, (role){"output gradient", .may_be_empty = true}, output_gradients,
                      n_gradients, &body.output_gradients, err));
    return send_call(&x, err);
}

int nnt_trainer_update(nnt_trainer *trainer, double learning_rate, nnt_error *err)
{
    Nnt__Pb__TrainerUpdate body = NNT__PB__TRAINER_UPDATE__INIT;
    if (learning_rate != NNT_SCHEDULED_RATE)
        NNT_PB_SET(&body, learning_rate, learning_rate);
    EXCHANGE(x, trainer, UPDATE, update, &body);
    return send_call(&x, err);
}

int nnt_trainer_reset(nnt_trainer *trainer, nnt_error *err)
{
    EXCHANGE(x, trainer, RESET, reset, NNT_BODY_EMPTY);
    return send_call(&x, err);
}

int nnt_trainer_gradient(nnt_trainer *trainer, const char *name, nnt_tensor *gradient,
                         nnt_error *err)
{
    EXCHANGE(x, trainer, GRADIENT, gradient, NNT_BODY_NAME(name));
    return fetch(&x, gradient, 1, err);
}

int nnt_trainer_read(nnt_trainer *trainer, const char *name, nnt_tensor *value, nnt_error *err)
{
    EXCHANGE(x, trainer, READ, read, NNT_BODY_NAME(name));
    return fetch(&x, value, 1, err);
}

int nnt_trainer_write(nnt_trainer *trainer, const char *name, const nnt_tensor *value,
                      nnt_error *err)
{
    Nnt__Pb__Tensor wire = NNT__PB__TENSOR__INIT;
    Nnt__Pb__TrainerWrite body = NNT__PB__TRAINER_WRITE__INIT;
    body.name = (char *)name;
    body.value = &wire;
    EXCHANGE(x, trainer, WRITE, write, &body);
    NNT_TRY(share(&x, value, false, &wire, err));
    return send_call(&x, err);
}

int nnt_trainer_commit(nnt_trainer *trainer, nnt_options options, uint64_t *checkpoint,
                       nnt_error *err)
{
    bool current = true;
    const nnt_option known[] = {{"current", nnt_option_bool, &current, NULL}, {0}};
    NNT_TRY(nnt_options_parse(options, known, NULL, err));
    Nnt__Pb__TrainerCommit body = NNT__PB__TRAINER_COMMIT__INIT;
    NNT_PB_SET(&body, current, current);
    EXCHANGE(x, trainer, COMMIT, commit, &body);
    NNT_TRY(send_call(&x, err));
    if (checkpoint)
        *checkpoint = x.reply->trainer->checkpoint;
    return 0;
}
