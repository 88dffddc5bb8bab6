/* Counts time and flash writes. */
#include "daemon/runner/ration.h"

#include "base/clock.h"
#include "daemon/runner/checkpoint.h"
#include "daemon/runner/frozen.h"
#include "daemon/runner/prefix_cache.h"

enum {
    /* The database writes everything to its log, and then to its file. */
    STORED_COPIES = 2,
    CHECKPOINT_INDEX_BYTES = 64 << 10,
    EPOCH_ROW_BYTES = 128,
};

nnt_swap_traffic nnt_task_swap_traffic(const nnt_task *task)
{
    const nnt_swap_traffic parts[] = {
        nnt_swap_totals(nnt_arena_swap(nnt_session_machine(task->session)->arena)),
        nnt_prefix_cache_traffic(task->train_cache),
        nnt_prefix_cache_traffic(task->valid_cache),
    };
    nnt_swap_traffic total = {0};
    for (size_t i = 0; i < NNT_COUNT(parts); i++) {
        total.read_bytes += parts[i].read_bytes;
        total.written_bytes += parts[i].written_bytes;
        total.stalled_seconds += parts[i].stalled_seconds;
    }
    return total;
}

void nnt_ration_start(nnt_ration *ration, const nnt_task *task)
{
    double now = nnt_clock_seconds();
    *ration = (nnt_ration){
        .task = task,
        .load_bytes = nnt_task_load_bytes(task),
        .step_bytes = task->fit->cost.written_bytes + (uint64_t)STORED_COPIES * EPOCH_ROW_BYTES,
        .checkpoint_bytes =
            STORED_COPIES * (nnt_task_changing_bytes(task) + CHECKPOINT_INDEX_BYTES),
        .started = now,
        .reported = now,
    };
}

uint64_t nnt_ration_written_bytes(const nnt_ration *ration)
{
    return ration->stored_bytes + nnt_task_swap_traffic(ration->task).written_bytes;
}

void nnt_ration_add_step(nnt_ration *ration, uint64_t written_before_bytes)
{
    uint64_t size_bytes = nnt_ration_written_bytes(ration) - written_before_bytes;
    if (size_bytes > ration->step_bytes)
        ration->step_bytes = size_bytes;
}

void nnt_ration_add_epoch(nnt_ration *ration)
{
    ration->stored_bytes += (uint64_t)STORED_COPIES * EPOCH_ROW_BYTES;
}

void nnt_ration_add_checkpoint(nnt_ration *ration)
{
    ration->stored_bytes += ration->checkpoint_bytes;
}

uint64_t nnt_ration_least_bytes(const nnt_ration *ration)
{
    return ration->load_bytes + ration->step_bytes + ration->checkpoint_bytes;
}

bool nnt_ration_run_allows(const nnt_ration *ration, uint64_t size_bytes)
{
    const Nnt__Pb__Job *job = ration->task->job;
    return !job->has_write_bytes_left ||
           nnt_ration_written_bytes(ration) + size_bytes <= job->write_bytes_left;
}

bool nnt_ration_day_allows(const nnt_ration *ration, uint64_t size_bytes)
{
    const Nnt__Pb__Job *job = ration->task->job;
    return !job->has_daily_bytes_left ||
           nnt_ration_written_bytes(ration) + size_bytes <= job->daily_bytes_left;
}

bool nnt_ration_is_time_up(const nnt_ration *ration)
{
    const Nnt__Pb__Job *job = ration->task->job;
    return job->has_seconds_left && nnt_clock_seconds() - ration->started >= job->seconds_left;
}

void nnt_ration_report(nnt_ration *ration, Nnt__Pb__Report *report)
{
    double now = nnt_clock_seconds();
    uint64_t written_bytes = nnt_ration_written_bytes(ration);
    NNT_PB_SET(report, seconds, now - ration->reported);
    NNT_PB_SET(report, written_bytes, written_bytes - ration->reported_bytes);
    ration->reported = now;
    ration->reported_bytes = written_bytes;
}
