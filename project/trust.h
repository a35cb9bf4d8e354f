/*
 * Which content of writ.json the user has trusted for each main checkout. The record is a copy of
 * the file in Writ's home, which no run can see.
 */
#pragma once

#include "project/project.h"

/* A record that cannot be read is no trust. */
enum project_trust trust_of(const char *checkout, const char *writ_home, struct span text);

MUST_USE int trust_give(const char *checkout, const char *writ_home, struct span text,
                        struct error *err);

/* ERR_NOT_FOUND if nothing was trusted there. */
MUST_USE int trust_withdraw(const char *checkout, const char *writ_home, struct error *err);
