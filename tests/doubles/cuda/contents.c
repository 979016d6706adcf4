/* What memsets and copies do to memory, with DOUBLE_CUDA_CONTENTS. It happens when the host waits.
 */
#include "driver.h"

struct effect {
    uint64_t time_ns;
    const char *owner; /* the contents that it touches */
    char *to;          /* with no `bytes`, contents to release */
    const char *from;  /* NULL for a memset */
    size_t bytes;
    int value;
    struct effect *next;
};

/* In order of time. */
static struct effect *effects;

static void add_effect(struct effect effect)
{
    struct effect **link = &effects;
    while (*link && (*link)->time_ns <= effect.time_ns)
        link = &(*link)->next;
    effect.next = *link;
    *link = new_zeroed(sizeof effect);
    **link = effect;
}

void apply_effects(uint64_t time_ns)
{
    while (effects && effects->time_ns <= time_ns) {
        struct effect *effect = effects;
        effects = effect->next;
        if (!effect->bytes)
            free(effect->to);
        else if (effect->from)
            memcpy(effect->to, effect->from, effect->bytes);
        else
            memset(effect->to, effect->value, effect->bytes);
        free(effect);
    }
}

static char *contents_of(struct block *block)
{
    if (block->origin == MANAGED || block->origin == PINNED)
        return (char *)block->address;
    return block->contents ?: (block->contents = new_zeroed(block->bytes));
}

CUresult transfer(CUstream handle, CUdeviceptr address, size_t bytes, void *host, int value)
{
    CUstream stream = stream_of(handle);
    if (!bytes || stream->capture || !double_setting("DOUBLE_CUDA_CONTENTS", 0))
        return CUDA_SUCCESS;
    struct block *block = block_around(address);
    if (!block || address - block->address + bytes > block->bytes)
        return CUDA_ERROR_INVALID_VALUE;
    char *owner = contents_of(block), *place = owner + (address - block->address);
    add_effect((struct effect){stream->busy_until_ns, owner, host ?: place, host ? place : NULL,
                               bytes, value});
    block->has_contents = true;
    return CUDA_SUCCESS;
}

void release_contents(struct block *block, CUstream stream)
{
    if (!block->has_contents)
        return;
    uint64_t time_ns = stream ? stream->busy_until_ns : 0;
    for (const struct effect *effect = effects; effect; effect = effect->next)
        if (effect->owner == contents_of(block) && effect->time_ns > time_ns)
            double_forbid("a block", "was freed ahead of work that uses it");
    add_effect((struct effect){time_ns, .to = block->contents});
    block->has_contents = false;
}
