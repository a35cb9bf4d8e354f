#include "cli/project/consent.h"

#include <strings.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/formats/document.h"
#include "base/home.h"
#include "base/text.h"
#include "executor/workspace/project_file.h"
#include "git/repo/repository.h"

int consent_locate(const struct arguments *arguments, char **checkout, char **writ_home,
                   struct error *err)
{
    const char *directory = arguments_text(arguments, "--repo");
    CLEANUP(string_free) char *repo = NULL;
    if (repository_find(directory ? directory : ".", &repo, err) == 0 &&
        project_file_checkout(repo, checkout, err) == 0)
        return home_of_writ_prepare(writ_home, err);
    err->code = err->code == ERR_NOT_FOUND ? ERR_USAGE : err->code;
    return -1;
}

void consent_show(const char *path, struct span text)
{
    struct error parsed_before;
    CLEANUP(document_done) struct document document = {0};
    CLEANUP(buf_done) struct buf shown = {0};
    /* Not the text itself, where comments and blank lines could push a field off the screen. */
    if (document_parse(path, text, &document, &parsed_before) == 0)
        json_write_pretty(&shown, document.root);
    text_print(stderr, "%s:\n%s", path, buf_text(&shown));
}

bool consent_is_given(const char *question)
{
    /* What was typed before the question does not answer it. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    text_print(stderr, "%s [y/N] ", question);
    char line[64] = "";
    CLEANUP(string_free)
    char *answer = span_dup(span_trim(span_of(fgets(line, sizeof(line), stdin) ? line : "")));
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

int consent_ask(const struct arguments *arguments, const char *question, struct error *err)
{
    if (arguments_have(arguments, "--yes"))
        return 0;
    if (!isatty(STDIN_FILENO))
        return error_set(err, ERR_DENIED,
                         "not trusted, since there is no terminal to ask at; answer with --yes");
    if (consent_is_given(question))
        return 0;
    return error_set(err, ERR_DENIED, "not trusted; `writ trust` asks again");
}
