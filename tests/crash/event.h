/* What the recorder writes to its log, and how it is told where. */
#pragma once

#include <stdint.h>

/* Environment variables: the log's path, and the real path of the folder that stands for a disk. */
#define RECORDER_LOG "NNT_RECORDER_LOG"
#define RECORDER_DISK "NNT_RECORDER_DISK"

enum {
    EVENT_PATH_BYTES = 120
};

typedef enum {
    EVENT_CREATE, /* Also logged if the file was there already. */
    EVENT_MKDIR,
    EVENT_RENAME,
    EVENT_UNLINK,
    EVENT_WRITE,    /* Its bytes follow it in the log. */
    EVENT_TRUNCATE, /* To `offset`. */
    EVENT_EXTEND,   /* To at least `offset`. */
    EVENT_PUNCH,
    EVENT_SYNC,
    EVENT_REPLY, /* The daemon is about to send something to a client. */
} event_kind;

/* A path starts at the disk, which is "", as in "/state/nnt.db". */
typedef struct {
    uint64_t kind;
    uint64_t offset;
    uint64_t size_bytes;
    char path[EVENT_PATH_BYTES];
    char new_path[EVENT_PATH_BYTES];
} event;
