/* Speaks systemd's protocols for sockets, notifications and the journal. */
#include "daemon/manager.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/log.h"
#include "daemon/libsystemd.h"
#include "proto/frame.h"
#include "proto/nnt.pb-c.h"

static bool send_to_journal(int priority, uint32_t user, uint64_t run, const char *text)
{
    return nnt_libsystemd_get()->journal_send("MESSAGE=%s", text, "PRIORITY=%d", priority,
                                              "SYSLOG_IDENTIFIER=nntd", "NNT_USER=%" PRIu32, user,
                                              "NNT_RUN=%" PRIu64, run, NULL) >= 0;
}

int nnt_manager_attach(nnt_error *err)
{
    NNT_TRY(nnt_libsystemd_load(err));
    if (nnt_log_goes_to_journal())
        nnt_log_set_run_sink(send_to_journal);
    return 0;
}

int nnt_manager_take_socket(int *fd, nnt_error *err)
{
    const nnt_libsystemd *systemd = nnt_libsystemd_get();
    /* This also marks the descriptors close-on-exec. */
    int count = systemd ? systemd->listen_fds(false) : 0;
    if (count < 0)
        return nnt_fail(err, count, "cannot take systemd's socket: %s", strerror(-count));
    if (count > 1)
        return nnt_fail(err, -EINVAL, "systemd passed %d sockets, expected 1", count);
    /* Only a Unix socket says who its clients are. */
    if (count && systemd->is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, true, NULL, 0) <= 0)
        return nnt_fail(err, -ENOTSOCK,
                        "systemd passed something other than a listening Unix stream socket; "
                        "use ListenStream=PATH and Accept=no");
    *fd = count ? SD_LISTEN_FDS_START : -1;
    return 0;
}

void nnt_manager_turn_clients_away(const nnt_error *why)
{
    int listening;
    if (nnt_libsystemd_load(NULL) < 0 || nnt_manager_take_socket(&listening, NULL) < 0)
        return;
    /* The cause's own code, such as ENOENT, would seem to be about the client's request. */
    nnt_error refusal;
    nnt_error_set(&refusal, -EIO, "nntd cannot start: %s", why->message);
    Nnt__Pb__Error error = NNT__PB__ERROR__INIT;
    NNT_PB_SET(&error, code, EIO);
    error.message = refusal.message;
    Nnt__Pb__Reply reply = NNT__PB__REPLY__INIT;
    NNT_PB_SET(&reply, id, 0);
    reply.body_case = NNT__PB__REPLY__BODY_ERROR;
    reply.error = &error;

    struct pollfd waiting = {.fd = listening, .events = POLLIN};
    for (int i = 0; i < SOMAXCONN && poll(&waiting, 1, 0) > 0; i++) {
        NNT_AUTO_CLOSE int client = accept4(listening, NULL, NULL, SOCK_CLOEXEC);
        if (client < 0)
            return;
        nnt_frame_send(client, &reply.base, NULL);
    }
}

void nnt_manager_notify(const char *format, ...)
{
    const nnt_libsystemd *systemd = nnt_libsystemd_get();
    if (!systemd)
        return;
    char text[256];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    systemd->notify(false, text);
}

void nnt_manager_extend_timeout(uint64_t duration_ms)
{
    nnt_manager_notify("EXTEND_TIMEOUT_USEC=%" PRIu64, duration_ms * 1000);
}

uint64_t nnt_manager_watchdog_ms(void)
{
    const nnt_libsystemd *systemd = nnt_libsystemd_get();
    uint64_t microseconds;
    if (!systemd || systemd->watchdog_enabled(false, &microseconds) <= 0)
        return 0;
    return (microseconds + 999) / 1000;
}
