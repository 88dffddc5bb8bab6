/* Clients that hang up in the middle of things, or never read. They speak the protocol directly. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/paths.h"
#include "tests/daemon/wire.h"
#include "tests/soak/known.h"
#include "tests/soak/roles.h"

enum {
    INLINE_SAMPLES = 256,
    SHARED_SAMPLES = 4096,
    SAMPLE_BYTES = SOAK_NARROW * sizeof(float),
    MOST_UNREAD = 2000,
    /* Past the minute after which the daemon gives up on what such a client asked for. */
    LONGEST_DEAFNESS_SECONDS = 90,
};

static uint8_t zeros[INLINE_SAMPLES * SAMPLE_BYTES];

static int tell(int fd, Nnt__Pb__Request *request, nnt_error *err)
{
    NNT_PB_SET(request, id, 1);
    return nnt_frame_send(fd, &request->base, err);
}

/* Gives the id of the upload that the request opens, if it opens one. */
static int call(int fd, Nnt__Pb__Request *request, uint64_t *upload, nnt_error *err)
{
    NNT_TRY(tell(fd, request, err));
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
    NNT_TRY(nnt_frame_receive(fd, &nnt__pb__reply__descriptor, &reply, err));
    if (reply->body_case == NNT__PB__REPLY__BODY_ERROR)
        return soak_wrong(err, "%s", reply->error->message);
    if (upload && reply->body_case == NNT__PB__REPLY__BODY_UPLOAD)
        *upload = reply->upload->id;
    return 0;
}

static int greet(const soak_client *client, int *out, nnt_error *err)
{
    struct sockaddr_un address;
    NNT_TRY(nnt_socket_address(client->crowd->daemon->socket, &address, err));
    NNT_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return nnt_fail(err, errno == ENOENT ? -ECONNREFUSED : -errno, "cannot connect");
    Nnt__Pb__Hello *hello = PB(Hello, hello, .has_protocol = true, .protocol = NNT_PROTOCOL_SHARED);
    NNT_TRY(call(fd, REQUEST(HELLO, hello), NULL, err));
    *out = nnt_move_fd(&fd);
    return 0;
}

#define INFER_ON(...)                                                                              \
    PB(Infer, infer, .model = SOAK_CHANGING, .n_inputs = 1,                                        \
       .inputs = (Nnt__Pb__Tensor *[]){PB(Tensor, tensor, .has_dtype = true, .dtype = NNT_FLOAT32, \
                                          .scale = 1, .n_dims = 2, __VA_ARGS__)})
#define INLINE_INFERENCE                                                                           \
    REQUEST(INFER, INFER_ON(.dims = (uint64_t[]){INLINE_SAMPLES, SOAK_NARROW}, .has_data = true,   \
                            .data = {sizeof zeros, zeros}))
#define EXPORT REQUEST(EXPORT_MODEL, PB(Export, export, .model = SOAK_FIXED, .format = "bin"))

static int pack(Nnt__Pb__Request *request, uint8_t **frame, size_t *size_bytes, nnt_error *err)
{
    NNT_PB_SET(request, id, 1);
    return nnt_frame_pack(&request->base, frame, size_bytes, err);
}

static int begin_frame(soak_client *client, int fd, nnt_error *err)
{
    NNT_AUTO_FREE uint8_t *frame = NULL;
    size_t size_bytes;
    NNT_TRY(pack(INLINE_INFERENCE, &frame, &size_bytes, err));
    bool within_header = soak_random_below(&client->random, 4) == 0;
    size_t limit = within_header ? NNT_FRAME_HEADER_BYTES : size_bytes;
    if (nnt_send_all(fd, frame, soak_random_below(&client->random, (unsigned)limit)) < 0)
        return nnt_fail(err, -ECONNRESET, "the daemon hung up first");
    return 0;
}

static int write_to_new_upload(int fd, Nnt__Pb__Request *opening, nnt_error *err)
{
    Nnt__Pb__UploadWrite *piece = PB(UploadWrite, upload_write, .has_upload = true,
                                     .has_data = true, .data = {sizeof zeros, zeros});
    NNT_TRY(call(fd, opening, &piece->upload, err));
    NNT_TRY(call(fd, REQUEST(UPLOAD_WRITE, piece), NULL, err));
    return tell(fd, REQUEST(UPLOAD_WRITE, piece), err);
}

static int begin_upload(soak_client *client, int fd, nnt_error *err)
{
    NNT_TRY(write_to_new_upload(fd, REQUEST(UPLOAD_OPEN, EMPTY), err));
    return begin_frame(client, fd, err);
}

/* The journal's audit would find these samples. */
static int begin_append(soak_client *client, int fd, nnt_error *err)
{
    (void)client;
    Nnt__Pb__Field *field = PB(Field, field, .name = "x", .has_dtype = true, .dtype = NNT_FLOAT32,
                               .scale = 1, .n_dims = 1, .dims = (uint64_t[]){SOAK_JOURNAL_VALUES});
    Nnt__Pb__DatasetOpen *opening =
        PB(DatasetOpen, dataset_open, .name = SOAK_JOURNAL, .has_mode = true,
           .mode = NNT__PB__DATASET_OPEN__MODE__APPEND, .n_fields = 1, .fields = &field);
    return write_to_new_upload(fd, REQUEST(DATASET_OPEN, opening), err);
}

static int begin_inference(soak_client *client, int fd, nnt_error *err)
{
    (void)client;
    NNT_TRY(tell(fd, INLINE_INFERENCE, err));
    return tell(fd, INLINE_INFERENCE, err);
}

static int begin_shared_inference(soak_client *client, int fd, nnt_error *err)
{
    (void)client;
    NNT_AUTO_CLOSE int shared = memfd_create("rude", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (shared < 0 || fallocate(shared, 0, 0, (off_t)SHARED_SAMPLES * SAMPLE_BYTES) < 0 ||
        fcntl(shared, F_ADD_SEALS, F_SEAL_SHRINK) < 0)
        return nnt_fail_errno(err, "cannot make shared memory");
    Nnt__Pb__Request *request =
        REQUEST(INFER, INFER_ON(.dims = (uint64_t[]){SHARED_SAMPLES, SOAK_NARROW},
                                .has_shared_offset = true));
    NNT_PB_SET(request, id, 1);
    NNT_PB_SET(request, shared, true);
    return nnt_frame_send_shared(fd, &request->base, shared, err);
}

static int begin_export(soak_client *client, int fd, nnt_error *err)
{
    (void)client;
    return tell(fd, EXPORT, err);
}

static int begin_watch(soak_client *client, int fd, nnt_error *err)
{
    return tell(fd, REQUEST(RUN_WATCH, ID(client->crowd->newest_run)), err);
}

static int (*const beginnings[])(soak_client *, int, nnt_error *) = {
    begin_export, begin_watch,  begin_shared_inference, begin_inference,
    begin_frame,  begin_upload, begin_append,
};

enum {
    N_WITH_LONG_REPLIES = 3 /* The first of the beginnings. */
};

static int quit(soak_client *client, nnt_error *err)
{
    NNT_AUTO_CLOSE int fd = -1;
    NNT_TRY(greet(client, &fd, err));
    unsigned choice = soak_random_below(&client->random, NNT_COUNT(beginnings));
    NNT_TRY(beginnings[choice](client, fd, err));
    usleep(soak_random_below(&client->random, 1U << soak_random_below(&client->random, 15)));
    soak_count(client, SOAK_HANGUPS, 1);
    return 0;
}

const soak_role soak_quitter = {"quitter", 1500, .turn = quit};

typedef struct {
    bool is_connected;
    int fd;
    double until_seconds;
    unsigned restarts;
    uint8_t *frame; /* What it sends again and again. */
    size_t frame_bytes;
    size_t sent_bytes; /* Of the frame that is under way. */
    unsigned n_sent;
} deaf;

static int hang_up(soak_client *client, nnt_error *err)
{
    (void)err;
    deaf *self = client->state;
    if (self->is_connected)
        close(self->fd);
    free(self->frame);
    *self = (deaf){0};
    return 0;
}

static int stop_reading(soak_client *client, deaf *self, nnt_error *err)
{
    self->restarts = client->crowd->restarts;
    NNT_TRY(greet(client, &self->fd, err));
    self->is_connected = true;
    NNT_TRY(
        beginnings[soak_random_below(&client->random, N_WITH_LONG_REPLIES)](client, self->fd, err));
    bool is_large = soak_random_below(&client->random, 2);
    NNT_TRY(pack(is_large ? INLINE_INFERENCE : REQUEST(MODEL_SHOW, NAME(SOAK_UNTRAINED)),
                 &self->frame, &self->frame_bytes, err));
    self->until_seconds =
        nnt_clock_seconds() + 1 + soak_random_below(&client->random, LONGEST_DEAFNESS_SECONDS);
    return 0;
}

/* Sends until the daemon takes no more. */
static int flood(soak_client *client, nnt_error *err)
{
    deaf *self = client->state;
    if (nnt_clock_seconds() > self->until_seconds || self->restarts != client->crowd->restarts) {
        NNT_TRY(hang_up(client, err));
        NNT_TRY(stop_reading(client, self, err));
    }
    while (self->n_sent < MOST_UNREAD) {
        ssize_t count = send(self->fd, self->frame + self->sent_bytes,
                             self->frame_bytes - self->sent_bytes, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count < 0)
            return errno == EAGAIN ? 0 : nnt_fail(err, -ECONNRESET, "the daemon hung up");
        self->sent_bytes = (self->sent_bytes + (size_t)count) % self->frame_bytes;
        self->n_sent += self->sent_bytes == 0;
        soak_count(client, SOAK_UNREAD, self->sent_bytes == 0);
    }
    return 0;
}

const soak_role soak_deaf = {"deaf", 300, sizeof(deaf), flood, .leave = hang_up};
