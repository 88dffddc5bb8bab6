/* Calls that do not block, for an app's own event loop. Include <nnt/nnt.h>, which states the
 * conventions.
 *
 * Each nnt_..._async() takes the arguments of its blocking twin, and then:
 *   done, context  called exactly once, and only if the call was started. `done` may be NULL
 *   call           receives an id for nnt_loop_cancel(). It may be NULL
 * Inputs, with the data of tensors, are copied at once. Outputs are written later, on success, so
 * they must last until `done`.
 *
 * No function here waits for the daemon. A call that finds none waits for it to come back, for the
 * client's reconnect_seconds. One that is under way when the daemon ends fails, and is never sent
 * again, except that following a run goes on. Calls may end in any order, but samples are added in
 * the order of their calls. Files that a call names are read in nnt_loop_dispatch(). */
#ifndef NNT_LOOP_H
#define NNT_LOOP_H

#include <nnt/dataset.h>
#include <nnt/follow.h>

NNT_BEGIN_C

/* It belongs to one thread, and is of no use in the child of a fork(), which may only free it. */
typedef struct nnt_loop nnt_loop;

/* `failure` is NULL on success. A callback may call any function but nnt_loop_dispatch(). */
typedef void (*nnt_done_callback)(void *context, const nnt_error *failure);

/* Makes a loop for the client's daemon, with the client's present time-out as that of each call.
 * It has connections of its own, and may outlive the client. */
int nnt_loop_new(const nnt_client *client, nnt_loop **loop, nnt_error *err);

/* Cancels the outstanding calls, runs their callbacks, and frees the loop. From a callback, all
 * that happens before nnt_loop_dispatch() returns. Accepts NULL. */
void nnt_loop_free(nnt_loop *loop);

/* The descriptor that is readable when there is something to dispatch, time-outs included. It is
 * the same for the loop's whole life. Poll it, level-triggered, but do not read or close it. */
int nnt_loop_fd(const nnt_loop *loop);

/* Takes each call as far as it goes without waiting, and runs the callbacks that are due. */
int nnt_loop_dispatch(nnt_loop *loop, nnt_error *err);

/* How many calls are outstanding. With 4096, another fails to start, with -EBUSY. */
size_t nnt_loop_pending(const nnt_loop *loop);

/* Has the call fail with -ECANCELED in the next dispatch. What it has already asked of the daemon
 * may still take effect, and a run goes on. Fails with -ENOENT if the call has ended. */
int nnt_loop_cancel(nnt_loop *loop, uint64_t call, nnt_error *err);

/* Has the call fail likewise with -ETIMEDOUT unless it ends in that time from now. 0 is no limit.
 */
int nnt_loop_set_timeout(nnt_loop *loop, uint64_t call, uint64_t timeout_ms, nnt_error *err);

/* As nnt_infer_with(). */
int nnt_infer_async(nnt_loop *loop, const char *model, nnt_options options,
                    const nnt_tensor *inputs, size_t n_inputs, nnt_tensor *outputs,
                    size_t n_outputs, nnt_done_callback done, void *context, uint64_t *call,
                    nnt_error *err);

int nnt_dataset_append_async(nnt_loop *loop, const char *name, const nnt_tensor *sample,
                             const nnt_tensor *label, nnt_done_callback done, void *context,
                             uint64_t *call, nnt_error *err);

int nnt_dataset_append_sample_async(nnt_loop *loop, const char *name, const nnt_tensor *inputs,
                                    size_t n_inputs, const nnt_tensor *labels, size_t n_labels,
                                    nnt_options options, uint64_t *id, nnt_done_callback done,
                                    void *context, uint64_t *call, nnt_error *err);

int nnt_dataset_add_tensors_async(nnt_loop *loop, const char *name, const nnt_tensor *inputs,
                                  size_t n_inputs, const nnt_tensor *labels, size_t n_labels,
                                  nnt_options options, nnt_dataset_info **dataset,
                                  nnt_done_callback done, void *context, uint64_t *call,
                                  nnt_error *err);

int nnt_train_async(nnt_loop *loop, const char *model, nnt_options options, uint64_t *run,
                    nnt_done_callback done, void *context, uint64_t *call, nnt_error *err);

int nnt_eval_async(nnt_loop *loop, const char *model, nnt_options options, nnt_score **score,
                   nnt_done_callback done, void *context, uint64_t *call, nnt_error *err);

/* With `callbacks` NULL, it just waits for the run. They are given `context` too. */
int nnt_run_follow_async(nnt_loop *loop, uint64_t id, const nnt_run_callbacks *callbacks,
                         nnt_run_info **run, nnt_done_callback done, void *context, uint64_t *call,
                         nnt_error *err);

int nnt_run_cancel_async(nnt_loop *loop, uint64_t id, nnt_run_info **run, nnt_done_callback done,
                         void *context, uint64_t *call, nnt_error *err);

/* Makes any of the library's blocking calls on `client`, which is the loop's own, and returns 0 or
 * the first failure. It runs inside nnt_loop_dispatch(), on a stack of 512 KiB, and is set aside
 * whenever one of those calls would wait. So it must not hold a lock across one, or leave by a
 * throw or longjmp(). Once it is cancelled or out of time, each of them fails at once. */
typedef int (*nnt_work_callback)(void *context, nnt_client *client, nnt_error *err);

/* Any other call, or a series of calls, without blocking. Both callbacks are given `context`. */
int nnt_call_async(nnt_loop *loop, nnt_work_callback work, nnt_done_callback done, void *context,
                   uint64_t *call, nnt_error *err);

NNT_END_C

#endif
