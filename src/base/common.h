/* Small things that every file needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define VRS_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define VRS_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define VRS_MUST_CHECK __attribute__((warn_unused_result))
#define VRS_ALWAYS_INLINE inline __attribute__((always_inline))
#define VRS_NOINLINE __attribute__((noinline))

#define VRS_CACHE_LINE 64

/* Runs `function(&variable)` when the variable goes out of scope. */
#define VRS_SCOPED(function) __attribute__((cleanup(function)))

static inline uint64_t vrs_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t vrs_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0 if b is the larger. */
static inline uint64_t vrs_excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t vrs_saturating_add(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static inline uint64_t vrs_saturating_multiply(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static inline uint64_t vrs_divide_up(uint64_t total, uint64_t ways)
{
    return total / ways + (total % ways != 0);
}

/* `unit` is a power of two. */
static inline uint64_t vrs_round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

/* -1, 0 or 1, for qsort. */
static inline int vrs_order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* For sorting an array of uint64_t. */
static inline int vrs_by_value(const void *a, const void *b)
{
    return vrs_order(*(const uint64_t *)a, *(const uint64_t *)b);
}

static inline uint64_t vrs_load64(const void *unaligned)
{
    uint64_t value;
    memcpy(&value, unaligned, sizeof value);
    return value;
}

static inline bool vrs_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* `text` itself if it lacks the prefix. */
static inline const char *vrs_after(const char *text, const char *prefix)
{
    return vrs_starts_with(text, prefix) ? text + strlen(prefix) : text;
}

static inline bool vrs_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

/* Either may be NULL. */
static inline bool vrs_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline const char *vrs_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Whether a path is absolute or has a ".." in it. Links are not looked at. */
static inline bool vrs_may_leave_folder(const char *path)
{
    return *path == '/' || strcmp(path, "..") == 0 || vrs_starts_with(path, "../") ||
           strstr(path, "/../") || vrs_ends_with(path, "/..");
}

/* Copies a caller's struct, which begins with its size and may be older or newer than ours. What
 * it lacks keeps the value that `ours` had. */
static inline void vrs_copy_sized(void *ours, size_t our_size, const void *theirs)
{
    memcpy(ours, theirs, vrs_min(our_size, *(const size_t *)theirs));
    *(size_t *)ours = our_size;
}
