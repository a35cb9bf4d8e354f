#include "git/repo/config.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"

static const char *const identity_keys[] = {"user.name", "user.email", "author.*", "committer.*",
                                            "init.defaultbranch"};

/* What shapes files and commits. Nothing that holds a secret or starts a tool of the desktop. */
/* clang-format off */
static const char *const allowed_keys[] = {
    "core.autocrlf", "core.eol", "core.safecrlf", "core.filemode", "core.symlinks",
    "core.ignorecase", "core.precomposeunicode", "core.quotepath", "core.whitespace",
    "core.abbrev", "core.commentchar", "core.trustctime", "core.checkstat", "i18n.*",
    "core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse", "checkout.workers",
    "filter.*.clean", "filter.*.smudge", "filter.*.process", "filter.*.required",
    "hook.*.command", "hook.*.event", "hook.*.enabled",
    "merge.*.driver", "merge.*.name", "merge.*.recursive", "merge.conflictstyle", "merge.ff",
    "diff.algorithm", "diff.renames", "pull.rebase", "pull.ff", "push.default",
    "rebase.autosquash", "rebase.autostash", "rerere.enabled", "commit.cleanup",
    "remote.*.fetch", "remote.*.partialclonefilter", "branch.*.merge", "branch.*.rebase",
    "submodule.active", "submodule.*.active", "submodule.*.ignore",
};
/* clang-format on */

/* The same, but their values may be URLs. */
static const char *const url_keys[] = {"remote.*.url", "remote.*.pushurl", "branch.*.remote",
                                       "submodule.*.url", "lfs.url"};

/* Of any other key only the last value counts. */
static const char *const list_keys[] = {"remote.*.url",   "remote.*.pushurl", "remote.*.fetch",
                                        "branch.*.merge", "hook.*.event",     "submodule.active"};

static const char *const known_extensions[] = {
    "extensions.objectformat",    "extensions.worktreeconfig", "extensions.relativeworktrees",
    "extensions.preciousobjects", "extensions.refstorage",     "extensions.noop*",
    "extensions.partialclone",
};

static bool matches_any(const char *const patterns[], size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], key, 0) == 0)
            return true;
    return false;
}

void config_parse(struct config *config)
{
    struct span rest = buf_span(&config->listing);
    for (struct span origin, entry;
         span_next(&rest, '\0', &origin) && span_next(&rest, '\0', &entry);) {
        char *newline = memchr(entry.data, '\n', entry.len);
        if (newline)
            *newline = '\0';
        *APPEND(config->entries, config->count) = (struct config_entry){
            .file = span_starts_with(origin, "file:") ? origin.data + strlen("file:") : NULL,
            .key = entry.data,
            .value = newline ? newline + 1 : "true",
        };
    }
}

const char *config_get(const struct config *config, const char *key)
{
    for (size_t i = config->count; i-- > 0;)
        if (strcmp(config->entries[i].key, key) == 0)
            return config->entries[i].value;
    return NULL;
}

bool config_is_true(const struct config *config, const char *key)
{
    static const char *const falsehoods[] = {"", "0", "false", "no", "off"};
    const char *value = config_get(config, key);
    for (size_t i = 0; value && i < COUNT(falsehoods); i++)
        if (strcasecmp(value, falsehoods[i]) == 0)
            return false;
    return value != NULL;
}

void config_subsections(const struct config *config, const char *section, struct strings *out)
{
    for (size_t i = 0; i < config->count; i++) {
        const char *key = config->entries[i].key;
        const char *first = strchr(key, '.');
        const char *last = strrchr(key, '.');
        if (first != last && span_equals((struct span){key, (size_t)(first - key)}, section))
            strings_add_span(out, (struct span){first + 1, (size_t)(last - first - 1)});
    }
    strings_sort_unique(out);
}

bool config_filter_is_git_crypt(const char *filter)
{
    return strcmp(filter, "git-crypt") == 0 || text_starts_with(filter, "git-crypt-");
}

bool config_filter_is_keyed(const struct config *config, const char *filter)
{
    CLEANUP(string_free) char *mark = xconcat("filter.", filter, ".keyed");
    return config_filter_is_git_crypt(filter) || config_is_true(config, mark);
}

void config_promisors(const struct config *config, struct strings *out)
{
    const char *first = config_get(config, "extensions.partialclone");
    CLEANUP(strings_done) struct strings remotes = {0};
    config_subsections(config, "remote", &remotes);
    for (size_t i = 0; i < remotes.count; i++) {
        CLEANUP(string_free) char *key = xconcat("remote.", remotes.items[i], ".promisor");
        if (config_is_true(config, key) || (first && strcmp(first, remotes.items[i]) == 0))
            strings_add(out, remotes.items[i]);
    }
}

int config_check_layout(const struct config *config, struct error *err)
{
    const char *storage = config_get(config, "extensions.refstorage");
    if (storage && strcmp(storage, "files") != 0 && strcmp(storage, "reftable") != 0)
        return error_set(err, ERR_UNSUPPORTED,
                         "its refs are stored as %s, which Writ does not support", storage);
    for (size_t i = 0; i < config->count; i++) {
        const char *key = config->entries[i].key;
        if (text_starts_with(key, "extensions.") &&
            !matches_any(known_extensions, COUNT(known_extensions), key))
            return error_set(err, ERR_UNSUPPORTED, "it uses %s, which Writ does not support", key);
    }
    return 0;
}

static void format_quoted(struct buf *out, struct span text)
{
    buf_add_char(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.data[i];
        if (byte == '"' || byte == '\\' || byte == '\n')
            buf_add_char(out, '\\');
        buf_add(out, byte == '\n' ? "n" : &byte, 1);
    }
    buf_add_char(out, '"');
}

void config_format(struct buf *out, const char *key, const char *value)
{
    const char *first = strchr(key, '.');
    const char *last = strrchr(key, '.');
    buf_printf(out, "[%.*s", (int)(first - key), key);
    if (first != last) {
        buf_add_char(out, ' ');
        format_quoted(out, (struct span){first + 1, (size_t)(last - first - 1)});
    }
    buf_printf(out, "]\n\t%s = ", last + 1);
    format_quoted(out, span_of(value));
    buf_add_char(out, '\n');
}

bool config_text_has_url(const char *text, const char *url)
{
    CLEANUP(buf_done) struct buf wanted = {0};
    buf_add_text(&wanted, "url = ");
    format_quoted(&wanted, span_of(url));
    return strstr(text, buf_text(&wanted)) != NULL;
}

/* Tokens travel as the password, as the user's name and in the query. ssh needs the name. */
char *config_without_credentials(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    if (!scheme_end)
        return xstrdup(url);
    const char *authority = scheme_end + strlen("://");
    const char *at = memrchr(authority, '@', strcspn(authority, "/"));
    bool plain_ssh_user =
        at && text_starts_with(url, "ssh://") && !memchr(authority, ':', (size_t)(at - authority));
    const char *kept = at && !plain_ssh_user ? at + 1 : authority;
    return xasprintf("%.*s%.*s", (int)(authority - url), url, (int)strcspn(kept, "?#"), kept);
}

/* All levels go into one file, where `git config KEY VALUE` would fail on a second value. */
static bool is_overridden(const struct config *config, const struct config_entry *entry)
{
    return config_get(config, entry->key) != entry->value &&
           !matches_any(list_keys, COUNT(list_keys), entry->key);
}

/* Its commands may hold the key. */
static bool is_of_keyed_filter(const struct config *config, const char *key)
{
    if (fnmatch("filter.*.*", key, 0) != 0)
        return false;
    const char *name = key + strlen("filter.");
    CLEANUP(string_free) char *filter = xstrndup(name, (size_t)(strrchr(name, '.') - name));
    return config_filter_is_keyed(config, filter);
}

void config_format_allowed(struct buf *out, const struct config *config)
{
    config_format_identity(out, config);
    CLEANUP(strings_done) struct strings promisors = {0};
    config_promisors(config, &promisors);
    for (size_t i = 0; i < promisors.count; i++) {
        CLEANUP(string_free) char *key = xconcat("remote.", promisors.items[i], ".promisor");
        if (!strstr(key, "://"))
            config_format(out, key, "true");
    }
    for (size_t i = 0; i < config->count; i++) {
        const struct config_entry *entry = &config->entries[i];
        /* A URL can stand for a remote's name. */
        if (strstr(entry->key, "://") || is_overridden(config, entry) ||
            is_of_keyed_filter(config, entry->key))
            continue;
        if (matches_any(url_keys, COUNT(url_keys), entry->key)) {
            CLEANUP(string_free) char *url = config_without_credentials(entry->value);
            config_format(out, entry->key, url);
        } else if (matches_any(allowed_keys, COUNT(allowed_keys), entry->key)) {
            config_format(out, entry->key, entry->value);
        }
    }
}

void config_format_identity(struct buf *out, const struct config *config)
{
    for (size_t i = 0; i < config->count; i++)
        if (matches_any(identity_keys, COUNT(identity_keys), config->entries[i].key) &&
            !is_overridden(config, &config->entries[i]))
            config_format(out, config->entries[i].key, config->entries[i].value);
}

void config_done(struct config *config)
{
    buf_done(&config->listing);
    free(config->entries);
    *config = (struct config){0};
}
