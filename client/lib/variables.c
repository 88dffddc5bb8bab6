/* The public functions on a model's variables. */
#include "client/lib/variables.h"

#include <string.h>

#include "base/checked.h"
#include "base/variable_name.h"
#include "client/lib/checkpoints.h"
#include "client/lib/client.h"
#include "client/lib/options.h"
#include "client/lib/shared.h"
#include "client/lib/tensor.h"
#include "proto/message.h"

static bool fill_variable(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__Variable *variable = message;
    const char *name = nnt_text_or_empty(variable->name);
    *(nnt_variable_info *)info = (nnt_variable_info){
        .name = name,
        .shape = nnt_shape_from_wire(variable->dims, variable->n_dims),
        .is_optimizer_state = nnt_names_optimizer_state(name),
    };
    return true;
}

static bool fill_list(nnt_region *region, const void *message, void *info)
{
    static const nnt_result_type item = {sizeof(nnt_variable_info), fill_variable, NNT_REPLY_NONE};
    const Nnt__Pb__Variables *variables = message;
    nnt_variable_list *list = info;
    list->count = variables->n_variables;
    list->checkpoint = variables->checkpoint;
    list->iteration = variables->iteration;
    return nnt_result_parts(region, &item, variables->variables, list->count, &list->items);
}

/* `name` is NULL for all of them. */
static int list_variables(nnt_client *client, const char *model, const char *name,
                          nnt_options options, nnt_variable_list **variables, nnt_error *err)
{
    static const nnt_result_type type = {sizeof(nnt_variable_list), fill_list,
                                         NNT_REPLY(VARIABLES)};
    Nnt__Pb__VariableList body = NNT__PB__VARIABLE_LIST__INIT;
    const nnt_option known[] = {
        {"checkpoint", nnt_option_positive_u64, &body.checkpoint, &body.has_checkpoint},
        {0},
    };
    NNT_TRY(nnt_options_parse(options, known, NULL, err));
    body.model = (char *)model;
    body.name = (char *)name;
    return nnt_client_call(client, NNT_REQUEST(VARIABLE_LIST, variable_list, &body), &type,
                           variables, err);
}

int nnt_list_variables(nnt_client *client, const char *model, nnt_options options,
                       nnt_variable_list **variables, nnt_error *err)
{
    return list_variables(client, model, NULL, options, variables, err);
}

int nnt_variable_stream(nnt_client *client, uint64_t checkpoint, const nnt_variable_info *variable,
                        nnt_piece_handler handle, void *context, nnt_error *err)
{
    size_t size_bytes;
    if (!nnt_shape_bytes(&variable->shape, NNT_FLOAT32, &size_bytes))
        return nnt_fail(err, -EPROTO, "the daemon's account of \"%.200s\" makes no sense",
                        variable->name);
    NNT_AUTO_LEASE(lease);
    NNT_TRY(nnt_client_lease(client, &lease, err));
    nnt_link *link = &lease.link;
    NNT_TRY(nnt_shared_reserve(&link->shared, nnt_min(size_bytes, NNT_VARIABLE_PIECE_BYTES), err));
    for (size_t done = 0; done < size_bytes; done += NNT_VARIABLE_PIECE_BYTES) {
        Nnt__Pb__VariableRead body = NNT__PB__VARIABLE_READ__INIT;
        body.name = (char *)variable->name;
        NNT_PB_SET(&body, checkpoint, checkpoint);
        NNT_PB_SET(&body, offset_bytes, done);
        NNT_PB_SET(&body, size_bytes, nnt_min(size_bytes - done, NNT_VARIABLE_PIECE_BYTES));
        nnt_link_attach(link, link->shared.fd);
        NNT_TRY(nnt_link_call(link, NNT_REQUEST(VARIABLE_READ, variable_read, &body),
                              NNT_REPLY_NONE, NULL, err));
        handle(context, (const float *)link->shared.data, body.size_bytes / sizeof(float));
    }
    return 0;
}

static void copy_piece(void *context, const float *values, size_t count)
{
    float **next = context;
    memcpy(*next, values, count * sizeof *values);
    *next += count;
}

int nnt_variable_read(nnt_client *client, const char *model, const char *name, nnt_options options,
                      nnt_tensor *values, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_variable_list *found = NULL;
    NNT_TRY(list_variables(client, model, nnt_text_or_empty(name), options, &found, err));
    size_t size_bytes;
    if (found->count != 1 || !nnt_shape_bytes(&found->items[0]->shape, NNT_FLOAT32, &size_bytes))
        return nnt_fail(err, -EPROTO, "the daemon's account of \"%.200s\" makes no sense", name);
    NNT_AUTO_FREE float *data = nnt_malloc(size_bytes);
    if (!data)
        return nnt_fail_memory(err);

    float *next = data;
    NNT_TRY(
        nnt_variable_stream(client, found->checkpoint, found->items[0], copy_piece, &next, err));
    *values = (nnt_tensor){
        .data = NNT_MOVE(data),
        .dtype = NNT_FLOAT32,
        .shape = found->items[0]->shape,
    };
    return 0;
}

static int check_values(const char *name, const nnt_tensor *values, size_t *size_bytes,
                        nnt_error *err)
{
    int rc = nnt_tensor_check(values, size_bytes, err);
    if (rc == 0 && (values->dtype != NNT_FLOAT32 || nnt_tensor_scale(values, false) != 1))
        rc = nnt_fail(err, -EINVAL, "expected unscaled float32 values");
    return rc < 0 ? nnt_fail_within(err, rc, "\"%.200s\"", nnt_text_or_empty(name)) : 0;
}

/* Describes the tensors as lying one after another, and gives their total size. */
static int describe_all(const char *const *names, const nnt_tensor *values, nnt_region *region,
                        Nnt__Pb__VariableWrite *body, size_t *total_bytes, nnt_error *err)
{
    body->variables = nnt_region_alloc(region, body->n_variables, sizeof *body->variables);
    for (size_t i = 0; i < body->n_variables; i++) {
        size_t size_bytes;
        NNT_TRY(check_values(names[i], &values[i], &size_bytes, err));
        Nnt__Pb__Variable *variable = nnt_message_new(region, &nnt__pb__variable__descriptor);
        uint64_t *dims = nnt_region_alloc(region, NNT_MAX_RANK, sizeof *dims);
        if (!body->variables || !variable || !dims)
            return nnt_fail_memory(err);
        for (size_t axis = 0; axis < values[i].shape.rank; axis++)
            dims[variable->n_dims++] = values[i].shape.dims[axis];
        variable->dims = dims;
        variable->name = (char *)names[i];
        NNT_PB_SET(variable, shared_offset, *total_bytes);
        body->variables[i] = variable;
        if (!nnt_checked_add(*total_bytes, size_bytes, total_bytes))
            return nnt_fail_memory(err);
    }
    return 0;
}

static int share_values(nnt_link *link, const Nnt__Pb__VariableWrite *body,
                        const nnt_tensor *values, size_t total_bytes, nnt_error *err)
{
    NNT_TRY(nnt_shared_reserve(&link->shared, total_bytes, err));
    for (size_t i = 0; i < body->n_variables; i++)
        memcpy(link->shared.data + body->variables[i]->shared_offset, values[i].data,
               nnt_shape_count(&values[i].shape) * sizeof(float));
    nnt_link_attach(link, link->shared.fd);
    return 0;
}

int nnt_variables_write(nnt_client *client, const char *model, const char *const *names,
                        const nnt_tensor *values, size_t count, nnt_options options,
                        nnt_checkpoint_info **checkpoint, nnt_error *err)
{
    Nnt__Pb__VariableWrite body = NNT__PB__VARIABLE_WRITE__INIT;
    const nnt_option known[] = {
        {"iteration", nnt_option_u64, &body.iteration, &body.has_iteration},
        {0},
    };
    NNT_TRY(nnt_options_parse(options, known, NULL, err));
    body.model = (char *)model;
    body.n_variables = count;
    NNT_AUTO_REGION region = {0};
    size_t total_bytes = 0;
    NNT_TRY(describe_all(names, values, &region, &body, &total_bytes, err));

    NNT_AUTO_LEASE(lease);
    NNT_TRY(nnt_client_lease(client, &lease, err));
    if (count)
        NNT_TRY(share_values(&lease.link, &body, values, total_bytes, err));
    int rc = nnt_result_request(&lease.link, NNT_REQUEST(VARIABLE_WRITE, variable_write, &body),
                                &nnt_checkpoint_result, checkpoint, err);
    nnt_shared_trim(&lease.link.shared);
    return rc;
}
