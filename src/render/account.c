#include "render/account.h"

#include "analysis/names.h"
#include "base/text.h"
#include "base/units.h"

#include <stddef.h>

enum {
    COLUMN_WIDTH = 16,
    MAX_NAMED_ROWS = 64,
};

struct column {
    const char *title;
    const struct vrs_account *account;
};

struct table {
    FILE *out;
    VRS_LIST(const struct column) columns;
    size_t named_count;
    const struct vrs_share *named[MAX_NAMED_ROWS];
};

static bool are_one_holder(const struct vrs_share *a, const struct vrs_share *b)
{
    return a->is_pool == b->is_pool && strcmp(a->name, b->name) == 0;
}

static bool is_named(const struct table *table, const struct vrs_share *share)
{
    for (size_t i = 0; i < table->named_count; i++)
        if (are_one_holder(table->named[i], share))
            return true;
    return false;
}

/* Of any column. NULL if all have their rows. */
static const struct vrs_share *largest_unnamed(const struct table *table)
{
    const struct vrs_share *largest = NULL;
    vrs_array_each(column, &table->columns)
        vrs_array_each(share, &column->account->shares)
            if ((!largest || share->bytes > largest->bytes) && !is_named(table, share))
                largest = share;
    return largest;
}

static void render_cell(const struct table *table, struct vrs_observed figure)
{
    struct vrs_phrase phrase = vrs_figure_phrase(figure);
    bool is_negative = figure.status == VRS_AVAILABLE && figure.value < 0;
    vrs_print(table->out, "%*s%s", COLUMN_WIDTH - (int)strlen(phrase.text), is_negative ? "-" : "",
              phrase.text);
}

static struct vrs_observed term_of(const struct column *column, size_t offset)
{
    return *(const struct vrs_observed *)(const void *)((const char *)column->account + offset);
}

/* A term that is 0 throughout gets no row. One that is not known says why. */
static void render_term(const struct table *table, const char *name, size_t offset)
{
    const char *reason = NULL;
    bool has_bytes = false;
    vrs_array_each(column, &table->columns) {
        struct vrs_observed term = term_of(column, offset);
        has_bytes |= term.value != 0;
        reason = term.status == VRS_AVAILABLE ? reason : term.why;
    }
    if (!has_bytes && !reason)
        return;
    vrs_array_each(column, &table->columns)
        render_cell(table, term_of(column, offset));
    vrs_print(table->out, "  %s%s%s\n", name, reason ? ": " : "", reason ?: "");
}

#define RENDER_TERM(table, name, term) render_term(table, name, offsetof(struct vrs_account, term))

/* With no `holder`, the row of all those that have none of their own. */
static void render_shares(const struct table *table, const struct vrs_share *holder)
{
    vrs_array_each(column, &table->columns) {
        uint64_t bytes = 0;
        vrs_array_each(share, &column->account->shares)
            if (holder ? are_one_holder(share, holder) : !is_named(table, share))
                bytes += share->bytes;
        render_cell(table, vrs_observed_bytes(bytes, VRS_EXACT, NULL));
    }
    vrs_print(table->out, "  %s%s\n", holder ? holder->name : "all other libraries",
              holder && holder->is_pool ? "'s pool" : "");
}

/* The lines above it already give one holder's bytes, and what pools cached for it. */
static bool has_news(const struct table *table)
{
    vrs_array_each(column, &table->columns) {
        const struct vrs_account *account = column->account;
        if (account->total.status == VRS_AVAILABLE ||
            account->shares.count + (account->tensors.value > 0) > 1 ||
            (account->tensors.value && account->cached.value))
            return true;
    }
    return false;
}

bool vrs_render_accounts(const struct vrs_memory_report *memory,
                         const struct vrs_failure_report *failure, size_t top, FILE *out)
{
    const struct column columns[] = {{"peak", &memory->account_at_peak},
                                     {"end", &memory->account_at_end},
                                     {"last failure", failure ? &failure->account : NULL}};
    struct table table = {out, {columns, VRS_COUNT(columns) - !failure}};
    if (!has_news(&table))
        return false;
    while (table.named_count < vrs_min(top, MAX_NAMED_ROWS) && largest_unnamed(&table)) {
        table.named[table.named_count] = largest_unnamed(&table);
        table.named_count++;
    }

    fputs("\n  The account\n", out);
    vrs_array_each(column, &table.columns)
        fprintf(out, "%*s", COLUMN_WIDTH, column->title);
    fputc('\n', out);
    RENDER_TERM(&table, "tensors", tensors);
    RENDER_TERM(&table, "cached by pools", cached);
    for (size_t i = 0; i < table.named_count; i++)
        render_shares(&table, table.named[i]);
    bool has_more = largest_unnamed(&table) != NULL;
    if (has_more)
        render_shares(&table, NULL);
    if (!table.named_count)
        RENDER_TERM(&table, "other libraries", others);
    RENDER_TERM(&table, "unexplained", unexplained);
    bool has_total = false;
    vrs_array_each(column, &table.columns)
        has_total |= column->account->total.status == VRS_AVAILABLE;
    if (has_total)
        RENDER_TERM(&table, "in all, by the driver's count", total);
    return has_more;
}

static void write_shares(struct vrs_json *json, const char *key, const struct vrs_account *account,
                         bool of_pools)
{
    vrs_json_array(json, key);
    vrs_array_each(share, &account->shares) {
        if (share->is_pool != of_pools)
            continue;
        vrs_json_object(json, NULL);
        vrs_json_text(json, "name", share->name);
        vrs_json_count(json, "bytes", share->bytes);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

void vrs_write_account(struct vrs_json *json, const char *key, const struct vrs_account *account,
                       bool has_times)
{
    vrs_json_object(json, key);
    vrs_json_optional(json, "time_ns", has_times, account->time_ns);
    vrs_json_observed(json, "tensor_bytes", account->tensors);
    vrs_json_observed(json, "cached_bytes", account->cached);
    vrs_json_observed(json, "library_bytes", account->others);
    vrs_json_observed(json, "opaque_bytes", account->opaque);
    vrs_json_observed(json, "unexplained_bytes", account->unexplained);
    vrs_json_observed(json, "driver_bytes", account->total);
    write_shares(json, "libraries", account, false);
    write_shares(json, "opaque_pools", account, true);
    vrs_json_object_end(json);
}
