/* Teaches a model which quadrant a point lies in, from samples in memory, and then asks it.
 *
 *     cc train_and_infer.c $(pkg-config --cflags --libs nnt) -o train_and_infer
 *     ./train_and_infer quadrants.ini
 */
#include <errno.h>
#include <nnt/nnt.h>
#include <stdio.h>

enum {
    SIDE = 20,
    SAMPLES = SIDE * SIDE,
    CLASSES = 4,
};

static const char *const class_names[CLASSES] = {"south-west", "south-east", "north-west",
                                                 "north-east"};

static int add_model(nnt_client *nnt, const char *path, nnt_error *err)
{
    int rc = nnt_model_add(nnt, "quadrants", path, NNT_OPTIONS("seed=1"), NULL, err);
    /* On a later launch it is there already, and goes on learning. */
    return rc == -EEXIST ? 0 : rc;
}

static int add_samples(nnt_client *nnt, nnt_error *err)
{
    float points[SAMPLES][2];
    int32_t classes[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        int row = i / SIDE;
        int column = i % SIDE;
        points[i][0] = (float)(2 * column + 1) / SIDE - 1;
        points[i][1] = (float)(2 * row + 1) / SIDE - 1;
        classes[i] = (points[i][0] > 0) + 2 * (points[i][1] > 0);
    }
    nnt_tensor inputs = {.data = points, .dtype = NNT_FLOAT32, .shape = {2, {SAMPLES, 2}}};
    nnt_tensor labels = {.data = classes, .dtype = NNT_INT32, .shape = {1, {SAMPLES}}};
    return nnt_dataset_add_tensors(nnt, "points", &inputs, 1, &labels, 1,
                                   NNT_OPTIONS("append=true"), NULL, err);
}

static int train(nnt_client *nnt, nnt_error *err)
{
    uint64_t id;
    nnt_run_info *run;
    if (nnt_train(nnt, "quadrants", NNT_OPTIONS("data=points", "epochs=10"), &id, err) < 0 ||
        nnt_run_wait(nnt, id, &run, err) < 0)
        return -1;

    bool done = run->state == NNT_RUN_DONE;
    if (done)
        printf("trained to a loss of %.3f\n", run->epochs[run->n_epochs - 1]->train->loss);
    else
        snprintf(err->message, sizeof err->message, "the run did not finish: %s", run->reason);
    nnt_free(run);
    return done ? 0 : -1;
}

static int classify(nnt_client *nnt, float x, float y, nnt_error *err)
{
    float point[] = {x, y};
    nnt_tensor input = {.data = point, .dtype = NNT_FLOAT32, .shape = {1, {2}}};
    nnt_tensor output;
    if (nnt_infer(nnt, "quadrants", &input, 1, &output, 1, err) < 0)
        return -1;

    const float *scores = output.data;
    int best = 0;
    for (int i = 1; i < CLASSES; i++)
        best = scores[i] > scores[best] ? i : best;
    printf("(%g, %g) is %s, with a score of %.2f\n", x, y, class_names[best], scores[best]);
    nnt_tensor_clear(&output);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s quadrants.ini\n", argv[0]);
        return 2;
    }
    nnt_client *nnt = NULL;
    nnt_error err;
    bool failed = nnt_connect_with(NULL, NNT_OPTIONS("start=true"), &nnt, &err) < 0 ||
                  add_model(nnt, argv[1], &err) < 0 || add_samples(nnt, &err) < 0 ||
                  train(nnt, &err) < 0 || classify(nnt, 0.5F, 0.75F, &err) < 0 ||
                  classify(nnt, 0.5F, -0.5F, &err) < 0;
    if (failed)
        fprintf(stderr, "%s: %s\n", argv[0], err.message);
    nnt_disconnect(nnt);
    return failed;
}
