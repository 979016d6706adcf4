/* vramscope-mpi: each rank analyses the traces that it can see, and a tree of ranks adds them up.
 */
#include "base/error.h"
#include "base/scope.h"
#include "cli/reading.h"
#include "mpi/command.h"
#include "mpi/wire.h"
#include "plan/replay/replay.h"
#include "render/render.h"
#include "trace/inputs.h"

#include <mpi.h>
#include <sys/stat.h>

enum {
    MESSAGE_BYTES = 1 << 16,
};

struct link {
    int peer;
    size_t used, size;
    char message[MESSAGE_BYTES];
};

static ssize_t send_some(void *cookie, const char *data, size_t size)
{
    const struct link *link = cookie;
    for (size_t sent = 0; sent < size; sent += MESSAGE_BYTES)
        MPI_Ssend(data + sent, (int)vrs_min(size - sent, MESSAGE_BYTES), MPI_BYTE, link->peer, 0,
                  MPI_COMM_WORLD);
    return (ssize_t)size;
}

static ssize_t receive_some(void *cookie, char *data, size_t size)
{
    struct link *link = cookie;
    if (link->used == link->size) {
        MPI_Status status;
        int count;
        MPI_Recv(link->message, MESSAGE_BYTES, MPI_BYTE, link->peer, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &count);
        link->used = 0;
        link->size = (size_t)count;
    }
    size = vrs_min(size, link->size - link->used);
    memcpy(data, link->message + link->used, size);
    link->used += size;
    return (ssize_t)size;
}

/* Each rank takes in those after it, so the findings stay in the order of the ranks. */
static vrs_status reduce(int rank, int size, struct vrs_report *report, struct vrs_usage *usage)
{
    for (int step = 1; step < size && rank % step == 0; step *= 2) {
        bool sends = rank & step;
        struct link link = {rank ^ step};
        if (link.peer >= size)
            continue;
        FILE *stream =
            fopencookie(&link, sends ? "w" : "r", (cookie_io_functions_t){receive_some, send_some});
        if (!stream)
            return vrs_out_of_memory();
        bool is_whole = (sends ? vrs_send_findings : vrs_receive_findings)(stream, report, usage);
        if (fclose(stream) != 0 || !is_whole)
            return vrs_out_of_memory();
    }
    return VRS_OK;
}

/* Ranks that see the same files, on one node or a shared file system, divide them. */
static vrs_status gather_share(int rank, int size, const struct vrs_inputs *inputs,
                               const struct vrs_command_line *arguments, struct vrs_report *report,
                               struct vrs_usage *usage)
{
    struct vrs_digest mine = {0};
    vrs_array_each(path, &inputs->files) {
        struct stat file;
        if (stat(*path, &file) != 0)
            return vrs_io_error("open", *path);
        mine = vrs_digest_word(vrs_digest_text(mine, vrs_file_name(*path)), file.st_ino);
    }
    VRS_AUTO_FREE struct vrs_digest *all = calloc((size_t)size, sizeof *all);
    if (!all)
        return vrs_out_of_memory();
    MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all, sizeof mine, MPI_BYTE, MPI_COMM_WORLD);
    size_t before = 0, alike = 1, count = inputs->files.count;
    for (int i = 0; i < size; i++)
        if (i != rank && memcmp(&all[i], &mine, sizeof mine) == 0) {
            before += i < rank;
            alike++;
        }
    size_t first = count * before / alike, end = count * (before + 1) / alike;
    if (first == end)
        return VRS_OK;
    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    vrs_status status = vrs_traces_open(inputs->files.items + first, end - first, &traces);
    if (status != VRS_OK)
        return status;
    vrs_traces_tolerate(traces);
    struct vrs_report_options options = {.all_frames = arguments->all_frames,
                                         .rates_efficiency = true,
                                         .lists_transfers = true,
                                         .visitor = &vrs_replay_citer,
                                         .threads = arguments->jobs};
    return vrs_report_gather(report, usage, traces, &options);
}

static vrs_status report_job(const struct vrs_command_line *arguments)
{
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    VRS_SCOPED(vrs_inputs_deinit) struct vrs_inputs inputs = {0};
    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    VRS_SCOPED(vrs_usage_deinit) struct vrs_usage usage = {0};
    vrs_status status = VRS_OK;
    for (const char *const *folders = arguments->operands; status == VRS_OK && *folders; folders++)
        if (access(*folders, F_OK) == 0 || errno != ENOENT) /* a node may have run no rank */
            status = vrs_inputs_add(&inputs, *folders);
    status = status ?: gather_share(rank, size, &inputs, arguments, &report, &usage)
                    ?: reduce(rank, size, &report, &usage);
    if (status != VRS_OK || rank)
        return status;
    if (!report.processes.count)
        return vrs_fail(VRS_ERROR_NOT_FOUND, "no node has a trace there that can be read. Name the "
                                             "folder that the job recorded into");
    status = vrs_report_conclude(&report, &usage);
    if (status == VRS_OK && arguments->wants_json)
        vrs_say_warnings(&report);
    return status
               ?: arguments->wants_json ? vrs_render_json(&report, stdout)
                                        : vrs_render_text(&report, &arguments->text, stdout);
}

int main(int argc, char **argv)
{
    struct vrs_command_line arguments = {0};
    vrs_parse_arguments(&vrs_command_mpi, argc, argv, &arguments);
    arguments.text.has_unicode = vrs_locale_is_utf8();
    int threading;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
    if (vrs_finish(report_job(&arguments)) != VRS_EXIT_OK)
        MPI_Abort(MPI_COMM_WORLD, VRS_EXIT_ERROR);
    return MPI_Finalize();
}
