#include "git/worktree.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/keyed/ledger.h"
#include "git/keyed/service.h"
#include "git/private/base_branch.h"
#include "git/private/create.h"
#include "git/private/layout.h"
#include "git/private/partial.h"
#include "git/private/private.h"
#include "git/private/settings.h"
#include "git/private/submodules/submodule_head.h"
#include "git/private/submodules/submodule_setup.h"
#include "git/private/sync/follow.h"
#include "git/private/sync/index.h"
#include "git/private/sync/late_hidden.h"
#include "git/private/sync/left_out.h"
#include "git/private/sync/mirror.h"
#include "git/private/sync/pins.h"
#include "git/private/sync/staging.h"
#include "git/publish/intent.h"
#include "git/repo/config.h"

#define IDENTITY_INSIDE MANIFEST_RUNTIME "/git/config"

static const struct checkout *find_present(const struct checkouts *all, const char *name)
{
    const struct checkout *found = checkouts_find(all, name);
    return found && (found == all->items || checkout_has(found->root, ".git")) ? found : NULL;
}

static int locate(struct worktree *worktree, const struct worktree_options *options,
                  struct error *err)
{
    struct checkouts *all = &worktree->checkouts;
    if (state_read_checkouts(options, all, err) < 0)
        return -1;
    const struct checkout *found = find_present(all, options->name);
    if (!found || options->from) {
        checkouts_done(all);
        if (create_register(options, err) < 0 || checkouts_read(options->repo, all, err) < 0)
            return -1;
        found = find_present(all, options->name);
    }
    if (!found)
        return error_set(err, ERR_NOT_FOUND, "the worktree %s vanished while it was being made",
                         options->name);
    worktree_tie(worktree, found);
    if (worktree_is_bare(worktree) && !options->only_looks)
        return error_set(err, ERR_USAGE,
                         "%s is a bare clone, so it has no worktree \".\"; change to one of its "
                         "worktrees, or pass --worktree NAME",
                         options->repo);
    return checkout_require_apart(all, found, err);
}

static void note_root(const struct worktree *worktree)
{
    struct error the_state_only_stays_longer;
    if (!worktree->record.admin)
        (void)!state_write_mounted(worktree, STATE_ROOT, worktree->layout.root,
                                   &the_state_only_stays_longer);
}

static int open_locked(struct worktree *worktree, void *unused, struct error *err)
{
    (void)unused;
    note_root(worktree);
    bool is_new = create_is_unfinished(worktree);
    if (is_new && (settings_update(worktree, err) < 0 || create_finish(worktree, err) < 0)) {
        create_abandon(worktree);
        return error_wrap(err, "cannot create the worktree %s", worktree->name);
    }
    if (layout_update(worktree, err) < 0 ||
        base_branch_record(&worktree->checkouts, worktree->admin, NULL, err) < 0)
        return -1;
    bool has_intent = worktree->record.intent_new != NULL;
    if (intent_settle(worktree, err) < 0 || submodules_list(worktree, err) < 0 ||
        ((is_new || !worktree->only_looks) && !state_is_live(worktree) &&
         submodules_set_up(worktree, err) < 0) ||
        submodules_survey(worktree, err) < 0)
        return -1;
    return has_intent || worktree->modules.count > 0 ? layout_update(worktree, err) : 0;
}

/* A plain directory works without git, and with a git that does not work. */
static int open_plain_locked(struct worktree *worktree, void *unused, struct error *err)
{
    (void)unused;
    note_root(worktree);
    if (settings_update(worktree, err) < 0 && err->code != ERR_UNSUPPORTED)
        state_notice(worktree, "git will not know your name: %s", err->message);
    return 0;
}

struct worktree *worktree_new(const struct worktree_options *options)
{
    struct worktree *worktree = xcalloc(1, sizeof(*worktree));
    worktree->backend = options->backend;
    worktree->notice = options->notice;
    worktree->context = options->context;
    worktree->only_looks = options->only_looks;
    worktree->user = options->user;
    worktree->common_fd = worktree->admin_fd = worktree->private_fd = worktree->state_fd = -1;
    worktree->lock = worktree->live = worktree->users = -1;
    return worktree;
}

void worktree_tie(struct worktree *worktree, const struct checkout *checkout)
{
    const struct checkouts *all = &worktree->checkouts;
    const struct checkout *main_checkout = checkouts_main(all);
    worktree->layout.repo = worktree->repo = all->items[0].root;
    worktree->layout.main = main_checkout ? main_checkout->root : NULL;
    worktree->common = all->items[0].admin;
    worktree->name = checkout->name;
    worktree->admin = checkout->admin;
    worktree->layout.root = xstrdup(checkout->root);
    worktree->layout.has_git = checkout->admin != NULL;
}

bool worktree_is_bare(const struct worktree *worktree)
{
    return worktree->checkouts.is_bare && strcmp(worktree->admin, worktree->common) == 0;
}

bool worktree_is_writs(const char *name)
{
    return strcasecmp(name, WORKTREE_OF_SETUP) == 0 || strcasecmp(name, WORKTREE_OF_MERGE) == 0;
}

int worktree_open(const struct worktree_options *options, struct worktree **out, struct error *err)
{
    if (!options->is_for_writ && worktree_is_writs(options->name))
        return error_set(err, ERR_DENIED,
                         "refused: the worktree %s is Writ's own; choose another name",
                         options->name);
    CLEANUP(worktree_close) struct worktree *worktree = worktree_new(options);
    if (locate(worktree, options, err) < 0)
        return -1;
    bool has_git = worktree->layout.has_git;
    if ((has_git ? state_open : state_open_plain)(worktree, options->writ_home, err) < 0 ||
        state_locked(worktree, has_git ? open_locked : open_plain_locked, NULL, err) < 0)
        return -1;
    *out = TAKE(worktree);
    return 0;
}

const struct worktree_layout *worktree_layout(const struct worktree *worktree)
{
    return &worktree->layout;
}

const char *worktree_admin(const struct worktree *worktree)
{
    return worktree->admin;
}

void worktree_ignore_files(const struct worktree *worktree, struct strings *out)
{
    if (worktree->cache.settings.ignore_file)
        strings_add(out, worktree->cache.settings.ignore_file);
    if (worktree->common)
        strings_adopt(out, path_join(worktree->common, "info/exclude"));
}

static int staged_locked(struct worktree *worktree, void *out, struct error *err)
{
    return settings_update(worktree, err) < 0 ? -1 : staging_list(worktree, out, err);
}

int worktree_staged(struct worktree *worktree, struct strings *out, struct error *err)
{
    return worktree->lock >= 0 ? staged_locked(worktree, out, err)
                               : state_locked(worktree, staged_locked, out, err);
}

const char *worktree_submodule_admin(const struct worktree *worktree, const char *directory)
{
    const struct module *module = modules_at(&worktree->modules, directory);
    return module ? module->admin : NULL;
}

/* Live runs share one index, so what any of them lists stays. True if the list has changed. */
static bool replace_list(struct strings *recorded, struct strings *wanted, bool alone)
{
    if (!alone)
        strings_add_all(wanted, recorded);
    strings_sort_unique(wanted);
    bool same = wanted->count == recorded->count;
    for (size_t i = 0; same && i < wanted->count; i++)
        same = strcmp(wanted->items[i], recorded->items[i]) == 0;
    strings_done(recorded);
    strings_add_all(recorded, wanted);
    return !same;
}

static int record_view(struct worktree *worktree, const struct worktree_view *view, bool alone,
                       struct error *err)
{
    struct record *record = &worktree->record;
    CLEANUP(strings_done) struct strings hidden = {0};
    CLEANUP(strings_done) struct strings layered = {0};
    strings_add_all(&hidden, view->hidden);
    strings_add_all(&hidden, view->frozen);
    strings_add_all(&layered, view->layered);
    submodules_list_dropped(worktree->top ? worktree->top : worktree, worktree, &layered);
    bool changed = replace_list(&record->hidden, &hidden, alone);
    changed |= replace_list(&record->layered, &layered, true);
    return changed ? record_save(worktree->layout.state, record, err) : 0;
}

int worktree_furnish(struct worktree *worktree, const struct worktree_view *view,
                     enum company company, struct manifest *manifest, struct error *err)
{
    bool alone = company == COMPANY_NONE || !worktree->record.admin;
    if ((!worktree->cache.settings.stamp && settings_update(worktree, err) < 0) ||
        intent_settle(worktree, err) < 0 || record_view(worktree, view, alone, err) < 0 ||
        private_install(worktree, alone, err) < 0)
        return -1;
    if ((alone && private_sweep_locks(worktree, err) < 0) ||
        ((alone || company == COMPANY_COMMANDS) && follow_host(worktree, err) < 0))
        return -1;
    if (!worktree->top)
        partial_follow_base(worktree);
    bool was_sparse = left_out_is_sparse(worktree);
    if (mirror_update(worktree, err) < 0 || index_hide(worktree, alone, err) < 0 ||
        (left_out_is_sparse(worktree) != was_sparse && private_install(worktree, alone, err) < 0))
        return -1;
    return private_mount(worktree, manifest, err);
}

struct entry {
    const struct worktree_view *view;
    struct manifest *manifest;
};

static int enter_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct entry *entry = argument;
    enum company company = COMPANY_RUNS;
    if (state_join(worktree, &company, err) < 0 ||
        worktree_furnish(worktree, entry->view, company, entry->manifest, err) < 0)
        return -1;
    return submodules_enter(worktree, entry->view, company, entry->manifest, err);
}

int worktree_enter(struct worktree *worktree, const struct worktree_view *view,
                   struct manifest *manifest, struct error *err)
{
    if (state_locked(worktree, enter_locked, &(struct entry){view, manifest}, err) == 0)
        return 0;
    fd_close(&worktree->live);
    return error_wrap(err, "cannot prepare the private git directory %s", worktree->private);
}

int worktree_sign_in(struct worktree *worktree, struct error *err)
{
    return state_sign_in(worktree, err);
}

int worktree_serve_filters(struct worktree *worktree, const struct worktree_reader *reader,
                           struct manifest *manifest, struct error *err)
{
    return keyed_service_start(worktree, reader, NULL, manifest, &worktree->filter, err);
}

bool worktree_has_decrypted(const struct worktree *worktree, const char *relative)
{
    return ledger_has(worktree, LEDGER_DECRYPTED, relative, NULL, NULL);
}

void worktree_exclude(const struct worktree *worktree, const char *relative)
{
    if (worktree->private)
        left_out_add(worktree, relative);
}

void worktree_unexclude(const struct worktree *worktree, const char *relative)
{
    if (worktree->private)
        left_out_drop(worktree, relative);
}

void worktree_hide_tracked(const struct worktree *worktree, const char *relative)
{
    if (worktree->private)
        late_hidden_queue(worktree, relative);
}

void worktree_add_identity(const struct worktree *worktree, struct manifest *manifest)
{
    CLEANUP(string_free) char *source = path_join(worktree->layout.state, SETTINGS_IDENTITY);
    manifest_add(manifest, MOUNT_READ, IDENTITY_INSIDE, source);
    manifest_set_variable(manifest, "GIT_CONFIG_SYSTEM", IDENTITY_INSIDE);
}

bool worktree_has_remote(const struct worktree *worktree, const char *url)
{
    return worktree->cache.settings.config &&
           config_text_has_url(worktree->cache.settings.config, url);
}

bool worktree_needs_refresh(struct worktree *worktree)
{
    if (worktree->live < 0)
        return false;
    cache_load(worktree->layout.state, &worktree->cache);
    return mirror_is_stale(worktree) || late_hidden_is_waiting(worktree);
}

static int refresh_locked(struct worktree *worktree, void *unused, struct error *err)
{
    (void)unused;
    if (settings_update(worktree, err) < 0 || late_hidden_apply(worktree, err) < 0)
        return -1;
    partial_follow_base(worktree);
    return mirror_update(worktree, err);
}

int worktree_refresh(struct worktree *worktree, struct error *err)
{
    return worktree->live < 0 ? 0 : state_locked(worktree, refresh_locked, NULL, err);
}

static int settle_locked(struct worktree *worktree, void *unused, struct error *err)
{
    (void)unused;
    if (!worktree->cache.settings.stamp && settings_update(worktree, err) < 0)
        return -1;
    pins_update(worktree);
    return submodules_follow_worker(worktree, err);
}

void worktree_settle(struct worktree *worktree)
{
    struct error err;
    if (worktree->live >= 0 && state_locked(worktree, settle_locked, NULL, &err) < 0)
        state_notice(worktree, "%s", err.message);
}

void worktree_close(struct worktree **worktree)
{
    struct worktree *closing = TAKE(*worktree);
    if (!closing)
        return;
    worktree_settle(closing);
    keyed_service_stop(&closing->filter);
    fd_close(&closing->live);
    fd_close(&closing->users);
    fd_close(&closing->common_fd);
    fd_close(&closing->admin_fd);
    fd_close(&closing->private_fd);
    fd_close(&closing->state_fd);
    record_done(&closing->record);
    cache_done(&closing->cache);
    checkouts_done(&closing->checkouts);
    modules_done(&closing->modules);
    strings_done(&closing->obeyed_in_modules);
    strings_done(&closing->layout.foreign);
    strings_done(&closing->layout.guarded);
    free(closing->layout.root);
    free(closing->layout.state);
    free(closing->layout.home);
    free(closing->private);
    free(closing->id);
    free(closing);
}
