#include "residency/fit/hardware.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/units.h"

static struct vrs_capacity stated(uint64_t bytes, const char *flag)
{
    return (struct vrs_capacity){
        .total = vrs_observed_bytes(bytes, VRS_EXACT, flag),
        .free = vrs_unavailable("the capacity was stated, and all of it counts as free")};
}

static vrs_status add_stated(struct vrs_hardware *hardware,
                             const struct vrs_hardware_options *options)
{
    size_t listed = options->device_bytes.count;
    size_t count = options->device_count ?: listed > 1 ? listed : options->least_device_count ?: 1;
    vrs_array_each(bytes, &options->device_bytes)
        if (count > listed && *bytes != *options->device_bytes.items)
            return vrs_fail(
                VRS_ERROR_INVALID_ARGUMENT,
                "--devices is %zu, but --device-memory lists %zu of different sizes. List them all",
                count, listed);
    if (!vrs_array_extend(&hardware->devices, count))
        return vrs_out_of_memory();
    for (size_t i = 0; i < count; i++)
        hardware->devices.items[i] =
            stated(options->device_bytes.items[i % listed], "--device-memory");
    return VRS_OK;
}

static vrs_status add_found(struct vrs_hardware *hardware, size_t wanted)
{
    VRS_AUTO_FREE struct vrs_gpus *gpus = malloc(sizeof *gpus);
    if (!gpus)
        return vrs_out_of_memory();
    vrs_find_gpus(gpus);
    if (wanted > gpus->count)
        return vrs_fail(VRS_ERROR_NOT_FOUND,
                        "--devices is %zu, but %s can be seen here. To ask about another machine, "
                        "add --device-memory SIZE",
                        wanted, THINGS(gpus->count, "GPU"));
    if (!gpus->count)
        hardware->no_gpu = gpus->problem ?: "no GPU was found";
    for (size_t i = 0; i < (wanted ?: gpus->count); i++)
        if (!vrs_array_push(&hardware->devices, gpus->items[i]))
            return vrs_out_of_memory();
    return VRS_OK;
}

static void limit_to_share(vrs_observed *figure, vrs_observed whole, size_t ways)
{
    whole.value /= (int64_t)ways;
    if (whole.status == VRS_AVAILABLE &&
        (figure->status != VRS_AVAILABLE || whole.value < figure->value))
        *figure = whole;
}

/* Such a device's memory is the host's, and so is within the host's limits. Its driver's idea of
 * what is free leaves out the page cache, which the kernel gives back on demand. */
static void share_host(struct vrs_hardware *hardware)
{
    vrs_array_each(device, &hardware->devices) {
        limit_to_share(&device->total, hardware->host.total, hardware->devices.count);
        device->free = hardware->host.free;
        device->free.value = (int64_t)vrs_min(
            (uint64_t)device->total.value, (uint64_t)device->free.value / hardware->devices.count);
    }
}

vrs_status vrs_hardware_init(struct vrs_hardware *hardware,
                             const struct vrs_hardware_options *options, const char *path)
{
    *hardware = (struct vrs_hardware){
        .host = options->host.is_stated ? stated(options->host.bytes, "--host-memory")
                                        : vrs_host_capacity(),
        .disk = options->disk.is_stated ? stated(options->disk.bytes, "--disk-space")
                                        : vrs_disk_capacity(path)};
    bool is_stated = options->device_bytes.count;
    vrs_status status = is_stated         ? add_stated(hardware, options)
                        : options->is_cpu ? VRS_OK
                                          : add_found(hardware, options->device_count);
    if (status != VRS_OK)
        return status;
    hardware->is_cpu = !hardware->devices.count;
    if (hardware->is_cpu && !vrs_array_push(&hardware->devices, hardware->host))
        return vrs_out_of_memory();

    bool is_unified =
        options->is_unified || hardware->is_cpu || hardware->devices.items->is_unified;
    vrs_array_each(device, &hardware->devices)
        device->is_unified = is_unified;
    if (is_unified && (!is_stated || options->host.is_stated))
        share_host(hardware);
    hardware->semantics = is_unified  ? VRS_PHYSICAL_UNIFIED
                          : is_stated ? VRS_PHYSICAL_UNKNOWN
                                      : VRS_PHYSICAL_SEPARATE_TIERS;
    if (hardware->devices.items->total.status != VRS_AVAILABLE)
        return vrs_fail(VRS_ERROR_NOT_FOUND, "this machine's memory could not be read. State it "
                                             "with --device-memory or --host-memory");
    return VRS_OK;
}

void vrs_hardware_deinit(struct vrs_hardware *hardware)
{
    vrs_array_deinit(&hardware->devices);
}
