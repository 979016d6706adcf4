#include "render/packing.h"

#include "base/error.h"
#include "base/units.h"
#include "output/json.h"

static uint64_t gap_bytes(const vrs_packing *packing)
{
    return packing->height_bytes - packing->lower_bound_bytes;
}

static double gap_percent(const vrs_packing *packing)
{
    return 100 * (double)gap_bytes(packing) / (double)(packing->lower_bound_bytes ?: 1);
}

static void print_verdict(const vrs_packing *packing, uint64_t capacity_bytes, FILE *out)
{
    struct vrs_label buffers = vrs_things_label(packing->buffer_count, "buffer");
    struct vrs_label capacity = vrs_things_label(capacity_bytes, "byte");
    if (!capacity_bytes)
        fprintf(out, "Packed %s.\n", buffers.text);
    else if (packing->outcome == VRS_PACK_FOUND)
        fprintf(out, "Found a packing of %s in %s.\n", buffers.text, capacity.text);
    else if (packing->outcome == VRS_PACK_TIMED_OUT)
        fprintf(out,
                "Ran out of time: a packing of %s in %s may exist, or not.\n"
                "Raise --timeout, or raise --capacity towards the best height.\n",
                buffers.text, capacity.text);
    else
        fprintf(out, "Proved that no packing of %s in %s exists: %s.\n", buffers.text,
                capacity.text,
                capacity_bytes < packing->lower_bound_bytes ? "more than that is live at once"
                                                            : "the search ruled out every one");
}

void vrs_render_packing_text(const vrs_packing *packing, uint64_t capacity_bytes, FILE *out)
{
    print_verdict(packing, capacity_bytes, out);
    int width = (int)strlen(COUNT(packing->height_bytes));
    fprintf(out, "  %-12s %*s bytes  %s\n",
            packing->outcome == VRS_PACK_FOUND ? "height" : "best height", width,
            COUNT(packing->height_bytes), BYTES(packing->height_bytes));
    fprintf(out, "  %-12s %*s bytes  %s\n", "lower bound", width, COUNT(packing->lower_bound_bytes),
            BYTES(packing->lower_bound_bytes));
    fprintf(out, "  %-12s %*s bytes  %.2f%%\n", "gap", width, COUNT(gap_bytes(packing)),
            gap_percent(packing));
}

vrs_status vrs_render_packing_json(const vrs_packing *packing, uint64_t capacity_bytes, FILE *out)
{
    static const char *const outcomes[] = {
        [VRS_PACK_FOUND] = "found",
        [VRS_PACK_IMPOSSIBLE] = "impossible",
        [VRS_PACK_TIMED_OUT] = "timed_out",
    };
    struct vrs_json json;
    vrs_json_init(&json, out);
    vrs_json_object(&json, NULL);
    vrs_json_text(&json, "schema", "vramscope.pack/1");
    vrs_json_text(&json, "outcome", outcomes[packing->outcome]);
    vrs_json_count(&json, "buffers", packing->buffer_count);
    vrs_json_optional(&json, "capacity_bytes", capacity_bytes, capacity_bytes);
    vrs_json_count(&json, "height_bytes", packing->height_bytes);
    vrs_json_count(&json, "lower_bound_bytes", packing->lower_bound_bytes);
    vrs_json_count(&json, "gap_bytes", gap_bytes(packing));
    vrs_json_real(&json, "gap_percent", gap_percent(packing));
    vrs_json_count(&json, "search_nodes", packing->search_nodes);
    vrs_json_object_end(&json);
    return vrs_json_deinit(&json) ? VRS_OK : vrs_out_of_memory();
}
