/* Inference in one request of any size. The connection's shared memory holds the inputs, if they
 * are large, and after them the outputs, if the daemon finds those large. Both are copied through
 * the descriptor, which keeps the pages out of the app's resident size. */
#include "base/io.h"
#include "client/lib/infer.h"

typedef struct {
    nnt_infer_work *work;
    nnt_link *link;
    bool attached;
    uint64_t room_bytes; /* That the daemon has asked for. */
} exchange;

static int reserve(exchange *self, uint64_t size_bytes, nnt_error *err)
{
    if (size_bytes != (size_t)size_bytes)
        return nnt_fail_memory(err);
    if (nnt_shared_reserve(&self->link->shared, (size_t)size_bytes, err) < 0)
        return -EBADF;
    self->attached = true;
    return 0;
}

static int share_inputs(exchange *self, nnt_error *err)
{
    Nnt__Pb__Infer *body = &self->work->body;
    NNT_TRY(reserve(self, self->work->input_bytes, err));
    for (size_t i = 0; i < body->n_inputs; i++) {
        Nnt__Pb__Tensor *input = body->inputs[i];
        if (nnt_pwrite_all(self->link->shared.fd, input->data.data, input->data.len,
                           body->output_offset) < 0)
            return nnt_fail_errno(err, "cannot copy input %zu to shared memory", i);
        input->has_data = false;
        NNT_PB_SET(input, shared_offset, body->output_offset);
        body->output_offset += input->data.len;
    }
    return 0;
}

static int take_reply(void *context, Nnt__Pb__Reply **reply, nnt_error *err)
{
    exchange *self = context;
    const Nnt__Pb__Tensors *parts = (*reply)->tensors;
    self->room_bytes = parts->room_bytes;
    if (self->room_bytes)
        return 0;
    return nnt_infer_join(self->work, parts, self->attached ? &self->link->shared : NULL, err);
}

static int request(exchange *self, nnt_error *err)
{
    if (self->attached)
        nnt_link_attach(self->link, self->link->shared.fd);
    return nnt_link_stream(self->link, NNT_REQUEST(INFER, infer, &self->work->body),
                           NNT_REPLY(TENSORS), take_reply, self, err);
}

static int converse(exchange *self, nnt_error *err)
{
    Nnt__Pb__Infer *body = &self->work->body;
    NNT_PB_SET(body, output_offset, 0);
    if (self->work->input_bytes >= NNT_SHARED_LEAST_BYTES)
        NNT_TRY(share_inputs(self, err));
    NNT_TRY(request(self, err));
    if (!self->room_bytes)
        return 0;
    NNT_TRY(reserve(self, body->output_offset + self->room_bytes, err));
    NNT_TRY(request(self, err));
    if (self->room_bytes)
        return nnt_fail(err, -ESTALE, "model \"%s\" changed during the inference", body->model);
    return 0;
}

static void unshare_request(Nnt__Pb__Infer *body)
{
    body->has_output_offset = false;
    for (size_t i = 0; i < body->n_inputs; i++) {
        body->inputs[i]->has_data = true;
        body->inputs[i]->has_shared_offset = false;
    }
}

int nnt_infer_by_shared(nnt_client *client, nnt_infer_work *work, nnt_error *err)
{
    NNT_AUTO_LEASE(lease);
    NNT_TRY(nnt_client_lease(client, &lease, err));
    if (lease.link.protocol < NNT_PROTOCOL_SHARED)
        return nnt_fail(err, -EBADF, "the daemon is too old for shared memory");
    exchange self = {.work = work, .link = &lease.link};
    int rc = converse(&self, err);
    unshare_request(&work->body);
    nnt_shared_trim(&lease.link.shared);
    return rc;
}
