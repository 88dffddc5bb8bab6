/* The saved states of a model. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_CHECKPOINT_H
#define NNT_CHECKPOINT_H

#include <nnt/client.h>

NNT_BEGIN_C

typedef struct nnt_checkpoint_info {
    uint64_t id;
    uint64_t step;
    uint64_t run; /* 0 if no run made it. */
    uint64_t size_bytes;
    int64_t created_unix_ms;
    bool current;
    bool kept; /* Saved on request, so never removed to make room. */
} nnt_checkpoint_info;

typedef struct nnt_checkpoint_list {
    size_t count;
    nnt_checkpoint_info **items;
} nnt_checkpoint_list;

int nnt_list_checkpoints(nnt_client *client, const char *model, nnt_checkpoint_list **checkpoints,
                         nnt_error *err);

/* Has a run save a checkpoint, and returns once that is durable. */
int nnt_checkpoint_save(nnt_client *client, uint64_t run, nnt_checkpoint_info **checkpoint,
                        nnt_error *err);

/* Makes a checkpoint the model's current one. */
int nnt_checkpoint_restore(nnt_client *client, const char *model, uint64_t id,
                           nnt_checkpoint_info **checkpoint, nnt_error *err);

int nnt_checkpoint_remove(nnt_client *client, uint64_t id, nnt_error *err);

NNT_END_C

#endif
