/* What `writ login` keeps in $WRIT_HOME, where no sandbox can see it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define LOGIN_FILE "login.json"

struct login {
    char *urls;
    char *authorities; /* PEM, or NULL */
    char *token;
};

/* Leaves *out zero if nobody has logged in. It needs login_done even after a failure. */
MUST_USE int login_read(struct login *out, struct error *err);

MUST_USE int login_save(const struct login *login, struct error *err);

/* Sets *existed. */
MUST_USE int login_remove(bool *existed, struct error *err);

void login_done(struct login *login);
