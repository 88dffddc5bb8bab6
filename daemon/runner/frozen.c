/* The file holds every streamable weight, tile by tile in whole pages and just as memory does, and
 * then a seal. It has the resident ones too, so that it serves any budget. */
#include "daemon/runner/frozen.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/io.h"
#include "engine/ops/form.h"
#include "storage/seal.h"

/* It must change whenever a form or a layout comes to mean other bytes. */
#define LAYOUT_VERSION "1"

/* A walk over the tiles and untiled weights in the file. Zero-initialise it to start. */
typedef struct {
    size_t next_index;
    const nnt_variable *variable;
    uint64_t offset;
    uint64_t end;
} entry;

static size_t file_bytes_of(const nnt_variable *variable)
{
    return nnt_round_up(nnt_variable_bytes(variable), NNT_PAGE_BYTES);
}

static bool next_entry(const nnt_task *task, entry *e)
{
    const nnt_variables *variables = &task->model->variables;
    while (e->next_index < variables->count + variables->n_parts) {
        e->variable = variables->items[e->next_index++];
        if (e->variable->n_tiles || !nnt_variable_is_streamable(e->variable))
            continue;
        e->offset = e->end;
        e->end += file_bytes_of(e->variable);
        return true;
    }
    return false;
}

static nnt_arena *arena_of(const nnt_task *task)
{
    return nnt_session_machine(task->session)->arena;
}

static bool is_swapped(const nnt_task *task, const nnt_variable *variable)
{
    return task->fit->homes->of[variable->index].kind == NNT_HOME_SWAPPED;
}

static uint64_t swapped_frozen_bytes(const nnt_task *task)
{
    uint64_t size_bytes = 0;
    for (entry e = {0}; next_entry(task, &e);)
        size_bytes += is_swapped(task, e.variable) ? e.end - e.offset : 0;
    return size_bytes;
}

static uint64_t contents_bytes(const nnt_task *task)
{
    entry e = {0};
    while (next_entry(task, &e))
        continue;
    return e.end;
}

static bool wants_file(const nnt_task *task)
{
    return task->job->checkpoint && !task->streams_frozen && swapped_frozen_bytes(task);
}

/* For the caller to free(); NULL if memory is out. */
static char *describe_layout(const nnt_task *task)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
    fputs(LAYOUT_VERSION, stream);
    for (entry e = {0}; next_entry(task, &e);) {
        const nnt_type *type = &e.variable->type;
        fprintf(stream, ";%s %s %d %d %zu", e.variable->name, NNT_SHAPE_TEXT(type->shape),
                type->layout, e.variable->form, e.variable->panel_columns);
    }
    bool failed = ferror(stream);
    if (fclose(stream) != 0 || failed)
        free(NNT_MOVE(text));
    return text;
}

static int ask_for_file(nnt_task *task, Nnt__Pb__FrozenFile__Action action, int *fd, nnt_error *err)
{
    const nnt_variables *variables = &task->model->variables;
    NNT_AUTO_FREE char **names = nnt_calloc(variables->count, sizeof *names);
    NNT_AUTO_FREE char *layout = describe_layout(task);
    if (!names || !layout)
        return nnt_fail_memory(err);
    Nnt__Pb__FrozenFile request = NNT__PB__FROZEN_FILE__INIT;
    NNT_PB_SET(&request, action, action);
    NNT_PB_SET(&request, size_bytes, contents_bytes(task) + NNT_SEAL_BYTES);
    request.layout = layout;
    request.tensors = names;
    for (size_t i = 0; i < variables->count; i++) {
        if (nnt_variable_is_streamable(variables->items[i]))
            names[request.n_tensors++] = (char *)variables->items[i]->name;
    }
    NNT_TRY(NNT_RUNNER_SEND(&task->link, FROZEN_FILE, frozen_file, &request, err));
    NNT_AUTO_MESSAGE Nnt__Pb__ToRunner *reply = NULL;
    return nnt_runner_receive_shared(&task->link, NNT__PB__TO_RUNNER__BODY_FROZEN_FILE, &reply, fd,
                                     err);
}

/* Resident weights are not aligned as direct I/O needs, so they pass through the workspace. */
static int move_resident(const nnt_task *task, const entry *e, bool write, nnt_error *err)
{
    nnt_arena *arena = arena_of(task);
    char *resident = nnt_arena_variable(arena, e->variable);
    char *piece = nnt_arena_workspace(arena);
    size_t piece_bytes = task->fit->homes->staging_bytes;
    size_t total_bytes = nnt_variable_bytes(e->variable);
    for (size_t done = 0; done < total_bytes; done += piece_bytes) {
        size_t some = nnt_min(piece_bytes, total_bytes - done);
        if (write)
            memcpy(piece, resident + done, some);
        nnt_swap_start(nnt_arena_swap(arena), write, piece, nnt_round_up(some, NNT_PAGE_BYTES),
                       NNT_IN_CACHE | (e->offset + done));
        NNT_TRY(nnt_swap_wait(nnt_arena_swap(arena), UINT64_MAX, err));
        if (!write)
            memcpy(resident + done, piece, some);
    }
    return 0;
}

static int move_residents(const nnt_task *task, bool write, nnt_error *err)
{
    for (entry e = {0}; next_entry(task, &e);) {
        if (!is_swapped(task, e.variable))
            NNT_TRY(move_resident(task, &e, write, err));
    }
    return 0;
}

/* Takes over the descriptor. */
static void redirect_swapped(const nnt_task *task, int fd)
{
    nnt_swap_take_cache(nnt_arena_swap(arena_of(task)), fd);
    for (entry e = {0}; next_entry(task, &e);) {
        if (is_swapped(task, e.variable))
            nnt_arena_redirect(arena_of(task), e.variable, e.offset);
    }
}

int nnt_task_open_frozen(nnt_task *task, nnt_error *err)
{
    if (!wants_file(task))
        return 0;
    NNT_AUTO_CLOSE int fd = -1;
    NNT_TRY(ask_for_file(task, NNT__PB__FROZEN_FILE__ACTION__OPEN, &fd, err));
    if (fd < 0)
        return 0;
    /* Where it can, the check too stays out of the page cache. */
    fcntl(fd, F_SETFL, O_DIRECT);
    if (!nnt_seal_is_intact(fd, contents_bytes(task)))
        return 0;
    redirect_swapped(task, nnt_move_fd(&fd));
    nnt_arena_seal_cache(arena_of(task));
    task->streams_frozen = true;
    return move_residents(task, false, err);
}

bool nnt_task_has_streamed(const nnt_task *task, const nnt_variable *variable)
{
    return task->streams_frozen && nnt_variable_is_streamable(variable);
}

/* An export reads each weight once, so a file of its own would only push out a better one. */
int nnt_task_draft_frozen(nnt_task *task, int *fd, nnt_error *err)
{
    if (!wants_file(task) || task->job->kind == NNT__PB__JOB__KIND__EXPORT)
        return 0;
    NNT_TRY(ask_for_file(task, NNT__PB__FROZEN_FILE__ACTION__DRAFT, fd, err));
    if (*fd < 0)
        return 0;
    int copy = fcntl(*fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return nnt_fail_errno(err, "cannot use the file of frozen weights");
    redirect_swapped(task, copy);
    if (ftruncate(*fd, (off_t)contents_bytes(task)) < 0)
        return nnt_fail_errno(err, "cannot size the file of frozen weights");
    return 0;
}

int nnt_task_keep_frozen(nnt_task *task, int fd, nnt_error *err)
{
    if (fd < 0)
        return 0;
    NNT_TRY(move_residents(task, true, err));
    nnt_arena_seal_cache(arena_of(task));
    task->streams_frozen = true;
    int rc = nnt_seal_write(fd, contents_bytes(task), err);
    if (rc < 0)
        return nnt_fail_within(err, rc, "the file of frozen weights");
    NNT_AUTO_CLOSE int unwanted_fd = -1;
    return ask_for_file(task, NNT__PB__FROZEN_FILE__ACTION__KEEP, &unwanted_fd, err);
}

uint64_t nnt_task_load_bytes(const nnt_task *task)
{
    const nnt_variables *variables = &task->model->variables;
    uint64_t size_bytes = wants_file(task) ? contents_bytes(task) : 0;
    for (size_t i = 0; i < variables->count + variables->n_parts; i++) {
        const nnt_variable *variable = variables->items[i];
        if (is_swapped(task, variable) && variable->role != NNT_GRADIENT_SUM &&
            !nnt_variable_is_streamable(variable))
            size_bytes += file_bytes_of(variable);
    }
    return size_bytes;
}
