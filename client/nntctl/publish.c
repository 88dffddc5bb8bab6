/* The commands with which an administrator offers a model to every user. */
#include "client/nntctl/command.h"
#include "client/nntctl/json.h"
#include "client/nntctl/results.h"
#include "client/nntctl/text.h"

static int publish_model(const ctl_call *call, nnt_error *err)
{
    const char *name = call->n_arguments > 1 ? call->arguments[1] : NULL;
    NNT_AUTO(nnt_model_info) model = NULL;
    NNT_TRY(nnt_model_publish(call->client, call->arguments[0], name, &model, err));
    if (call->json)
        return ctl_json_print(CTL_JSON({"name", ctl_json_text(model->name)},
                                       {"parameters", ctl_json_whole(model->parameters)}),
                              err);
    ctl_say("published model %s as %s", call->arguments[0], model->name);
    return 0;
}

const ctl_command ctl_model_publish = {
    .group = "model",
    .name = "publish",
    .arguments = "MODEL [NAME]",
    .min_arguments = 1,
    .max_arguments = 2,
    .summary = "Let every user copy a model as it is now",
    .details = "Only root and the daemon's own user may. Others then use model copy --published.",
    .run = publish_model,
};

static int unpublish_model(const ctl_call *call, nnt_error *err)
{
    const char *name = call->arguments[0];
    NNT_TRY(nnt_model_unpublish(call->client, name, err));
    if (call->json)
        return ctl_json_print(CTL_JSON({"name", ctl_json_text(name)}), err);
    ctl_say("unpublished model %s", name);
    return 0;
}

const ctl_command ctl_model_unpublish = {
    .group = "model",
    .name = "unpublish",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Withdraw a published model; its copies stay whole",
    .run = unpublish_model,
};
