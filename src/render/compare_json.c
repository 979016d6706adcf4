/* The schemas vramscope.diff/1 and vramscope.check/1. Keys may be added, and never changed. */
#include "base/error.h"
#include "render/compare.h"
#include "render/report_json.h"

static void write_subject(struct vrs_json *json, const char *key, struct vrs_subject subject)
{
    if (!subject.memory) {
        vrs_json_text(json, key, NULL);
        return;
    }
    vrs_json_object(json, key);
    vrs_write_process_names(json, &subject.process->info);
    vrs_json_text(json, "program", subject.process->info.program);
    vrs_write_memory_names(json, subject.memory);
    vrs_json_bool(json, "sizes_rounded", subject.memory->is_rounded);
    vrs_json_object_end(json);
}

static void write_site(struct vrs_json *json, const char *key, const struct vrs_site *site,
                       const char *count_key)
{
    if (!site->stack) {
        vrs_json_text(json, key, NULL);
        return;
    }
    vrs_json_object(json, key);
    vrs_json_count(json, "bytes", site->tally.bytes);
    vrs_json_count(json, count_key, site->tally.blocks);
    vrs_write_stack(json, site->stack);
    vrs_json_object_end(json);
}

static void write_change(struct vrs_json *json, const char *key, bool is_known, int64_t bytes)
{
    if (is_known)
        vrs_json_signed(json, key, bytes);
    else
        vrs_json_text(json, key, NULL);
}

static void write_comparison_keys(struct vrs_json *json, const struct vrs_comparison *comparison,
                                  const char *count_key)
{
    vrs_json_observed(json, "old_bytes", comparison->old);
    vrs_json_observed(json, "new_bytes", comparison->new);
    write_change(json, "change_bytes", comparison->is_known, comparison->change_bytes);
    write_change(json, "unattributed_bytes", comparison->is_known, comparison->unattributed_bytes);
    vrs_json_array(json, "sites");
    vrs_array_each(site, &comparison->sites) {
        vrs_json_object(json, NULL);
        vrs_json_signed(json, "change_bytes", vrs_change_bytes(site));
        write_site(json, "old", &site->old, count_key);
        write_site(json, "new", &site->new, count_key);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

static void write_comparison(struct vrs_json *json, const char *key,
                             const struct vrs_comparison *comparison)
{
    vrs_json_object(json, key);
    write_comparison_keys(json, comparison, "blocks");
    vrs_json_object_end(json);
}

vrs_status vrs_render_diff_json(const struct vrs_diff *diff, FILE *out)
{
    static const char *const keys[] = {"peak", "reserved", "outstanding", "growth"};
    struct vrs_json json;
    vrs_json_init(&json, out);
    vrs_json_object(&json, NULL);
    vrs_json_text(&json, "schema", "vramscope.diff/1");
    vrs_write_texts(&json, "warnings", diff->warnings.items, diff->warnings.count);
    vrs_json_array(&json, "memories");
    vrs_array_each(memory, &diff->memories) {
        vrs_json_object(&json, NULL);
        write_subject(&json, "old", memory->pair.old);
        write_subject(&json, "new", memory->pair.new);
        for (size_t i = 0; i < VRS_COMPARED_MEASURES; i++)
            write_comparison(&json, keys[i], &memory->measures[i]);
        vrs_json_object_end(&json);
    }
    vrs_json_array_end(&json);
    vrs_json_array(&json, "transfers");
    for (vrs_direction direction = 0; direction < VRS_DIRECTIONS; direction++) {
        if (!vrs_has_copies(&diff->copies[direction]))
            continue;
        vrs_json_object(&json, NULL);
        vrs_json_text(&json, "direction", vrs_direction_name(direction));
        write_comparison_keys(&json, &diff->copies[direction], "copies");
        vrs_json_object_end(&json);
    }
    vrs_json_array_end(&json);
    vrs_json_object_end(&json);
    return vrs_json_deinit(&json) ? VRS_OK : vrs_out_of_memory();
}

static void write_outcome(struct vrs_json *json, enum vrs_check_outcome outcome)
{
    vrs_json_text(json, "outcome", (const char *[]){"passed", "undecided", "failed"}[outcome]);
}

static void write_judgement(struct vrs_json *json, const struct vrs_judgement *judgement)
{
    bool has_limit =
        judgement->budget != VRS_BUDGET_FAILURES &&
        (!judgement->is_against_baseline || judgement->comparison.old.status == VRS_AVAILABLE);
    vrs_json_object(json, NULL);
    vrs_json_text(json, "budget", vrs_budget_name(judgement->budget));
    write_outcome(json, judgement->outcome);
    vrs_json_text(json, "message", judgement->message);
    write_subject(json, "memory", judgement->subject);
    vrs_json_observed(json, "bytes", judgement->amount.bytes);
    vrs_json_optional(json, "limit_bytes", has_limit, judgement->limit_bytes);
    vrs_json_count(json, "suppressed_bytes", judgement->suppressed.bytes);
    vrs_json_bool(json, "by_growth",
                  judgement->why_growth || judgement->budget == VRS_BUDGET_GROWTH);
    vrs_json_array(json, "sites");
    if (judgement->outcome == VRS_FAILED)
        vrs_array_each(site, &judgement->amount.sites)
            write_site(json, NULL, site, "blocks");
    vrs_json_array_end(json);
    if (judgement->is_against_baseline)
        write_comparison(json, "baseline", &judgement->comparison);
    else
        vrs_json_text(json, "baseline", NULL);
    vrs_json_object_end(json);
}

vrs_status vrs_render_check_json(const struct vrs_check *check, FILE *out)
{
    struct vrs_json json;
    vrs_json_init(&json, out);
    vrs_json_object(&json, NULL);
    vrs_json_text(&json, "schema", "vramscope.check/1");
    write_outcome(&json, check->outcome);
    vrs_write_texts(&json, "doubts", check->doubts.items, check->doubts.count);
    vrs_write_texts(&json, "warnings", check->warnings.items, check->warnings.count);
    vrs_json_array(&json, "checks");
    vrs_array_each(judgement, &check->judgements)
        write_judgement(&json, judgement);
    vrs_json_array_end(&json);
    vrs_json_array(&json, "suppressions");
    vrs_array_each(rule, &check->suppressions->rules) {
        vrs_json_object(&json, NULL);
        vrs_json_text(&json, "file", rule->path);
        vrs_json_count(&json, "line", rule->line);
        vrs_json_text(&json, "text", rule->text);
        vrs_json_bool(&json, "used", rule->was_used);
        vrs_json_object_end(&json);
    }
    vrs_json_array_end(&json);
    vrs_json_object_end(&json);
    return vrs_json_deinit(&json) ? VRS_OK : vrs_out_of_memory();
}
