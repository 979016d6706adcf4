/*
 * The version, and how every vramscope function reports an error. All here is thread-safe.
 *
 * These rules hold for every header, unless a comment says otherwise:
 *
 * - A function keeps no pointer that it is given. What it returns through a pointer to const is the
 *   library's, and lives as long as the object that was asked. Nothing else may use an object while
 *   it is destroyed or closed.
 * - A struct that begins with `struct_size` may grow. Zero it and set that to its sizeof, also for
 *   a function that fills it in. Fields that only one side knows are neither read nor written.
 * - Any other struct may grow too, so use it only through the library's pointer: never copy it,
 *   make one, or step the pointer. The exceptions say that they are closed.
 * - Enums and flags may gain values. Pass over those that you do not know.
 */
#ifndef VRAMSCOPE_STATUS_H
#define VRAMSCOPE_STATUS_H

#define VRS_VERSION "1.0.0"
#define VRS_VERSION_MAJOR 1
#define VRS_VERSION_MINOR 0
#define VRS_VERSION_PATCH 0

/* Where it can, a call skips the procedure linkage table: a third of an idle note's cost. */
#ifdef __has_attribute
#if __has_attribute(__noplt__)
#define VRS_NO_PLT __attribute__((__noplt__))
#endif
#endif
#ifndef VRS_NO_PLT
#define VRS_NO_PLT
#endif

#ifdef __GNUC__
#define VRS_API __attribute__((__visibility__("default"))) VRS_NO_PLT
#define VRS_FORMAT_CHECKED(format, first) __attribute__((__format__(__printf__, format, first)))
#else
#define VRS_API
#define VRS_FORMAT_CHECKED(format, first)
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum vrs_status {
    VRS_OK = 0,
    VRS_ERROR_INVALID_ARGUMENT = 1,
    VRS_ERROR_OUT_OF_MEMORY = 2,
    VRS_ERROR_IO = 3,          /* the system refused a file operation */
    VRS_ERROR_FORMAT = 4,      /* a file is damaged, or is not what it should be */
    VRS_ERROR_UNSUPPORTED = 5, /* needs a later version, or something this build lacks */
    VRS_ERROR_NOT_FOUND = 6,
    VRS_ERROR_EXISTS = 7,
    VRS_ERROR_BUSY = 8,    /* a trace's writer is still running */
    VRS_ERROR_RUNTIME = 9, /* a GPU runtime failed, and not for lack of memory */
    /* The answers of a call query; calls.h says what each means. */
    VRS_ERROR_NOT_INITIALIZED = 10,
    VRS_ERROR_NO_SUCH_CALL = 11,
    VRS_ERROR_INFO_MISSING = 12,
    VRS_ERROR_WRONG_DOMAIN = 13,
    VRS_ERROR_BUFFER_TOO_SMALL = 14,
} vrs_status;

/* The version of the loaded library, which may differ from VRS_VERSION. It is a constant. */
VRS_API const char *vrs_version(void);

/* Why the calling thread's last failed call failed. Never NULL; valid until its next failure. */
VRS_API const char *vrs_last_error(void);

/* Sets the calling thread's message and returns `status`. The arguments may include the old one. */
VRS_API vrs_status vrs_set_error(vrs_status status, const char *format, ...)
    VRS_FORMAT_CHECKED(2, 3);

#ifdef __cplusplus
}
#endif
#endif
