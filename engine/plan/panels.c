/* Finds the weights that inference reads only as the b of matrix products. */
#include "engine/plan/panels.h"

#include "engine/ops/matmul.h"
#include "engine/ops/matmul_fused.h"
#include "engine/plan/fit.h"

enum {
    /* With fewer rows a sample, a product streams its weight as it lies, and packs nothing. */
    MIN_SAMPLE_ROWS = 4
};

/* Whether an input is the b of a product, and if so, which. */
static bool find_product(const nnt_node *node, size_t input, nnt_matmul *shape)
{
    if (node->op == &nnt_op_matmul && input == 1)
        *shape = nnt_matmul_of(node);
    else if (node->op == &nnt_op_matmul_fused && input == NNT_PRODUCT_B)
        *shape = ((const nnt_fused_product_attrs *)node->attrs)->shape;
    else
        return false;
    return true;
}

static bool wants_panels(const nnt_node *node, size_t input, size_t panel_columns)
{
    nnt_matmul shape;
    return find_product(node, input, &shape) && !shape.transpose_a && !shape.transpose_b &&
           shape.m >= MIN_SAMPLE_ROWS && shape.n % panel_columns == 0;
}

int nnt_model_store_in_panels(nnt_model *model, const nnt_kernels *kernels, nnt_error *err)
{
    bool plain = !model->memory_optimization;
    NNT_AUTO(nnt_graph) graph = NULL;
    NNT_TRY(nnt_compile_model(model, NNT_MODE_INFER, 1, false, plain, &graph, err));
    bool *refused = nnt_graph_alloc(graph, graph->n_tensors, sizeof *refused);
    NNT_TRY(nnt_graph_status(graph, err));

    size_t panel_columns = kernels->matmul->panel_columns;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        for (size_t i = 0; i < node->n_inputs; i++) {
            const nnt_tensor *input = node->inputs[i];
            if (!input || !input->variable)
                continue;
            refused[input->id] |= !wants_panels(node, i, panel_columns);
            model->variables.items[input->variable->index]->panel_columns =
                refused[input->id] ? 0 : panel_columns;
        }
    }
    return 0;
}
