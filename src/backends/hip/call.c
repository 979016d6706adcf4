#include "call.h"

#include "runtime.h"

__thread bool is_inside;
static __thread int entry_errno;

struct route enter(struct function *function, const void *caller)
{
    bool is_foreign;
    void *real = find_original(&hip_library, &function->original, caller, &is_foreign);
    if (!real || is_inside || !is_recorded() ||
        (memory_only && !(function->hooks->flags & FOR_MEMORY)))
        return (struct route){real, false};
    if (is_foreign) {
        mark_incomplete("a second copy of the HIP runtime");
        return (struct route){real, false};
    }
    is_inside = true;
    entry_errno = errno;
    if (!own.is_bound)
        bind_own_calls();
    return (struct route){real, true};
}

void begin_call(struct call *call)
{
    const struct hooks *hooks = call->function->hooks;
    if (call->function->is_per_thread && (!call->stream || call->stream == HIP_LEGACY_STREAM))
        call->stream = HIP_PER_THREAD_STREAM;
    if (hooks->flags & NEEDS_STACK)
        call->event.stack = vrs_capture_stack();
    if (hooks->before)
        hooks->before(call);
    call->event.start_ns = vrs_now_ns();
    errno = entry_errno;
}

static void record_call(struct call *call)
{
    struct function *function = call->function;
    vrs_call_event *event = &call->event;
    if (!function->id) {
        function->name_id = vrs_define_name(function->name);
        function->id = vrs_define_function(
            &(vrs_function_info){sizeof(vrs_function_info), RUNTIME_NAME, function->name,
                                 function->parameters + (*function->parameters == ',')});
    }
    event->function = function->id;
    event->call = vrs_next_call_id();
    event->result = call->result;
    bool has_made_stream = function->hooks == &creating_stream && call->result == HIP_OK;
    event->stream = WORD(has_made_stream ? *call->out : call->stream);
    if (call->result != HIP_OK && call->result != HIP_NOT_READY) {
        event->flags = VRS_CALL_FAILED;
        event->stack = event->stack ?: vrs_capture_stack();
    }
    vrs_record(VRS_EVENT_CALL, event,
               offsetof(vrs_call_event, args) + call->argument_count * sizeof *event->args);
}

void end_call(struct call *call)
{
    KEEP_ERRNO;
    const struct hooks *hooks = call->function->hooks;
    if (!memory_only && (call->result != HIP_OK || !(hooks->flags & ONLY_FAILED)))
        record_call(call);
    if (hooks->after)
        hooks->after(call);
    is_inside = false;
}

hip_result refuse(const struct function *function)
{
    KEEP_ERRNO;
    notify("The program found %s only because vramscope defines it: %s. The call gave "
           "hipErrorNotSupported.",
           function->original.symbol,
           hip_library.handle ? "this HIP runtime has none" : "no HIP runtime is loaded");
    return HIP_NOT_SUPPORTED;
}

static void after_fetch(struct call *call)
{
    if (call->result == HIP_OK && *call->out)
        *call->out = wrapper_of(call->detail, *call->out) ?: *call->out;
}

const struct hooks plain = {0}, quiet = {.flags = ONLY_FAILED},
                   fetching = {NULL, after_fetch, FOR_MEMORY};
