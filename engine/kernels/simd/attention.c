/* The products of attention, on the register tiles of tile.h.
 *
 * The right operand is always a head, packed a chunk at a time; the left one and the result are
 * used where they lie. A head's rows are short and far apart, which defeats the processor's own
 * prefetcher, so each tile fetches the rows of the next, and a share of what the next product
 * packs. Each tile of rows covers only the keys that it sees, so a causal mask halves the work. */
#include "engine/kernels/simd/groups.h"
#include "engine/kernels/simd/softmax.h"
#include "engine/kernels/simd/tile.h"

enum {
    /* A packed chunk takes at most 128 KiB of the second-level cache, beside the scores. */
    CHUNK_DEPTH = 256,
    CHUNK_COLUMNS = 128,
};

_Static_assert((int)NNT_ATTENTION_MAX_ROWS <= (int)CHUNK_DEPTH, "a sum over rows is one chunk");

typedef enum {
    KEYS_ARE_COLUMNS,
    KEYS_ARE_DEPTH,
    KEYS_ARE_ROWS,
} key_axis;

typedef struct {
    float *data;
    size_t row_step, column_step;
} operand;

/* c[rows, columns] = a[rows, depth] b[depth, columns] */
typedef struct {
    const nnt_attention_product *given;
    key_axis keys;
    size_t rows, columns, depth;
    operand a, b, c;
    bool accumulate;
} product;

/* A part of b. */
typedef struct {
    size_t first_column, end_column;
    size_t first_depth, end_depth;
} chunk;

static float *element(const operand *matrix, size_t row, size_t column)
{
    return matrix->data + row * matrix->row_step + column * matrix->column_step;
}

/* The part of a chunk that matters to rows `first` to `last`. It may be empty. */
static chunk seen_part(const product *p, chunk part, size_t first, size_t last)
{
    const nnt_scores *shape = &p->given->shape;
    if (p->keys == KEYS_ARE_COLUMNS)
        part.end_column =
            nnt_min(part.end_column, nnt_round_up(nnt_scores_seen(shape, last), NNT_PANEL_WIDTH));
    else if (p->keys == KEYS_ARE_DEPTH)
        part.end_depth = nnt_min(part.end_depth, nnt_scores_seen(shape, last));
    else if (first >= shape->first_seen) /* A key that no row sees must still get its zeros. */
        part.first_depth = nnt_min(first + 1 - shape->first_seen, part.end_depth - 1);
    return part;
}

static void fetch_rows(const product *p, const chunk *part, size_t first, size_t count)
{
    for (size_t row = first; row < nnt_min(first + count, p->rows); row++) {
        for (size_t at = part->first_depth; at < part->end_depth; at += NNT_LINE_FLOATS)
            __builtin_prefetch(element(&p->a, row, at));
    }
}

static void multiply_chunk(const product *p, chunk whole, nnt_lookahead *ahead, size_t lines_ahead)
{
    size_t depth = whole.end_depth - whole.first_depth;
    nnt_panels panels =
        nnt_panels_at(p->given->scratch, depth, whole.end_column - whole.first_column);
    const float *b = element(&p->b, whole.first_depth, whole.first_column);
    NNT_ISA_SYMBOL(nnt_panels_pack)(&panels, 0, depth, b, p->b.row_step, p->b.column_step);

    nnt_tile_sum sum = {
        .b = &panels,
        .loops = {{.count = 1}, {.count = 1}, {.a_step = p->a.column_step, .b_step = 1}},
        .accumulate = p->accumulate || whole.first_depth > 0,
        .ahead = ahead,
        .lines_ahead = lines_ahead,
    };
    size_t max_rows = nnt_tile_max_rows(panels.columns);
    nnt_tile_rows tile;
    for (size_t row = 0; row < p->rows; row += tile.count) {
        tile.count = nnt_tile_next_rows(p->rows - row, max_rows);
        chunk part = seen_part(p, whole, row, row + tile.count - 1);
        if (part.end_column <= part.first_column || part.end_depth <= part.first_depth)
            continue;
        if (p->keys == KEYS_ARE_COLUMNS)
            fetch_rows(p, &part, row + tile.count, max_rows);
        for (size_t i = 0; i < tile.count; i++) {
            tile.a[i] = element(&p->a, row + i, part.first_depth);
            tile.c[i] = element(&p->c, row + i, part.first_column);
        }
        panels.columns = part.end_column - part.first_column;
        sum.b_first_row = part.first_depth - whole.first_depth;
        sum.loops[2].count = part.end_depth - part.first_depth;
        NNT_ISA_SYMBOL(nnt_tile_multiply)(&sum, &tile);
    }
}

static void multiply(const product *p)
{
    const nnt_head *next = &p->given->next;
    nnt_lookahead ahead = {
        .start = next->data,
        .rows = nnt_min(next->rows, CHUNK_DEPTH),
        .row_floats = next->width,
        .row_step = next->stride,
    };
    size_t tiles = nnt_div_up(p->rows, NNT_TILE_ROWS) * nnt_div_up(p->columns, NNT_PANEL_WIDTH);
    size_t lines_ahead = nnt_div_up(nnt_lookahead_lines(&ahead), tiles);
    for (size_t column = 0; column < p->columns; column += CHUNK_COLUMNS) {
        for (size_t depth = 0; depth < p->depth; depth += CHUNK_DEPTH) {
            chunk part = {column, nnt_min(column + CHUNK_COLUMNS, p->columns), depth,
                          nnt_min(depth + CHUNK_DEPTH, p->depth)};
            multiply_chunk(p, part, ahead.rows ? &ahead : NULL, lines_ahead);
        }
    }
}

static size_t chunk_bytes(size_t depth, size_t columns)
{
    return nnt_panels_bytes(nnt_min(depth, CHUNK_DEPTH), nnt_min(columns, CHUNK_COLUMNS));
}

static size_t scratch(size_t rows, size_t keys, size_t width)
{
    return nnt_max(chunk_bytes(width, keys), chunk_bytes(nnt_max(rows, keys), width));
}

static void compare(const nnt_attention_product *p)
{
    multiply(&(product){
        .given = p,
        .keys = KEYS_ARE_COLUMNS,
        .rows = p->shape.rows,
        .columns = p->shape.keys,
        .depth = p->by_key.width,
        .a = {p->by_query.data, p->by_query.stride, 1},
        .b = {p->by_key.data, 1, p->by_key.stride},
        .c = {p->matrix, p->shape.stride, 1},
    });
}

static void gather(const nnt_attention_product *p)
{
    multiply(&(product){
        .given = p,
        .keys = KEYS_ARE_DEPTH,
        .rows = p->shape.rows,
        .columns = p->by_key.width,
        .depth = p->shape.keys,
        .a = {p->matrix, p->shape.stride, 1},
        .b = {p->by_key.data, p->by_key.stride, 1},
        .c = {p->by_query.data, p->by_query.stride, 1},
    });
}

static void scatter(const nnt_attention_product *p, bool accumulate)
{
    multiply(&(product){
        .given = p,
        .keys = KEYS_ARE_ROWS,
        .rows = p->shape.keys,
        .columns = p->by_key.width,
        .depth = p->shape.rows,
        .a = {p->matrix, 1, p->shape.stride},
        .b = {p->by_query.data, p->by_query.stride, 1},
        .c = {p->by_key.data, p->by_key.stride, 1},
        .accumulate = accumulate,
    });
}

const nnt_attention_kernels NNT_ISA_SYMBOL(nnt_attention) = {
    .scratch = scratch,
    .compare = compare,
    .gather = gather,
    .scatter = scatter,
    .weigh = NNT_ISA_SYMBOL(nnt_weigh),
    .weigh_grad = NNT_ISA_SYMBOL(nnt_weigh_grad),
};
