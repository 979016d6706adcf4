/* What a scanner's tokens stand for: texts and numbers. */
#include "base/error.h"
#include "input/json_scanner.h"

#include <ctype.h>

enum {
    REPLACEMENT_CHARACTER = 0xfffd,
    UNICODE_ESCAPE_LENGTH = 6,
    LARGEST_EXPONENT = 9999,
};

static bool read_hex(const char *at, const char *end, uint64_t *out)
{
    for (*out = 0; at < end; at++) {
        if (!isxdigit((uint8_t)*at) || *out >> 59)
            return false;
        *out = *out << 4 | (uint64_t)(*at <= '9' ? *at - '0' : (*at | ' ') - 'a' + 10);
    }
    return true;
}

static bool read_code_unit(const char *at, const char *end, uint64_t *out)
{
    return end - at >= UNICODE_ESCAPE_LENGTH && at[0] == '\\' && at[1] == 'u' &&
           read_hex(at + 2, at + UNICODE_ESCAPE_LENGTH, out);
}

static char *put_utf8(char *out, uint64_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

/* Returns the end of the result, or NULL at a backslash that begins no escape. */
static char *unescape(const char *at, const char *end, char *out)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    while (at < end) {
        const char *letter;
        uint64_t code, low;
        if (*at != '\\') {
            *out++ = *at++;
        } else if (read_code_unit(at, end, &code)) {
            at += UNICODE_ESCAPE_LENGTH;
            if (code >> 10 == 0x36 && read_code_unit(at, end, &low) && low >> 10 == 0x37) {
                code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
                at += UNICODE_ESCAPE_LENGTH;
            }
            bool is_surrogate = code >> 11 == 0x1b;
            out = put_utf8(out, !code || is_surrogate ? REPLACEMENT_CHARACTER : code);
        } else if (at[1] && (letter = strchr(letters, at[1]))) {
            *out++ = meanings[letter - letters];
            at += 2;
        } else {
            return NULL;
        }
    }
    return out;
}

const char *vrs_token_text(struct vrs_scanner *scanner, struct vrs_token token)
{
    if (!vrs_array_extend(&scanner->text, (size_t)token.length + 1) || !scanner->text.items) {
        scanner->trouble = VRS_SCAN_FAILED;
        scanner->failure = vrs_out_of_memory();
        return "";
    }
    const char *bytes = vrs_token_bytes(scanner, token);
    char *text = scanner->text.items;
    /* One false escape shows that the writer escaped nothing, as in a Windows path. */
    char *end =
        token.kind == VRS_TOKEN_ESCAPED_STRING ? unescape(bytes, bytes + token.length, text) : NULL;
    *(end ?: (char *)mempcpy(text, bytes, token.length)) = 0;
    return text;
}

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int exponent;
    bool is_negative;
};

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static const char *read_digits(const char *at, const char *end, bool is_fraction,
                               struct decimal *number)
{
    for (; at < end && is_digit(*at); at++) {
        bool fits = number->digits <= INT64_MAX / 10;
        if (fits)
            number->digits = number->digits * 10 + (uint64_t)(*at - '0');
        number->exponent += !fits - is_fraction;
    }
    return at;
}

static bool read_exponent(const char *at, const char *end, struct decimal *number)
{
    bool is_negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    struct decimal power = {0};
    if (at == end || read_digits(at, end, false, &power) != end)
        return false;
    number->exponent += (is_negative ? -1 : 1) * (int)vrs_min(power.digits, LARGEST_EXPONENT);
    return true;
}

static bool read_decimal(const struct vrs_scanner *scanner, struct vrs_token token,
                         struct decimal *out)
{
    const char *at = vrs_token_bytes(scanner, token), *end = at + token.length;
    *out = (struct decimal){.is_negative = at < end && *at == '-'};
    at += out->is_negative;
    if (at == end || !is_digit(*at))
        return false;
    if (end - at > 2 && at[0] == '0' && at[1] == 'x')
        return read_hex(at + 2, end, &out->digits);
    at = read_digits(at, end, false, out);
    if (at < end && *at == '.')
        at = read_digits(at + 1, end, true, out);
    return at == end || ((*at == 'e' || *at == 'E') && read_exponent(at + 1, end, out));
}

bool vrs_token_number(const struct vrs_scanner *scanner, struct vrs_token token, int decimals,
                      int64_t *out)
{
    struct decimal number;
    if (!read_decimal(scanner, token, &number))
        return false;
    uint64_t value = number.digits;
    for (int shift = number.exponent + decimals; shift < 0 && value; shift++)
        value = (value + (shift == -1 ? 5 : 0)) / 10;
    for (int shift = number.exponent + decimals; shift > 0 && value; shift--)
        if (__builtin_mul_overflow(value, 10, &value))
            return false;
    if (value > INT64_MAX)
        return false;
    *out = number.is_negative ? -(int64_t)value : (int64_t)value;
    return true;
}

bool vrs_token_is_rounded(const struct vrs_scanner *scanner, struct vrs_token token)
{
    enum {
        LONGEST_EXPONENT = 5 /* "e+015" */
    };
    const char *bytes = vrs_token_bytes(scanner, token);
    bool has_exponent = false;
    for (size_t i = vrs_excess(token.length, LONGEST_EXPONENT); i < token.length; i++)
        has_exponent |= bytes[i] == 'e' || bytes[i] == 'E';
    struct decimal number;
    return has_exponent && read_decimal(scanner, token, &number) && number.exponent > 1;
}
