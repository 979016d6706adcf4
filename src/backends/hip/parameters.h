/*
 * The words in which function_list.h is written. A parameter is a tuple of
 *
 *     its declaration, its name, how vrs_function_info describes it, and the values to record
 *
 * The first three begin with a comma, so that lists of them need no separators. The values are
 * taken after the call, and may use `call`.
 */
#pragma once

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names being declared */
#define PARAMETER(type, name, description, ...) ((, type name), (, name), description, __VA_ARGS__)
#define SCALAR(type, name, form) PARAMETER(type, name, "," #name ":" form, (uint64_t)name, )
#define UNSEEN(type, name) PARAMETER(type, name, "", )
#define NONE ((, void), (, ), "", )

/* A value that is no parameter itself. */
#define EXTRA(description, value) ((), (), "," description, (uint64_t)(value), )

#define P(name) SCALAR(void *, name, "p")
#define I(name) SCALAR(int, name, "i")
#define U(name) SCALAR(unsigned, name, "u")
#define Z(name) SCALAR(size_t, name, "u")
#define FLAGS(name) SCALAR(unsigned, name, "x")
#define FLAGS64(name) SCALAR(uint64_t, name, "x")
#define ENUM(type, name) SCALAR(int, name, "u/" #type)
#define KIND ENUM(hipMemcpyKind, kind)
#define STREAM(name) SCALAR(void *, name, "p/stream")
#define DST(name) SCALAR(void *, name, "p/dst")
#define SRC(name) SCALAR(void *, name, "p/src")
#define BYTES(name) SCALAR(size_t, name, "u/bytes")
#define TEXT(name) PARAMETER(const char *, name, "," #name ":s", vrs_define_name(name), )

#define STORED(type, name, form)                \
    PARAMETER(type *, name, "," #name ":" form, \
              call.result == HIP_OK && name ? (uint64_t)*name : 0, )
#define OUT(name) STORED(void *, name, "p")
#define OUT_I(name) STORED(int, name, "i")
#define OUT_Z(name) STORED(size_t, name, "u")

#define TRIPLE(type, name, a, b, c)                                                            \
    PARAMETER(type, name, "," #name "." #a ":u," #name "." #b ":u," #name "." #c ":u", name.a, \
              name.b, name.c, )
#define DIM3(name) TRIPLE(struct hip_dim3, name, x, y, z)
#define EXTENT(name) TRIPLE(struct hip_extent, name, width, height, depth)
#define XYZ(name) U(name##X), U(name##Y), U(name##Z)
#define PITCHED(name)                                                                             \
    PARAMETER(struct hip_pitched, name, "," #name ".ptr:p/dst," #name ".pitch:u", WORD(name.ptr), \
              name.pitch, )
#define CONFIG                                                                      \
    UNSEEN(const struct hip_launch_config *, config), CONFIGURED(gridDim.x),        \
        CONFIGURED(gridDim.y), CONFIGURED(gridDim.z), CONFIGURED(blockDim.x),       \
        CONFIGURED(blockDim.y), CONFIGURED(blockDim.z), CONFIGURED(sharedMemBytes), \
        EXTRA("stream:p/stream", call.stream)
#define CONFIGURED(member) EXTRA(#member ":u", config ? config->member : 0)
/* NOLINTEND(bugprone-macro-parentheses) */

#define KERNEL EXTRA("kernel:s/kernel", call.kernel)
#define TOTAL EXTRA("sizeBytes:u/bytes", call.transfer.bytes)
#define ENDS EXTRA("dst:p/dst", call.transfer.destination), EXTRA("src:p/src", call.transfer.source)

/* ---- Taking a list of tuples apart ---------------------------------------------------------- */

#define SPREAD(...) __VA_ARGS__
#define BUT_FIRST(...) BUT_FIRST_(__VA_ARGS__)
#define BUT_FIRST_(first, ...) __VA_ARGS__

#define DECLARATION_OF(declaration, ...) SPREAD declaration
#define NAME_OF(declaration, name, ...) SPREAD name
#define DESCRIPTION_OF(declaration, name, description, ...) description
#define VALUES_OF(declaration, name, description, ...) __VA_ARGS__

#define EACH(part, ...)                                                                            \
    EACH_(part, __VA_ARGS__, END, END, END, END, END, END, END, END, END, END, END, END, END, END, \
          END, END)
#define END ((), (), "", )
#define EACH_(part, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, ...)                       \
    part a part b part c part d part e part f part g part h part i part j part k part l part m \
        part n part o part p

#define DECLARATIONS(...) BUT_FIRST(EACH(DECLARATION_OF, __VA_ARGS__))
#define NAMES(...) BUT_FIRST(EACH(NAME_OF, __VA_ARGS__))
