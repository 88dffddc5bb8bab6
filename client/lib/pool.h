/* A client's idle connections. It takes no lock, so any thread may use it, and so may the child of
 * a fork whatever its parent's threads were doing. Zero-initialise it. */
#pragma once

#include <stdatomic.h>

#include "client/lib/link.h"

enum {
    NNT_MAX_IDLE_LINKS = 8
};

typedef struct nnt_idle_link nnt_idle_link;

typedef struct {
    nnt_idle_link *_Atomic slots[NNT_MAX_IDLE_LINKS];
} nnt_link_pool;

/* Moves a link that this process opened into `link`, which is closed, if there is one. */
bool nnt_link_pool_take(nnt_link_pool *pool, nnt_link *link);

/* Moves the link into the pool, or closes it if there is no room. */
void nnt_link_pool_put(nnt_link_pool *pool, nnt_link *link);

void nnt_link_pool_clear(nnt_link_pool *pool);
