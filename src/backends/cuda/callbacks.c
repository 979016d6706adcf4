#include "callbacks.h"

#include "calls.h"
#include "contexts.h"
#include "samples.h"

#include <stdio.h>

enum {
    MAX_CALLBACK_ID = 2048, /* CUDA 13 uses under half of them */
    MAX_NAME = 128,
    STATE_DOMAIN = 6, /* these came with CUDA 12.3 */
    FATAL_ERROR = 1,
    VERSION_OF_12_3 = 21,
};

struct route {
    const struct hook *hook;
    struct recorded_function recorded;
    bool is_per_thread;
};

static struct route driver_routes[MAX_CALLBACK_ID], runtime_routes[MAX_CALLBACK_ID];
static CUpti_SubscriberHandle subscriber;
static atomic_bool is_lost;

static void enter(struct route *route, const struct call *call)
{
    if (route->recorded.function)
        begin_call(&route->recorded, call);
    if (route->hook && route->hook->flags & MOVES_MEMORY)
        begin_memory_change();
    if (route->hook && route->hook->before)
        route->hook->before(call);
}

static void leave(struct route *route, const struct call *call)
{
    if (route->hook && route->hook->after)
        route->hook->after(call);
    if (route->hook && route->hook->flags & MOVES_MEMORY)
        end_memory_change();
    if (route->recorded.function)
        end_call(&route->recorded, call);
}

static void on_call(struct route *route, const CUpti_CallbackData *data)
{
    struct call call = {.params = data->functionParams,
                        .context = data->context,
                        .correlation = data->correlationId,
                        .kernel = data->symbolName,
                        .is_per_thread = route->is_per_thread};
    if (data->callbackSite == CUPTI_API_ENTER) {
        enter(route, &call);
        return;
    }
    /* A cudaError_t is an int too, and also 0 for success. */
    if (data->functionReturnValue)
        memcpy(&call.result, data->functionReturnValue, sizeof call.result);
    leave(route, &call);
}

/* CUpti_StateData. CUPTI shuts itself down after this. */
struct fatal_error {
    CUptiResult result;
    const char *message;
};

static void on_fatal_error(const struct fatal_error *error)
{
    is_lost = true;
    RECORD(VRS_EVENT_LOST, vrs_lost_event, .count = 0);
    cupti_status("It", error->result);
    notify("CUPTI gave up %.1f s into the run, and nothing of CUDA was recorded after that. %s. %s",
           (double)vrs_now_ns() / 1e9, vrs_last_error(), error->message ?: "");
}

static void on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data)
{
    (void)unused;
    KEEP_ERRNO;
    if (!is_listening || id >= MAX_CALLBACK_ID)
        return;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        on_call(&driver_routes[id], data);
    else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API)
        on_call(&runtime_routes[id], data);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_resource(id, data);
    else if ((int)domain == STATE_DOMAIN && id == FATAL_ERROR)
        on_fatal_error(data);
}

static const struct hook *hook_named(const char *name)
{
    static const struct hook *const tables[] = {context_hooks, memory_hooks, array_hooks,
                                                virtual_hooks, pool_hooks,   capture_hooks,
                                                graph_hooks};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct hook *hook = tables[i]; hook->function; hook++)
            if (strcmp(hook->function, name) == 0)
                return hook;
    return NULL;
}

/* Takes "_ptsz" or "_ptds" out of a name. False if it has neither. */
static bool strip_per_thread(char *name)
{
    char *mark = strstr(name, "_ptsz") ?: strstr(name, "_ptds");
    if (mark)
        memmove(mark, mark + 5, strlen(mark + 5) + 1);
    return mark != NULL;
}

static vrs_status route_domain(CUpti_CallbackDomain domain, struct route *routes)
{
    for (CUpti_CallbackId id = 1; id < MAX_CALLBACK_ID; id++) {
        const char *full_name = NULL;
        if (cupti.GetCallbackName(domain, id, &full_name) != CUPTI_SUCCESS || !full_name)
            continue;
        char name[MAX_NAME];
        snprintf(name, sizeof name, "%s", full_name);
        struct route *route = &routes[id];
        route->is_per_thread = strip_per_thread(name);
        route->hook = hook_named(name);
        route->recorded.function = memory_only ? NULL : function_named(name);
        route->recorded.full_name = full_name;

        /* A book with some of the frees missing would be worse than none. */
        if (route->hook && CUPTI_NEED(EnableCallback, true, subscriber, domain, id) != VRS_OK)
            return VRS_ERROR_UNSUPPORTED;
        if (!route->hook && route->recorded.function)
            CUPTI_TRY("Some CUDA calls were not recorded", EnableCallback, true, subscriber, domain,
                      id);
    }
    return VRS_OK;
}

static vrs_status enable_callbacks(void)
{
    static const CUpti_CallbackId resources[] = {
        CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
        CUPTI_CBID_RESOURCE_STREAM_CREATED, CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING};
    const char
        *name; /* An unknown id is an error too, so only a known one shows that names work. */
    vrs_status status = CUPTI_NEED(GetCallbackName, CUPTI_CB_DOMAIN_DRIVER_API, 1, &name);
    for (size_t i = 0; i < COUNT_OF(resources) && status == VRS_OK; i++)
        status =
            CUPTI_NEED(EnableCallback, true, subscriber, CUPTI_CB_DOMAIN_RESOURCE, resources[i]);
    if (status == VRS_OK && cupti.version >= VERSION_OF_12_3)
        CUPTI_TRY("CUPTI's own errors were not listened for", EnableCallback, true, subscriber,
                  (CUpti_CallbackDomain)STATE_DOMAIN, FATAL_ERROR);
    if (status == VRS_OK)
        status = route_domain(CUPTI_CB_DOMAIN_DRIVER_API, driver_routes);
    if (status == VRS_OK && !memory_only)
        status = route_domain(CUPTI_CB_DOMAIN_RUNTIME_API, runtime_routes);
    return status;
}

vrs_status start_callbacks(void)
{
    vrs_status status = subscribe(on_callback, &subscriber);
    if (status != VRS_OK)
        return status;
    status = enable_callbacks();
    if (status != VRS_OK)
        cupti.Unsubscribe(subscriber);
    is_listening = status == VRS_OK;
    return status;
}

bool check_subscription(void)
{
    if (is_lost || !cupti.GetCallbackState)
        return !is_lost;
    uint32_t is_enabled = false;
    CUptiResult result = cupti.GetCallbackState(&is_enabled, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                                CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    if ((result == CUPTI_SUCCESS && is_enabled) || atomic_exchange(&is_lost, true))
        return !is_lost;
    RECORD(VRS_EVENT_LOST, vrs_lost_event, .count = 0);
    bool has_error = cupti_status("cuptiGetCallbackState", result) != VRS_OK;
    notify("Another profiler shut CUPTI down %.1f s into the run, and nothing of CUDA was recorded "
           "after that%s%s.",
           (double)vrs_now_ns() / 1e9, has_error ? ". " : "", has_error ? vrs_last_error() : "");
    return false;
}
