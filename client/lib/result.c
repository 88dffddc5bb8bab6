/* Allocates results behind a hidden header, so that one function frees any of them. */
#include "client/lib/result.h"

#include <math.h>
#include <stdalign.h>
#include <string.h>

#include "base/checked.h"
#include "client/lib/class_figures.h"

typedef struct {
    nnt_region region;
    Nnt__Pb__Reply *reply;
    alignas(max_align_t) char info[];
} result_header;

static result_header *header_of(void *result)
{
    return (result_header *)((char *)result - offsetof(result_header, info));
}

void *nnt_result_new(size_t size_bytes)
{
    result_header *header = nnt_calloc(1, sizeof *header + size_bytes);
    return header ? header->info : NULL;
}

void nnt_free(void *result)
{
    if (!result)
        return;
    result_header *header = header_of(result);
    nnt_region_clear(&header->region);
    nnt_message_free(header->reply);
    free(header);
}

nnt_region *nnt_result_region(void *result)
{
    return &header_of(result)->region;
}

const Nnt__Pb__Reply *nnt_result_reply(void *result)
{
    return header_of(result)->reply;
}

void nnt_result_keep_reply(void *result, Nnt__Pb__Reply *reply)
{
    nnt_message_free(header_of(result)->reply);
    header_of(result)->reply = reply;
}

int nnt_result_request(nnt_link *link, Nnt__Pb__Request *request, const nnt_result_type *type,
                       void *result, nnt_error *err)
{
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
    NNT_TRY(nnt_link_call(link, request, type ? type->reply_kind : NNT_REPLY_NONE, &reply, err));
    if (!type || !result)
        return 0;

    /* The bodies are a union of pointers, so any member gives the message. */
    const void *body = reply->status;
    NNT_AUTO_RESULT void *info = nnt_result_new(type->size_bytes);
    if (!info || !type->fill(nnt_result_region(info), body, info))
        return nnt_fail_memory(err);
    nnt_result_keep_reply(info, NNT_MOVE(reply));
    void *finished = NNT_MOVE(info);
    memcpy(result, &finished, sizeof finished);
    return 0;
}

bool nnt_result_part(nnt_region *region, const nnt_result_type *type, const void *message,
                     void *part)
{
    void *info = message ? nnt_region_alloc(region, 1, type->size_bytes) : NULL;
    memcpy(part, &info, sizeof info);
    return !message || (info && type->fill(region, message, info));
}

bool nnt_result_parts(nnt_region *region, const nnt_result_type *type, const void *messages,
                      size_t count, void *parts)
{
    void **infos = nnt_region_alloc(region, count, sizeof *infos);
    if (!infos)
        return false;
    memcpy(parts, &infos, sizeof infos);
    for (size_t i = 0; i < count; i++) {
        if (!nnt_result_part(region, type, ((void *const *)messages)[i], &infos[i]))
            return false;
    }
    return true;
}

nnt_shape nnt_shape_from_wire(const uint64_t *dims, size_t rank)
{
    nnt_shape shape = {.rank = nnt_min(rank, NNT_MAX_RANK)};
    for (size_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = (size_t)dims[axis];
    /* Further axes fold into the last, which keeps the number of elements. */
    for (size_t axis = shape.rank; axis < rank; axis++)
        shape.dims[NNT_MAX_RANK - 1] *= (size_t)dims[axis];
    return shape;
}

static bool fill_score(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__Score *score = message;
    nnt_score *out = info;
    *out = (nnt_score){
        .loss = score->loss,
        .accuracy = score->has_accuracy ? score->accuracy : NAN,
        .samples = score->samples,
    };
    return nnt_result_part(region, &nnt_class_report_result, score->classes, &out->classes);
}

const nnt_result_type nnt_score_result = {sizeof(nnt_score), fill_score, NNT_REPLY(SCORE)};
