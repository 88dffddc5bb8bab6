/* A client's connection. Handlers reach it through their call. */
#pragma once

#include "daemon/call.h"

/* Takes over a new client's socket. */
void nnt_connection_accept(nnt_service *service, int fd);

size_t nnt_connection_count(const nnt_service *service, uid_t user);

/* Tells every client that the daemon is stopping. */
void nnt_connection_close_all(nnt_service *service);

/* Adds to the nnt_right flags that the client has. */
void nnt_connection_grant(nnt_connection *connection, unsigned rights);

/* Once the client has gone, these send nothing. */
int nnt_connection_send(nnt_connection *connection, const Nnt__Pb__Reply *reply, nnt_error *err);
void nnt_connection_send_error(nnt_connection *connection, uint64_t id, const nnt_error *failure);

bool nnt_connection_has_ended(const nnt_connection *connection);
bool nnt_connection_is_congested(const nnt_connection *connection);

/* The list that is woken when the connection is no longer congested. */
nnt_call_list *nnt_connection_drain_list(nnt_connection *connection);

void nnt_connection_remove_call(nnt_connection *connection, nnt_call *call);
