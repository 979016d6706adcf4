#include "residency/model/admission.h"

#include "base/error.h"
#include "base/sized.h"
#include "input/json_text.h"
#include "residency/model/model.h"

enum {
    MAX_JSON_BYTES = 64 << 20
};

static const struct {
    const char *key;
    size_t offset;
} figures[] = {
    {"required_tokens", offsetof(vrs_admission, required_tokens)},
    {"limit_tokens", offsetof(vrs_admission, limit_tokens)},
    {"required_bytes", offsetof(vrs_admission, required_bytes)},
    {"limit_bytes", offsetof(vrs_admission, limit_bytes)},
};

static uint64_t figure_at(const vrs_admission *admission, size_t index)
{
    return vrs_load64((const char *)admission + figures[index].offset);
}

const char *vrs_admission_kind_name(vrs_admission_kind kind)
{
    static const char *const names[] = {"admitted",
                                        "estimation_unsupported",
                                        "prompt_exceeds_context",
                                        "output_headroom_exceeds_context",
                                        "memory_budget_exceeded",
                                        "available_memory_unavailable",
                                        "insufficient_available_memory"};
    return (size_t)kind < VRS_COUNT(names) ? names[kind] : NULL;
}

static bool is_amount(const vrs_observed *figure)
{
    return figure->status == VRS_AVAILABLE && !figure->is_fraction && figure->value >= 0;
}

static vrs_admission check_context(const vrs_admission_request *request, uint64_t limit_tokens)
{
    uint64_t tokens = vrs_saturating_add(request->prompt_tokens, request->output_tokens);
    if (limit_tokens && request->prompt_tokens > limit_tokens)
        return (vrs_admission){0, VRS_REJECTED_PROMPT_EXCEEDS_CONTEXT, request->prompt_tokens,
                               limit_tokens};
    if (limit_tokens && tokens > limit_tokens)
        return (vrs_admission){0, VRS_REJECTED_OUTPUT_HEADROOM_EXCEEDS_CONTEXT, tokens,
                               limit_tokens};
    return (vrs_admission){0};
}

static vrs_admission check_memory(const vrs_admission_request *request, uint64_t bytes)
{
    const vrs_observed *available = request->available_bytes;
    if (request->budget_bytes && bytes > *request->budget_bytes)
        return (vrs_admission){.kind = VRS_REJECTED_MEMORY_BUDGET_EXCEEDED,
                               .required_bytes = bytes,
                               .limit_bytes = *request->budget_bytes};
    if (available && !is_amount(available))
        return (vrs_admission){.kind = VRS_REJECTED_AVAILABLE_MEMORY_UNAVAILABLE,
                               .required_bytes = bytes};
    if (available && bytes > (uint64_t)available->value)
        return (vrs_admission){.kind = VRS_REJECTED_INSUFFICIENT_AVAILABLE_MEMORY,
                               .required_bytes = bytes,
                               .limit_bytes = (uint64_t)available->value};
    return (vrs_admission){0};
}

static vrs_status decide(const vrs_model *model, const vrs_admission_request *request,
                         vrs_admission *out)
{
    vrs_state_options options = {sizeof options};
    if (request->state)
        vrs_copy_sized(&options, sizeof options, request->state);
    vrs_admission by_context = check_context(request, model->info.max_context_tokens);
    /* A context that is refused may be too large to measure. */
    options.context_tokens =
        by_context.kind ? 0 : vrs_saturating_add(request->prompt_tokens, request->output_tokens);
    vrs_state state = {sizeof state};
    vrs_status status = vrs_model_get_state(model, &options, &state);
    const vrs_observed *weights = request->weight_bytes ?: &model->weight_bytes;
    if (status != VRS_OK || !is_amount(&state.total_bytes) || !is_amount(weights)) {
        *out = (vrs_admission){.kind = VRS_REJECTED_ESTIMATION_UNSUPPORTED};
        return status;
    }
    uint64_t ranks = request->weight_bytes ? 1 : options.tensor_parallel ?: 1;
    uint64_t bytes =
        vrs_divide_up((uint64_t)weights->value, ranks) + (uint64_t)state.total_bytes.value;
    *out = by_context.kind
               ? by_context
               : check_memory(request, vrs_saturating_add(bytes, request->margin_bytes));
    return VRS_OK;
}

static vrs_status lacks_argument(const char *function)
{
    return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                    "%s was given NULL, or a struct whose struct_size is not set", function);
}

/* JSON's readers are held to signed 64 bits, so a figure that is larger is no more than that. */
static vrs_status hand_out(const char *function, vrs_admission admission, vrs_admission *out)
{
    admission.struct_size = sizeof admission;
    admission.required_tokens = vrs_min(admission.required_tokens, INT64_MAX);
    admission.limit_tokens = vrs_min(admission.limit_tokens, INT64_MAX);
    admission.required_bytes = vrs_min(admission.required_bytes, INT64_MAX);
    admission.limit_bytes = vrs_min(admission.limit_bytes, INT64_MAX);
    return vrs_give_sized(function, &admission, out);
}

vrs_status vrs_model_admit(const vrs_model *model, const vrs_admission_request *request,
                           vrs_admission *out)
{
    if (!model || !vrs_is_sized(request) || !vrs_is_sized(out))
        return lacks_argument(__func__);
    vrs_admission_request ours = {0};
    vrs_copy_sized(&ours, sizeof ours, request);
    if (ours.state && !vrs_is_sized(ours.state))
        return lacks_argument(__func__);
    vrs_admission admission;
    vrs_status status = decide(model, &ours, &admission);
    return hand_out(__func__, admission, out) ?: status;
}

static vrs_admission widened(const vrs_admission *theirs)
{
    vrs_admission ours = {0};
    vrs_copy_sized(&ours, sizeof ours, theirs);
    return ours;
}

bool vrs_admission_equal(const vrs_admission *a, const vrs_admission *b)
{
    if (!a || !b)
        return a == b;
    vrs_admission first = widened(a), second = widened(b);
    for (size_t i = 0; i < VRS_COUNT(figures); i++)
        if (figure_at(&first, i) != figure_at(&second, i))
            return false;
    return first.kind == second.kind;
}

void vrs_json_admission(struct vrs_json *json, const char *key, const vrs_admission *admission)
{
    vrs_json_object(json, key);
    vrs_json_text(json, "status", admission->kind ? "rejected" : "admitted");
    if (admission->kind)
        vrs_json_text(json, "kind", vrs_admission_kind_name(admission->kind));
    for (size_t i = 0; i < VRS_COUNT(figures); i++)
        if (figure_at(admission, i))
            vrs_json_count(json, figures[i].key, figure_at(admission, i));
    vrs_json_object_end(json);
}

static void write_admission(struct vrs_json *json, const void *admission)
{
    vrs_json_admission(json, NULL, admission);
}

vrs_status vrs_admission_to_json(const vrs_admission *admission, char **out)
{
    if (!vrs_is_sized(admission) || !out)
        return lacks_argument(__func__);
    vrs_admission ours = widened(admission);
    if (!vrs_admission_kind_name(ours.kind))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%d is no kind of admission", (int)ours.kind);
    return vrs_json_to_text(write_admission, &ours, out);
}

struct reading {
    vrs_admission admission;
    bool is_admitted, is_rejected;
};

static vrs_status scan_kind(struct vrs_scanner *scanner, vrs_admission_kind *out)
{
    const char *text = vrs_scan_string(scanner);
    for (*out = VRS_ADMITTED + 1; vrs_admission_kind_name(*out); ++*out)
        if (vrs_same_text(text, vrs_admission_kind_name(*out)))
            return VRS_OK;
    return vrs_scan_complain(scanner, "kind", "is no kind of rejection that this version knows");
}

static vrs_status scan_figure(struct vrs_scanner *scanner, struct vrs_token key, vrs_admission *out)
{
    size_t index = 0;
    while (index < VRS_COUNT(figures) && !vrs_token_is(scanner, key, figures[index].key))
        index++;
    struct vrs_token value = vrs_scan_value(scanner);
    int64_t number;
    if (index == VRS_COUNT(figures))
        return VRS_OK;
    if (!vrs_token_number(scanner, value, 0, &number) || number < 0)
        return vrs_scan_complain(scanner, figures[index].key, "must be a number, and not negative");
    memcpy((char *)out + figures[index].offset, &number, sizeof number);
    return VRS_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes one level down at most */
static vrs_status scan_admission(struct vrs_scanner *scanner, struct reading *reading)
{
    if (!vrs_scan_enter(scanner, '{'))
        return vrs_scan_complain(scanner, "admission", "must be an object");
    vrs_status status = VRS_OK;
    for (struct vrs_token key; status == VRS_OK && vrs_scan_member(scanner, &key);) {
        if (scanner->depth == 1 && vrs_token_is(scanner, key, "admission")) {
            status = scan_admission(scanner, reading);
        } else if (vrs_token_is(scanner, key, "kind")) {
            status = scan_kind(scanner, &reading->admission.kind);
        } else if (vrs_token_is(scanner, key, "status")) {
            const char *text = vrs_scan_string(scanner);
            reading->is_admitted = vrs_same_text(text, "admitted");
            reading->is_rejected = vrs_same_text(text, "rejected");
        } else {
            status = scan_figure(scanner, key, &reading->admission);
        }
    }
    return status;
}

vrs_status vrs_admission_from_json(const char *json, size_t json_bytes, vrs_admission *out)
{
    if (!json || !vrs_is_sized(out))
        return lacks_argument(__func__);
    VRS_SCOPED(vrs_json_input_deinit) struct vrs_json_input input;
    struct reading reading = {0};
    vrs_status status = vrs_json_input_init(&input, "the admission", json, json_bytes, MAX_JSON_BYTES)
                            ?: scan_admission(&input.scanner, &reading)
                            ?: vrs_json_input_end(&input);
    if (status != VRS_OK)
        return status;
    if (!(reading.admission.kind ? reading.is_rejected : reading.is_admitted))
        return vrs_scan_complain(&input.scanner, "status",
                                 "must be admitted, or else rejected with a kind");
    return hand_out(__func__, reading.admission, out);
}
