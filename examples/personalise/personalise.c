/* An app whose swipe recogniser adapts to its user, who holds the device askew.
 *
 * The app only appends samples and infers. The daemon tunes the model in the background, and keeps
 * the new weights only if they are better. Run it against a daemon that has not seen it before:
 *
 *     cc personalise.c $(pkg-config --cflags --libs nnt) -lm -o personalise
 *     ./personalise swipes.ini
 */
#include <math.h>
#include <nnt/nnt.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DIRECTIONS = 4,
    SWIPES = 200,
    CALIBRATION_SWIPES = 40,
};

static const double UPRIGHT_DEGREES = 0;
static const double ASKEW_DEGREES = 50;

static nnt_client *nnt;
static nnt_error err;

static void check(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "personalise: %s\n", err.message);
        exit(1);
    }
}

/* Stands in for the touch screen: a swipe in that direction, up to 25 degrees off. */
static void swipe(int direction, double tilt_degrees, float movement[2])
{
    static uint32_t noise = 1;
    noise = noise * 1664525 + 1013904223;
    double degrees = 90 * direction + tilt_degrees + 50 * ((double)noise / UINT32_MAX - 0.5);
    double radians = degrees * acos(-1) / 180;
    movement[0] = (float)cos(radians);
    movement[1] = (float)sin(radians);
}

static void record_swipes(const char *dataset, int count, double tilt_degrees, bool mislabel)
{
    for (int i = 0; i < count; i++) {
        float movement[2];
        swipe(i % DIRECTIONS, tilt_degrees, movement);
        int32_t meant = (mislabel ? i + 1 : i) % DIRECTIONS;
        nnt_tensor sample = {.data = movement, .dtype = NNT_FLOAT32, .shape = {1, {2}}};
        nnt_tensor label = {.data = &meant, .dtype = NNT_INT32};
        check(nnt_dataset_append(nnt, dataset, &sample, &label, &err));
    }
}

static int recognise(float movement[2])
{
    nnt_tensor input = {.data = movement, .dtype = NNT_FLOAT32, .shape = {1, {2}}};
    nnt_tensor output;
    check(nnt_infer(nnt, "swipes", &input, 1, &output, 1, &err));
    const float *scores = output.data;
    int best = 0;
    for (int i = 1; i < DIRECTIONS; i++)
        best = scores[i] > scores[best] ? i : best;
    nnt_tensor_clear(&output);
    return best;
}

static void report_accuracy(const char *when)
{
    int right = 0;
    for (int i = 0; i < 100; i++) {
        float movement[2];
        swipe(i % DIRECTIONS, ASKEW_DEGREES, movement);
        right += recognise(movement) == i % DIRECTIONS;
    }
    printf("%s: %d%% of the user's swipes are recognised\n", when, right);
}

/* A real app would ship these weights. */
static void add_factory_model(const char *path)
{
    uint64_t run;
    check(nnt_model_add(nnt, "swipes", path, NNT_OPTIONS("seed=1"), NULL, &err));
    record_swipes("factory", CALIBRATION_SWIPES, UPRIGHT_DEGREES, false);
    check(nnt_train(nnt, "swipes", NNT_OPTIONS("data=factory", "seed=1"), &run, &err));
    check(nnt_run_wait(nnt, run, NULL, &err));
}

/* An order is checked against its dataset, so it follows the first sample. The held-out share has
 * the same labels as the rest, right or wrong: only the guard set can tell wrong ones. */
static void learn_from(const char *dataset, bool mislabel)
{
    char data[64];
    char due[64];
    snprintf(data, sizeof data, "data=%s", dataset);
    snprintf(due, sizeof due, "min_samples=%d", SWIPES);
    record_swipes(dataset, 1, ASKEW_DEGREES, mislabel);
    check(nnt_tune_add(nnt, dataset, "swipes",
                       NNT_OPTIONS(data, due, "holdout=0.2", "guard=calibration", "seed=1"), NULL,
                       &err));
    record_swipes(dataset, SWIPES - 1, ASKEW_DEGREES, mislabel);
}

/* A real app need not do this: the daemon starts an order that is due by itself. */
static void await_decision(const char *name)
{
    nnt_tune_order_info *order;
    check(nnt_tune_run(nnt, name, NULL, NULL, &err));
    check(nnt_tune_wait(nnt, name, &order, &err));
    for (size_t i = 0; i < order->n_decisions; i++) {
        const nnt_tune_decision_info *decision = order->decisions[i];
        printf("order %s: %s: %s\n", name, nnt_tune_outcome_string(decision->outcome),
               decision->reason);
    }
    nnt_free(order);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s swipes.ini\n", argv[0]);
        return 2;
    }
    check(nnt_connect_with(NULL, NNT_OPTIONS("start=true"), &nnt, &err));
    add_factory_model(argv[1]);
    report_accuracy("as shipped");

    /* The app asks for these swipes one by one, so it can trust their labels. */
    record_swipes("calibration", CALIBRATION_SWIPES, ASKEW_DEGREES, false);

    learn_from("everyday", false);
    await_decision("everyday");
    report_accuracy("after tuning");

    learn_from("mislabelled", true);
    await_decision("mislabelled");
    report_accuracy("after wrong labels");

    nnt_disconnect(nnt);
    return 0;
}
