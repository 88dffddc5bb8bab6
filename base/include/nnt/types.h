/* The plain value types of libnnt. Their layouts and numbers never change. */
#ifndef NNT_TYPES_H
#define NNT_TYPES_H

/* Why a call failed. It owns no memory, so it can be copied and needs no clean-up. */
typedef struct nnt_error {
    int code;           /* The negative errno that the call returned. */
    char message[1020]; /* One line that names the cause. */
} nnt_error;

/* How the elements of a tensor are stored, in the machine's byte order. */
typedef enum nnt_dtype {
    NNT_FLOAT32 = 1,
    NNT_UINT8 = 2,
    NNT_INT32 = 3,
} nnt_dtype;

/* The most axes that a tensor has. */
#define NNT_MAX_RANK 6

#endif
