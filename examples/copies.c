/* Queries a trace's calls, and prints each copy or fill of a mebibyte or more. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <vramscope/calls.h>

static vrs_status print_if_large(vrs_calls *calls, vrs_id call)
{
    uint64_t bytes;
    vrs_status status = vrs_call_query(calls, call, VRS_QUERY_COPY_BYTES, sizeof bytes, &bytes);
    if (status == VRS_ERROR_WRONG_DOMAIN || status == VRS_ERROR_INFO_MISSING)
        return VRS_OK; /* it is no copy, or the trace does not give its size */
    if (status != VRS_OK || bytes < 1 << 20)
        return status;

    size_t size; /* a string's size varies, so ask for that first */
    status = vrs_call_query_size(calls, call, VRS_QUERY_TEXT, &size);
    if (status != VRS_OK)
        return status;
    char *text = malloc(size);
    status = text ? vrs_call_query(calls, call, VRS_QUERY_TEXT, size, text)
                  : vrs_set_error(VRS_ERROR_OUT_OF_MEMORY, "out of memory");
    if (status == VRS_OK)
        printf("%" PRIu64 " MiB: %s\n", bytes >> 20, text);
    free(text);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: copies INPUT\n");
        return 2;
    }
    vrs_trace *trace = NULL;
    vrs_calls *calls = NULL;
    vrs_status status = vrs_trace_open(argv[1], &trace);
    if (status == VRS_OK)
        status = vrs_calls_open(trace, &calls);
    for (vrs_id call = 1; status == VRS_OK && call <= vrs_calls_count(calls); call++)
        status = print_if_large(calls, call);

    if (status != VRS_OK)
        fprintf(stderr, "%s\n", vrs_last_error());
    vrs_calls_close(calls);
    vrs_trace_close(trace);
    return status == VRS_OK ? 0 : 2;
}
