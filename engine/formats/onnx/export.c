/* Walks a model's inference graph through the rules. */
#include "engine/formats/onnx/onnx.h"

#include <string.h>

#include "engine/formats/export_nodes.h"
#include "engine/formats/onnx/rules.h"
#include "engine/ops/boundary.h"
#include "engine/passes/lower.h"

/* Primes that few other axes have, so that no shortcut applies to just one of them. */
enum {
    TRIAL_BATCH = 11,
    OTHER_TRIAL_BATCH = 13,
};

nnt_draft_value *nnt_onnx_weight(const nnt_onnx_step *at, const nnt_variable *variable,
                                 nnt_shape shape)
{
    nnt_draft_value **weight = &at->weights[variable->index];
    if (!*weight) {
        nnt_draft_value value = {.type = NNT_ONNX_FLOAT, .shape = shape, .variable = variable};
        value.name = variable->whole ? NULL : variable->name;
        *weight = nnt_draft_add(at->draft, value);
    }
    bool fits = nnt_shape_equal(&(*weight)->shape, &shape);
    return fits ? *weight : nnt_draft_reshape(at->draft, *weight, shape);
}

nnt_draft_value *nnt_onnx_tensor_as(const nnt_onnx_step *at, const nnt_tensor *tensor,
                                    nnt_shape shape)
{
    if (!tensor)
        return NULL;
    if (tensor->variable)
        return nnt_onnx_weight(at, tensor->variable, shape);
    nnt_draft_value *x = at->values[tensor->id];
    return nnt_shape_equal(&tensor->type.shape, &shape) ? x
                                                        : nnt_draft_reshape(at->draft, x, shape);
}

nnt_draft_value *nnt_onnx_input_as(const nnt_onnx_step *at, size_t input, nnt_shape shape)
{
    return nnt_onnx_tensor_as(at, at->node->inputs[input], shape);
}

nnt_draft_value *nnt_onnx_input(const nnt_onnx_step *at, size_t input)
{
    const nnt_tensor *tensor = input < at->node->n_inputs ? at->node->inputs[input] : NULL;
    return tensor ? nnt_onnx_tensor_as(at, tensor, tensor->type.shape) : NULL;
}

nnt_draft_value *nnt_onnx_result(const nnt_onnx_step *at, nnt_draft_value *y, nnt_shape shape)
{
    const nnt_shape *wanted = &at->node->outputs[0]->type.shape;
    return nnt_shape_equal(&shape, wanted) ? y : nnt_draft_reshape(at->draft, y, *wanted);
}

nnt_draft_value *nnt_onnx_set(const nnt_onnx_step *at, size_t output, nnt_draft_value *y)
{
    if (output < at->node->n_outputs && at->node->outputs[output])
        at->values[at->node->outputs[output]->id] = y;
    return y;
}

nnt_draft_value *nnt_onnx_direct(const nnt_onnx_step *at)
{
    size_t count = at->node->n_inputs;
    nnt_draft_value **inputs = nnt_draft_alloc(at->draft, count + 1, sizeof *inputs);
    for (size_t i = 0; inputs && i < count; i++)
        inputs[i] = nnt_onnx_input(at, i);
    return nnt_draft_node(at->draft, at->op_type, inputs, inputs ? count : 0);
}

static nnt_draft_value *export_input(const nnt_onnx_step *at)
{
    const nnt_input_attrs *attrs = at->attrs;
    if (attrs->slot >= at->draft->n_inputs)
        return NULL;
    nnt_draft_value *x = at->draft->inputs[attrs->slot];
    x->shape = attrs->type.shape;
    return x->type == NNT_ONNX_FLOAT ? x : nnt_draft_cast(at->draft, x, NNT_ONNX_FLOAT);
}

static nnt_draft_value *export_output(const nnt_onnx_step *at)
{
    size_t index = *(const size_t *)at->attrs;
    nnt_draft_value *y = nnt_onnx_direct(at);
    y->name = nnt_session_model(at->session)->outputs[index].name;
    y->type = NNT_ONNX_FLOAT;
    y->shape = *nnt_input_shape(at->node, 0);
    at->draft->outputs[index] = y;
    return y;
}

static const nnt_onnx_rule port_rules[] = {
    {&nnt_op_input, export_input, NULL},
    {&nnt_op_output, export_output, "Identity"},
    {0},
};

static const nnt_onnx_rule *find_rule(const nnt_op_def *op)
{
    static const nnt_onnx_rule *const families[] = {
        port_rules,
        nnt_onnx_math_rules,
        nnt_onnx_formula_rules,
        nnt_onnx_movement_rules,
        nnt_onnx_layer_rules,
        nnt_onnx_sequence_rules,
    };
    for (size_t i = 0; i < NNT_COUNT(families); i++) {
        for (const nnt_onnx_rule *rule = families[i]; rule->op; rule++) {
            if (rule->op == op)
                return rule;
        }
    }
    return NULL;
}

/* What has no rule gets a stand-in, which is a mistake only if an output needs it. */
static void export_node(nnt_onnx_step at, const nnt_node *node)
{
    const nnt_onnx_rule *rule = find_rule(node->op);
    at.node = node;
    at.attrs = node->attrs;
    at.op_type = rule ? rule->op_type : NULL;
    nnt_onnx_set(&at, 0, rule ? rule->export(&at) : NULL);
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (!node->outputs[i] || at.values[node->outputs[i]->id])
            continue;
        at.op_type = node->op->name;
        nnt_onnx_set(&at, i, nnt_onnx_direct(&at))->refused = node;
    }
}

static bool name_is_taken(const nnt_model *model, size_t input)
{
    bool taken = false;
    for (size_t i = 0; i < input; i++)
        taken |= strcmp(model->slots[i].name, model->slots[input].name) == 0;
    for (size_t i = 0; i < model->n_outputs; i++)
        taken |= strcmp(model->outputs[i].name, model->slots[input].name) == 0;
    return taken;
}

/* A layer gives its name to all its ports, but ONNX needs one for each. */
static void add_inputs(nnt_draft *draft, const nnt_model *model, size_t batch)
{
    for (size_t i = 0; i < model->n_inputs; i++) {
        const nnt_port *port = &model->slots[i];
        nnt_draft_value input = {
            .name = port->name,
            .type = port->integer ? NNT_ONNX_INT64 : NNT_ONNX_FLOAT,
            .shape = nnt_shape_of_batch(&port->shape, batch),
        };
        if (name_is_taken(model, i)) {
            input.name = nnt_region_format(&draft->region, "%s/input%zu", port->name, i);
            draft->out_of_memory |= !input.name;
        }
        draft->inputs[draft->n_inputs++] = nnt_draft_add(draft, input);
    }
}

static int check_refusals(const nnt_draft *draft, nnt_error *err)
{
    nnt_refused_nodes refused = {0};
    for (size_t i = 0; i < draft->count; i++) {
        if (draft->values[i]->refused && draft->values[i]->needed)
            nnt_refused_nodes_add(&refused, draft->values[i]->refused);
    }
    return *refused.text ? nnt_fail(err, -ENOTSUP, "cannot export to ONNX: %s", refused.text) : 0;
}

static int make_draft(const nnt_session *session, size_t batch, nnt_draft *draft, nnt_error *err)
{
    const nnt_model *model = nnt_session_model(session);
    NNT_TRY(nnt_lower(model, NNT_MODE_INFER, batch, &draft->source, err));
    size_t n_variables = model->variables.count + model->variables.n_parts;
    nnt_onnx_step at = {.draft = draft, .session = session};
    at.values = nnt_draft_alloc(draft, draft->source->n_tensors, sizeof *at.values);
    at.weights = nnt_draft_alloc(draft, n_variables + 1, sizeof *at.weights);
    draft->inputs = nnt_draft_alloc(draft, model->n_inputs + 1, sizeof *draft->inputs);
    draft->outputs = nnt_draft_alloc(draft, model->n_outputs, sizeof *draft->outputs);
    draft->n_outputs = model->n_outputs;
    if (draft->out_of_memory)
        return nnt_fail_memory(err);
    add_inputs(draft, model, batch);
    for (size_t i = 0; i < draft->source->nodes.count && !draft->out_of_memory; i++)
        export_node(at, draft->source->nodes.items[i]);
    if (draft->out_of_memory)
        return nnt_fail_memory(err);
    nnt_draft_mark_needed(draft);
    return check_refusals(draft, err);
}

/* A model that cannot run at other batch sizes leaves `dynamic_batch` false. */
static int try_dynamic(const nnt_session *session, nnt_draft *draft, nnt_error *err)
{
    NNT_AUTO_DRAFT other = {0};
    int rc = make_draft(session, TRIAL_BATCH, draft, err);
    if (rc == 0)
        rc = make_draft(session, OTHER_TRIAL_BATCH, &other, err);
    if (rc == 0)
        nnt_draft_free_batch(draft, &other);
    return rc == -ENOMEM ? rc : 0;
}

int nnt_onnx_export(const nnt_session *session, const nnt_writer *writer, nnt_error *err)
{
    NNT_AUTO_DRAFT draft = {0};
    NNT_TRY(try_dynamic(session, &draft, err));
    if (!draft.dynamic_batch) {
        nnt_draft_clear(&draft);
        NNT_TRY(make_draft(session, nnt_session_model(session)->batch_size, &draft, err));
    }
    return nnt_draft_write(&draft, nnt_session_machine(session), writer, err);
}
