/* A real store in a fresh folder, and short ways to fill and inspect it. */
#pragma once

#include "storage/datasets.h"
#include "storage/model_copy.h"
#include "storage/runs.h"
#include "tests/support/test.h"

enum {
    ALICE = 1000,
    BOB = 1001,
};

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Set up afresh for each STORE_TEST. */
extern nnt_store *store;
extern nnt_region region;
extern nnt_error err;

int store_setup(void **state);
int store_teardown(void **state);
#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, store_setup, store_teardown)

#define OK(call) assert_ok(call, err)
#define assert_fails(call, error, part)                                                            \
    do {                                                                                           \
        assert_int_equal((call), -(error));                                                        \
        assert_contains(err.message, (part));                                                      \
    } while (0)

void open_store(void);
void close_store(void);
void reopen_store(void);

/* Runs `work` on the store in a child that is then killed with SIGKILL, and opens it again. */
void crash_after(void (*work)(void));

/* The state folder */

const char *state_path(const char *name);
uint64_t file_bytes(const char *name);
uint64_t folder_bytes(const char *name);
bool state_contains(const void *data, size_t size_bytes);

/* Runs SQL through a connection of its own, and gives the first value selected. */
int64_t query(const char *sql);

/* Tensors are bytes that follow from a seed. */

void fill(void *data, size_t size_bytes, uint64_t seed);
void write_tensor(nnt_checkpoint_writer *writer, const char *name, size_t size_bytes,
                  uint64_t seed);
void assert_tensor(uid_t owner, uint64_t checkpoint, const char *name, size_t size_bytes,
                   uint64_t seed);

/* These make one tensor, "w", and give the checkpoint. Runs are ALICE's. */
uint64_t add_model(uid_t owner, const char *name, size_t size_bytes, uint64_t seed);
uint64_t commit_step(uint64_t run, uint64_t step, size_t size_bytes, bool kept);

/* These go through all the slices, and leave a failure in `err`. */
int copy_model(uid_t owner, const char *from, uid_t new_owner, const char *to);
int restore_checkpoint(uid_t owner, const char *model, uint64_t id);

uint64_t add_run(const char *model, const nnt_stored_dataset *data);
nnt_stored_run get_run(uint64_t run);
void end_run(uint64_t run, nnt_stored_run_state state);
uint64_t current_checkpoint(const char *model);
bool is_listed(uint64_t checkpoint);

/* Sample n is three floats, {n, -n, 0.5}, and a byte, n % 10. */

enum {
    SAMPLE_BYTES = 13
};

extern const nnt_stored_field sample_fields[2];

unsigned char *make_samples(size_t first, size_t count);
nnt_dataset_writer *stage_samples(const char *name, nnt_stored_dataset_mode mode, size_t first,
                                  size_t count);
nnt_stored_dataset add_samples(const char *name, nnt_stored_dataset_mode mode, size_t first,
                               size_t count);

/* Checks that ALICE's dataset is exactly samples 0 to count - 1. */
void assert_samples(uint64_t dataset, size_t count);
