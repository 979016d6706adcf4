#include "samples.h"

#include "contexts.h"
#include "devices.h"
#include "management.h"

#include <pthread.h>
#include <unistd.h>

/* NVML takes a lock of the driver's that every process shares, so it is asked sparingly. */
#define QUIET_PERIOD_NS (1000 * NS_PER_MS)

/* Memory that no listed process holds is bookkeeping, unless it is enough for a context: then it is
 * a process in another container. */
#define SMALLEST_PROCESS_BYTES (UINT64_C(256) << 20)

struct sampled {
    void *handle;
    bool is_unmanaged;
    uint64_t time_ns, changes; /* at the last full sample */
    struct device_state before_us;
};

/* Under the lock. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct sampled *devices[MAX_DEVICES];
static struct device_state state;
static unsigned own_pid; /* as NVML has it; 0 until that is known */

static _Atomic uint64_t changes_begun, changes_ended;
static __thread uint64_t own_changes; /* in progress, and already told to the trace */

void begin_memory_change(void)
{
    changes_begun++;
    own_changes++;
}

void end_memory_change(void)
{
    if (own_changes) {
        own_changes--;
        changes_ended++;
    }
}

void note_memory_change(void)
{
    begin_memory_change();
    end_memory_change();
}

/* Fills in `state`. NULL if NVML cannot, which it says once. */
static struct sampled *read_state(int ordinal)
{
    struct sampled *device = devices[ordinal] ?: (devices[ordinal] = NEW(struct sampled));
    if (!device || device->is_unmanaged)
        return NULL;
    vrs_status status =
        device->handle ? VRS_OK : open_managed_device(device_uuid(ordinal), &device->handle);
    if (status == VRS_OK)
        status = read_device_state(device->handle, &state);
    if (status == VRS_OK)
        return device;
    device->is_unmanaged = !device->time_ns; /* one that has worked may work again */
    notify("Free memory and the driver's totals are unknown: %s.", vrs_last_error());
    return NULL;
}

/* In a container NVML may give the host's pids. Then we are the one who came with our context. */
static const struct nvml_process *find_ourselves(const struct sampled *device, int ordinal)
{
    const struct nvml_process *newcomer = NULL;
    unsigned newcomers = 0;
    for (unsigned i = 0; !own_pid && i < state.process_count; i++) {
        const struct nvml_process *process = &state.processes[i];
        if (listed_process(&device->before_us, process->pid))
            continue;
        if (process->pid == (unsigned)getpid())
            own_pid = process->pid;
        newcomer = process;
        newcomers++;
    }
    if (!own_pid && newcomers == 1 && has_context(ordinal))
        own_pid = newcomer->pid;
    return own_pid ? listed_process(&state, own_pid) : NULL;
}

static void add_shares(const struct sampled *device, int ordinal, vrs_sample_event *sample)
{
    const struct nvml_process *ours = find_ourselves(device, ordinal);
    uint64_t listed_bytes = 0;
    for (unsigned i = 0; i < state.process_count; i++) {
        if (state.processes[i].used_bytes > state.capacity_bytes) /* no figure, as under Windows */
            return;
        listed_bytes += state.processes[i].used_bytes;
    }
    if (!state.has_list || (!ours && has_context(ordinal)))
        return;
    if (state.processes_bytes > listed_bytes + SMALLEST_PROCESS_BYTES)
        listed_bytes = state.processes_bytes;
    sample->known |= VRS_SAMPLE_OTHERS | (ours ? VRS_SAMPLE_PROCESS : 0);
    sample->process_bytes = ours ? ours->used_bytes : 0;
    sample->others_bytes = listed_bytes - sample->process_bytes;
}

static void take_sample(int ordinal)
{
    uint64_t ended = changes_ended;
    struct sampled *device = read_state(ordinal);
    if (!device)
        return;
    vrs_sample_event sample = {device_id(ordinal), VRS_SAMPLE_CAPACITY | VRS_SAMPLE_FREE,
                               state.capacity_bytes, state.free_bytes};
    add_shares(device, ordinal, &sample);
    device->time_ns = vrs_now_ns();
    if (changes_begun == ended + own_changes)
        device->changes = ended;
    else
        sample.known &= ~(uint64_t)VRS_SAMPLE_PROCESS;
    vrs_record(VRS_EVENT_SAMPLE, &sample, sizeof sample);
}

void note_other_processes(int ordinal)
{
    if (!is_device(ordinal) || has_context(ordinal) || !await_device(ordinal))
        return;
    pthread_mutex_lock(&mutex);
    /* Only once: another of our threads may be making its context by now. */
    struct sampled *device = own_pid || devices[ordinal] ? NULL : read_state(ordinal);
    if (device)
        device->before_us = state;
    pthread_mutex_unlock(&mutex);
}

void sample_now(int ordinal)
{
    if (!await_device(ordinal))
        return;
    pthread_mutex_lock(&mutex);
    take_sample(ordinal);
    pthread_mutex_unlock(&mutex);
}

static bool is_due(const struct sampled *device)
{
    return !device || device->changes != changes_begun ||
           vrs_now_ns() - device->time_ns >= QUIET_PERIOD_NS;
}

void sample_devices(bool even_if_not_due)
{
    pthread_mutex_lock(&mutex);
    for (int ordinal = 0; ordinal < MAX_DEVICES; ordinal++)
        if (device_id(ordinal) && has_context(ordinal) &&
            (even_if_not_due || is_due(devices[ordinal])))
            take_sample(ordinal);
    pthread_mutex_unlock(&mutex);
}
