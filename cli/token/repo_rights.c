#include "cli/token/repo_rights.h"

#include "base/home.h"
#include "client/enclosing_run.h"
#include "executor/workspace/project_file.h"

int repo_rights_load(const char *repo, struct project *out, struct error *err)
{
    /* Only a run with no sandbox is told where Writ's home is. */
    bool is_sandboxed = enclosing_run_exists() && !setting_of("WRIT_HOME");
    return is_sandboxed ? 0 : project_file_load(repo, out, err);
}
