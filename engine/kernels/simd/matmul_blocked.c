/* The general matrix product, blocked for the caches.
 *
 * A task takes a share of the rows and a part of the columns. It packs one block of b at a time,
 * which stays in the second-level cache, and passes all its rows over it. Those are copied a group
 * at a time, and each strip of a group stays in the first-level cache while it crosses the block.
 * What will be packed or copied next is fetched during the tiles, so memory and arithmetic
 * overlap. Scratch is one block and one group a thread, whatever the product's size.
 *
 * For a receiver, a strip goes to a small buffer and is handed over from there. */
#include "engine/kernels/simd/conv_axis.h"
#include "engine/kernels/simd/matmul.h"
#include "engine/kernels/simd/matmul_strip.h"
#include "engine/kernels/simd/span.h"

enum {
    /* Half of a 512 KiB cache. */
    BLOCK_FLOATS = 64 * 1024,
    MAX_BLOCK_COLUMNS = 1024,
    /* Whole strips, and whole cache lines of a transposed a. */
    GROUP_ROWS = 48,
    /* With so few rows, reading b takes a good part of the time. Its blocks are then smaller, so
     * that the next has room in the cache too. */
    FEW_ROWS = 128,
    STREAMED_FLOATS = 32 * 1024,
    STREAMED_COLUMNS = 320,
    /* With fewer rows than this, packing b again costs more than balance gains. */
    SHARE_ROWS = 256,
    TASKS_PER_THREAD = 4,
    /* Handing over fewer vector multiply-adds than this takes longer than doing them. */
    MIN_TASK_WORK = 16 * 1024,
};

enum {
    AHEAD_A,
    AHEAD_B,
    AHEAD_RECEIVER,
};

typedef struct {
    const nnt_product *product;
    size_t shares, column_parts, block_depth;
    bool streamed;
    char *scratch;
    size_t scratch_step;
} blocked_plan;

/* A task's place in the product, and its scratch. */
typedef struct {
    const nnt_product *product;
    nnt_range rows, columns, depth, next_depth;
    float *group, *handed;
    nnt_strip strip;
} blocked_task;

static size_t group_floats(const nnt_matmul *shape)
{
    return nnt_min(nnt_round_up(shape->m, NNT_STRIP_ROWS), GROUP_ROWS) * NNT_STRIP_STRIDE;
}

static size_t widest_block(const nnt_matmul *shape)
{
    return nnt_min(nnt_round_up(shape->n, NNT_STRIP_TILE_COLUMNS), MAX_BLOCK_COLUMNS);
}

static size_t handed_floats(const nnt_matmul *shape)
{
    return NNT_STRIP_ROWS * widest_block(shape);
}

size_t NNT_ISA_SYMBOL(nnt_blocked_scratch)(const nnt_matmul *shape)
{
    size_t columns = widest_block(shape);
    size_t block = nnt_min(nnt_min(shape->k, NNT_STRIP_DEPTH) * columns, BLOCK_FLOATS) + columns;
    return (group_floats(shape) + handed_floats(shape) + block) * sizeof(float);
}

/* `down` by `across` elements of an operand, to be fetched in the course of so many tiles. */
static nnt_strip_lookahead look_ahead(const float *start, size_t down, size_t across, size_t stride,
                                      bool transposed, size_t tiles)
{
    nnt_lookahead what = {
        .start = start,
        .rows = transposed ? across : down,
        .row_floats = transposed ? down : across,
        .row_step = stride,
    };
    return (nnt_strip_lookahead){what, nnt_div_up(nnt_lookahead_lines(&what), nnt_max(tiles, 1))};
}

static size_t count_tiles(const blocked_task *task, size_t rows)
{
    return nnt_div_up(rows, NNT_STRIP_ROWS) * nnt_strip_tiles(task->columns.count);
}

static void look_ahead_to_group(blocked_task *task, nnt_range present)
{
    const nnt_product *p = task->product;
    bool last = nnt_range_end(present) == nnt_range_end(task->rows);
    nnt_range depth = last ? task->next_depth : task->depth;
    nnt_range rows = nnt_range_block(last ? task->rows.first : nnt_range_end(present), GROUP_ROWS,
                                     nnt_range_end(task->rows));
    task->strip.ahead[AHEAD_A].lines = 0;
    if (depth.count > 0)
        task->strip.ahead[AHEAD_A] =
            look_ahead(nnt_product_a(p, rows.first, depth.first), rows.count, depth.count,
                       p->shape.a_stride, p->shape.transpose_a, count_tiles(task, present.count));
}

static void look_ahead_to_block(blocked_task *task)
{
    const nnt_product *p = task->product;
    nnt_range depth = task->next_depth;
    task->strip.ahead[AHEAD_B].lines = 0;
    if (depth.count > 0)
        task->strip.ahead[AHEAD_B] = look_ahead(
            nnt_product_b(p, depth.first, task->columns.first), depth.count, task->columns.count,
            p->shape.b_stride, p->shape.transpose_b, count_tiles(task, task->rows.count));
}

static void copy_rows(const float *a, size_t stride, size_t rows, size_t depth, float *to)
{
    for (size_t row = 0; row < rows; row++, a += stride, to += NNT_STRIP_STRIDE)
        VEC_FOR_EACH(at, lanes, depth, vec_store(to + at, vec_load_upto(a + at, lanes)));
}

static void copy_group(const blocked_task *task, nnt_range rows)
{
    const nnt_product *p = task->product;
    const float *a = nnt_product_a(p, rows.first, task->depth.first);
    size_t depth = task->depth.count;
    size_t stride = p->shape.a_stride;
    if (p->shape.transpose_a)
        NNT_ISA_SYMBOL(nnt_transpose)(depth, rows.count, a, stride, task->group, NNT_STRIP_STRIDE);
    else
        copy_rows(a, stride, rows.count, depth, task->group);
}

/* `at` is the strip's offset in c. */
static void store_strip(blocked_task *task, size_t at)
{
    const nnt_product *p = task->product;
    const float *addend = task->depth.first > 0 ? p->c : p->extras.addend;
    bool last = task->next_depth.count == 0;
    nnt_strip *strip = &task->strip;
    strip->extras = (nnt_matmul_extras){
        .addend = addend ? addend + at : NULL,
        .bias = last && p->extras.bias ? p->extras.bias + task->columns.first : NULL,
    };
    strip->relu = last && p->shape.relu;
    strip->n_ahead = AHEAD_RECEIVER;
    strip->c = p->c + at;
    strip->c_stride = p->shape.c_stride;
    NNT_ISA_SYMBOL(nnt_strip_multiply)(strip);
}

static void hand_over_strip(blocked_task *task, size_t at)
{
    const nnt_matmul_receiver *receiver = task->product->receiver;
    size_t stride = task->product->shape.c_stride;
    nnt_strip *strip = &task->strip;
    /* Whole rows of c make one run. */
    size_t runs = task->columns.count == stride ? 1 : strip->rows;
    size_t length = task->columns.count * strip->rows / runs;
    for (size_t i = 0; i < NNT_MAX_RECEIVER_ARRAYS && receiver->arrays[i]; i++)
        strip->ahead[AHEAD_RECEIVER + i] = look_ahead(
            receiver->arrays[i] + at, runs, length, stride, false, count_tiles(task, strip->rows));
    strip->n_ahead = NNT_STRIP_LOOKAHEADS;
    strip->c = task->handed;
    strip->c_stride = task->columns.count;
    NNT_ISA_SYMBOL(nnt_strip_multiply)(strip);
    for (size_t run = 0; run < runs; run++)
        receiver->take(receiver->context, at + run * stride, length, task->handed + run * length);
}

static void multiply_group(blocked_task *task, nnt_range rows)
{
    const nnt_product *p = task->product;
    copy_group(task, rows);
    look_ahead_to_group(task, rows);
    for (size_t row = 0; row < rows.count; row += NNT_STRIP_ROWS) {
        task->strip.rows = nnt_min(rows.count - row, NNT_STRIP_ROWS);
        task->strip.a = task->group + row * NNT_STRIP_STRIDE;
        size_t at = (rows.first + row) * p->shape.c_stride + task->columns.first;
        (p->receiver ? hand_over_strip : store_strip)(task, at);
    }
}

static void pack_block(blocked_task *task, float *block)
{
    const nnt_product *p = task->product;
    size_t depth = task->depth.count;
    size_t row_step = p->shape.transpose_b ? 1 : p->shape.b_stride;
    size_t column_step = p->shape.transpose_b ? p->shape.b_stride : 1;
    const float *b = nnt_product_b(p, task->depth.first, task->columns.first);
    task->strip.depth = depth;
    task->strip.b =
        (nnt_panels){block, task->columns.count, NNT_PANEL_WIDTH, (depth + 1) * NNT_PANEL_WIDTH};
    NNT_ISA_SYMBOL(nnt_panels_pack)(&task->strip.b, 0, depth, b, row_step, column_step);
}

static void point_at_block(blocked_task *task)
{
    const nnt_product *p = task->product;
    size_t at = task->columns.first * p->shape.k + task->depth.first * NNT_PANEL_WIDTH;
    task->strip.depth = task->depth.count;
    task->strip.b = (nnt_panels){(float *)p->b + at, task->columns.count, NNT_PANEL_WIDTH,
                                 p->shape.k * NNT_PANEL_WIDTH};
}

static void run_task(void *context, size_t index, size_t thread)
{
    const blocked_plan *plan = context;
    const nnt_matmul *shape = &plan->product->shape;
    blocked_task task = {
        .product = plan->product,
        .rows = nnt_range_part(shape->m, NNT_STRIP_ROWS, index / plan->column_parts, plan->shares),
        .columns = nnt_range_part(shape->n, NNT_STRIP_TILE_COLUMNS, index % plan->column_parts,
                                  plan->column_parts),
        .next_depth = nnt_range_block(0, plan->block_depth, shape->k),
        .group = (float *)(plan->scratch + thread * plan->scratch_step),
    };
    task.handed = task.group + group_floats(shape);
    size_t end = nnt_range_end(task.rows);
    while (task.next_depth.count > 0) {
        task.depth = task.next_depth;
        task.next_depth = nnt_range_block(nnt_range_end(task.depth), plan->block_depth, shape->k);
        if (shape->b_in_panels)
            point_at_block(&task);
        else
            pack_block(&task, task.handed + handed_floats(shape));
        if (plan->streamed)
            look_ahead_to_block(&task);
        for (size_t row = task.rows.first; row < end; row += GROUP_ROWS)
            multiply_group(&task, nnt_range_block(row, GROUP_ROWS, end));
    }
}

/* In whole cache lines, if there are several blocks. */
static size_t even_depth(size_t depth, size_t limit)
{
    size_t lines = nnt_even_block(nnt_div_up(depth, NNT_LINE_FLOATS), limit / NNT_LINE_FLOATS);
    return nnt_min(lines * NNT_LINE_FLOATS, depth);
}

static void choose_blocks(blocked_plan *plan)
{
    const nnt_matmul *shape = &plan->product->shape;
    plan->streamed = !shape->b_in_panels && shape->m <= FEW_ROWS && shape->k > NNT_STRIP_DEPTH;
    size_t depth = NNT_STRIP_DEPTH;
    if (plan->streamed && !shape->transpose_b)
        depth = nnt_min(STREAMED_FLOATS / nnt_min(shape->n, STREAMED_COLUMNS), depth);
    plan->block_depth = even_depth(shape->k, depth);

    size_t floats = plan->streamed ? STREAMED_FLOATS : BLOCK_FLOATS;
    size_t tiles = nnt_min(floats / plan->block_depth, MAX_BLOCK_COLUMNS) / NNT_STRIP_TILE_COLUMNS;
    plan->column_parts = nnt_div_up(nnt_strip_tiles(shape->n), tiles);
}

/* Each share of the rows packs b again, and each part of the columns copies a again. */
static void share_out(blocked_plan *plan, size_t threads)
{
    const nnt_matmul *shape = &plan->product->shape;
    uint64_t work = (uint64_t)shape->m * shape->k * nnt_div_up(shape->n, VEC_LANES);
    plan->shares = 1;
    if (threads == 1 || work < (uint64_t)MIN_TASK_WORK * threads)
        return;

    size_t tiles = nnt_strip_tiles(shape->n);
    /* With nothing to pack, a thread had better keep the same rows from one layer to the next. */
    size_t rounds = shape->m / ((shape->b_in_panels ? GROUP_ROWS : SHARE_ROWS) * threads);
    if (rounds > 0)
        plan->shares = threads * nnt_min(nnt_div_up(TASKS_PER_THREAD, plan->column_parts), rounds);
    else if (plan->column_parts % threads != 0 && shape->m * plan->column_parts >= shape->n)
        plan->shares = nnt_min(threads, nnt_div_up(shape->m, NNT_STRIP_ROWS));
    else
        plan->column_parts = nnt_min(nnt_round_up(plan->column_parts, threads), tiles);
}

void NNT_ISA_SYMBOL(nnt_multiply_blocked)(const nnt_workers *workers, const nnt_product *p)
{
    blocked_plan plan = {
        .product = p,
        .scratch = workers->scratch,
        .scratch_step = NNT_ISA_SYMBOL(nnt_blocked_scratch)(&p->shape),
    };
    choose_blocks(&plan);
    share_out(&plan, nnt_pool_threads(workers->pool));
    nnt_pool_run(workers->pool, plan.shares * plan.column_parts, run_task, &plan);
}
