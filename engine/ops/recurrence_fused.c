/* One step of the cells that have a fused kernel: an LSTM, and a GRU that resets after its product,
 * with sigmoid gates and a tanh state. The kernels write straight to the op's outputs. */
#include "engine/ops/recurrence_slice.h"

/* A row of a tensor [N,T,`width`] at this step, or NULL if the tensor is absent. */
static float *row_of(const nnt_batch_slice *slice, float *tensor, size_t row, size_t width)
{
    return tensor ? tensor + nnt_batch_slice_offset(slice, row, width) : NULL;
}

/* The same for an output. What nothing reads goes to that row of `spare`. */
static float *output_row(const nnt_batch_slice *slice, size_t output, size_t row, size_t width,
                         float *spare)
{
    float *to = row_of(slice, nnt_out(slice->call, output), row, width);
    return to ? to : spare + row * width;
}

static const float *input_row(const nnt_batch_slice *slice, size_t input, size_t row, size_t width)
{
    return row_of(slice, nnt_in(slice->call, input), row, width);
}

static void step_forward(const nnt_batch_slice *slice, void (*kernel)(const nnt_gate_step *step))
{
    nnt_batch_slice_multiply(slice, NNT_MAIN_COLUMNS, slice->hidden);
    for (size_t row = 0; row < slice->rows; row++) {
        kernel(&(nnt_gate_step){
            .units = slice->units,
            .input = input_row(slice, NNT_RECURRENCE_PROJECTED, row, slice->width),
            .product = slice->gates + row * slice->width,
            .hidden = slice->hidden + row * slice->units,
            .cell = slice->cell + row * slice->units,
            .gates = output_row(slice, NNT_RECURRENCE_GATES, row, slice->width, slice->gates),
            .memo = output_row(slice, NNT_RECURRENCE_MEMO, row, slice->units, slice->memo),
            .next = slice->next,
        });
    }
}

static void step_backward(const nnt_batch_slice *slice,
                          void (*kernel)(const nnt_gate_step_grad *step))
{
    float *d_projected = nnt_out(slice->call, NNT_RECURRENCE_D_PROJECTED);
    for (size_t row = 0; row < slice->rows; row++) {
        kernel(&(nnt_gate_step_grad){
            .units = slice->units,
            .gates = input_row(slice, NNT_RECURRENCE_GRAD_GATES, row, slice->width),
            .memo = input_row(slice, NNT_RECURRENCE_GRAD_MEMO, row, slice->units),
            .previous = input_row(slice, NNT_RECURRENCE_GRAD_PREVIOUS, row, slice->units),
            .d_hidden = slice->hidden + row * slice->units,
            .d_cell = slice->cell + row * slice->units,
            .d_input = row_of(slice, d_projected, row, slice->width),
            .d_product = slice->gates + row * slice->width,
            .next = slice->next,
        });
    }
    nnt_batch_slice_save(slice, NNT_RECURRENCE_D_PRODUCT, slice->gates, slice->width);
    nnt_batch_slice_multiply_back(slice, NNT_MAIN_COLUMNS, slice->hidden);
}

static void lstm_forward(const nnt_batch_slice *slice)
{
    step_forward(slice, slice->call->kernels->gates->lstm);
}

static void lstm_backward(const nnt_batch_slice *slice)
{
    step_backward(slice, slice->call->kernels->gates->lstm_grad);
}

static void gru_forward(const nnt_batch_slice *slice)
{
    step_forward(slice, slice->call->kernels->gates->gru);
}

static void gru_backward(const nnt_batch_slice *slice)
{
    step_backward(slice, slice->call->kernels->gates->gru_grad);
}

const nnt_fused_cell nnt_fused_lstm = {lstm_forward, lstm_backward};
const nnt_fused_cell nnt_fused_gru = {gru_forward, gru_backward};
