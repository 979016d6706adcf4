/* AMD's devices, in the order of the kernel's compute topology, which is ROCm's own. */
#include "base/scope.h"
#include "base/system.h"
#include "input/number.h"
#include "residency/fit/machine.h"
#include "residency/fit/system_files.h"

#include <inttypes.h>

enum {
    MAX_NODES = 256
};

struct nodes {
    size_t count;
    struct node {
        uint64_t render_minor, unique_id;
    } items[MAX_NODES];
};

/* A container's /sys lists the host's devices, but its /dev has only those that were passed in. */
static void list_nodes(struct nodes *out)
{
    for (int i = 0; i < MAX_NODES; i++) {
        struct vrs_system_path path =
            vrs_system_path("/sys/class/kfd/kfd/topology/nodes/%d/properties", i);
        struct node node = {0};
        vrs_system_number(path.text, "unique_id ", &node.unique_id);
        if (vrs_system_number(path.text, "drm_render_minor ", &node.render_minor) &&
            node.render_minor &&
            access(vrs_system_path("/dev/dri/renderD%" PRIu64, node.render_minor).text, F_OK) == 0)
            out->items[out->count++] = node;
    }
}

/* The position that an index or a UUID names; past the end if there is none. */
static size_t find_node(const struct nodes *nodes, const char *name)
{
    uint64_t index = 0;
    name += strspn(name, " ");
    if (!vrs_starts_with(name, "GPU-"))
        return vrs_take_digits(&name, &index) ? index : nodes->count;
    uint64_t id = strtoull(name + strlen("GPU-"), NULL, 16);
    while (index < nodes->count && nodes->items[index].unique_id != id)
        index++;
    return index;
}

/* The list ends at its first entry that names no device, or one that it has named already. */
static void keep_visible(struct nodes *nodes, const char *list)
{
    if (!list)
        return;
    struct nodes kept = {0};
    bool is_taken[MAX_NODES] = {0};
    for (size_t i; (i = find_node(nodes, list)) < nodes->count && !is_taken[i];) {
        is_taken[i] = true;
        kept.items[kept.count++] = nodes->items[i];
        list = strchrnul(list, ',');
        list += *list == ',';
    }
    *nodes = kept;
}

static struct vrs_system_path device_file(const struct node *node, const char *name)
{
    return vrs_system_path("/sys/class/drm/renderD%" PRIu64 "/device/%s", node->render_minor, name);
}

void vrs_find_amdgpu_gpus(struct vrs_gpus *gpus)
{
    struct nodes nodes = {0};
    list_nodes(&nodes);
    keep_visible(&nodes, getenv("ROCR_VISIBLE_DEVICES"));
    keep_visible(&nodes, getenv("HIP_VISIBLE_DEVICES") ?: getenv("CUDA_VISIBLE_DEVICES"));
    for (const struct node *node = nodes.items; node < nodes.items + nodes.count; node++) {
        uint64_t bytes, used_bytes;
        if (!vrs_system_number(device_file(node, "mem_info_vram_total").text, "", &bytes) ||
            !vrs_system_number(device_file(node, "mem_info_vram_used").text, "", &used_bytes))
            continue;
        struct vrs_capacity *gpu = &gpus->items[gpus->count++];
        if (!*vrs_read_small_file(device_file(node, "product_name").text, gpu->name,
                                  sizeof gpu->name))
            strcpy(gpu->name, "AMD GPU");
        gpu->total = vrs_observed_bytes(bytes, VRS_EXACT, "the amdgpu driver");
        gpu->free = vrs_observed_bytes(vrs_excess(bytes, used_bytes), VRS_OBSERVATIONAL,
                                       "the amdgpu driver");
    }
}
