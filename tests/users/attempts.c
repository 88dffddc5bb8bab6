/* A new request needs a case here. Try it with each kind of name or id that it takes. */
#include "tests/users/attempts.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"

#define KIND(name) NNT__PB__REQUEST__BODY_##name
#define MODE(name) NNT__PB__DATASET_OPEN__MODE__##name
#define GIVEN(field, value) .has_##field = true, .field = (value)

/* The kind of request is that of the case. */
typedef struct {
    int fd;
    Nnt__Pb__Request__BodyCase kind;
    const char *name;
    FILE *transcript;
} bob;

void transcribe(const Nnt__Pb__Reply *reply, FILE *transcript)
{
    Nnt__Pb__Reply copy = *reply;
    copy.has_id = false;
    NNT_AUTO_FREE uint8_t *frame = NULL;
    size_t size_bytes;
    nnt_error err;
    assert_ok(nnt_frame_pack(&copy.base, &frame, &size_bytes, &err), err);
    assert_int_equal(fwrite(frame, 1, size_bytes, transcript), size_bytes);
}

const Nnt__Pb__Reply *call_with_memory(int fd, uint64_t id, Nnt__Pb__Request *request)
{
    NNT_AUTO_CLOSE int memory = memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    assert_int_equal(ftruncate(memory, MIB), 0);
    assert_int_equal(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW), 0);
    NNT_PB_SET(request, id, id);
    NNT_PB_SET(request, shared, true);
    nnt_error err;
    assert_ok(nnt_frame_send_shared(fd, &request->base, memory, &err), err);
    return wire_receive(fd);
}

static const Nnt__Pb__Reply *send_body(const bob *self, void *body)
{
    Nnt__Pb__Request *request = PB(Request, request, .body_case = self->kind, .hello = body);
    if (self->kind == KIND(VARIABLE_READ) || self->kind == KIND(VARIABLE_WRITE) ||
        self->kind == KIND(TRAINER_CALL))
        return call_with_memory(self->fd, 1, request);
    return last_reply(self->fd, request);
}

static void expect(const bob *self, void *body, unsigned code)
{
    const Nnt__Pb__Reply *reply = send_body(self, body);
    bool failed = reply->body_case == NNT__PB__REPLY__BODY_ERROR;
    if ((failed ? reply->error->code : 0) != code)
        fail_msg("%s: expected \"%s\", got \"%s\"", self->name, strerror((int)code),
                 failed ? reply->error->message : "Success");
    transcribe(reply, self->transcript);
}

static void refused(const bob *self, void *body)
{
    expect(self, body, ENOENT);
}

static void answered(const bob *self, void *body)
{
    expect(self, body, 0);
}

/* Nor may a near miss be met with her name as a suggestion. */
static void refused_by_name(const bob *self, const char *name)
{
    char misspelt[64];
    snprintf(misspelt, sizeof misspelt, "%sx", name);
    refused(self, NAME(name));
    refused(self, NAME(misspelt));
}

/* These succeed, and make something of Bob's own with her name or id, which he then gives up. */

static void open_own_upload(const bob *self, void *body)
{
    const Nnt__Pb__Reply *reply = send_body(self, body);
    assert_int_equal(reply->body_case, NNT__PB__REPLY__BODY_UPLOAD);
    wire_call(self->fd, REQUEST(UPLOAD_ABORT, ID(reply->upload->id)));
}

static void try_dataset_open(const bob *self)
{
    open_own_upload(self, dataset_request(HER_DATASET, MODE(CREATE))->dataset_open);
    assert_int_equal(add_dataset(self->fd, HER_DATASET, MODE(APPEND), 1)->samples, 1);
    wire_call(self->fd, REQUEST(DATASET_REMOVE, NAME(HER_DATASET)));
}

static void try_model_add(const bob *self)
{
    Nnt__Pb__ModelAdd *request = model_request(HER_MODEL, 4, 1)->model_add;
    NNT_PB_SET(request, weights_upload, HER_UPLOAD);
    request->weights_file = strdup("weights.bin");
    refused(self, request);
    add_model(self->fd, HER_MODEL, 4, 1);
    wire_call(self->fd, REQUEST(MODEL_REMOVE, NAME(HER_MODEL)));
}

static void try_status(const bob *self)
{
    nnt_test_wait_until(wire_status(self->fd)->connections == 1);
    const Nnt__Pb__Reply *reply = send_body(self, EMPTY);
    reply->status->has_uptime_ms = false;
    transcribe(reply, self->transcript);
}

static void try_runs(const bob *self, void (*try_one)(const bob *self, Nnt__Pb__Train *train))
{
    try_one(self, PB(Train, train, .model = HER_MODEL, .data = DATASET(HIS_DATASET)));
    try_one(self, PB(Train, train, .model = HIS_MODEL, .data = DATASET(HER_DATASET)));
    try_one(self, PB(Train, train, .model = HIS_MODEL, .data = DATASET(HIS_DATASET),
                     .valid = DATASET(HER_DATASET)));
    try_one(self, PB(Train, train, .model = HIS_MODEL, .data = DATASET(HIS_DATASET),
                     .guard = DATASET(HER_DATASET), GIVEN(background, true)));
}

static void try_train(const bob *self, Nnt__Pb__Train *train)
{
    refused(self, train);
}

static void try_order(const bob *self, Nnt__Pb__Train *train)
{
    refused(self, PB(TuneAdd, tune_add, .name = HER_ORDER, .train = train));
}

static bool try_on_models(const bob *self)
{
    switch (self->kind) {
    case KIND(MODEL_ADD):
        try_model_add(self);
        return true;
    case KIND(MODEL_SHOW):
    case KIND(MODEL_GRAPH):
    case KIND(MODEL_REMOVE):
    case KIND(CHECKPOINT_LIST):
        refused_by_name(self, HER_MODEL);
        refused(self, NAME(HER_BUSY_MODEL));
        refused(self, NAME(PUBLISHED_MODEL));
        return true;
    case KIND(MODEL_COPY):
        refused(self, PB(ModelCopy, model_copy, .from = HER_MODEL, .to = "loot"));
        refused(self,
                PB(ModelCopy, model_copy, .from = HER_MODEL, .to = "loot", GIVEN(published, true)));
        return true;
    case KIND(MODEL_PUBLISH):
        expect(self, PB(ModelPublish, model_publish, .model = HER_MODEL), EPERM);
        expect(self, PB(ModelPublish, model_publish, .model = HIS_MODEL), EPERM);
        return true;
    case KIND(MODEL_UNPUBLISH):
        expect(self, NAME(HER_MODEL), EPERM);
        expect(self, NAME(PUBLISHED_MODEL), EPERM);
        return true;
    case KIND(EXPORT_MODEL):
        refused(self, PB(Export, export, .model = HER_MODEL, .format = "bin"));
        refused(self, PB(Export, export, .model = HIS_MODEL, .format = "bin",
                         GIVEN(checkpoint, HER_CHECKPOINT)));
        return true;
    case KIND(INFER):
        refused(self, infer_request(HER_MODEL)->infer);
        return true;
    case KIND(PLAN):
        refused(self, PB(PlanRequest, plan_request, .model = HER_MODEL));
        return true;
    default:
        return false;
    }
}

static bool try_on_weights(const bob *self)
{
    Nnt__Pb__Variable *bias = PB(Variable, variable, .name = "head:bias");
    switch (self->kind) {
    case KIND(CHECKPOINT_RESTORE):
        refused(self, PB(CheckpointRestore, checkpoint_restore, .model = HER_MODEL,
                         GIVEN(id, HER_CHECKPOINT)));
        refused(self, PB(CheckpointRestore, checkpoint_restore, .model = HIS_MODEL,
                         GIVEN(id, HER_CHECKPOINT)));
        return true;
    case KIND(CHECKPOINT_REMOVE):
        refused(self, ID(HER_CHECKPOINT));
        return true;
    case KIND(VARIABLE_LIST):
        refused(self, PB(VariableList, variable_list, .model = HER_MODEL));
        refused(self, PB(VariableList, variable_list, .model = HIS_MODEL,
                         GIVEN(checkpoint, HER_CHECKPOINT)));
        return true;
    case KIND(VARIABLE_READ):
        refused(self, PB(VariableRead, variable_read, GIVEN(checkpoint, HER_CHECKPOINT),
                         .name = bias->name, GIVEN(size_bytes, sizeof(float))));
        return true;
    case KIND(VARIABLE_WRITE):
        refused(self, PB(VariableWrite, variable_write, .model = HER_MODEL, .n_variables = 1,
                         .variables = &bias));
        return true;
    case KIND(TRAINER_OPEN):
        refused(self, PB(TrainerOpen, trainer_open, .model = HER_MODEL));
        return true;
    case KIND(TRAINER_CALL):
        refused(self, PB(TrainerCall, trainer_call, GIVEN(trainer, HER_TRAINER),
                         .body_case = NNT__PB__TRAINER_CALL__BODY_COMMIT,
                         .commit = PB(TrainerCommit, trainer_commit, )));
        return true;
    case KIND(TRAINER_CLOSE):
        refused(self, ID(HER_TRAINER));
        return true;
    default:
        return false;
    }
}

static bool try_on_data(const bob *self)
{
    switch (self->kind) {
    case KIND(UPLOAD_OPEN):
        open_own_upload(self, EMPTY);
        return true;
    case KIND(UPLOAD_WRITE):
        refused(self, write_request(HER_UPLOAD, 1)->upload_write);
        return true;
    case KIND(UPLOAD_ABORT):
    case KIND(DATASET_COMMIT):
        refused(self, ID(HER_UPLOAD));
        return true;
    case KIND(DATASET_OPEN):
        try_dataset_open(self);
        return true;
    case KIND(DATASET_SHOW):
    case KIND(DATASET_REMOVE):
        refused_by_name(self, HER_DATASET);
        refused(self, NAME(HER_TEMPORARY));
        return true;
    case KIND(DATASET_LIMIT):
        refused(self, PB(DatasetLimit, dataset_limit, .name = HER_DATASET,
                         .caps = PB(DatasetCaps, dataset_caps, GIVEN(max_samples, 1))));
        return true;
    case KIND(DATASET_CLASSES):
        refused_by_name(self, HER_DATASET);
        return true;
    case KIND(DATASET_FORGET):
        refused(self, PB(DatasetForget, dataset_forget, .name = HER_DATASET, .n_ids = 1,
                         .ids = (uint64_t[]){1}));
        return true;
    case KIND(EVAL):
        refused(self, PB(Eval, eval, .model = HER_MODEL, .data = DATASET(HIS_DATASET)));
        refused(self, PB(Eval, eval, .model = HIS_MODEL, .data = DATASET(HER_DATASET)));
        refused(self, PB(Eval, eval, .model = HIS_MODEL, .data = DATASET(HER_TEMPORARY)));
        return true;
    case KIND(TRACE):
        refused(self,
                PB(Trace, trace, .options = PB(TraceOptions, trace_options, GIVEN(values, 1)),
                   .batch = PB(Eval, eval, .model = HER_MODEL, .data = DATASET(HIS_DATASET))));
        refused(self,
                PB(Trace, trace, .options = PB(TraceOptions, trace_options, GIVEN(values, 1)),
                   .batch = PB(Eval, eval, .model = HIS_MODEL, .data = DATASET(HER_DATASET))));
        return true;
    default:
        return false;
    }
}

static bool try_on_runs(const bob *self)
{
    switch (self->kind) {
    case KIND(TRAIN):
        try_runs(self, try_train);
        refused(self, PB(Train, train, .model = HIS_MODEL, .data = DATASET(HIS_DATASET),
                         .test = DATASET(HER_TEMPORARY)));
        return true;
    case KIND(RUN_LIST):
        answered(self, PB(RunList, run_list, ));
        refused(self, PB(RunList, run_list, .model = HER_BUSY_MODEL));
        return true;
    case KIND(RUN_SHOW):
    case KIND(RUN_WATCH):
    case KIND(RUN_CANCEL):
    case KIND(RUN_PAUSE):
    case KIND(RUN_RESUME):
    case KIND(CHECKPOINT_SAVE):
        refused(self, ID(HER_RUN));
        refused(self, ID(HER_RUN - 1));
        return true;
    case KIND(RUN_BUDGET):
        refused(self,
                PB(RunBudget, run_budget, GIVEN(id, HER_RUN), GIVEN(budget_bytes, 1024 * MIB)));
        return true;
    case KIND(TUNE_ADD):
        try_runs(self, try_order);
        return true;
    case KIND(TUNE_SHOW):
    case KIND(TUNE_REMOVE):
    case KIND(TUNE_ROLLBACK):
        refused_by_name(self, HER_ORDER);
        return true;
    case KIND(TUNE_RUN):
        refused(self, PB(TuneRun, tune_run, .name = HER_ORDER, GIVEN(force, true)));
        expect(self, PB(TuneRun, tune_run, GIVEN(all_users, true)), EPERM);
        answered(self, PB(TuneRun, tune_run, ));
        return true;
    default:
        return false;
    }
}

/* These name nothing, and must show nothing of hers. */
static bool try_looking_around(const bob *self)
{
    switch (self->kind) {
    case KIND(HELLO):
        answered(self, PB(Hello, hello, GIVEN(protocol, NNT_PROTOCOL_VERSION)));
        return true;
    case KIND(STATUS):
        try_status(self);
        return true;
    case KIND(BACKUP):
        expect(self, EMPTY, EPERM);
        return true;
    case KIND(CHECK):
    case KIND(MODEL_LIST):
    case KIND(PUBLISHED_LIST):
    case KIND(LAYER_TYPE_LIST):
    case KIND(DATASET_LIST):
    case KIND(TUNE_LIST):
        answered(self, EMPTY);
        return true;
    default:
        return false;
    }
}

void attempt(int fd, const ProtobufCFieldDescriptor *kind, FILE *transcript)
{
    const bob self = {fd, (Nnt__Pb__Request__BodyCase)kind->id, kind->name, transcript};
    if (!try_on_models(&self) && !try_on_weights(&self) && !try_on_data(&self) &&
        !try_on_runs(&self) && !try_looking_around(&self))
        fail_msg("the request %s has no case in %s", kind->name, __FILE__);
}
