#include "import/strangers.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/text.h"

#include <ctype.h>

enum {
    QUOTED_BYTES = 40,
    TAR_MAGIC_OFFSET = 257,
    WIDE_TEXT_BYTES = 32,
};

#define ZIP_MAGIC "PK\3\4"
#define TAR_MAGIC "ustar"
#define UNPACK "Unpack it first: of compressed files, only gzip and zstd are opened as they are"
#define SAVE_AS_CSV "Name the CSV file that it was made from, since saving one as CSV loses digits"
#define NAME_THE_EXPORT "Name the .sqlite file that it was made from"
#define SAVE_WITH_PROTOCOL "If it is a memory snapshot, save it with protocol 2 or later"

/* A file must have all the signs that its entry gives. The first entry that fits counts. */
static const struct stranger {
    const char *what, *remedy;
    const char *magic;
    size_t offset;
    const char *mention, *suffix;
    bool is_a_profile;
} strangers[] = {
    {"RMM's debug log, which lists no allocations",
     "Write the other log, with rmm.enable_logging() or a logging_resource_adaptor",
     .mention = "- RMM LOG BEGIN", .is_a_profile = true},
    {"RMM's debug log, which lists no allocations",
     "Write the other log, with rmm.enable_logging() or a logging_resource_adaptor", "[",
     .mention = "][A][Stream ", .is_a_profile = true},
    {"an Nsight Compute report, which is about kernels' insides and not memory",
     "Record with Nsight Systems or `vramscope run`", .suffix = ".ncu-rep", .is_a_profile = true},
    {"a Perfetto trace", "Name what it was exported from, or record with --output-format rocpd",
     .suffix = ".pftrace", .is_a_profile = true},
    {"a Perfetto trace", "Name what it was exported from", .suffix = ".perfetto-trace",
     .is_a_profile = true},
    {"a profile from XLA", "Record the program with `vramscope run`", .suffix = ".xplane.pb",
     .is_a_profile = true},
    {"a table from `nsys stats`", NAME_THE_EXPORT, .mention = "Total Time (ns)"},
    {"a table from `nsys stats`", NAME_THE_EXPORT, .mention = "Start (ns)"},
    {"a pickle of protocol 0", SAVE_WITH_PROTOCOL, "(dp"},
    {"a pickle of protocol 0", SAVE_WITH_PROTOCOL, "(lp"},
    {"a pickle of protocol 1", SAVE_WITH_PROTOCOL, "}q", .mention = "segment"},
    {"a pickle of protocol 1", SAVE_WITH_PROTOCOL, "]q", .mention = "segment"},
    {"a Git LFS pointer, not the file itself", "Fetch that with `git lfs pull`",
     "version https://git-lfs", .is_a_profile = true},
    {"an Excel workbook", SAVE_AS_CSV, ZIP_MAGIC, .mention = "xl/work"},
    {"an Excel workbook", SAVE_AS_CSV, "\xd0\xcf\x11\xe0"},
    {"a spreadsheet", SAVE_AS_CSV, ZIP_MAGIC, .mention = "opendocument.spreadsheet"},
    {"a file from torch.save, such as a checkpoint",
     "Write a memory snapshot with torch.cuda.memory._dump_snapshot()", ZIP_MAGIC,
     .mention = "/data.pkl"},
    {"a zip archive", UNPACK, ZIP_MAGIC},
    {"a tar archive", "Unpack it first, and name the folder", TAR_MAGIC, TAR_MAGIC_OFFSET},
    {"compressed with xz", UNPACK, "\3757zXZ"},
    {"compressed with bzip2", UNPACK, "1AY&SY", 4},
    {"compressed with lz4", UNPACK, "\x04\x22\x4d\x18"},
    {"a 7-Zip archive", UNPACK, "7z\xbc\xaf"},
    {"a program", "Record it with `vramscope run -- PROGRAM`, and name the folder", "\177ELF"},
    {"a script", "Record it with `vramscope run -- COMMAND`, and name the folder", "#!"},
    {"a script", "Record it with `vramscope run -- python SCRIPT`, and name the folder",
     .suffix = ".py"},
    {"a web page", "Name the file that it shows, or download that again", "<", .mention = "html"},
};

static bool has_magic(const struct vrs_infile *file, const char *magic, size_t offset)
{
    return vrs_infile_left(file) > offset && vrs_starts_with(file->at + offset, magic);
}

static bool fits(const struct stranger *stranger, const struct vrs_infile *file)
{
    return (!stranger->magic || has_magic(file, stranger->magic, stranger->offset)) &&
           (!stranger->mention || vrs_infile_mentions(file, stranger->mention)) &&
           (!stranger->suffix || vrs_ends_with(file->path, stranger->suffix));
}

/* Text that begins in ASCII, with a zero in every other byte. */
static bool is_wide_text(const struct vrs_infile *file)
{
    size_t zeros[2] = {0}, letters = 0;
    for (size_t i = 0; i < WIDE_TEXT_BYTES && i < vrs_infile_left(file); i++) {
        zeros[i % 2] += !file->at[i];
        letters += isprint((unsigned char)file->at[i]) || isspace((unsigned char)file->at[i]);
    }
    return letters + zeros[0] + zeros[1] == WIDE_TEXT_BYTES && letters >= WIDE_TEXT_BYTES / 4 - 1 &&
           vrs_max(zeros[0], zeros[1]) == WIDE_TEXT_BYTES / 2;
}

bool vrs_is_wrapped(const struct vrs_infile *file)
{
    return is_wide_text(file) || has_magic(file, ZIP_MAGIC, 0) ||
           (has_magic(file, TAR_MAGIC, TAR_MAGIC_OFFSET) && memchr(file->at, 0, TAR_MAGIC_OFFSET));
}

static vrs_status refuse_nsight_report(const char *path)
{
    VRS_AUTO_FREE char *word = vrs_shell_word(path);
    return vrs_fail(VRS_ERROR_UNSUPPORTED,
                    "%s is an Nsight Systems report, which only Nsight can read. Run `nsys export "
                    "--type sqlite %s`, and name the .sqlite file",
                    path, word ?: path);
}

vrs_status vrs_refuse_stranger(const struct vrs_infile *file)
{
    if (!vrs_infile_offset(file, file->end))
        return vrs_fail(VRS_ERROR_FORMAT, "%s %s. Was it still being written?", file->path,
                        file->is_cut_short ? "is cut short before its first byte of data"
                                           : "is empty");
    if (is_wide_text(file))
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s is UTF-16 without a byte order mark, or UTF-32. Save it as UTF-8, as "
                        "`iconv -f UTF-16LE -t UTF-8` does",
                        file->path);
    if (has_magic(file, "NVIDIA Tegra Profiler Report", 0) ||
        vrs_ends_with(file->path, ".nsys-rep") || vrs_ends_with(file->path, ".qdrep"))
        return refuse_nsight_report(file->path);
    for (const struct stranger *it = strangers; it < strangers + VRS_COUNT(strangers); it++)
        if (fits(it, file))
            return vrs_fail(it->is_a_profile ? VRS_ERROR_UNSUPPORTED : VRS_ERROR_FORMAT,
                            "%s is %s. %s", file->path, it->what, it->remedy);
    return VRS_OK;
}

vrs_status vrs_refuse_unknown(const struct vrs_infile *file)
{
    const char *start = file->at + strspn(file->at, " \t\r\n");
    size_t length = vrs_min(strcspn(start, "\r\n"), QUOTED_BYTES);
    bool is_text = length && !memchr(file->at, 0, vrs_infile_left(file));
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s is not a trace: %s%.*s%s. vramscope reads its own, PyTorch's memory "
                    "snapshots and profiles, Nsight Systems' SQLite, the files of rocprofv3 and "
                    "roctracer, and RMM's logs",
                    file->path, is_text ? "it begins with \"" : "its content is of no known kind",
                    is_text ? (int)length : 0, start, is_text ? "\"" : "");
}
