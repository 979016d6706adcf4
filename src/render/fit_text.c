#include "analysis/names.h"
#include "base/text.h"
#include "base/units.h"
#include "render/fit.h"

static void print_row(uint64_t bytes, const char *what, const char *kind, const char *why,
                      FILE *out)
{
    if (kind)
        vrs_print(out, "%12s  %-16s %s: %s\n", BYTES(bytes), what, kind, why);
    else
        vrs_print(out, "%12s  %s\n", BYTES(bytes), what);
}

static void print_figure(vrs_observed figure, const char *what, FILE *out)
{
    if (figure.status == VRS_AVAILABLE)
        print_row((uint64_t)figure.value, what, vrs_figure_kind_name(figure), figure.why, out);
    else
        fprintf(out, "%12s  %s\n", "unknown", what);
}

static void print_model(const struct vrs_fit *fit, FILE *out)
{
    const vrs_checkpoint_info *stored = vrs_checkpoint_describe(fit->checkpoint);
    const vrs_model_info *model = vrs_model_describe(fit->model);
    fputc('\n', out);
    vrs_print(out, "%s\n", fit->name);
    vrs_print(out, "  %s", *model->architecture ? model->architecture : "no architecture is named");
    double parameters = (double)fit->weights.parameters.value;
    if (parameters >= 1e6)
        fprintf(out, ", %.2f %s parameters", parameters / (parameters >= 1e9 ? 1e9 : 1e6),
                parameters >= 1e9 ? "billion" : "million");
    else if (parameters > 0)
        fprintf(out, ", %s", THINGS((uint64_t)parameters, "parameter"));
    if (model->layer_count)
        fprintf(out, ", %s", THINGS(model->layer_count, "layer"));
    if (stored->shard_count)
        fprintf(out, ", %s in %s", THINGS(stored->tensor_count, "tensor"),
                THINGS(stored->shard_count, "file"));
    fputc('\n', out);
    const struct vrs_training *training = fit->scenario.training;
    if (training)
        fprintf(out, "  training %s with %s in %s precision, ZeRO stage %d, %s\n",
                training->adapter_parameters ? "an adapter" : "all of it",
                training->optimizer->name, training->precision->name, (int)training->sharding,
                THINGS(fit->spread.rank_count / fit->scenario.state.tensor_parallel,
                       "data-parallel rank"));
}

static void print_needs(const struct vrs_fit *fit, FILE *out)
{
    static const char *const names[VRS_NEED_COUNT] = {
        [VRS_NEED_WEIGHTS] = "weights",           [VRS_NEED_KV_CACHE] = "KV cache",
        [VRS_NEED_RECURRENT] = "recurrent state", [VRS_NEED_GRADIENTS] = "gradients",
        [VRS_NEED_OPTIMIZER] = "optimizer",       [VRS_NEED_GATHERED] = "gathered layers",
        [VRS_NEED_ACTIVATIONS] = "activations",
    };
    const struct vrs_spread *spread = &fit->spread;
    bool is_partial = false, trains = fit->options->trains;
    fprintf(out, "\nWhat it needs%s%s\n", vrs_fit_scope(fit),
            fit->verdict == VRS_FITS_OFFLOADED ? ", before offloading" : "");
    for (enum vrs_need i = 0; i < VRS_NEED_COUNT; i++) {
        bool is_essential =
            i == VRS_NEED_WEIGHTS || i == (trains ? VRS_NEED_ACTIVATIONS : VRS_NEED_KV_CACHE);
        if (is_essential || spread->needs[i].value)
            print_figure(spread->needs[i], names[i], out);
        is_partial |= is_essential && spread->needs[i].status != VRS_AVAILABLE;
    }
    print_row(spread->margin_bytes, "safety margin", "chosen", vrs_fit_margin(fit, 0).why, out);
    print_row(spread->required_bytes, is_partial ? "in all, at least" : "in all", NULL, NULL, out);
    vrs_observed room = vrs_usable(fit->hardware.devices.items);
    room.value = (int64_t)vrs_min(spread->room_bytes, INT64_MAX);
    print_figure(
        room, fit->hardware.devices.items->free.status == VRS_AVAILABLE ? "free now" : "capacity",
        out);
}

static void print_remedies(const struct vrs_fit *fit, FILE *out)
{
    size_t width = 0;
    vrs_array_each(remedy, &fit->remedies)
        width = vrs_max(width, strlen(remedy->option));
    if (width)
        fputs(fit->options->trains && !fit->options->activations.is_stated
                  ? "\nWith any one of these, all but the activations would fit\n"
                  : "\nAny one of these would make it fit\n",
              out);
    vrs_array_each(remedy, &fit->remedies)
        fprintf(out, "  %-*s  %s\n", (int)width, remedy->option, remedy->effect);
}

static void print_share(uint64_t bytes, uint64_t total_bytes, const char *name, FILE *out)
{
    if (bytes)
        vrs_print(out, "%12s  %5.1f%%  %s\n", BYTES(bytes),
                  100 * (double)bytes / (double)total_bytes, name);
}

static void print_weights(const struct vrs_model_weights *weights, FILE *out)
{
    uint64_t total_bytes = (uint64_t)weights->bytes.value;
    if (!total_bytes || weights->detail.status != VRS_AVAILABLE)
        return;
    fprintf(out, "\nWeights by type (%s: %s)\n", vrs_figure_kind_name(weights->detail),
            weights->detail.why);
    vrs_array_each(type, &weights->types)
        print_share(type->bytes, total_bytes, type->name, out);
    fputs("Weights by part\n", out);
    vrs_array_each(part, &weights->parts)
        print_share(part->bytes, total_bytes, part->name, out);
}

static void print_state(const struct vrs_fit *fit, FILE *out)
{
    const vrs_state_options *state = &fit->scenario.state;
    if (!fit->state.total_bytes.value || !fit->layer_groups.count)
        return;
    fprintf(out, "\nCache and state by layer (%s keys, %s values)\n", state->key_type->name,
            state->value_type->name);
    vrs_array_each(group, &fit->layer_groups) {
        fprintf(out, "%12s  %zu %s %s", BYTES((uint64_t)group->state_bytes.value), group->count,
                vrs_layer_kind_name(group->kind), group->count == 1 ? "layer" : "layers");
        if (group->window_tokens)
            fprintf(out, ", with a window of %s%s", THINGS(group->window_tokens, "token"),
                    state->keeps_full_context ? " that --full-cache ignores" : "");
        fputc('\n', out);
    }
}

static void print_stage(const struct vrs_fit *fit, size_t index, FILE *out)
{
    const struct vrs_stage *stage = &fit->spread.stages.items[index];
    size_t ranks = fit->spread.rank_count, first = index * ranks;
    char place[64] = "memory";
    if (ranks > 1)
        snprintf(place, sizeof place, "devices %zu-%zu, each", first, first + ranks - 1);
    else if (!fit->hardware.is_cpu)
        snprintf(place, sizeof place, "device %zu", first);
    fprintf(out, "%12s  of %-9s  %s: ", BYTES(stage->used_bytes), BYTES(stage->room_bytes), place);
    if (stage->layer_count)
        fprintf(out, "layers %zu-%zu, ", stage->first_layer,
                stage->first_layer + stage->layer_count - 1);
    fprintf(out, "%s of weights, %s of %s", BYTES(stage->weight_bytes), BYTES(stage->state_bytes),
            fit->options->trains ? "training state" : "cache");
    if (stage->streamed_layer_count)
        fprintf(out, "\n%28s%s of those layers stream through a window of %s", "",
                COUNT(stage->streamed_layer_count), BYTES(stage->window_bytes));
    fputc('\n', out);
}

static void print_placement(const struct vrs_fit *fit, FILE *out)
{
    const struct vrs_spread *spread = &fit->spread;
    if (vrs_fit_placed(fit).status != VRS_AVAILABLE)
        return;
    bool is_proposal = spread->strategy != VRS_STRATEGY_RESIDENT && !fit->options->accepts_offload;
    fprintf(out, "\nPlacement%s%s\n", is_proposal ? " with --offload" : "",
            fit->hardware.semantics == VRS_PHYSICAL_UNIFIED && !fit->hardware.is_cpu
                ? " (the memory is unified, so the host adds none)"
                : "");
    for (size_t i = 0; i < spread->stages.count; i++)
        if (spread->stages.items[i].used_bytes || spread->stages.count == 1)
            print_stage(fit, i, out);
    if (spread->idle_stage_count)
        fprintf(out, "%28s%s not needed\n", "",
                THINGS(spread->idle_stage_count * spread->rank_count, "device"));
    if (spread->host_bytes)
        fprintf(out, "%12s  of %-9s  host%s\n", BYTES(spread->host_bytes),
                BYTES((uint64_t)vrs_usable(&fit->hardware.host).value),
                fit->options->hardware.host.is_stated ? "" : " (this machine's; --host-memory)");
    if (spread->disk_bytes)
        fprintf(out, "%12s  %12s  disk\n", BYTES(spread->disk_bytes), "");
}

void vrs_render_fit_text(const struct vrs_fit *fit, FILE *out)
{
    vrs_render_fit_verdict(fit, out);
    print_remedies(fit, out);
    print_model(fit, out);
    print_needs(fit, out);
    fputs("\nLeft out\n", out);
    vrs_array_each(text, &fit->left_out)
        vrs_print(out, "  - %s\n", *text);
    print_weights(&fit->weights, out);
    print_state(fit, out);
    print_placement(fit, out);
    if (fit->notes.count)
        fputc('\n', out);
    vrs_array_each(text, &fit->notes)
        vrs_print(out, "%s\n", *text);
}
