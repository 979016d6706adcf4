/* Our function for each row of function_list.h. */
#include "copies.h"
#include "parameters.h"

#define FUNCTION(symbol, name, is_per_thread, hooks, members, ...)                             \
    VRS_API hip_result symbol(DECLARATIONS(__VA_ARGS__));                                      \
    static struct function row_##symbol = {                                                    \
        {#symbol}, symbol, #name, EACH(DESCRIPTION_OF, __VA_ARGS__), &(hooks), is_per_thread}; \
    hip_result symbol(DECLARATIONS(__VA_ARGS__))                                               \
    {                                                                                          \
        struct route route = enter(&row_##symbol, CALLER);                                     \
        __typeof__(symbol) *real = route.real;                                                 \
        if (!route.is_recorded)                                                                \
            return real ? real(NAMES(__VA_ARGS__)) : refuse(&row_##symbol);                    \
        struct call call = {&row_##symbol, SPREAD members};                                    \
        begin_call(&call);                                                                     \
        call.result = real(NAMES(__VA_ARGS__));                                                \
        const uint64_t values[] = {0, EACH(VALUES_OF, __VA_ARGS__)};                           \
        _Static_assert(COUNT_OF(values) - 1 <= VRS_CALL_MAX_ARGS, "too many arguments");       \
        memcpy(call.event.args, values + 1, sizeof values - sizeof *values);                   \
        call.argument_count = COUNT_OF(values) - 1;                                            \
        end_call(&call);                                                                       \
        return call.result;                                                                    \
    }
#include "function_list.h"
#undef FUNCTION

static struct function *const functions[] = {
#define FUNCTION(symbol, ...) &row_##symbol,
#include "function_list.h"
};

/* The runtime chooses among a name's versions and twins, so the address decides. */
void *wrapper_of(const char *name, const void *real)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        const struct function *function = functions[i];
        const char *symbol = function->original.symbol;
        if ((strcmp(name, function->name) == 0 || starts_with(symbol, name)) &&
            (real == function->wrapper || real == find_symbol(&hip_library, symbol, NULL)))
            return function->wrapper;
    }
    return NULL;
}
