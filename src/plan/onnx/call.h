/*
 * One use of an operator, as its rules see it. The first trouble sticks, and after it every helper
 * answers with something harmless, so that a rule reads as its formula does.
 */
#pragma once

#include "plan/onnx/file.h"
#include "plan/onnx/onnx.h"

enum {
    ONNX_MAX_FOLDED_ELEMENTS = 1 << 16,
    ONNX_MAX_FOLD_DEPTH = 512,
};

struct onnx_value {
    const char *name;
    int64_t type;
    struct onnx_shape shape;
    enum vrs_onnx_role role;
    bool is_declared, is_read, is_output;

    struct onnx_call *maker; /* NULL for an input or an initialiser */
    const struct onnx_stored *stored;

    /* Its elements are worked out only when a shape asks for them. */
    bool is_folded;
    const onnx_number *elements;
    const char *why_unknown;

    /* For lower.c. */
    struct onnx_value *storage; /* of a parameter that is a view: the one that has the bytes */
    bool is_needed, is_counted, is_dequantised;
    vrs_slot slot;
};

/* How the first output lies in memory. */
enum onnx_layout {
    ONNX_OPAQUE,
    ONNX_ELEMENTWISE, /* it may overwrite an operand */
    ONNX_VIEW,        /* the first input's bytes, as they are */
};

typedef void onnx_rule(struct onnx_call *call);
typedef void onnx_folder(struct onnx_call *call, const struct onnx_value *value, onnx_number *out);

struct onnx_operator {
    const char *name;
    onnx_rule *rule;
    enum onnx_layout layout;
    bool is_random;
    onnx_folder *fold;
    /* A letter an output, of which the last repeats; NULL is "0". A digit is that input's type;
     * b, i, l, f and u are bool, int32, int64, float and uint8. */
    const char *types;
    const char *type_attribute; /* overrides the first output's type */
    size_t operand;             /* for rules that several share: the input that they look at */
};

enum onnx_trouble {
    ONNX_FINE,
    ONNX_INVALID, /* the model cannot run with these shapes */
    ONNX_UNKNOWN, /* it may run, but the shape cannot be found */
};

struct onnx_call {
    struct onnx_file *file;
    const struct onnx_node *node;
    const struct onnx_operator *known; /* NULL if there is no rule for it */
    int64_t opset;
    onnx_attributes attributes;             /* with references resolved */
    ONNX_ITEMS(struct onnx_value *) inputs; /* NULL where one is left out; then the captures */
    ONNX_ITEMS(struct onnx_value) outputs;  /* named "" where one is left out */
    enum onnx_layout layout;
    int fold_depth;
    enum onnx_trouble trouble;
    const char *why;
};

/* operators.c */
const struct onnx_operator *onnx_operator_named(const char *domain, const char *name);

VRS_PRINTF(3)
void onnx_give_up(struct onnx_call *call, enum onnx_trouble trouble, const char *format, ...);

/* Unless `holds`, the call is invalid. */
#define onnx_require(call, holds, ...) \
    ((holds) ? (void)0 : onnx_give_up(call, ONNX_INVALID, __VA_ARGS__))

bool onnx_has_input(const struct onnx_call *call, size_t index);
const struct onnx_value *onnx_input(struct onnx_call *call, size_t index);
struct onnx_shape onnx_input_shape(struct onnx_call *call, size_t index);

/* An extent of an input. A negative axis counts from the end. */
int64_t onnx_dim(struct onnx_call *call, size_t index, int64_t axis);

/* An axis of a shape of this rank, counted from the front. */
int onnx_axis(struct onnx_call *call, int64_t axis, int rank);

const struct onnx_attribute *onnx_attribute(const struct onnx_call *call, const char *name);
int64_t onnx_int(const struct onnx_call *call, const char *name, int64_t fallback);
bool onnx_text_is(const struct onnx_call *call, const char *name, const char *text);

/* An attribute that must be from 1 to INT32_MAX. A `fallback` of 0 makes it required. */
int64_t onnx_positive(struct onnx_call *call, const char *name, int64_t fallback);

/* An attribute's numbers; none if it is absent. */
struct onnx_list onnx_numbers(const struct onnx_call *call, const char *name);

/* The elements of an input that must be there. */
struct onnx_list onnx_elements_of(struct onnx_call *call, size_t index);

/* What older opsets give as an attribute and later ones as an input; none if neither is there. */
struct onnx_list onnx_argument(struct onnx_call *call, const char *name, size_t index);

onnx_number onnx_item(struct onnx_call *call, struct onnx_list list, size_t index);
int64_t onnx_int_item(struct onnx_call *call, struct onnx_list list, size_t index);

void onnx_append(struct onnx_call *call, struct onnx_shape *shape, __int128 extent);
void onnx_append_part(struct onnx_call *call, struct onnx_shape *shape,
                      const struct onnx_shape *from, int first, int end);
void onnx_resize(struct onnx_call *call, struct onnx_shape *shape, int axis, __int128 extent);
struct onnx_shape onnx_shape_from(struct onnx_call *call, struct onnx_list extents);
struct onnx_shape onnx_broadcast(struct onnx_call *call, struct onnx_shape a, struct onnx_shape b);

/* A quotient that must be whole. */
int64_t onnx_divide(struct onnx_call *call, int64_t extent, int64_t parts);
void onnx_require_equal(struct onnx_call *call, int64_t a, int64_t b, const char *what);

/* These ignore an output that the node does not have. */
void onnx_set(struct onnx_call *call, size_t index, struct onnx_shape shape);
void onnx_set_type(struct onnx_call *call, size_t index, int64_t type);

#define ONNX_SHAPE(...) \
    ((struct onnx_shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})
#define ONNX_SCALAR ((struct onnx_shape){0})
