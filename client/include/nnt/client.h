/* Connections to the daemon. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_CLIENT_H
#define NNT_CLIENT_H

#include <nnt/common.h>

NNT_BEGIN_C

/* Any number of threads may use one at once, and so may the child of a fork(). */
typedef struct nnt_client nnt_client;

/* Connects to the daemon at `socket_path`. NULL means the one that NNT_SOCKET names, or else the
 * user's, or else the system's. Fails with -ECONNREFUSED if none runs. A call that is under way
 * when the daemon ends fails with -ECONNRESET, and the next call connects again. */
int nnt_connect(const char *socket_path, nnt_client **client, nnt_error *err);

/* The same, with options:
 *   start=true           where no socket is named and no daemon runs, start one for the user,
 *                        which exits after an idle minute and logs to nntd.log in its state folder
 *   reconnect_seconds=N  how long waiting for a run outlasts the daemon's absence (30)
 *   timeout_ms=N         as nnt_set_timeout(), and for connecting too */
int nnt_connect_with(const char *socket_path, nnt_options options, nnt_client **client,
                     nnt_error *err);

/* Sets the longest that later calls wait for the daemon at a stretch, or with 0, the default, sets
 * no limit. Waiting for a run is one stretch; a long transfer that keeps moving is not. A call that
 * waits longer fails with -ETIMEDOUT, and the client stays usable. What the call asked for may
 * still take effect. */
void nnt_set_timeout(nnt_client *client, uint64_t timeout_ms);

/* Frees the client, which no thread may still be using. Its runs go on. Accepts NULL. */
void nnt_disconnect(nnt_client *client);

/* Told how far the sending of a file or dataset has come, last with `sent_bytes` equal to
 * `total_bytes`. Returns 0 to go on; anything else fails the call with -ECANCELED. */
typedef int (*nnt_upload_callback)(void *context, const char *source, uint64_t sent_bytes,
                                   uint64_t total_bytes);

/* Sets the callback for the client's later uploads, or with NULL removes it. Set it while no other
 * thread uses the client. It is called on the thread that sends. */
void nnt_set_upload_callback(nnt_client *client, nnt_upload_callback callback, void *context);

/* Told how far a pass over a table or a folder has come that precedes the sending, such as one that
 * counts rows or finds a mean, and how far nnt_infer_files() has come. The unit is the reader's,
 * and each pass ends with `done` equal to `total`. Returns 0 to go on; anything else fails the call
 * with -ECANCELED. */
typedef int (*nnt_reading_callback)(void *context, const char *source, uint64_t done,
                                    uint64_t total);

/* As nnt_set_upload_callback(), for those passes. */
void nnt_set_reading_callback(nnt_client *client, nnt_reading_callback callback, void *context);

/* Told, in a sentence for people, of something doubtful in files that a call reads all the same. */
typedef void (*nnt_warning_callback)(void *context, const char *message);

/* As nnt_set_upload_callback(), for those warnings. */
void nnt_set_warning_callback(nnt_client *client, nnt_warning_callback callback, void *context);

NNT_END_C

#endif
