/* The draft may have no name for SQLite to open, so it gets a file system that hands it the
 * descriptor. Nobody else can see the draft, so there is no journal and nothing to lock. */
#include "export/database.h"

#include "base/error.h"
#include "base/system.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct draft {
    sqlite3_file file;
    struct vrs_sql_writer *database;
};

static int fd_of(sqlite3_file *file)
{
    return ((struct draft *)file)->database->output->fd;
}

static int outcome(sqlite3_file *file, bool went_well)
{
    if (!went_well)
        ((struct draft *)file)->database->error_number = errno;
    return went_well ? SQLITE_OK : SQLITE_IOERR;
}

static int read_draft(sqlite3_file *file, void *buffer, int size, sqlite3_int64 offset)
{
    memset(buffer, 0, (size_t)size);
    ssize_t got = vrs_read_at(fd_of(file), buffer, (size_t)size, (uint64_t)offset);
    return got >= 0 && got < size ? SQLITE_IOERR_SHORT_READ : outcome(file, got == size);
}

static int write_draft(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    return outcome(file, vrs_write_at(fd_of(file), data, (size_t)size, (uint64_t)offset));
}

static int truncate_draft(sqlite3_file *file, sqlite3_int64 size)
{
    return outcome(file, ftruncate(fd_of(file), size) == 0);
}

static int measure_draft(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat facts = {0};
    int code = outcome(file, fstat(fd_of(file), &facts) == 0);
    *size = facts.st_size;
    return code;
}

static int say_zero(sqlite3_file *file)
{
    (void)file;
    return 0;
}

static int skip_step(sqlite3_file *file, int level)
{
    (void)level;
    return say_zero(file);
}

static int deny_rivals(sqlite3_file *file, int *is_locked)
{
    *is_locked = say_zero(file);
    return SQLITE_OK;
}

static int decline_control(sqlite3_file *file, int operation, void *argument)
{
    (void)file, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

static int deny_access(sqlite3_vfs *vfs, const char *name, int flags, int *exists)
{
    (void)vfs, (void)name, (void)flags;
    *exists = false;
    return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *vfs, const char *name, int size, char *out)
{
    (void)vfs;
    snprintf(out, (size_t)size, "%s", name);
    return SQLITE_OK;
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *given)
{
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = say_zero,
        .xRead = read_draft,
        .xWrite = write_draft,
        .xTruncate = truncate_draft,
        .xSync = skip_step,
        .xFileSize = measure_draft,
        .xLock = skip_step,
        .xUnlock = skip_step,
        .xCheckReservedLock = deny_rivals,
        .xFileControl = decline_control,
        .xSectorSize = say_zero,
        .xDeviceCharacteristics = say_zero,
    };
    sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return usual->xOpen(usual, name, file, flags, given);
    *(struct draft *)file = (struct draft){{&methods}, (struct vrs_sql_writer *)vfs};
    if (given)
        *given = flags;
    return SQLITE_OK;
}

static void check(struct vrs_sql_writer *database, int code)
{
    if (code == SQLITE_OK || code == SQLITE_DONE || database->status != VRS_OK)
        return;
    database->status = code == SQLITE_NOMEM
                           ? vrs_out_of_memory()
                           : vrs_fail(VRS_ERROR_IO, "cannot write %s: %s", database->output->name,
                                      database->error_number ? strerror(database->error_number)
                                                             : sqlite3_errmsg(database->handle));
}

void vrs_sql_writer_open(struct vrs_sql_writer *database, const struct vrs_output *output)
{
    const sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    if (!usual) {
        database->status = vrs_out_of_memory();
        return;
    }
    *database = (struct vrs_sql_writer){*usual, .output = output};
    database->vfs.zName = "vramscope-draft";
    database->vfs.szOsFile = (int)vrs_max((uint64_t)usual->szOsFile, sizeof(struct draft));
    database->vfs.xOpen = open_file;
    database->vfs.xAccess = deny_access;
    database->vfs.xFullPathname = keep_name;
    sqlite3_vfs_register(&database->vfs, false);
    check(database,
          sqlite3_open_v2("draft", &database->handle,
                          SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                          database->vfs.zName));
    vrs_sql_writer_run(database, "PRAGMA journal_mode = OFF");
}

void vrs_sql_writer_close(struct vrs_sql_writer *database)
{
    for (sqlite3_stmt *statement;
         database->handle && (statement = sqlite3_next_stmt(database->handle, NULL));)
        sqlite3_finalize(statement);
    sqlite3_close(database->handle);
    if (database->vfs.zName)
        sqlite3_vfs_unregister(&database->vfs);
    vrs_bytes_deinit(&database->text);
}

void vrs_sql_writer_run(struct vrs_sql_writer *database, const char *sql)
{
    if (database->status == VRS_OK)
        check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

sqlite3_stmt *vrs_sql_writer_prepare(struct vrs_sql_writer *database, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (database->status == VRS_OK)
        check(database, sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL));
    return statement;
}

static int bind_cell(struct vrs_sql_writer *database, sqlite3_stmt *statement, int place,
                     const struct vrs_cell *cell)
{
    if (!cell->text)
        return cell->is_number ? sqlite3_bind_int64(statement, place, (int64_t)cell->number)
                               : sqlite3_bind_null(statement, place);
    struct vrs_bytes *text = &database->text;
    text->count = 0;
    vrs_bytes_add_name(text, cell->text, "");
    vrs_bytes_add_byte(text, 0);
    return text->exhausted
               ? SQLITE_NOMEM
               : sqlite3_bind_text(statement, place, (char *)text->items, -1, SQLITE_TRANSIENT);
}

void vrs_sql_writer_step(struct vrs_sql_writer *database, sqlite3_stmt *statement,
                         const struct vrs_cell *cells, size_t count)
{
    for (size_t i = 0; i < count && database->status == VRS_OK; i++)
        check(database, bind_cell(database, statement, (int)i + 1, &cells[i]));
    if (database->status != VRS_OK)
        return;
    check(database, sqlite3_step(statement));
    sqlite3_reset(statement);
}
