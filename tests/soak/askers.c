/* Clients that ask for inferences. */
#include "tests/soak/known.h"
#include "tests/soak/roles.h"

/* Enough to travel by shared memory, and to take a runner several turns. */
enum {
    BULK_SAMPLES = 4096
};

/* The weights are no older than those acknowledged before the request. */
static int ask(soak_client *client, size_t samples, nnt_error *err)
{
    bool changing = soak_random_below(&client->random, 2);
    const char *model = changing ? SOAK_CHANGING : SOAK_FIXED;
    unsigned oldest = changing ? client->crowd->acknowledged_version : 1;
    unsigned version;
    NNT_TRY(soak_known_infer(client, model, changing ? SOAK_NARROW : SOAK_WIDE,
                             changing ? samples : (samples + 63) / 64, &version, err));
    unsigned newest = changing ? client->crowd->attempted_version : 1;
    if (version < oldest || version > newest)
        return soak_wrong(err, "%s answered with version %u, expected %u to %u", model, version,
                          oldest, newest);
    return 0;
}

static int ask_little(soak_client *client, nnt_error *err)
{
    return ask(client, 1 + soak_random_below(&client->random, 5), err);
}

static int ask_much(soak_client *client, nnt_error *err)
{
    return ask(client, BULK_SAMPLES + soak_random_below(&client->random, BULK_SAMPLES), err);
}

const soak_role soak_asker = {"asker", .pause_ms = 250, .turn = ask_little};
const soak_role soak_bulk_asker = {"bulk asker", .pause_ms = 3000, .turn = ask_much};
