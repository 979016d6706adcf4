/*
 * mutate TARGET ROUNDS FILE: runs a target on the file, and then on seeded changes of it. It needs
 * no libFuzzer and always does the same, so the tests can use it. Prints how many were accepted.
 */
#include "base/hash.h"
#include "targets.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_EDITS = 3,
    MAX_PIECE = 64,
};

static uint64_t below(uint64_t bound)
{
    static uint64_t counter;
    return vrs_hash_pair(++counter, 1) % (bound ?: 1);
}

static size_t insert(uint8_t *data, size_t size, size_t place, const void *piece, size_t length)
{
    uint8_t copy[MAX_PIECE];
    memcpy(copy, piece, length);
    memmove(data + place + length, data + place, size - place);
    memcpy(data + place, copy, length);
    return size + length;
}

/* `data` has room for MAX_PIECE more bytes. */
static size_t edit(uint8_t *data, size_t size)
{
    static const char *const awkward[] = {
        "-", "18446744073709551615", "9223372036854775808", "e400", "\"", "\n", "\x1b[2J", "\xff"};
    size_t place = below(size), length = vrs_min(1 + below(MAX_PIECE), size - place);
    const char *piece = awkward[below(VRS_COUNT(awkward))];
    switch (below(8)) {
    case 0:
        return place;
    case 1:
        memmove(data + place, data + place + length, size - place - length);
        return size - length;
    case 2:
        return insert(data, size, below(size), data + place, length);
    case 3:
        return insert(data, size, place, piece, strlen(piece));
    case 4:
        data[place] = (uint8_t)('0' + below(10));
        return size;
    case 5:
        data[place] = (uint8_t)below(256);
        return size;
    default:
        data[place] ^= (uint8_t)(1 << below(8));
        return size;
    }
}

int main(int argc, char **argv)
{
    static uint8_t seed[4 << 20], data[sizeof seed + (size_t)MAX_EDITS * MAX_PIECE];
    FILE *file = argc == 4 ? fopen(argv[3], "rb") : NULL;
    if (!file)
        return 2;
    size_t seed_size = fread(seed, 1, sizeof seed, file);
    fclose(file);

    unsigned long accepted = fuzz_target_run(argv[1], seed, seed_size);
    for (unsigned long rounds = strtoul(argv[2], NULL, 10); rounds; rounds--) {
        size_t size = seed_size;
        memcpy(data, seed, size);
        for (uint64_t edits = 1 + below(MAX_EDITS); edits; edits--)
            size = edit(data, size);
        accepted += fuzz_target_run(argv[1], data, size);
    }
    printf("%lu\n", accepted);
    return 0;
}
