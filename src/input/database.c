#include "input/database.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/units.h"
#include "input/database_query.h"

#include <ctype.h>
#include <pthread.h>
#include <sys/stat.h>

#define MAGIC "SQLite format 3"
#define READ_ONLY_VFS "vramscope-read-only"

enum {
    HEADER_BYTES = 100,
    OWN_APPLICATION_ID = 0x56525331,
    MAX_SQL_BYTES = 1 << 20,
    SPARE_BUDGET_BYTES = 16 << 20,
};

/* Even for a read-only connection, SQLite would create a -wal file, open it for writing and delete
 * it. This file system does none of that, and takes no locks, so it needs no -shm file either. */
static sqlite3_vfs read_only_vfs, *lockless_vfs;

static int open_read_only(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                          int *out_flags)
{
    flags &= ~(SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_EXCLUSIVE |
               SQLITE_OPEN_DELETEONCLOSE);
    /* Under root, SQLite would set the owner of these two kinds. */
    if (flags & (SQLITE_OPEN_WAL | SQLITE_OPEN_MAIN_JOURNAL))
        flags = SQLITE_OPEN_SUBJOURNAL;
    file->pMethods = NULL;
    return name ? lockless_vfs->xOpen(vfs, name, file, flags | SQLITE_OPEN_READONLY, out_flags)
                : SQLITE_CANTOPEN;
}

static int delete_nothing(sqlite3_vfs *vfs, const char *name, int syncs_folder)
{
    (void)vfs, (void)name, (void)syncs_folder;
    return SQLITE_OK;
}

static void register_vfs(void)
{
    if (!(lockless_vfs = sqlite3_vfs_find("unix-none")))
        return;
    read_only_vfs = *lockless_vfs;
    read_only_vfs.zName = READ_ONLY_VFS;
    read_only_vfs.xOpen = open_read_only;
    read_only_vfs.xDelete = delete_nothing;
    sqlite3_vfs_register(&read_only_vfs, false);
}

/* Of the database, or of the file beside it that has this suffix; all 0 if there is none. */
static struct stat status_of(struct vrs_database *database, const char *suffix)
{
    const char *path = vrs_arena_format(&database->arena, "%s%s", database->real_path, suffix);
    struct stat status;
    bool exists = vrs_database_check_memory(database, path) && stat(path, &status) == 0;
    return exists ? status : (struct stat){0};
}

static uint64_t stamp_of(struct vrs_database *database)
{
    struct stat files[] = {status_of(database, ""), status_of(database, "-wal")};
    uint64_t stamp = 0;
    for (size_t i = 0; i < VRS_COUNT(files); i++)
        if (files[i].st_size)
            stamp = vrs_hash_pair(stamp + (uint64_t)files[i].st_size,
                                  vrs_hash_pair((uint64_t)files[i].st_mtim.tv_sec,
                                                (uint64_t)files[i].st_mtim.tv_nsec));
    return stamp;
}

static uint64_t big_endian(const uint8_t *bytes, size_t count)
{
    uint64_t value = 0;
    while (count--)
        value = value << 8 | *bytes++;
    return value;
}

/* SQLite reads what is missing of a last page as zeros, and calls any other cut "malformed". */
static vrs_status check_length(struct vrs_database *database, uint64_t bytes, bool has_log)
{
    uint8_t header[HEADER_BYTES] = {0};
    FILE *file = fopen(database->real_path, "rbe");
    if (!file)
        return vrs_io_error("open", database->path);
    bool has_header = fread(header, sizeof header, 1, file) == 1;
    fclose(file);

    database->is_in_wal_mode = header[18] == 2;
    uint64_t page_bytes = big_endian(header + 16, 2) == 1 ? 1 << 16 : big_endian(header + 16, 2);
    bool states_length = !has_log && memcmp(header + 24, header + 92, 4) == 0;
    uint64_t whole_bytes = states_length ? page_bytes * big_endian(header + 28, 4) : 0;
    if (has_header && bytes >= whole_bytes)
        return VRS_OK;
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s is an SQLite database that is cut short: it ends at byte %s%s%s. Was it "
                    "still being written or copied? " VRS_COPY_AGAIN,
                    database->path, COUNT(bytes), has_header ? " of " : "",
                    has_header ? COUNT(whole_bytes) : "");
}

static char *uri_of(const char *path, bool stands_alone)
{
    sqlite3_str *uri = sqlite3_str_new(NULL);
    sqlite3_str_appendall(uri, *path == '/' ? "file://" : "file:");
    for (; *path; path++)
        sqlite3_str_appendf(uri, *path == '/' ? "/" : "%%%02X", (uint8_t)*path);
    sqlite3_str_appendall(uri, stands_alone ? "?immutable=1" : "");
    return sqlite3_str_finish(uri);
}

static void connect_to(struct vrs_database *database, bool stands_alone)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    VRS_SCOPED(vrs_sqlite_free_at) char *uri = uri_of(database->real_path, stands_alone);
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    if (!vrs_database_check_memory(database, uri) ||
        !vrs_query_check(database, sqlite3_open_v2(uri, &database->handle, flags, READ_ONLY_VFS),
                         "its header"))
        return;

    sqlite3 *handle = database->handle;
    sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_drop_modules(handle, NULL);
    sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, VRS_DATABASE_MAX_VALUE_BYTES);
    sqlite3_limit(handle, SQLITE_LIMIT_SQL_LENGTH, MAX_SQL_BYTES);
    /* The exclusive mode keeps the index of a -wal file in memory. */
    const char *settings = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA cell_size_check = ON";
    vrs_query_check(database, sqlite3_exec(handle, settings, NULL, NULL, NULL), "its header");
}

static struct vrs_digest key_of(const char *name)
{
    struct vrs_digest key = {0};
    for (; *name; name++)
        key = vrs_digest_word(key, (uint64_t)tolower((uint8_t)*name));
    return key;
}

enum vrs_table_kind vrs_table_kind_of(const struct vrs_database *database, const char *table)
{
    struct vrs_digest key = key_of(table);
    return (enum vrs_table_kind)vrs_map_get(&database->kinds, key.low, key.high);
}

static void list_tables(struct vrs_database *database)
{
    const char *place = "its list of tables";
    VRS_SCOPED(vrs_query_finalize_at)
    sqlite3_stmt *query = vrs_query_prepare(
        database, "SELECT name, rootpage > 0 FROM sqlite_master WHERE type IN ('table', 'view')",
        place);
    while (vrs_query_step(database, query, place)) {
        const char *name = vrs_database_keep(database, vrs_query_text(database, query, 0)) ?: "";
        enum vrs_table_kind kind = sqlite3_column_int(query, 1) ? VRS_TABLE_STORED : VRS_TABLE_CODE;
        struct vrs_digest key = key_of(name);
        vrs_database_check_memory(
            database, vrs_map_put(&database->kinds, key.low, key.high, kind) &&
                          (kind != VRS_TABLE_STORED || vrs_array_push(&database->tables, name)));
    }
}

bool vrs_is_database(const struct vrs_infile *file)
{
    /* Making a copy, as an earlier look at a compressed one did, uses up the window. */
    return file->copy_path ||
           (vrs_infile_left(file) >= sizeof MAGIC && memcmp(file->at, MAGIC, sizeof MAGIC) == 0);
}

vrs_status vrs_database_init(struct vrs_database *database, struct vrs_infile *file)
{
    *database = (struct vrs_database){.path = file->path};
    const char *path;
    if (!vrs_database_check(database, vrs_infile_seekable_path(file, &path)))
        return database->status;
    /* A -wal file lies beside the database itself, not beside a link to it. */
    VRS_AUTO_FREE char *real_path = realpath(path, NULL);
    if (!(database->real_path = vrs_database_keep(database, real_path ?: path)))
        return database->status;

    uint64_t bytes = (uint64_t)status_of(database, "").st_size;
    uint64_t log_bytes = (uint64_t)status_of(database, "-wal").st_size;
    bool has_journal = status_of(database, "-journal").st_size;
    database->stamp = stamp_of(database);
    database->budget_bytes = SPARE_BUDGET_BYTES + (bytes + log_bytes) * VRS_DATABASE_MAX_EXPANSION;
    if (vrs_database_check(database, check_length(database, bytes, log_bytes || has_journal)))
        connect_to(database, !log_bytes && (!has_journal || database->is_in_wal_mode));
    list_tables(database);
    return database->status;
}

void vrs_database_deinit(struct vrs_database *database)
{
    sqlite3_finalize(database->json_query);
    sqlite3_close(database->handle);
    vrs_map_deinit(&database->kinds);
    vrs_array_deinit(&database->tables);
    vrs_array_deinit(&database->gaps);
    vrs_arena_deinit(&database->arena);
}

vrs_status vrs_database_finish(struct vrs_database *database)
{
    /* A change explains any error that came of it. */
    vrs_status status = database->status;
    database->status = VRS_OK;
    if (database->real_path && stamp_of(database) != database->stamp && !database->status)
        status = vrs_fail(VRS_ERROR_BUSY,
                          "%s changed while it was being read. Wait for its writer, or take a "
                          "copy with `sqlite3 FILE '.backup COPY'`",
                          database->path);
    return database->status = database->status ?: status;
}

bool vrs_database_has(const struct vrs_database *database, const char *table)
{
    return vrs_table_kind_of(database, table) != VRS_TABLE_ABSENT;
}

vrs_status vrs_database_refuse(struct vrs_database *database)
{
    VRS_SCOPED(vrs_query_finalize_at)
    sqlite3_stmt *query = vrs_query_prepare(database, "PRAGMA application_id", "its header");
    if (!vrs_query_step(database, query, "its header") && database->status)
        return database->status;
    if (sqlite3_column_int(query, 0) == OWN_APPLICATION_ID)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s is vramscope's own SQLite export, which is for queries with sqlite3. "
                        "Give the trace that it was made from",
                        database->path);
    if (!database->tables.count)
        return vrs_fail(VRS_ERROR_FORMAT, "%s is an SQLite database with no tables. %s",
                        database->path,
                        database->is_in_wal_mode ? "If it had a -wal file, put that beside it"
                                                 : VRS_COPY_AGAIN);
    if (vrs_database_has(database, "StringTable"))
        return vrs_fail(VRS_ERROR_UNSUPPORTED,
                        "%s looks like a profile from nvprof, which vramscope does not read. "
                        "Record with `nsys profile --cuda-memory-usage=true --export=sqlite`",
                        database->path);
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s is an SQLite database, but not from Nsight Systems (`nsys export --type "
                    "sqlite`) or rocprofv3: its first table is %.80s",
                    database->path, database->tables.items[0]);
}
