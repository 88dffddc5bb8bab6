/* nntctl: the command line of nntd. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "client/nntctl/arguments.h"
#include "client/nntctl/complete.h"
#include "client/nntctl/help.h"
#include "client/nntctl/json.h"
#include "client/nntctl/terminal.h"

enum {
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_MISUSED
};

/* The daemon's socket must not take the number of a closed stream, or it would be sent our text.
 * The stand-in is read-only, so that writing to it still fails. */
static void occupy_closed_streams(void)
{
    int fd = open("/dev/null", O_RDONLY);
    while (fd >= 0 && fd <= STDERR_FILENO)
        fd = open("/dev/null", O_RDONLY);
    if (fd >= 0)
        close(fd);
}

static int show_upload(void *context, const char *source, uint64_t sent_bytes, uint64_t total_bytes)
{
    (void)context;
    if (sent_bytes < total_bytes) {
        ctl_phrase details[] = {ctl_size(sent_bytes), ctl_phrase_of("%s", source)};
        ctl_progress_draw("sending", (double)sent_bytes / (double)total_bytes, details, 2);
    } else {
        ctl_progress_erase();
    }
    return ctl_interrupt_came();
}

static int show_reading(void *context, const char *source, uint64_t done, uint64_t total)
{
    (void)context;
    if (done < total) {
        ctl_phrase name = ctl_phrase_of("%s", source);
        ctl_progress_draw("reading", (double)done / (double)total, &name, 1);
    } else {
        ctl_progress_erase();
    }
    return ctl_interrupt_came();
}

static void show_warning(void *context, const char *message)
{
    (void)context;
    nnt_log(NNT_LOG_WARNING, "%s", message);
}

static int print_version(const ctl_call *call, nnt_error *err)
{
    if (call->json)
        return ctl_json_print(CTL_JSON({"version", ctl_json_text(nnt_version())}), err);
    ctl_say("nntctl %s", nnt_version());
    return 0;
}

static int perform(ctl_call *call, nnt_error *err)
{
    if (ctl_given(call, &ctl_option_help)) {
        ctl_print_help(call);
        return 0;
    }
    if (ctl_given(call, &ctl_option_version))
        return print_version(call, err);

    NNT_TRY(nnt_connect_with(ctl_given(call, &ctl_option_socket), NNT_OPTIONS("start=true"),
                             &call->client, err));
    nnt_set_upload_callback(call->client, show_upload, NULL);
    nnt_set_reading_callback(call->client, show_reading, NULL);
    nnt_set_warning_callback(call->client, show_warning, NULL);
    return call->command->run(call, err);
}

static void report(const ctl_call *call, const nnt_error *err)
{
    ctl_progress_erase();
    fflush(stdout);
    nnt_log(ctl_interrupt_came() ? NNT_LOG_INFO : NNT_LOG_ERROR, "%s", err->message);
    if (call->json)
        ctl_json_print(CTL_JSON({"error", ctl_json_text(err->message)}), NULL);
}

int main(int argc, const char **argv)
{
    occupy_closed_streams();
    if (argc > 1 && strcmp(argv[1], CTL_COMPLETE_ARGUMENT) == 0) {
        ctl_complete((size_t)argc - 2, argv + 2);
        return EXIT_DONE;
    }

    ctl_call call = {0};
    nnt_error err = {0};
    int status = EXIT_DONE;
    if (ctl_parse(&call, argc > 0 ? (size_t)argc - 1 : 0, argv + 1, &err) < 0) {
        report(&call, &err);
        nnt_log(NNT_LOG_INFO, "see \"%s --help\"", ctl_help_topic(&call).text);
        status = EXIT_MISUSED;
    } else if (perform(&call, &err) < 0) {
        report(&call, &err);
        status = EXIT_FAILED;
    }
    nnt_disconnect(call.client);
    nnt_region_clear(&call.region);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        nnt_log(NNT_LOG_ERROR, "cannot write to standard output");
        status = EXIT_FAILED;
    }
    ctl_interrupt_pass_on();
    return status;
}
