/* The reference gates of recurrent cells. */
#include "engine/kernels/gates.h"

#include <math.h>

#include "engine/kernels/ref/ref.h"

static double gate_sum(const nnt_gate_step *s, size_t gate, size_t unit)
{
    return (double)s->input[gate * s->units + unit] + s->product[gate * s->units + unit];
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static void store_gates(float *row, size_t units, size_t unit, const double *values, size_t gates)
{
    for (size_t gate = 0; gate < gates; gate++)
        row[gate * units + unit] = (float)values[gate];
}

static void lstm(const nnt_gate_step *s)
{
    for (size_t u = 0; u < s->units; u++) {
        double i = sigmoid(gate_sum(s, NNT_LSTM_INPUT, u));
        double f = sigmoid(gate_sum(s, NNT_LSTM_FORGET, u));
        double g = tanh(gate_sum(s, NNT_LSTM_CANDIDATE, u));
        double o = sigmoid(gate_sum(s, NNT_LSTM_OUTPUT, u));
        double c = f * s->cell[u] + i * g;
        store_gates(s->gates, s->units, u, (double[]){i, f, g, o}, NNT_LSTM_GATES);
        s->memo[u] = s->cell[u];
        s->cell[u] = (float)c;
        s->hidden[u] = (float)(o * tanh(c));
    }
}

static void lstm_grad(const nnt_gate_step_grad *s)
{
    for (size_t u = 0; u < s->units; u++) {
        double i = s->gates[NNT_LSTM_INPUT * s->units + u];
        double f = s->gates[NNT_LSTM_FORGET * s->units + u];
        double g = s->gates[NNT_LSTM_CANDIDATE * s->units + u];
        double o = s->gates[NNT_LSTM_OUTPUT * s->units + u];
        double activated = tanh(f * s->memo[u] + i * g);
        double dc = s->d_cell[u] + s->d_hidden[u] * o * (1 - activated * activated);
        double d[] = {
            dc * g * i * (1 - i),
            dc * s->memo[u] * f * (1 - f),
            dc * i * (1 - g * g),
            s->d_hidden[u] * activated * o * (1 - o),
        };
        store_gates(s->d_input, s->units, u, d, NNT_LSTM_GATES);
        store_gates(s->d_product, s->units, u, d, NNT_LSTM_GATES);
        s->d_cell[u] = (float)(dc * f);
    }
}

static void gru(const nnt_gate_step *s)
{
    for (size_t u = 0; u < s->units; u++) {
        size_t candidate = NNT_GRU_CANDIDATE * s->units + u;
        double z = sigmoid(gate_sum(s, NNT_GRU_UPDATE, u));
        double r = sigmoid(gate_sum(s, NNT_GRU_RESET, u));
        double g = tanh(s->input[candidate] + r * s->product[candidate]);
        s->memo[u] = s->product[candidate];
        store_gates(s->gates, s->units, u, (double[]){z, r, g}, NNT_GRU_GATES);
        s->hidden[u] = (float)(z * s->hidden[u] + (1 - z) * g);
    }
}

static void gru_grad(const nnt_gate_step_grad *s)
{
    for (size_t u = 0; u < s->units; u++) {
        double z = s->gates[NNT_GRU_UPDATE * s->units + u];
        double r = s->gates[NNT_GRU_RESET * s->units + u];
        double g = s->gates[NNT_GRU_CANDIDATE * s->units + u];
        double dg = s->d_hidden[u] * (1 - z) * (1 - g * g);
        double dz = s->d_hidden[u] * (s->previous[u] - g) * z * (1 - z);
        double dr = dg * s->memo[u] * r * (1 - r);
        store_gates(s->d_input, s->units, u, (double[]){dz, dr, dg}, NNT_GRU_GATES);
        store_gates(s->d_product, s->units, u, (double[]){dz, dr, dg * r}, NNT_GRU_GATES);
        s->d_hidden[u] = (float)(s->d_hidden[u] * z);
    }
}

const nnt_gate_kernels nnt_gates_ref = {
    .lstm = lstm,
    .lstm_grad = lstm_grad,
    .gru = gru,
    .gru_grad = gru_grad,
};
