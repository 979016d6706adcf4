#include "input/json_scanner.h"

#include "base/error.h"
#include "base/units.h"

#include <inttypes.h>

enum {
    REFILL_BYTES = 64 << 10,
    SEARCHED_BYTES = 1 << 20,
    LONGEST_MATCH = 256,
};

enum {
    SPACE = 1,
    PUNCTUATION = 2
};

static const uint8_t classes[256] = {
    [' '] = SPACE,       ['\n'] = SPACE,      ['\r'] = SPACE,      ['\t'] = SPACE,
    [0] = PUNCTUATION,   [','] = PUNCTUATION, [':'] = PUNCTUATION, ['"'] = PUNCTUATION,
    ['{'] = PUNCTUATION, ['}'] = PUNCTUATION, ['['] = PUNCTUATION, [']'] = PUNCTUATION,
};

void vrs_scanner_deinit(struct vrs_scanner *scanner)
{
    vrs_array_deinit(&scanner->text);
}

static bool stop(struct vrs_scanner *scanner, enum vrs_scan_trouble trouble)
{
    scanner->trouble = scanner->trouble ?: trouble;
    return false;
}

static bool fail(struct vrs_scanner *scanner, vrs_status status)
{
    scanner->trouble = VRS_SCAN_FAILED;
    scanner->failure = status;
    return false;
}

/* A crash can leave zeros where a file's last blocks should be, so a zero is an end too. */
static bool stop_at(struct vrs_scanner *scanner, char unexpected)
{
    return stop(scanner, unexpected ? VRS_SCAN_MALFORMED : VRS_SCAN_CUT_SHORT);
}

/* False if there is no more. */
static VRS_NOINLINE bool read_more(struct vrs_scanner *scanner)
{
    struct vrs_infile *file = scanner->file;
    size_t kept = vrs_infile_left(file), ahead = (size_t)(scanner->at - file->at);
    if (file->has_ended || scanner->trouble == VRS_SCAN_FAILED)
        return false;
    if (kept > VRS_SCAN_MAX_BYTES)
        return fail(scanner, vrs_fail(VRS_ERROR_FORMAT,
                                      "%s: the value at byte %" PRIu64 " is longer than the limit "
                                      "of %s. Is the file damaged?",
                                      file->path, vrs_infile_offset(file, file->at),
                                      BYTES(VRS_SCAN_MAX_BYTES)));
    vrs_status status = vrs_infile_fill(file, kept + REFILL_BYTES);
    scanner->at = file->at + ahead;
    return status == VRS_OK ? vrs_infile_left(file) > kept : fail(scanner, status);
}

static VRS_ALWAYS_INLINE const char *after_space(const char *at)
{
    while (classes[(uint8_t)*at] == SPACE)
        at++;
    return at;
}

static VRS_ALWAYS_INLINE char peek(struct vrs_scanner *scanner)
{
    if (unlikely(scanner->trouble))
        return 0;
    do
        scanner->at = after_space(scanner->at);
    while (unlikely(scanner->at == scanner->file->end) && read_more(scanner));
    return *scanner->at;
}

char vrs_scan_peek(struct vrs_scanner *scanner)
{
    return peek(scanner);
}

static VRS_ALWAYS_INLINE void let_go(struct vrs_scanner *scanner)
{
    if (!scanner->is_holding)
        scanner->file->at = scanner->at;
}

/* The lowest bit that is set lies in the first byte of `word` that equals `byte`. */
static VRS_ALWAYS_INLINE uint64_t bytes_equal(uint64_t word, uint8_t byte)
{
    const uint64_t ones = 0x0101010101010101;
    word ^= ones * byte;
    return (word - ones) & ~word & ones << 7;
}

/* The window's padding stops it. */
static VRS_ALWAYS_INLINE const char *next_quote_backslash_or_zero(const char *at)
{
    for (;; at += sizeof(uint64_t)) {
        uint64_t word = vrs_load64(at);
        uint64_t found = bytes_equal(word, '"') | bytes_equal(word, '\\') | bytes_equal(word, 0);
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
}

static VRS_ALWAYS_INLINE struct vrs_token scan_string(struct vrs_scanner *scanner)
{
    let_go(scanner);
    scanner->at++;
    struct vrs_token token = {vrs_scan_offset(scanner), .kind = VRS_TOKEN_STRING};
    while (unlikely(*(scanner->at = next_quote_backslash_or_zero(scanner->at)) != '"')) {
        bool is_escape = *scanner->at == '\\';
        if (scanner->file->end - scanner->at > is_escape) {
            token.kind = VRS_TOKEN_ESCAPED_STRING;
            scanner->at += 1 + is_escape;
        } else if (!read_more(scanner)) {
            stop(scanner, VRS_SCAN_CUT_SHORT);
            return (struct vrs_token){0};
        }
    }
    token.length = (uint32_t)(vrs_scan_offset(scanner) - token.offset);
    scanner->at++;
    return token;
}

static VRS_ALWAYS_INLINE struct vrs_token scan_word(struct vrs_scanner *scanner)
{
    let_go(scanner);
    uint64_t offset = vrs_scan_offset(scanner);
    do {
        const char *at = scanner->at;
        while (!classes[(uint8_t)*at])
            at++;
        scanner->at = at;
    } while (unlikely(scanner->at == scanner->file->end) && read_more(scanner));
    if (unlikely(!*scanner->at) && scanner->depth) /* a number may have lost digits */
        stop(scanner, VRS_SCAN_CUT_SHORT);
    uint32_t length = scanner->trouble ? 0 : (uint32_t)(vrs_scan_offset(scanner) - offset);
    return (struct vrs_token){offset, length, length ? VRS_TOKEN_WORD : VRS_TOKEN_ABSENT};
}

static bool descend(struct vrs_scanner *scanner)
{
    if (unlikely(scanner->depth == VRS_SCAN_MAX_DEPTH))
        return fail(scanner,
                    vrs_fail(VRS_ERROR_FORMAT,
                             "%s: at byte %" PRIu64 ", values are nested deeper than the "
                             "limit of %d. Is the file damaged?",
                             scanner->file->path, vrs_scan_offset(scanner), VRS_SCAN_MAX_DEPTH));
    let_go(scanner);
    scanner->at++;
    scanner->depth++;
    scanner->follows_value = false;
    return true;
}

bool vrs_scan_enter(struct vrs_scanner *scanner, char bracket)
{
    if (peek(scanner) == bracket)
        return descend(scanner);
    vrs_scan_value(scanner);
    return false;
}

static VRS_ALWAYS_INLINE bool advance(struct vrs_scanner *scanner, char closing)
{
    char next;
    for (; (next = peek(scanner)) == ','; scanner->at++)
        scanner->follows_value = false;
    if (next == closing) {
        scanner->at++;
        scanner->depth--;
        scanner->follows_value = true;
        return false;
    }
    return likely(next && !scanner->follows_value) || stop_at(scanner, next);
}

bool vrs_scan_item(struct vrs_scanner *scanner)
{
    return advance(scanner, ']');
}

bool vrs_scan_member(struct vrs_scanner *scanner, struct vrs_token *key)
{
    if (!advance(scanner, '}'))
        return false;
    if (unlikely(*scanner->at != '"'))
        return stop(scanner, VRS_SCAN_MALFORMED);
    *key = scan_string(scanner);
    char next = peek(scanner);
    if (unlikely(next != ':'))
        return stop_at(scanner, next);
    scanner->at++;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
struct vrs_token vrs_scan_value(struct vrs_scanner *scanner)
{
    struct vrs_token token = {0}, key;
    char first = peek(scanner);
    if (first == '"')
        token = scan_string(scanner);
    else if (first == '{' || first == '[')
        for (descend(scanner);
             first == '{' ? vrs_scan_member(scanner, &key) : advance(scanner, ']');)
            vrs_scan_value(scanner);
    else if (first)
        token = scan_word(scanner);
    else
        stop(scanner, VRS_SCAN_CUT_SHORT);
    scanner->follows_value = true;
    return token;
}

vrs_status vrs_scan_status(const struct vrs_scanner *scanner)
{
    const char *path = scanner->file->path;
    if (scanner->trouble == VRS_SCAN_CUT_SHORT)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s ends in the middle of its JSON (byte %" PRIu64
                        "). Was it still being written?",
                        path, vrs_scan_offset(scanner));
    if (scanner->trouble == VRS_SCAN_MALFORMED)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s is not valid JSON at byte %" PRIu64 ". Was it edited, or damaged?",
                        path, vrs_scan_offset(scanner));
    return scanner->failure;
}

static bool matches(const char *at, const char *pattern)
{
    for (; *pattern; pattern++)
        if (*pattern == ' ')
            at = after_space(at);
        else if (*at++ != *pattern)
            return false;
    return true;
}

static const char *place_of(const struct vrs_scanner *scanner, uint64_t offset)
{
    return vrs_token_bytes(scanner, (struct vrs_token){offset, .kind = VRS_TOKEN_WORD});
}

const char *vrs_scan_find(struct vrs_scanner *scanner, const char *const *patterns, size_t count,
                          uint64_t *offset)
{
    for (uint64_t tried = *offset; tried < *offset + SEARCHED_BYTES; tried++) {
        if (scanner->file->end - place_of(scanner, tried) < LONGEST_MATCH)
            read_more(scanner);
        const char *at = place_of(scanner, tried);
        if (at >= scanner->file->end)
            break;
        for (size_t i = 0; i < count; i++)
            if (matches(at, patterns[i])) {
                *offset = tried;
                return patterns[i];
            }
    }
    return NULL;
}

void vrs_scan_resume(struct vrs_scanner *scanner, uint64_t offset, unsigned depth)
{
    if (scanner->trouble == VRS_SCAN_FAILED)
        return;
    scanner->at = place_of(scanner, offset);
    scanner->depth = depth;
    scanner->follows_value = false;
    scanner->trouble = VRS_SCAN_FINE;
}
