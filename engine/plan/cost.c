/* Estimates times in seconds. Only their ratios matter. */
#include "engine/plan/cost.h"

#include "engine/ops/gradient.h"

#define FLOPS_PER_THREAD 60e9
#define MEMORY_BYTES_PER_SECOND 12e9
#define SECONDS_PER_NODE 5e-6
#define FLASH_BYTES_PER_SECOND 500e6
#define SECONDS_PER_TRANSFER 100e-6
#define WEAR_FACTOR 3

/* A plan that leaves the flash alone is worth being this much slower. */
#define ANY_WRITE_FACTOR 1.25

double nnt_cost_of_node(const nnt_node *node, size_t threads)
{
    double moved_bytes = 0;
    for (size_t i = 0; i < node->n_inputs + node->n_outputs; i++) {
        const nnt_tensor *operand = nnt_node_operand(node, i);
        moved_bytes += operand ? (double)nnt_type_bytes(&operand->type) : 0;
    }
    double flops = node->op->flops ? node->op->flops(node) : 0;
    return SECONDS_PER_NODE + moved_bytes / MEMORY_BYTES_PER_SECOND +
           flops / (FLOPS_PER_THREAD * (double)threads);
}

double nnt_cost_of_read(size_t size_bytes)
{
    return SECONDS_PER_TRANSFER + (double)size_bytes / FLASH_BYTES_PER_SECOND;
}

double nnt_cost_of_write(size_t size_bytes)
{
    return WEAR_FACTOR * nnt_cost_of_read(size_bytes);
}

nnt_step_cost nnt_cost_of_step(const nnt_agenda *agenda, size_t parts, size_t threads)
{
    nnt_step_cost total = {.file_bytes = agenda->file_bytes};
    size_t last_of_part = agenda->n_runs;
    for (size_t run = 0; run < agenda->n_runs; run++) {
        const nnt_node *node = agenda->runs[run].node;
        total.seconds += nnt_cost_of_node(node, threads) * (double)(run > last_of_part ? 1 : parts);
        if (node->op == &nnt_op_end_if_partial)
            last_of_part = run;
    }
    total.cost = total.seconds;
    for (size_t i = 0; i < agenda->n_transfers; i++) {
        const nnt_transfer *t = &agenda->transfers[i];
        uint64_t times = t->before_run > last_of_part ? 1 : parts;
        double seconds = nnt_cost_of_read(t->size_bytes) * (double)times;
        total.seconds += seconds;
        total.cost += t->write ? WEAR_FACTOR * seconds : seconds;
        *(t->write ? &total.written_bytes : &total.read_bytes) += times * t->size_bytes;
    }
    if (total.written_bytes)
        total.cost *= ANY_WRITE_FACTOR;
    return total;
}
