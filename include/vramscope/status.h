/* The version, and how every vramscope function reports an error. */
#ifndef VRAMSCOPE_STATUS_H
#define VRAMSCOPE_STATUS_H

#define VRS_VERSION "0.1.0"

/* Where the compiler can, calls skip the procedure linkage table: a third of an idle note's cost.
 */
#if __has_attribute(noplt)
#define VRS_API __attribute__((visibility("default"), noplt))
#else
#define VRS_API __attribute__((visibility("default")))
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

/* The version of the loaded library, which may be later than VRS_VERSION. */
VRS_API const char *vrs_version(void);

/* Why the calling thread's last failed call failed. Never NULL; valid until its next failure. */
VRS_API const char *vrs_last_error(void);

/* Sets the calling thread's message and returns `status`. The arguments may include the old one. */
VRS_API vrs_status vrs_set_error(vrs_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#ifdef __cplusplus
}
#endif
#endif
