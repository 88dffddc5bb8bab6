/* Models that every user may copy. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_PUBLISH_H
#define NNT_PUBLISH_H

#include <nnt/model.h>

NNT_BEGIN_C

/* Publishes the model as it is now; later changes to it are not published. `published_name` may be
 * NULL for the model's own. This and the next fail with -EPERM unless the caller is root or the
 * daemon's own user. */
int nnt_model_publish(nnt_client *client, const char *name, const char *published_name,
                      nnt_model_info **published, nnt_error *err);

/* Its copies stay whole. */
int nnt_model_unpublish(nnt_client *client, const char *published_name, nnt_error *err);

int nnt_list_published_models(nnt_client *client, nnt_model_list **models, nnt_error *err);

/* Makes a model of the caller's own. Its weights take no disk space or quota until they change. */
int nnt_model_copy_published(nnt_client *client, const char *published_name, const char *name,
                             nnt_model_info **model, nnt_error *err);

NNT_END_C

#endif
