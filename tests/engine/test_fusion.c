/* Spelled-out layer norm, GELU, attention and biases become whole ops, with the same results. */
#include "tests/engine/harness.h"

#include "engine/network/network.h"
#include "engine/onnx/onnx.h"
#include "engine/ops/activation.h"
#include "engine/ops/attention.h"
#include "engine/ops/chain.h"
#include "engine/ops/class_scores.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/movement.h"

/* A network is written as words, each a node: "y=Type(a,b)" or "y=Type(a);name=1,2". The input x is
 * [batch, 4, 6], and the output is y. An operand is a name, a float, a list of integers "<0:4:6",
 * or a weight "name@6:6". In "~name" the value is hidden from fusion if the test asks for that. */

enum {
    BATCH = 2,
    MOST_ITEMS = 64,
};

typedef struct {
    nnt_region region;
    Nnt__Onnx__Graph graph;
    bool hides;
} writer;

static void *allocate(writer *w, size_t count, size_t size_bytes)
{
    void *memory = nnt_region_alloc(&w->region, count, size_bytes);
    assert_non_null(memory);
    return memory;
}

static void *new_message(writer *w, const ProtobufCMessageDescriptor *type)
{
    void *message = allocate(w, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

/* Appends a new message to a repeated field. */
#define ADD(w, owner, field, type)                                                                 \
    ((owner)->field = (owner)->field ? (owner)->field : allocate(w, MOST_ITEMS, sizeof(void *)),   \
     (owner)->field[(owner)->n_##field++] = new_message(w, &nnt__onnx__##type##__descriptor))

static int64_t *integers_of(writer *w, char *text, size_t *count)
{
    int64_t *items = allocate(w, NNT_MAX_RANK, sizeof *items);
    for (char *item; (item = strsep(&text, ":,"));)
        items[(*count)++] = strtoll(item, NULL, 10);
    return items;
}

/* A weight's values are set once the model has a session. */
static void leave_values_open(writer *w, Nnt__Onnx__Tensor *tensor)
{
    size_t count = 1;
    for (size_t axis = 0; axis < tensor->n_dims; axis++)
        count *= (size_t)tensor->dims[axis];
    if (count <= NNT_NETWORK_INLINE_FLOATS) {
        tensor->float_data = allocate(w, count, sizeof(float));
        tensor->n_float_data = count;
        return;
    }
    tensor->has_data_location = true;
    tensor->data_location = NNT_ONNX_EXTERNAL;
    Nnt__Onnx__Entry *entry = ADD(w, tensor, external_data, entry);
    entry->key = "location";
    entry->value = "weights";
}

static char *add_initializer(writer *w, char *text)
{
    Nnt__Onnx__Tensor *tensor = ADD(w, &w->graph, initializer, tensor);
    tensor->name = nnt_region_format(&w->region, "c%zu", w->graph.n_initializer);
    tensor->has_data_type = true;
    tensor->data_type = *text == '<' ? NNT_ONNX_INT64 : NNT_ONNX_FLOAT;
    if (*text == '<') {
        tensor->int64_data = integers_of(w, text + 1, &tensor->n_int64_data);
        tensor->dims = allocate(w, 1, sizeof *tensor->dims);
        tensor->dims[tensor->n_dims++] = (int64_t)tensor->n_int64_data;
    } else if (strchr(text, '@')) {
        tensor->name = strsep(&text, "@");
        tensor->dims = integers_of(w, text, &tensor->n_dims);
        leave_values_open(w, tensor);
    } else {
        tensor->float_data = allocate(w, 1, sizeof(float));
        tensor->float_data[tensor->n_float_data++] = strtof(text, NULL);
    }
    return tensor->name;
}

static Nnt__Onnx__Node *add_node(writer *w, char *output, char *type, char **inputs, size_t count)
{
    Nnt__Onnx__Node *node = ADD(w, &w->graph, node, node);
    node->op_type = type;
    node->input = nnt_region_copy(&w->region, inputs, count * sizeof *inputs);
    node->n_input = count;
    node->output = nnt_region_copy(&w->region, &output, sizeof output);
    node->n_output = 1;
    return node;
}

static char *add_negation(writer *w, char *name)
{
    char *negated = nnt_region_format(&w->region, "n%zu", w->graph.n_node);
    add_node(w, negated, "Neg", &name, 1);
    return negated;
}

static char *add_operand(writer *w, char *text)
{
    if (*text == '~')
        return w->hides ? add_negation(w, add_negation(w, text + 1)) : text + 1;
    return strchr("<-0123456789", *text) || strchr(text, '@') ? add_initializer(w, text) : text;
}

static void add_attribute(writer *w, Nnt__Onnx__Node *node, char *text)
{
    Nnt__Onnx__Attribute *attribute = ADD(w, node, attribute, attribute);
    attribute->name = strsep(&text, "=");
    attribute->ints = integers_of(w, text, &attribute->n_ints);
    attribute->has_type = true;
    attribute->type = NNT_ONNX_ATTRIBUTE_INTS;
}

static void add_word(writer *w, char *word)
{
    char *output = strsep(&word, "=");
    char *type = strsep(&word, "(");
    char *operands = strsep(&word, ")");
    char *inputs[4];
    size_t count = 0;
    for (char *operand; (operand = strsep(&operands, ","));)
        inputs[count++] = add_operand(w, operand);
    Nnt__Onnx__Node *node = add_node(w, output, type, inputs, count);
    if (*word)
        add_attribute(w, node, word + 1);
}

static Nnt__Onnx__TensorType *name_port(writer *w, Nnt__Onnx__ValueInfo *port, char *name)
{
    port->name = name;
    port->type = new_message(w, &nnt__onnx__type__descriptor);
    Nnt__Onnx__TensorType *type = new_message(w, &nnt__onnx__tensor_type__descriptor);
    type->has_elem_type = true;
    type->elem_type = NNT_ONNX_FLOAT;
    port->type->tensor_type = type;
    return type;
}

static void add_ports(writer *w)
{
    name_port(w, ADD(w, &w->graph, output, value_info), "y");
    Nnt__Onnx__TensorType *x = name_port(w, ADD(w, &w->graph, input, value_info), "x");
    x->shape = new_message(w, &nnt__onnx__shape__descriptor);
    Nnt__Onnx__Dimension *batch = ADD(w, x->shape, dim, dimension);
    batch->dim_param = "batch";
    for (int64_t length = 4; length <= 6; length += 2) {
        Nnt__Onnx__Dimension *axis = ADD(w, x->shape, dim, dimension);
        axis->has_dim_value = true;
        axis->dim_value = length;
    }
}

static nnt_skeleton write_network(writer *w, const char *text)
{
    nnt__onnx__graph__init(&w->graph);
    char *words = nnt_region_format(&w->region, "%s", text);
    for (char *word; (word = strsep(&words, " "));)
        add_word(w, word);
    add_ports(w);
    Nnt__Onnx__Model model = NNT__ONNX__MODEL__INIT;
    model.has_ir_version = true;
    model.ir_version = 8;
    model.graph = &w->graph;
    Nnt__Onnx__OperatorSet *opset = ADD(w, &model, opset_import, operator_set);
    opset->has_version = true;
    opset->version = 17;
    void *bytes = allocate(w, nnt__onnx__model__get_packed_size(&model), 1);
    return (nnt_skeleton){bytes, nnt__onnx__model__pack(&model, bytes)};
}

static nnt_model *model_of(nnt_skeleton network, const char *loss)
{
    const char *const settings[][3] = {
        {"model", "loss", loss},
        {"model", "batch_size", "2"},
        {"optimizer", "type", "sgd"},
        {"net", "backbone", "m.onnx"},
    };
    nnt_description *description = nnt_description_new();
    nnt_section *section = NULL;
    nnt_origin origin = {0};
    nnt_error err;
    for (size_t i = 0; i < NNT_COUNT(settings); i++) {
        assert_ok(nnt_description_open(description, settings[i][0], origin, &section, &err), err);
        assert_ok(
            nnt_description_set(description, section, settings[i][1], settings[i][2], origin, &err),
            err);
    }
    section->network = network;
    nnt_model *model;
    assert_ok(nnt_model_new(description, NULL, &model, &err), err);
    return model;
}

/* A network after one step. */
typedef struct {
    writer writer;
    nnt_model *model;
    nnt_session *session;
    const nnt_graph *graph;
    nnt_step step;
} trained;

static void train(trained *t, const char *text, const char *loss, bool hides)
{
    *t = (trained){.writer.hides = hides};
    t->model = model_of(write_network(&t->writer, text), loss);
    nnt_session_options options = {harness_kernels(), .threads = 2};
    nnt_error err;
    assert_ok(nnt_session_new(t->model, &options, &t->session, &err), err);
    harness_randomize(nnt_session_machine(t->session)->arena, &t->model->variables);
    harness_source source = harness_samples(t->model->slots);
    t->step = (nnt_step){.source = &source.source, .learning_rate = 1};
    assert_ok(nnt_session_run(t->session, NNT_MODE_TRAIN, BATCH, &t->step, &err), err);
    t->step.source = NULL;
    nnt_program *program;
    assert_ok(nnt_session_program(t->session, NNT_MODE_TRAIN, BATCH, &program, &err), err);
    t->graph = nnt_program_graph(program);
}

static void trained_clear(trained *t)
{
    nnt_session_free(t->session);
    nnt_model_free(t->model);
    nnt_region_clear(&t->writer.region);
}

static size_t count_ops(const trained *t, const nnt_op_def *op)
{
    size_t count = 0;
    for (size_t n = 0; n < t->graph->nodes.count; n++)
        count += t->graph->nodes.items[n]->op == op;
    return count;
}

static bool is_near(double a, double b)
{
    return fabs(a - b) <= 1e-5 * (1 + fabs(b));
}

static void expect_same_step(const char *text, const trained *a, const trained *b)
{
    if (!is_near(a->step.loss, b->step.loss) || a->step.correct != b->step.correct)
        fail_msg("%s: the loss is %g, expected %g", text, a->step.loss, b->step.loss);
    for (size_t v = 0; v < a->model->variables.count; v++) {
        const nnt_variable *variable = a->model->variables.items[v];
        NNT_AUTO_FREE float *found =
            harness_values(nnt_session_machine(a->session)->arena, variable);
        NNT_AUTO_FREE float *expected =
            harness_values(nnt_session_machine(b->session)->arena, b->model->variables.items[v]);
        size_t count = nnt_shape_count(&variable->type.shape);
        for (size_t i = 0; i < count; i++) {
            if (!is_near(found[i], expected[i]))
                fail_msg("%s: %s[%zu] is %g, expected %g", text, variable->name, i, found[i],
                         expected[i]);
        }
    }
}

/* Fusion must add `whole` and remove `part`; either may be NULL. */
static void expect_fused(const char *text, const nnt_op_def *whole, const nnt_op_def *part)
{
    trained fused;
    trained spelled;
    train(&fused, text, "mse", false);
    train(&spelled, text, "mse", true);
    if (whole && (count_ops(&fused, whole) != 1 || count_ops(&spelled, whole) != 0))
        fail_msg("%s is not recognised as %s", text, whole->name);
    if (part && (count_ops(&fused, part) != 0 || count_ops(&spelled, part) == 0))
        fail_msg("%s still has %s", text, part->name);
    expect_same_step(text, &fused, &spelled);
    trained_clear(&fused);
    trained_clear(&spelled);
}

static void expect_left_alone(const char *text, const nnt_op_def *whole)
{
    trained t;
    train(&t, text, "mse", false);
    if (count_ops(&t, whole))
        fail_msg("%s is taken for %s", text, whole->name);
    trained_clear(&t);
}

#define PRODUCT "h=MatMul(x,hw@6:6) "
#define DEVIATION(axis)                                                                            \
    "p=Pow(d,2) v=ReduceMean(p);axes=" axis " e=Add(v,1e-2) r=Sqrt(e) n=Div(d,~r) "
#define NORM(axis) PRODUCT "m=ReduceMean(h);axes=" axis " d=Sub(h,m) " DEVIATION(axis)

TEST(layer_norm_is_recognised)
{
    static const char *const forms[] = {
        NORM("-1") "s=Mul(n,g@6) y=Add(s,b@6)",
        NORM("2") "g=Identity(g0@1:1:6) s=Mul(g,n) y=Add(s,x)",
        NORM("2") "y=Mul(n,g@4:6)",
        PRODUCT "d=Identity(h) " DEVIATION("-1") "y=Mul(g@6,n)",
    };
    for (size_t i = 0; i < NNT_COUNT(forms); i++)
        expect_fused(forms[i], &nnt_op_layer_norm, NULL);
    expect_left_alone(NORM("1") "s=Mul(n,g@6) y=Add(s,b@6)", &nnt_op_layer_norm);
}

#define ERF PRODUCT "d=Div(h,1.4142135) e=Erf(d) q=Add(~e,1) "
#define TANH "j=Mul(0.044715,c) i=Add(h,j) u=Mul(i,0.7978846) e=Tanh(u) q=Add(1,~e) "

TEST(gelu_is_recognised)
{
    expect_fused(ERF "p=Mul(h,q) y=Mul(p,0.5)", &nnt_op_gelu, NULL);
    expect_fused(ERF "p=Mul(0.5,h) y=Mul(q,p)", &nnt_op_gelu, NULL);
    expect_fused(PRODUCT "c=Pow(h,3) " TANH "p=Mul(h,0.5) y=Mul(p,q)", &nnt_op_tanh_gelu, NULL);
    expect_fused(PRODUCT "s=Mul(h,h) c=Mul(s,h) " TANH "p=Mul(q,0.5) y=Mul(h,p)", &nnt_op_tanh_gelu,
                 NULL);
    expect_left_alone(ERF "p=Mul(h,q) y=Mul(p,0.51)", &nnt_op_gelu);
    expect_left_alone(ERF "p=Mul(x,q) y=Mul(p,0.5)", &nnt_op_gelu);
}

#define SPLIT(name, order)                                                                         \
    name "0=MatMul(x," name "w@6:6) " name "1=Reshape(" name "0,<0:4:2:3) " name                   \
         "=Transpose(" name "1);perm=" order " "
#define QUERY_AND_VALUE SPLIT("q", "0,2,1,3") SPLIT("v", "0,2,1,3")
#define HEADS QUERY_AND_VALUE SPLIT("t", "0,2,3,1")
#define JOIN "o=MatMul(~w,v) j=Transpose(o);perm=0,2,1,3 y=Reshape(j,<0:4:6)"

/* Keeps about half of the scores, and none at all for some queries. */
#define KEEP "x1=Slice(x,<0,<4,<2) x2=Unsqueeze(x1,<1) keep=Greater(x2,0.3) "

TEST(attention_is_recognised_and_reads_its_heads_in_place)
{
    expect_fused(HEADS "p=MatMul(q,t) c=Div(p,1.7) a=Add(c,mask@2:4:4) w=Softmax(a) " JOIN,
                 &nnt_op_attention, &nnt_op_permute);
    expect_fused(QUERY_AND_VALUE SPLIT("k", "0,2,1,3") KEEP
                 "u=Reshape(k,<-1:4:3) r=Transpose(u);perm=0,2,1 t=Reshape(r,<-1:2:3:4) "
                 "i=Mul(q,0.7) l=Mul(t,0.7) p=MatMul(i,l) m=Where(keep,0,-1e30) a=Add(p,m) "
                 "s=Softmax(a) n=IsNaN(s) w=Where(n,0,s) " JOIN,
                 &nnt_op_attention, &nnt_op_permute);
    expect_fused(PRODUCT "t=Transpose(h);perm=0,2,1 p=MatMul(x,t) a=Add(p,mask@4:1) w=Softmax(a) "
                         "y=MatMul(~w,h)",
                 &nnt_op_attention, &nnt_op_softmax);
}

TEST(masks_that_replace_scores_are_recognised)
{
    static const char *const forms[] = {
        HEADS KEEP "p=MatMul(q,t) c=Mul(p,0.6) a=Where(keep,c,-3.4028234e38) w=Softmax(a) " JOIN,
        HEADS KEEP "p=MatMul(q,t) d=Greater(x2,0.9) a=Where(d,-inf,p) w=Softmax(a) " JOIN,
        HEADS KEEP "p=MatMul(q,t) a=Where(keep,-1e9,p) w=Softmax(a) " JOIN,
        HEADS KEEP "p=MatMul(q,t) m=Where(keep,0,-3.4028234e38) a=Add(m,p) w=Softmax(a) " JOIN,
    };
    for (size_t i = 0; i < NNT_COUNT(forms); i++)
        expect_fused(forms[i], &nnt_op_attention, &nnt_op_softmax);
}

TEST(what_is_not_quite_attention_is_left_alone)
{
    static const char *const forms[] = {
        HEADS "p=MatMul(q,t) w=Softmax(p);axis=2 " JOIN,
        HEADS KEEP "p=MatMul(q,t) a=Where(keep,p,-1) w=Softmax(a) " JOIN,
        HEADS "p=MatMul(q,t) a=Mul(p,gain@4:4) w=Softmax(a) " JOIN,
        PRODUCT "s=Softmax(h) y=MatMul(s,v@6:6)",
    };
    for (size_t i = 0; i < NNT_COUNT(forms); i++)
        expect_left_alone(forms[i], &nnt_op_attention);
}

TEST(a_bias_joins_its_product)
{
    expect_fused(PRODUCT "y=Add(b@6,~h)", NULL, &nnt_op_chain);
}

TEST(a_large_vocabulary_gives_its_loss_a_tile_at_a_time)
{
    static const char text[] = "h=MatMul(x,w@6:256) t=Transpose(table@8200:256) l=MatMul(h,t) "
                               "b=Add(l,bias@8200) y=Identity(~b)";
    trained tiled;
    trained whole;
    train(&tiled, text, "cross", false);
    train(&whole, text, "cross", true);
    assert_true(count_ops(&tiled, &nnt_op_class_scores) > 3);
    assert_int_equal(count_ops(&whole, &nnt_op_class_scores), 1);
    for (size_t n = 0; n < tiled.graph->nodes.count; n++) {
        const nnt_node *node = tiled.graph->nodes.items[n];
        if (node->n_outputs && node->outputs[0])
            assert_int_not_equal(nnt_tensor_count(node->outputs[0]), BATCH * 4 * 8200);
    }
    expect_same_step(text, &tiled, &whole);
    trained_clear(&tiled);
    trained_clear(&whole);
}

TEST(a_last_softmax_has_the_loss_of_its_logits)
{
    static const char *const pairs[][2] = {
        {PRODUCT "y=Softmax(h)", PRODUCT "y=Identity(h)"},
        {PRODUCT "i=Reshape(h,<0:4:2:3) y=Softmax(i);axis=1", PRODUCT "y=Reshape(h,<0:4:2:3)"},
    };
    for (size_t i = 0; i < NNT_COUNT(pairs); i++) {
        trained chances;
        trained logits;
        train(&chances, pairs[i][0], "cross", false);
        train(&logits, pairs[i][1], "cross", false);
        expect_same_step(pairs[i][0], &chances, &logits);
        trained_clear(&chances);
        trained_clear(&logits);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layer_norm_is_recognised),
        cmocka_unit_test(gelu_is_recognised),
        cmocka_unit_test(attention_is_recognised_and_reads_its_heads_in_place),
        cmocka_unit_test(masks_that_replace_scores_are_recognised),
        cmocka_unit_test(what_is_not_quite_attention_is_left_alone),
        cmocka_unit_test(a_bias_joins_its_product),
        cmocka_unit_test(a_large_vocabulary_gives_its_loss_a_tile_at_a_time),
        cmocka_unit_test(a_last_softmax_has_the_loss_of_its_logits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
