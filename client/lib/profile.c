/* Makes a public profile from its message. */
#include "client/lib/profile.h"

const char *nnt_profile_phase_string(nnt_profile_phase phase)
{
    static const char *const names[] = {
        [0] = "unknown",
        [NNT_PROFILE_INPUT] = "input",
        [NNT_PROFILE_FORWARD] = "forward",
        [NNT_PROFILE_RECOMPUTE] = "recompute",
        [NNT_PROFILE_BACKWARD] = "backward",
        [NNT_PROFILE_UPDATE] = "update",
        [NNT_PROFILE_SWAP] = "swap",
    };
    return names[(size_t)phase < NNT_COUNT(names) ? phase : 0];
}

static bool fill_entry(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__ProfileEntry *entry = message;
    *(nnt_profile_entry *)info = (nnt_profile_entry){
        .layer = nnt_text_or_empty(entry->layer),
        .op = nnt_text_or_empty(entry->op),
        .phase = (nnt_profile_phase)entry->phase,
        .calls = entry->calls,
        .seconds = entry->seconds,
        .flops = entry->flops,
        .moved_bytes = entry->moved_bytes,
    };
    return true;
}

static bool fill_profile(nnt_region *region, const void *message, void *info)
{
    static const nnt_result_type entry = {sizeof(nnt_profile_entry), fill_entry, NNT_REPLY_NONE};
    const Nnt__Pb__Profile *profile = message;
    nnt_profile_info *out = info;
    out->steps = profile->steps;
    out->seconds = profile->seconds;
    out->n_entries = profile->n_entries;
    return nnt_result_parts(region, &entry, profile->entries, out->n_entries, &out->entries);
}

const nnt_result_type nnt_profile_result = {sizeof(nnt_profile_info), fill_profile, NNT_REPLY_NONE};
