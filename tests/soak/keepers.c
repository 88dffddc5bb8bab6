/* Clients that each own a model, and know at every moment which weights it must have. */
#include <stdio.h>

#include "tests/soak/known.h"
#include "tests/soak/roles.h"
#include "tests/support/test.h"

enum {
    ABSENT = 0, /* In place of a version. */
    VERSIONS_PER_CLIENT = 10000,
};

typedef struct {
    char model[32];
    unsigned acknowledged;
    unsigned attempted; /* Differs only while the outcome of a request is unknown. */
    unsigned n_made;
    uint64_t earlier_checkpoint; /* One to restore, or 0. */
    unsigned earlier_version;
} keeper;

static keeper *keeper_of(soak_client *client)
{
    keeper *self = client->state;
    snprintf(self->model, sizeof self->model, "kept-%u", client->number);
    return self;
}

/* Equal weights would share their chunks, and so hide any that leak. */
static unsigned new_version(soak_client *client)
{
    return 1 + client->number * VERSIONS_PER_CLIENT +
           keeper_of(client)->n_made++ % VERSIONS_PER_CLIENT;
}

static int add(soak_client *client, keeper *self, nnt_error *err)
{
    self->earlier_checkpoint = 0;
    self->attempted = new_version(client);
    NNT_TRY(soak_known_add(client, self->model, SOAK_WIDE, self->attempted, err));
    soak_count(client, SOAK_MODELS, 1);
    return 0;
}

static int replace(soak_client *client, keeper *self, nnt_error *err)
{
    nnt_model_info *model;
    NNT_TRY(nnt_model_show(client->nnt, self->model, &model, err));
    self->earlier_checkpoint = model->checkpoint;
    self->earlier_version = self->acknowledged;
    nnt_free(model);
    self->attempted = new_version(client);
    NNT_TRY(soak_known_replace(client, self->model, SOAK_WIDE, self->attempted, err));
    soak_count(client, SOAK_WEIGHTS, 1);
    return 0;
}

static int restore(soak_client *client, keeper *self, nnt_error *err)
{
    if (!self->earlier_checkpoint)
        return replace(client, self, err);
    self->attempted = self->earlier_version;
    NNT_TRY(nnt_checkpoint_restore(client->nnt, self->model, self->earlier_checkpoint, NULL, err));
    soak_count(client, SOAK_WEIGHTS, 1);
    return 0;
}

static int discard(soak_client *client, keeper *self, nnt_error *err)
{
    self->attempted = ABSENT;
    NNT_TRY(nnt_model_remove(client->nnt, self->model, err));
    soak_count(client, SOAK_REMOVALS, 1);
    return 0;
}

static int expect_version(const keeper *self, unsigned found, nnt_error *err)
{
    if (found != self->acknowledged && found != self->attempted)
        return soak_wrong(err, "%s has version %u, expected %u or %u, where 0 is none", self->model,
                          found, self->acknowledged, self->attempted);
    return 0;
}

static int export(soak_client *client, keeper *self, nnt_error *err)
{
    unsigned found;
    NNT_TRY(soak_known_export(client, self->model, SOAK_WIDE, &found, err));
    return expect_version(self, found, err);
}

static int infer(soak_client *client, keeper *self, nnt_error *err)
{
    unsigned found;
    NNT_TRY(soak_known_infer(client, self->model, SOAK_WIDE, 3, &found, err));
    return expect_version(self, found, err);
}

static int keep(soak_client *client, nnt_error *err)
{
    static int (*const actions[])(soak_client *, keeper *, nnt_error *) = {
        replace, restore, discard, export, infer,
    };
    keeper *self = keeper_of(client);
    unsigned choice = soak_random_below(&client->random, sizeof actions / sizeof *actions);
    NNT_TRY((self->acknowledged == ABSENT ? add : actions[choice])(client, self, err));
    self->acknowledged = self->attempted;
    return 0;
}

static int check_kept(soak_client *client, nnt_error *err)
{
    keeper *self = keeper_of(client);
    unsigned found = ABSENT;
    int rc = nnt_model_show(client->nnt, self->model, NULL, err);
    if (rc != -ENOENT)
        NNT_TRY(rc < 0 ? rc : soak_known_read(client, self->model, SOAK_WIDE, &found, err));
    NNT_TRY(expect_version(self, found, err));
    self->acknowledged = found;
    self->attempted = found;
    return 0;
}

static int leave(soak_client *client, nnt_error *err)
{
    keeper *self = keeper_of(client);
    return self->acknowledged == ABSENT ? 0 : discard(client, self, err);
}

const soak_role soak_keeper = {"keeper", 3000, sizeof(keeper), keep, check_kept, leave};

/* The owner of the model that others ask while it changes. */

static int replace_shared(soak_client *client, nnt_error *err)
{
    unsigned version = ++client->crowd->attempted_version;
    NNT_TRY(soak_known_replace(client, SOAK_CHANGING, SOAK_NARROW, version, err));
    client->crowd->acknowledged_version = version;
    soak_count(client, SOAK_WEIGHTS, 1);
    return 0;
}

static int check_shared(soak_client *client, nnt_error *err)
{
    soak_crowd *crowd = client->crowd;
    unsigned found;
    NNT_TRY(soak_known_read(client, SOAK_CHANGING, SOAK_NARROW, &found, err));
    if (found < crowd->acknowledged_version || found > crowd->attempted_version)
        return soak_wrong(err, "found version %u, expected %u to %u", found,
                          crowd->acknowledged_version, crowd->attempted_version);
    crowd->acknowledged_version = found;
    return 0;
}

const soak_role soak_replacer = {"replacer", 1000, .turn = replace_shared, .check = check_shared};

void soak_prepare_models(soak_crowd *crowd)
{
    soak_client client = {.crowd = crowd, .nnt = crowd->nnt};
    nnt_error err;
    soak_known_describe(crowd->daemon);
    assert_ok(soak_known_add(&client, SOAK_FIXED, SOAK_WIDE, 1, &err), err);
    assert_ok(soak_known_add(&client, SOAK_CHANGING, SOAK_NARROW, 1, &err), err);
    crowd->acknowledged_version = 1;
    crowd->attempted_version = 1;
}
