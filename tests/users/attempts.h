/* Every request, as Bob might aim it at what Alice has. */
#pragma once

#include <stdio.h>

#include "tests/users/guests.h"

/* Alice's. A new store gives out these ids after Bob's first attempts. */
#define HER_MODEL "secret-model"
#define HER_BUSY_MODEL "secret-busy"
#define HER_DATASET "secret-data"
#define HER_TEMPORARY "temporary:lent:4"
#define HER_ORDER "secret-order"
enum {
    HER_CHECKPOINT = 5, /* Not the current one, so she could restore or remove it. */
    HER_RUN = 2,
    HER_UPLOAD = 1,
    HER_TRAINER = 1000000,
};

#define HIS_MODEL "own-model"
#define HIS_DATASET "own-data"
#define PUBLISHED_MODEL "base"

/* Makes Bob's attempts with one kind of request, and appends the replies to `transcript`. Fails the
 * test if one that should be refused is not, or if it knows no attempt of that kind. */
void attempt(int fd, const ProtobufCFieldDescriptor *kind, FILE *transcript);

/* Appends a reply, but for its id. */
void transcribe(const Nnt__Pb__Reply *reply, FILE *transcript);

/* Sends a request with new shared memory of zeros, and gives its first reply. */
const Nnt__Pb__Reply *call_with_memory(int fd, uint64_t id, Nnt__Pb__Request *request);
