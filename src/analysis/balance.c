#include "analysis/balance.h"

#include "analysis/moments.h"

struct vrs_observed vrs_unexplained(const struct vrs_reading *reading,
                                    const struct vrs_provenance *known, const char *source)
{
    if (!reading->sample.known)
        return known->no_sample;
    if (known->reserved.status != VRS_AVAILABLE)
        return known->reserved;
    return (struct vrs_observed){VRS_AVAILABLE, vrs_max(known->reserved.kind, VRS_OBSERVATIONAL),
                                 (int64_t)(reading->sample.process_bytes - reading->reserved_bytes),
                                 source};
}

/* No sample falls on the very moment, but what was taken or given back in between is known. */
static struct vrs_observed driver_total(const struct vrs_moment *moment,
                                        const struct vrs_provenance *known)
{
    const struct vrs_reading *reading = &moment->reading;
    if (!reading->sample.known)
        return known->no_sample;
    if (known->reserved.status != VRS_AVAILABLE ||
        reading->reserved_bytes == moment->level.reserved_bytes)
        return vrs_observed_bytes(reading->sample.process_bytes, VRS_OBSERVATIONAL,
                                  "the driver's nearest sample");
    return (struct vrs_observed){VRS_AVAILABLE, VRS_ESTIMATED,
                                 (int64_t)(reading->sample.process_bytes - reading->reserved_bytes +
                                           moment->level.reserved_bytes),
                                 "the driver's nearest sample, and what was reserved in between"};
}

static int by_size(const void *a, const void *b)
{
    const struct vrs_share *left = a, *right = b;
    return vrs_order(right->bytes, left->bytes) ?: strcmp(left->name, right->name);
}

static void copy_shares(const struct vrs_moment *moment, struct vrs_arena *arena,
                        struct vrs_account *out)
{
    out->shares.items = vrs_arena_new(arena, struct vrs_share, moment->shares.count);
    vrs_array_each(share, &moment->shares) {
        const char *name = vrs_arena_string(arena, share->name);
        if (out->shares.items && name)
            out->shares.items[out->shares.count++] =
                (struct vrs_share){name, share->bytes, share->is_pool};
    }
    vrs_sort(out->shares.items, out->shares.count, sizeof *out->shares.items, by_size);
}

struct vrs_account vrs_balance(const struct vrs_moment *moment, const struct vrs_provenance *known,
                               struct vrs_arena *arena)
{
    const struct vrs_level *level = &moment->level;
    uint64_t opaque_bytes = vrs_moment_opaque_bytes(moment);
    uint64_t other_bytes = level->allocated_bytes - moment->tensor_bytes;
    uint64_t held_bytes = level->allocated_bytes + opaque_bytes;
    struct vrs_account account = {
        .time_ns = moment->time_ns,
        .tensors = vrs_observed_like(known->allocated, moment->tensor_bytes),
        .cached = vrs_observed_like(known->cached, level->reserved_bytes - held_bytes),
        .others = vrs_observed_like(known->allocated, other_bytes),
        .opaque = vrs_observed_like(known->allocated, opaque_bytes),
        .unexplained = vrs_unexplained(&moment->reading, known, "the driver's nearest sample"),
        .total = driver_total(moment, known),
    };
    if (opaque_bytes && !moment->tensor_bytes)
        account.tensors = vrs_unavailable(VRS_OPAQUE_REASON);
    if (opaque_bytes && level->reserved_bytes == held_bytes)
        account.cached = vrs_unavailable(VRS_OPAQUE_REASON);
    if (level->reserved_bytes < held_bytes)
        account.cached = vrs_unavailable("the blocks add up to more than their segments");
    if (known->sees_only_tensors && !other_bytes)
        account.others = account.opaque = vrs_unavailable("the driver's calls were not traced");
    copy_shares(moment, arena, &account);
    return account;
}
