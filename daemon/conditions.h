/* Whether the device can spare the effort of background work: power, heat, memory and CPU load. */
#pragma once

#include "base/error.h"
#include "daemon/service.h"

/* Everything here belongs to the loop thread. */
typedef struct nnt_conditions nnt_conditions;

/* Sets `service->conditions`. Nothing is read until someone watches. */
int nnt_conditions_start(nnt_service *service, nnt_error *err);
/* Once the loop's handles are closed. Watching never keeps the loop alive. Accepts NULL. */
void nnt_conditions_free(nnt_conditions *conditions);

/*
 * Reads the device at intervals, and calls `changed` from the loop after the first reading and
 * whenever the obstacle changes. There is one watcher; watching again while watching does nothing.
 * Watch only while background work exists, so that an idle daemon never wakes.
 */
void nnt_conditions_watch(nnt_conditions *conditions, void (*changed)(void *context),
                          void *context);
void nnt_conditions_unwatch(nnt_conditions *conditions);

/*
 * NULL if background work may run. Otherwise why not, as a static string such as "on battery".
 * From nnt_conditions_watch() until the first reading there is always an obstacle.
 */
const char *nnt_conditions_obstacle(const nnt_conditions *conditions);
