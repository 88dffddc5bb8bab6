/* Makes the Train message from a caller's options, for whichever request carries it. */
#pragma once

#include "client/lib/link.h"
#include "client/lib/options.h"

/* Files that the options name have been sent on `link`, as temporary datasets. */
typedef int nnt_train_sender(void *context, nnt_link *link, Nnt__Pb__Train *body, nnt_error *err);

typedef struct {
    const nnt_option *more_options; /* Besides those of nnt_train(). May be NULL. */
    bool background;                /* Unless an option says otherwise. */
    nnt_train_sender *send;
    void *context;
} nnt_train_request;

int nnt_train_send(nnt_client *client, const char *model, nnt_options options,
                   const nnt_train_request *request, nnt_error *err);

/* The same for the Eval message. */
typedef struct {
    const nnt_option *more_options;
    int (*send)(void *context, nnt_link *link, Nnt__Pb__Eval *body, nnt_error *err);
    void *context;
} nnt_eval_request;

int nnt_eval_send(nnt_client *client, const char *model, nnt_options options,
                  const nnt_eval_request *request, nnt_error *err);
