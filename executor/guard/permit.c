#include "executor/guard/permit.h"

#include <errno.h>

int permit_write(struct guard *guard, const struct system_call *call, const char *path,
                 bool *is_obeyed)
{
    struct statx file;
    struct path_verdict verdict = path_judge_decide(guard->judge, ACTION_WRITE, path);
    if (verdict.effect == EFFECT_ASK)
        return supervisor_link_ask(&guard->supervisor_link, guard->judge, ACTION_WRITE, path, call);
    if (verdict.only_obeyed && is_obeyed)
        *is_obeyed = true;
    else if (verdict.effect != EFFECT_ALLOW)
        return permit_refuse(guard, path, NULL);
    else if (verdict.nears_deny && origins_stat(path, &file) && S_ISLNK(file.stx_mode))
        return permit_refuse(guard, path, PERMIT_LINK_DECIDES);
    return 0;
}

int permit_refuse(struct guard *guard, const char *path, const char *why)
{
    supervisor_link_refuse(&guard->supervisor_link, guard->judge, ACTION_WRITE, path, why,
                           REFUSAL_SHOWN);
    return EACCES;
}
