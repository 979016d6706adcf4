/*
 * Finds a leak in a unit test. The code under test takes its memory from the device's default
 * resource; the test puts a tracking adaptor there, and fails if anything is left.
 *
 *     build/examples/leak_test [cuda|hip]
 */
#include <stdio.h>
#include <stdlib.h>
#include <vramscope/vramscope.h>

static const char *runtime = "host";

static void check(vrs_status status)
{
    if (status != VRS_OK) {
        fprintf(stderr, "%s\n", vrs_last_error());
        exit(2);
    }
}

/* The code under test. It forgets its scratch space when there is nothing to sort. */
static void sort_rows(size_t rows)
{
    vrs_resource *memory;
    void *scratch;
    check(vrs_get_default_resource(runtime, 0, &memory));
    check(vrs_allocate(memory, 4096 + 8 * rows, NULL, &scratch)); /* the leak */
    if (rows > 1)
        vrs_deallocate(memory, scratch, 4096 + 8 * rows, NULL);
    vrs_resource_release(memory);
}

static bool passes(const char *name, size_t rows)
{
    vrs_resource *plain, *tracking;
    vrs_tracking_options options = {sizeof options, .captures_stacks = true};
    check(vrs_get_default_resource(runtime, 0, &plain));
    check(vrs_tracking_create(plain, &options, &tracking));
    check(vrs_set_default_resource(runtime, 0, tracking, NULL));

    sort_rows(rows);

    char *leaks;
    bool is_clean = vrs_tracking_allocated_bytes(tracking) == 0;
    check(vrs_tracking_outstanding_text(tracking, &leaks));
    printf("%s: %s\n%s", is_clean ? "ok" : "LEAKED", name, leaks);
    free(leaks);
    check(vrs_set_default_resource(runtime, 0, NULL, NULL));
    vrs_resource_release(tracking);
    vrs_resource_release(plain);
    return is_clean;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        runtime = argv[1];
    bool all_pass = passes("many rows", 1000);
    all_pass &= passes("one row", 1);
    return all_pass ? 0 : 1;
}
