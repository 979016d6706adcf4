#include "input/number.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#define DIGITS "0123456789"
#define LARGEST_EXACT_DOUBLE (UINT64_C(1) << 53)

static bool append_digits(uint64_t *value, const char *digits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, digits[i] - '0', value))
            return false;
    return true;
}

static size_t count_digits(const char *text)
{
    size_t count = 0;
    while (text[count] >= '0' && text[count] <= '9')
        count++;
    return count;
}

bool vrs_take_digits(const char **text, uint64_t *out)
{
    const char *digits = *text;
    size_t count = count_digits(digits);
    *text += count;
    *out = 0;
    return count && append_digits(out, digits, count);
}

static enum vrs_number_fault parse_hexadecimal(const char *digits, uint64_t *out)
{
    if (!*digits || digits[strspn(digits, DIGITS "abcdefABCDEF")])
        return VRS_NUMBER_MALFORMED;
    errno = 0;
    *out = strtoull(digits, NULL, 16);
    return errno ? VRS_NUMBER_TOO_LARGE : VRS_NUMBER_OK;
}

static bool is_group(const char *text, const char *mark)
{
    return vrs_starts_with(text, mark) && count_digits(text + strlen(mark)) == 3;
}

/* What separates thousands, if a group of them comes next. */
static const char *group_mark(const char *text, char decimal_mark)
{
    static const char *const marks[] = {",", ".", " ", "'", "_", "\u00a0", "\u202f", "\u2019"};
    for (size_t i = 0; i < VRS_COUNT(marks); i++) {
        if (!is_group(text, marks[i]))
            continue;
        const char *after = text + strlen(marks[i]) + 3;
        bool is_decimal =
            tolower((unsigned char)*after) == 'e' || (*text == decimal_mark && !*after);
        return is_decimal ? NULL : marks[i];
    }
    return NULL;
}

/* `text` is what follows the whole part, which `*value` holds. */
static enum vrs_number_fault parse_fraction(const char *text, uint64_t *value)
{
    const char *fraction = text + (*text == '.' || *text == ',');
    size_t count = count_digits(fraction);
    uint64_t exponent = 0;
    text = fraction + count;
    if (*text == 'e' || *text == 'E') {
        text += 1 + (text[1] == '+');
        if (!vrs_take_digits(&text, &exponent))
            return VRS_NUMBER_MALFORMED;
    }
    if (*text)
        return VRS_NUMBER_MALFORMED;
    if (exponent > count)
        return VRS_NUMBER_ROUNDED;
    if (strspn(fraction + exponent, "0") < count - exponent)
        return VRS_NUMBER_MALFORMED;
    if (!append_digits(value, fraction, exponent))
        return VRS_NUMBER_TOO_LARGE;
    return *value > LARGEST_EXACT_DOUBLE ? VRS_NUMBER_ROUNDED : VRS_NUMBER_OK;
}

enum vrs_number_fault vrs_parse_whole(const char *text, char decimal_mark, uint64_t *out)
{
    if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
        return parse_hexadecimal(text + 2, out);
    const char *start = text += *text == '+';
    if (!vrs_take_digits(&text, out))
        return text == start ? VRS_NUMBER_MALFORMED : VRS_NUMBER_TOO_LARGE;
    if (!*text)
        return VRS_NUMBER_OK;

    const char *mark = text - start <= 3 && *start != '0' ? group_mark(text, decimal_mark) : NULL;
    if (mark && !decimal_mark && (strcmp(text, ".000") == 0 || strcmp(text, ",000") == 0))
        return VRS_NUMBER_AMBIGUOUS;
    for (; mark && is_group(text, mark); text += strlen(mark) + 3)
        if (!append_digits(out, text + strlen(mark), 3))
            return VRS_NUMBER_TOO_LARGE;
    if (mark && *text == *mark)
        return VRS_NUMBER_MALFORMED;
    return *text ? parse_fraction(text, out) : VRS_NUMBER_OK;
}
