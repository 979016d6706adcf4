#include "kernels.h"

#include "call.h"
#include "handles.h"

/* A fat binary or a module. */
struct code {
    const void *handle;
    size_t count, capacity;
    const void **kernels;
};

/* An entry has the name's text, its id or both. A framework registers a hundred thousand kernels
 * and launches a few, so a name is defined at its first launch. */
static struct directory names;
static struct handle_table codes;

vrs_id kernel_name(const void *kernel)
{
    struct listing *entry = directory_find(&names, kernel);
    if (entry && !entry->number)
        entry->number = vrs_define_name(entry->pointer);
    return entry ? entry->number : 0;
}

static struct code *code_of(const void *handle)
{
    struct code *code = handle_find(&codes, handle);
    if (code || !(code = NEW(struct code)))
        return code;
    code->handle = handle;
    if (handle_add(&codes, code))
        return code;
    free(code);
    return NULL;
}

static bool has_room(struct code *code)
{
    if (code->count < code->capacity)
        return true;
    size_t capacity = 2 * code->capacity + 4;
    const void **kernels = reallocarray(code->kernels, capacity, sizeof *kernels);
    if (kernels) {
        code->kernels = kernels;
        code->capacity = capacity;
    }
    return kernels != NULL;
}

static void add_kernel(const void *owner, const void *kernel, const char *text, vrs_id name)
{
    HOLD_HANDLES;
    struct code *code = code_of(owner);
    const struct listing *known = directory_find(&names, kernel);
    if (!code || !has_room(code) || (known && name && known->number == name))
        return;
    code->kernels[code->count++] = kernel;
    directory_put(&names, kernel, text, name);
}

static void forget_code(const void *handle)
{
    HOLD_HANDLES;
    struct code *code = handle_take(&codes, handle);
    for (size_t i = 0; code && i < code->count; i++)
        directory_remove(&names, code->kernels[i]);
    if (code)
        free(code->kernels);
    free(code);
}

static void after_get(struct call *call)
{
    if (call->result == HIP_OK)
        add_kernel(call->subject, *call->out, NULL, vrs_define_name(call->detail));
}

static void after_alias(struct call *call)
{
    if (call->result == HIP_OK)
        add_kernel(NULL, *call->out, NULL, kernel_name(call->subject));
}

static void before_unload(struct call *call)
{
    forget_code(call->subject);
}

const struct hooks naming_kernel = {NULL, after_get};
const struct hooks aliasing_kernel = {NULL, after_alias};
const struct hooks unloading = {before_unload};

/* The compiler's calls, from constructors and destructors. They have no result, and no record. */

/* NOLINTBEGIN(bugprone-reserved-identifier): these are HIP's names */
VRS_API void __hipRegisterFunction(void *binary, const void *stub, char *device_function,
                                   const char *name, unsigned thread_limit, void *thread,
                                   void *block, void *block_size, void *grid_size, int *warp_size);
VRS_API void __hipUnregisterFatBinary(void *binary);

void __hipRegisterFunction(void *binary, const void *stub, char *device_function, const char *name,
                           unsigned thread_limit, void *thread, void *block, void *block_size,
                           void *grid_size, int *warp_size)
{
    static struct original original = {"__hipRegisterFunction"};
    bool is_foreign;
    __typeof__(__hipRegisterFunction) *real =
        find_original(&hip_library, &original, CALLER, &is_foreign);
    if (real)
        real(binary, stub, device_function, name, thread_limit, thread, block, block_size,
             grid_size, warp_size);
    KEEP_ERRNO;
    if (is_recorded() && !memory_only)
        add_kernel(binary, stub, name, 0);
}

void __hipUnregisterFatBinary(void *binary)
{
    static struct original original = {"__hipUnregisterFatBinary"};
    bool is_foreign;
    void (*real)(void *) = find_original(&hip_library, &original, CALLER, &is_foreign);
    if (is_started)
        forget_code(binary);
    if (real)
        real(binary);
}
/* NOLINTEND(bugprone-reserved-identifier) */
