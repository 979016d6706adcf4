#include "base/units.h"

#include "base/system.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

/* Three significant digits, in the largest unit that leaves at least 1. */
static struct vrs_label scaled(uint64_t amount, double step, const char *const *units)
{
    double value = (double)amount;
    size_t unit = 0;
    for (; value >= step - 0.5 && units[unit + 1]; unit++)
        value /= step;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct vrs_label label;
    snprintf(label.text, sizeof label.text, "%.*f %s", decimals, value, units[unit]);
    return label;
}

struct vrs_label vrs_bytes_label(uint64_t bytes)
{
    return scaled(bytes, 1024,
                  (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL});
}

struct vrs_label vrs_time_label(uint64_t ns)
{
    uint64_t seconds = ns / VRS_NS_PER_SECOND;
    if (seconds < 120)
        return scaled(ns, 1000, (const char *[]){"ns", "us", "ms", "s", NULL});
    bool in_hours = seconds >= 3600;
    uint64_t parts = in_hours ? seconds / 60 : seconds;
    struct vrs_label label;
    snprintf(label.text, sizeof label.text, "%" PRIu64 " %s %02" PRIu64 " %s", parts / 60,
             in_hours ? "h" : "min", parts % 60, in_hours ? "min" : "s");
    return label;
}

struct vrs_label vrs_count_label(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct vrs_label label = {0};
    char *at = label.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return label;
}

struct vrs_label vrs_things_label(uint64_t count, const char *noun)
{
    struct vrs_label label = vrs_count_label(count);
    int stem = (int)strlen(noun);
    const char *ending = count == 1 ? "" : vrs_ends_with(noun, "s") ? "es" : "s";
    if (count != 1 && vrs_ends_with(noun, "y")) {
        stem--;
        ending = "ies";
    }
    size_t used = strlen(label.text);
    snprintf(label.text + used, sizeof label.text - used, " %.*s%s", stem, noun, ending);
    return label;
}

/* 0 if it is not a unit. */
static uint64_t unit_bytes(const char *unit)
{
    static const char prefixes[] = "KMGTPE";
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit++));
    bool is_decimal = strcasecmp(unit, "B") == 0;
    if (!prefix ||
        (*unit && !is_decimal && strcasecmp(unit, "i") != 0 && strcasecmp(unit, "iB") != 0))
        return 0;
    uint64_t bytes = 1;
    for (const char *at = prefixes; at <= prefix; at++)
        bytes *= is_decimal ? 1000 : 1024;
    return bytes;
}

bool vrs_parse_size(const char *text, uint64_t *out_bytes)
{
    static const char digits[] = "0123456789";
    const char *point = text + strspn(text, digits), *fraction = point + (*point == '.');
    const char *end = fraction + strspn(fraction, digits);
    uint64_t unit = unit_bytes(end + strspn(end, " ")), whole = 0, part = 0;
    if (!unit || (point == text && end == fraction) || (unit == 1 && end > point))
        return false;
    for (; text < point; text++)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, *text - '0', &whole))
            return false;
    while (end > fraction)
        part = (part + (uint64_t)(*--end - '0') * unit) / 10;
    return !__builtin_mul_overflow(whole, unit, &whole) &&
           !__builtin_add_overflow(whole, part, out_bytes);
}
