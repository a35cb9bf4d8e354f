/* The approver's side of approvals: listing, approving, denying and withdrawing. */
#include <string.h>

#include "base/alloc.h"
#include "server/api/access.h"
#include "server/api/routes.h"
#include "server/api/tokens/tokens.h"
#include "server/approval/authority.h"
#include "server/approval/closing.h"
#include "server/approval/final_decision.h"

#define STANDING_MAX 4096

/* Whoever sees an approval may also deny or withdraw it, which gives nobody anything. */
static bool may_see(const struct call *call, bool is_admin, const struct approval *approval)
{
    if (is_admin || strcmp(approval->ask.token, call->token) == 0 ||
        strings_contain(&approval->ask.ancestors, call->token))
        return true;
    /* An "always" outlives the token that gave it, so that token's successors see it too. */
    struct chain chain;
    token_entry_chain(call->bearer, &chain);
    const char *repo = call->bearer->record->claims.repo;
    return approval->scope == SCOPE_ALWAYS &&
           approval_shares_lineage(approval, &chain, chain.count) &&
           (!repo ||
            (approval->ask.question.repo && strcmp(repo, approval->ask.question.repo) == 0));
}

static bool is_admin(const struct call *call)
{
    return call_may(call, ACTION_ADMIN, "approvals");
}

static int find_authority(const struct call *call, const struct approval *approval,
                          struct authority *out, struct error *err)
{
    struct token_entry *asker = NULL;
    if (state_live_token(&call->server->state, approval->ask.token, call->now_s, &asker, err) < 0)
        return error_set(err, ERR_CONFLICT, "the token that asked has ended");
    struct judge judge = judge_for(call->server, asker);
    struct decision decision;
    if (question_decide(&judge, &approval->ask.question, &decision, err) < 0)
        return -1;
    if (decision.effect == EFFECT_DENY)
        return error_set(err, ERR_DENIED, "refused: no approval lifts a deny\n  %s",
                         decision.reason);
    return authority_find(&judge, &approval->ask.question, call->bearer, out, err);
}

static bool may_approve(const struct call *call, const struct approval *approval)
{
    struct authority authority;
    struct token_entry *asker = NULL;
    struct error refusal;
    if (!approval->ask.right)
        return find_authority(call, approval, &authority, &refusal) == 0;
    return state_live_token(&call->server->state, approval->ask.token, call->now_s, &asker,
                            &refusal) == 0 &&
           tokens_require_grantor(call, asker, approval->ask.right, &refusal) == 0;
}

static json_t *present(const struct call *call, const struct approval *approval)
{
    json_t *object = approval_to_json(approval);
    json_put(object, "may_approve",
             json_boolean(approval_awaits(approval, call->server) && may_approve(call, approval)));
    return object;
}

/* Listing */

struct approval_query {
    bool standing;
    bool wait;
    int64_t after;
    size_t limit;
};

static int read_choice(const struct call *call, const char *name, const char *no, const char *yes,
                       bool *out, struct error *err)
{
    const char *text = json_string_value(json_object_get(call->query, name));
    *out = text && strcmp(text, yes) == 0;
    if (text && !*out && strcmp(text, no) != 0)
        return error_set(err, ERR_USAGE, "\"%s\" must be %s or %s", name, no, yes);
    return 0;
}

static int read_listing(const struct call *call, struct approval_query *out, struct error *err)
{
    *out = (struct approval_query){0};
    if (read_choice(call, "state", "pending", "standing", &out->standing, err) < 0 ||
        read_choice(call, "wait", "false", "true", &out->wait, err) < 0 ||
        call_number(call, "after", &out->after, err) < 0)
        return -1;
    return call_limit(call, &out->limit, err);
}

/* The first that is wanted, or NULL. */
static const struct approval *next_listed(const struct call *call,
                                          const struct approval_query *listing)
{
    const struct approvals *open = &call->server->state.approvals;
    bool admin = is_admin(call);
    for (size_t i = 0; i < open->count; i++) {
        const struct approval *approval = open->items[i];
        if (approval->sequence > listing->after &&
            (listing->standing ? approval_stands(approval)
                               : approval_awaits(approval, call->server)) &&
            may_see(call, admin, approval))
            return approval;
    }
    return NULL;
}

/* approvals_list tells of a failure. */
static bool until_listed(struct call *call, bool last)
{
    struct approval_query listing;
    struct error ignored;
    return last || access_authorize(call, &ignored) < 0 ||
           read_listing(call, &listing, &ignored) < 0 || next_listed(call, &listing);
}

int approvals_await(struct call *call, struct error *err)
{
    struct approval_query listing;
    if (read_listing(call, &listing, err) < 0)
        return -1;
    if (listing.wait && !next_listed(call, &listing))
        call_wait(call, until_listed, call_long_poll_ms(call));
    return 0;
}

int approvals_list(struct call *call, struct lookup lookup, struct error *err)
{
    (void)lookup;
    struct approval_query listing;
    if (read_listing(call, &listing, err) < 0)
        return -1;
    json_t *page = json_array();
    call_put(call, "approvals", page);
    for (;;) {
        READING(&call->server->state);
        if (access_authorize(call, err) < 0)
            return -1;
        const struct approval *approval = next_listed(call, &listing);
        if (!approval || json_array_size(page) == listing.limit) {
            call_put(call, "next", approval ? json_integer(listing.after) : json_null());
            return 0;
        }
        json_array_append_new(page, present(call, approval));
        listing.after = approval->sequence;
    }
}

/* One approval */

/* `approval` is NULL if there is none. */
static int require_visible(const struct call *call, const struct approval *approval,
                           struct error *err)
{
    if (!approval || !may_see(call, is_admin(call), approval))
        return error_set(err, ERR_NOT_FOUND,
                         "there is no approval %.100s that this token may see; see `writ approvals "
                         "list`",
                         call->id);
    return 0;
}

static int fetch(const struct call *call, struct approval **out, struct error *err)
{
    if ((approval_fetch(call->server->store, call->id, out, err) < 0 &&
         err->code != ERR_NOT_FOUND) ||
        require_visible(call, *out, err) < 0)
        return -1;
    return approval_close_if_lapsed(call->server, out, err);
}

/* Fails if it has gone further than the state `furthest`. */
static int fetch_open(const struct call *call, enum approval_state furthest, struct approval **out,
                      struct error *err)
{
    if (fetch(call, out, err) < 0)
        return -1;
    if ((*out)->state > furthest)
        return error_set(
            err, ERR_CONFLICT, "approval %s is already %s%s", call->id,
            approval_state_name((*out)->state),
            (*out)->state == APPROVAL_APPROVED ? "; `writ approvals withdraw` takes it back" : "");
    return 0;
}

static int read_reason(const struct call *call, char **out, struct error *err)
{
    if (json_get_text(call->body, "reason", OPTIONAL, out, err) < 0)
        return -1;
    if (*out && strlen(*out) > APPROVAL_REASON_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "\"reason\" exceeds %d bytes",
                         APPROVAL_REASON_MAX_BYTES);
    return 0;
}

static int require_room(const struct call *call, struct error *err)
{
    const struct approvals *open = &call->server->state.approvals;
    size_t count = 0;
    for (size_t i = 0; i < open->count; i++)
        count += approval_stands(open->items[i]) &&
                 strcmp(open->items[i]->answer.actor, call->actor) == 0;
    if (count >= STANDING_MAX)
        return error_set(err, ERR_OVER_BUDGET,
                         "%s has given %d standing approvals, which is the limit; withdraw some, "
                         "or approve this one once",
                         call->actor, STANDING_MAX);
    return 0;
}

/* One that has lapsed is left to the writer, which closes it first. */
int approvals_show(struct call *call, struct lookup lookup, struct error *err)
{
    CLEANUP(approval_free) struct approval *approval = NULL;
    if (approval_fetch(lookup.store, call->id, &approval, err) < 0 && err->code != ERR_NOT_FOUND)
        return -1;
    READING(&call->server->state);
    if (access_authorize(call, err) < 0 || require_visible(call, approval, err) < 0)
        return -1;
    if (!approval_has_lapsed(approval, call->server))
        call->reply = present(call, approval);
    return 0;
}

int approvals_show_lapsed(struct call *call, struct error *err)
{
    CLEANUP(approval_free) struct approval *approval = NULL;
    if (fetch(call, &approval, err) < 0)
        return -1;
    call->reply = present(call, approval);
    return 0;
}

static int allow_use(const struct call *call, struct approval **approval, const char *scope_name,
                     const char *reason, struct error *err)
{
    enum approval_scope scope = SCOPE_ONCE;
    struct authority authority;
    if ((scope_name && approval_scope_parse(scope_name, &scope, err) < 0) ||
        find_authority(call, *approval, &authority, err) < 0 ||
        (scope != SCOPE_ONCE && require_room(call, err) < 0))
        return -1;
    struct author author = call_author(call);
    struct approval_answer answer = approval_answer_by(&author, reason);
    authority_put(&answer, &authority);
    struct approval_change change = {APPROVAL_APPROVED, scope, .answer = &answer};
    return approval_advance(call->server->store, &author, approval, change, err);
}

/* The right is the token's from now on, so the approval is used up at once. */
static int grant_right(const struct call *call, struct approval **approval, const char *scope_name,
                       const char *reason, struct error *err)
{
    if (scope_name && strcmp(scope_name, "token") != 0)
        return error_set(err, ERR_USAGE,
                         "approval %s asks for a right, which is granted for as long as its token "
                         "lasts; leave out the scope",
                         (*approval)->id);
    if (tokens_grant_asked(call, (*approval)->ask.token, (*approval)->ask.right, (*approval)->id,
                           err) < 0)
        return -1;
    struct store *store = call->server->store;
    struct author author = call_author(call);
    struct approval_answer answer = approval_answer_by(&author, reason);
    struct approval_change change = {APPROVAL_APPROVED, SCOPE_TOKEN, .answer = &answer};
    if (approval_advance(store, &author, approval, change, err) < 0)
        return -1;
    return approval_advance(store, &author, approval,
                            (struct approval_change){.state = APPROVAL_USED}, err);
}

int approvals_approve(struct call *call, struct error *err)
{
    CLEANUP(string_free) char *scope_name = NULL;
    CLEANUP(string_free) char *reason = NULL;
    CLEANUP(approval_free) struct approval *approval = NULL;
    if (json_get_text(call->body, "scope", OPTIONAL, &scope_name, err) < 0 ||
        read_reason(call, &reason, err) < 0 ||
        fetch_open(call, APPROVAL_PENDING, &approval, err) < 0 ||
        (approval->ask.right ? grant_right : allow_use)(call, &approval, scope_name, reason, err) <
            0)
        return -1;
    call->reply = present(call, approval);
    return 0;
}

static int end(struct call *call, enum approval_state furthest, enum approval_state state,
               struct error *err)
{
    CLEANUP(string_free) char *reason = NULL;
    CLEANUP(approval_free) struct approval *approval = NULL;
    struct author author = call_author(call);
    if (read_reason(call, &reason, err) < 0 || fetch_open(call, furthest, &approval, err) < 0 ||
        approval_close(call->server->store, &author, &approval, state, reason, err) < 0)
        return -1;
    call->reply = present(call, approval);
    return 0;
}

int approvals_deny(struct call *call, struct error *err)
{
    return end(call, APPROVAL_PENDING, APPROVAL_DENIED, err);
}

int approvals_withdraw(struct call *call, struct error *err)
{
    return end(call, APPROVAL_APPROVED, APPROVAL_WITHDRAWN, err);
}
