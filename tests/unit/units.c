#include "base/units.h"
#include "unit.h"

TEST(sizes_have_three_digits_and_binary_units)
{
    assert_string_equal(BYTES(0), "0 B");
    assert_string_equal(BYTES(1023), "1023 B");
    assert_string_equal(BYTES(1024), "1.00 KiB");
    assert_string_equal(BYTES(3 << 19), "1.50 MiB");
    assert_string_equal(BYTES(96ULL << 30), "96.0 GiB");
    assert_string_equal(BYTES(UINT64_MAX), "16.0 EiB");
}

TEST(rounding_carries_into_the_next_digit_and_unit)
{
    assert_string_equal(BYTES(10239), "10.0 KiB");
    assert_string_equal(BYTES(102399), "100 KiB");
    assert_string_equal(BYTES((1 << 20) - 1), "1.00 MiB");
    assert_string_equal(DURATION(999999), "1.00 ms");
}

TEST(durations)
{
    assert_string_equal(DURATION(40), "40 ns");
    assert_string_equal(DURATION(1250000), "1.25 ms");
    assert_string_equal(DURATION(119000000000), "119 s");
    assert_string_equal(DURATION(125000000000), "2 min 05 s");
    assert_string_equal(DURATION(10920000000000), "3 h 02 min");
}

TEST(counts_and_plurals)
{
    assert_string_equal(COUNT(999), "999");
    assert_string_equal(COUNT(UINT64_MAX), "18,446,744,073,709,551,615");
    assert_string_equal(THINGS(1, "copy"), "1 copy");
    assert_string_equal(THINGS(0, "copy"), "0 copies");
    assert_string_equal(THINGS(2, "process"), "2 processes");
    assert_string_equal(THINGS(2016, "block"), "2,016 blocks");
}

static uint64_t size_of(const char *text)
{
    uint64_t bytes = 0;
    assert_true(vrs_parse_size(text, &bytes));
    return bytes;
}

TEST(sizes_are_read_as_people_type_them)
{
    assert_int_equal(size_of("0"), 0);
    assert_int_equal(size_of("4096 b"), 4096);
    assert_int_equal(size_of("24G"), 24ULL << 30);
    assert_int_equal(size_of("24 GiB"), 24ULL << 30);
    assert_int_equal(size_of("24Gi"), 24ULL << 30);
    assert_int_equal(size_of("1.5gb"), 1500000000);
    assert_int_equal(size_of("4.35GB"), 4350000000);
    assert_int_equal(size_of(".5k"), 512);
    assert_int_equal(size_of("0.999K"), 1022);
    assert_int_equal(size_of("15.99999999999999999999E"), UINT64_MAX);
    assert_int_equal(size_of("18446744073709551615"), UINT64_MAX);
}

TEST(what_is_no_size_is_refused)
{
    const char *texts[] = {
        "", "G", ".G", "-1", "1.5", "1,5G", "1GG", "1 iB", "1e3", "16E", "18446744073709551616"};
    uint64_t bytes;
    for (size_t i = 0; i < VRS_COUNT(texts); i++)
        assert_false(vrs_parse_size(texts[i], &bytes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_have_three_digits_and_binary_units),
        cmocka_unit_test(rounding_carries_into_the_next_digit_and_unit),
        cmocka_unit_test(durations),
        cmocka_unit_test(counts_and_plurals),
        cmocka_unit_test(sizes_are_read_as_people_type_them),
        cmocka_unit_test(what_is_no_size_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
