#include "residency/checkpoint/parts.h"

#include "base/error.h"

#include <ctype.h>

enum {
    MAX_STACKS = 64,
    MAX_LAYER = 9999, /* of one stack */
};

/* The first rule wins that has a word in the name's pattern: the name in lower case, without its
 * digits, between "^." and ".". */
static const struct rule {
    vrs_part part;
    bool has_layers;
    const char *words[14];
} rules[] = {
    {VRS_PART_VISION,
     false,
     {"vision", "visual", "^.v.", "^.mm.", "modal_projector", "mm_projector", "image_newline",
      ".resampler."}},
    {VRS_PART_OTHER, false, {"audio_tower", "embed_audio", "^.a."}},
    {VRS_PART_NORM, true, {"norm", ".ln_", ".ln.", "_ln.", ".bn."}},
    {VRS_PART_MLP, true, {"shared_expert", "_shexp."}},
    {VRS_PART_EXPERTS, true, {".experts.", "_exps.", "_moe.input_linear", "_moe.output_linear"}},
    {VRS_PART_MLP, true, {"mixer.up_proj", "mixer.down_proj", "mixer.gate."}},
    {VRS_PART_ATTENTION,
     true,
     {"attn", "attention", ".mixer.", ".ssm_", "mamba", "time_mix", "shortconv"}},
    {VRS_PART_MLP,
     true,
     {"mlp", "ffn", "feed_forward", "densereludense", "moe", "router", "..fc.", ".ff.",
      ".intermediate.", ".output.dense", "channel_mix"}},
    {VRS_PART_HEAD,
     true,
     {"lm_head", "^.output.", "classifier", "^.score.", "^.cls.", "embed_out", ".head.",
      "^.proj_out.", "^.fc."}},
    {VRS_PART_EMBEDDING, true, {"embed", "embd", ".wte.", ".wpe.", ".shared."}},
    {VRS_PART_OTHER, true, {"^"}},
};

/* A run of numbered layers, such as "model.layers.". */
struct stack {
    const char *prefix;
    size_t length;
    int32_t layer_count, first_layer;
};

struct stacks {
    struct stack items[MAX_STACKS];
    size_t count;
};

const char *vrs_part_name(vrs_part part)
{
    static const char *const names[] = {
        "other", "embedding", "attention", "mlp", "experts", "norm", "head", "vision",
    };
    return (size_t)part < VRS_COUNT(names) ? names[part] : NULL;
}

/* `known` remembers each pattern, since a hundred thousand names have a few dozen among them. */
static const struct rule *rule_for(const char *name, struct vrs_map *known)
{
    char pattern[VRS_MAX_TENSOR_NAME_BYTES + sizeof "^.."], *end = stpcpy(pattern, "^.");
    for (; *name; name++)
        if (*name < '0' || *name > '9')
            *end++ = (char)(*name >= 'A' && *name <= 'Z' ? *name | ' ' : *name);
    memcpy(end, ".", sizeof ".");
    struct vrs_digest key = vrs_name_digest(pattern);
    const struct rule *found = vrs_map_get_pointer(known, key.low, key.high);
    if (found)
        return found;
    for (const struct rule *rule = rules; !found; rule++)
        for (const char *const *word = rule->words; *word && !found; word++)
            found = strstr(pattern, *word) ? rule : NULL;
    return vrs_map_put(known, key.low, key.high, (uintptr_t)found) ? found : NULL;
}

static bool counts_layers(const char *word, size_t length)
{
    static const char *const endings[] = {"layers", "layer", "blocks", "block", "blk", "stages"};
    for (size_t i = 0; i < VRS_COUNT(endings); i++) {
        size_t ending = strlen(endings[i]);
        if (length >= ending && memcmp(word + length - ending, endings[i], ending) == 0)
            return true;
    }
    return length == 1 && *word == 'h';
}

/* The stack that a name lies in, which is added if it is new; NULL if it lies in none. */
static struct stack *stack_of(const char *name, struct stacks *stacks, int32_t *out_layer)
{
    for (const char *word = name, *dot; (dot = strchr(word, '.')); word = dot + 1) {
        if (!isdigit((uint8_t)dot[1]) || !counts_layers(word, (size_t)(dot - word)))
            continue;
        char *end;
        unsigned long layer = strtoul(dot + 1, &end, 10);
        if (*end != '.' || layer > MAX_LAYER)
            return NULL;
        *out_layer = (int32_t)layer;
        size_t length = (size_t)(dot - name);
        for (struct stack *stack = stacks->items; stack < stacks->items + stacks->count; stack++)
            if (stack->length == length && memcmp(stack->prefix, name, length) == 0)
                return stack;
        if (stacks->count == MAX_STACKS)
            return NULL;
        stacks->items[stacks->count] = (struct stack){name, length};
        return &stacks->items[stacks->count++];
    }
    return NULL;
}

static bool mentions(const struct stack *stack, const char *text)
{
    return memmem(stack->prefix, stack->length, text, strlen(text));
}

/* Encoders run first, and the layers that predict further tokens last. */
static int in_running_order(const void *left, const void *right)
{
    const struct stack *a = left, *b = right;
    return mentions(a, "mtp") - mentions(b, "mtp")
               ?: mentions(b, "enc") - mentions(a, "enc")
               ?: b->layer_count - a->layer_count ?: strcmp(a->prefix, b->prefix);
}

vrs_status vrs_assign_parts(vrs_checkpoint *checkpoint)
{
    VRS_SCOPED(vrs_map_deinit) struct vrs_map known = {0};
    struct stacks stacks = {0};
    vrs_array_each(tensor, &checkpoint->tensors) {
        const struct rule *rule = rule_for(tensor->name, &known);
        if (!rule)
            return vrs_out_of_memory();
        tensor->part = rule->part;
        struct stack *stack =
            rule->has_layers ? stack_of(tensor->name, &stacks, &tensor->layer) : NULL;
        if (!stack)
            tensor->layer = VRS_NO_LAYER;
        else if (stack->layer_count <= tensor->layer)
            stack->layer_count = tensor->layer + 1;
    }
    vrs_array_sort(&stacks, in_running_order);
    for (size_t i = 0; i < stacks.count; i++) {
        stacks.items[i].first_layer = (int32_t)checkpoint->info.layer_count;
        checkpoint->info.layer_count += (uint32_t)stacks.items[i].layer_count;
    }
    vrs_array_each(tensor, &checkpoint->tensors)
        if (stacks.count > 1 && tensor->layer != VRS_NO_LAYER) {
            const struct stack *stack = stack_of(tensor->name, &stacks, &tensor->layer);
            tensor->layer += stack->first_layer;
        }
    return VRS_OK;
}
