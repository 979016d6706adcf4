/* Processes that had memory on one device, and ran at the same time. */
#include "job/job.h"

static const char *host_part(const struct vrs_device_user *user)
{
    return user->memory->device.uuid ? "" : user->process->info.host ?: "";
}

static int by_device(const struct vrs_device_user *a, const struct vrs_device_user *b)
{
    const vrs_device_info *left = &a->memory->device, *right = &b->memory->device;
    return strverscmp(host_part(a), host_part(b))
               ?: strcmp(left->uuid ?: left->pci_address, right->uuid ?: right->pci_address);
}

static int by_process(const void *a, const void *b)
{
    const struct vrs_device_user *left = a, *right = b;
    return vrs_compare_processes(left->process, right->process);
}

static int by_device_then_start(const void *a, const void *b)
{
    const struct vrs_device_user *left = a, *right = b;
    return by_device(left, right)
               ?: vrs_order(left->process->info.start_unix_ns, right->process->info.start_unix_ns)
               ?: by_process(left, right);
}

bool vrs_find_shared_devices(struct vrs_job_report *job, struct vrs_report *report)
{
    size_t count = 0;
    vrs_array_each(process, &report->processes)
        count += process->memories.count;
    struct vrs_device_user *users = vrs_arena_new(&report->arena, struct vrs_device_user, count);
    job->shared_devices.items = vrs_arena_new(&report->arena, struct vrs_shared_device, count / 2);
    if (!users || !job->shared_devices.items)
        return false;
    count = 0;
    vrs_array_each(process, &report->processes)
        vrs_array_each(memory, &process->memories)
            if (memory->space == VRS_SPACE_DEVICE && process->info.start_unix_ns &&
                (memory->peak_allocated.value || memory->peak_reserved.value) &&
                (memory->device.uuid || memory->device.pci_address))
                users[count++] = (struct vrs_device_user){process, memory};
    vrs_sort(users, count, sizeof *users, by_device_then_start);

    for (size_t first = 0, end; first < count; first = end) {
        uint64_t until_ns = UINT64_MAX;
        for (end = first; end < count && by_device(&users[first], &users[end]) == 0; end++) {
            const struct vrs_process_report *process = users[end].process;
            if (process->info.start_unix_ns > until_ns)
                break;
            until_ns = vrs_max(end > first ? until_ns : 0,
                               vrs_saturating_add(process->info.start_unix_ns, process->end_ns));
        }
        vrs_sort(users + first, end - first, sizeof *users, by_process);
        if (users[first].process != users[end - 1].process)
            job->shared_devices.items[job->shared_devices.count++] =
                (struct vrs_shared_device){users + first, end - first};
    }
    return true;
}
