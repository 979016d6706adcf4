/* What an ONNX file says, as it says it. No text in it is NULL: what is absent is "". */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "input/infile.h"
#include "input/wire.h"
#include "plan/onnx/types.h"

enum {
    ONNX_MAX_HELD_MIB = 512, /* all that is kept about a model */
    ONNX_MAX_NESTING = 32,   /* of subgraphs and calls of functions */
};

#define ONNX_ITEMS(type) \
    struct {             \
        type *items;     \
        size_t count;    \
    }

typedef ONNX_ITEMS(const char *) onnx_names;

/* An initialiser, or a tensor in an attribute. Its elements stay in the file. */
struct onnx_stored {
    const char *name;
    int64_t type;
    struct onnx_list dims;
    struct vrs_wire_span message; /* empty for a sparse one */
};

struct onnx_extent {
    int64_t value; /* negative unless it is fixed */
    const char *name;
};

/* A ValueInfoProto. */
struct onnx_declared {
    const char *name;
    int64_t type; /* 0 unless it is a tensor */
    bool has_shape;
    ONNX_ITEMS(struct onnx_extent) dims;
};

struct onnx_attribute {
    const char *name, *text;
    const char *reference; /* to an attribute of the enclosing function */
    struct onnx_list numbers;
    struct onnx_stored *tensor;
    struct onnx_graph *graph;
};

typedef ONNX_ITEMS(struct onnx_attribute) onnx_attributes;

struct onnx_node {
    const char *name, *op, *domain, *overload;
    onnx_names inputs, outputs;
    onnx_names captures; /* what its subgraphs read from outside them */
    onnx_attributes attributes;
    uint64_t offset;
};

struct onnx_graph {
    ONNX_ITEMS(struct onnx_node) nodes; /* each after those that it reads from */
    ONNX_ITEMS(struct onnx_stored) initialisers;
    ONNX_ITEMS(struct onnx_declared) inputs, outputs, others;
    onnx_names captures;
};

struct onnx_function {
    const char *name, *domain, *overload;
    int64_t opset;
    onnx_attributes defaults;
    struct onnx_graph body;
};

struct onnx_file {
    const char *path;
    int64_t opset;
    struct onnx_graph *graph;
    ONNX_ITEMS(struct onnx_function) functions;

    vrs_status status; /* the first failure, which ends all work on the file */
    struct vrs_arena *arena;
    uint64_t held_bytes;
    struct vrs_infile infile;
    struct vrs_wire wire;
};

/* `file` starts zeroed. Call onnx_file_deinit whatever this returns. */
vrs_status onnx_file_init(struct onnx_file *file, const char *path, struct vrs_arena *arena);
void onnx_file_deinit(struct onnx_file *file);

/* Fails with "PATH: ...", unless something has failed already. */
VRS_PRINTF(3) void onnx_fail(struct onnx_file *file, vrs_status status, const char *format, ...);

/* Makes a fault of the wire the file's failure, and returns the file's status. */
vrs_status onnx_check(struct onnx_file *file);

/* These fail the file when memory or ONNX_MAX_HELD_MIB runs out, and then give NULL or "". */
void *onnx_alloc(struct onnx_file *file, size_t count, size_t item_bytes);
const char *onnx_text(struct onnx_file *file, struct vrs_wire_span span);
VRS_PRINTF(2) const char *onnx_format(struct onnx_file *file, const char *format, ...);

/* A map from names. */
void onnx_put(struct onnx_file *file, struct vrs_map *map, const char *name, const void *item);
void *onnx_get(const struct vrs_map *map, const char *name);

/* parse.c */
void onnx_parse(struct onnx_file *file);

/* order.c: sorts the nodes and finds the captures, once that is done for the subgraphs. */
void onnx_order(struct onnx_file *file, struct onnx_graph *graph);

/* stored.c: reads `count` elements. Returns NULL, or why they cannot be had. */
const char *onnx_load(struct onnx_file *file, const struct onnx_stored *stored, size_t count,
                      onnx_number *out);
