/* Each of the benchmark models trains. */
#include "tests/e2e/each_file.h"

#ifdef __SANITIZE_ADDRESS__
#define SANITIZED true
#else
#define SANITIZED false
#endif

/* Over ten million weights take half a minute to initialise and store under sanitizers, and these
 * models have no layer that the smaller ones and the recorded cases lack. */
static bool is_too_slow(const char *name)
{
    return SANITIZED && strstr("resnet18.ini vgg16.ini wide_linear.ini", name);
}

static void workload_trains(nnt_test_daemon *d, const char *name, const char *path)
{
    if (is_too_slow(name))
        skip();
    ctl(d, "model", "add", name, path, "--seed", "1");
    const char *run = ctl_json(d, "train", name, "--data", "random:1", "--seed", "1",
                               "--batch-size", "1", "--steps", "2");
    /* Both steps see the same sample. A loss that is not finite is null, which is no number. */
    assert_true(number_at(run, "epochs.1.train.loss") != number_at(run, "epochs.0.train.loss"));
    ctl(d, "model", "rm", name);
}

int main(void)
{
    return test_each_file("workloads/*.ini", workload_trains);
}
