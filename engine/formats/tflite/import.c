/* Walks a TFLite file's operators through the translations, and packs the skeleton. */
#include "engine/formats/tflite/import.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/formats/tflite/tflite.h"

enum {
    IR_VERSION = 9,
    OPSET = 20,
};

static const nnt_tfl_translation *find_translation(int64_t builtin)
{
    static const nnt_tfl_translation *const families[] = {
        nnt_tfl_math_translations,
        nnt_tfl_layer_translations,
        nnt_tfl_shape_translations,
        nnt_tfl_movement_translations,
    };
    for (size_t i = 0; i < NNT_COUNT(families); i++) {
        if (builtin >= 0 && builtin < NNT_TFL_N_BUILTINS && families[i][builtin].translate)
            return &families[i][builtin];
    }
    return NULL;
}

/* Names each unsupported type once, with the result of its first operator. */
static int check_operators(const nnt_tfl_file *file, nnt_error *err)
{
    char list[sizeof err->message] = "";
    for (size_t n = 0; n < file->n_operators; n++) {
        const nnt_tfl_file_operator *op = &file->operators[n];
        if (!op->needed || find_translation(op->builtin))
            continue;
        char type[200];
        snprintf(type, sizeof type, ", %s (", op->type);
        size_t used = strlen(list);
        if (!strstr(list, type))
            snprintf(list + used, sizeof list - used, "%sat \"%.60s\")", type,
                     op->outputs[0]->name);
    }
    return *list ? nnt_fail(err, -ENOTSUP, "unsupported operators:%s", list + 1) : 0;
}

static void translate_graph(nnt_tfl_import *im)
{
    const nnt_tfl_file *file = im->file;
    im->values = nnt_tfl_room(im, file->n_tensors, sizeof *im->values);
    if (!im->values)
        return;
    for (size_t i = 0; i < file->n_inputs; i++)
        im->values[file->inputs[i]->index].names[NNT_TFL_AS_STATED] = file->inputs[i]->name;
    im->graph.input = nnt_tfl_ports(im, file->inputs, file->n_inputs);
    im->graph.n_input = file->n_inputs;
    for (size_t n = 0; n < file->n_operators && !im->failure.code; n++) {
        im->op = &file->operators[n];
        const nnt_tfl_translation *row = find_translation(im->op->builtin);
        if (!im->op->needed || !row)
            continue;
        im->onnx_type = row->onnx_type;
        row->translate(im);
        if (im->failure.code)
            nnt_error_prefix(&im->failure, "%s at \"%s\"", im->op->type, im->op->outputs[0]->name);
    }
    for (size_t i = 0; i < file->n_outputs; i++)
        nnt_tfl_in_form(im, file->outputs[i], NNT_TFL_AS_STATED);
    im->graph.output = nnt_tfl_ports(im, file->outputs, file->n_outputs);
    im->graph.n_output = file->n_outputs;
}

static int pack(nnt_tfl_import *im, nnt_region *region, nnt_skeleton *out, nnt_error *err)
{
    if (im->failure.code)
        return nnt_fail(err, nnt_negative(im->failure.code), "%s", im->failure.message);
    Nnt__Onnx__OperatorSet opset = NNT__ONNX__OPERATOR_SET__INIT;
    opset.has_version = true;
    opset.version = OPSET;
    Nnt__Onnx__Model model = NNT__ONNX__MODEL__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.graph = &im->graph;
    model.opset_import = (Nnt__Onnx__OperatorSet *[]){&opset};
    model.n_opset_import = 1;

    size_t size_bytes = nnt__onnx__model__get_packed_size(&model);
    if (size_bytes > NNT_SKELETON_MAX_BYTES)
        return nnt_fail(err, -EFBIG,
                        "without its weights it takes %zu MiB, and the limit is %d MiB",
                        size_bytes >> 20, NNT_SKELETON_MAX_BYTES >> 20);
    uint8_t *data = nnt_region_alloc(region, size_bytes, 1);
    if (!data)
        return nnt_fail_memory(err);
    nnt__onnx__model__pack(&model, data);
    NNT_AUTO(nnt_network) checked = NULL;
    NNT_TRY(nnt_network_new(data, size_bytes, &checked, err));
    *out = (nnt_skeleton){data, size_bytes};
    return 0;
}

static int translate(nnt_tfl_file *file, uint64_t offset_bytes, nnt_region *region,
                     nnt_skeleton *out, nnt_error *err)
{
    NNT_AUTO_REGION scratch = {0};
    NNT_TRY(nnt_tfl_file_parse(file, &scratch, err));
    NNT_TRY(check_operators(file, err));
    nnt_tfl_import im = {
        .region = &scratch,
        .file = file,
        .file_offset_bytes = offset_bytes,
        .graph = NNT__ONNX__GRAPH__INIT,
    };
    translate_graph(&im);
    int rc = nnt_tfl_file_status(file, 0, err);
    if (rc == 0)
        rc = pack(&im, region, out, err);
    free(im.graph.node);
    free(im.graph.initializer);
    return rc;
}

/* The file is mapped, so the pages of its large tensors are never read. */
int nnt_tflite_skeleton(const nnt_network_file *file, nnt_region *region, nnt_skeleton *out,
                        nnt_error *err)
{
    nnt_file_range range = file->range;
    if (!range.size_bytes)
        return nnt_fail(err, -EINVAL, "it is empty, expected a TFLite file");
    if (range.size_bytes > SIZE_MAX / 2)
        return nnt_fail(err, -EFBIG, "it is too large for this machine");
    size_t lead_bytes = (size_t)(range.offset_bytes % (uint64_t)sysconf(_SC_PAGESIZE));
    size_t mapped_bytes = lead_bytes + (size_t)range.size_bytes;
    uint8_t *mapping = mmap(NULL, mapped_bytes, PROT_READ, MAP_PRIVATE, file->fd,
                            (off_t)(range.offset_bytes - lead_bytes));
    if (mapping == MAP_FAILED)
        return nnt_fail_errno(err, "cannot map it");
    nnt_tfl_file parsed = {.reader = {mapping + lead_bytes, (size_t)range.size_bytes, false}};
    int rc = translate(&parsed, range.offset_bytes, region, out, err);
    munmap(mapping, mapped_bytes);
    return rc;
}
