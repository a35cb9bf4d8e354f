#include "executor/lease/tables.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"

#define MAX_KEPT 16

/* NULL where there is no home. */
static char *find_directory(void)
{
    struct error ignored;
    CLEANUP(string_free) char *home = NULL;
    return home_of_writ(&home, &ignored) < 0 ? NULL : path_join(home, TABLES);
}

static bool is_key(const char *name)
{
    return strspn(name, "0123456789abcdef") == RULE_TABLE_KEY_DIGITS &&
           !name[RULE_TABLE_KEY_DIGITS];
}

static void unmap(struct span bytes)
{
    munmap((char *)bytes.data, bytes.len);
}

static bool map(struct rule_table *table)
{
    struct stat status;
    CLEANUP(string_free) char *directory = find_directory();
    CLEANUP(string_free) char *path = directory ? path_join(directory, table->key) : NULL;
    CLEANUP(fd_close) int file = path && is_key(table->key) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0 || fstat(file, &status) < 0)
        return false;
    size_t len = (size_t)status.st_size;
    struct span bytes = {mmap(NULL, len, PROT_READ, MAP_PRIVATE, file, 0), len};
    if (bytes.data == MAP_FAILED)
        return false;
    if (!rule_table_is_whole(bytes)) {
        unmap(bytes);
        return false;
    }
    table->bytes = bytes;
    table->release = unmap;
    return true;
}

char *tables_list(void)
{
    struct error none;
    struct buf keys = {0};
    CLEANUP(string_free) char *directory = find_directory();
    CLEANUP(strings_done) struct strings names = {0};
    if (!directory || directory_list(directory, &names, &none) < 0)
        return xstrdup("none");
    /* One that has been cut short is not named, so it is sent again. */
    for (size_t i = 0, named = 0; i < names.count && named < MAX_KEPT; i++) {
        struct rule_table table = {0};
        if (!is_key(names.items[i]))
            continue;
        memcpy(table.key, names.items[i], sizeof(table.key));
        if (!map(&table))
            continue;
        unmap(table.bytes);
        buf_printf(&keys, "%s%s", named++ ? "," : "", table.key);
    }
    return keys.len ? buf_take(&keys) : xstrdup("none");
}

static void remove_oldest(const char *directory)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(directory, &names, &ignored) < 0 || names.count <= MAX_KEPT)
        return;
    CLEANUP(string_free) char *oldest = NULL;
    time_t oldest_s = 0;
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        CLEANUP(string_free) char *path = path_join(directory, names.items[i]);
        if (lstat(path, &status) < 0 || (oldest && status.st_mtime >= oldest_s))
            continue;
        string_free(&oldest);
        oldest = TAKE(path);
        oldest_s = status.st_mtime;
    }
    if (oldest)
        unlink(oldest);
}

/* A failure costs only time. It is durable, since a file with holes in it would lack denies. */
static void keep(const struct rule_table *table)
{
    struct error ignored;
    CLEANUP(string_free) char *directory = find_directory();
    CLEANUP(string_free) char *path = directory ? path_join(directory, table->key) : NULL;
    if (path && directory_make(directory, &ignored) == 0 &&
        file_replace(path, table->bytes, FILE_DURABLE, &ignored) == 0)
        remove_oldest(directory);
}

int tables_read_grant(const json_t *value, struct grant **out, struct error *err)
{
    if (grant_from_json_with(value, map, out, err) < 0)
        return -1;
    for (size_t i = 0; i < (*out)->table_count; i++)
        if ((*out)->tables[i].is_new)
            keep(&(*out)->tables[i]);
    return 0;
}
