/* Obeys the alloc, free and empty commands of programs/torch_allocator with the model of that
 * allocator, and prints after each whether it worked and the reserved bytes.
 *
 *     torch_model plain|expandable DEVICE_BYTES LIMIT_BYTES
 */
#include "plan/replay/allocator.h"

#include <inttypes.h>
#include <stdio.h>

static uint64_t next_number(void)
{
    return strtoull(strtok(NULL, " "), NULL, 10);
}

int main(int argc, char **argv)
{
    static void *places[1 << 16];
    if (argc != 4)
        return 2;
    const struct vrs_allocator *allocator =
        strcmp(argv[1], "plain") ? &vrs_expandable_allocator : &vrs_torch_allocator;
    struct vrs_model_device device = {strtoull(argv[2], NULL, 10), strtoull(argv[3], NULL, 10)};
    void *model = allocator->create(&device, VRS_OLDEST_SEGMENT_FIRST);
    for (char line[128]; model && fgets(line, sizeof line, stdin);) {
        const char *command = strtok(line, " \n");
        bool has_worked = true;
        if (strcmp(command, "empty") == 0) {
            allocator->release_cache(model);
        } else if (strcmp(command, "alloc") == 0) {
            void **place = &places[next_number()];
            struct vrs_request request = {next_number()};
            request.stream = next_number();
            has_worked = (*place = allocator->allocate(model, &request));
        } else {
            void *place = places[next_number()];
            if (place)
                allocator->deallocate(model, place, 0, 0);
        }
        printf("%d %" PRIu64 "\n", has_worked, device.reserved_bytes);
    }
    if (model)
        allocator->destroy(model);
    return !model || device.out_of_memory;
}
