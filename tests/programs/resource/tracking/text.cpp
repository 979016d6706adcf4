// Leaks a block of 100 bytes, and one of 1, 2, ... through each library that is named, and prints
// the outstanding text. All but the last library are unloaded by then.
#include "check.h"

#include <dlfcn.h>
#include <iostream>
#include <vramscope/vramscope.h>

static vrs_resource *tracking;
static size_t next_bytes = 100;
static void *blocks[128];

namespace shop
{

__attribute__((always_inline)) inline void take(size_t bytes)
{
    CHECK(vrs_allocate(tracking, bytes, nullptr, &blocks[bytes]) == VRS_OK); // in take
}

template <typename Item> OWN_FRAME void leak()
{
    take(next_bytes); // in leak
}

} // namespace shop

int main(int argc, char **argv)
{
    vrs_resource *host;
    vrs_tracking_options options = {sizeof options, true};
    CHECK(vrs_host_resource_create(&host) == VRS_OK);
    CHECK(vrs_tracking_create(host, &options, &tracking) == VRS_OK);
    shop::leak<int>(); // in main

    for (next_bytes = 1; next_bytes < size_t(argc); next_bytes++) {
        void *library = dlopen(argv[next_bytes], RTLD_NOW);
        CHECK(library);
        using function = void(void (*)());
        reinterpret_cast<function *>(dlsym(library, "call_through"))(shop::leak<int>);
        CHECK(next_bytes + 1 == size_t(argc) || dlclose(library) == 0);
    }
    char *text;
    CHECK(chdir("/") == 0 && vrs_tracking_outstanding_text(tracking, &text) == VRS_OK);
    CHECK(!dlerror() && std::cout << text);
    free(text);
    for (size_t bytes = 0; bytes < COUNT(blocks); bytes++)
        vrs_deallocate(tracking, blocks[bytes], bytes, nullptr);
    vrs_resource_release(tracking);
    vrs_resource_release(host);
}
