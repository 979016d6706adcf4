/*
 * Sites are grouped by a key that holds no line or address, from the strictest key to the loosest.
 * Within a group they are aligned in the order of their lines, as two texts are. Equal lines decide
 * little: after an edit, one site often stands on the line that its neighbour had.
 */
#include "compare/matching.h"

#include "base/hash.h"
#include "base/scope.h"
#include "base/symbol.h"

enum level {
    BY_FUNCTIONS_AND_FILES,
    BY_FUNCTIONS,
    BY_REAL_CALLS, /* all that a build without debug information shows */
    BY_INNERMOST,  /* these two are for a stack that is a part of the other */
    BY_OUTERMOST,
    LEVELS,
};

/* Any match beats one that only a size and a line speak for. */
enum {
    SCORE_MATCH = 9,
    SCORE_SAME_SIZE = 5,
    SCORE_SAME_CALLEE = 2,
    SCORE_SAME_LINES = 1,
    ROUNDING_BYTES = 512,        /* PyTorch's */
    MAX_ALIGNED_PAIRS = 1 << 22, /* a larger group is matched by size */
};

struct entry {
    struct vrs_site site;
    uint64_t *names;         /* one for each frame */
    uint64_t callee, places; /* digests; no callee is 0 */
    uint64_t key;
    bool is_new;
    struct entry *partner;
};

static uint64_t fold_text(uint64_t hash, const char *text)
{
    return vrs_digest_text((struct vrs_digest){hash, 0}, text).low;
}

/* One tool says "Net.forward" where another says "forward". */
static uint64_t script_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return fold_text(0, dot ? dot + 1 : name);
}

/* Inlined C++ has no parameters, and a compiler's copy of "f" is "f.constprop.0". */
static uint64_t name_of(const vrs_frame *frame)
{
    if (!frame->function)
        return 0;
    if (frame->flags & VRS_FRAME_SCRIPT)
        return script_name(frame->function);
    struct vrs_bare_name bare = vrs_bare_name(frame->function);
    bare.text[strcspn(bare.text, ".@")] = '\0';
    return fold_text(0, bare.text);
}

static const char *file_of(const vrs_frame *frame)
{
    const char *name = vrs_file_name(frame->file ?: frame->module ?: "");
    const char *backslash = strrchr(name, '\\');
    return backslash ? backslash + 1 : name;
}

static uint64_t place_of(const vrs_frame *frame)
{
    return frame->line ?: frame->offset;
}

static struct entry entry_of(struct vrs_site site, bool is_new, struct vrs_arena *arena)
{
    const vrs_stack *stack = site.stack;
    struct entry entry = {site, vrs_arena_new(arena, uint64_t, stack->depth + 1),
                          stack->callee ? script_name(stack->callee) : 0, .is_new = is_new};
    for (size_t i = 0; entry.names && i < stack->depth; i++) {
        entry.names[i] = name_of(stack->frames[i]);
        entry.places = vrs_hash_step(entry.places, place_of(stack->frames[i]));
    }
    return entry;
}

static uint64_t key_of(const struct entry *entry, enum level level)
{
    const vrs_stack *stack = entry->site.stack;
    if (level >= BY_INNERMOST)
        return entry->names[level == BY_INNERMOST ? 0 : vrs_excess(stack->depth, 1)];
    uint64_t key = level == BY_FUNCTIONS_AND_FILES ? fold_text(0, stack->autograd_node) : 0;
    for (size_t i = 0; i < stack->depth; i++) {
        if (level != BY_REAL_CALLS || !(stack->frames[i]->flags & VRS_FRAME_INLINED))
            key = vrs_hash_step(key, entry->names[i]);
        if (level == BY_FUNCTIONS_AND_FILES)
            key = fold_text(key, file_of(stack->frames[i]));
    }
    return key;
}

/* As the program reads: the outermost line decides. */
static int by_lines(const vrs_stack *left, const vrs_stack *right)
{
    int order = 0;
    for (size_t i = 1; !order && i <= vrs_min(left->depth, right->depth); i++)
        order = vrs_order(place_of(left->frames[left->depth - i]),
                          place_of(right->frames[right->depth - i]));
    return order ?: vrs_order(left->depth, right->depth);
}

static int by_group(const void *a, const void *b)
{
    const struct entry *left = *(struct entry *const *)a, *right = *(struct entry *const *)b;
    return vrs_order(left->key, right->key) ?: vrs_order(left->is_new, right->is_new)
               ?: by_lines(left->site.stack, right->site.stack)
               ?: vrs_order(left->callee, right->callee)
               ?: vrs_order((uintptr_t)left, (uintptr_t)right);
}

static int by_size(const void *a, const void *b)
{
    const struct entry *left = *(struct entry *const *)a, *right = *(struct entry *const *)b;
    return vrs_order(right->site.tally.bytes, left->site.tally.bytes) ?: by_group(a, b);
}

/* Whether leaving frames out of one stack gives the other, as inlining and tail calls do. */
static bool are_nested(const struct entry *a, const struct entry *b)
{
    const struct entry *shorter = a->site.stack->depth < b->site.stack->depth ? a : b;
    const struct entry *longer = shorter == a ? b : a;
    size_t found = 0, wanted = shorter->site.stack->depth;
    for (size_t i = 0; found < wanted && i < longer->site.stack->depth; i++)
        found += longer->names[i] == shorter->names[found];
    return found == wanted;
}

/* 0 if they are not the same site. */
static uint32_t score(const struct entry *old, const struct entry *new, enum level level)
{
    struct vrs_tally before = old->site.tally, after = new->site.tally;
    bool is_same_size = before.bytes == after.bytes;
    bool is_rounding = before.blocks == after.blocks &&
                       vrs_max(before.bytes, after.bytes) % ROUNDING_BYTES == 0 &&
                       vrs_distance(before.bytes, after.bytes) / ROUNDING_BYTES < after.blocks;
    if ((level == BY_OUTERMOST && !is_same_size) ||
        (level >= BY_INNERMOST && !are_nested(old, new)))
        return 0;
    int sum = SCORE_MATCH +
              (is_same_size  ? SCORE_SAME_SIZE
               : is_rounding ? SCORE_SAME_SIZE - 1
                             : 0) +
              (old->callee == new->callee ? SCORE_SAME_CALLEE : 0) +
              (old->places == new->places ? SCORE_SAME_LINES : 0);
    return (uint32_t)sum;
}

/* The old and the new entries that have one key. */
struct group {
    struct entry **old, **new;
    size_t old_count, new_count;
    enum level level;
};

static void marry(struct entry *old, struct entry *new)
{
    old->partner = new;
    new->partner = old;
}

/* The matching with the highest score that keeps the order. False when out of memory. */
static bool align(const struct group *group)
{
    size_t width = group->new_count + 1;
    VRS_AUTO_FREE uint32_t *best = calloc(group->old_count + 1, width * sizeof *best);
    if (!best)
        return false;
    for (size_t i = group->old_count; i-- > 0;)
        for (size_t j = group->new_count; j-- > 0;) {
            uint32_t *cell = &best[i * width + j];
            *cell = (uint32_t)vrs_max(vrs_max(cell[1], cell[width]),
                                      cell[width + 1] +
                                          score(group->old[i], group->new[j], group->level));
        }
    for (size_t i = 0, j = 0; i < group->old_count && j < group->new_count;) {
        const uint32_t *cell = &best[i * width + j];
        uint32_t gain = score(group->old[i], group->new[j], group->level);
        if (gain && *cell == cell[width + 1] + gain)
            marry(group->old[i++], group->new[j++]);
        else if (*cell == cell[width])
            i++;
        else
            j++;
    }
    return true;
}

static void sort_group(const struct group *group, int (*compare)(const void *, const void *))
{
    vrs_sort(group->old, group->old_count, sizeof(struct entry *), compare);
    vrs_sort(group->new, group->new_count, sizeof(struct entry *), compare);
}

/* The same sizes on other lines mean that code was reordered, which an alignment cannot follow. */
static bool was_only_reordered(const struct group *group)
{
    bool has_same_sizes = group->old_count == group->new_count && group->level < BY_INNERMOST;
    for (size_t i = 0; has_same_sizes && i < group->old_count; i++)
        has_same_sizes = group->old[i]->site.tally.bytes == group->new[i]->site.tally.bytes;
    return has_same_sizes;
}

static bool match_group(const struct group *group)
{
    sort_group(group, by_size);
    if (group->old_count * group->new_count <= MAX_ALIGNED_PAIRS && !was_only_reordered(group)) {
        sort_group(group, by_group);
        return align(group);
    }
    for (size_t i = 0; i < vrs_min(group->old_count, group->new_count); i++)
        if (score(group->old[i], group->new[i], group->level))
            marry(group->old[i], group->new[i]);
    return true;
}

/* Keeps the entries that are still single, sorted into the level's groups. Returns their count. */
static size_t regroup(struct entry **singles, size_t count, enum level level)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!singles[i]->partner) {
            singles[i]->key = key_of(singles[i], level);
            singles[kept++] = singles[i];
        }
    vrs_sort(singles, kept, sizeof(struct entry *), by_group);
    return kept;
}

static bool match_level(struct entry **singles, size_t count, enum level level)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t olds = 0;
        for (; end < count && singles[end]->key == singles[first]->key; end++)
            olds += !singles[end]->is_new;
        struct group group = {singles + first, singles + first + olds, olds, end - first - olds,
                              level};
        if (group.old_count && group.new_count && !match_group(&group))
            return false;
    }
    return true;
}

/* Sums neighbours that nothing tells apart, as from several processes. The absorbed become their
 * own partners. */
static void merge_twins(struct entry **sorted, size_t count)
{
    for (size_t i = 1, first = 0; i < count; i++) {
        struct entry *kept = sorted[first], *entry = sorted[i];
        if (kept->key != entry->key || kept->is_new != entry->is_new ||
            kept->places != entry->places || kept->callee != entry->callee) {
            first = i;
            continue;
        }
        kept->site.tally.bytes += entry->site.tally.bytes;
        kept->site.tally.blocks += entry->site.tally.blocks;
        entry->partner = entry;
    }
}

static int by_change(const void *a, const void *b)
{
    const struct vrs_site_change *left = a, *right = b;
    return vrs_order(vrs_distance(right->old.tally.bytes, right->new.tally.bytes),
                     vrs_distance(left->old.tally.bytes, left->new.tally.bytes))
               ?: vrs_order(right->new.tally.bytes, left->new.tally.bytes)
               ?: by_lines(left->new.stack ?: left->old.stack, right->new.stack ?: right->old.stack);
}

struct vrs_site_changes vrs_match_sites(const struct vrs_sites *old, const struct vrs_sites *new,
                                        struct vrs_arena *arena)
{
    VRS_SCOPED(vrs_arena_deinit) struct vrs_arena scratch = {0};
    size_t count = old->count + new->count;
    struct entry *entries = vrs_arena_new(&scratch, struct entry, count);
    struct entry **singles = vrs_arena_new(&scratch, struct entry *, count);
    struct vrs_site_changes changes = {vrs_arena_new(arena, struct vrs_site_change, count)};
    for (size_t i = 0; entries && singles && i < count; i++) {
        bool is_new = i >= old->count;
        entries[i] =
            entry_of(is_new ? new->items[i - old->count] : old->items[i], is_new, &scratch);
        singles[i] = &entries[i];
    }
    arena->exhausted |= scratch.exhausted;
    if (arena->exhausted || !entries || !singles)
        return changes;

    size_t left = regroup(singles, count, BY_FUNCTIONS_AND_FILES);
    merge_twins(singles, left);
    for (enum level level = 0; level < LEVELS; level++) {
        left = regroup(singles, left, level);
        arena->exhausted |= !match_level(singles, left, level);
    }
    for (const struct entry *entry = entries; entry < entries + count; entry++)
        if (!entry->is_new && entry->partner != entry)
            changes.items[changes.count++] = (struct vrs_site_change){
                entry->site,
                entry->partner ? entry->partner->site : (struct vrs_site){.stack = NULL}};
        else if (!entry->partner)
            changes.items[changes.count++] = (struct vrs_site_change){.new = entry->site};
    vrs_sort(changes.items, changes.count, sizeof *changes.items, by_change);
    return changes;
}
