#include "executor/manifest/tool_configs.h"

#include <glob.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

#define CONFIG_MAX_BYTES (1 << 20)

/* Each is looked for below a mounted directory of that name. */
static const struct {
    const char *directory;
    const char *pattern;
} configs[] = {
    {"etc", "{pip.conf,xdg/pip/pip.conf,uv/uv.toml,npmrc,gemrc,gitconfig,environment}"},
    {"etc", "{conda/.condarc,conda/condarc,maven/settings.xml}"},
    {"usr", "{etc,local/etc}/npmrc"},
    {".nvm", "versions/node/*/etc/npmrc"},
    {"fnm", "node-versions/*/installation/etc/npmrc"},
    {".volta", "tools/image/node/*/etc/npmrc"},
    {".asdf", "installs/nodejs/*/etc/npmrc"},
    {"mise", "installs/node/*/etc/npmrc"},
    {".npm-global", "etc/npmrc"},
    {".linuxbrew", "etc/npmrc"},
    {".pyenv", "versions/*/pip.conf"},
};

static bool url_has_password(const char *line)
{
    for (const char *at = line; (at = strstr(at, "://")); at++) {
        struct span authority = {at + strlen("://"), strcspn(at + strlen("://"), "/ \t\"'")};
        if (memchr(authority.data, '@', authority.len) && !span_starts_with(authority, "git@"))
            return true;
    }
    return false;
}

static bool holds_credential(const char *path)
{
    static const char *const words[] = {"_auth", "password", "token", "secret", "authorization"};
    struct error ignored;
    CLEANUP(buf_wipe) struct buf text = {0};
    if (file_read(path, CONFIG_MAX_BYTES, &text, &ignored) < 0)
        return false;
    bool in_comment = false;
    struct span rest = buf_span(&text);
    for (struct span piece; span_next(&rest, '\n', &piece);) {
        CLEANUP(secret_free) char *line = span_dup(span_trim(piece));
        in_comment |= text_starts_with(line, "<!--");
        bool counts = !in_comment && line[0] != '#' && line[0] != ';';
        in_comment &= !strstr(line, "-->");
        bool names_one = false;
        for (size_t i = 0; i < COUNT(words) && counts; i++)
            names_one |= strcasestr(line, words[i]) != NULL;
        if (names_one || (counts && url_has_password(line)))
            return true;
    }
    return false;
}

static void hide_matches(struct manifest *manifest, const char *directory, const char *pattern)
{
    CLEANUP(string_free) char *top = glob_escape(directory);
    CLEANUP(string_free) char *whole = path_join(top, pattern);
    glob_t found = {0};
    glob(whole, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        CLEANUP(string_free)
        char *real = holds_credential(found.gl_pathv[i]) ? realpath(found.gl_pathv[i], NULL) : NULL;
        const struct mount *mount =
            real ? manifest_find(manifest, manifest->mount_count, real) : NULL;
        /* A right that names the very file shows it. */
        if (mount && mount->kind == MOUNT_READ && !mount_is_moved(mount) &&
            strcmp(mount->path, real) != 0)
            manifest_add(manifest, MOUNT_HIDE, real, NULL);
    }
    globfree(&found);
}

void tool_configs_hide(struct manifest *manifest)
{
    for (size_t i = 0, count = manifest->mount_count; i < count; i++)
        for (size_t j = 0; j < COUNT(configs); j++)
            if (manifest->mounts[i].kind == MOUNT_READ &&
                strcmp(path_name(manifest->mounts[i].path), configs[j].directory) == 0)
                hide_matches(manifest, manifest->mounts[i].path, configs[j].pattern);
}
