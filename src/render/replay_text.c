#include "analysis/names.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "render/replay.h"

enum {
    MAX_OTHER_MEMORIES = 16
};

static bool is_known(struct vrs_observed figure)
{
    return figure.status == VRS_AVAILABLE;
}

static void render_least(const struct vrs_replay *replay, const char *subject, FILE *out)
{
    const struct vrs_allocator_outcome *outcomes = replay->outcomes.items, *least = outcomes;
    for (size_t i = 1; i < replay->outcomes.count; i++)
        if (vrs_replay_counts(replay, &outcomes[i]) && outcomes[i].peak_bytes < least->peak_bytes)
            least = &outcomes[i];
    if (least->peak_bytes == UINT64_MAX)
        vrs_print(out, "The %s asks for more than addresses can hold.\n", subject);
    else
        vrs_print(out, "With %s the %s would reserve %s%s%s.\n", least->allocator->name, subject,
                  replay->doubts.count ? "about " : "", BYTES(least->peak_bytes),
                  replay->outcomes.count > 1 ? ", and with no other allocator less" : "");
}

static void render_fit(const struct vrs_replay *replay, const char *subject, FILE *out)
{
    const struct vrs_allocator_outcome *outcomes = replay->outcomes.items;
    const char *names[VRS_ALLOCATORS];
    size_t fitting = 0, counted = 0;
    for (size_t i = 0; i < replay->outcomes.count; i++) {
        bool counts = vrs_replay_counts(replay, &outcomes[i]);
        counted += counts;
        if (counts && outcomes[i].fits)
            names[fitting++] = outcomes[i].allocator->name;
    }
    vrs_print(out, "The %s %s%s in %s with ", subject, replay->doubts.count ? "probably " : "",
              fitting ? "fits" : "does not fit", BYTES((uint64_t)replay->capacity.value));
    if (counted == 1)
        fputs(outcomes[0].allocator->name, out);
    else if (!fitting || fitting == counted)
        fputs(fitting ? "every allocator" : "any allocator", out);
    else
        for (size_t i = 0; i < fitting; i++)
            fprintf(out, "%s%s", !i ? "" : i + 1 < fitting ? ", " : " or ", names[i]);
    fputs(".\n", out);
}

static void render_input(const struct vrs_replay *replay, FILE *out)
{
    vrs_print(out, "  %s", THINGS(replay->requests, "request"));
    if (replay->failed_requests)
        vrs_print(out, ", of which %s failed", COUNT(replay->failed_requests));
    if (!replay->knows_inherited)
        vrs_print(out, ", not counting an unknown amount that was live already");
    else if (replay->inherited_bytes || replay->inherited_segment_bytes)
        vrs_print(out, ", on top of %s that was live already", BYTES(replay->inherited_bytes));
    if (replay->inherited_segment_bytes)
        vrs_print(out, " in %s of segments", BYTES(replay->inherited_segment_bytes));
    vrs_print(out, ".\n");
    if (replay->beside_peak_bytes)
        vrs_print(out, "  Up to %s was other libraries'. It counts, but bypasses the allocator.\n",
                  BYTES(replay->beside_peak_bytes));
}

static void render_check(const struct vrs_replay *replay, FILE *out)
{
    const struct vrs_model_check *check = &replay->check;
    struct vrs_observed recorded = replay->memory->peak_reserved;
    if (!is_known(recorded)) {
        vrs_print(out, "  What the run itself reserved is unknown: %s.\n", recorded.why);
        return;
    }
    vrs_print(out, "  The run itself reserved %s", vrs_figure_phrase(recorded).text);
    if (!check->allocator) {
        vrs_print(out, ", not through PyTorch's caching allocator.\n");
        return;
    }
    vrs_print(out, ". Its model, %s, ", check->allocator->name);
    if (check->error_bytes)
        vrs_print(out, "is %s too %s (%+.2f%%).\n", BYTES((uint64_t)llabs(check->error_bytes)),
                  check->error_bytes > 0 ? "high" : "low",
                  100.0 * (double)check->error_bytes / (double)(recorded.value ?: 1));
    else if (check->peak_bytes == replay->inherited_segment_bytes)
        vrs_print(out, "starts with all of that, and needs no more.\n");
    else
        vrs_print(out, "has that peak to the byte.\n");
}

static void render_capacity(const struct vrs_replay *replay, FILE *out)
{
    const struct vrs_device_room *device = &replay->device;
    if (!is_known(replay->capacity)) {
        vrs_print(out, "  The trace holds no capacity. To see what fits, add --capacity SIZE.\n");
        return;
    }
    vrs_print(out, "  Capacity %s: %s", BYTES((uint64_t)replay->capacity.value),
              replay->was_capacity_given ? "as given, and all of it for these requests"
                                         : replay->capacity.why);
    if (is_known(device->capacity) && device->capacity.value != replay->capacity.value)
        vrs_print(out, ". The recorded device has %s", BYTES((uint64_t)device->capacity.value));
    vrs_print(out, ".\n");
    if (replay->memory->space == VRS_SPACE_DEVICE)
        vrs_print(out,
                  "  Also on the device: the driver's context and code (%s), other processes "
                  "(%s).\n",
                  vrs_figure_phrase(device->driver).text, vrs_figure_phrase(device->others).text);
}

static void render_table(const struct vrs_replay *replay, FILE *out)
{
    bool has_capacity = is_known(replay->capacity);
    int fits_width = !has_capacity ? 0 : replay->doubts.count ? 14 : 6;
    fprintf(out, "\n  %-18s %13s%s\n", "allocator", "peak reserved", has_capacity ? "  fits" : "");
    for (size_t i = 0; i < replay->outcomes.count; i++) {
        const struct vrs_allocator_outcome *outcome = &replay->outcomes.items[i];
        const char *answers[2][2] = {{"no", "yes"}, {"probably not", "probably"}};
        vrs_print(out, "  %-18s %13s  %-*s%s\n", outcome->allocator->name,
                  outcome->peak_bytes < UINT64_MAX ? BYTES(outcome->peak_bytes) : "too much",
                  fits_width, has_capacity ? answers[replay->doubts.count > 0][outcome->fits] : "",
                  outcome->allocator->summary);
    }
    if (replay->doubts.count)
        fputs("\n  These are estimates:\n", out);
    for (size_t i = 0; i < replay->doubts.count; i++)
        vrs_print(out, "    %s\n", replay->doubts.items[i]);
}

static void render_misfit(const struct vrs_allocator_outcome *outcome, FILE *out)
{
    const struct vrs_misfit *misfit = &outcome->misfit;
    vrs_print(out, "    %-18s ", outcome->allocator->name);
    if (!misfit->number) {
        vrs_print(out, "on what was live before the history\n");
        return;
    }
    vrs_print(out, "request %s%s: %s, with %s live and %s reserved\n", COUNT(misfit->number),
              misfit->was_recorded ? ", as recorded" : "", BYTES(misfit->bytes),
              BYTES(misfit->live_bytes), BYTES(misfit->reserved_bytes));
}

static void render_misfits(const struct vrs_replay *replay, FILE *out)
{
    size_t shown = 0;
    for (size_t i = 0; is_known(replay->capacity) && i < replay->outcomes.count; i++) {
        const struct vrs_allocator_outcome *outcome = &replay->outcomes.items[i];
        if (outcome->fits)
            continue;
        if (!shown++)
            fputs("\n  Where they fail (their peaks above are with no limit)\n", out);
        render_misfit(outcome, out);
        if (outcome->stack && outcome->stack->depth)
            vrs_print(out, "    %-18s in %s\n", "", vrs_stack_phrase(outcome->stack).text);
    }
}

vrs_status vrs_render_replay_text(const struct vrs_report *report, const struct vrs_replay *replay,
                                  FILE *out)
{
    const struct vrs_process_report *replayed = vrs_replayed_process(report, replay);
    const char *subject = replayed->folded.is_folded ? "run's last part" : "run";
    if (is_known(replay->capacity))
        render_fit(replay, subject, out);
    else
        render_least(replay, subject, out);
    if (replayed->folded.is_folded)
        vrs_print(out, "The first %s were folded away. The whole run's peak was %s allocated.\n",
                  DURATION(replayed->folded.horizon_ns),
                  vrs_figure_phrase(replay->memory->peak_allocated).text);
    fputc('\n', out);
    vrs_print(out, "%s, %s\n", vrs_process_phrase(replayed).text,
              vrs_memory_phrase(replay->memory).text);
    render_input(replay, out);
    render_check(replay, out);
    render_capacity(replay, out);
    render_table(replay, out);
    render_misfits(replay, out);

    VRS_SCOPED(vrs_arena_deinit) struct vrs_arena arena = {0};
    size_t others = 0;
    vrs_array_each(process, &report->processes) {
        vrs_array_each(memory, &process->memories) {
            if (memory == replay->memory || ++others > MAX_OTHER_MEMORIES)
                continue;
            const char *command = vrs_replay_command(process, memory, &arena);
            if (!command)
                return vrs_out_of_memory();
            fputs(others == 1 ? "\nOther memories\n" : "", out);
            vrs_print(out, "  %s, %s: peak %s\n", vrs_process_phrase(process).text,
                      vrs_memory_phrase(memory).text, vrs_peak_phrase(memory).text);
            vrs_print(out, "    %s\n", command);
        }
    }
    if (others > MAX_OTHER_MEMORIES)
        vrs_print(out, "  and %s more, which --json lists\n", COUNT(others - MAX_OTHER_MEMORIES));
    return VRS_OK;
}
