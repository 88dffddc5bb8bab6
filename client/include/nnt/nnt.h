/* libnnt: trains and runs neural networks through the nntd daemon.
 *
 * Errors. A function that can fail returns 0, or a negative errno with the cause in `err`, which
 * may be NULL. Outputs are written only on success.
 *
 * Ownership. Arguments are borrowed for the call. A result (an nnt_..._info, nnt_..._list or
 * nnt_score) is allocated by the library and released, with all it points to, by one nnt_free().
 * Pass NULL in place of a result that you do not want. Results gain members at their ends in later
 * versions, so never allocate or copy one. Their strings are never NULL, but may be empty.
 *
 * Threads. Calls block. A client serves one thread at a time; use one for each thread. The library
 * starts no thread, installs no signal handler and prints nothing.
 *
 * Files are read and written by the calling process, with its own rights. */
#ifndef NNT_NNT_H
#define NNT_NNT_H

#include <nnt/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Options are "key=value" words in an array that ends with NULL, or just NULL for none. The last
 * value of a key wins, and an unknown key is an error. NNT_OPTIONS("epochs=5", "seed=1") makes
 * such an array as an argument of a call. */
typedef const char *const *nnt_options;

#ifdef __cplusplus
#include <initializer_list>
#define NNT_OPTIONS(...) (std::initializer_list<const char *>{__VA_ARGS__, nullptr}.begin())
extern "C" {
#else
#define NNT_OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#endif

/* The library's version, such as "0.1.0". */
const char *nnt_version(void);

/* Releases a result. Accepts NULL. */
void nnt_free(void *result);

/* ---- Connections ---- */

typedef struct nnt_client nnt_client;

/* Connects to the daemon at `socket_path`. NULL means the one that NNT_SOCKET names, or else the
 * user's, or else the system's. Fails with -ECONNREFUSED if none runs. A call that is under way
 * when the daemon ends fails with -ECONNRESET, and the next call connects again. */
int nnt_connect(const char *socket_path, nnt_client **client, nnt_error *err);

/* The same, with options:
 *   start=true           where no socket is named and no daemon runs, start one for the user,
 *                        which exits after an idle minute and logs to nntd.log in its state folder
 *   reconnect_seconds=N  how long waiting for a run outlasts the daemon's absence (30) */
int nnt_connect_with(const char *socket_path, nnt_options options, nnt_client **client,
                     nnt_error *err);

/* Frees the client. Its runs go on. Accepts NULL. */
void nnt_disconnect(nnt_client *client);

/* Told how far the sending of a file or dataset has come, last with `sent_bytes` equal to
 * `total_bytes`. Returns 0 to go on; anything else fails the call with -ECANCELED. */
typedef int (*nnt_upload_callback)(void *context, const char *source, uint64_t sent_bytes,
                                   uint64_t total_bytes);

/* Sets the callback for the client's later uploads, or with NULL removes it. */
void nnt_set_upload_callback(nnt_client *client, nnt_upload_callback callback, void *context);

typedef struct nnt_status_info {
    const char *version; /* The daemon's. */
    const char *socket_path;
    const char *state_dir;
    uint32_t pid;
    uint32_t threads;
    uint32_t connections;
    uint32_t runners;
    uint32_t runs_running;
    uint32_t runs_queued;
    uint64_t uptime_ms;
    uint64_t rss_bytes;
    uint64_t models;
    uint64_t datasets;
    uint64_t stored_bytes;
    uint64_t allowance_bytes; /* Of memory, for all runners together. */
    uint64_t reserved_bytes;  /* The part of it that runners hold. */
    uint32_t jobs_awaiting_memory;
} nnt_status_info;

int nnt_status(nnt_client *client, nnt_status_info **status, nnt_error *err);

/* ---- Tensors ---- */

/* The lengths of some axes; the last varies fastest. This layout never changes. */
typedef struct nnt_shape {
    size_t rank;
    size_t dims[NNT_MAX_RANK];
} nnt_shape;

/* A dense array. This layout never changes. */
typedef struct nnt_tensor {
    const void *data;
    nnt_dtype dtype;
    float scale; /* Multiplies each value. 0 means 1/255 for an NNT_UINT8 input, and else 1. */
    nnt_shape shape;
} nnt_tensor;

/* "float32", "uint8" or "int32". */
const char *nnt_dtype_string(nnt_dtype dtype);

/* The number of elements. */
size_t nnt_shape_count(const nnt_shape *shape);

/* Reads a .npy or IDX file, gzipped or not, keeping its shape. Options:
 *   limit=N  keep at most the first N entries of the first axis
 *   scale=X  the tensor's scale */
int nnt_tensor_load(const char *path, nnt_options options, nnt_tensor *tensor, nnt_error *err);

/* Writes the values, unscaled, as a .npy file, replacing `path` atomically. */
int nnt_tensor_save(const char *path, const nnt_tensor *tensor, nnt_error *err);

/* Releases a tensor that nnt_tensor_load() or nnt_infer() filled, or a zeroed one, and zeroes it.
 */
void nnt_tensor_clear(nnt_tensor *tensor);

/* ---- Models ---- */

/* An input, label or output. */
typedef struct nnt_port_info {
    const char *name;
    nnt_shape shape; /* Of one sample. */
} nnt_port_info;

typedef struct nnt_layer_info {
    const char *name;
    const char *type;
    size_t n_inputs;
    const char **inputs; /* The names of the layers that it reads. */
    size_t n_outputs;
    nnt_port_info **outputs;
    uint64_t parameters;
    bool trainable;
} nnt_layer_info;

typedef struct nnt_model_info {
    const char *name;
    uint64_t checkpoint; /* The current one. */
    int64_t created_unix_ms;
    uint64_t parameters;
    /* From here on, members are zero or empty in a list. */
    uint64_t trainable_parameters;
    const char *loss;
    const char *optimizer;
    uint64_t batch_size;
    uint64_t epochs;
    size_t n_layers;
    nnt_layer_info **layers;
    size_t n_inputs;
    nnt_port_info **inputs;
    size_t n_labels;
    nnt_port_info **labels;
    size_t n_outputs;
    nnt_port_info **outputs;
    size_t n_warnings;
    const char **warnings;
} nnt_model_info;

typedef struct nnt_model_list {
    size_t count;
    nnt_model_info **items;
} nnt_model_list;

/* Stores the model that the INI file at `path` describes, with its backbones. Options:
 *   weights=FILE       its weights, in the format that the extension names
 *   with_weights=true  its weights are in the file that its save_path names
 *   seed=N             for initialising the weights, where neither is given
 * Any other is a setting, [SECTION.]KEY=VALUE, that overrides the file: "optimizer.type=sgd". */
int nnt_model_add(nnt_client *client, const char *name, const char *path, nnt_options options,
                  nnt_model_info **model, nnt_error *err);

int nnt_list_models(nnt_client *client, nnt_model_list **models, nnt_error *err);
int nnt_model_show(nnt_client *client, const char *name, nnt_model_info **model, nnt_error *err);
int nnt_model_copy(nnt_client *client, const char *from, const char *to, nnt_model_info **model,
                   nnt_error *err);
int nnt_model_remove(nnt_client *client, const char *name, nnt_error *err);

/* Writes the model in the format that the extension of `path` names, replacing the file
 * atomically: .bin for its weights, .ini for its description. Options:
 *   checkpoint=ID      the weights of this checkpoint, instead of the current ones
 *   moments=true       follow the weights with Adam's moments
 *   with_weights=true  beside NAME.ini, write NAME.bin and make that its save_path */
int nnt_model_export(nnt_client *client, const char *name, const char *path, nnt_options options,
                     nnt_error *err);

/* ---- The types of layer ---- */

/* A key of a layer's section in an INI file. */
typedef struct nnt_key_info {
    const char *name;
    const char *doc;
    const char *kind; /* What its value looks like, in words. */
    bool required;
    const char *default_value; /* Empty if it has none, or one that depends on other keys. */
    size_t n_choices;          /* 0 unless its value is one of a few words. */
    const char **choices;
} nnt_key_info;

typedef struct nnt_layer_type_info {
    const char *type;
    const char *doc;
    bool weighted; /* It also has the list's weight_keys. */
    size_t n_keys;
    nnt_key_info **keys;
} nnt_layer_type_info;

typedef struct nnt_layer_type_list {
    size_t count;
    nnt_layer_type_info **items;
    size_t n_common_keys; /* Those of every layer. */
    nnt_key_info **common_keys;
    size_t n_weight_keys;
    nnt_key_info **weight_keys;
} nnt_layer_type_list;

/* The layers that are built into the daemon, in alphabetical order. */
int nnt_list_layer_types(nnt_client *client, nnt_layer_type_list **types, nnt_error *err);

/* ---- Datasets ---- */

/* One part of each sample. */
typedef struct nnt_field_info {
    const char *name;
    bool is_label;
    nnt_dtype dtype;
    nnt_shape shape; /* Of one sample. */
    float scale;
    double min; /* Of the stored values, before scaling. NaN if unknown. */
    double max;
} nnt_field_info;

typedef struct nnt_dataset_info {
    const char *name;
    uint64_t samples;
    uint64_t size_bytes;
    int64_t created_unix_ms;
    size_t n_fields;
    nnt_field_info **fields;
} nnt_dataset_info;

typedef struct nnt_dataset_list {
    size_t count;
    nnt_dataset_info **items;
} nnt_dataset_list;

/* Stores all the samples of `source`, or on failure none. It is an IDX or .npy file, gzipped or
 * not, or one for each input ("a.npy,b.npy"), or a raw .dat file, or "random:N". Options:
 *   labels=FILE  class numbers or rows of targets, for an IDX or .npy source; likewise a list
 *   model=NAME   which the samples must fit; it gives a .dat or random source its shapes
 *   scale=X      multiplies the inputs as they are read (1/255 for bytes, else 1)
 *   seed=N       for a random source
 *   append=true  add to the dataset if it exists */
int nnt_dataset_add(nnt_client *client, const char *name, const char *source, nnt_options options,
                    nnt_dataset_info **dataset, nnt_error *err);

/* The same from memory. The first axis of every tensor counts the samples. Its option is append. */
int nnt_dataset_add_tensors(nnt_client *client, const char *name, const nnt_tensor *inputs,
                            size_t n_inputs, const nnt_tensor *labels, size_t n_labels,
                            nnt_options options, nnt_dataset_info **dataset, nnt_error *err);

/* Adds one sample, creating the dataset if it is missing. The tensors have no axis for samples; a
 * class number is an NNT_INT32 of rank 0. `label` may be NULL. */
int nnt_dataset_append(nnt_client *client, const char *name, const nnt_tensor *sample,
                       const nnt_tensor *label, nnt_error *err);

int nnt_list_datasets(nnt_client *client, nnt_dataset_list **datasets, nnt_error *err);
int nnt_dataset_show(nnt_client *client, const char *name, nnt_dataset_info **dataset,
                     nnt_error *err);
int nnt_dataset_remove(nnt_client *client, const char *name, nnt_error *err);

/* ---- Training, evaluation and inference ---- */

typedef struct nnt_score {
    double loss;
    double accuracy; /* 0 to 1, or NaN if there is none. */
    uint64_t samples;
} nnt_score;

/* Starts a run and gives its id, without waiting for it. Options:
 *   data=D, valid=D, test=D  D is "random:N", or else the name of a stored dataset, or else a file
 *                            that is sent for this run only. Without data, the model's
 *                            own dataset sections stand in for those that are not given
 *   labels=FILE, valid_labels=FILE, test_labels=FILE, scale=X  for files, as in nnt_dataset_add()
 *   steps=N                  run exactly N steps
 *   seed=N, threads=N
 *   memory=SIZE              its budget: the most that it may have resident, such as 64M or 1.5G.
 *                            Too little fails with -ENOSPC, naming the least that would do
 *   checkpoint_every=STEPS
 * Any other is a setting, as in nnt_model_add(), for this run only: "epochs=5", "batch_size=32". */
int nnt_train(nnt_client *client, const char *model, nnt_options options, uint64_t *run,
              nnt_error *err);

/* Scores the current weights. Takes data, labels, scale, seed, threads, memory and settings.
 * Without data, it uses the model's own test set, or else its validation set. */
int nnt_eval(nnt_client *client, const char *model, nnt_options options, nnt_score **score,
             nnt_error *err);

/* Runs the current weights. Each input is one sample, or its first axis counts samples. Fills
 * `outputs` with the model's first `n_outputs`, as float32 of shape [samples, C, H, W]; release
 * each with nnt_tensor_clear(). All come from one checkpoint, or the call fails with -EAGAIN. */
int nnt_infer(nnt_client *client, const char *model, const nnt_tensor *inputs, size_t n_inputs,
              nnt_tensor *outputs, size_t n_outputs, nnt_error *err);

/* The same, with the option memory=SIZE, as in nnt_train(). */
int nnt_infer_with(nnt_client *client, const char *model, nnt_options options,
                   const nnt_tensor *inputs, size_t n_inputs, nnt_tensor *outputs, size_t n_outputs,
                   nnt_error *err);

/* ---- Plans ---- */

typedef enum nnt_plan_action {
    NNT_PLAN_RECOMPUTE = 1,
    NNT_PLAN_SWAP = 2,
} nnt_plan_action;

/* "recompute" or "swap". */
const char *nnt_plan_action_string(nnt_plan_action action);

/* A tensor that is not simply kept. */
typedef struct nnt_plan_choice_info {
    nnt_plan_action action;
    const char *layer; /* Or a variable's name. */
    const char *op;    /* Empty for a variable. */
    uint64_t size_bytes;
} nnt_plan_choice_info;

typedef enum nnt_plan_block_kind {
    NNT_PLAN_BLOCK_ACTIVATION = 1,
    NNT_PLAN_BLOCK_SCRATCH = 2,
    NNT_PLAN_BLOCK_VARIABLE = 3, /* Read from swap. */
    NNT_PLAN_BLOCK_RECOMPUTED = 4,
    NNT_PLAN_BLOCK_SWAPPED_IN = 5,
} nnt_plan_block_kind;

/* "activation", "scratch", "variable", "recomputed" or "swapped_in". */
const char *nnt_plan_block_kind_string(nnt_plan_block_kind kind);

/* A part of the workspace, in use from moment `first` to moment `last`, both included. */
typedef struct nnt_plan_block_info {
    nnt_plan_block_kind kind;
    const char *layer;
    uint64_t offset;
    uint64_t size_bytes;
    uint32_t first;
    uint32_t last;
} nnt_plan_block_info;

typedef struct nnt_plan_info {
    uint64_t budget_bytes;           /* As asked for, or 0. */
    uint64_t memory_bytes;           /* The most that a run would have resident. */
    uint64_t min_memory_bytes;       /* The least budget that works. */
    uint64_t unlimited_memory_bytes; /* memory_bytes without any limit. */
    uint64_t arena_bytes;
    uint64_t live_peak_bytes; /* The most of the arena that is in use at once. */
    /* By kind, wherever they are kept, at the peak of a step without any limit. */
    uint64_t weight_bytes;
    uint64_t optimizer_state_bytes;
    uint64_t activation_bytes; /* With gradients. */
    uint64_t scratch_bytes;
    uint64_t process_bytes; /* Code, stacks and buffers outside the arena. */
    uint32_t batch_size;
    uint32_t part_size; /* Samples computed at once; below batch_size if the batch is split. */
    uint64_t swap_write_bytes_per_step;
    uint64_t swap_read_bytes_per_step;
    double slowdown; /* The estimated step time over that without any limit. */
    size_t n_choices;
    nnt_plan_choice_info **choices;
    uint64_t resident_variable_bytes; /* The arena is these, and then the workspace. */
    uint32_t moments;                 /* The ops of a step. */
    size_t n_blocks;
    nnt_plan_block_info **blocks;
    size_t n_warnings;
    const char **warnings;
} nnt_plan_info;

/* Tells what training would need, without training. Takes memory, threads and settings, as in
 * nnt_train(). */
int nnt_plan(nnt_client *client, const char *model, nnt_options options, nnt_plan_info **plan,
             nnt_error *err);

/* ---- Runs ---- */

typedef enum nnt_run_state {
    NNT_RUN_QUEUED = 1,
    NNT_RUN_RUNNING = 2,
    NNT_RUN_PAUSED = 3,
    NNT_RUN_DONE = 4,
    NNT_RUN_FAILED = 5,
    NNT_RUN_CANCELLED = 6,
} nnt_run_state;

/* "queued", "running" and so on. */
const char *nnt_run_state_string(nnt_run_state state);

typedef struct nnt_epoch_info {
    uint64_t epoch;   /* From 1. */
    nnt_score *train; /* Each is NULL if it was not measured. */
    nnt_score *valid;
    nnt_score *test;
    double seconds;
    double learning_rate;
    uint64_t steps; /* Of the run, when the epoch ended. */
} nnt_epoch_info;

typedef struct nnt_run_info {
    uint64_t id;
    const char *model;
    const char *data;
    nnt_run_state state;
    const char *reason; /* Why it failed, or why it waits. */
    uint64_t seed;
    uint32_t threads;
    uint64_t checkpoint; /* Its latest, or 0. */
    int64_t created_unix_ms;
    int64_t ended_unix_ms; /* 0 until it ends. */
    uint64_t steps;        /* Done so far. */
    uint64_t total_steps;
    uint64_t epoch; /* The one under way, from 1. */
    uint64_t total_epochs;
    nnt_score *train; /* Of that epoch so far, or NULL. */
    double step_ms;   /* The median. */
    double samples_per_second;
    double seconds_left;
    uint64_t peak_rss_bytes;
    size_t n_epochs; /* Finished ones, in order; past 10,000, with gaps. A list has none. */
    nnt_epoch_info **epochs;
    uint64_t best_checkpoint; /* On validation, or 0 if it keeps none. */
    uint64_t best_epoch;
    bool stopped_early;
    const char *save_path; /* What nnt_run_write_files() writes. A list has neither. */
    const char *save_best_path;
    uint64_t budget_bytes; /* 0 for none. */
    uint64_t swap_read_bytes;
    uint64_t swap_written_bytes;
    double stalled_seconds; /* Spent waiting for swap. */
} nnt_run_info;

typedef struct nnt_run_list {
    size_t count;
    nnt_run_info **items;
} nnt_run_list;

/* The runs of `model`, or with NULL of every model. */
int nnt_list_runs(nnt_client *client, const char *model, nnt_run_list **runs, nnt_error *err);

int nnt_run_show(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err);

/* Waits until the run ends, even across a restart of the daemon. It succeeds however the run
 * ended, so look at the result's `state` and `reason`. */
int nnt_run_wait(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err);

/* Shown the run, which it must not keep. It may use the client, to cancel the run for example.
 * Returns 0 to go on; anything else fails the watch with -ECANCELED and leaves the run going. */
typedef int (*nnt_run_callback)(void *context, const nnt_run_info *run);

/* nnt_run_wait() that calls `callback` at the start, on each change including the last, and a few
 * times a second in between, so that it can act on a flag that a signal handler set. */
int nnt_run_watch(nnt_client *client, uint64_t id, nnt_run_callback callback, void *context,
                  nnt_run_info **run, nnt_error *err);

/* For a run that is done, writes its last weights to its save_path and its best to its
 * save_best_path, where it has them. Each is a .bin file with moments, replaced atomically. */
int nnt_run_write_files(nnt_client *client, uint64_t id, nnt_error *err);

/* Returns once the run has ended. The result has no epochs. */
int nnt_run_cancel(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err);

/* Has a run that has started save a checkpoint, and go on from the same step under another budget,
 * or with 0 under none. Returns once it does. If the budget is too small, it fails with -ENOSPC and
 * the run goes on as before. The result has no epochs. */
int nnt_run_set_budget(nnt_client *client, uint64_t id, uint64_t budget_bytes, nnt_run_info **run,
                       nnt_error *err);

/* ---- Checkpoints ---- */

typedef struct nnt_checkpoint_info {
    uint64_t id;
    uint64_t step;
    uint64_t run; /* 0 if no run made it. */
    uint64_t size_bytes;
    int64_t created_unix_ms;
    bool current;
    bool kept; /* Saved on request, so never removed to make room. */
} nnt_checkpoint_info;

typedef struct nnt_checkpoint_list {
    size_t count;
    nnt_checkpoint_info **items;
} nnt_checkpoint_list;

int nnt_list_checkpoints(nnt_client *client, const char *model, nnt_checkpoint_list **checkpoints,
                         nnt_error *err);

/* Has a run save a checkpoint, and returns once that is durable. */
int nnt_checkpoint_save(nnt_client *client, uint64_t run, nnt_checkpoint_info **checkpoint,
                        nnt_error *err);

/* Makes a checkpoint the model's current one. */
int nnt_checkpoint_restore(nnt_client *client, const char *model, uint64_t id,
                           nnt_checkpoint_info **checkpoint, nnt_error *err);

int nnt_checkpoint_remove(nnt_client *client, uint64_t id, nnt_error *err);

#ifdef __cplusplus
}
#endif

#endif
