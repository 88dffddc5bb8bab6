/* The requests of a recording that nntctl never sends. It is built against the recorded release. */
#include <inttypes.h>
#include <nnt/nnt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static nnt_error err;

static void check(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "%s\n", err.message);
        exit(1);
    }
}

static void read_checkpoint(nnt_client *client, const char *model, uint64_t id)
{
    char option[64];
    snprintf(option, sizeof option, "checkpoint=%" PRIu64, id);
    nnt_variable_list *variables = NULL;
    check(nnt_list_variables(client, model, NNT_OPTIONS(option), &variables, &err));
    for (size_t i = 0; i < variables->count; i++) {
        nnt_tensor values = {0};
        const char *name = variables->items[i]->name;
        check(nnt_variable_read(client, model, name, NNT_OPTIONS(option), &values, &err));
        nnt_tensor_clear(&values);
    }
    nnt_free(variables);
}

static void read_every_checkpoint(nnt_client *client)
{
    nnt_model_list *models = NULL;
    check(nnt_list_models(client, &models, &err));
    for (size_t i = 0; i < models->count; i++) {
        const char *model = models->items[i]->name;
        nnt_checkpoint_list *checkpoints = NULL;
        check(nnt_list_checkpoints(client, model, &checkpoints, &err));
        for (size_t k = 0; k < checkpoints->count; k++)
            read_checkpoint(client, model, checkpoints->items[k]->id);
        nnt_free(checkpoints);
    }
    nnt_free(models);
}

static void take_a_step(nnt_trainer *trainer)
{
    const nnt_tensor input = {(const float[]){0.5F, -1}, NNT_FLOAT32, 1, {2, {1, 2}}};
    const nnt_tensor label = {(const float[]){0, 1, 0}, NNT_FLOAT32, 1, {2, {1, 3}}};
    const nnt_trainer_batch batch = {&input, 1, &label, 1, NULL};
    nnt_tensor result = {0};
    check(nnt_trainer_forward(trainer, &batch, NULL, &result, 1, NULL, &err));
    nnt_tensor_clear(&result);
    check(nnt_trainer_backward(trainer, NULL, 0, NULL, &err));
    check(nnt_trainer_gradient(trainer, "side:weight", &result, &err));
    nnt_tensor_clear(&result);
    check(nnt_trainer_update(trainer, NNT_SCHEDULED_RATE, &err));
    check(nnt_trainer_reset(trainer, &err));
}

static void write_weights(nnt_client *client, const char *model)
{
    const char *name = "side:bias";
    nnt_trainer *trainer = NULL;
    nnt_tensor bias = {0};
    check(nnt_trainer_open(client, model, NNT_OPTIONS("seed=1"), &trainer, &err));
    take_a_step(trainer);
    check(nnt_trainer_read(trainer, name, &bias, &err));
    check(nnt_trainer_write(trainer, name, &bias, &err));
    check(nnt_trainer_commit(trainer, NULL, NULL, &err));
    nnt_trainer_close(trainer);

    check(nnt_variables_write(client, model, &name, &bias, 1, NULL, NULL, &err));
    nnt_tensor_clear(&bias);
}

int main(int argc, char **argv)
{
    nnt_client *client = NULL;
    check(nnt_connect(NULL, &client, &err));
    if (argc == 3 && strcmp(argv[1], "write") == 0)
        write_weights(client, argv[2]);
    else
        read_every_checkpoint(client);
    nnt_disconnect(client);
    return 0;
}
