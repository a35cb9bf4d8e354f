/* The Model Context Protocol on standard input and output: JSON-RPC, one message a line. */
#pragma once

#include "cli/kit/arguments.h"

/* Returns when the input has ended and every call is answered. Ends the runs that are left. */
MUST_USE int mcp_serve(const struct arguments *arguments, struct error *err);
