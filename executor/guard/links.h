/* The denies that links have carried, on their way from a command's plan to a session's judges. */
#pragma once

#include "base/json.h"
#include "policy/decide/path_judge.h"

MUST_USE json_t *links_pack(const struct path_judge *judge);
void links_learn(struct path_judge *judge, const json_t *links);
