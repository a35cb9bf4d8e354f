#include "tokens/claims.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json_write.h"
#include "base/path.h"
#include "policy/decide/chain.h"
#include "policy/pattern/name.h"
#include "policy/pattern/pattern.h"
#include "tokens/key.h"

#define ID_MAX_BYTES 64
#define INTEGER_MAX ((INT64_C(1) << 53) - 1) /* the largest that every JSON library keeps exact */

/* The order of the members is fixed: a stored token is signed again, byte for byte. */
void claims_begin(struct buf *out, const char *key, const struct claims *claims,
                  enum claims_form form)
{
    bool whole = form == CLAIMS_WHOLE;
    json_add_open(out, key, '{');
    json_add_text(out, "iss", claims->issuer);
    if (whole) {
        json_add_text(out, "aud", CLAIMS_AUDIENCE);
        json_add_text(out, "sub", claims->actor);
    }
    json_add_integer(out, "iat", claims->issued_s);
    json_add_integer(out, "exp", claims->expires_s);
    if (whole) {
        json_add_text(out, "jti", claims->id);
        json_add_strings(out, "ancestors", &claims->ancestors);
    }
    if (claims->repo)
        json_add_text(out, "repo", claims->repo);
    if (claims->home)
        json_add_text(out, "home", claims->home);
    if (claims->key_id)
        json_add_value(out, "cnf", json_pack("{so}", "jkt", json_bytes(claims->key_id)));
    rights_write(out, "authorization_details", &claims->rights, !whole);
    if (claims->own.count > 0)
        json_add_strings(out, "own", &claims->own);
    if (claims->rights.unlisted_ask)
        json_add_text(out, "unlisted", "ask");
    if (claims->rights.delegate_only)
        json_add_bool(out, "delegate_only", true);
    if (claims->max_runs != CLAIMS_UNLIMITED)
        json_add_integer(out, "max_runs", claims->max_runs);
    if (claims->max_children != CLAIMS_UNLIMITED)
        json_add_integer(out, "max_children", claims->max_children);
    if (claims->max_requests != CLAIMS_UNLIMITED)
        json_add_integer(out, "max_requests", claims->max_requests);
    if (limits_any(&claims->limits))
        json_add_value(out, "limits", limits_to_json(&claims->limits));
}

/* Ids end up in URLs, file names and messages. */
static int check_id(const char *id, struct error *err)
{
    size_t len = strlen(id);
    if (len == 0 || len > ID_MAX_BYTES || id[0] == '-' || id[strspn(id, NAME_ALNUM "-_")])
        return error_set(err, ERR_USAGE, "\"%.70s\" is not a token id", id);
    return 0;
}

static int check_directory(const char *key, const char *path, struct error *err)
{
    CLEANUP(string_free) char *normal = path ? path_normalize(path) : NULL;
    if (path && (normal[0] != '/' || strcmp(normal, path) != 0))
        return error_set(err, ERR_USAGE, "\"%s\" must be an absolute path in normal form", key);
    return 0;
}

int claims_check(const struct claims *claims, struct error *err)
{
    if (name_check_actor(claims->actor, err) < 0 || check_id(claims->id, err) < 0)
        return -1;
    if (claims->ancestors.count > CHAIN_MAX_ANCESTORS)
        return error_set(err, ERR_TOO_LARGE, "more than %d ancestors", CHAIN_MAX_ANCESTORS);
    for (size_t i = 0; i < claims->ancestors.count; i++)
        if (check_id(claims->ancestors.items[i], err) < 0)
            return -1;
    if (claims->issued_s < 0 || claims->expires_s < 0 || claims->expires_s > INTEGER_MAX)
        return error_set(err, ERR_USAGE, "its times are out of range");
    if (claims->key_id && key_check_id(claims->key_id, err) < 0)
        return error_wrap(err, "\"cnf\"");
    if (check_directory("repo", claims->repo, err) < 0 ||
        check_directory("home", claims->home, err) < 0)
        return -1;
    return rights_check_count(claims->rights.count, err);
}

static int get_list(const json_t *value, const char *key, enum presence presence,
                    struct strings *out, struct error *err)
{
    json_t *list = NULL;
    if (json_get_member(value, key, presence, JSON_ARRAY, &list, err) < 0)
        return -1;
    return json_get_strings(value, key, presence, out, err);
}

static int read_identity(const json_t *value, struct claims *claims, struct error *err)
{
    if (strcmp(json_peek_text(value, "aud"), CLAIMS_AUDIENCE) != 0)
        return error_set(err, ERR_USAGE, "\"aud\" must be \"%s\"", CLAIMS_AUDIENCE);
    if (json_get_text(value, "iss", REQUIRED, &claims->issuer, err) < 0 ||
        json_get_text(value, "sub", REQUIRED, &claims->actor, err) < 0 ||
        json_get_text(value, "jti", REQUIRED, &claims->id, err) < 0)
        return -1;
    return get_list(value, "ancestors", REQUIRED, &claims->ancestors, err);
}

static int read_rights(const json_t *value, struct claims *claims, struct error *err)
{
    json_t *details = NULL;
    CLEANUP(string_free) char *unlisted = NULL;
    CLEANUP(strings_done) struct strings own = {0};
    if (json_get_member(value, "authorization_details", REQUIRED, JSON_ARRAY, &details, err) < 0 ||
        rights_from_json(details, &claims->rights, err) < 0 ||
        json_get_bool(value, "delegate_only", OPTIONAL, &claims->rights.delegate_only, err) < 0 ||
        json_get_text(value, "unlisted", OPTIONAL, &unlisted, err) < 0 ||
        rights_set_unlisted(&claims->rights, unlisted, err) < 0 ||
        get_list(value, "own", OPTIONAL, &own, err) < 0)
        return -1;
    return pattern_normalize_owned(&own, &claims->own, err);
}

static int read_numbers(const json_t *value, struct claims *claims, struct error *err)
{
    claims->max_runs = claims->max_children = claims->max_requests = CLAIMS_UNLIMITED;
    const struct {
        const char *key;
        enum presence presence;
        int64_t *out;
    } numbers[] = {
        {"iat", REQUIRED, &claims->issued_s},
        {"exp", REQUIRED, &claims->expires_s},
        {"max_runs", OPTIONAL, &claims->max_runs},
        {"max_children", OPTIONAL, &claims->max_children},
        {"max_requests", OPTIONAL, &claims->max_requests},
    };
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (json_get_integer(value, numbers[i].key, numbers[i].presence, 0, INTEGER_MAX,
                             numbers[i].out, err) < 0)
            return -1;
    return 0;
}

static int read_limits(const json_t *value, struct claims *claims, struct error *err)
{
    static const char *const known[] = {"memory", "pids", "cpu", NULL};
    const json_t *limits = json_object_get(value, "limits");
    if (limits && json_expect_keys(limits, known, err) < 0)
        return error_wrap(err, "\"limits\"");
    return limits_from_json(limits, &claims->limits, err);
}

static int read_binding(const json_t *value, struct claims *claims, struct error *err)
{
    static const char *const known[] = {"jkt", NULL};
    const json_t *confirmation = json_object_get(value, "cnf");
    if (confirmation && (json_expect_keys(confirmation, known, err) < 0 ||
                         json_get_text(confirmation, "jkt", REQUIRED, &claims->key_id, err) < 0))
        return error_wrap(err, "\"cnf\"");
    return 0;
}

int claims_from_json(const json_t *value, struct claims *out, struct error *err)
{
    static const char *const known[] = {"iss",
                                        "aud",
                                        "sub",
                                        "iat",
                                        "exp",
                                        "jti",
                                        "ancestors",
                                        "repo",
                                        "home",
                                        "own",
                                        "unlisted",
                                        "delegate_only",
                                        "max_runs",
                                        "max_children",
                                        "max_requests",
                                        "authorization_details",
                                        "limits",
                                        "cnf",
                                        NULL};
    CLEANUP(claims_done) struct claims claims = {0};
    if (json_expect_keys(value, known, err) < 0 || read_identity(value, &claims, err) < 0 ||
        read_numbers(value, &claims, err) < 0 || read_rights(value, &claims, err) < 0 ||
        read_limits(value, &claims, err) < 0 || read_binding(value, &claims, err) < 0 ||
        json_get_text(value, "repo", OPTIONAL, &claims.repo, err) < 0 ||
        json_get_text(value, "home", OPTIONAL, &claims.home, err) < 0 ||
        claims_check(&claims, err) < 0)
        return error_set(err, ERR_MALFORMED, "its claims are wrong: %s", err->message);
    *out = claims;
    claims = (struct claims){0};
    return 0;
}

void claims_done(struct claims *claims)
{
    free(claims->issuer);
    free(claims->actor);
    free(claims->id);
    free(claims->repo);
    free(claims->home);
    free(claims->key_id);
    strings_done(&claims->ancestors);
    strings_done(&claims->own);
    rights_done(&claims->rights);
    *claims = (struct claims){0};
}
