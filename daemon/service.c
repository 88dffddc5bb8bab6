/* Starts the daemon's parts, and stops them in order. */
#include "daemon/service.h"

#include <libgen.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/paths.h"
#include "daemon/background.h"
#include "daemon/bounds.h"
#include "daemon/conditions.h"
#include "daemon/connection.h"
#include "daemon/expiry.h"
#include "daemon/inference.h"
#include "daemon/manager.h"
#include "daemon/run.h"
#include "daemon/runner/sandbox.h"
#include "daemon/tuner.h"

/* Recovery and the last checkpoints wait for the disk, for longer than systemd would by itself. */
enum {
    RECOVERY_MS = 10 * 60 * 1000,
    SHUTDOWN_MS = NNT_SHUTDOWN_GRACE_MS + 60 * 1000,
};

/* The loop ends by itself once the runs have made their checkpoints. */
static void stop(nnt_service *service, const char *why)
{
    if (service->stopping)
        return;
    service->stopping = true;
    nnt_log(NNT_LOG_INFO, "stopping: %s", why);
    nnt_manager_notify("STOPPING=1\nSTATUS=Stopping: %s", why);
    nnt_manager_extend_timeout(SHUTDOWN_MS);
    uv_timer_stop(&service->idle_timer);
    uv_timer_stop(&service->offer_timer);
    nnt_listener_close(NNT_MOVE(service->listener));
    nnt_connection_close_all(service);
    nnt_inference_stop(service->inference);
    nnt_run_suspend_all(service);
}

static void on_signal(uv_signal_t *handle, int number)
{
    stop(handle->data, number == SIGINT ? "SIGINT" : "SIGTERM");
}

static void on_idle(uv_timer_t *timer)
{
    /* Timers run before sockets are read, so the client that started us may still be waiting. */
    nnt_service *service = timer->data;
    if (nnt_listener_has_client(service->listener))
        nnt_service_review_idleness(service);
    else
        stop(service, "idle");
}

/* One app that stays connected must not keep the heap as large as a crowd has left it. */
static void trim_after_crowd(nnt_service *service)
{
    enum {
        LEAST_DEPARTURES = 8
    };
    if (service->n_connections > service->most_connections)
        service->most_connections = service->n_connections;
    if (service->most_connections < 2 * service->n_connections + LEAST_DEPARTURES)
        return;
    service->most_connections = service->n_connections;
    malloc_trim(0);
}

void nnt_service_review_idleness(nnt_service *service)
{
    if (service->stopping)
        return;
    trim_after_crowd(service);
    /* Under systemd, a timer starts the daemon again for the runs that wait. */
    bool must_wait = !service->socket_activated && nnt_background_is_waiting(service);
    if (service->n_connections || service->queue || must_wait) {
        uv_timer_stop(&service->idle_timer);
        return;
    }
    malloc_trim(0);
    if (service->config->idle_exit_ms)
        uv_timer_start(&service->idle_timer, on_idle, service->config->idle_exit_ms, 0);
}

static void on_accepted(void *owner, int fd)
{
    nnt_connection_accept(owner, fd);
}

static int watch_signals(nnt_service *service, nnt_error *err)
{
    static const int numbers[NNT_COUNT(service->signals)] = {SIGTERM, SIGINT};
    for (size_t i = 0; i < NNT_COUNT(numbers); i++) {
        uv_signal_t *handle = &service->signals[i];
        handle->data = service;
        int rc = uv_signal_init(&service->loop, handle);
        if (rc == 0)
            rc = uv_signal_start(handle, on_signal, numbers[i]);
        if (rc < 0)
            return nnt_fail(err, rc, "cannot handle signals: %s", uv_strerror(rc));
        uv_unref((uv_handle_t *)handle);
    }
    return 0;
}

static int start_listening(nnt_service *service, int passed_socket, nnt_error *err)
{
    if (passed_socket >= 0)
        return nnt_listener_adopt(&service->loop, passed_socket, on_accepted, service,
                                  &service->listener, err);
    const char *path = service->config->socket;
    if (service->config->socket_is_default) {
        NNT_AUTO_FREE char *copy = nnt_strdup(path);
        if (!copy)
            return nnt_fail_memory(err);
        NNT_TRY(nnt_make_dirs(dirname(copy), err));
    }
    return nnt_listener_open(&service->loop, path, service->config->socket_mode, on_accepted,
                             service, &service->listener, err);
}

static int choose_swap_dir(nnt_service *service, nnt_error *err)
{
    const char *given = service->config->swap_dir;
    service->swap_dir = given ? nnt_strdup(given) : nnt_format("%s/swap", service->state_dir);
    if (!service->swap_dir)
        return nnt_fail_memory(err);
    return given ? 0 : nnt_make_dirs(service->swap_dir, err);
}

static void announce(nnt_service *service)
{
    nnt_log(NNT_LOG_INFO, "version %s, listening on %s, state in %s", NNT_VERSION,
            nnt_listener_path(service->listener), service->state_dir);
    nnt_sandbox_log_gaps(service->state_dir, service->config->plugin_dir, service->swap_dir);
    nnt_manager_notify("READY=1\nSTATUS=Ready");
    nnt_watchdog_start(service);
}

static int start(nnt_service *service, nnt_store *store, int passed_socket, nnt_error *err)
{
    uv_timer_init(&service->loop, &service->idle_timer);
    service->idle_timer.data = service;
    uv_timer_init(&service->loop, &service->offer_timer);
    service->offer_timer.data = service;
    nnt_queue_init(service);
    NNT_TRY(choose_swap_dir(service, err));
    uv_timer_init(&service->loop, &service->retry_timer);
    service->retry_timer.data = service;
    uv_unref((uv_handle_t *)&service->retry_timer);
    NNT_TRY(watch_signals(service, err));
    NNT_TRY(nnt_conditions_start(service, err));
    NNT_TRY(nnt_background_start(service, store, err));
    NNT_TRY(nnt_inference_new(&service->inference, err));
    NNT_TRY(nnt_run_load_unfinished(service, store, err));
    NNT_TRY(nnt_store_thread_start(&service->loop, store, &service->store, err));
    NNT_TRY(nnt_expiry_start(service, &service->expiry, err));
    NNT_TRY(start_listening(service, passed_socket, err));
    NNT_TRY(nnt_tuner_start(service, err));

    announce(service);
    nnt_queue_advance(service);
    return 0;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void clean_up(nnt_service *service)
{
    nnt_store_thread_stop(service->store);
    nnt_run_free_all(service);
    nnt_inference_free(service->inference);
    free(service->swap_dir);
    uv_walk(&service->loop, close_handle, NULL);
    uv_run(&service->loop, UV_RUN_DEFAULT);
    uv_loop_close(&service->loop);
    nnt_expiry_free(service->expiry);
    nnt_background_free(service->background);
    nnt_conditions_free(service->conditions);
    nnt_tuner_free(service->tuner);
}

/* The usual soft limit of 1024 is there for select(), which nothing here uses. */
static void allow_more_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int nnt_service_run(const nnt_config *config, nnt_error *err)
{
    allow_more_descriptors();
    struct sockaddr_un address;
    int passed_socket;
    NNT_TRY(nnt_manager_attach(err));
    NNT_TRY(nnt_manager_take_socket(&passed_socket, err));
    if (passed_socket < 0)
        NNT_TRY(nnt_socket_address(config->socket, &address, err));

    nnt_manager_notify("STATUS=Opening the state folder");
    nnt_manager_extend_timeout(RECOVERY_MS);
    /* The store's lock comes first, so that a second daemon leaves the first one's socket alone. */
    NNT_AUTO(nnt_store) store = NULL;
    NNT_TRY(nnt_store_open(config->state_dir, &store, err));
    nnt_store_set_quota(store, config->user_disk_bytes);

    nnt_service service = {
        .config = config,
        .state_dir = nnt_store_folder(store),
        .started_seconds = nnt_clock_seconds(),
        .socket_activated = passed_socket >= 0,
    };
    int rc = uv_loop_init(&service.loop);
    if (rc < 0)
        return nnt_fail(err, rc, "cannot start the event loop: %s", uv_strerror(rc));
    rc = start(&service, store, passed_socket, err);
    if (rc == 0)
        uv_run(&service.loop, UV_RUN_DEFAULT);
    clean_up(&service);
    return rc;
}
