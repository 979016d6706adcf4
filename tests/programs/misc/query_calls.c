/*
 * query_calls [--follow] INPUT...: asks every call for all nine kinds through the public API, and
 * prints one JSON object a call. An answer is its value or {"error": NAME}. It also checks each
 * answer's size, and the errors that no trace can cause, and exits with 1 if one is wrong.
 *
 * With --follow it prints an empty line after the calls, and for each line on its standard input
 * refreshes and prints them all again. If a ring has folded calls, {"folded": COUNT} comes last.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vramscope/calls.h>

#define CHECK(condition) check(condition, #condition)

static void check(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "not so: %s (%s)\n", what, vrs_last_error());
    exit(1);
}

static void print_string(const char *text)
{
    if (!text) {
        fputs("null", stdout);
        return;
    }
    putchar('"');
    for (; *text; text++)
        printf((uint8_t)*text < ' ' || strchr("\"\\", *text) ? "\\u%04x" : "%c", (uint8_t)*text);
    putchar('"');
}

static bool lies_in(const void *pointer, const void *buffer, size_t bytes)
{
    return (uintptr_t)pointer - (uintptr_t)buffer < bytes;
}

static void print_arguments(const vrs_argument_list *list, size_t bytes)
{
    static const char *const types[] = {"unsigned", "signed", "flags", "address", "string", "enum"};
    putchar('[');
    for (size_t i = 0; i < list->count; i++) {
        const vrs_call_argument *one = list->items[i];
        CHECK(lies_in(one, list, bytes) && lies_in(one->name, list, bytes));
        CHECK(!one->text || lies_in(one->text, list, bytes));
        printf("%s{\"type\": \"%s\", \"value\": %" PRIu64 ", \"name\": ", i ? ", " : "",
               types[one->type], one->value);
        print_string(one->name);
        fputs(", \"text\": ", stdout);
        print_string(one->text);
        putchar('}');
    }
    putchar(']');
}

static void print_answer(vrs_calls *calls, vrs_id call, vrs_query_kind kind)
{
    size_t bytes;
    vrs_status status = vrs_call_query_size(calls, call, kind, &bytes);
    if (status != VRS_OK) {
        char room[64];
        CHECK(status == VRS_ERROR_INFO_MISSING || status == VRS_ERROR_WRONG_DOMAIN);
        CHECK(vrs_call_query(calls, call, kind, sizeof room, room) == status && !bytes);
        printf("{\"error\": \"%s\"}",
               status == VRS_ERROR_INFO_MISSING ? "missing" : "wrong domain");
        return;
    }
    void *buffer = malloc(bytes);
    CHECK(buffer != NULL);
    memset(buffer, '#', bytes);
    CHECK(vrs_call_query(calls, call, kind, bytes - 1, buffer) == VRS_ERROR_BUFFER_TOO_SMALL);
    CHECK(*(char *)buffer == '#');
    CHECK(vrs_call_query(calls, call, kind, bytes, buffer) == VRS_OK);
    if (kind == VRS_QUERY_ARGUMENTS) {
        print_arguments(buffer, bytes);
    } else if (kind == VRS_QUERY_STREAM ||
               (kind >= VRS_QUERY_COPY_SOURCE && kind <= VRS_QUERY_COPY_BYTES)) {
        CHECK(bytes == sizeof(uint64_t));
        printf("%" PRIu64, *(uint64_t *)buffer);
    } else {
        CHECK(strnlen(buffer, bytes) == bytes - 1);
        print_string(buffer);
    }
    free(buffer);
}

static void print_call(vrs_calls *calls, vrs_id call)
{
    static const char *const keys[] = {NULL,    "function", "kernel",   "src",    "dst",
                                       "bytes", "text",     "activity", "stream", "args"};
    vrs_call_info info = {sizeof info};
    const vrs_stack *stack;
    CHECK(vrs_call_get_info(calls, call, &info) == VRS_OK);
    CHECK(vrs_call_stack(calls, call, &stack) == VRS_OK);
    printf("{\"id\": %" PRIu64 ", \"start_ns\": %" PRIu64 ", \"end_ns\": %" PRIu64
           ", \"thread\": %" PRIu64 ", \"result\": %" PRId64 ", \"flags\": %" PRIu64
           ", \"depth\": %zu, \"result_name\": ",
           call, info.start_ns, info.end_ns, info.thread, info.result, info.flags, stack->depth);
    print_string(info.result_name);
    for (vrs_query_kind kind = VRS_QUERY_FUNCTION_NAME; kind <= VRS_QUERY_ARGUMENTS; kind++) {
        printf(", \"%s\": ", keys[kind]);
        print_answer(calls, call, kind);
    }
    puts("}");
}

static void print_calls(vrs_calls *calls)
{
    uint64_t count = vrs_calls_count(calls);
    for (vrs_id call = 1; call <= count; call++)
        print_call(calls, call);
    if (vrs_calls_folded_count(calls))
        printf("{\"folded\": %" PRIu64 "}\n", vrs_calls_folded_count(calls));

    size_t bytes;
    char room[64];
    for (vrs_query_kind kind = VRS_QUERY_FUNCTION_NAME; kind <= VRS_QUERY_ARGUMENTS; kind++) {
        CHECK(vrs_call_query_size(NULL, 1, kind, &bytes) == VRS_ERROR_NOT_INITIALIZED);
        CHECK(vrs_call_query(NULL, 1, kind, sizeof room, room) == VRS_ERROR_NOT_INITIALIZED);
        CHECK(vrs_call_query_size(calls, 0, kind, &bytes) == VRS_ERROR_NO_SUCH_CALL);
        CHECK(vrs_call_query(calls, count + 1, kind, sizeof room, room) == VRS_ERROR_NO_SUCH_CALL);
    }
    CHECK(!count ||
          vrs_call_query_size(calls, 1, VRS_QUERY_TEXT, NULL) == VRS_ERROR_INVALID_ARGUMENT);
}

int main(int argc, char **argv)
{
    int follows = argc > 1 && strcmp(argv[1], "--follow") == 0;
    vrs_traces *traces;
    CHECK(vrs_traces_open((const char *const *)argv + 1 + follows, (size_t)(argc - 1 - follows),
                          &traces) == VRS_OK);
    for (;;) {
        vrs_trace *trace;
        vrs_calls *calls;
        CHECK(vrs_traces_next(traces, &trace) == VRS_OK);
        if (!trace)
            break;
        CHECK(vrs_calls_open(trace, &calls) == VRS_OK);
        print_calls(calls);
        while (follows && puts("") >= 0 && fflush(stdout) == 0 && getchar() != EOF) {
            CHECK(vrs_calls_refresh(calls) == VRS_OK);
            print_calls(calls);
        }
        vrs_calls_close(calls);
        vrs_trace_close(trace);
    }
    vrs_traces_close(traces);
    return 0;
}
