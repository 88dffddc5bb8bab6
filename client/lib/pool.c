/* Idle connections in atomic slots. */
#include "client/lib/pool.h"

#include <unistd.h>

enum {
    PID_SHIFT = 32
};

int nnt_idle_pool_take(nnt_idle_pool *pool)
{
    for (size_t i = 0; i < NNT_MAX_IDLE_CONNECTIONS; i++) {
        uint64_t slot = atomic_exchange(&pool->slots[i], 0);
        if (slot == 0)
            continue;
        int fd = (int)(slot & UINT32_MAX);
        if ((pid_t)(slot >> PID_SHIFT) == getpid())
            return fd;
        /* Inherited: its replies could go to either process. */
        close(fd);
    }
    return -1;
}

void nnt_idle_pool_put(nnt_idle_pool *pool, int fd)
{
    uint64_t slot = (uint64_t)getpid() << PID_SHIFT | (uint32_t)fd;
    for (size_t i = 0; i < NNT_MAX_IDLE_CONNECTIONS; i++) {
        uint64_t vacant = 0;
        if (atomic_compare_exchange_strong(&pool->slots[i], &vacant, slot))
            return;
    }
    close(fd);
}

void nnt_idle_pool_clear(nnt_idle_pool *pool)
{
    for (int fd; (fd = nnt_idle_pool_take(pool)) >= 0;)
        close(fd);
}
