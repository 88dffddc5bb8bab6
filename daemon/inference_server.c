/* Gives a runner one turn after another, and passes its answers on. */
#include "daemon/inference_server.h"

#include "daemon/bounds.h"
#include "daemon/job.h"

/* How long a server that is in demand keeps memory that another waits for. Without it, the two
 * would spend their time loading. */
enum {
    TENURE_MS = 250
};

/* What a server knows of a call. It lies in the call's region. */
typedef struct nnt_server_call {
    TAILQ_ENTRY(nnt_server_call) link;
    nnt_server *server;
    nnt_call *call;
    uint64_t next_sample; /* Above 0 once it has begun. */
    uint64_t model_ns;    /* Since its last reply. */
} server_call;

bool nnt_server_takes_calls(const nnt_server *server)
{
    return !server->retired && !nnt_job_is_ending(server->job);
}

bool nnt_server_is_idle(const nnt_server *server)
{
    return !server->busy && TAILQ_EMPTY(&server->calls);
}

bool nnt_server_is_working(const nnt_server *server)
{
    return server->busy && !nnt_job_is_starved(server->job);
}

bool nnt_server_has_call_from(const nnt_server *server, const nnt_connection *connection)
{
    const server_call *each;
    TAILQ_FOREACH (each, &server->calls, link) {
        if (each->call->connection == connection)
            return true;
    }
    return false;
}

static nnt_call *detach(server_call *entry)
{
    nnt_server *server = entry->server;
    TAILQ_REMOVE(&server->calls, entry, link);
    if (server->current == entry)
        server->current = NULL;
    nnt_call_unpark(entry->call);
    entry->call->abandoned = NULL;
    return entry->call;
}

/* Choosing the next turn. */

static void begin_turn(nnt_server *server, server_call *entry)
{
    Nnt__Pb__ToRunner message = NNT__PB__TO_RUNNER__INIT;
    message.body_case = NNT__PB__TO_RUNNER__BODY_INFER;
    message.infer = entry->call->request->infer;
    message.infer->first_sample = entry->next_sample;
    message.infer->has_first_sample = entry->next_sample > 0;
    server->current = entry;
    server->busy = true;
    nnt_call_unpark(entry->call);
    nnt_job_set_idle(server->job, false);
    nnt_job_clear_deadline(server->job);
    nnt_job_send_shared(server->job, &message, entry->call->shared_fd);
}

static void rest(nnt_server *server)
{
    static const nnt_error unused = {-ECANCELED, "the model is no longer in use"};
    if (server->retired) {
        nnt_job_dismiss(server->job);
        return;
    }
    TAILQ_REMOVE(&server->group->servers, server, link);
    TAILQ_INSERT_TAIL(&server->group->servers, server, link);
    nnt_job_set_deadline(server->job, NNT_WARM_MS, &unused);
    nnt_job_set_idle(server->job, true);
}

static void advance(nnt_server *server);

static void on_caught_up(nnt_call *call)
{
    const server_call *entry = call->context;
    advance(entry->server);
}

/* Passes over clients that do not read. Their calls leave the server, unless they have begun. */
static server_call *choose_call(nnt_server *server)
{
    server_call *next = TAILQ_FIRST(&server->calls);
    while (next && nnt_call_client_is_behind(next->call)) {
        server_call *behind = next;
        next = TAILQ_NEXT(behind, link);
        if (behind->next_sample)
            nnt_call_await_client(behind->call, on_caught_up);
        else
            nnt_call_await_client(detach(behind), server->group->place);
    }
    return next;
}

static void advance(nnt_server *server)
{
    static const nnt_error too_long = {-ETIMEDOUT, "the client stopped reading"};
    if (server->busy || nnt_job_is_ending(server->job))
        return;
    server_call *next = choose_call(server);
    if (next)
        begin_turn(server, next);
    else if (TAILQ_EMPTY(&server->calls))
        rest(server);
    else
        nnt_job_set_deadline(server->job, NNT_STALL_MS, &too_long);
}

static void move_to_back(server_call *entry)
{
    TAILQ_REMOVE(&entry->server->calls, entry, link);
    TAILQ_INSERT_TAIL(&entry->server->calls, entry, link);
}

/* The connection's other calls go to the back of the line, and this one behind them. */
static void end_turn(nnt_server *server, server_call *served)
{
    move_to_back(served);
    for (server_call *next = TAILQ_FIRST(&server->calls); next != served;) {
        server_call *each = next;
        next = TAILQ_NEXT(each, link);
        if (each->call->connection == served->call->connection)
            move_to_back(each);
    }
    move_to_back(served);
}

static bool has_begun_call(const nnt_server *server)
{
    const server_call *each;
    TAILQ_FOREACH (each, &server->calls, link) {
        if (each->next_sample)
            return true;
    }
    return false;
}

static bool is_any_starved(const nnt_server_group *group)
{
    const nnt_server *each;
    TAILQ_FOREACH (each, &group->servers, link) {
        if (nnt_job_is_starved(each->job))
            return true;
    }
    return false;
}

/* Only idle servers are evicted, and a flood would never let this one be. So it counts as idle for
 * a moment, in which it is evicted if that would let another start. */
static void offer_memory(nnt_server *server)
{
    if (uv_now(&server->service->loop) - server->ready_ms < TENURE_MS ||
        !is_any_starved(server->group) || has_begun_call(server))
        return;
    nnt_job_set_idle(server->job, true);
}

/* The runner's messages. */

static void pass_on(nnt_server *server, server_call *entry, const Nnt__Pb__Answer *answer)
{
    Nnt__Pb__Tensors *outputs = answer->outputs;
    entry->next_sample = outputs->next_sample;
    entry->model_ns += outputs->model_ns;
    if (answer->more && outputs->n_tensors == 0)
        return;
    outputs->has_next_sample = false;
    NNT_PB_SET(outputs, checkpoint, server->checkpoint);
    NNT_PB_SET(outputs, model_ns, entry->model_ns);
    entry->model_ns = 0;

    nnt_call *call = entry->call;
    call->reply.body_case = NNT__PB__REPLY__BODY_TENSORS;
    call->reply.tensors = outputs;
    nnt_error err;
    if (!answer->more)
        nnt_call_finish(detach(entry));
    else if (nnt_call_send(call, &call->reply, &err) < 0)
        nnt_call_fail(detach(entry), &err);
}

static int take_answer(nnt_server *server, const Nnt__Pb__Answer *answer, nnt_error *err)
{
    if (!answer->error && !answer->outputs)
        return nnt_fail(err, -EPROTO, "the runner's answer is empty");
    server_call *entry = NNT_MOVE(server->current);
    if (!entry)
        return 0;
    end_turn(server, entry);
    if (answer->error) {
        nnt_error refusal = nnt_error_from_pb(answer->error);
        nnt_call_fail(detach(entry), &refusal);
    } else {
        pass_on(server, entry, answer);
    }
    return 0;
}

static void take_ready(nnt_server *server)
{
    server->ready_ms = uv_now(&server->service->loop);
    server->current = NULL;
}

static int on_received(void *owner, const Nnt__Pb__FromRunner *message, nnt_error *err)
{
    nnt_server *server = owner;
    if (message->body_case == NNT__PB__FROM_RUNNER__BODY_READY)
        take_ready(server);
    else if (message->body_case == NNT__PB__FROM_RUNNER__BODY_ANSWER)
        NNT_TRY(take_answer(server, message->answer, err));
    else
        return 0;
    server->busy = false;
    offer_memory(server);
    advance(server);
    server->group->changed(server->service, server->user);
    return 0;
}

/* Starting and ending. */

/* The failure goes to the call that it met, and to those that have begun. */
static void on_ended(void *owner, const Nnt__Pb__Done *done, const nnt_error *failure)
{
    (void)done;
    static const nnt_error quit = {-EPROTO, "the runner ended without an answer"};
    nnt_server *server = owner;
    TAILQ_REMOVE(&server->group->servers, server, link);
    server->group->changed(server->service, server->user);
    for (server_call *entry; (entry = TAILQ_FIRST(&server->calls));) {
        if (entry == server->current || entry->next_sample)
            nnt_call_fail(detach(entry), failure ? failure : &quit);
        else
            server->group->place(detach(entry));
    }
    nnt_job_free(server->job);
    free(server);
}

static void on_evicted(void *owner)
{
    nnt_server *server = owner;
    nnt_job_dismiss(server->job);
}

void nnt_server_retire(nnt_server *server)
{
    server->retired = true;
    if (nnt_server_is_idle(server))
        nnt_job_dismiss(server->job);
}

void nnt_server_abort(nnt_server *server, const nnt_error *why)
{
    nnt_job_abort(server->job, why);
}

/* A turn cannot be interrupted, so its answer is read and dropped. */
static void on_abandoned(nnt_call *call)
{
    static const nnt_error gone = {-ECANCELED, "the client has gone"};
    server_call *entry = call->context;
    nnt_server *server = entry->server;
    nnt_call_finish(detach(entry));
    if (TAILQ_EMPTY(&server->calls) && nnt_job_is_starved(server->job))
        nnt_job_abort(server->job, &gone);
    advance(server);
}

static server_call *attach(nnt_server *server, nnt_call *call)
{
    server_call *entry = call->context;
    if (!entry)
        entry = call->context = nnt_region_alloc(&call->region, 1, sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (server_call){.server = server, .call = call};
    nnt_call_unpark(call);
    call->abandoned = on_abandoned;
    TAILQ_INSERT_TAIL(&server->calls, entry, link);
    return entry;
}

void nnt_server_add(nnt_server *server, nnt_call *call)
{
    if (attach(server, call))
        advance(server);
    else
        nnt_call_refuse(call, -ENOMEM, "out of memory");
}

static int prepare(void *owner, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    nnt_server *server = owner;
    NNT_PB_SET(&spec->message, threads, server->service->config->threads);
    NNT_TRY(nnt_job_spec_set_model(spec, store, server->model, 0, err));
    server->checkpoint = spec->checkpoint;
    return 0;
}

void nnt_server_start(nnt_server_group *group, nnt_call *call)
{
    static const nnt_job_ops ops = {NNT__PB__JOB__KIND__SERVE, prepare, .evicted = on_evicted,
                                    .received = on_received, .ended = on_ended};
    const Nnt__Pb__Infer *request = call->request->infer;
    nnt_server *server = nnt_malloc(sizeof *server);
    nnt_job *job = nnt_job_new(call->service, call->user, &ops, server, "serving model \"%s\"",
                               request->model);
    if (server) {
        *server = (nnt_server){.user = call->user,
                               .budget_bytes = request->budget_bytes,
                               .service = call->service,
                               .group = group,
                               .job = job,
                               .busy = true};
        TAILQ_INIT(&server->calls);
    }
    if (!server || !job || !(server->current = attach(server, call))) {
        free(server);
        nnt_job_free(job);
        nnt_call_refuse(call, -ENOMEM, "out of memory");
        return;
    }
    snprintf(server->model, sizeof server->model, "%s", request->model);
    TAILQ_INSERT_TAIL(&group->servers, server, link);
    nnt_job_start(job, server->budget_bytes);
}
