#include "analysis/sites.h"

#include "analysis/static_runtime.h"

void vrs_stack_book_deinit(struct vrs_stack_book *book)
{
    vrs_map_deinit(&book->by_id);
    vrs_map_deinit(&book->by_content);
    vrs_map_deinit(&book->frames);
    vrs_map_deinit(&book->texts);
    vrs_packages_deinit(&book->packages);
}

static void remember(struct vrs_stack_book *book, struct vrs_map *map, struct vrs_digest key,
                     const void *value)
{
    if (!value || !vrs_map_put(map, key.low, key.high, (uintptr_t)value))
        book->out_of_memory = true;
}

const char *vrs_stack_book_text(struct vrs_stack_book *book, const char *text)
{
    if (!text)
        return NULL;
    struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, text);
    const char *copy = vrs_map_get_pointer(&book->texts, key.low, key.high);
    if (!copy) {
        copy = vrs_arena_string(book->arena, text);
        remember(book, &book->texts, key, copy);
    }
    return copy;
}

static const vrs_frame *copy_frame(struct vrs_stack_book *book, const vrs_frame *frame)
{
    vrs_frame *copy = vrs_map_get_pointer(&book->frames, (uintptr_t)frame, 0);
    if (copy)
        return copy;
    vrs_frame own = *frame;
    own.function = vrs_stack_book_text(book, frame->function);
    own.file = vrs_stack_book_text(book, frame->file);
    own.module = vrs_stack_book_text(book, frame->module);
    copy = vrs_arena_copy(book->arena, &own, sizeof own);
    remember(book, &book->frames, (struct vrs_digest){(uintptr_t)frame, 0}, copy);
    return copy;
}

/* Two calls on one line are one place to the user, as when a loop was unrolled. Texts are interned,
 * so their addresses stand for them. */
static struct vrs_digest digest_frame(struct vrs_digest digest, const vrs_frame *frame)
{
    uint64_t words[] = {(uintptr_t)frame->function, (uintptr_t)frame->file,
                        (uintptr_t)frame->module, frame->line, frame->line ? 0 : frame->offset};
    return vrs_digest_bytes(digest, words, sizeof words);
}

static bool is_in_libc(const vrs_frame *frame)
{
    const char *name = vrs_file_name(frame->module ?: "");
    return vrs_starts_with(name, "libc.so") || vrs_starts_with(name, "libc-2.") ||
           vrs_starts_with(name, "libpthread") || vrs_starts_with(name, "ld-linux");
}

/* How many frames are left without those that start every process and thread. */
static size_t depth_without_startup(const vrs_stack *stack)
{
    size_t depth = stack->depth;
    if (stack->end != VRS_STACK_WHOLE)
        return depth;
    if (depth >= 2 && is_in_libc(stack->frames[depth - 2])) /* _start, in the program's own file */
        depth--;
    while (depth && is_in_libc(stack->frames[depth - 1]))
        depth--;
    return depth ?: stack->depth;
}

static bool is_runtimes(const vrs_stack *stack, size_t index, size_t static_depth)
{
    return index < static_depth || stack->frames[index]->flags & VRS_FRAME_RUNTIME;
}

static const vrs_stack *fold(struct vrs_stack_book *book, const vrs_stack *whole)
{
    vrs_stack shown = *whole, *stack = &shown;
    shown.depth = book->all_frames ? whole->depth : depth_without_startup(whole);
    if (!book->all_frames && !vrs_packages_fold(&book->packages, book->trace, &shown))
        return NULL;
    const char *callee = vrs_stack_book_text(book, shown.callee),
               *node = vrs_stack_book_text(book, shown.autograd_node);

    VRS_AUTO_ARRAY(const vrs_frame *) frames = {0};
    struct vrs_digest content =
        vrs_digest_word((struct vrs_digest){stack->end, 0}, (uintptr_t)node);
    /* A profiler's frames tell only the function, which is too coarse a site without the operator.
     */
    if (whole->depth && whole->frames[0]->flags & VRS_FRAME_OPERATOR)
        content = vrs_digest_word(content, (uintptr_t)callee);
    size_t depth = stack->depth, static_depth = vrs_static_runtime_depth(stack);

    /* A stack that is all the runtime's, as on its own threads, is better shown than left empty. */
    bool keep_runtime = true;
    for (size_t i = 0; i < depth && !book->all_frames; i++)
        keep_runtime &= is_runtimes(stack, i, static_depth);

    for (size_t i = 0; i < depth; i++) {
        if (is_runtimes(stack, i, static_depth) && !keep_runtime)
            continue;
        const vrs_frame *frame = copy_frame(book, stack->frames[i]);
        if (!frame || !vrs_array_push(&frames, frame))
            return NULL;
        content = digest_frame(content, frame);
    }

    vrs_stack *folded = vrs_map_get_pointer(&book->by_content, content.low, content.high);
    if (folded && folded->callee != callee) /* one line that calls several things is one site */
        folded->callee = NULL;
    if (folded)
        return folded;
    vrs_stack copy = {vrs_arena_copy(book->arena, frames.items, frames.count * sizeof(void *)),
                      frames.count, stack->end, callee, node};
    folded = copy.frames ? vrs_arena_copy(book->arena, &copy, sizeof copy) : NULL;
    remember(book, &book->by_content, content, folded);
    return folded;
}

const vrs_stack *vrs_stack_book_get(struct vrs_stack_book *book, vrs_id stack)
{
    static const vrs_stack empty;
    const vrs_stack *folded = vrs_map_get_pointer(&book->by_id, stack, 0), *whole;
    if (folded)
        return folded;
    folded = vrs_trace_stack(book->trace, stack, &whole) == VRS_OK ? fold(book, whole) : NULL;
    remember(book, &book->by_id, (struct vrs_digest){stack, 0}, folded);
    return folded ?: &empty;
}

static int by_stack_identity(const void *a, const void *b)
{
    return vrs_order((uintptr_t)((const struct vrs_site *)a)->stack,
                     (uintptr_t)((const struct vrs_site *)b)->stack);
}

int vrs_compare_stacks(const vrs_stack *left, const vrs_stack *right)
{
    int order = 0;
    for (size_t i = 0; !order && i < vrs_min(left->depth, right->depth); i++) {
        const vrs_frame *one = left->frames[i], *other = right->frames[i];
        order = vrs_order(one->line, other->line) ?: vrs_order(one->offset, other->offset);
    }
    return order ?: vrs_order(left->depth, right->depth)
                 ?: strcmp(left->autograd_node ?: "", right->autograd_node ?: "");
}

static int by_size(const void *a, const void *b)
{
    const struct vrs_site *left = a, *right = b;
    return vrs_order(right->tally.bytes, left->tally.bytes)
               ?: vrs_order(right->tally.blocks, left->tally.blocks)
               ?: vrs_compare_stacks(left->stack, right->stack);
}

struct vrs_sites vrs_sites_merge(struct vrs_stack_book *book, struct vrs_site *entries,
                                 size_t count, uint64_t min_blocks)
{
    struct vrs_sites sites = {0};
    vrs_sort(entries, count, sizeof *entries, by_stack_identity);
    for (size_t i = 0; i < count;) {
        struct vrs_site site = {.stack = entries[i].stack};
        for (; i < count && entries[i].stack == site.stack; i++) {
            site.tally.bytes += entries[i].tally.bytes;
            site.tally.blocks += entries[i].tally.blocks;
        }
        if (site.tally.blocks < min_blocks)
            continue;
        entries[sites.count++] = site;
        sites.total.bytes += site.tally.bytes;
        sites.total.blocks += site.tally.blocks;
    }
    vrs_sort(entries, sites.count, sizeof *entries, by_size);
    sites.items = vrs_arena_copy(book->arena, entries, sites.count * sizeof *entries);
    sites.count = sites.items ? sites.count : 0;
    return sites;
}
