#include "git/worktree.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/keyed/ledger.h"
#include "git/keyed/service.h"
#include "git/private/base_branch.h"
#include "git/private/left_out.h"
#include "git/private/partial.h"
#include "git/private/setup/create.h"
#include "git/private/setup/layout.h"
#include "git/private/setup/prepare.h"
#include "git/private/setup/settings.h"
#include "git/private/submodules/submodule_head.h"
#include "git/private/submodules/submodule_setup.h"
#include "git/private/sync/late_hidden.h"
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

struct worktree_entering {
    const struct worktree_view *view;
    struct manifest *manifest;
};

static int enter_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct worktree_entering *entry = argument;
    enum company company = COMPANY_RUNS;
    if (state_join(worktree, &company, err) < 0 ||
        (!worktree->cache.settings.stamp && settings_update(worktree, err) < 0) ||
        intent_settle(worktree, err) < 0 ||
        private_prepare(worktree, entry->view, company, entry->manifest, err) < 0)
        return -1;
    return submodules_enter(worktree, entry->view, company, entry->manifest, err);
}

int worktree_enter(struct worktree *worktree, const struct worktree_view *view,
                   struct manifest *manifest, struct error *err)
{
    if (state_locked(worktree, enter_locked, &(struct worktree_entering){view, manifest}, err) == 0)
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
    worktree_free(&closing);
}
