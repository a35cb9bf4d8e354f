#include "executor/gateway/inquiry.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/channel.h"
#include "client/ask.h"
#include "executor/paths/path_check.h"
#include "policy/pattern/match.h"

/* For a caller to send its question, and to take the answer. */
#define PATIENCE_S 10

/* The supervisor reads these, and must not be kept busy. The server has tighter limits. */
#define ASK_TEXT_MAX_BYTES 8192

struct inquiry {
    const struct inquiry_setting *setting;
    int caller;
    int supervisor;
    const json_t *body;
};

static int answer_whoami(const struct inquiry *inquiry, json_t **out, struct error *err)
{
    const struct lease *lease = inquiry->setting->lease;
    struct client_request call = {"GET", "/v1/whoami", .bearer = lease->token};
    if (client_call(lease->client, &call, out, err) < 0)
        return -1;
    CLEANUP(string_free) char *credential = xconcat("run ", lease->run);
    json_put(*out, "credential", json_string(credential));
    json_put(*out, "server", json_bytes(client_server(lease->client)->url));
    return 0;
}

/* Checks */

/* The command has changed files since the launch, so the facts are read anew. */
static int check_path(const struct inquiry_setting *setting, enum action action, json_t *question,
                      json_t **out, struct error *err)
{
    const struct origins *at_launch = setting->origins;
    const struct lease *lease = setting->lease;
    CLEANUP(origins_free)
    struct origins *origins =
        origins_new(at_launch->worktree, at_launch->bounds.home, at_launch->bounds.writ_home);
    origins_borrow_staged(origins, at_launch);
    CLEANUP(path_judge_done) struct path_judge judge = {0};
    if (path_judge_open(lease->grant, &origins->bounds, &judge, err) < 0)
        return -1;
    struct path_check check = {lease->client,  lease->token,      &judge,
                               origins->state, setting->worktree, .is_inside = true};
    return path_check_answer(&check, action, question, out, err);
}

static int answer_check(const struct inquiry *inquiry, json_t **out, struct error *err)
{
    static const char *const passed[] = {"action", "resource", "explain", "directory", "sandboxed"};
    const struct inquiry_setting *setting = inquiry->setting;
    enum action action;
    if (action_parse(json_peek_text(inquiry->body, "action"), &action, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *question = json_object();
    for (size_t i = 0; i < COUNT(passed); i++)
        json_object_set(question, passed[i], json_object_get(inquiry->body, passed[i]));
    const struct path_bounds *bounds = setting->places->bounds;
    json_put(question, "repo",
             json_bytes(setting->claims->repo ? setting->claims->repo : bounds->repo));
    json_put(question, "root", json_bytes(bounds->root));
    json_put(question, "worktree", json_bytes(setting->worktree));
    project_put_rights(setting->project, question);
    if (action_is_file_access(action))
        return check_path(setting, action, question, out, err);
    struct client_request call = {"POST", "/v1/check", .bearer = setting->lease->token,
                                  .body = question};
    return client_call(setting->lease->client, &call, out, err);
}

/* Asks */

static bool applies_live(const struct inquiry_setting *setting, const struct right *right)
{
    switch (right->action) {
    case ACTION_NET:
    case ACTION_LISTEN:
        return setting->has_egress;
    case ACTION_WRITE:
        return setting->places->guarded && right->pattern[0] != '@' &&
               (match_space(right->pattern) == PATH_RELATIVE ||
                path_below(setting->places->bounds->root, right->pattern));
    default:
        return right->action == ACTION_COMMIT || right->action == ACTION_BRANCH;
    }
}

static bool bearer_names(const struct grant *grant, const struct right *right)
{
    const struct layer *bearer = &grant->layers[0];
    for (const struct rule *rule = bearer->rules; rule < bearer->rules + bearer->rule_count; rule++)
        if (rule->effect == EFFECT_ALLOW && rule->action == right->action &&
            strcmp(rule->set ? rule->set : rule->pattern, right->pattern) == 0)
            return true;
    return false;
}

/* The supervisor withdraws the ask when this process ends, so that follows the caller's leaving. */
static int await_grant(const struct inquiry *inquiry, bool *waited, struct error *err)
{
    struct pollfd sources[] = {{inquiry->supervisor, POLLIN, 0}, {inquiry->caller, POLLIN, 0}};
    if (poll(sources, COUNT(sources), -1) < 0 || !sources[0].revents)
        return error_set(err, ERR_NEEDS_APPROVAL, "the command gave up before anybody answered");
    CLEANUP(message_done) struct message message = {0};
    if (channel_receive(inquiry->supervisor, &message, err) < 0)
        return -1;
    return json_get_bool(message.body, "waited", REQUIRED, waited, err);
}

static int answer_ask(const struct inquiry *inquiry, json_t **out, struct error *err)
{
    CLEANUP(string_free) char *text = NULL;
    CLEANUP(string_free) char *justification = NULL;
    CLEANUP(rights_done) struct rights parsed = {0};
    int64_t ttl_s = 0;
    if (json_get_text(inquiry->body, "right", REQUIRED, &text, err) < 0 ||
        json_get_text(inquiry->body, "justification", OPTIONAL, &justification, err) < 0 ||
        json_get_integer(inquiry->body, "ttl_seconds", OPTIONAL, 1, ASK_TIMEOUT_MAX_MS / 1000,
                         &ttl_s, err) < 0 ||
        rights_add(&parsed, EFFECT_ALLOW, text, err) < 0)
        return -1;
    if (strlen(text) + (justification ? strlen(justification) : 0) > ASK_TEXT_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "the right and its reason exceed %d bytes",
                         ASK_TEXT_MAX_BYTES);

    channel_send(inquiry->supervisor, "ask",
                 json_pack("{s:o, s:o, s:I}", "right", json_bytes(text), "justification",
                           json_bytes(justification), "timeout_ms", (json_int_t)ttl_s * 1000));
    bool waited = false;
    if (await_grant(inquiry, &waited, err) < 0)
        return -1;
    const struct right *right = &parsed.items[0];
    const struct lease *lease = inquiry->setting->lease;
    bool since_launch =
        waited || (bearer_names(lease->grant, right) && !bearer_names(lease->first_grant, right));
    *out = json_pack("{s:b, s:b}", "already_held", !waited, "needs_new_run",
                     since_launch && !applies_live(inquiry->setting, right));
    return 0;
}

/* Commits */

/* The supervisor has it first, since the command may end as soon as it has the answer. */
static int answer_commit(const struct inquiry *inquiry, json_t **out, struct error *err)
{
    const struct inquiry_setting *setting = inquiry->setting;
    CLEANUP(denials_done) struct denials denials = {0};
    CLEANUP(json_free) json_t *reply = NULL;
    CLEANUP(message_done) struct message noted = {0};
    if (!setting->precheck)
        return error_set(err, ERR_UNSUPPORTED, "this run publishes no commits");
    if (setting->precheck(setting->publisher, inquiry->body, &reply, &denials, err) < 0)
        return -1;
    channel_send(inquiry->supervisor, "commit",
                 json_pack("{s:o}", "denials", denials_pack(&denials)));
    if (channel_receive(inquiry->supervisor, &noted, err) < 0)
        return -1;
    *out = TAKE(reply);
    return 0;
}

static int answer(const struct inquiry *inquiry, const struct message *message, json_t **out,
                  struct error *err)
{
    if (message_is(message, "whoami"))
        return answer_whoami(inquiry, out, err);
    if (message_is(message, "check"))
        return answer_check(inquiry, out, err);
    if (message_is(message, "ask"))
        return answer_ask(inquiry, out, err);
    if (message_is(message, "commit"))
        return answer_commit(inquiry, out, err);
    return error_set(err, ERR_USAGE, "a run answers only whoami, check, ask and commit");
}

void inquiry_serve(const struct inquiry_setting *setting, int listener, int supervisor)
{
    CLEANUP(fd_close) int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    channel_send(supervisor, "accepted", NULL);
    struct timeval patience = {PATIENCE_S, 0};
    CLEANUP(message_done) struct message message = {0};
    struct error err;
    if (caller < 0 ||
        setsockopt(caller, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
        setsockopt(caller, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        channel_receive(caller, &message, &err) < 0)
        return;

    const char *meant = json_peek_text(message.body, "token");
    json_t *reply = NULL;
    if (meant[0] && strcmp(meant, setting->claims->id) != 0)
        channel_send(caller, "other", NULL);
    else if (answer(&(struct inquiry){setting, caller, supervisor, message.body}, &message, &reply,
                    &err) < 0)
        channel_send_error(caller, &err);
    else
        channel_send(caller, "answer", json_pack("{s:o}", "reply", reply));
}
