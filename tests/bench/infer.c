/* Times warm inferences of one sample as an app sees them, and prints the median as JSON. */
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/parse.h"
#include "client/lib/result.h"
#include "tests/bench/rig.h"

enum {
    WARM_UP_CALLS = 3,
    LEAST_CALLS = 5,
    MOST_CALLS = 4096,
};

static int time_call(nnt_client *client, const char *model, const nnt_tensor *input, double *ms,
                     nnt_error *err)
{
    nnt_tensor output;
    double started = nnt_clock_seconds();
    NNT_TRY(nnt_infer(client, model, input, 1, &output, 1, err));
    nnt_tensor_clear(&output);
    *ms = (nnt_clock_seconds() - started) * 1000;
    return 0;
}

static int report(nnt_client *client, const char *model, double seconds, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_model_info *info = NULL;
    NNT_TRY(nnt_model_show(client, model, &info, err));
    nnt_shape shape = info->inputs[0]->shape;
    size_t count = nnt_shape_count(&shape);
    NNT_AUTO_FREE float *values = nnt_calloc(count, sizeof *values);
    if (!values)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(i % 251) / 251;
    nnt_tensor input = {.data = values, .dtype = NNT_FLOAT32, .shape = shape};

    double ms[MOST_CALLS];
    for (int i = 0; i < WARM_UP_CALLS; i++)
        NNT_TRY(time_call(client, model, &input, ms, err));
    double end = nnt_clock_seconds() + seconds;
    size_t calls = 0;
    while (calls < LEAST_CALLS || (calls < MOST_CALLS && nnt_clock_seconds() < end))
        NNT_TRY(time_call(client, model, &input, &ms[calls++], err));
    printf("{\"ms\": %.6f}\n", bench_quantile(ms, calls, 0.5));
    return 0;
}

int main(int argc, char **argv)
{
    const char *socket = getenv("NNT_SOCKET");
    double seconds;
    if (!socket || argc != 3 || !nnt_parse_double(argv[2], &seconds)) {
        fputs("usage: NNT_SOCKET=PATH bench_infer MODEL SECONDS\n", stderr);
        return 2;
    }
    nnt_client *client = NULL;
    nnt_error err;
    int rc = nnt_connect(socket, &client, &err);
    if (rc == 0)
        rc = report(client, argv[1], seconds, &err);
    if (rc < 0)
        fprintf(stderr, "bench_infer: %s\n", err.message);
    nnt_disconnect(client);
    return rc < 0;
}
