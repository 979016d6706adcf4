/* A call as a line of text. */
#include "base/text.h"

#include "calls/call.h"

#include <inttypes.h>

static void put_bytes(struct vrs_explainer *explainer, const char *bytes, size_t size)
{
    size_t at = explainer->text.count;
    if (!vrs_array_extend(&explainer->text, at + size))
        explainer->arena.exhausted = true;
    else if (size)
        memcpy(explainer->text.items + at, bytes, size);
}

static void put(struct vrs_explainer *explainer, const char *text)
{
    put_bytes(explainer, text, strlen(text));
}

/* With the escapes of a C string, so that the line is safe to print and can be taken apart. */
static void put_escaped(struct vrs_explainer *explainer, const char *text)
{
    const char *plain = text;
    while (*text) {
        size_t length = vrs_printable_length(text);
        if (length && *text != '"' && *text != '\\') {
            text += length;
            continue;
        }
        char escape[8];
        snprintf(escape, sizeof escape, length ? "\\%c" : "\\x%02x", (uint8_t)*text);
        put_bytes(explainer, plain, (size_t)(text - plain));
        put(explainer, escape);
        plain = ++text;
    }
    put(explainer, plain);
}

static void put_value(struct vrs_explainer *explainer, const vrs_call_argument *argument)
{
    char digits[24] = "?";
    if (argument->text) {
        /* Other tools print a struct in braces. */
        bool is_quoted = argument->type == VRS_ARGUMENT_STRING && *argument->text != '{';
        put(explainer, is_quoted ? "\"" : "");
        put_escaped(explainer, argument->text);
        put(explainer, is_quoted ? "\"" : "");
        return;
    }
    if (argument->type == VRS_ARGUMENT_FLAGS || argument->type == VRS_ARGUMENT_ADDRESS)
        snprintf(digits, sizeof digits, "%#" PRIx64, argument->value);
    else if (argument->type == VRS_ARGUMENT_UNSIGNED)
        snprintf(digits, sizeof digits, "%" PRIu64, argument->value);
    else if (argument->type != VRS_ARGUMENT_STRING)
        snprintf(digits, sizeof digits, "%" PRId64, (int64_t)argument->value);
    put(explainer, digits);
}

/* What the device's work tells of a call whose arguments the trace leaves out. */
static void infer_arguments(struct vrs_explainer *explainer, const struct vrs_call *call,
                            struct vrs_arguments *out)
{
    static const struct {
        const char *name;
        vrs_query_kind kind;
        vrs_argument_type type;
    } facts[] = {
        {"kernel", VRS_QUERY_KERNEL_NAME, VRS_ARGUMENT_STRING},
        {"dst", VRS_QUERY_COPY_DESTINATION, VRS_ARGUMENT_ADDRESS},
        {"src", VRS_QUERY_COPY_SOURCE, VRS_ARGUMENT_ADDRESS},
        {"bytes", VRS_QUERY_COPY_BYTES, VRS_ARGUMENT_UNSIGNED},
        {"stream", VRS_QUERY_STREAM, VRS_ARGUMENT_ADDRESS},
    };
    for (size_t i = 0; i < VRS_COUNT(facts); i++) {
        struct vrs_answer answer = vrs_explain(explainer, call, facts[i].kind);
        if (answer.status == VRS_OK)
            out->items[out->count++] =
                (vrs_call_argument){facts[i].name, facts[i].type, answer.number, answer.text};
    }
}

static void infer_kernel(struct vrs_explainer *explainer, const struct vrs_call *call,
                         struct vrs_arguments *out)
{
    const char *kernel = vrs_explain(explainer, call, VRS_QUERY_KERNEL_NAME).text;
    if (kernel && strcmp(kernel, vrs_explain(explainer, call, VRS_QUERY_FUNCTION_NAME).text) != 0)
        out->items[out->count++] =
            (vrs_call_argument){"kernel", VRS_ARGUMENT_STRING, .text = kernel};
}

const char *vrs_explain_text(struct vrs_explainer *explainer, const struct vrs_call *call)
{
    const struct vrs_signature *signature = vrs_explain_function(explainer, call->event.function);
    struct vrs_arguments arguments;
    vrs_explain_arguments(explainer, call, &arguments);
    if (!signature->lists_arguments)
        infer_arguments(explainer, call, &arguments);
    else if (!vrs_signature_find(signature, VRS_ROLE_KERNEL))
        infer_kernel(explainer, call, &arguments);

    explainer->text.count = 0;
    put_escaped(explainer, signature->name);
    put(explainer, "(");
    for (size_t i = 0; i < arguments.count; i++) {
        put(explainer, i ? ", " : "");
        put_escaped(explainer, arguments.items[i].name);
        put(explainer, "=");
        put_value(explainer, &arguments.items[i]);
    }
    put(explainer, signature->lists_arguments ? ")" : arguments.count ? ", ...)" : "...)");
    put_bytes(explainer, "", 1);
    return explainer->arena.exhausted ? "" : explainer->text.items;
}
