#include "base/common.h"
#include "plan/pack/search.h"
#include "unit.h"

#include <vramscope/pack.h>

enum {
    MAX_BUFFERS = 18,
};

struct sample {
    struct vrs_pack_item items[MAX_BUFFERS];
    size_t count;
};

static uint64_t below(uint64_t *random, uint64_t limit)
{
    return (uint64_t)(vrs_pack_random(random) * (double)limit);
}

/* Every moment is filled to the same load, since loose problems all fit their lower bound. */
static struct sample make_sample(uint64_t seed, size_t most, const uint64_t alignments[4])
{
    struct sample sample = {0};
    uint64_t random = seed * UINT64_C(0x9e3779b97f4a7c15), loads[MAX_BUFFERS * 5] = {0};
    uint64_t load = 4 + below(&random, 4), count = 4 + below(&random, most - 3);
    for (uint64_t time = 0; sample.count < count; time += loads[time] == load) {
        if (loads[time] == load)
            continue;
        struct vrs_pack_item item = {
            .lower = time,
            .upper = time + 1 + below(&random, 4),
            .size_bytes = vrs_min(1 + below(&random, 4), load - loads[time]),
            .alignment_bytes = alignments[below(&random, 4)],
            .index = (uint32_t)sample.count,
        };
        for (uint64_t at = item.lower; at < item.upper; at++)
            loads[at] += item.size_bytes;
        sample.items[sample.count++] = item;
    }
    return sample;
}

static bool clashes_with_earlier(const struct sample *sample, const uint64_t *offsets, size_t i)
{
    const struct vrs_pack_item *a = &sample->items[i];
    for (size_t j = 0; j < i; j++) {
        const struct vrs_pack_item *b = &sample->items[j];
        if (a->lower < b->upper && b->lower < a->upper && offsets[i] < offsets[j] + b->size_bytes &&
            offsets[j] < offsets[i] + a->size_bytes)
            return true;
    }
    return false;
}

/* Counts through every offset of every buffer. */
static bool fits_by_brute_force(const struct sample *sample, uint64_t capacity)
{
    uint64_t offsets[MAX_BUFFERS + 1] = {0};
    for (size_t i = 0; i < sample->count;) {
        if (offsets[i] + sample->items[i].size_bytes > capacity) {
            if (!i--)
                return false;
        } else if (!clashes_with_earlier(sample, offsets, i)) {
            offsets[++i] = 0;
            continue;
        }
        offsets[i] += sample->items[i].alignment_bytes;
    }
    return true;
}

static void assert_valid(const struct sample *sample, const uint64_t *offsets, uint64_t capacity)
{
    for (size_t i = 0; i < sample->count; i++) {
        assert_false(clashes_with_earlier(sample, offsets, i));
        assert_int_equal(offsets[i] % sample->items[i].alignment_bytes, 0);
        assert_true(offsets[i] + sample->items[i].size_bytes <= capacity);
    }
}

/* Without the heuristic, which would find most of these packings first. */
static vrs_pack_outcome search_alone(struct sample sample, uint64_t capacity)
{
    VRS_SCOPED(vrs_arena_deinit) struct vrs_arena arena = {0};
    VRS_SCOPED(vrs_pack_search_deinit) struct vrs_pack_search search = {0};
    struct vrs_pack_problem problem;
    assert_int_equal(vrs_pack_problem_init(&problem, sample.items, sample.count, &arena), VRS_OK);
    assert_int_equal(vrs_pack_search_init(&search, &problem, &arena), VRS_OK);
    struct vrs_pack_limits limits = {capacity, UINT64_MAX, UINT64_MAX};
    vrs_pack_outcome outcome = VRS_PACK_TIMED_OUT;
    while (outcome == VRS_PACK_TIMED_OUT)
        assert_int_equal(vrs_pack_search_run(&search, limits, &outcome), VRS_OK);
    if (outcome == VRS_PACK_FOUND)
        assert_valid(&sample, search.offsets, capacity);
    return outcome;
}

static vrs_packing pack(const struct sample *sample, uint64_t capacity)
{
    vrs_packer *packer;
    assert_int_equal(vrs_packer_create(&packer), VRS_OK);
    for (const struct vrs_pack_item *item = sample->items; item < sample->items + sample->count;
         item++)
        assert_int_equal(vrs_packer_add(packer, item->lower, item->upper, item->size_bytes,
                                        item->alignment_bytes),
                         VRS_OK);
    const vrs_packing *packing;
    vrs_pack_options options = {sizeof options, .capacity_bytes = capacity};
    assert_int_equal(vrs_packer_pack(packer, &options, &packing), VRS_OK);
    assert_valid(sample, packing->offsets, packing->height_bytes);
    vrs_packing figures = *packing;
    vrs_packer_destroy(packer);
    return figures;
}

/* Returns whether the lower bound is out of reach. */
static bool compare_with_brute_force(const struct sample *sample)
{
    vrs_packing lowest = pack(sample, 0);
    uint64_t height = lowest.height_bytes;
    assert_true(fits_by_brute_force(sample, height));
    assert_false(fits_by_brute_force(sample, height - 1));
    assert_int_equal(search_alone(*sample, height), VRS_PACK_FOUND);
    assert_int_equal(search_alone(*sample, height - 1), VRS_PACK_IMPOSSIBLE);
    assert_int_equal(pack(sample, height).outcome, VRS_PACK_FOUND);
    return height > lowest.lower_bound_bytes &&
           pack(sample, height - 1).outcome == VRS_PACK_IMPOSSIBLE;
}

static size_t count_out_of_reach(size_t problems, size_t most, const uint64_t alignments[4])
{
    size_t count = 0;
    for (uint64_t seed = 1; seed <= problems; seed++) {
        struct sample sample = make_sample(seed, most, alignments);
        count += compare_with_brute_force(&sample);
    }
    return count;
}

TEST(the_search_agrees_with_brute_force)
{
    assert_in_range(count_out_of_reach(3000, MAX_BUFFERS, (uint64_t[]){1, 1, 1, 1}), 3, 300);
}

TEST(the_search_agrees_with_brute_force_under_mixed_alignments)
{
    assert_in_range(count_out_of_reach(1000, 13, (uint64_t[]){1, 1, 2, 3}), 100, 900);
}

TEST(the_search_agrees_with_brute_force_under_alignments_with_a_common_divisor)
{
    assert_in_range(count_out_of_reach(1000, 12, (uint64_t[]){2, 2, 2, 4}), 100, 990);
}

TEST(a_packer_refuses_what_it_cannot_hold_and_goes_on)
{
    vrs_packer *packer;
    const vrs_packing *packing;
    assert_int_equal(vrs_packer_create(&packer), VRS_OK);
    assert_int_equal(vrs_packer_pack(packer, NULL, &packing), VRS_OK);
    assert_int_equal(packing->height_bytes, 0);
    assert_int_equal(vrs_packer_add(packer, 2, 1, 8, 0), VRS_ERROR_INVALID_ARGUMENT);
    assert_int_equal(vrs_packer_add(packer, 0, 1, UINT64_MAX, 2), VRS_ERROR_INVALID_ARGUMENT);
    assert_int_equal(vrs_packer_pack(packer, &(vrs_pack_options){0}, &packing),
                     VRS_ERROR_INVALID_ARGUMENT);
    for (uint64_t count = 1; count <= 3; count++) {
        assert_int_equal(vrs_packer_add(packer, 5 - count, UINT64_MAX, 8, 0), VRS_OK);
        assert_int_equal(vrs_packer_pack(packer, NULL, &packing), VRS_OK);
        assert_int_equal(packing->buffer_count, count);
        assert_int_equal(packing->height_bytes, 8 * count);
    }
    vrs_packer_destroy(packer);
    vrs_packer_destroy(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_search_agrees_with_brute_force),
        cmocka_unit_test(the_search_agrees_with_brute_force_under_mixed_alignments),
        cmocka_unit_test(the_search_agrees_with_brute_force_under_alignments_with_a_common_divisor),
        cmocka_unit_test(a_packer_refuses_what_it_cannot_hold_and_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
