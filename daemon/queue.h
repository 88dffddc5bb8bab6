/* The queue of runs and short jobs, which starts each when the schedule says so. */
#pragma once

#include "daemon/schedule.h"
#include "daemon/service.h"

/* A place in the queue, embedded in its owner. None of its functions may change the queue. */
typedef struct {
    nnt_work work;
    void *owner;
    void (*start)(void *owner);
    void (*held)(void *owner); /* Its verdict may have changed. May be NULL. */
    /* It must save its state and stop, and then call nnt_queue_put_back(). May be NULL. */
    void (*yield)(void *owner);
} nnt_ticket;

void nnt_queue_init(nnt_service *service);

/* Fails with -EBUSY if the user has too much work of this kind. */
int nnt_queue_check_room(const nnt_service *service, nnt_work_kind kind, uid_t user,
                         nnt_error *err);

void nnt_queue_add(nnt_service *service, nnt_ticket *ticket);

/* Does nothing for a ticket that is not in the queue. */
void nnt_queue_remove(nnt_service *service, nnt_ticket *ticket);

/* Has work that has stopped, for whatever reason, wait in its old place to be started again. */
void nnt_queue_put_back(nnt_ticket *ticket);

/* For a connection that has ended, whose runs go on without it. */
void nnt_queue_forget_client(nnt_service *service, const void *client);

/* Starts what may start. Call it after changing the queue, or the state of work in it. */
void nnt_queue_advance(nnt_service *service);
