#include "live/places.h"

#include "analysis/names.h"

void vrs_places_deinit(struct vrs_places *places)
{
    vrs_map_deinit(&places->by_content);
    vrs_arena_deinit(&places->arena);
}

static struct vrs_digest digest_stack(const vrs_stack *stack)
{
    struct vrs_digest digest = vrs_digest_text((struct vrs_digest){stack->end, 0}, stack->callee);
    digest = vrs_digest_text(digest, stack->autograd_node);
    for (size_t i = 0; i < stack->depth; i++) {
        const vrs_frame *frame = stack->frames[i];
        digest = vrs_digest_text(vrs_digest_text(digest, frame->function), frame->file);
        digest = vrs_digest_text(digest, frame->module);
        digest = vrs_digest_word(digest, frame->line ?: frame->offset);
    }
    return digest;
}

const struct vrs_live_place *vrs_places_get(struct vrs_places *places, const vrs_stack *stack)
{
    struct vrs_digest key = digest_stack(stack);
    struct vrs_live_place *place = vrs_map_get_pointer(&places->by_content, key.low, key.high);
    if (place)
        return place;
    struct vrs_arena *arena = &places->arena;
    place = vrs_arena_alloc(arena, sizeof *place + (stack->depth + 1) * sizeof *place->frames);
    if (!place)
        return NULL;
    place->title = vrs_arena_string(arena, vrs_stack_phrase(stack).text);
    for (size_t i = 0; i < stack->depth; i++)
        place->frames[place->depth++] =
            vrs_arena_string(arena, vrs_frame_phrase(stack->frames[i]).text);
    if (stack->end != VRS_STACK_WHOLE)
        place->frames[place->depth++] = "(the outer frames were not recorded)";
    return !arena->exhausted &&
                   vrs_map_put(&places->by_content, key.low, key.high, (uintptr_t)place)
               ? place
               : NULL;
}
