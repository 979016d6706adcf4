/* The answer, in a few sentences. */
#include "base/text.h"
#include "base/units.h"
#include "render/fit.h"

static void print_where(const struct vrs_hardware *hardware, FILE *out)
{
    const struct vrs_capacity *first = hardware->devices.items;
    bool are_alike = true;
    vrs_array_each(device, &hardware->devices)
        are_alike &=
            device->total.value == first->total.value && !strcmp(device->name, first->name);
    uint64_t bytes = (uint64_t)first->total.value;
    if (hardware->is_cpu)
        fprintf(out, "in the host's %s", BYTES(bytes));
    else if (!are_alike)
        fprintf(out, "on these %s", THINGS(hardware->devices.count, "device"));
    else if (*first->name)
        vrs_print(out, "on %zu x %s (%s)", hardware->devices.count, first->name, BYTES(bytes));
    else
        fprintf(out, "on %s of %s", THINGS(hardware->devices.count, "device"), BYTES(bytes));
}

static void print_work(const struct vrs_fit *fit, FILE *out)
{
    const vrs_state_options *state = &fit->scenario.state;
    if (fit->options->trains)
        fputs(" for training", out);
    else if (fit->options->kv_cache.is_stated || !fit->state.total_bytes.value)
        return;
    else if (state->batch > 1)
        fprintf(out, " with %s of %s", THINGS(state->batch, "sequence"),
                THINGS(state->context_tokens, "token"));
    else
        fprintf(out, " with a context of %s", THINGS(state->context_tokens, "token"));
}

static void print_headline(const struct vrs_fit *fit, const char *opening, FILE *out)
{
    fprintf(out, "%s ", opening);
    print_where(&fit->hardware, out);
    print_work(fit, out);
    fputs(".\n", out);
}

static void explain_yes(const struct vrs_fit *fit, FILE *out)
{
    const struct vrs_spread *spread = &fit->spread;
    if (fit->verdict == VRS_FITS)
        fprintf(out, "It needs %s%s, and leaves %s to spare.\n", BYTES(spread->required_bytes),
                vrs_fit_scope(fit), BYTES(vrs_excess(spread->room_bytes, spread->required_bytes)));
    else if (fit->options->trains)
        fprintf(out, "The optimizer's %s must stay on the host.\n", BYTES(spread->host_bytes));
    else
        fprintf(out, "%s of weights must stream from %s at every step, which is slow.\n",
                BYTES(spread->host_bytes + spread->disk_bytes),
                !spread->disk_bytes  ? "the host"
                : spread->host_bytes ? "the host and disk"
                                     : "disk");
}

static void explain_no(const struct vrs_fit *fit, FILE *out)
{
    const struct vrs_spread *spread = &fit->spread;
    bool is_partial = fit->admission.kind == VRS_REJECTED_ESTIMATION_UNSUPPORTED ||
                      (fit->options->trains && !fit->options->activations.is_stated);
    uint64_t short_bytes = vrs_excess(spread->required_bytes, spread->room_bytes);
    fprintf(out, "It needs %s%s%s, ", is_partial ? "at least " : "", BYTES(spread->required_bytes),
            vrs_fit_scope(fit));
    if (short_bytes)
        fprintf(out, "which is %s too much.\n", BYTES(short_bytes));
    else
        fputs("but its whole layers do not divide among the devices.\n", out);
    if (fit->admission.kind == VRS_REJECTED_INSUFFICIENT_AVAILABLE_MEMORY)
        fputs("It would fit if other programs gave up the memory that they hold now.\n", out);
    else if (short_bytes && short_bytes <= spread->margin_bytes && !is_partial)
        fputs("Only the safety margin is in the way, so a lean engine may manage (--margin).\n",
              out);
}

static void explain_unknown(const struct vrs_fit *fit, FILE *out)
{
    const struct vrs_spread *spread = &fit->spread;
    if (fit->weights.bytes.status != VRS_AVAILABLE) {
        vrs_print(out, "Cannot tell without the size of the weights: %s.\n",
                  fit->weights.bytes.why);
        return;
    }
    fputs(fit->options->trains ? "Cannot tell without the activations. The rest fits "
                               : "Cannot tell without the KV cache. The rest fits ",
          out);
    print_where(&fit->hardware, out);
    uint64_t left_bytes = spread->room_bytes - spread->margin_bytes;
    vrs_array_each(stage, &spread->stages)
        left_bytes = vrs_excess(left_bytes, stage->used_bytes);
    if (spread->strategy != VRS_STRATEGY_RESIDENT && !fit->options->accepts_offload)
        left_bytes = spread->room_bytes - spread->required_bytes;
    fprintf(out, "%s.\nThat leaves %s%s for %s\n",
            fit->options->accepts_offload && spread->host_bytes + spread->disk_bytes
                ? ", by offloading"
                : "",
            BYTES(left_bytes), vrs_fit_scope(fit),
            fit->options->trains
                ? "them. `vramscope run` measures them, and --activations takes the figure."
                : "it. State it with --kv-cache, which is 0 for a model that has none.");
}

static void print_largest_context(const struct vrs_fit *fit, FILE *out)
{
    uint64_t tokens = (uint64_t)fit->largest_context.value;
    if (!tokens || !fit->state.total_bytes.value)
        return;
    if (tokens == VRS_FIT_MAX_CONTEXT)
        fputs("Any context fits.\n", out);
    else
        fprintf(out, "The largest context that fits is %s%s.\n", THINGS(tokens, "token"),
                fit->context_is_model_limit ? ", the model's own limit" : "");
}

void vrs_render_fit_verdict(const struct vrs_fit *fit, FILE *out)
{
    if (fit->verdict == VRS_FIT_UNKNOWN) {
        explain_unknown(fit, out);
    } else if (fit->admission.kind == VRS_REJECTED_PROMPT_EXCEEDS_CONTEXT) {
        fprintf(out, "No: a context of %s is beyond the model's limit of %s.\n",
                THINGS(fit->admission.required_tokens, "token"),
                COUNT(fit->admission.limit_tokens));
    } else if (fit->verdict == VRS_DOES_NOT_FIT) {
        print_headline(fit, "No: it does not fit", out);
        explain_no(fit, out);
    } else {
        print_headline(
            fit, fit->verdict == VRS_FITS ? "Yes: it fits" : "Yes, by offloading: it runs", out);
        explain_yes(fit, out);
    }
    print_largest_context(fit, out);
    const char *unknown = vrs_model_describe(fit->model)->unknown_reason;
    if (unknown)
        vrs_print(out, "This is an unknown kind of model: %s.\n", unknown);
    if (fit->hardware.no_gpu)
        fprintf(out, "This is for the CPU, since %s. To ask about one, add --device-memory 24G.\n",
                fit->hardware.no_gpu);
}
