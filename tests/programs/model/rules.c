/* Models that a caller describes, and admission, case by case. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <vramscope/model.h>

#include <cmocka.h>

#define assert_ok(call) assert_int_equal(call, VRS_OK)
#define FIGURE(bytes) (&(vrs_observed){VRS_AVAILABLE, VRS_EXACT, bytes, "the test"})

/* 128 bytes a token, for up to 100 tokens. */
static const vrs_layer full = {sizeof full, VRS_LAYER_FULL, 2, 16, 16};
static vrs_model *model;

static int set_up(void **state __attribute__((unused)))
{
    return vrs_model_create(&full, 1, 100, &model);
}

static int tear_down(void **state __attribute__((unused)))
{
    vrs_model_destroy(model);
    return 0;
}

static int64_t bytes_of(vrs_layer layer, vrs_state_options options)
{
    vrs_model *own;
    vrs_state state = {sizeof state};
    layer.struct_size = sizeof layer;
    options.struct_size = sizeof options;
    assert_ok(vrs_model_create(&layer, 1, 0, &own));
    assert_ok(vrs_model_get_state(own, &options, &state));
    vrs_model_destroy(own);
    return state.total_bytes.status == VRS_AVAILABLE ? state.total_bytes.value : -1;
}

static void each_kind_has_its_rule(void **state __attribute__((unused)))
{
    vrs_state_options ten = {.context_tokens = 10, .batch = 3}, ranks = ten, plain = ten;
    vrs_layer sliding = {0, VRS_LAYER_SLIDING, 2, 16, 16, .window_tokens = 4};
    vrs_layer latent = {0, VRS_LAYER_LATENT, .latent_size = 20};
    vrs_layer mamba = {0, VRS_LAYER_RECURRENT, .convolution_values = 8, .recurrent_values = 32};
    ranks.tensor_parallel = 4;
    plain.keeps_full_context = plain.expands_latent = true;
    assert_int_equal(bytes_of(full, ten), 30 * 128);
    assert_int_equal(bytes_of(full, ranks), 30 * 64);
    assert_int_equal(bytes_of(sliding, ten), 12 * 128);
    assert_int_equal(bytes_of(sliding, plain), 30 * 128);
    assert_int_equal(bytes_of(latent, ranks), 30 * 40);
    assert_int_equal(bytes_of(latent, plain), -1);
    assert_int_equal(bytes_of(mamba, ten), 3 * 160);
    assert_int_equal(bytes_of(mamba, ranks), 3 * 40);
    assert_int_equal(bytes_of((vrs_layer){0, VRS_LAYER_SHARED, 2, 16, 16}, plain), 0);
}

static void a_layer_says_what_it_lacks(void **state __attribute__((unused)))
{
    vrs_model *own;
    vrs_layer layers[] = {full, {sizeof full, VRS_LAYER_SLIDING, 2, 16, 16}};
    assert_int_equal(vrs_model_create(layers, 2, 0, &own), VRS_ERROR_INVALID_ARGUMENT);
    assert_string_equal(vrs_last_error(), "layer 1 needs window_tokens");
    layers[0].struct_size = 0;
    assert_int_equal(vrs_model_create(layers, 2, 0, &own), VRS_ERROR_INVALID_ARGUMENT);
    assert_non_null(strstr(vrs_last_error(), "struct_size"));
}

static void structs_may_be_of_another_version(void **state __attribute__((unused)))
{
    struct {
        vrs_layer layer;
        uint64_t later;
    } layers[] = {{full, 7}, {full, 7}};
    layers[0].layer.struct_size = layers[1].layer.struct_size = sizeof *layers;
    vrs_model *own;
    assert_ok(vrs_model_create(&layers->layer, 2, 0, &own));
    vrs_state_options options = {offsetof(vrs_state_options, batch), 10, .batch = 99};
    vrs_state older = {offsetof(vrs_state, recurrent_bytes), .total_bytes.value = 5};
    assert_ok(vrs_model_get_state(own, &options, &older));
    assert_int_equal(older.kv_cache_bytes.value, 2 * 10 * 128);
    assert_int_equal(older.total_bytes.value, 5);
    vrs_model_destroy(own);
}

/* Also takes the answer through JSON and back. */
static void expect(vrs_admission_request request, const char *expected)
{
    vrs_admission admission = {sizeof admission}, again = {sizeof again};
    char *json;
    request.struct_size = sizeof request;
    assert_ok(vrs_model_admit(model, &request, &admission));
    assert_ok(vrs_admission_to_json(&admission, &json));
    assert_ok(vrs_admission_from_json(json, strlen(json), &again));
    assert_true(vrs_admission_equal(&admission, &again));
    again.limit_bytes++;
    assert_false(vrs_admission_equal(&admission, &again));
    for (char *quote; (quote = strchr(json, '"'));)
        *quote = '\'';
    assert_string_equal(json, expected);
    free(json);
}

#define REJECTED "{'status':'rejected','kind':"

/* Every check fails at first, and each is then mended by the least that will do. */
static void the_first_failing_check_wins(void **state __attribute__((unused)))
{
    uint64_t budget = 13809;
    vrs_admission_request request = {.prompt_tokens = 101,
                                     .output_tokens = 1,
                                     .budget_bytes = &budget,
                                     .available_bytes = &(vrs_observed){VRS_UNAVAILABLE},
                                     .margin_bytes = 10};
    expect(request, REJECTED "'estimation_unsupported'}");
    request.weight_bytes = FIGURE(1000);
    expect(request, REJECTED "'prompt_exceeds_context','required_tokens':101,'limit_tokens':100}");
    request.prompt_tokens--;
    expect(request,
           REJECTED "'output_headroom_exceeds_context','required_tokens':101,'limit_tokens':100}");
    request.prompt_tokens--;
    expect(request,
           REJECTED "'memory_budget_exceeded','required_bytes':13810,'limit_bytes':13809}");
    budget++;
    expect(request, REJECTED "'available_memory_unavailable','required_bytes':13810}");
    request.available_bytes = FIGURE(13809);
    expect(request,
           REJECTED "'insufficient_available_memory','required_bytes':13810,'limit_bytes':13809}");
    request.available_bytes = FIGURE(13810);
    expect(request, "{'status':'admitted'}");
}

static void huge_requests_do_not_wrap(void **state __attribute__((unused)))
{
    expect((vrs_admission_request){0, 2, UINT64_MAX, .weight_bytes = FIGURE(0)},
           REJECTED "'output_headroom_exceeds_context','required_tokens':9223372036854775807,"
                    "'limit_tokens':100}");
    vrs_state_options options = {sizeof options, 1, UINT64_C(1) << 57};
    vrs_state result = {sizeof result};
    assert_int_equal(vrs_model_get_state(model, &options, &result), VRS_ERROR_INVALID_ARGUMENT);
}

static void json_that_is_no_admission_is_refused(void **state __attribute__((unused)))
{
    static const char *const wrong[] = {
        "",
        "{}",
        "[]",
        "{\"status\": \"rejected\"}",
        "{\"status\": \"rejected\", \"kind\": \"admitted\"}",
        "{\"status\": \"admitted\", \"kind\": \"memory_budget_exceeded\"}",
        "{\"status\": \"admitted\", \"limit_bytes\": -1}",
        "{\"status\": \"admitted\"} 1",
        "{\"status\": \"admitted\"",
    };
    vrs_admission admission = {sizeof admission};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        assert_int_equal(vrs_admission_from_json(wrong[i], strlen(wrong[i]), &admission),
                         VRS_ERROR_FORMAT);
    const char *fit = "{\"a\": {\"status\": 1}, \"admission\": {\"kind\": "
                      "\"prompt_exceeds_context\", \"later\": [], \"status\": \"rejected\"}}";
    assert_ok(vrs_admission_from_json(fit, strlen(fit), &admission));
    assert_int_equal(admission.kind, VRS_REJECTED_PROMPT_EXCEEDS_CONTEXT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_has_its_rule),
        cmocka_unit_test(a_layer_says_what_it_lacks),
        cmocka_unit_test(structs_may_be_of_another_version),
        cmocka_unit_test(the_first_failing_check_wins),
        cmocka_unit_test(huge_requests_do_not_wrap),
        cmocka_unit_test(json_that_is_no_admission_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
