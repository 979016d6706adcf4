#include "base/text.h"
#include "analysis/names.h"
#include "base/scope.h"
#include "unit.h"

static void assert_printed(const char *text, const char *expected)
{
    char printed[256] = "";
    FILE *out = fmemopen(printed, sizeof printed, "w");
    vrs_print(out, "%s", text);
    fclose(out);
    assert_string_equal(printed, expected);
}

TEST(valid_text_passes)
{
    assert_printed("", "");
    assert_printed("100% größe 显存 😀", "100% größe 显存 😀");
}

TEST(control_characters_are_spelled_out)
{
    assert_printed("a\tb\r\n", "a\\x09b\\x0d\\x0a");
    assert_printed("\033[2J\x7f", "\\x1b[2J\\x7f");
    assert_printed("\xc2\x9b", "\\xc2\\x9b");
    assert_printed("\xe2\x80\xa8\xe2\x80\xa6", "\\xe2\\x80\\xa8…");
}

TEST(invalid_utf8_is_spelled_out)
{
    assert_printed("\x80z\xff", "\\x80z\\xff");
    assert_printed("\xc0\xaf", "\\xc0\\xaf");                   /* overlong */
    assert_printed("\xed\xa0\x80", "\\xed\\xa0\\x80");          /* a surrogate */
    assert_printed("\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"); /* beyond Unicode */
    assert_printed("\xe6\x98", "\\xe6\\x98");                   /* cut short */
}

TEST(shell_words_are_quoted_only_if_they_must_be)
{
    const char *cases[][2] = {
        {"a/b-1.vrs", "a/b-1.vrs"}, {"", "''"}, {"a $b", "'a $b'"}, {"it's", "'it'\\''s'"}};
    for (size_t i = 0; i < VRS_COUNT(cases); i++) {
        VRS_AUTO_FREE char *word = vrs_shell_word(cases[i][0]);
        assert_string_equal(word, cases[i][1]);
    }
}

#define LONG "an_argument_whose_name_is_so_long_that_no_line_of_the_report_could_have_room_for_it"

TEST(long_names_lose_their_innermost_brackets_first)
{
    const char *cases[][2] = {
        {"f<int>(char*)", "f<int>(char*)"},
        {"v<a<" LONG ">, int>::grow(long)", "v<a<...>, int>::grow(long)"},
        {"v<" LONG ">::size() const", "v<...>::size() const"},
        {"(anonymous namespace)::f(" LONG ")", "(anonymous namespace)::f(...)"},
        {"s::operator<<(" LONG ")", "s::operator<<(...)"},
        {"p<" LONG ">::operator->()", "p<...>::operator->()"},
        {"bool operator< <" LONG ">(int)", "bool operator< <...>(...)"},
    };
    for (size_t i = 0; i < VRS_COUNT(cases); i++)
        assert_string_equal(vrs_function_phrase(cases[i][0]).text, cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(valid_text_passes),
        cmocka_unit_test(control_characters_are_spelled_out),
        cmocka_unit_test(invalid_utf8_is_spelled_out),
        cmocka_unit_test(shell_words_are_quoted_only_if_they_must_be),
        cmocka_unit_test(long_names_lose_their_innermost_brackets_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
