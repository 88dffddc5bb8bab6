/* Results: public structs made from replies. A result owns its reply, whose strings it points to,
 * and a region for everything else. */
#pragma once

#include <nnt/nnt.h>

#include "base/region.h"
#include "client/lib/link.h"

/* How one kind of message becomes one kind of public struct. */
typedef struct {
    size_t size_bytes;
    /* Returns false if memory ran out. */
    bool (*fill)(nnt_region *region, const void *message, void *info);
    nnt_reply_kind reply_kind; /* The reply whose body is that message, if there is one. */
} nnt_result_type;

extern const nnt_result_type nnt_score_result;

#define NNT_AUTO_RESULT __attribute__((cleanup(nnt_result_auto_free)))

static inline void nnt_result_auto_free(void *address)
{
    nnt_free(nnt_take_pointer(address));
}

static inline const char *nnt_text_or_empty(const char *text)
{
    return text ? text : "";
}

/* A zeroed result, or NULL. */
void *nnt_result_new(size_t size_bytes);
nnt_region *nnt_result_region(void *result);
const Nnt__Pb__Reply *nnt_result_reply(void *result);

/* Takes `reply`, and frees the one that the result had. */
void nnt_result_keep_reply(void *result, Nnt__Pb__Reply *reply);

/* As nnt_client_call(), on a given link. */
int nnt_result_request(nnt_link *link, Nnt__Pb__Request *request, const nnt_result_type *type,
                       void *result, nnt_error *err);

/* For `fill` functions. `part` and `parts` are the addresses of the members to set. A missing
 * message gives NULL. */
bool nnt_result_part(nnt_region *region, const nnt_result_type *type, const void *message,
                     void *part);
bool nnt_result_parts(nnt_region *region, const nnt_result_type *type, const void *messages,
                      size_t count, void *parts);

nnt_shape nnt_shape_from_wire(const uint64_t *dims, size_t rank);
