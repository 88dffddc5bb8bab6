/* Connects as other users, and makes the requests that the suites here have in common. */
#include "tests/users/guests.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/paths.h"

#define SET(name, text) PB(Setting, setting, .key = (name), .value = (text))
#define SECTION(title, ...)                                                                        \
    PB(Section, section, .name = (title), .settings = (Nnt__Pb__Setting *[]){__VA_ARGS__},         \
       .n_settings = NNT_COUNT(((Nnt__Pb__Setting *[]){__VA_ARGS__})))

static int opened[1024];
static size_t n_opened;

int guests_setup(void **state)
{
    *state = nnt_test_daemon_new();
    return 0;
}

int guests_teardown(void **state)
{
    while (n_opened > 0)
        close(opened[--n_opened]);
    return nnt_test_daemon_teardown(state);
}

/* The peer of a socket is whoever connected it, so a child need do no more than that. */
static bool succeeds_as(uid_t user, int fd, const struct sockaddr_un *address)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        if (setgid(user) < 0 || setuid(user) < 0)
            _exit(1);
        _exit(address && connect(fd, (const struct sockaddr *)address, sizeof *address) < 0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status == 0;
}

nnt_test_daemon *share_daemon(void **state, const char *option)
{
    static const char *const options[] = {"--socket-mode=0666", "--threads=1", NULL};
    if (geteuid() != ADMIN || !succeeds_as(ALICE, -1, NULL)) {
        print_message("skipped: acting as other users takes root\n");
        skip();
    }
    nnt_test_daemon *daemon = *state;
    assert_int_equal(chmod(daemon->folder, 0711), 0);
    daemon->options = options;
    daemon->option = option;
    nnt_test_daemon_start(daemon);
    return daemon;
}

int connect_as(const nnt_test_daemon *daemon, uid_t user)
{
    struct sockaddr_un address;
    nnt_error err;
    assert_ok(nnt_socket_address(daemon->socket, &address, &err), err);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(fd >= 0 && n_opened < NNT_COUNT(opened));
    opened[n_opened++] = fd;
    struct timeval patience = {.tv_sec = 60};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    assert_true(succeeds_as(user, fd, &address));
    return fd;
}

int open_as(const nnt_test_daemon *daemon, uid_t user)
{
    int fd = connect_as(daemon, user);
    wire_call(fd, REQUEST(HELLO, PB(Hello, hello, .has_protocol = true,
                                    .protocol = NNT_PROTOCOL_VERSION)));
    assert_int_equal(wire_status(fd)->user, user);
    return fd;
}

/* A copy that outlasts the scope of its compound literals, until the next one is made. */
static Nnt__Pb__Request *keep(const Nnt__Pb__Request *request)
{
    static Nnt__Pb__Request *kept;
    nnt_message_free(NNT_MOVE(kept));
    NNT_AUTO_FREE uint8_t *frame = NULL;
    size_t size_bytes;
    nnt_error err;
    assert_ok(nnt_frame_pack(&request->base, &frame, &size_bytes, &err), err);
    assert_ok(nnt_message_unpack(&nnt__pb__request__descriptor, frame + NNT_FRAME_HEADER_BYTES,
                                 size_bytes - NNT_FRAME_HEADER_BYTES, &kept, &err),
              err);
    return kept;
}

Nnt__Pb__Request *model_request(char *name, unsigned units, uint64_t seed)
{
    char width[16];
    snprintf(width, sizeof width, "%u", units);
    Nnt__Pb__Section *sections[] = {
        SECTION("model", SET("type", "NeuralNetwork"), SET("loss", "mse"), SET("batch_size", "1")),
        SECTION("optimizer", SET("type", "sgd"), SET("learning_rate", "0.0001")),
        SECTION("in", SET("type", "input"), SET("input_shape", "1:1:256")),
        SECTION("base", SET("type", "fully_connected"), SET("unit", width),
                SET("trainable", "false")),
        SECTION("head", SET("type", "fully_connected"), SET("unit", "1")),
    };
    Nnt__Pb__Description *description =
        PB(Description, description, .n_sections = NNT_COUNT(sections), .sections = sections);
    return keep(REQUEST(MODEL_ADD, PB(ModelAdd, model_add, .name = name, .description = description,
                                      .has_seed = true, .seed = seed)));
}

uint64_t add_model(int fd, char *name, unsigned units, uint64_t seed)
{
    return wire_call(fd, model_request(name, units, seed))->model->checkpoint;
}

Nnt__Pb__Request *dataset_request(char *name, Nnt__Pb__DatasetOpen__Mode mode)
{
    Nnt__Pb__Field *fields[] = {
        PB(Field, field, .name = "x", .has_dtype = true, .dtype = NNT_FLOAT32, .n_dims = 1,
           .dims = (uint64_t[]){INPUTS}),
        PB(Field, field, .name = "y", .has_is_label = true, .is_label = true, .has_dtype = true,
           .dtype = NNT_FLOAT32, .n_dims = 1, .dims = (uint64_t[]){1}),
    };
    return keep(REQUEST(DATASET_OPEN, PB(DatasetOpen, dataset_open, .name = name, .has_mode = true,
                                         .mode = mode, .n_fields = 2, .fields = fields)));
}

Nnt__Pb__Request *write_request(uint64_t upload, size_t samples)
{
    size_t size_bytes = samples * (INPUTS + 1) * sizeof(float);
    NNT_AUTO_FREE uint8_t *zeros = calloc(1, size_bytes);
    return keep(
        REQUEST(UPLOAD_WRITE, PB(UploadWrite, upload_write, .has_upload = true, .upload = upload,
                                 .has_data = true, .data = {size_bytes, zeros})));
}

const Nnt__Pb__Dataset *add_dataset(int fd, char *name, Nnt__Pb__DatasetOpen__Mode mode,
                                    size_t samples)
{
    Nnt__Pb__Request *request = dataset_request(name, mode);
    if (mode == NNT__PB__DATASET_OPEN__MODE__TEMPORARY)
        NNT_PB_SET(request->dataset_open, lend, true);
    uint64_t upload = wire_call(fd, request)->upload->id;
    wire_call(fd, write_request(upload, samples));
    return wire_call(fd, REQUEST(DATASET_COMMIT, ID(upload)))->dataset;
}

Nnt__Pb__Request *infer_request(char *model)
{
    float values[INPUTS];
    for (size_t i = 0; i < INPUTS; i++)
        values[i] = 1;
    Nnt__Pb__Tensor *input = PB(Tensor, tensor, .has_dtype = true, .dtype = NNT_FLOAT32,
                                .n_dims = 4, .dims = (uint64_t[]){1, 1, 1, INPUTS},
                                .has_data = true, .data = {sizeof values, (uint8_t *)values});
    return keep(REQUEST(INFER, PB(Infer, infer, .model = model, .n_inputs = 1, .inputs = &input)));
}

float infer(int fd, char *model)
{
    const Nnt__Pb__Reply *reply = wire_call(fd, infer_request(model));
    float output;
    memcpy(&output, reply->tensors->tensors[0]->data.data, sizeof output);
    while (reply->more)
        reply = wire_receive(fd);
    return output;
}

const Nnt__Pb__Reply *last_reply(int fd, Nnt__Pb__Request *request)
{
    wire_send(fd, request);
    const Nnt__Pb__Reply *reply = wire_receive(fd);
    while (reply->more)
        reply = wire_receive(fd);
    return reply;
}

uint64_t start_run(int fd, char *model, Nnt__Pb__DataSource *data, uint64_t steps)
{
    Nnt__Pb__Train *request =
        PB(Train, train, .model = model, .data = data, .has_steps = true, .steps = steps,
           .has_seed = true, .seed = 1, .has_checkpoint_every = true, .checkpoint_every = ENDLESS);
    return wire_call(fd, REQUEST(TRAIN, request))->run->id;
}

const Nnt__Pb__Run *show_run(int fd, uint64_t run)
{
    const Nnt__Pb__Reply *reply = last_reply(fd, REQUEST(RUN_SHOW, ID(run)));
    assert_int_equal(reply->body_case, NNT__PB__REPLY__BODY_RUN);
    return reply->run;
}

void train_briefly(int fd, char *model)
{
    uint64_t run = start_run(fd, model, RANDOM(2), 2);
    last_reply(fd, REQUEST(RUN_WATCH, ID(run)));
    assert_int_equal(show_run(fd, run)->state, NNT__PB__RUN__STATE__DONE);
}

uint64_t least_bytes_to_train(int fd, char *model)
{
    Nnt__Pb__PlanRequest *request = PB(PlanRequest, plan_request, .model = model);
    return wire_call(fd, REQUEST(PLAN, request))->plan->min_memory_bytes;
}
