#include "cli/values.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/arguments.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

void vrs_refuse_value(struct argp_state *state, const char *text, const char *what, ...)
{
    const struct vrs_command_line *arguments = state->input;
    va_list args;
    va_start(args, what);
    vrs_print(stderr, "%s: --%s takes ", state->name, arguments->option->name);
    vrs_vprint(stderr, what, args);
    va_end(args);
    vrs_print(stderr, ", not '%s'\n", text);
    argp_state_help(state, stderr, ARGP_HELP_SEE);
    exit(VRS_EXIT_ERROR);
}

size_t vrs_choice_value(struct argp_state *state, const char *text)
{
    const struct vrs_command_line *arguments = state->input;
    const struct vrs_term *term = vrs_find_term(arguments->command, arguments->option->arg);
    for (size_t i = 0; term->choice(i); i++)
        if (strcasecmp(text, term->choice(i)) == 0)
            return i;
    vrs_refuse_value(state, text, "%s", vrs_list_choices(term).text);
}

static bool read_whole(const char *text, int base, uint64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, base);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

uint64_t vrs_number_value(struct argp_state *state, const char *text, uint64_t least, uint64_t most)
{
    uint64_t number;
    if (read_whole(text, 10, &number) && number >= least && number <= most)
        return number;
    if (most >= INT32_MAX && number <= most) /* such a bound is no help */
        vrs_refuse_value(state, text, "a whole number of at least %" PRIu64, least);
    vrs_refuse_value(state, text, "a whole number from %" PRIu64 " to %" PRIu64, least, most);
}

uint64_t vrs_count_value(struct argp_state *state, const char *text, double thousand, uint64_t most)
{
    static const char units[] = "kmb";
    char *end;
    double count = strtod(text, &end);
    const char *unit = *end && !end[1] ? strchr(units, tolower((unsigned char)*end)) : NULL;
    if (unit)
        count = round(count * pow(thousand, (double)(unit - units + 1)));
    if (!isdigit((unsigned char)*text) || (*end && !unit) || count < 1 || count > (double)most ||
        count != floor(count))
        vrs_refuse_value(state, text, "a whole number from 1 to %s, such as 8192, 128k or 40M",
                         COUNT(most));
    return (uint64_t)count;
}

uint64_t vrs_handle_value(struct argp_state *state, const char *text)
{
    uint64_t handle;
    if (!read_whole(text, strncasecmp(text, "0x", 2) == 0 ? 16 : 10, &handle))
        vrs_refuse_value(state, text, "a number, such as 7 or 0x7f00d000");
    return handle;
}

uint64_t vrs_size_value(struct argp_state *state, const char *text, uint64_t least_bytes,
                        uint64_t most_bytes)
{
    uint64_t bytes;
    if (!vrs_parse_size(text, &bytes))
        vrs_refuse_value(state, text, "a size below 16 EiB, such as 4096, 512M or 1.5GiB");
    if (bytes < least_bytes)
        vrs_refuse_value(state, text, "a size of at least %s", BYTES(least_bytes));
    if (bytes > most_bytes)
        vrs_refuse_value(state, text, "a size of at most %s", BYTES(most_bytes));
    return bytes;
}

uint64_t vrs_time_value(struct argp_state *state, const char *text)
{
    static const struct {
        const char *name;
        long double ns;
    } units[] = {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}, {"min", 60e9}};
    char *end;
    long double amount = strtold(text, &end);
    for (size_t i = 0; end != text && amount >= 0 && i < VRS_COUNT(units); i++)
        if (strcmp(end + (*end == ' '), units[i].name) == 0)
            return amount * units[i].ns < 1e19L ? (uint64_t)(amount * units[i].ns + 0.5L)
                                                : UINT64_MAX;
    vrs_refuse_value(state, text, "seconds or a time with a unit, such as 1.5, 20ms or 2min");
}
