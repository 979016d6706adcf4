#include "resource/snapshot.h"

#include "base/error.h"
#include "base/scope.h"
#include "resource/stack_text.h"

struct vrs_snapshot {
    size_t count, bytes;
    struct entry {
        vrs_tracked_block block;
        const struct vrs_stored_stack *stack;
    } entries[];
};

static int by_address(const void *a, const void *b)
{
    const struct vrs_live_block *left = a, *right = b;
    return vrs_order((uintptr_t)left->ptr, (uintptr_t)right->ptr);
}

vrs_status vrs_snapshot_create(struct vrs_block_table *table, vrs_snapshot **out)
{
    VRS_SCOPED(vrs_block_list_deinit) struct vrs_block_list list;
    vrs_snapshot *snapshot = vrs_block_list_init(&list, table)
                                 ? malloc(sizeof *snapshot + list.count * sizeof(struct entry))
                                 : NULL;
    if (!snapshot)
        return vrs_out_of_memory();
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, by_address);
    *snapshot = (vrs_snapshot){.count = list.count};
    for (size_t i = 0; i < list.count; i++) {
        struct vrs_live_block live = list.items[i];
        const struct vrs_stored_stack *stack = live.stack ? vrs_stored_stack(live.stack) : NULL;
        snapshot->entries[i] = (struct entry){
            {live.ptr, live.bytes, stack ? stack->addresses : NULL, stack ? stack->depth : 0},
            stack};
        snapshot->bytes += live.bytes;
    }
    *out = snapshot;
    return VRS_OK;
}

void vrs_snapshot_destroy(vrs_snapshot *snapshot)
{
    free(snapshot);
}

size_t vrs_snapshot_count(const vrs_snapshot *snapshot)
{
    return snapshot ? snapshot->count : 0;
}

size_t vrs_snapshot_bytes(const vrs_snapshot *snapshot)
{
    return snapshot ? snapshot->bytes : 0;
}

const vrs_tracked_block *vrs_snapshot_block(const vrs_snapshot *snapshot, size_t index)
{
    return index < vrs_snapshot_count(snapshot) ? &snapshot->entries[index].block : NULL;
}

static bool print_blocks(FILE *out, const vrs_snapshot *snapshot)
{
    VRS_SCOPED(vrs_stack_printer_deinit) struct vrs_stack_printer printer = {0};
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct entry *entry = &snapshot->entries[i];
        if (fprintf(out, "%p: %zu B\n", entry->block.ptr, entry->block.bytes) < 0 ||
            (entry->stack && !vrs_print_stored_stack(&printer, entry->stack, out)))
            return false;
    }
    return true;
}

vrs_status vrs_snapshot_text(const vrs_snapshot *snapshot, char **out)
{
    if (out)
        *out = NULL;
    if (!snapshot || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a snapshot and `out`", __func__);
    VRS_AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return vrs_out_of_memory();
    bool is_whole = print_blocks(stream, snapshot);
    if (fclose(stream) != 0 || !is_whole || !text)
        return vrs_out_of_memory();
    *out = vrs_take(text);
    return VRS_OK;
}
