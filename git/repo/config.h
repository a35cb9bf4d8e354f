/* Git's configuration as a list of entries, and the rules that we apply to it. No I/O. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* These point into the listing. */
struct config_entry {
    const char *file; /* NULL if it came from elsewhere */
    const char *key;
    const char *value; /* "true" if it has none */
};

struct config {
    struct buf listing; /* from `git config --list --show-origin -z` */
    struct config_entry *entries;
    size_t count;
};

/* Fills in the entries. */
void config_parse(struct config *config);

/* The last value, or NULL. Keys are in lower case, apart from a subsection. */
const char *config_get(const struct config *config, const char *key);
bool config_is_true(const struct config *config, const char *key);

/* Appends the names NAME of the sections [`section` "NAME"], sorted. */
void config_subsections(const struct config *config, const char *section, struct strings *out);

/* Is it git-crypt's, or marked as one that needs a key? */
bool config_filter_is_keyed(const struct config *config, const char *filter);

/* Appends the remotes from which a partial clone fetches. */
void config_promisors(const struct config *config, struct strings *out);

/* ERR_UNSUPPORTED, naming the layout, unless we can work with a repository so configured. */
MUST_USE int config_check_layout(const struct config *config, struct error *err);

/* Appends one setting in the syntax of a config file. */
void config_format(struct buf *out, const char *key, const char *value);

/* Appends the settings that a sandbox may see, with URLs stripped of credentials. */
void config_format_allowed(struct buf *out, const struct config *config);

/* Whether text from config_format has a "url" or "pushurl" with this value. */
bool config_text_has_url(const char *text, const char *url);

/* Appends only who the user is, and what they call a first branch. */
void config_format_identity(struct buf *out, const struct config *config);

/* The URL without what could be a secret. Other text stays as it is. */
MUST_USE char *config_without_credentials(const char *url);

bool config_filter_is_git_crypt(const char *filter);

void config_done(struct config *config);
