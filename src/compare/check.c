#include "compare/check.h"

#include "base/error.h"
#include "base/units.h"

#include <inttypes.h>

struct judge {
    struct vrs_check *check;
    const struct vrs_check_options *options;
    struct vrs_arena *arena;
};

const char *vrs_budget_name(enum vrs_budget budget)
{
    return (const char *[]){"peak", "reserved", "leaks", "growth", "failures"}[budget];
}

static bool is_judged(const struct judge *judge, struct vrs_subject subject)
{
    unsigned spaces = judge->options->spaces;
    return subject.memory && (!spaces || spaces & 1U << subject.memory->space);
}

static bool is_whole(struct vrs_observed figure)
{
    return figure.status == VRS_AVAILABLE && figure.kind != VRS_ESTIMATED;
}

/* Returns what it took out. */
static struct vrs_tally suppress(const struct judge *judge, enum vrs_suppressible kind,
                                 bool marks_use, struct vrs_amount *amount)
{
    struct vrs_sites kept = {vrs_arena_new(judge->arena, struct vrs_site, amount->sites.count)};
    struct vrs_tally taken = {0};
    vrs_array_each(site, &amount->sites) {
        bool is_taken =
            vrs_is_suppressed(judge->options->suppressions, kind, site->stack, marks_use);
        struct vrs_tally *sum = is_taken ? &taken : &kept.total;
        sum->bytes = vrs_saturating_add(sum->bytes, site->tally.bytes);
        sum->blocks += site->tally.blocks;
        if (!is_taken && kept.items)
            kept.items[kept.count++] = *site;
    }
    amount->sites = kept;
    amount->bytes.value = (int64_t)vrs_min(kept.total.bytes, INT64_MAX);
    return taken;
}

static enum vrs_compared_measure measure_for(const struct vrs_judgement *judgement)
{
    if (judgement->budget == VRS_BUDGET_LEAKS && !judgement->why_growth)
        return VRS_COMPARED_OUTSTANDING;
    return judgement->budget == VRS_BUDGET_PEAK       ? VRS_COMPARED_PEAK
           : judgement->budget == VRS_BUDGET_RESERVED ? VRS_COMPARED_RESERVED
                                                      : VRS_COMPARED_GROWTH;
}

/* `other` is the baseline's process, or NULL. */
static struct vrs_judgement begin(const struct judge *judge, enum vrs_budget budget,
                                  struct vrs_subject subject,
                                  const struct vrs_process_report *other)
{
    struct vrs_judgement judgement = {budget, .subject = subject};
    if (budget == VRS_BUDGET_LEAKS)
        judgement.why_growth = vrs_why_growth_is_judged(subject.process)
                                   ?: other ? vrs_why_growth_is_judged(other)
                                            : NULL;
    judgement.amount = vrs_measure(subject, measure_for(&judgement), judge->arena);
    if (budget >= VRS_BUDGET_LEAKS)
        judgement.suppressed = suppress(judge, VRS_SUPPRESS_LEAK, true, &judgement.amount);
    return judgement;
}

static enum vrs_check_outcome outcome_of(const struct vrs_judgement *judgement)
{
    struct vrs_observed figure = judgement->amount.bytes;
    if (figure.status == VRS_AVAILABLE && (uint64_t)figure.value > judgement->limit_bytes)
        return VRS_FAILED;
    /* What is allocated lies within what is reserved, even in a pool that cannot be seen into. */
    struct vrs_observed bound = judgement->subject.memory->peak_reserved;
    bool is_bounded = judgement->budget == VRS_BUDGET_PEAK && bound.status == VRS_AVAILABLE &&
                      bound.kind == VRS_EXACT && (uint64_t)bound.value <= judgement->limit_bytes;
    return is_whole(figure) || is_bounded ? VRS_PASSED : VRS_UNDECIDED;
}

/* "9.00 MiB never freed, 1.00 MiB over the budget of 8.00 MiB" */
static const char *describe(const struct judge *judge, const struct vrs_judgement *judgement,
                            const char *limit)
{
    static const char *const words[] = {"allocated at the peak", "reserved at the peak",
                                        "never freed", "of growth"};
    struct vrs_observed figure = judgement->amount.bytes;
    if (figure.status != VRS_AVAILABLE)
        return vrs_arena_format(judge->arena, "%s: %s",
                                judgement->outcome == VRS_PASSED
                                    ? "not known, but even what is reserved is within the limit"
                                    : "not known",
                                figure.why);
    uint64_t bytes = (uint64_t)figure.value;
    const char *amount =
        vrs_arena_format(judge->arena, "%s%s %s", is_whole(figure) ? "" : "at least ", BYTES(bytes),
                         words[measure_for(judgement)])
            ?: "";
    if (judgement->outcome == VRS_UNDECIDED && !is_whole(figure))
        return vrs_arena_format(judge->arena, "%s, by %s", amount, figure.why);
    if (!limit)
        return amount;
    if (bytes <= judgement->limit_bytes)
        return vrs_arena_format(judge->arena, "%s, within %s", amount, limit);
    return vrs_arena_format(judge->arena, "%s, %s over %s", amount,
                            BYTES(bytes - judgement->limit_bytes), limit);
}

static void keep(const struct judge *judge, const struct vrs_judgement *judgement)
{
    judge->arena->exhausted |= !vrs_array_push(&judge->check->judgements, *judgement);
}

static void judge_budget(const struct judge *judge, enum vrs_budget budget,
                         struct vrs_subject subject)
{
    struct vrs_judgement judgement = begin(judge, budget, subject, NULL);
    uint64_t limit = judgement.limit_bytes = judge->options->limits[budget].bytes;
    judgement.outcome = outcome_of(&judgement);
    judgement.message =
        describe(judge, &judgement,
                 limit ? vrs_arena_format(judge->arena, "the budget of %s", BYTES(limit)) : NULL);
    keep(judge, &judgement);
}

static void judge_failures(const struct judge *judge, struct vrs_subject subject)
{
    const struct vrs_memory_report *memory = subject.memory;
    struct vrs_judgement judgement = {VRS_BUDGET_FAILURES, .subject = subject};
    struct vrs_sites *sites = &judgement.amount.sites;
    sites->items = vrs_arena_new(judge->arena, struct vrs_site, memory->failures.count);
    vrs_array_each(failure, &memory->failures)
        if (failure->verdict != VRS_VERDICT_RECOVERED && sites->items)
            sites->items[sites->count++] =
                (struct vrs_site){{failure->requested_bytes, 1}, failure->stack};
    /* Those that the report only counts have no stack by which to suppress them. */
    uint64_t unlisted = vrs_excess(
        memory->failures.count + memory->failures_omitted,
        vrs_max(memory->recoveries, memory->failures.count - sites->count) + sites->count);
    judgement.amount.bytes = vrs_observed_bytes(0, VRS_EXACT, "the requests that failed");
    judgement.suppressed = suppress(judge, VRS_SUPPRESS_FAILURE, true, &judgement.amount);
    uint64_t count = sites->count + unlisted;
    judgement.outcome = count ? VRS_FAILED : VRS_PASSED;
    judgement.message =
        count ? vrs_arena_format(judge->arena, "%s failed", THINGS(count, "allocation"))
              : "no allocation failed";
    keep(judge, &judgement);
}

static void judge_regression(const struct judge *judge, enum vrs_budget budget,
                             const struct vrs_pair *pair)
{
    const struct vrs_check_options *options = judge->options;
    struct vrs_judgement judgement = begin(judge, budget, pair->new, pair->old.process);
    struct vrs_amount before = vrs_measure(pair->old, measure_for(&judgement), judge->arena);
    if (budget == VRS_BUDGET_LEAKS)
        suppress(judge, VRS_SUPPRESS_LEAK, false, &before);
    if (budget == VRS_BUDGET_RESERVED && before.bytes.status != VRS_AVAILABLE &&
        judgement.amount.bytes.status != VRS_AVAILABLE) {
        vrs_add_note(&judge->check->warnings, judge->arena,
                     "%s: reserved bytes are not compared, since %s",
                     vrs_subject_name(pair->new, judge->arena), before.bytes.why);
        return;
    }
    judgement.is_against_baseline = true;
    judgement.comparison = vrs_compare_amounts(&before, &judgement.amount, judge->arena);
    if (before.bytes.status != VRS_AVAILABLE) {
        judgement.outcome = VRS_UNDECIDED;
        judgement.message =
            vrs_arena_format(judge->arena, "not known in the baseline: %s", before.bytes.why);
        keep(judge, &judgement);
        return;
    }
    uint64_t base = (uint64_t)before.bytes.value;
    double share = (double)base * options->tolerance_percent / 100;
    uint64_t tolerance =
        vrs_max(options->tolerance_bytes, share < 0x1p63 ? (uint64_t)share : UINT64_MAX);
    judgement.limit_bytes = vrs_saturating_add(base, tolerance);
    judgement.outcome = outcome_of(&judgement);
    const char *limit = !pair->old.memory
                            ? "the baseline, which has no such memory"
                            : vrs_arena_format(judge->arena, "the baseline's %s%s%s", BYTES(base),
                                               tolerance ? " and a tolerance of " : "",
                                               tolerance ? BYTES(tolerance) : "");
    judgement.message = describe(judge, &judgement, limit);
    keep(judge, &judgement);
}

static bool has_space(const struct vrs_report *report, vrs_space space)
{
    vrs_array_each(process, &report->processes)
        vrs_array_each(memory, &process->memories)
            if (memory->space == space)
                return true;
    return false;
}

static void judge_against_baseline(const struct judge *judge, const struct vrs_report *report,
                                   struct vrs_notes *gaps)
{
    const struct vrs_report *baseline = judge->options->baseline;
    struct vrs_check *check = judge->check;
    if (!vrs_has_memories(baseline)) {
        vrs_add_note(&check->doubts, judge->arena, "the baseline holds no allocations");
        return;
    }
    vrs_note_gaps(baseline, "the baseline", judge->arena, gaps);
    struct vrs_pairs pairs = vrs_pair_memories(baseline, report, judge->arena);
    vrs_array_each(pair, &pairs) {
        /* A back end that did not load looks like a great saving. */
        if (is_judged(judge, pair->old) && !has_space(report, pair->old.memory->space))
            vrs_add_note(gaps, judge->arena, "the baseline has %s memory, and the run has none",
                         vrs_space_name(pair->old.memory->space));
        else if (is_judged(judge, pair->old) && !pair->new.memory)
            vrs_add_note(&check->warnings, judge->arena, "only the baseline has %s",
                         vrs_subject_name(pair->old, judge->arena));
        if (!is_judged(judge, pair->new))
            continue;
        vrs_note_mismatch(pair, judge->arena, &check->warnings);
        for (enum vrs_budget budget = 0; budget <= VRS_BUDGET_LEAKS; budget++)
            judge_regression(judge, budget, pair);
    }
}

/* Returns whether it is one that is judged. */
static bool judge_memory(const struct judge *judge, struct vrs_subject subject)
{
    if (!is_judged(judge, subject))
        return false;
    for (enum vrs_budget budget = 0; budget < VRS_BUDGET_FAILURES; budget++)
        if (judge->options->limits[budget].is_set)
            judge_budget(judge, budget, subject);
    if (judge->options->limits[VRS_BUDGET_FAILURES].is_set)
        judge_failures(judge, subject);
    vrs_array_each(pool, &subject.memory->opaque_pools)
        vrs_add_note(&judge->check->warnings, judge->arena,
                     "%s: the blocks inside the pool of %s cannot be seen",
                     vrs_subject_name(subject, judge->arena), pool->library ?: "a library");
    return true;
}

/* Allowing for gaps never passes a budget for which no memory has any figure. */
static void conclude(struct vrs_check *check, bool allows_incomplete)
{
    bool is_asked[VRS_BUDGETS] = {0}, has_figure[VRS_BUDGETS] = {0};
    vrs_array_each(judgement, &check->judgements) {
        is_asked[judgement->budget] = true;
        has_figure[judgement->budget] |=
            judgement->outcome == VRS_PASSED ||
            (judgement->is_against_baseline ? judgement->comparison.is_known
                                            : judgement->amount.bytes.status == VRS_AVAILABLE);
        if (judgement->outcome == VRS_FAILED || !allows_incomplete)
            check->outcome = (enum vrs_check_outcome)vrs_max(check->outcome, judgement->outcome);
    }
    for (enum vrs_budget budget = 0; allows_incomplete && budget < VRS_BUDGETS; budget++)
        if (is_asked[budget] && !has_figure[budget])
            vrs_add_note(&check->doubts, &check->arena, "no memory has a figure for `%s`",
                         vrs_budget_name(budget));
    if (check->doubts.count && check->outcome == VRS_PASSED)
        check->outcome = VRS_UNDECIDED;
}

vrs_status vrs_check_run(struct vrs_check *check, const struct vrs_report *report,
                         const struct vrs_check_options *options)
{
    struct judge judge = {check, options, &check->arena};
    struct vrs_notes *gaps = options->allows_incomplete ? &check->warnings : &check->doubts;
    check->suppressions = options->suppressions;
    vrs_note_gaps(report, "the run", judge.arena, gaps);
    bool has_data = false, has_excerpt = false;
    vrs_array_each(process, &report->processes) {
        has_excerpt |= (process->info.flags & VRS_PROCESS_EXCERPT) != 0;
        vrs_array_each(memory, &process->memories)
            has_data |= judge_memory(&judge, (struct vrs_subject){process, memory});
    }
    if (!has_data)
        vrs_add_note(&check->doubts, judge.arena, "the run holds no allocations%s",
                     vrs_has_memories(report) ? " in the spaces that were asked for"
                                              : ". `vramscope doctor` shows what can be recorded");
    else if (options->baseline)
        judge_against_baseline(&judge, report, gaps);
    if (has_excerpt)
        vrs_add_note(
            &check->warnings, judge.arena,
            "the trace may cover only a part of the process's life, and only that is judged");
    vrs_array_each(rule, &options->suppressions->rules)
        if (!rule->was_used)
            vrs_add_note(&check->warnings, judge.arena, "%s:%" PRIu64 ": `%s` suppressed nothing",
                         rule->path, rule->line, rule->text);
    conclude(check, options->allows_incomplete);
    return check->arena.exhausted ? vrs_out_of_memory() : VRS_OK;
}

void vrs_check_deinit(struct vrs_check *check)
{
    vrs_array_deinit(&check->judgements);
    vrs_array_deinit(&check->doubts);
    vrs_array_deinit(&check->warnings);
    vrs_arena_deinit(&check->arena);
}
