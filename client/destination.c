#include "client/destination.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/formats/document.h"
#include "base/home.h"
#include "client/login.h"

#define CA_FILE_MAX_BYTES (2 << 20)
#define SYSTEM_FILE_MAX_BYTES 65536

static int take_urls(const struct strings *urls, struct destination *out, struct error *err)
{
    if (urls->count == 0 || urls->count > DESTINATION_MAX_SERVERS)
        return error_set(err, ERR_USAGE, "name from 1 to %d servers", DESTINATION_MAX_SERVERS);
    CLEANUP(strings_done) struct strings spelled = {0};
    for (; out->count < urls->count; out->count++) {
        if (address_parse(urls->items[out->count], &out->servers[out->count], err) < 0)
            return urls->count > 1 ? error_wrap(err, "server %zu", out->count + 1) : -1;
        strings_add(&spelled, out->servers[out->count].url);
    }
    out->urls = strings_join(&spelled, ",");
    return 0;
}

static int take_list(const char *list, struct destination *out, struct error *err)
{
    CLEANUP(strings_done) struct strings urls = {0};
    address_split_list(list, &urls);
    return take_urls(&urls, out, err);
}

static int read_authorities(const char *path, struct destination *out, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (document_read_text(path, CA_FILE_MAX_BYTES, &text, err) < 0)
        return -1;
    if (!strstr(buf_text(&text), "-----BEGIN CERTIFICATE-----"))
        return error_set(err, ERR_USAGE,
                         "%s has no certificate in PEM form; `openssl x509 -inform DER` converts "
                         "a binary one",
                         path);
    out->authorities = buf_take(&text);
    return 0;
}

static bool names(const struct destination *destination, const char *url)
{
    for (size_t i = 0; i < destination->count; i++)
        if (strcmp(destination->servers[i].url, url) == 0)
            return true;
    return false;
}

static bool lies_within(const struct destination *some, const struct destination *all)
{
    for (size_t i = 0; i < some->count; i++)
        if (!names(all, some->servers[i].url))
            return false;
    return true;
}

static int parse_pin(const json_t *root, struct destination *out, struct error *err)
{
    static const char *const keys[] = {"url", "ca_file", NULL};
    CLEANUP(strings_done) struct strings lists = {0};
    CLEANUP(string_free) char *ca_file = NULL;
    if (json_expect_keys(root, keys, err) < 0 ||
        json_get_strings(root, "url", REQUIRED, &lists, err) < 0 ||
        json_get_text(root, "ca_file", OPTIONAL, &ca_file, err) < 0)
        return -1;
    CLEANUP(string_free) char *list = strings_join(&lists, ",");
    if (take_list(list, out, err) < 0)
        return json_blame(err, root, "url");
    if (ca_file && ca_file[0] != '/')
        error_format(err, ERR_USAGE, "\"ca_file\" must be an absolute path");
    else if (!ca_file || read_authorities(ca_file, out, err) == 0)
        return 0;
    return json_blame(err, root, "ca_file");
}

/* A file that may be there but cannot be read is an error, never the lack of a pin. */
static int read_pin(struct destination *out, struct error *err)
{
    if (lstat(DESTINATION_SYSTEM_FILE, &(struct stat){0}) < 0 && errno == ENOENT)
        return 0;
    CLEANUP(document_done) struct document document = {0};
    if (document_open(DESTINATION_SYSTEM_FILE, SYSTEM_FILE_MAX_BYTES, &document, err) < 0)
        return -1;
    return parse_pin(document.root, out, err) < 0 ? document_blame(&document, err) : 0;
}

static int obey_pin(const struct destination *pin, const char *ca_file, struct destination *out,
                    struct error *err)
{
    if (!lies_within(out, pin))
        return error_set(err, ERR_USAGE,
                         DESTINATION_SYSTEM_FILE " pins this machine to %s, so %s cannot be used",
                         pin->urls, out->urls);
    if (ca_file)
        return error_set(err, ERR_USAGE,
                         DESTINATION_SYSTEM_FILE " decides which authorities this machine trusts");
    out->pinned = true;
    out->authorities = xstrdup_optional(pin->authorities);
    return out->count ? 0 : take_list(pin->urls, out, err);
}

static bool uses_tls(const struct destination *destination)
{
    for (size_t i = 0; i < destination->count; i++)
        if (destination->servers[i].transport == TRANSPORT_TLS)
            return true;
    return false;
}

static int choose_authorities(const char *ca_file, const struct login *login,
                              struct destination *out, struct error *err)
{
    if (ca_file)
        return read_authorities(ca_file, out, err);
    if (setting_of("WRIT_CA_FILE") && uses_tls(out))
        return read_authorities(setting_of("WRIT_CA_FILE"), out, err) < 0
                   ? error_wrap(err, "WRIT_CA_FILE")
                   : 0;
    out->authorities = out->logged_in ? xstrdup_optional(login->authorities) : NULL;
    return 0;
}

int destination_load(const char *urls, const char *ca_file, struct destination *out,
                     struct error *err)
{
    const char *asked = urls ? urls : setting_of("WRIT_URL");
    if (asked && take_list(asked, out, err) < 0)
        return urls ? -1 : error_wrap(err, "WRIT_URL");
    out->pinned = asked && strcmp(asked, "unix:" DESTINATION_GATEWAY) == 0;
    if (out->pinned)
        return 0;

    CLEANUP(destination_done) struct destination pin = {0};
    CLEANUP(destination_done) struct destination saved = {0};
    CLEANUP(login_done) struct login login = {0};
    if (read_pin(&pin, err) < 0 || (pin.count && obey_pin(&pin, ca_file, out, err) < 0) ||
        login_read(&login, err) < 0)
        return -1;
    if (login.urls && take_list(login.urls, &saved, err) < 0)
        return error_wrap(err, LOGIN_FILE);
    if (!out->count &&
        (login.urls ? take_list(login.urls, out, err) : destination_local(out, err)) < 0)
        return -1;
    /* The pin vouches that its servers are one installation, so it may gain some later. */
    out->logged_in =
        login.urls && (out->pinned ? names(&pin, saved.servers[0].url) : lies_within(out, &saved));
    return out->pinned ? 0 : choose_authorities(ca_file, &login, out, err);
}

int destination_local(struct destination *out, struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ(&home, err) < 0)
        return -1;
    CLEANUP(strings_done) struct strings urls = {0};
    strings_adopt(&urls, xasprintf("unix:%s/" HOME_SOCKET, home));
    return take_urls(&urls, out, err);
}

char *destination_ca_variable(void)
{
    return setting_of("WRIT_CA_FILE") ? realpath(setting_of("WRIT_CA_FILE"), NULL) : NULL;
}

void destination_copy(const struct destination *destination, struct destination *out)
{
    *out = *destination;
    for (size_t i = 0; i < destination->count; i++)
        address_copy(&destination->servers[i], &out->servers[i]);
    out->urls = xstrdup(destination->urls);
    out->authorities = xstrdup_optional(destination->authorities);
}

void destination_done(struct destination *destination)
{
    while (destination->count > 0)
        address_done(&destination->servers[--destination->count]);
    string_free(&destination->urls);
    string_free(&destination->authorities);
}
