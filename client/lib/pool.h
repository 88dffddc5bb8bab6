/* A client's idle connections. It takes no lock, so any thread may use it, and so may the child of
 * a fork whatever its parent's threads were doing. Zero-initialise it. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    NNT_MAX_IDLE_CONNECTIONS = 8
};

typedef struct {
    /* 0, or a descriptor and the id of the process that it belongs to. */
    _Atomic uint64_t slots[NNT_MAX_IDLE_CONNECTIONS];
} nnt_idle_pool;

/* A connection that this process made, or -1. */
int nnt_idle_pool_take(nnt_idle_pool *pool);

/* Keeps the connection, or closes it if there is no room. */
void nnt_idle_pool_put(nnt_idle_pool *pool, int fd);

void nnt_idle_pool_clear(nnt_idle_pool *pool);
