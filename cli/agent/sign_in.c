#include "cli/agent/sign_in.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agents/settings.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/formats/document.h"
#include "base/home.h"
#include "base/text.h"
#include "cli/agent/user_files.h"
#include "cli/kit/output.h"
#include "cli/project/consent.h"
#include "cli/server/secrets.h"
#include "policy/pattern/secret_route.h"
#include "tokens/base64.h"

#define SAVED_MAX_BYTES (1 << 20)

struct sign_in_choice {
    const struct arguments *arguments;
    struct session *session;
    const struct agent *agent;
    const char *wanted; /* by --secret, or NULL */
    json_t *stored;     /* the server's list, borrowed */
};

/* A credential that the user has outside. */
struct found_credential {
    char *key; /* NULL if there is none */
    char *place;
    char *account;
    int64_t saved_s;
};

static void found_done(struct found_credential *found)
{
    secret_free(&found->key);
    string_free(&found->place);
    string_free(&found->account);
}

static bool is_wanted(const struct sign_in_choice *choice, const struct sign_in *sign_in)
{
    return !choice->wanted || strcmp(choice->wanted, sign_in->secret) == 0;
}

static const json_t *find_stored(const struct sign_in_choice *choice, const struct sign_in *sign_in)
{
    for (size_t i = 0; i < json_array_size(choice->stored); i++)
        if (strcmp(json_peek_text(json_array_get(choice->stored, i), "name"), sign_in->secret) == 0)
            return json_array_get(choice->stored, i);
    return NULL;
}

static void find_saved(const struct agent *agent, const struct sign_in *sign_in,
                       struct found_credential *out)
{
    const struct saved_sign_in *saved = agent->launch->saved;
    while (saved && saved->sign_in && saved->sign_in != sign_in)
        saved++;
    struct error unread;
    struct stat status;
    CLEANUP(json_free) json_t *file = NULL;
    if (!saved || !saved->sign_in ||
        user_files_locate(agent, saved->file, &out->place, &unread) < 0 ||
        stat(out->place, &status) < 0 ||
        document_read_json(out->place, SAVED_MAX_BYTES, &file, &unread) < 0)
        return;
    out->key = json_to_bytes(settings_get(file, saved->member));
    out->account = saved->account ? json_to_bytes(settings_get(file, saved->account)) : NULL;
    out->saved_s = status.st_mtime;
}

static bool has_expired(const char *jwt)
{
    struct span rest = span_of(jwt);
    struct span header;
    struct span part;
    struct error opaque;
    CLEANUP(buf_wipe) struct buf text = {0};
    CLEANUP(json_free) json_t *claims = NULL;
    return span_next(&rest, '.', &header) && span_next(&rest, '.', &part) &&
           base64url_decode(&text, part) && json_parse(buf_span(&text), &claims, &opaque) == 0 &&
           output_number(claims, "exp") > 0 && output_number(claims, "exp") <= clock_now_s();
}

/* Writ never renews it: a refresh token works once, so that would sign the user out. */
static int require_fresh(const struct agent *agent, const struct found_credential *found,
                         struct error *err)
{
    if (found->key && has_expired(found->key))
        return error_set(
            err, ERR_EXPIRED,
            "the sign-in in %s has expired\n  to renew it, start `%s` once without Writ",
            found->place, agent->name);
    return 0;
}

/* Keeps the stored copy of a sign-in that the agent renews outside up to date. */
static int follow(const struct sign_in_choice *choice, const struct sign_in *sign_in,
                  struct signed_in *out, struct error *err)
{
    const json_t *stored = find_stored(choice, sign_in);
    CLEANUP(found_done) struct found_credential found = {0};
    find_saved(choice->agent, sign_in, &found);
    /* On a team's server the secret may be another person's. */
    if (!found.key || !choice->session->is_fallback)
        return 0;
    if (require_fresh(choice->agent, &found, err) < 0)
        return -1;
    out->account = TAKE(found.account);
    if (found.saved_s < output_number(stored, "set_at"))
        return 0;
    CLEANUP(json_free) json_t *binding = json_object();
    for (const char *const *field = LIST("url", "header", "scheme"); *field; field++)
        json_object_set(binding, *field, json_object_get(stored, *field));
    return secrets_store(choice->session, sign_in->secret, found.key, binding, NULL, err);
}

/* A user who names another server has a key for that one, which must not go to the maker's. */
static char *own_url(const struct sign_in *sign_in)
{
    const char *url = sign_in->url_variable ? setting_of(sign_in->url_variable) : NULL;
    if (!url)
        return NULL;
    size_t len = strlen(url);
    return xstrndup(url,
                    text_ends_with(url, sign_in->version) ? len - strlen(sign_in->version) : len);
}

static int store(const struct sign_in_choice *choice, const struct sign_in *sign_in,
                 const char *key, struct signed_in *out, struct error *err)
{
    CLEANUP(string_free) char *url = own_url(sign_in);
    CLEANUP(json_free) json_t *binding = json_pack("{s:o}", "url", json_bytes(url));
    CLEANUP(json_free) json_t *reply = NULL;
    if (secrets_store(choice->session, sign_in->secret, key, binding, &reply, err) < 0)
        return -1;
    output_line(stderr, "writ: stored %s, for %s alone; to remove it: writ secret rm %s",
                sign_in->title, json_peek_text(reply, "url"), sign_in->secret);
    strings_add(&out->secrets, sign_in->secret);
    return 0;
}

/* Where there is nobody to ask, it appends a line of advice. */
static int offer_found(const struct sign_in_choice *choice, const struct sign_in *sign_in,
                       struct buf *advice, struct signed_in *out, struct error *err)
{
    CLEANUP(found_done) struct found_credential found = {0};
    if (sign_in->variable && setting_of(sign_in->variable))
        found = (struct found_credential){xstrdup(setting_of(sign_in->variable)),
                                          .place = xconcat("$", sign_in->variable)};
    else
        find_saved(choice->agent, sign_in, &found);
    if (!found.key || !found.key[0])
        return 0;

    CLEANUP(string_free)
    char *question = xasprintf("Found %s in %s.\nStore it in Writ, so that %s can use it and never "
                               "see it?",
                               sign_in->title, found.place, choice->agent->title);
    if (!arguments_have(choice->arguments, "--yes") &&
        !(isatty(STDIN_FILENO) && consent_is_given(question))) {
        if (advice->len == 0)
            buf_printf(advice, "\n  to store the one in %s, add --yes", found.place);
        return 0;
    }
    out->account = TAKE(found.account);
    return require_fresh(choice->agent, &found, err) < 0
               ? -1
               : store(choice, sign_in, found.key, out, err);
}

/* The one that it starts like, else the agent's usual API key. */
static const struct sign_in *recognize(const struct sign_in_choice *choice, const char *key)
{
    const struct sign_in *usual = NULL;
    for (const struct sign_in *const *each = choice->agent->launch->sign_ins; *each; each++) {
        const char *prefix = (*each)->prefix;
        if (choice->wanted ? is_wanted(choice, *each) : prefix && text_starts_with(key, prefix))
            return *each;
        if (!usual || !choice->agent->launch->takes_all_sign_ins)
            usual = *each;
    }
    return usual;
}

static int offer(const struct sign_in_choice *choice, struct signed_in *out, struct error *err)
{
    const struct agent *agent = choice->agent;
    bool is_own_server = choice->session->is_fallback;
    CLEANUP(buf_done) struct buf advice = {0};
    for (const struct sign_in *const *each = agent->launch->sign_ins; *each && is_own_server;
         each++)
        if (out->secrets.count == 0 && is_wanted(choice, *each) &&
            offer_found(choice, *each, &advice, out, err) < 0)
            return -1;
    if (out->secrets.count > 0)
        return 0;
    if (!is_own_server || !isatty(STDIN_FILENO))
        return error_set(err, ERR_USAGE,
                         "%s needs a key, and none is stored%s\n  to store one, run this at a "
                         "terminal, or: writ secret set %s",
                         agent->title, buf_text(&advice), recognize(choice, "")->secret);

    text_print(stderr, "%s needs %s.\nWrit keeps it outside the sandbox, where %s never sees it.\n",
               agent->title, agent->launch->how_to_sign, agent->title);
    CLEANUP(secret_free) char *key = NULL;
    if (secrets_read_key(agent->title, &key, err) < 0)
        return -1;
    return store(choice, recognize(choice, key), key, out, err);
}

static int require_known(const struct sign_in_choice *choice, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    for (const struct sign_in *const *each = choice->agent->launch->sign_ins; *each; each++)
        strings_add(&names, (*each)->secret);
    if (!choice->wanted || strings_contain(&names, choice->wanted))
        return 0;
    CLEANUP(string_free) char *known = strings_join(&names, ", ");
    return error_set(err, ERR_USAGE, "--secret takes the name of one that %s can use: %s",
                     choice->agent->title, known);
}

int sign_in_choose(const struct arguments *arguments, struct session *session,
                   const struct agent *agent, struct signed_in *out, struct error *err)
{
    struct sign_in_choice choice = {arguments, session, agent,
                                    .wanted = arguments_text(arguments, "--secret")};
    CLEANUP(json_free) json_t *reply = NULL;
    if (require_known(&choice, err) < 0)
        return -1;
    if (session_get(session, "/v1/secrets", &reply, err) < 0) {
        /* Only an admin may list them. The mint says so if this one is missing. */
        strings_add(&out->secrets, recognize(&choice, "")->secret);
        return err->code == ERR_DENIED ? 0 : -1;
    }
    choice.stored = json_object_get(reply, "secrets");

    for (const struct sign_in *const *each = agent->launch->sign_ins; *each; each++) {
        if (!is_wanted(&choice, *each) || !find_stored(&choice, *each) ||
            (out->secrets.count > 0 && !agent->launch->takes_all_sign_ins))
            continue;
        strings_add(&out->secrets, (*each)->secret);
        if ((*each)->expires && follow(&choice, *each, out, err) < 0)
            return -1;
    }
    return out->secrets.count > 0 ? 0 : offer(&choice, out, err);
}

static bool names_secret(const struct strings *rights, const char *secret)
{
    CLEANUP(string_free) char *whole = xconcat("secret:", secret);
    for (size_t i = 0; i < rights->count; i++)
        if (span_equals(secret_route_name(rights->items[i]), whole))
            return true;
    return false;
}

int sign_in_of_token(const json_t *minted, const struct agent *agent, struct signed_in *out,
                     struct error *err)
{
    CLEANUP(strings_done) struct strings allowed = {0};
    if (json_get_strings(minted, "allow", OPTIONAL, &allowed, err) < 0)
        return -1;
    for (const struct sign_in *const *each = agent->launch->sign_ins; *each; each++) {
        if (!names_secret(&allowed, (*each)->secret) ||
            (out->secrets.count > 0 && !agent->launch->takes_all_sign_ins))
            continue;
        CLEANUP(found_done) struct found_credential found = {0};
        if ((*each)->expires && out->secrets.count == 0) {
            find_saved(agent, *each, &found);
            out->account = TAKE(found.account);
        }
        strings_add(&out->secrets, (*each)->secret);
    }
    if (out->secrets.count == 0)
        return error_set(
            err, ERR_DENIED, "the token names no secret that %s can use, such as secret:%s",
            agent->title, recognize(&(struct sign_in_choice){.agent = agent}, "")->secret);
    return 0;
}

void sign_in_forget_variables(void)
{
    for (const struct agent *const *agent = agents; *agent; agent++) {
        const struct agent_launch *launch = (*agent)->launch;
        for (size_t i = 0; launch && launch->sign_ins[i]; i++)
            if (launch->sign_ins[i]->variable)
                unsetenv(launch->sign_ins[i]->variable);
    }
}

void signed_in_done(struct signed_in *signed_in)
{
    strings_done(&signed_in->secrets);
    string_free(&signed_in->account);
}
