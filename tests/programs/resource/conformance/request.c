/* request cuda|hip KIND DEVICE BYTES: makes one request, and prints its status and any message. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vramscope/runtimes.h>

int main(int argc, char **argv)
{
    if (argc != 5 || (getenv("LOAD_FIRST") && !dlopen(getenv("LOAD_FIRST"), RTLD_NOW)))
        return 2;
    vrs_runtime_options options = {sizeof options, (vrs_memory_kind)strtol(argv[2], NULL, 10),
                                   (int)strtol(argv[3], NULL, 10)};
    size_t bytes = strtoull(argv[4], NULL, 10);
    vrs_resource *resource;
    void *block = NULL;
    vrs_status status = strcmp(argv[1], "cuda") == 0 ? vrs_cuda_resource_create(&options, &resource)
                                                     : vrs_hip_resource_create(&options, &resource);
    status = status ?: vrs_allocate(resource, bytes, NULL, &block)
                    ?: vrs_resource_prefetch(resource, block, bytes, NULL);
    printf("%d %s\n", status, status ? vrs_last_error() : "");
    int (*last_error)(void) = dlsym(RTLD_DEFAULT, "hipGetLastError");
    if (last_error && last_error())
        puts("HIP was left with an error");
    vrs_deallocate(resource, block, bytes, NULL);
    vrs_resource_release(resource);
    return 0;
}
