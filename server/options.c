#include "server/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/home.h"
#include "base/text.h"
#include "server/store/storage.h"

#define MIN_AUDIT_RECORDS 100
#define MAX_DURATION_MS ((int64_t)24 * 3600 * 1000)

/* Each reads one kind of value into its member of struct server_options. */

static int read_switch(const char *text, void *out, struct error *err)
{
    (void)text;
    (void)err;
    *(bool *)out = true;
    return 0;
}

static int read_text(const char *text, void *out, struct error *err)
{
    const char **member = out;
    if (*member || !text[0])
        return error_set(err, ERR_USAGE, "give it once, with a value");
    *member = text;
    return 0;
}

static int read_duration(const char *text, void *out_ms, struct error *err)
{
    return duration_parse(text, out_ms, err);
}

/* Rounds up to whole seconds, which is what runs are told. */
static int read_seconds(const char *text, void *out_ms, struct error *err)
{
    int64_t ms = 0;
    if (duration_parse(text, &ms, err) < 0)
        return -1;
    if (ms > MAX_DURATION_MS)
        return error_set(err, ERR_USAGE, "it is at most 24h");
    *(int64_t *)out_ms = (ms + 999) / 1000 * 1000;
    return 0;
}

static int read_rate(const char *text, void *out, struct error *err)
{
    return rate_parse(text, out, err);
}

static int read_records(const char *text, void *out, struct error *err)
{
    if (!text_to_number(span_of(text), INT64_MAX / 2, out) || *(int64_t *)out < MIN_AUDIT_RECORDS)
        return error_set(err, ERR_USAGE, "expected a whole number from %d up", MIN_AUDIT_RECORDS);
    return 0;
}

static int read_format(const char *text, void *is_json, struct error *err)
{
    *(bool *)is_json = strcmp(text, "json") == 0;
    if (!*(bool *)is_json && strcmp(text, "text") != 0)
        return error_set(err, ERR_USAGE, "expected text or json");
    return 0;
}

#define AT(member) offsetof(struct server_options, member)

/* clang-format off */
static const struct setting {
    const char *name;
    const char *placeholder; /* empty for a switch */
    int (*read)(const char *text, void *out, struct error *err);
    size_t offset;
    const char *help;
} settings[] = {
    {"listen", "HOST:PORT", read_text, AT(listen), "also serve on TCP; port 0 picks a free one"},
    {"tls-cert", "FILE", read_text, AT(tls_cert),
     "the certificate and its chain; required beyond loopback"},
    {"tls-key", "FILE", read_text, AT(tls_key),
     "its private key; both are read again when they change"},
    {"rate-limit", "COUNT/PERIOD", read_rate, AT(token_rate),
     "calls by one token (with TLS 10000/10s, else off)"},
    {"failure-limit", "COUNT/PERIOD", read_rate, AT(failure_rate),
     "failures to authenticate (with TLS 100/10s, else off)"},
    {"lease", "DURATION", read_seconds, AT(lease_ms),
     "how long a run may go without the server (15s)"},
    {"request-timeout", "DURATION", read_seconds, AT(request_timeout_ms),
     "how long a client may take over a request, or idle (60s)"},
    {"managed-policy", "FILE", read_text, AT(managed_policy),
     "a ceiling that no API call can change; later starts need it too"},
    {"store", "URL", read_text, AT(store),
     "use PostgreSQL, which several servers may share (or WRIT_STORE)"},
    {"max-lag", "DURATION", read_seconds, AT(max_lag_ms),
     "how long to answer without word from that database (3s)"},
    {"move", "", read_switch, AT(move), "move writ.db into that database, and exit"},
    {"restore", "FILE", read_text, AT(restore), "do the work of `writ server restore`, and exit"},
    {"keys", "keep|revoke", read_text, AT(keys), "as for that command"},
    {"replace", "", read_switch, AT(replace), "the same"},
    {"audit-records", "COUNT", read_records, AT(retention.max_records),
     "how many audit records to keep (1000000)"},
    {"audit-age", "DURATION", read_duration, AT(retention.max_age_ms),
     "how long to keep them (for ever)"},
    {"log-format", "text|json", read_format, AT(log_json), "of standard error (text)"},
    {"log-requests", "", read_switch, AT(log_requests), "log each call's route, actor and outcome"},
    {"unconfined", "", read_switch, AT(unconfined),
     "do not confine the server with Landlock and seccomp"},
    {"help", "", read_switch, AT(help), "print this"},
    {"version", "", read_switch, AT(version), "print the version"},
};
/* clang-format on */

static const struct server_options defaults = {
    .lease_ms = 15000,
    .request_timeout_ms = 60000,
    .max_lag_ms = 3000,
    .retention.max_records = 1000000,
};

void options_print_help(void)
{
    puts("usage: writd [OPTION...]\n\n"
         "The Writ server. It runs in the foreground on $WRIT_HOME/" HOME_SOCKET ",\n"
         "and `writ` starts it when it is needed.\n");
    for (size_t i = 0; i < COUNT(settings); i++) {
        CLEANUP(string_free)
        char *flag = xasprintf("--%s %s", settings[i].name, settings[i].placeholder);
        printf("  %-28s  %s\n", flag, settings[i].help);
    }
    puts("\nexample:\n  WRIT_HOME=/srv/writ writd --listen 127.0.0.1:8470");
}

static int read_words(int argc, char **argv, struct server_options *out, struct error *err)
{
    struct option flags[COUNT(settings) + 1] = {0};
    for (size_t i = 0; i < COUNT(settings); i++)
        flags[i] = (struct option){settings[i].name, .has_arg = settings[i].placeholder[0] != '\0'};

    for (int at = optind, found = 0, letter;
         (letter = getopt_long(argc, argv, "+:h", flags, &found)) != -1; at = optind) {
        const struct setting *setting = &settings[found];
        if (letter == 'h')
            out->help = true;
        else if (letter == ':')
            return error_set(err, ERR_USAGE, "%s needs a value", argv[at]);
        else if (letter != 0)
            return error_set(err, ERR_USAGE, "unknown option %s", argv[at]);
        else if (setting->read(optarg, (char *)out + setting->offset, err) < 0)
            return error_wrap(err, "--%s", setting->name);
    }
    return optind < argc ? error_set(err, ERR_USAGE, "unexpected argument \"%s\"", argv[optind])
                         : 0;
}

/* A server with TLS is one that is shared. */
static void choose_rates(struct server_options *options)
{
    if (options->tls_cert && options->token_rate.period_ms == 0)
        options->token_rate = (struct rate){10000, 10000};
    if (options->tls_cert && options->failure_rate.period_ms == 0)
        options->failure_rate = (struct rate){100, 10000};
}

static int check_tls(const struct server_options *options, struct error *err)
{
    if (!options->tls_cert != !options->tls_key || (options->tls_cert && !options->listen))
        return error_set(err, ERR_USAGE, "--tls-cert and --tls-key go together, with --listen");
    if (options->listen && !options->tls_cert && !listen_address_is_loopback(&options->address))
        return error_set(err, ERR_USAGE,
                         "beyond loopback, --listen needs --tls-cert and --tls-key to protect "
                         "tokens on the network");
    return 0;
}

static int choose_store(struct server_options *options, struct error *err)
{
    options->store_is_private = !options->store;
    if (!options->store)
        options->store = getenv("WRIT_STORE");
    if (options->store && !storage_is_url(options->store))
        return error_set(err, ERR_USAGE, "%s must start with postgresql://",
                         options->store_is_private ? "WRIT_STORE" : "--store");
    if (options->move && !options->store)
        return error_set(err, ERR_USAGE, "--move needs --store URL, or WRIT_STORE");
    return 0;
}

static int check_restore(const struct server_options *options, struct error *err)
{
    if (!options->restore && (options->keys || options->replace))
        return error_set(err, ERR_USAGE, "--keys and --replace go with --restore");
    if (options->keys && strcmp(options->keys, "keep") != 0 && strcmp(options->keys, "revoke") != 0)
        return error_set(err, ERR_USAGE, "--keys is keep or revoke");
    return 0;
}

int options_parse(int argc, char **argv, struct server_options *out, struct error *err)
{
    *out = defaults;
    if (read_words(argc, argv, out, err) < 0 || check_restore(out, err) < 0 ||
        (out->listen && listen_address_parse(out->listen, &out->address, err) < 0))
        return -1;
    choose_rates(out);
    return choose_store(out, err) < 0 ? -1 : check_tls(out, err);
}
