#include "cli/project/hosts.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/kit/process.h"
#include "executor/paths/installations.h"
#include "executor/paths/toolchains.h"
#include "policy/pattern/host.h"

#define QUESTION_TIMEOUT_MS 15000
#define URL_ENDS " \t\n\"'|,}"

/* So that asking downloads nothing. */
#define OFFLINE "GOTOOLCHAIN=local", "COREPACK_ENABLE_NETWORK=0", "npm_config_update_notifier=false"

/* Cuts the next http or https URL off *rest. *host has its port, if any, and no credentials. */
static bool next_url(const char **rest, const char **scheme, struct span *host, struct span *path)
{
    for (const char *at = *rest; (at = strstr(at, "http")); at++) {
        *scheme = text_starts_with(at, "http://") ? "http://" : "https://";
        if (!text_starts_with(at, *scheme))
            continue;
        const char *start = at + strlen(*scheme);
        const char *sign = memrchr(start, '@', strcspn(start, "/ \t\n\""));
        start = sign ? sign + 1 : start;
        *host = (struct span){start, strcspn(start, URL_ENDS "/?#")};
        *path = (struct span){start + host->len, strcspn(start + host->len, URL_ENDS "?#")};
        *rest = path->data + strcspn(path->data, URL_ENDS);
        return true;
    }
    return false;
}

static void add_hosts(const char *text, struct strings *rights)
{
    const char *scheme = NULL;
    for (struct span host, path; next_url(&text, &scheme, &host, &path);) {
        struct error no_host;
        CLEANUP(buf_done) struct buf normal = {0};
        if (host_normalize(host, &normal, &no_host) < 0)
            continue;
        struct span name;
        struct span port;
        host_split(buf_span(&normal), &name, &port);
        const char *usual = strcmp(scheme, "http://") == 0 ? ":80" : ":443";
        CLEANUP(string_free) char *right = xconcat("net:", normal.data, port.len ? "" : usual);
        if (rights->count <= HOSTS_MAX && !strings_contain(rights, right))
            strings_add(rights, right);
    }
}

void hosts_from_lines(struct span text, const char *const markers[], struct strings *rights)
{
    for (struct span line; span_next(&text, '\n', &line);) {
        CLEANUP(string_free) char *copy = span_dup(span_trim(line));
        for (const char *const *marker = markers; *marker && copy[0] != '#'; marker++)
            if (strstr(copy, *marker))
                add_hosts(strstr(copy, *marker), rights);
    }
}

/* An active environment or node_modules/.bin would let the repository supply the tool. */
static char *path_outside(const struct strings *checkouts)
{
    CLEANUP(strings_done) struct strings kept = {0};
    CLEANUP(strings_done) struct strings entries = {0};
    toolchains_search_path(&entries);
    for (size_t i = 0; i < entries.count; i++) {
        CLEANUP(string_free) char *real = realpath(entries.items[i], NULL);
        if (real && !path_below_any(checkouts, real) && !strchr(real, ':'))
            strings_add(&kept, real);
    }
    STRINGS_ADD(&kept, "/usr/bin", "/bin");
    CLEANUP(string_free) char *joined = strings_join(&kept, ":");
    return xconcat("PATH=", joined);
}

/*
 * From the root directory, where no project's settings are found. Empty if it fails. With a `home`,
 * which is HOME=DIRECTORY, the user's settings are not found either.
 */
static char *ask(const struct strings *checkouts, const char *question, const char *home)
{
    struct error unanswered;
    CLEANUP(string_free) char *path = path_outside(checkouts);
    CLEANUP(fd_close) int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    CLEANUP(strings_done) struct strings words = {0};
    strings_add(&words, "env");
    if (home)
        STRINGS_ADD(&words, "-i", home);
    STRINGS_ADD(&words, path, OFFLINE, "/bin/sh", "-c", question);
    struct process_options options = {"/usr/bin/env", words.items, path, "/", .log_fd = null};
    struct buf answer = {0};
    if (process_capture(options, QUESTION_TIMEOUT_MS, &answer, &unanswered) < 0)
        buf_done(&answer);
    return buf_take(&answer);
}

/* Yarn stops at a home that is no directory. */
static char *ask_as_new_user(const struct strings *checkouts, const char *question)
{
    struct error it_is_small;
    char home[] = "HOME=/tmp/writ-init-XXXXXX";
    char *directory = mkdtemp(home + strlen("HOME="));
    if (!directory)
        return NULL;
    char *answer = ask(checkouts, question, home);
    (void)!tree_remove(directory, &it_is_small);
    return answer;
}

/* Keeps what stands between the URLs, as in Go's "URL,direct". NULL if there is no URL. */
static char *first_line_without_credentials(const char *answer)
{
    CLEANUP(string_free) char *line = xstrndup(answer, strcspn(answer, "\n"));
    CLEANUP(buf_done) struct buf clean = {0};
    const char *scheme = NULL;
    const char *rest = line;
    const char *copied = line;
    for (struct span host, path; next_url(&rest, &scheme, &host, &path); copied = rest)
        buf_printf(&clean, "%.*s%s%.*s%.*s", (int)(strstr(copied, scheme) - copied), copied, scheme,
                   (int)host.len, host.data, (int)path.len, path.data);
    /* A password with a bare slash in it has been taken for a host and a path. */
    return clean.len > 0 && !strchr(clean.data, '@') ? xconcat(clean.data, rest) : NULL;
}

char *hosts_from_tool(const struct strings *checkouts, const char *question, struct strings *rights)
{
    CLEANUP(string_free) char *answer = ask(checkouts, question, NULL);
    add_hosts(answer, rights);
    CLEANUP(string_free) char *yours = first_line_without_credentials(answer);
    CLEANUP(string_free) char *plain = yours ? ask_as_new_user(checkouts, question) : NULL;
    CLEANUP(string_free) char *usual = plain ? first_line_without_credentials(plain) : NULL;
    return usual && strcmp(yours, usual) == 0 ? NULL : TAKE(yours);
}
