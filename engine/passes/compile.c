/* The order of the passes. */
#include "engine/passes/passes.h"

#include "engine/passes/elementwise.h"

static const struct {
    void (*run)(nnt_graph *graph, const nnt_compile_options *options);
    bool for_training;
    bool for_speed;
} passes[] = {
    /* Layouts come first, so that each gradient simply has the layout of its tensor. */
    {.run = nnt_pass_choose_layouts},
    {.run = nnt_pass_round_half},
    {.run = nnt_pass_differentiate, .for_training = true},
    {.run = nnt_pass_add_updates, .for_training = true},
    {.run = nnt_pass_prune},
    {.run = nnt_pass_fuse, .for_speed = true},
    {.run = nnt_pass_fold_norms, .for_speed = true},
    {.run = nnt_pass_shrink_relu, .for_training = true, .for_speed = true},
    {.run = nnt_pass_store_half, .for_training = true},
    {.run = nnt_pass_fuse_products, .for_speed = true},
    {.run = nnt_pass_norm_residuals, .for_speed = true},
    {.run = nnt_pass_chain, .for_speed = true},
    {.run = nnt_pass_schedule, .for_speed = true},
    {.run = nnt_pass_widen},
};

int nnt_compile(nnt_graph *graph, const nnt_compile_options *options, nnt_error *err)
{
    for (size_t i = 0; i < NNT_COUNT(passes) && !graph->failure.code; i++) {
        if ((passes[i].for_training && !options->optimizer) ||
            (passes[i].for_speed && options->plain))
            continue;
        passes[i].run(graph, options);
    }
    return nnt_graph_status(graph, err);
}
