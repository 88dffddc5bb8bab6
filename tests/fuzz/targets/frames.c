/* A stream of frames, each decoded as every message that crosses a socket. */
#include "proto/frame.h"
#include "proto/nnt.pb-c.h"
#include "proto/runner.pb-c.h"
#include "tests/fuzz/fuzz.h"

static int decode(const ProtobufCMessageDescriptor *type, const uint8_t *body, size_t body_bytes,
                  nnt_error *err)
{
    NNT_AUTO_MESSAGE ProtobufCMessage *message = NULL;
    NNT_TRY(nnt_message_unpack(type, body, body_bytes, &message, err));
    /* The daemon passes on and stores parts of what it is sent. */
    NNT_AUTO_FREE uint8_t *frame = NULL;
    size_t frame_bytes;
    return nnt_frame_pack(message, &frame, &frame_bytes, err);
}

static int decode_all(const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    while (size_bytes >= NNT_FRAME_HEADER_BYTES) {
        size_t body_bytes;
        NNT_TRY(nnt_frame_length(data, &body_bytes, err));
        const uint8_t *body = data + NNT_FRAME_HEADER_BYTES;
        size_bytes -= NNT_FRAME_HEADER_BYTES;
        if (body_bytes > size_bytes)
            return nnt_fail(err, -ENODATA, "the last frame is cut short");
        decode(&nnt__pb__reply__descriptor, body, body_bytes, NULL);
        decode(&nnt__pb__to_runner__descriptor, body, body_bytes, NULL);
        decode(&nnt__pb__from_runner__descriptor, body, body_bytes, NULL);
        NNT_TRY(decode(&nnt__pb__request__descriptor, body, body_bytes, err));
        data = body + body_bytes;
        size_bytes -= body_bytes;
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    return fuzz_try(decode_all, data, size_bytes);
}
