/* Where the user's files and Writ's state are. */
#pragma once

#include "base/error.h"

#define HOME_DATABASE "writ.db"
#define HOME_SCRATCH_PREFIX ".scratch-" /* of a backup that is being made or restored */
#define HOME_START_LOCK "start.lock"
#define HOME_SOCKET "writd.sock"
#define HOME_ADMIN_TOKEN "admin.token"
#define HOME_SECRETS_KEY "secrets.key"

/* $HOME, else the account's home, with links resolved if it exists. */
MUST_USE int home_of_user(char **out, struct error *err);

/* $WRIT_HOME, else $XDG_STATE_HOME/writ, else ~/.local/state/writ. Absolute; it may not exist. */
MUST_USE int home_of_writ(char **out, struct error *err);

/* The same with links resolved, created if missing. Refuses one that another user could enter. */
MUST_USE int home_of_writ_prepare(char **out, struct error *err);

/* One of this process's variables, or NULL if it is unset or empty. */
const char *setting_of(const char *name);
