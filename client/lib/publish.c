/* The public functions on published models. */
#include "client/lib/client.h"
#include "client/lib/models.h"

int nnt_model_publish(nnt_client *client, const char *name, const char *published_name,
                      nnt_model_info **published, nnt_error *err)
{
    Nnt__Pb__ModelPublish body = NNT__PB__MODEL_PUBLISH__INIT;
    body.model = (char *)name;
    body.name = (char *)published_name;
    return nnt_client_call(client, NNT_REQUEST(MODEL_PUBLISH, model_publish, &body),
                           &nnt_model_result, published, err);
}

int nnt_model_unpublish(nnt_client *client, const char *published_name, nnt_error *err)
{
    return nnt_client_call(
        client, NNT_REQUEST(MODEL_UNPUBLISH, model_unpublish, NNT_BODY_NAME(published_name)), NULL,
        NULL, err);
}

int nnt_list_published_models(nnt_client *client, nnt_model_list **models, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(PUBLISHED_LIST, published_list, NNT_BODY_EMPTY),
                           &nnt_model_list_result, models, err);
}

int nnt_model_copy_published(nnt_client *client, const char *published_name, const char *name,
                             nnt_model_info **model, nnt_error *err)
{
    Nnt__Pb__ModelCopy body = NNT__PB__MODEL_COPY__INIT;
    body.from = (char *)published_name;
    body.to = (char *)name;
    NNT_PB_SET(&body, published, true);
    return nnt_client_call(client, NNT_REQUEST(MODEL_COPY, model_copy, &body), &nnt_model_result,
                           model, err);
}
