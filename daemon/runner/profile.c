/* Converts between the engine's profile and its message. */
#include "daemon/runner/profile.h"

#include "proto/message.h"

static int resume_entry(nnt_profile *profile, const Nnt__Pb__ProfileEntry *entry, nnt_error *err)
{
    if (!entry->layer || !entry->op)
        return nnt_fail(err, -EBADMSG, "the checkpoint's profile has an entry without a name");
    nnt_tally *tally = nnt_profile_tally(profile, entry->layer, entry->op, (nnt_phase)entry->phase);
    if (!tally)
        return nnt_fail_memory(err);
    tally->calls = entry->calls;
    tally->seconds = entry->seconds;
    tally->flops = entry->flops;
    tally->moved_bytes = entry->moved_bytes;
    return 0;
}

int nnt_profile_resume(nnt_profile *profile, const Nnt__Pb__JobCheckpoint *checkpoint,
                       nnt_error *err)
{
    NNT_AUTO_MESSAGE Nnt__Pb__TrainingState *state = NULL;
    NNT_TRY(nnt_message_unpack(&nnt__pb__training_state__descriptor, checkpoint->state.data,
                               checkpoint->state.len, &state, err));
    if (!state->profile)
        return 0;
    profile->steps = state->profile->steps;
    profile->seconds = state->profile->seconds;
    for (size_t i = 0; i < state->profile->n_entries; i++)
        NNT_TRY(resume_entry(profile, state->profile->entries[i], err));
    return 0;
}

static Nnt__Pb__ProfileEntry *describe_tally(const nnt_tally *tally, nnt_region *region)
{
    Nnt__Pb__ProfileEntry *entry = nnt_message_new(region, &nnt__pb__profile_entry__descriptor);
    if (!entry)
        return NULL;
    entry->layer = (char *)tally->layer;
    entry->op = (char *)tally->op;
    NNT_PB_SET(entry, phase, tally->phase);
    NNT_PB_SET(entry, calls, tally->calls);
    NNT_PB_SET(entry, seconds, tally->seconds);
    NNT_PB_SET(entry, flops, tally->flops);
    NNT_PB_SET(entry, moved_bytes, tally->moved_bytes);
    return entry;
}

int nnt_profile_describe(const nnt_profile *profile, nnt_region *region, Nnt__Pb__Profile **out,
                         nnt_error *err)
{
    Nnt__Pb__Profile *message = nnt_message_new(region, &nnt__pb__profile__descriptor);
    Nnt__Pb__ProfileEntry **entries = nnt_region_alloc(region, profile->count, sizeof *entries);
    if (!message || !entries)
        return nnt_fail_memory(err);
    NNT_PB_SET(message, steps, profile->steps);
    NNT_PB_SET(message, seconds, profile->seconds);
    message->entries = entries;
    for (const nnt_tally *tally = profile->first; tally; tally = tally->next) {
        if (tally->calls == 0)
            continue;
        entries[message->n_entries] = describe_tally(tally, region);
        if (!entries[message->n_entries++])
            return nnt_fail_memory(err);
    }
    *out = message;
    return 0;
}
