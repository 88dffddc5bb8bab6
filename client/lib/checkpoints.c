/* The public functions on checkpoints. */
#include "client/lib/checkpoints.h"

#include "client/lib/client.h"

static bool fill_checkpoint(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__Checkpoint *checkpoint = message;
    *(nnt_checkpoint_info *)info = (nnt_checkpoint_info){
        .id = checkpoint->id,
        .step = checkpoint->step,
        .run = checkpoint->run,
        .size_bytes = checkpoint->size_bytes,
        .created_unix_ms = checkpoint->created_unix_ms,
        .current = checkpoint->current,
        .kept = checkpoint->kept,
    };
    return true;
}

const nnt_result_type nnt_checkpoint_result = {sizeof(nnt_checkpoint_info), fill_checkpoint,
                                               NNT_REPLY(CHECKPOINT)};

static bool fill_list(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__Checkpoints *checkpoints = message;
    nnt_checkpoint_list *list = info;
    list->count = checkpoints->n_checkpoints;
    return nnt_result_parts(region, &nnt_checkpoint_result, checkpoints->checkpoints, list->count,
                            &list->items);
}

int nnt_list_checkpoints(nnt_client *client, const char *model, nnt_checkpoint_list **checkpoints,
                         nnt_error *err)
{
    static const nnt_result_type type = {sizeof(nnt_checkpoint_list), fill_list,
                                         NNT_REPLY(CHECKPOINTS)};
    return nnt_client_call(client,
                           NNT_REQUEST(CHECKPOINT_LIST, checkpoint_list, NNT_BODY_NAME(model)),
                           &type, checkpoints, err);
}

int nnt_checkpoint_save(nnt_client *client, uint64_t run, nnt_checkpoint_info **checkpoint,
                        nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(CHECKPOINT_SAVE, checkpoint_save, NNT_BODY_ID(run)),
                           &nnt_checkpoint_result, checkpoint, err);
}

int nnt_checkpoint_restore(nnt_client *client, const char *model, uint64_t id,
                           nnt_checkpoint_info **checkpoint, nnt_error *err)
{
    Nnt__Pb__CheckpointRestore body = NNT__PB__CHECKPOINT_RESTORE__INIT;
    body.model = (char *)model;
    NNT_PB_SET(&body, id, id);
    return nnt_client_call(client, NNT_REQUEST(CHECKPOINT_RESTORE, checkpoint_restore, &body),
                           &nnt_checkpoint_result, checkpoint, err);
}

int nnt_checkpoint_remove(nnt_client *client, uint64_t id, nnt_error *err)
{
    return nnt_client_call(client,
                           NNT_REQUEST(CHECKPOINT_REMOVE, checkpoint_remove, NNT_BODY_ID(id)), NULL,
                           NULL, err);
}
