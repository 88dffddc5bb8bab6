/* The order of the passes. */
#include "engine/passes/passes.h"

#include "engine/passes/elementwise.h"

typedef struct {
    void (*run)(nnt_graph *graph, const nnt_compile_options *options);
    bool for_gradients;
    bool for_training; /* As opposed to a trace of the gradients. */
    bool for_trace;
    bool for_speed;
    bool merges_layers;
} pass;

static const pass passes[] = {
    /* Layouts come first, so that each gradient simply has the layout of its tensor. */
    {.run = nnt_pass_choose_layouts},
    {.run = nnt_pass_round_half},
    {.run = nnt_pass_differentiate, .for_gradients = true},
    {.run = nnt_pass_add_updates, .for_training = true},
    {.run = nnt_pass_end_at_gradients, .for_trace = true},
    {.run = nnt_pass_prune},
    {.run = nnt_pass_add_probes, .for_trace = true},
    {.run = nnt_pass_fuse, .for_speed = true, .merges_layers = true},
    {.run = nnt_pass_fold_norms, .for_speed = true, .merges_layers = true},
    {.run = nnt_pass_shrink_relu, .for_training = true, .for_speed = true},
    {.run = nnt_pass_store_half, .for_training = true},
    {.run = nnt_pass_fuse_products, .for_speed = true},
    {.run = nnt_pass_norm_residuals, .for_speed = true, .merges_layers = true},
    {.run = nnt_pass_chain, .for_speed = true, .merges_layers = true},
    {.run = nnt_pass_schedule, .for_speed = true},
    {.run = nnt_pass_widen},
};

static bool is_wanted(const pass *p, const nnt_compile_options *options)
{
    if ((p->for_gradients || p->for_training) && !options->optimizer)
        return false;
    if (options->traced)
        return !p->for_training && !p->for_speed;
    return !p->for_trace && !(p->for_speed && options->plain) &&
           !(p->merges_layers && options->layers_apart);
}

int nnt_compile(nnt_graph *graph, const nnt_compile_options *options, nnt_error *err)
{
    for (size_t i = 0; i < NNT_COUNT(passes) && !graph->failure.code; i++) {
        if (is_wanted(&passes[i], options))
            passes[i].run(graph, options);
    }
    return nnt_graph_status(graph, err);
}
