/* All the arithmetic of a recurrent cell's step but its product, for sigmoid gates and a tanh
 * state. kernels.h states the rules for all kernels. */
#pragma once

#include <stddef.h>

/* The order of the gates in a row, each `units` long. */
enum {
    NNT_LSTM_INPUT,
    NNT_LSTM_FORGET,
    NNT_LSTM_CANDIDATE,
    NNT_LSTM_OUTPUT,
    NNT_LSTM_GATES,
};

enum {
    NNT_GRU_UPDATE,
    NNT_GRU_RESET,
    NNT_GRU_CANDIDATE,
    NNT_GRU_GATES,
};

/* One sample at one step. */
typedef struct {
    size_t units;
    const float *input;   /* x W + b of every gate. */
    const float *product; /* h W + b of every gate. */
    float *hidden;        /* Advanced in place. */
    float *cell;          /* The same, for an LSTM. */
    float *gates;         /* Receives them activated. It may be `input` or `product`. */
    float *memo;          /* Receives an LSTM's old c, or the product of a GRU's candidate. */
    /* -1, 0 or 1: where the next step's rows of `input` and `memo` lie, to fetch them early. */
    ptrdiff_t next;
} nnt_gate_step;

typedef struct {
    size_t units;
    const float *gates, *memo; /* As the step left them. */
    const float *previous;     /* A GRU's old h. */
    /* The new h's gradient. A GRU leaves in it the share of the old h's that skips the product. */
    float *d_hidden;
    float *d_cell;  /* An LSTM takes it from the new c to the old. */
    float *d_input; /* It may be `gates`. */
    float *d_product;
    ptrdiff_t next; /* For `gates`, `memo` and `previous`. */
} nnt_gate_step_grad;

/* Kernels on the calling thread. */
typedef struct {
    /* c = f c + i g,  h = o tanh(c) */
    void (*lstm)(const nnt_gate_step *step);
    void (*lstm_grad)(const nnt_gate_step_grad *step);
    /* g = tanh(input + r product),  h = z h + (1 - z) g */
    void (*gru)(const nnt_gate_step *step);
    void (*gru_grad)(const nnt_gate_step_grad *step);
} nnt_gate_kernels;
