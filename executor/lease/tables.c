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
    if (bytes.data)
        munmap((char *)bytes.data, bytes.len);
}

/* Empty if the file cannot be read. */
static struct span map(const char *path)
{
    struct stat status;
    CLEANUP(fd_close) int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return (struct span){0};
    size_t len = (size_t)status.st_size;
    const char *bytes = mmap(NULL, len, PROT_READ, MAP_PRIVATE, file, 0);
    return bytes == MAP_FAILED ? (struct span){0} : (struct span){bytes, len};
}

/* A damaged one is removed, so that the next request is sent its rules. */
static bool find(struct rule_table *table)
{
    CLEANUP(string_free) char *directory = find_directory();
    if (!directory || !is_key(table->key))
        return false;
    CLEANUP(string_free) char *path = path_join(directory, table->key);
    struct span bytes = map(path);
    if (!rule_table_is_whole(bytes, table->key)) {
        unmap(bytes);
        unlink(path);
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
    /* One that has been cut short or swapped is not named, so it is sent again. */
    for (size_t i = 0, named = 0; i < names.count && named < MAX_KEPT; i++) {
        if (!is_key(names.items[i]))
            continue;
        CLEANUP(string_free) char *path = path_join(directory, names.items[i]);
        struct span bytes = map(path);
        if (rule_table_has_key(bytes, names.items[i]))
            buf_printf(&keys, "%s%s", named++ ? "," : "", names.items[i]);
        unmap(bytes);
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

/* A failure costs only time. It is durable, since a file with holes in it would fail a run. */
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
    if (grant_from_json_with(value, find, out, err) < 0)
        return -1;
    for (size_t i = 0; i < (*out)->table_count; i++)
        if ((*out)->tables[i].is_new)
            keep(&(*out)->tables[i]);
    return 0;
}
