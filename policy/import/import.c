#include "policy/import/import.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/import/tools/readers.h"

static const struct importer {
    const char *tool;
    enum source_format format;
    size_t max_files;
    int (*read)(struct draft *draft, struct source *files, size_t count, struct error *err);
} importers[] = {
    {"claude", SOURCE_JSON, IMPORT_MAX_FILES, claude_read},
    {"codex", SOURCE_TEXT, IMPORT_MAX_FILES, codex_read},
    {"gemini", SOURCE_JSON_OR_TOML, IMPORT_MAX_FILES, gemini_read},
    {"opencode", SOURCE_JSON, 1, opencode_read},
    {"srt", SOURCE_JSON, 1, srt_read},
};

static int find_importer(const char *tool, size_t file_count, const struct importer **out,
                         struct error *err)
{
    CLEANUP(buf_done) struct buf names = {0};
    for (const struct importer *importer = importers; importer < importers + COUNT(importers);
         importer++) {
        buf_printf(&names, "%s%s", names.len ? ", " : "", importer->tool);
        if (strcmp(tool, importer->tool) != 0)
            continue;
        *out = importer;
        if (file_count == 0 || file_count > importer->max_files)
            return error_set(err, ERR_USAGE, "--from %s takes at most %zu file%s", tool,
                             importer->max_files, importer->max_files > 1 ? "s" : "");
        return 0;
    }
    return error_set(err, ERR_USAGE, "say whose file it is: --from takes one of %s",
                     buf_text(&names));
}

int import_check_tool(const char *tool, size_t file_count, struct error *err)
{
    const struct importer *importer = NULL;
    return find_importer(tool, file_count, &importer, err);
}

static int convert(const struct import_request *request, const struct importer *importer,
                   struct source *files, struct import *out, struct error *err)
{
    size_t count = request->file_count;
    for (size_t i = 0; i < count; i++)
        if (source_parse(&request->files[i], importer->format, &files[i], err) < 0)
            return -1;
    CLEANUP(draft_done) struct draft draft = draft_new(request);
    if (importer->read(&draft, files, count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        source_report_unread(&files[i], &draft);
    return draft_finish(&draft, out, err);
}

int import_settings(const struct import_request *request, struct import *out, struct error *err)
{
    const struct importer *importer = NULL;
    if (find_importer(request->tool, request->file_count, &importer, err) < 0)
        return -1;
    struct source *files = xcalloc(request->file_count, sizeof(*files));
    int result = convert(request, importer, files, out, err);
    for (size_t i = 0; i < request->file_count; i++)
        source_done(&files[i]);
    free(files);
    return result;
}

void import_done(struct import *import)
{
    json_free(&import->policy);
    json_free(&import->report);
}
