/* Walks a graph, its functions and the branches that it takes, and gives every tensor a shape. */
#include "plan/onnx/inference.h"

#include <inttypes.h>

enum {
    MAX_SHAPE_ELEMENTS = 2 * ONNX_MAX_RANK, /* as many as Pad takes */
    MAX_LISTED_INPUTS = 4,
};

struct scope {
    struct onnx_inference *inference;
    const struct onnx_graph *graph;
    const struct scope *outer; /* of a branch; a function sees nothing outside it */
    const char *prefix;        /* makes a function's names its call's own */
    int64_t opset;
    int depth;
    const struct onnx_call *caller;
    const struct onnx_function *function;
    struct vrs_map values, declared;
};

/* What a function's input is bound to when its caller leaves it out. */
static const struct onnx_value left_out;

static void infer_nodes(struct scope *scope);

static void scope_deinit(struct scope *scope)
{
    vrs_map_deinit(&scope->values);
    vrs_map_deinit(&scope->declared);
}

static struct onnx_file *file_of(const struct scope *scope)
{
    return &scope->inference->file;
}

/* NULL for what is left out, and after a failure. */
static struct onnx_value *look_up(const struct scope *scope, const char *name, const char *reader)
{
    if (!*name)
        return NULL;
    for (const struct scope *in = scope; in; in = in->outer) {
        struct onnx_value *value = onnx_get(&in->values, name);
        if (value == &left_out)
            return NULL;
        if (value) {
            value->is_read = true;
            return value;
        }
    }
    onnx_fail(
        file_of(scope), VRS_ERROR_FORMAT,
        "%s needs '%s', which is no input, initialiser or node's output. Export the model again",
        reader, name);
    return NULL;
}

static void define(struct scope *scope, struct onnx_value *value)
{
    struct onnx_file *file = file_of(scope);
    onnx_put(file, &scope->values, value->name, value);
    if (*scope->prefix)
        value->name = onnx_format(file, "%s/%s", scope->prefix, value->name);
    if (value->type == ONNX_STRING)
        onnx_fail(file, VRS_ERROR_UNSUPPORTED,
                  "'%s' holds strings, whose size no shape gives. Cut that part off with "
                  "onnx.utils.extract_model",
                  value->name);
    else if (!onnx_type_of(value->type))
        onnx_fail(file, VRS_ERROR_UNSUPPORTED,
                  "'%s' has the element type %" PRId64 ", which this version does not know",
                  value->name, value->type);
    else if (onnx_elements(&value->shape) < 0)
        onnx_fail(file, VRS_ERROR_INVALID_ARGUMENT,
                  "'%s' would be %s, which is negative or over the limit of 2^56 elements",
                  value->name, onnx_shape_text(&value->shape).text);
    onnx_push(file, &scope->inference->values, value);
}

static void define_initialisers(struct scope *scope)
{
    struct onnx_file *file = file_of(scope);
    vrs_array_each(stored, &scope->graph->initialisers) {
        struct onnx_value *value = onnx_alloc(file, 1, sizeof *value);
        if (!value)
            return;
        struct onnx_call reading = {file};
        *value =
            (struct onnx_value){stored->name, stored->type, onnx_shape_from(&reading, stored->dims),
                                VRS_ONNX_PARAMETER, .stored = stored};
        if (reading.trouble)
            onnx_fail(file, VRS_ERROR_FORMAT,
                      "the initialiser '%s' has a negative or huge extent, or more than the limit "
                      "of %d axes",
                      stored->name, ONNX_MAX_RANK);
        define(scope, value);
    }
}

static void define_inputs(struct scope *scope)
{
    struct onnx_file *file = file_of(scope);
    vrs_array_each(input, &scope->graph->inputs) {
        if (onnx_get(&scope->values, input->name))
            continue; /* older files list their initialisers as inputs too */
        if (!input->type)
            onnx_fail(file, VRS_ERROR_UNSUPPORTED,
                      "the input '%s' is not a tensor. Export the model with tensors in place of "
                      "sequences, maps and optionals",
                      input->name);
        if (!input->has_shape)
            onnx_fail(file, VRS_ERROR_UNSUPPORTED,
                      "the input '%s' has no shape, nor even a rank. Give it one in graph.input",
                      input->name);
        struct onnx_value *value = onnx_alloc(file, 1, sizeof *value);
        if (!value)
            return;
        *value = (struct onnx_value){input->name, .role = VRS_ONNX_INPUT};
        onnx_apply_declared(scope->inference, input, value);
        define(scope, value);
    }
}

static const struct onnx_attribute *referred_to(const struct scope *scope, const char *name)
{
    if (!scope->caller)
        return NULL;
    struct onnx_call defaults = {.attributes = scope->function->defaults};
    return onnx_attribute(scope->caller, name) ?: onnx_attribute(&defaults, name);
}

static onnx_attributes resolve_attributes(const struct scope *scope, const struct onnx_node *node)
{
    if (!scope->caller)
        return node->attributes;
    onnx_attributes resolved = {
        onnx_alloc(file_of(scope), node->attributes.count, sizeof *resolved.items)};
    vrs_array_each(attribute, &node->attributes) {
        const struct onnx_attribute *source =
            *attribute->reference ? referred_to(scope, attribute->reference) : attribute;
        if (source && resolved.items) {
            resolved.items[resolved.count] = *source;
            resolved.items[resolved.count++].name = attribute->name;
        }
    }
    return resolved;
}

/* With room for its inputs and outputs. NULL after a failure. */
static struct onnx_call *create_call(const struct scope *scope, const struct onnx_node *node,
                                     size_t input_count, size_t output_count)
{
    struct onnx_file *file = file_of(scope);
    struct onnx_call *call = onnx_alloc(file, 1, sizeof *call);
    struct onnx_value **inputs = onnx_alloc(file, input_count, sizeof *inputs);
    struct onnx_value *outputs = onnx_alloc(file, output_count, sizeof *outputs);
    if (file->status != VRS_OK)
        return NULL;
    *call = (struct onnx_call){file, node, .opset = scope->opset, .inputs = {inputs, input_count},
                               .outputs = {outputs, output_count}};
    return call;
}

static int64_t type_by_letter(struct onnx_call *call, char letter)
{
    static const int64_t fixed[] = {['b'] = ONNX_BOOL,
                                    ['f'] = ONNX_FLOAT,
                                    ['i'] = ONNX_INT32,
                                    ['l'] = ONNX_INT64,
                                    ['u'] = ONNX_UINT8};
    return letter <= '9' ? onnx_input(call, (size_t)(letter - '0'))->type : fixed[(int)letter];
}

static void apply_rule(struct onnx_call *call)
{
    const struct onnx_operator *known = call->known;
    const char *letters = known->types ?: "0";
    for (size_t i = 0; i < call->outputs.count; i++) {
        call->outputs.items[i].type =
            type_by_letter(call, letters[vrs_min(i, strlen(letters) - 1)]);
        call->outputs.items[i].shape.rank = -1;
    }
    if (known->type_attribute && onnx_int(call, known->type_attribute, 0))
        onnx_set_type(call, 0, onnx_int(call, known->type_attribute, 0));
    call->layout = known->layout;
    known->rule(call);
    vrs_array_each(output, &call->outputs)
        if (output->shape.rank < 0 && *output->name)
            onnx_give_up(call, ONNX_UNKNOWN, "a form of the operator for which there is no rule");
}

static const char *describe(const struct scope *scope, const struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    const char *op =
        onnx_format(call->file, "%s%s%s", node->domain, *node->domain ? "." : "", node->op);
    if (*node->name)
        return onnx_format(call->file, "the %s node '%s%s%s'", op, scope->prefix,
                           *scope->prefix ? "/" : "", node->name);
    return onnx_format(call->file, "the %s node at byte %" PRIu64, op, node->offset);
}

static void refuse_invalid(const struct scope *scope, const struct onnx_call *call)
{
    const char *shapes = "";
    for (size_t i = 0; i < vrs_min(call->inputs.count, MAX_LISTED_INPUTS); i++)
        if (call->inputs.items[i])
            shapes = onnx_format(call->file, "%s%s%s", shapes, *shapes ? ", " : " on ",
                                 onnx_shape_text(&call->inputs.items[i]->shape).text);
    onnx_fail(call->file, VRS_ERROR_INVALID_ARGUMENT, "%s cannot run%s: %s. %s",
              describe(scope, call), shapes, call->why,
              scope->inference->dim_count ? "Check the values of --dim"
                                          : "Check the model with onnx.checker");
}

static const struct onnx_declared *declared_as(struct scope *scope, const char *name)
{
    if (!scope->declared.count) {
        vrs_array_each(declared, &scope->graph->others)
            onnx_put(file_of(scope), &scope->declared, declared->name, declared);
        vrs_array_each(declared, &scope->graph->outputs)
            if (declared->has_shape)
                onnx_put(file_of(scope), &scope->declared, declared->name, declared);
    }
    const struct onnx_declared *declared = onnx_get(&scope->declared, name);
    return declared && declared->type && declared->has_shape ? declared : NULL;
}

static void take_declared(struct scope *scope, struct onnx_call *call, struct onnx_value *output)
{
    const struct onnx_declared *declared = declared_as(scope, output->name);
    const char *flags = declared ? onnx_apply_declared(scope->inference, declared, output) : NULL;
    output->is_declared = true;
    call->layout = ONNX_OPAQUE;
    if (declared && !flags)
        return;
    const char *cause = call->why ? onnx_format(call->file, "it depends on %s", call->why)
                                  : "there is no rule for that operator";
    const char *remedy =
        flags ? onnx_format(call->file, "Add %s, with the most that you expect for N", flags)
              : "Give its type and shape in the graph's value_info";
    onnx_fail(call->file, VRS_ERROR_UNSUPPORTED, "cannot find the shape of '%s', from %s: %s. %s",
              output->name, describe(scope, call), cause, remedy);
}

static bool is_like_a_shape(const struct onnx_value *value)
{
    return value->shape.rank <= 2 && onnx_elements(&value->shape) <= MAX_SHAPE_ELEMENTS;
}

static enum vrs_onnx_role role_of(const struct onnx_call *call, const struct onnx_value *output)
{
    const struct onnx_operator *known = call->known;
    if (!known || known->is_random)
        return VRS_ONNX_ACTIVATION;
    bool is_constant = true, is_arithmetic = known->fold && is_like_a_shape(output);
    vrs_array_each(input, &call->inputs) {
        enum vrs_onnx_role role = *input ? (*input)->role : VRS_ONNX_PARAMETER;
        is_constant &= role == VRS_ONNX_PARAMETER;
        is_arithmetic &= !*input || role == VRS_ONNX_SHAPE ||
                         (role == VRS_ONNX_PARAMETER && is_like_a_shape(*input));
    }
    if (is_constant)
        return VRS_ONNX_PARAMETER;
    bool measures = strcmp(known->name, "Shape") == 0 || strcmp(known->name, "Size") == 0;
    return measures || is_arithmetic ? VRS_ONNX_SHAPE : VRS_ONNX_ACTIVATION;
}

static void finish(struct scope *scope, struct onnx_call *call)
{
    if (call->known)
        apply_rule(call);
    if (call->trouble == ONNX_INVALID)
        refuse_invalid(scope, call);
    vrs_array_each(output, &call->outputs) {
        if (!*output->name || call->file->status != VRS_OK)
            continue;
        if (!call->known || call->trouble)
            take_declared(scope, call, output);
        output->maker = call;
        output->role = role_of(call, output);
        define(scope, output);
    }
}

/* Runs a function's body or a branch, and makes the call's outputs views of its results. */
static void enter(struct scope *scope, const struct onnx_call *call, struct scope *inner)
{
    if (inner->depth > ONNX_MAX_NESTING)
        onnx_fail(call->file, VRS_ERROR_UNSUPPORTED,
                  "%s calls itself, or is nested deeper than the limit of %d",
                  describe(scope, call), ONNX_MAX_NESTING);
    define_initialisers(inner);
    infer_nodes(inner);
    for (size_t i = 0; i < call->outputs.count; i++) {
        struct onnx_call *handover = create_call(scope, call->node, 1, 1);
        if (!handover || !*call->outputs.items[i].name)
            continue;
        if (i < inner->graph->outputs.count)
            handover->inputs.items[0] =
                look_up(inner, inner->graph->outputs.items[i].name, call->node->op);
        onnx_require(handover, handover->inputs.items[0], "its body gives no output %zu", i);
        handover->known = onnx_operator_named("", "Identity");
        handover->outputs.items[0].name = call->outputs.items[i].name;
        finish(scope, handover);
    }
}

static void call_function(struct scope *scope, const struct onnx_call *call,
                          const struct onnx_function *function)
{
    const char *label = *call->node->name ? call->node->name : call->outputs.items[0].name;
    VRS_SCOPED(scope_deinit)
    struct scope inner = {
        .inference = scope->inference,
        .graph = &function->body,
        .prefix =
            onnx_format(call->file, "%s%s%s", scope->prefix, *scope->prefix ? "/" : "", label),
        .opset = function->opset > 1 ? function->opset : scope->opset,
        .depth = scope->depth + 1,
        .caller = call,
        .function = function,
    };
    for (size_t i = 0; i < function->body.inputs.count; i++)
        onnx_put(call->file, &inner.values, function->body.inputs.items[i].name,
                 onnx_has_input(call, i) ? call->inputs.items[i] : &left_out);
    enter(scope, call, &inner);
}

static bool take_branch(struct scope *scope, struct onnx_call *call)
{
    bool is_true = onnx_item(call, onnx_elements_of(call, 0), 0) != 0;
    const struct onnx_attribute *branch =
        onnx_attribute(call, is_true ? "then_branch" : "else_branch");
    onnx_require(call, branch && branch->graph, "it lacks a branch");
    if (call->trouble || !branch)
        return false;
    VRS_SCOPED(scope_deinit) struct scope inner = *scope;
    inner.values = inner.declared = (struct vrs_map){0};
    inner.graph = branch->graph;
    inner.outer = scope;
    inner.depth++;
    enter(scope, call, &inner);
    return true;
}

static const char *function_key(struct onnx_file *file, const char *domain, const char *name,
                                const char *overload)
{
    return onnx_format(file, "%s\n%s\n%s", domain, name, overload);
}

static void infer_node(struct scope *scope, const struct onnx_node *node)
{
    struct onnx_inference *inference = scope->inference;
    struct onnx_file *file = &inference->file;
    if (++inference->operator_count > ONNX_MAX_OPERATORS)
        onnx_fail(file, VRS_ERROR_UNSUPPORTED,
                  "it has more than the limit of %d operators. Plan a part of it",
                  ONNX_MAX_OPERATORS);
    struct onnx_call *call =
        create_call(scope, node, node->inputs.count + node->captures.count, node->outputs.count);
    if (!call || !node->outputs.count)
        return;
    call->attributes = resolve_attributes(scope, node);
    size_t count = 0;
    vrs_array_each(name, &node->inputs)
        call->inputs.items[count++] = look_up(scope, *name, node->op);
    vrs_array_each(name, &node->captures)
        call->inputs.items[count++] = look_up(scope, *name, node->op);
    for (size_t i = 0; i < node->outputs.count; i++)
        call->outputs.items[i].name = node->outputs.items[i];
    if (file->status != VRS_OK)
        return;

    const struct onnx_function *function =
        inference->functions.count
            ? onnx_get(&inference->functions,
                       function_key(file, node->domain, node->op, node->overload))
            : NULL;
    if (function) {
        call_function(scope, call, function);
    } else if (*node->domain || strcmp(node->op, "If") != 0 || !take_branch(scope, call)) {
        call->known = onnx_operator_named(node->domain, node->op);
        finish(scope, call);
    }
}

static void infer_nodes(struct scope *scope)
{
    for (size_t i = 0; i < scope->graph->nodes.count && file_of(scope)->status == VRS_OK; i++)
        infer_node(scope, &scope->graph->nodes.items[i]);
}

void onnx_infer(struct onnx_inference *inference)
{
    struct onnx_file *file = &inference->file;
    vrs_array_each(function, &file->functions)
        onnx_put(file, &inference->functions,
                 function_key(file, function->domain, function->name, function->overload),
                 function);
    VRS_SCOPED(scope_deinit)
    struct scope scope = {inference, file->graph, .prefix = "", .opset = file->opset};
    define_initialisers(&scope);
    define_inputs(&scope);
    infer_nodes(&scope);
    vrs_array_each(output, &file->graph->outputs) {
        struct onnx_value *value = look_up(&scope, output->name, "the graph's list of outputs");
        if (value && !value->is_output) {
            value->is_output = true;
            onnx_push(file, &inference->outputs, value);
        }
    }
    if (!inference->outputs.count)
        onnx_fail(file, VRS_ERROR_FORMAT,
                  "its graph has no outputs, so there is nothing to plan. Export the model again");
}
