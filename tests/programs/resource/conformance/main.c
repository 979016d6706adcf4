/*
 * conformance_RUNTIME KIND [DEVICE [STACK [CHECK]]]
 *
 * STACK may be any list of layers, and CHECK a pattern. The status is 77 if the machine lacks KIND.
 */
#include "suite.h"

#include <fnmatch.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vramscope/adaptors.h>
#include <vramscope/log.h>

enum {
    MAX_TESTS = 512,
    UNSUPPORTED = 77,
};

static struct subject subjects[MAX_TESTS];
static struct CMUnitTest tests[MAX_TESTS];
static char names[MAX_TESTS][160];
static size_t test_count;
static atomic_int complaints;

void must(int result, const char *call)
{
    if (result == 0)
        return;
    (void)fprintf(stderr, "%s gave %d. The last error: %s\n", call, result, vrs_last_error());
    abort();
}

static void complain(void *context, vrs_log_level level, const char *message)
{
    (void)context, (void)level;
    (void)fprintf(stderr, "logged: %s\n", message);
    complaints++;
}

static int set_up(void **state)
{
    struct subject *it = *state;
    complaints = 0;
    assert_ok(rig_create(it->bottom->kind, it->device, &it->base));
    build_stack(it);
    for (size_t i = 0; i < COUNT(it->streams); i++)
        it->streams[i] = rig_new_stream();
    return 0;
}

/* The streams go first, as they may in a program. */
static int tear_down(void **state)
{
    const struct subject *it = *state;
    for (size_t i = 0; i < COUNT(it->streams); i++)
        rig_destroy_stream(it->streams[i]);
    vrs_resource_release(it->resource);
    assert_int_equal(it->witness ? vrs_limiting_used_bytes(it->witness) : 0, 0);
    vrs_resource_release(it->witness);
    vrs_resource_release(it->base);
    assert_int_equal(complaints, 0);
    return 0;
}

static void add_tests(struct subject subject, const struct check *check, const char *pattern)
{
    for (; check->name; check++) {
        if (fnmatch(pattern, check->name, 0) != 0)
            continue;
        size_t i = test_count++;
        MUST(i >= MAX_TESTS);
        subjects[i] = subject;
        (void)snprintf(names[i], sizeof names[i], "%s: %s", subject.stack, check->name);
        tests[i] = (struct CMUnitTest){names[i], check->run, set_up, tear_down, &subjects[i]};
    }
}

int main(int argc, char **argv)
{
    struct subject subject = {rig.bottoms, argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0};
    while (subject.bottom->name && (argc < 2 || strcmp(subject.bottom->name, argv[1]) != 0))
        subject.bottom++;
    if (!subject.bottom->name) {
        (void)fprintf(stderr, "usage: %s KIND [DEVICE [STACK [CHECK]]]\n", argv[0]);
        return 2;
    }
    vrs_resource *first;
    vrs_status status = rig_create(subject.bottom->kind, subject.device, &first);
    if (status != VRS_OK) {
        (void)fprintf(stderr, "%s\n", vrs_last_error());
        return status == VRS_ERROR_UNSUPPORTED ? UNSUPPORTED : 1;
    }
    subject.results = rig_open(subject.device);
    vrs_resource_release(first);
    vrs_set_log_callback(VRS_LOG_INFO, complain, NULL);

    const char *const chosen[] = {argc > 3 ? argv[3] : NULL, NULL};
    const char *pattern = argc > 4 ? argv[4] : "*";
    for (const char *const *stack = *chosen ? chosen : stacks; *stack; stack++) {
        subject.stack = *stack;
        add_tests(subject, checks, pattern);
        if (rig.per_thread_stream && strcmp(*stack, "bare") == 0)
            add_tests(subject, gpu_checks, pattern);
    }
    return !test_count || _cmocka_run_group_tests(argv[1], tests, test_count, NULL, NULL) != 0;
}
