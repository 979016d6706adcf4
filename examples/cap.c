/*
 * Caps a library's memory. It gets a pool of its own over a limiting adaptor, so the cap covers the
 * pool's cache too, and the rest of the program keeps its share.
 *
 *     vramscope run -o trace -- build/examples/cap [cuda|hip]
 *     vramscope report trace
 */
#include <stdio.h>
#include <stdlib.h>
#include <vramscope/vramscope.h>

#define MIB ((size_t)1 << 20)

enum {
    MAX_TILES = 100
};

static void check(vrs_status status)
{
    if (status != VRS_OK) {
        fprintf(stderr, "%s\n", vrs_last_error());
        exit(2);
    }
}

/* The library, which takes as much as it can get. */
static size_t cache_tiles(vrs_resource *memory, void **tiles)
{
    size_t count = 0;
    while (count < MAX_TILES && vrs_allocate(memory, 5 * MIB, NULL, &tiles[count]) == VRS_OK)
        count++;
    return count;
}

int main(int argc, char **argv)
{
    vrs_resource *device, *limit, *pool;
    vrs_pool_options options = {sizeof options, .name = "tile pool"};
    check(vrs_get_default_resource(argc > 1 ? argv[1] : "host", 0, &device));
    check(vrs_limiting_create(device, 64 * MIB, NULL, &limit));
    check(vrs_pool_create(limit, &options, &pool));

    void *tiles[MAX_TILES];
    size_t count = cache_tiles(pool, tiles);
    printf("It got %zu tiles, and then: %s\n", count, vrs_last_error());

    while (count)
        vrs_deallocate(pool, tiles[--count], 5 * MIB, NULL);
    printf("With all of them freed, it holds %zu MiB.\n", vrs_limiting_used_bytes(limit) / MIB);
    check(vrs_resource_trim(pool, 0));
    printf("After a trim, it holds %zu MiB.\n", vrs_limiting_used_bytes(limit) / MIB);

    vrs_resource_release(pool);
    vrs_resource_release(limit);
    vrs_resource_release(device);
    return 0;
}
