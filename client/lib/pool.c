/* Idle connections in atomic slots. */
#include "client/lib/pool.h"

#include <unistd.h>

struct nnt_idle_link {
    nnt_link link;
    pid_t process;
};

bool nnt_link_pool_take(nnt_link_pool *pool, nnt_link *link)
{
    for (size_t i = 0; i < NNT_MAX_IDLE_LINKS; i++) {
        NNT_AUTO_FREE nnt_idle_link *idle = atomic_exchange(&pool->slots[i], NULL);
        if (!idle)
            continue;
        if (idle->process == getpid()) {
            *link = idle->link;
            return true;
        }
        /* Inherited: its replies could go to either process. */
        nnt_link_close(&idle->link);
    }
    return false;
}

static bool occupy_slot(nnt_link_pool *pool, nnt_idle_link *idle)
{
    for (size_t i = 0; i < NNT_MAX_IDLE_LINKS; i++) {
        nnt_idle_link *vacant = NULL;
        if (atomic_compare_exchange_strong(&pool->slots[i], &vacant, idle))
            return true;
    }
    return false;
}

void nnt_link_pool_put(nnt_link_pool *pool, nnt_link *link)
{
    nnt_idle_link *idle = nnt_malloc(sizeof *idle);
    if (idle)
        *idle = (nnt_idle_link){*link, getpid()};
    if (idle && occupy_slot(pool, idle)) {
        *link = (nnt_link){.fd = -1};
        return;
    }
    free(idle);
    nnt_link_close(link);
}

void nnt_link_pool_clear(nnt_link_pool *pool)
{
    for (nnt_link link; nnt_link_pool_take(pool, &link);)
        nnt_link_close(&link);
}
