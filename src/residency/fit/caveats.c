/* What the verdict leaves out, and what else its reader should know. */
#include "base/units.h"
#include "residency/fit/fit.h"

#define TEXT(...) vrs_arena_format(&fit->texts, __VA_ARGS__)

static void leave_out(struct vrs_fit *fit, const char *text)
{
    fit->texts.exhausted |= !vrs_array_push(&fit->left_out, text);
}

static void note(struct vrs_fit *fit, const char *text)
{
    fit->texts.exhausted |= !vrs_array_push(&fit->notes, text);
}

static void list_left_out(struct vrs_fit *fit)
{
    const struct vrs_fit_options *options = fit->options;
    const vrs_model_info *model = vrs_model_describe(fit->model);
    if (fit->weights.bytes.status != VRS_AVAILABLE)
        leave_out(fit, "the weights");
    else if (model->left_out && fit->weights.detail.kind != VRS_EXACT &&
             fit->weights.bytes.kind != VRS_EXACT)
        leave_out(fit, model->left_out);
    if (fit->state.total_bytes.status != VRS_AVAILABLE)
        leave_out(fit, "the KV cache; --kv-cache SIZE adds it, and 0 says that there is none");
    if (!options->activations.is_stated)
        leave_out(fit,
                  options->trains
                      ? "activations, often the largest part; --activations SIZE adds them"
                      : "activations and the engine's workspace; --activations SIZE adds them");
    vrs_array_each(group, &fit->layer_groups) {
        if (group->window_tokens && group->window_tokens < fit->scenario.state.context_tokens &&
            !options->state.keeps_full_context) {
            leave_out(fit, "the tokens that a window holds besides while a prompt is read");
            break;
        }
    }
    leave_out(fit, fit->hardware.is_cpu ? "the engine's own code and data"
                                        : "the runtime's context and kernels, and fragmentation");
    if (fit->hardware.devices.count > 1)
        leave_out(fit, "buffers for communication between the devices");
    vrs_array_each(device, &fit->hardware.devices) {
        if (device->free.status != VRS_AVAILABLE) {
            leave_out(fit, "what other programs hold: all of the memory counts as free");
            break;
        }
    }
}

/* Engines differ here, and by many times. */
static void note_larger_cache(struct vrs_fit *fit, const struct vrs_scenario *other,
                              const char *engine, const char *option)
{
    vrs_state state;
    if (vrs_scenario_state(other, &state) == VRS_OK &&
        state.kv_cache_bytes.value > fit->state.kv_cache_bytes.value)
        note(fit, TEXT("An engine %s needs a cache of %s (%s).", engine,
                       BYTES((uint64_t)state.kv_cache_bytes.value), option));
}

static void note_experts(struct vrs_fit *fit)
{
    const struct vrs_spread *spread = &fit->spread;
    if (spread->strategy == VRS_STRATEGY_RESIDENT || spread->rank_count > 1 ||
        fit->options->trains || fit->hardware.semantics == VRS_PHYSICAL_UNIFIED)
        return;
    vrs_array_each(part, &fit->weights.parts)
        if (strcmp(part->name, vrs_part_name(VRS_PART_EXPERTS)) == 0)
            note(fit, TEXT("An engine that runs the experts on the CPU needs %s on the host, and "
                           "%s on the devices.",
                           BYTES(part->bytes), BYTES(spread->required_bytes - part->bytes)));
}

/* The placement keeps it on the first device, and sends the last layer's output back there. */
static void note_tied_head(struct vrs_fit *fit)
{
    const struct vrs_spread *spread = &fit->spread;
    const struct vrs_model_weights *weights = &fit->weights;
    if (spread->stages.count - spread->idle_stage_count < 2 || !fit->state.total_bytes.value ||
        weights->slices.items[weights->slices.count - 1].bytes)
        return;
    vrs_array_each(part, &weights->parts)
        if (strcmp(part->name, vrs_part_name(VRS_PART_EMBEDDING)) == 0)
            note(fit, TEXT("The head is the embedding. An engine that copies it to the last device "
                           "needs up to %s more there.",
                           BYTES(vrs_divide_up(part->bytes, spread->rank_count))));
}

static void list_notes(struct vrs_fit *fit)
{
    const vrs_checkpoint_info *stored = vrs_checkpoint_describe(fit->checkpoint);
    for (size_t i = 0; i < stored->note_count; i++)
        note(fit, stored->notes[i]);
    if (stored->format != VRS_CHECKPOINT_CONFIG && !stored->tensor_count)
        note(fit, "The file holds no tensors, so this is the cache alone.");

    note_experts(fit);
    note_tied_head(fit);

    struct vrs_scenario other = fit->scenario;
    other.state.keeps_full_context = true;
    note_larger_cache(fit, &other, "that ignores the window", "--full-cache");
    other = fit->scenario;
    other.state.expands_latent = true;
    note_larger_cache(fit, &other, "without latent attention", "--no-mla");
    other = fit->scenario;
    other.state.key_type = other.state.value_type = vrs_number_type_find("f32");
    if (fit->weights.types.count && strcmp(fit->weights.types.items->name, "f32") == 0)
        note_larger_cache(fit, &other, "that computes in the weights' type", "--kv-type f32");

    vrs_observed disk = vrs_usable(&fit->hardware.disk);
    const struct vrs_hardware_options *stated = &fit->options->hardware;
    bool is_disk_in_question =
        stated->disk.is_stated ? stated->disk.bytes : !stated->device_bytes.count;
    if (!stored->shard_count && is_disk_in_question && disk.status == VRS_AVAILABLE &&
        fit->weights.bytes.value > disk.value)
        note(fit, TEXT("The weights would not fit on the disk, which has %s free.",
                       BYTES((uint64_t)disk.value)));
}

void vrs_fit_list_caveats(struct vrs_fit *fit)
{
    list_left_out(fit);
    list_notes(fit);
}
