#include "server/broker/binding.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "server/broker/header.h"
#include "server/broker/libcurl.h"

#define URL_MAX_BYTES 1024
#define WORD_MAX_BYTES 64

static const struct known_provider {
    const char *name;
    const char *url;
    const char *header;
} providers[] = {
    {"anthropic", "https://api.anthropic.com", "x-api-key"},
    {"openai", "https://api.openai.com/v1", "Authorization"},
    {"gemini", "https://generativelanguage.googleapis.com", "x-goog-api-key"},
    {"claude-subscription", "https://api.anthropic.com", "Authorization"},
    {"codex-subscription", "https://chatgpt.com/backend-api/codex", "Authorization"},
    {"gemini-subscription", "https://cloudcode-pa.googleapis.com", "Authorization"},
};

static const struct known_provider *provider_named(const char *name)
{
    for (size_t i = 0; i < COUNT(providers); i++)
        if (strcmp(name, providers[i].name) == 0)
            return &providers[i];
    return NULL;
}

const char *binding_likely_header(const char *name)
{
    const struct known_provider *provider = provider_named(name);
    return provider ? provider->header : "x-api-key";
}

static void url_free(CURLU **url)
{
    libcurl->url_cleanup(*url);
}

static void part_free(char **part)
{
    libcurl->free(*part);
}

static bool has_part(CURLU *url, CURLUPart which)
{
    CLEANUP(part_free) char *part = NULL;
    return libcurl->url_get(url, which, &part, 0) == CURLUE_OK;
}

static bool is_on_loopback(CURLU *url)
{
    CLEANUP(part_free) char *host = NULL;
    struct in_addr address;
    return libcurl->url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
           (strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
            (inet_pton(AF_INET, host, &address) == 1 &&
             ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET));
}

static bool is_printable(const char *text)
{
    while (*text > ' ' && *text <= '~')
        text++;
    return !*text;
}

/* No message repeats the URL, in which a key may have been put by mistake. */
static int check_url(char *text, struct error *err)
{
    if (libcurl_load(err) < 0)
        return -1;
    CLEANUP(url_free) CURLU *url = libcurl->url();
    bool is_plain = text_starts_with(text, "http://");
    if ((!is_plain && !text_starts_with(text, "https://")) || strlen(text) > URL_MAX_BYTES ||
        !is_printable(text) || libcurl->url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK)
        return error_set(err, ERR_USAGE,
                         "\"url\" must be like https://api.example.com/v1, in up to %d bytes",
                         URL_MAX_BYTES);
    if (has_part(url, CURLUPART_USER) || strpbrk(text, "?#"))
        return error_set(err, ERR_USAGE, "\"url\" cannot have a user, a query or a fragment");
    if (is_plain && !is_on_loopback(url))
        return error_set(err, ERR_USAGE,
                         "\"url\" would send the key unencrypted; beyond loopback use https://");
    for (size_t len = strlen(text); text[len - 1] == '/'; len--)
        text[len - 1] = '\0';
    return 0;
}

static bool is_word(const char *text)
{
    return strlen(text) <= WORD_MAX_BYTES && !text[strspn(text, NAME_ALNUM "-_")];
}

int binding_read(const char *name, const json_t *object, struct binding *out, struct error *err)
{
    if (json_get_text(object, "url", OPTIONAL, &out->url, err) < 0 ||
        json_get_text(object, "header", OPTIONAL, &out->header, err) < 0 ||
        json_get_text(object, "scheme", OPTIONAL, &out->scheme, err) < 0 ||
        json_get_bool(object, "git", OPTIONAL, &out->git, err) < 0)
        return -1;
    const struct known_provider *provider = provider_named(name);
    if (provider && !out->url)
        out->url = xstrdup(provider->url);
    if (!out->url)
        return error_set(err, ERR_USAGE,
                         "the secret \"%s\" needs a \"url\" (--url): the one place where its key "
                         "may be sent",
                         name);
    if (!out->header)
        out->header = xstrdup(provider ? provider->header : "Authorization");
    const char *usual_scheme = out->git ? "Basic" : "Bearer";
    if (!out->scheme)
        out->scheme = xstrdup(strcasecmp(out->header, "Authorization") == 0 ? usual_scheme : "");
    if (!out->header[0] || !is_word(out->header) || header_is_local(out->header))
        return error_set(err, ERR_USAGE, "\"header\" must be a name alone, like x-api-key");
    if (!is_word(out->scheme))
        return error_set(err, ERR_USAGE, "\"scheme\" must be one word, like Bearer, or empty");
    return check_url(out->url, err);
}

json_t *binding_to_json(const struct binding *binding)
{
    return json_pack("{s:o, s:o, s:o, s:o*}", "url", json_bytes(binding->url), "header",
                     json_bytes(binding->header), "scheme", json_bytes(binding->scheme), "git",
                     binding->git ? json_true() : NULL);
}

int binding_target(const struct binding *binding, const char *path, const char *query, char **out,
                   struct error *err)
{
    if (!is_printable(query) || strchr(query, '#'))
        return error_set(err, ERR_USAGE,
                         "the query has a byte that is not percent-encoded where it should be");
    *out = xasprintf("%s%s%s", binding->url, path, query);
    return 0;
}

void binding_done(struct binding *binding)
{
    string_free(&binding->url);
    string_free(&binding->header);
    string_free(&binding->scheme);
}
