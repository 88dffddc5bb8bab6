/* The queue of runs and short jobs, which starts each when the schedule says so. */
#pragma once

#include "daemon/schedule.h"
#include "daemon/service.h"

/* A place in the queue, embedded in its owner. Neither function may change the queue. */
typedef struct {
    nnt_work work;
    void *owner;
    void (*start)(void *owner);
    void (*held)(void *owner); /* Its verdict may have changed. May be NULL. */
} nnt_ticket;

/* Fails with -EBUSY if the user has too much work of this kind. */
int nnt_queue_check_room(const nnt_service *service, nnt_work_kind kind, uid_t user,
                         nnt_error *err);

void nnt_queue_add(nnt_service *service, nnt_ticket *ticket);

/* Does nothing for a ticket that is not in the queue. */
void nnt_queue_remove(nnt_service *service, nnt_ticket *ticket);

/* Starts what may start. Call it after changing the queue, or the state of work in it. */
void nnt_queue_advance(nnt_service *service);
