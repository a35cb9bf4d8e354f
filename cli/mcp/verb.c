#include "cli/kit/verb.h"
#include "cli/kit/output.h"
#include "cli/mcp/server.h"

/* Standard output is the protocol's, even with --json. */
static int fail(const struct arguments *arguments, const struct error *cause)
{
    (void)arguments;
    return output_failure(cause, false);
}

const struct verb verb_mcp = {
    .name = "mcp",
    .summary = "Serve an orchestrating model over MCP, on standard input and output",
    .details = "The model delegates, runs, checks, approves and revokes within the token given\n"
               "here. admin.token is never used.\n",
    .examples = "writ token mint lead --allow 'delegate:*' --ttl 8h > ~/lead.jwt\n"
                "writ mcp --token-file ~/lead.jwt\n",
    .run = mcp_serve,
    .fail = fail,
};
