/*
 * Commands as other tools spell them. They match a line's text, and Writ each command's words.
 *
 * A line runs only if each of its parts may, so an ask or deny with shell syntax becomes one on its
 * narrowest part: "cd * && make" denies exec:make.
 */
#pragma once

#include "policy/import/foreign.h"

/* Carries over a pattern in which * is any text and \* a star. A final " *" is optional. */
void foreign_line(const struct foreign *rule, const char *line);

/* Carries over a pattern for one command's words, and reports an allow that could match none. */
void foreign_command(const struct foreign *rule, const char *pattern);

/* Allows the patterns of @safe that are in the list, which has commas between them. */
void foreign_read_only(const struct foreign *rule, const char *list);

/* What both Codex and Gemini CLI know to only read. */
#define COMMON_READ_ONLY                                                                     \
    "cat *,cd *,cut *,echo *,false,find *,grep *,head *,id *,ls *,nl *,paste *,pwd *,rev *," \
    "sed -n *,seq *,stat *,tac *,tail *,tr *,true,uname *,uniq *,wc *,which *,whoami,"       \
    "git status *,git log *,git diff *,git show *,git branch,git branch -a,git branch -r,"   \
    "git branch -v,git branch -vv,git branch --show-current"
