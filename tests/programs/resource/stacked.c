/*
 * stacked LAYER... -- STEP...: builds a stack of resources on the host's, and drives its top.
 *
 * Layers: pool, arena, fixed, binning, limit=MIB, capped-pool=MIB, log=PATH, and evict, a failure
 * callback that frees the oldest block. Steps: a size in KiB to allocate, - to free the oldest
 * block, trim, misuse, and fork, whose child frees that block and exits. It ends without releasing
 * anything.
 */
#include "../host/check.h"

#include <sys/wait.h>
#include <unistd.h>
#include <vramscope/vramscope.h>

static vrs_resource *top;
static struct block {
    void *ptr;
    size_t bytes;
} blocks[256], *oldest = blocks, *next = blocks;

static bool free_oldest(void *context, size_t bytes, vrs_stream stream)
{
    (void)context, (void)bytes;
    if (oldest == next)
        return false;
    vrs_deallocate(top, oldest->ptr, oldest->bytes, stream);
    oldest++;
    return true;
}

static vrs_status add_layer(const char *word, vrs_resource **out)
{
    const char *value = strchrnul(word, '=');
    size_t bytes = *value ? strtoul(value + 1, NULL, 10) << 20 : 0;
    switch (*word) {
    case 'p':
    case 'c':
        return vrs_pool_create(
            top, &(vrs_pool_options){sizeof(vrs_pool_options), .max_bytes = bytes}, out);
    case 'a':
        return vrs_arena_create(top, NULL, out);
    case 'f':
        return vrs_fixed_size_create(top, NULL, out);
    case 'b':
        return vrs_binning_create(top, NULL, out);
    case 'e':
        return vrs_failure_callback_create(top, free_oldest, NULL, out);
    default:
        return word[1] == 'o' ? vrs_logging_create(top, value + 1, NULL, out)
                              : vrs_limiting_create(top, bytes, NULL, out);
    }
}

OWN_FRAME static void take_step(const char *word)
{
    if (*word == '-') {
        CHECK(free_oldest(NULL, 0, NULL));
    } else if (*word == 't') {
        CHECK(vrs_resource_trim(top, 0) == VRS_OK);
    } else if (*word == 'f') {
        if (fork() == 0)
            exit(!free_oldest(NULL, 0, NULL));
        int status;
        CHECK(wait(&status) > 0 && status == 0);
    } else if (*word == 'm') {
        CHECK(vrs_statistics_push(top) != VRS_OK);
    } else {
        next->bytes = strtoull(word, NULL, 10) << 10;
        next += vrs_allocate(top, next->bytes, NULL, &next->ptr) == VRS_OK;
    }
}

int main(int argc, char **argv)
{
    int i = 1;
    CHECK(vrs_host_resource_create(&top) == VRS_OK);
    for (vrs_resource *layer; i < argc && strcmp(argv[i], "--") != 0; i++, top = layer)
        CHECK(add_layer(argv[i], &layer) == VRS_OK);
    while (++i < argc)
        take_step(argv[i]);
    vrs_resource_usage usage = {sizeof usage};
    if (vrs_resource_get_usage(top, &usage) == VRS_OK)
        printf("%zu\n", usage.active_bytes + usage.cached_bytes);
    return 0;
}
