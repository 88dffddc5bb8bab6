/* What the rest of the daemon tells the open trainers. Their requests are in requests.h. */
#pragma once

#include "daemon/service.h"

/* Ends the trainers of a model that has been removed, so that none holds on to its bytes. */
void nnt_trainers_forget(nnt_service *service, uid_t user, const char *model);
