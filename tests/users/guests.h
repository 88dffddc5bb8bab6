/* A daemon that several real users share, and short ways for them to use it. */
#pragma once

#include "tests/daemon/wire.h"

enum {
    ADMIN = 0,
    ALICE = 60001,
    BOB = 60002,

    INPUTS = 256,
    ENDLESS = 2000000000,
};

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)

#define RANDOM(count)                                                                              \
    PB(DataSource, data_source, .source_case = NNT__PB__DATA_SOURCE__SOURCE_RANDOM_SAMPLES,        \
       .random_samples = (count))
#define DATASET(name)                                                                              \
    PB(DataSource, data_source, .source_case = NNT__PB__DATA_SOURCE__SOURCE_DATASET,               \
       .dataset = (name))

/* A test that calls share_daemon() itself. Its connections are closed for it. */
int guests_setup(void **state);
int guests_teardown(void **state);
#define GUEST_TEST(name) cmocka_unit_test_setup_teardown(name, guests_setup, guests_teardown)

/* Starts the daemon with a socket that anyone may use, and with `option` unless that is NULL.
 * Skips the test unless it can act as other users. */
nnt_test_daemon *share_daemon(void **state, const char *option);

/* A connection that the kernel reports as that user's. The second also says hello. */
int connect_as(const nnt_test_daemon *daemon, uid_t user);
int open_as(const nnt_test_daemon *daemon, uid_t user);

/* Adds a model of INPUTS inputs: a frozen dense layer of `units`, which is 1 KiB for each, and then
 * a trained one with one output. It stays valid until the next call. */
Nnt__Pb__Request *model_request(char *name, unsigned units, uint64_t seed);

/* Gives its first checkpoint. */
uint64_t add_model(int fd, char *name, unsigned units, uint64_t seed);

/* Opens an upload of samples for those models, of about 1 KiB each. Valid until the next call. */
Nnt__Pb__Request *dataset_request(char *name, Nnt__Pb__DatasetOpen__Mode mode);

/* Writes that many samples of zeros to an upload. Valid until the next call. */
Nnt__Pb__Request *write_request(uint64_t upload, size_t samples);

const Nnt__Pb__Dataset *add_dataset(int fd, char *name, Nnt__Pb__DatasetOpen__Mode mode,
                                    size_t samples);

/* Infers one sample of ones. Valid until the next call. */
Nnt__Pb__Request *infer_request(char *model);
float infer(int fd, char *model);

/* Sends a request, and gives its last reply, which may be an error. */
const Nnt__Pb__Reply *last_reply(int fd, Nnt__Pb__Request *request);

/* Starts a run on one thread, which makes no checkpoint before it stops. */
uint64_t start_run(int fd, char *model, Nnt__Pb__DataSource *data, uint64_t steps);
const Nnt__Pb__Run *show_run(int fd, uint64_t run);

/* Trains for two steps, and expects that to succeed. */
void train_briefly(int fd, char *model);

uint64_t least_bytes_to_train(int fd, char *model);
