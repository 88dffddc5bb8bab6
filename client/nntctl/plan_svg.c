/* Draws a plan as SVG. */
#include "client/nntctl/plan_svg.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "client/nntctl/json.h"
#include "client/nntctl/text.h"

/* In pixels. */
enum {
    WIDTH = 1200,
    HEIGHT = 700,
    LEFT = 90,
    RIGHT = WIDTH - 30,
    TOP = 70,
    BOTTOM = HEIGHT - 90,
    LINE_HEIGHT = 14,
    LETTER_WIDTH = 7,
    LEGEND_PITCH = 180,
};

enum {
    MAX_TICKS = 10,
    RESIDENT = 0, /* A style beside those of the blocks' kinds. */
};

typedef struct {
    const char *colour;
    const char *meaning;
} style;

static const style styles[] = {
    [RESIDENT] = {"#c9ced6", "resident variables"},
    [NNT_PLAN_BLOCK_ACTIVATION] = {"#7db8e8", "activation or gradient"},
    [NNT_PLAN_BLOCK_SCRATCH] = {"#f0e07a", "scratch"},
    [NNT_PLAN_BLOCK_VARIABLE] = {"#d9a0c4", "variable from swap"},
    [NNT_PLAN_BLOCK_RECOMPUTED] = {"#6cc9a8", "recomputed"},
    [NNT_PLAN_BLOCK_SWAPPED_IN] = {"#f0a05a", "activation from swap"},
};

typedef struct {
    FILE *file;
    double moments; /* The extents of the two axes. */
    double size_bytes;
} canvas;

static double x_of(const canvas *c, double moment)
{
    return LEFT + (RIGHT - LEFT) * moment / c->moments;
}

static double y_of(const canvas *c, double offset)
{
    return BOTTOM - (BOTTOM - TOP) * offset / c->size_bytes;
}

/* XML takes neither control characters nor broken UTF-8. A phrase has none of the first, and JSON
 * text none of the second. */
static void put_text(const canvas *c, ctl_phrase phrase)
{
    json_t *valid = ctl_json_text(phrase.text);
    for (const char *at = valid ? json_string_value(valid) : ""; *at; at++) {
        if (strchr("<>&\"'", *at))
            fprintf(c->file, "&#%d;", *at);
        else
            fputc(*at, c->file);
    }
    json_decref(valid);
}

static void draw_label(const canvas *c, double x, double y, const char *anchor, ctl_phrase phrase)
{
    fprintf(c->file, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">", x, y, anchor);
    put_text(c, phrase);
    fputs("</text>\n", c->file);
}

static void draw_block(const canvas *c, const nnt_plan_block_info *block, uint64_t base)
{
    const style *look = &styles[(size_t)block->kind < NNT_COUNT(styles) ? block->kind : RESIDENT];
    double offset = (double)(base + block->offset);
    double x = x_of(c, block->first);
    double y = y_of(c, offset + (double)block->size_bytes);
    double width = x_of(c, block->last + 1.0) - x;
    double height = y_of(c, offset) - y;
    fprintf(c->file,
            "<rect x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\" fill=\"%s\""
            " stroke=\"#445\" stroke-width=\"0.3\"><title>",
            x, y, width, height, look->colour);
    put_text(c, ctl_phrase_of("%.150s: %s, %s", block->layer, look->meaning,
                              ctl_size(block->size_bytes).text));
    fputs("</title></rect>\n", c->file);
    if (height >= LINE_HEIGHT && width >= LETTER_WIDTH * ((double)strlen(block->layer) + 1))
        draw_label(c, x + width / 2, y + height / 2 + 4, "middle",
                   ctl_phrase_of("%s", block->layer));
}

static uint64_t tick_pitch(double extent, unsigned factor)
{
    uint64_t pitch = 1;
    while ((double)pitch * MAX_TICKS < extent)
        pitch *= factor;
    return pitch;
}

static void draw_axes(const canvas *c)
{
    fprintf(c->file, "<path d=\"M%d %dV%dH%d\" fill=\"none\" stroke=\"#222\"/>\n", LEFT, TOP,
            BOTTOM, RIGHT);
    uint64_t pitch = tick_pitch(c->size_bytes, 2);
    for (uint64_t offset = 0; (double)offset <= c->size_bytes; offset += pitch) {
        double y = y_of(c, (double)offset);
        fprintf(c->file, "<path d=\"M%d %.1fh-5\" stroke=\"#222\"/>\n", LEFT, y);
        draw_label(c, LEFT - 8, y + 4, "end", ctl_size(offset));
    }
    pitch = tick_pitch(c->moments, 5);
    for (uint64_t moment = 0; (double)moment <= c->moments; moment += pitch) {
        double x = x_of(c, (double)moment);
        fprintf(c->file, "<path d=\"M%.1f %dv5\" stroke=\"#222\"/>\n", x, BOTTOM);
        draw_label(c, x, BOTTOM + 18, "middle", ctl_phrase_of("%" PRIu64, moment));
    }
    draw_label(c, LEFT - 8, TOP - 12, "end", ctl_phrase_of("offset"));
    draw_label(c, (LEFT + RIGHT) / 2.0, BOTTOM + 38, "middle",
               ctl_phrase_of("ops of one step, in order"));
}

static void draw_legend(const canvas *c)
{
    for (size_t i = 0; i < NNT_COUNT(styles); i++) {
        int x = LEFT + LEGEND_PITCH * (int)i;
        fprintf(c->file, "<rect x=\"%d\" y=\"%d\" width=\"14\" height=\"14\" fill=\"%s\"/>\n", x,
                HEIGHT - 32, styles[i].colour);
        draw_label(c, x + 20, HEIGHT - 21, "start", ctl_phrase_of("%s", styles[i].meaning));
    }
}

static void draw_heading(const canvas *c, const char *model, const nnt_plan_info *plan)
{
    fputs("<g font-size=\"17\" font-weight=\"bold\">", c->file);
    draw_label(c, LEFT, 28, "start", ctl_phrase_of("%s", model));
    fputs("</g>\n", c->file);
    draw_label(c, LEFT, 48, "start",
               ctl_phrase_of("%s of memory, %s of it arena; %" PRIu32
                             " of %s at once; %s written a step",
                             ctl_size(plan->memory_bytes).text, ctl_size(plan->arena_bytes).text,
                             plan->part_size, ctl_count(plan->batch_size, "sample").text,
                             ctl_size(plan->swap_write_bytes_per_step).text));
}

static void draw(FILE *file, const char *model, const nnt_plan_info *plan)
{
    uint32_t moments = plan->moments ? plan->moments : 1;
    canvas c = {file, moments, plan->arena_bytes ? (double)plan->arena_bytes : 1};
    fprintf(file,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\""
            " viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"12\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
            WIDTH, HEIGHT, WIDTH, HEIGHT);
    draw_heading(&c, model, plan);
    nnt_plan_block_info resident = {
        .layer = "weights and optimizer state",
        .size_bytes = plan->resident_variable_bytes,
        .last = moments - 1,
    };
    draw_block(&c, &resident, 0);
    for (size_t i = 0; i < plan->n_blocks; i++)
        draw_block(&c, plan->blocks[i], plan->resident_variable_bytes);
    draw_axes(&c);
    draw_legend(&c);
    fputs("</svg>\n", file);
}

int ctl_plan_write_svg(const char *path, const char *model, const nnt_plan_info *plan,
                       nnt_error *err)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return nnt_fail_errno(err, "cannot write %s", path);
    draw(file, model, plan);
    bool failed = ferror(file);
    if (fclose(file) != 0 || failed)
        return nnt_fail_errno(err, "cannot write %s", path);
    return 0;
}
