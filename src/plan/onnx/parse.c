/* The messages of onnx.proto, as far as shapes need them. */
#include "plan/onnx/file.h"

#include <inttypes.h>

/* clang-format off */
enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_INITIALISER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12,
       GRAPH_VALUE_INFO = 13, GRAPH_SPARSE = 15 };
enum { FUNCTION_NAME = 1, FUNCTION_INPUT = 4, FUNCTION_OUTPUT = 5, FUNCTION_NODE = 7,
       FUNCTION_OPSET = 9, FUNCTION_DOMAIN = 10, FUNCTION_DEFAULT = 11, FUNCTION_VALUE_INFO = 12,
       FUNCTION_OVERLOAD = 13 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3, NODE_OP = 4, NODE_ATTRIBUTE = 5,
       NODE_DOMAIN = 7, NODE_OVERLOAD = 8 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_FLOAT = 2, ATTRIBUTE_INT = 3, ATTRIBUTE_TEXT = 4,
       ATTRIBUTE_TENSOR = 5, ATTRIBUTE_GRAPH = 6, ATTRIBUTE_FLOATS = 7, ATTRIBUTE_INTS = 8,
       ATTRIBUTE_TYPE = 20, ATTRIBUTE_REFERENCE = 21, ATTRIBUTE_SPARSE = 22 };
enum { HOLDS_FLOAT = 1, HOLDS_INT = 2 };
enum { TENSOR_DIMS = 1, TENSOR_TYPE = 2, TENSOR_NAME = 8 };
enum { SPARSE_VALUES = 1, SPARSE_DIMS = 3 };
enum { INFO_NAME = 1, INFO_TYPE = 2 };
enum { TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE = 2 };
enum { SHAPE_DIM = 1, DIM_VALUE = 1, DIM_NAME = 2 };
/* clang-format on */

/* Longer texts are the compiled kernels that some runtimes keep in attributes. */
enum {
    MAX_ATTRIBUTE_TEXT_BYTES = 4096
};

typedef struct vrs_wire_span span;

/* Makes room for `wanted` items, and counts none yet. */
#define reserve(file, list, wanted) \
    ((list)->items = onnx_alloc(file, wanted, sizeof *(list)->items))

/* Sets each item of the list from one occurrence of the field: `parse(file, span, ...)`. */
#define parse_all(file, list, message, wanted, parse, ...)                               \
    do {                                                                                 \
        size_t room = vrs_wire_count(&(file)->wire, message, wanted);                    \
        reserve(file, list, room);                                                       \
        vrs_wire_each(field, &(file)->wire, message)                                     \
            if (field.number == (wanted) && (list)->count < room && !(file)->status)     \
                (list)->items[(list)->count++] = parse(file, field.span, ##__VA_ARGS__); \
    } while (0)

static struct onnx_graph *parse_graph(struct onnx_file *file, span message, int depth);

/* The last occurrence counts. Its number is 0 if there is none. */
static struct vrs_wire_field find(struct onnx_file *file, span message, uint32_t number)
{
    struct vrs_wire_field found = {0};
    vrs_wire_each(field, &file->wire, message)
        if (field.number == number)
            found = field;
    return found;
}

static const char *text_of(struct onnx_file *file, span message, uint32_t number)
{
    struct vrs_wire_field field = find(file, message, number);
    return field.number ? onnx_text(file, field.span) : "";
}

static const char *domain_of(struct onnx_file *file, span message, uint32_t number)
{
    const char *domain = text_of(file, message, number);
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

static size_t read_numbers(struct onnx_file *file, span message, uint32_t number, int64_t type,
                           size_t room, onnx_number *out)
{
    enum vrs_wire_type coding = type == ONNX_FLOAT ? VRS_WIRE_FIXED32 : VRS_WIRE_VARINT;
    size_t count = 0;
    vrs_wire_each(field, &file->wire, message)
        for (uint64_t bits; field.number == number && count < room &&
                            vrs_wire_number(&file->wire, &field.span, coding, &bits);
             count++)
            if (out)
                out[count] = onnx_decode(type, bits);
    return count;
}

static struct onnx_list numbers_of(struct onnx_file *file, span message, uint32_t number,
                                   int64_t type)
{
    size_t too_many = ((size_t)ONNX_MAX_HELD_MIB << 20) / sizeof(onnx_number) + 1;
    size_t count = read_numbers(file, message, number, type, too_many, NULL);
    onnx_number *items = onnx_alloc(file, count, sizeof *items);
    return (struct onnx_list){items,
                              items ? read_numbers(file, message, number, type, count, items) : 0};
}

static struct onnx_stored parse_tensor(struct onnx_file *file, span message)
{
    return (struct onnx_stored){
        .name = text_of(file, message, TENSOR_NAME),
        .type = (int64_t)find(file, message, TENSOR_TYPE).value,
        .dims = numbers_of(file, message, TENSOR_DIMS, ONNX_INT64),
        .message = message,
    };
}

static struct onnx_stored parse_sparse(struct onnx_file *file, span message)
{
    struct onnx_stored stored = parse_tensor(file, find(file, message, SPARSE_VALUES).span);
    stored.dims = numbers_of(file, message, SPARSE_DIMS, ONNX_INT64);
    stored.message = (span){0};
    return stored;
}

static struct onnx_extent parse_extent(struct onnx_file *file, span message)
{
    struct vrs_wire_field fixed = find(file, message, DIM_VALUE);
    return (struct onnx_extent){fixed.number ? (int64_t)fixed.value : -1,
                                text_of(file, message, DIM_NAME)};
}

static struct onnx_declared parse_declared(struct onnx_file *file, span message)
{
    span tensor = find(file, find(file, message, INFO_TYPE).span, TYPE_TENSOR).span;
    struct vrs_wire_field shape = find(file, tensor, TYPE_SHAPE);
    struct onnx_declared declared = {
        .name = text_of(file, message, INFO_NAME),
        .type = (int64_t)find(file, tensor, TYPE_ELEMENT).value,
        .has_shape = shape.number != 0,
    };
    parse_all(file, &declared.dims, shape.span, SHAPE_DIM, parse_extent);
    return declared;
}

static struct onnx_declared parse_formal(struct onnx_file *file, span name)
{
    return (struct onnx_declared){.name = onnx_text(file, name)};
}

static struct onnx_attribute parse_attribute(struct onnx_file *file, span message, int depth)
{
    static const onnx_number zero = 0;
    struct onnx_attribute attribute = {
        .name = text_of(file, message, ATTRIBUTE_NAME),
        .reference = text_of(file, message, ATTRIBUTE_REFERENCE),
        .text = "",
    };
    vrs_wire_each(field, &file->wire, message) {
        uint32_t number = field.number;
        if (number == ATTRIBUTE_TEXT &&
            field.span.end - field.span.at <= MAX_ATTRIBUTE_TEXT_BYTES) {
            attribute.text = onnx_text(file, field.span);
        } else if (number == ATTRIBUTE_GRAPH) {
            attribute.graph = parse_graph(file, field.span, depth + 1);
        } else if (number == ATTRIBUTE_TENSOR || number == ATTRIBUTE_SPARSE) {
            attribute.tensor = onnx_alloc(file, 1, sizeof *attribute.tensor);
            if (attribute.tensor)
                *attribute.tensor =
                    (number == ATTRIBUTE_TENSOR ? parse_tensor : parse_sparse)(file, field.span);
        }
    }
    static const uint32_t lists[][2] = {{ATTRIBUTE_INTS, ONNX_INT64},
                                        {ATTRIBUTE_FLOATS, ONNX_FLOAT},
                                        {ATTRIBUTE_INT, ONNX_INT64},
                                        {ATTRIBUTE_FLOAT, ONNX_FLOAT}};
    for (size_t i = 0; i < VRS_COUNT(lists) && !attribute.numbers.count; i++)
        attribute.numbers = numbers_of(file, message, lists[i][0], lists[i][1]);
    /* A proto3 writer leaves a zero out. */
    uint64_t holds = find(file, message, ATTRIBUTE_TYPE).value;
    if (!attribute.numbers.count && (holds == HOLDS_INT || holds == HOLDS_FLOAT))
        attribute.numbers = (struct onnx_list){&zero, 1};
    return attribute;
}

static struct onnx_node parse_node(struct onnx_file *file, span message, int depth)
{
    struct onnx_node node = {
        .name = text_of(file, message, NODE_NAME),
        .op = text_of(file, message, NODE_OP),
        .domain = domain_of(file, message, NODE_DOMAIN),
        .overload = text_of(file, message, NODE_OVERLOAD),
        .offset = message.at,
    };
    parse_all(file, &node.inputs, message, NODE_INPUT, onnx_text);
    parse_all(file, &node.outputs, message, NODE_OUTPUT, onnx_text);
    parse_all(file, &node.attributes, message, NODE_ATTRIBUTE, parse_attribute, depth);
    return node;
}

static void parse_initialisers(struct onnx_file *file, span message, struct onnx_graph *graph)
{
    size_t room = vrs_wire_count(&file->wire, message, GRAPH_INITIALISER) +
                  vrs_wire_count(&file->wire, message, GRAPH_SPARSE);
    reserve(file, &graph->initialisers, room);
    vrs_wire_each(field, &file->wire, message)
        if ((field.number == GRAPH_INITIALISER || field.number == GRAPH_SPARSE) &&
            graph->initialisers.count < room && !file->status)
            graph->initialisers.items[graph->initialisers.count++] =
                (field.number == GRAPH_SPARSE ? parse_sparse : parse_tensor)(file, field.span);
}

static struct onnx_graph *parse_graph(struct onnx_file *file, span message, int depth)
{
    if (depth > ONNX_MAX_NESTING)
        onnx_fail(file, VRS_ERROR_UNSUPPORTED,
                  "the subgraph at byte %" PRIu64 " is nested deeper than the limit of %d",
                  message.at, ONNX_MAX_NESTING);
    struct onnx_graph *graph = onnx_alloc(file, 1, sizeof *graph);
    if (!graph)
        return NULL;
    parse_all(file, &graph->nodes, message, GRAPH_NODE, parse_node, depth);
    parse_all(file, &graph->inputs, message, GRAPH_INPUT, parse_declared);
    parse_all(file, &graph->outputs, message, GRAPH_OUTPUT, parse_declared);
    parse_all(file, &graph->others, message, GRAPH_VALUE_INFO, parse_declared);
    parse_initialisers(file, message, graph);
    if (!file->status && !file->wire.fault)
        onnx_order(file, graph);
    return graph;
}

/* 0 if there is no import at all; 1 if there are only those of other domains. */
static int64_t opset_of(struct onnx_file *file, span message, uint32_t number)
{
    int64_t opset = 0;
    vrs_wire_each(field, &file->wire, message) {
        if (field.number != number)
            continue;
        if (!*domain_of(file, field.span, OPSET_DOMAIN))
            opset = (int64_t)find(file, field.span, OPSET_VERSION).value;
        opset = opset ?: 1;
    }
    return opset;
}

static struct onnx_function parse_function(struct onnx_file *file, span message)
{
    struct onnx_function function = {
        .name = text_of(file, message, FUNCTION_NAME),
        .domain = domain_of(file, message, FUNCTION_DOMAIN),
        .overload = text_of(file, message, FUNCTION_OVERLOAD),
        .opset = opset_of(file, message, FUNCTION_OPSET),
    };
    parse_all(file, &function.defaults, message, FUNCTION_DEFAULT, parse_attribute, 0);
    parse_all(file, &function.body.nodes, message, FUNCTION_NODE, parse_node, 0);
    parse_all(file, &function.body.inputs, message, FUNCTION_INPUT, parse_formal);
    parse_all(file, &function.body.outputs, message, FUNCTION_OUTPUT, parse_formal);
    parse_all(file, &function.body.others, message, FUNCTION_VALUE_INFO, parse_declared);
    if (!file->status && !file->wire.fault)
        onnx_order(file, &function.body);
    return function;
}

void onnx_parse(struct onnx_file *file)
{
    span model = {0, file->wire.size_bytes};
    struct vrs_wire_field graph = find(file, model, MODEL_GRAPH);
    if (graph.type != VRS_WIRE_BYTES)
        return;
    file->opset = opset_of(file, model, MODEL_OPSET);
    file->graph = parse_graph(file, graph.span, 0);
    parse_all(file, &file->functions, model, MODEL_FUNCTION, parse_function);
}
