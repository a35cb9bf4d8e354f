#include "cli/init/hosts.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/process.h"
#include "git/repo/checkout.h"
#include "policy/host.h"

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
static char *path_outside(const char *repo)
{
    CLEANUP(string_free) char *siblings = xconcat(repo, CHECKOUT_SUFFIX);
    CLEANUP(strings_done) struct strings kept = {0};
    struct span rest = span_of(setting_of("PATH") ? setting_of("PATH") : "");
    for (struct span entry; span_next(&rest, ':', &entry);) {
        CLEANUP(string_free) char *spelled = span_dup(entry);
        CLEANUP(string_free) char *real = spelled[0] == '/' ? realpath(spelled, NULL) : NULL;
        if (real && !path_below(repo, real) && !path_below(siblings, real) && !strchr(real, ':'))
            strings_add(&kept, real);
    }
    STRINGS_ADD(&kept, "/usr/bin", "/bin");
    CLEANUP(string_free) char *joined = strings_join(&kept, ":");
    return xconcat("PATH=", joined);
}

/* From the root directory, where no project's settings are found. Empty if it fails. */
static char *ask(const char *repo, const char *question, bool with_settings)
{
    struct error unanswered;
    CLEANUP(string_free) char *path = path_outside(repo);
    CLEANUP(fd_close) int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    CLEANUP(strings_done) struct strings words = {0};
    strings_add(&words, "env");
    if (!with_settings)
        STRINGS_ADD(&words, "-i", "HOME=/dev/null");
    STRINGS_ADD(&words, path, OFFLINE, "/bin/sh", "-c", question);
    struct process_options options = {"/usr/bin/env", words.items, path, "/", .log_fd = null};
    struct buf answer = {0};
    if (process_capture(options, QUESTION_TIMEOUT_MS, &answer, &unanswered) < 0)
        buf_done(&answer);
    return buf_take(&answer);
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

char *hosts_from_tool(const char *repo, const char *question, struct strings *rights)
{
    CLEANUP(string_free) char *answer = ask(repo, question, true);
    add_hosts(answer, rights);
    CLEANUP(string_free) char *yours = first_line_without_credentials(answer);
    CLEANUP(string_free) char *plain = yours ? ask(repo, question, false) : NULL;
    CLEANUP(string_free) char *usual = plain ? first_line_without_credentials(plain) : NULL;
    return usual && strcmp(yours, usual) == 0 ? NULL : TAKE(yours);
}
