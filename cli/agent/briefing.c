#include "cli/agent/briefing.h"

#include "base/alloc.h"
#include "base/text.h"

static const char advice[] =
    "\nThe user's policy denies more: their own secret files such as `.env`, and changes to the\n"
    "settings of agents and editors. `writ whoami` shows your rights as they are now, and\n"
    "`writ check ACTION RESOURCE` says whether something is allowed, and why.\n"
    "\n"
    "What you lack shows as \"Permission denied\", a missing file outside the worktree, or a host\n"
    "that does not resolve. Do not work around it. If the task needs it, ask the user from the "
    "shell:\n"
    "\n"
    "    writ ask net:HOST --reason 'why the task needs it'\n"
    "\n"
    "Other rights are like `write:PATH`, `commit:PATH`, `read:PATH`, `net:localhost:PORT` and\n"
    "`listen:PORT`. The command waits up to five minutes for the answer, so give it that long.\n"
    "If it exits with 0, try again. Otherwise go on without, and tell the user what you lacked.\n"
    "Servers that you start are reachable on `localhost`, from this sandbox only.\n";

static void add_rights(const json_t *minted, const char *key, const char *heading, struct buf *out)
{
    const json_t *rights = json_object_get(minted, key);
    if (json_array_size(rights) > 0)
        buf_printf(out, "\n%s:\n\n```\n", heading);
    for (size_t i = 0; i < json_array_size(rights); i++) {
        CLEANUP(string_free) char *right = json_to_bytes(json_array_get(rights, i));
        if (!right || text_starts_with(right, "sandbox:"))
            continue;
        text_escape(out, span_of(right));
        buf_add_char(out, '\n');
    }
    if (json_array_size(rights) > 0)
        buf_add_text(out, "```\n");
}

char *briefing_write(const json_t *minted, const char *root, const char *branch)
{
    struct buf text = {0};
    buf_add_text(&text, "# Your sandbox\n\nYou run inside a Writ sandbox, in `");
    text_escape(&text, span_of(root));
    buf_add_text(&text, "`.\n");
    if (branch) {
        buf_add_text(&text, "To hand in work, commit it on the branch `");
        text_escape(&text, span_of(branch));
        buf_add_text(&text, "`. Writ publishes those commits, so there is\nnothing to push.\n");
    }
    add_rights(minted, "allow", "You have these rights, where a path is from the worktree's root",
               &text);
    add_rights(minted, "ask", "These wait for the user's approval", &text);
    add_rights(minted, "deny", "These are denied", &text);
    buf_add_text(&text, advice);
    return buf_take(&text);
}
