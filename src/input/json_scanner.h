/*
 * Reads JSON from front to back, a value at a time, in the memory of one value.
 *
 * It takes what hand-made writers really produce: spare commas, missing values, bare words such as
 * nan, control characters in strings, and backslashes that escape nothing.
 *
 * Trouble is sticky: once there is some, every loop ends and every value is absent. So a caller
 * reads on as if all were well, and looks at `trouble` afterwards.
 */
#pragma once

#include "base/array.h"
#include "input/infile.h"

enum {
    VRS_SCAN_MAX_DEPTH = 256,
    VRS_SCAN_MAX_BYTES = 16 << 20, /* of a string, or of all that is held */
};

enum vrs_scan_trouble {
    VRS_SCAN_FINE,
    VRS_SCAN_CUT_SHORT,
    VRS_SCAN_MALFORMED,
    VRS_SCAN_FAILED, /* a limit or the system stopped it, and the error is set */
};

/* Begin with {.file = file, .at = file->at}. */
struct vrs_scanner {
    struct vrs_infile *file;
    const char *at;
    unsigned depth;
    bool follows_value;
    /* While this is set, tokens stay readable. Otherwise each lasts until the next is scanned. */
    bool is_holding;
    enum vrs_scan_trouble trouble;
    vrs_status failure;
    VRS_ARRAY(char) text;
};

enum vrs_token_kind {
    VRS_TOKEN_ABSENT, /* also stands for an object or an array that was passed over */
    VRS_TOKEN_WORD,   /* a number, true, null, nan, ... */
    VRS_TOKEN_STRING,
    VRS_TOKEN_ESCAPED_STRING,
};

struct vrs_token {
    uint64_t offset; /* of its first byte, after any quote */
    uint32_t length;
    enum vrs_token_kind kind;
};

void vrs_scanner_deinit(struct vrs_scanner *scanner);

/* The next character that is not white space; 0 at the end. */
char vrs_scan_peek(struct vrs_scanner *scanner);

/* Enters the next value if it begins with `bracket`, and else passes over it. */
bool vrs_scan_enter(struct vrs_scanner *scanner, char bracket);

/* Each moves to the next value in what was entered, or leaves that and returns false. */
bool vrs_scan_member(struct vrs_scanner *scanner, struct vrs_token *key);
bool vrs_scan_item(struct vrs_scanner *scanner);

struct vrs_token vrs_scan_value(struct vrs_scanner *scanner);

/* Lets go of the tokens so far, and keeps those from here on. */
static inline void vrs_scan_hold(struct vrs_scanner *scanner)
{
    scanner->file->at = scanner->at;
    scanner->is_holding = true;
}

static inline uint64_t vrs_scan_offset(const struct vrs_scanner *scanner)
{
    return vrs_infile_offset(scanner->file, scanner->at);
}

/* The trouble as an error that names the place; VRS_OK if there is none. */
vrs_status vrs_scan_status(const struct vrs_scanner *scanner);

/* For getting past malformed text. Looks through the megabyte from `*offset`, which must be held,
 * for the first of some texts, in which a space stands for any white space or none. Returns that
 * text and sets `*offset` to its start, or else returns NULL. */
const char *vrs_scan_find(struct vrs_scanner *scanner, const char *const *patterns, size_t count,
                          uint64_t *offset);

/* Forgets that the text was malformed, and goes on from a held place. */
void vrs_scan_resume(struct vrs_scanner *scanner, uint64_t offset, unsigned depth);

/* As the file spells it, and not terminated. Scanning on may move it. */
static inline const char *vrs_token_bytes(const struct vrs_scanner *scanner, struct vrs_token token)
{
    return token.kind ? scanner->at + (ptrdiff_t)(token.offset - vrs_scan_offset(scanner)) : "";
}

static inline bool vrs_token_is(const struct vrs_scanner *scanner, struct vrs_token token,
                                const char *text)
{
    return token.length == strlen(text) &&
           memcmp(vrs_token_bytes(scanner, token), text, strlen(text)) == 0;
}

/* With its escapes undone. It lasts until the next call, and is empty if memory ran out. */
const char *vrs_token_text(struct vrs_scanner *scanner, struct vrs_token token);

/* Reads a number, quoted or not, exactly, in units of 10^-decimals. False if it is none, or does
 * not fit; `*out` is then left alone. */
bool vrs_token_number(const struct vrs_scanner *scanner, struct vrs_token token, int decimals,
                      int64_t *out);

/* Whether an exponent stands in for a number's last digits, as in 8.16E+14. */
bool vrs_token_is_rounded(const struct vrs_scanner *scanner, struct vrs_token token);
