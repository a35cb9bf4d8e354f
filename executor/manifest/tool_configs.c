#include "executor/manifest/tool_configs.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/redact/redact.h"
#include "base/text.h"
#include "policy/pattern/glob.h"
#include "policy/rules/preset.h"

#define CONFIG_MAX_BYTES (1 << 20)

enum config_cover { CLOSED, EMPTY, EMPTY_JSON, EMPTY_SETTINGS };

static const struct {
    const char *name;
    const char *text;
} stand_ins[] = {
    [EMPTY] = {"stand-in", ""},
    [EMPTY_JSON] = {"stand-in.json", "{}\n"},
    [EMPTY_SETTINGS] = {"stand-in.xml", "<settings/>\n"},
};

/* Conda puts a token in the path, as /t/TOKEN/. */
static bool url_has_password(const char *text)
{
    for (const char *at = text; (at = strstr(at, "://")); at++) {
        const char *start = at + strlen("://");
        struct span authority = {start, strcspn(start, "/ \t\n\"'")};
        struct span url = {start, strcspn(start, " \t\n\"'")};
        if ((memchr(authority.data, '@', authority.len) && !span_starts_with(authority, "git@")) ||
            memmem(url.data, url.len, "/t/", strlen("/t/")))
            return true;
    }
    return false;
}

static bool has_credential_word(const char *text)
{
    const char *const *word = LIST("_auth", "password", "passphrase", "token", "secret",
                                   "authorization", "apikey", "api_key");
    while (*word && !strcasestr(text, *word))
        word++;
    return *word != NULL;
}

/* Maven's own settings have examples in XML's comments. Any other may hold a real value. */
static bool names_credential(const char *text)
{
    CLEANUP(secret_free) char *copy = xstrdup(text);
    for (char *start = copy, *end; (start = strstr(start, "<!--")) && (end = strstr(start, "-->"));)
        memset(start, ' ', (size_t)(end - start));
    struct span rest = span_of(copy);
    for (struct span piece; span_next(&rest, '\n', &piece);) {
        CLEANUP(secret_free) char *line = span_dup(span_trim(piece));
        bool is_prose = (line[0] == '#' || line[0] == ';') && !strchr(line, '=');
        if (url_has_password(line) || (!is_prose && has_credential_word(line)))
            return true;
    }
    return false;
}

/* A script has such words in paths and prompts too, so only a value counts. */
static bool sets_secret(const char *script)
{
    CLEANUP(buf_wipe) struct buf redacted = {0};
    redact_text(&redacted, NULL, script);
    return strcmp(buf_text(&redacted), script) != 0 || strstr(script, "_KEY=") ||
           url_has_password(script);
}

struct tool_config {
    const char *pattern;
    bool (*is_secret)(const char *text); /* NULL if it always is */
    enum config_cover cover;
};

/* Each is looked for below a mounted directory of that name. */
static const struct {
    const char *directory;
    struct tool_config config;
} in_mounts[] = {
    {"etc",
     {"{pip.conf,xdg/pip/pip.conf,uv/uv.toml,npmrc,gemrc,gitconfig,environment}", names_credential,
      CLOSED}},
    {"etc", {"conda/{.condarc,condarc}", names_credential, EMPTY}},
    {"etc", {"maven/settings.xml", names_credential, EMPTY_SETTINGS}},
    {"usr", {"{etc,local/etc}/npmrc", names_credential, CLOSED}},
    {"usr", {"local/cargo/credentials{,.toml}", NULL, EMPTY}},
    {".nvm", {"versions/node/*/etc/npmrc", names_credential, CLOSED}},
    {"fnm", {"node-versions/*/installation/etc/npmrc", names_credential, CLOSED}},
    {".volta", {"tools/image/node/*/etc/npmrc", names_credential, CLOSED}},
    {".asdf", {"installs/nodejs/*/etc/npmrc", names_credential, CLOSED}},
    {"mise", {"installs/node/*/etc/npmrc", names_credential, CLOSED}},
    {".npm-global", {"etc/npmrc", names_credential, CLOSED}},
    {".linuxbrew", {"etc/npmrc", names_credential, CLOSED}},
    {".pyenv", {"versions/*/pip.conf", names_credential, CLOSED}},
    {".sdkman", {"candidates/maven/*/conf/settings.xml", names_credential, EMPTY_SETTINGS}},
};

/* Each is looked for in an installation that was found, if that has the name in it. */
static const struct {
    const char *entry;
    struct tool_config config;
} in_installations[] = {
    {"conda-meta", {"{.condarc,condarc,.mambarc,condarc.d/*}", names_credential, EMPTY}},
    {"conda-meta", {"conda-meta/state", NULL, EMPTY_JSON}},
    {"conda-meta", {"conda-meta/history", url_has_password, EMPTY}},
    /* These keep the address of each download, and other projects' builds. */
    {"conda-meta", {"{pkgs,conda-bld}", NULL, CLOSED}},
    {"conda-meta", {"etc/conda/{,de}activate.d/env_vars.*", NULL, EMPTY}},
    {"conda-meta", {"etc/conda/activate.d/*", sets_secret, EMPTY}},
    {"pyvenv.cfg", {"bin/{activate,activate.fish,postactivate}", sets_secret, EMPTY}},
    {"etc", {"etc/{npmrc,gemrc,pip.conf}", names_credential, EMPTY}},
    {"lib", {"lib/node_modules/npm/{npmrc,.npmrc}", names_credential, EMPTY}},
    {"conf", {"conf/settings.xml", names_credential, EMPTY_SETTINGS}},
    {"conf", {"conf/{settings-security.xml,management/jmxremote.password}", NULL, CLOSED}},
    {"conf", {"conf/net.properties", sets_secret, EMPTY}},
    {"init.d", {"init.d/*", names_credential, EMPTY}},
    {".git", {".git/config", url_has_password, EMPTY}},
    {"versions", {"versions/node/*/etc/npmrc", names_credential, EMPTY}},
    {"installs", {"installs/*/*/{pip.conf,etc/npmrc}", names_credential, EMPTY}},
    {"installs", {"installs/maven/*/{,*/}conf/settings.xml", names_credential, EMPTY_SETTINGS}},
    {"candidates", {"candidates/maven/*/conf/settings.xml", names_credential, EMPTY_SETTINGS}},
    {"tools", {"tools/image/node/*/etc/npmrc", names_credential, EMPTY}},
    {"node-versions", {"node-versions/*/installation/etc/npmrc", names_credential, EMPTY}},
};

/* The same for names at the top of an installation. */
static const struct tool_config at_top[] = {
    {"pip.conf", names_credential, EMPTY},
    {"uv.toml", names_credential, EMPTY},
    {"gradle.properties", names_credential, EMPTY},
    {"go.env", url_has_password, EMPTY},
    {"settings.xml", names_credential, EMPTY_SETTINGS}, /* M2_HOME is often set to ~/.m2 */
    {"settings-security.xml", NULL, CLOSED},
    {"corefx", NULL, CLOSED}, /* the keys of the user's certificates, in ~/.dotnet */
    {"credentials*", NULL, EMPTY},
    {"vars", NULL, EMPTY}, /* rbenv's */
};

/* One that is too large to read, or has a NUL as UTF-16 does, counts as secret. */
static bool passes(const char *path, bool (*is_secret)(const char *text))
{
    struct error err;
    CLEANUP(buf_wipe) struct buf text = {0};
    if (is_secret && file_read(path, CONFIG_MAX_BYTES, &text, &err) < 0)
        return err.code != ERR_TOO_LARGE;
    return is_secret && strlen(buf_text(&text)) == text.len && !is_secret(buf_text(&text));
}

bool tool_configs_holds_credential(const char *path)
{
    return !passes(path, names_credential);
}

struct covering {
    struct manifest *manifest;
    const char *state;
};

/* A right that names the very file shows it. */
static bool is_named(const struct manifest *manifest, const struct mount *mount, const char *path)
{
    const struct mount *outer = manifest_outer(manifest, mount);
    return strcmp(mount->path, path) == 0 &&
           (!outer || outer->kind != MOUNT_READ || mount_is_moved(outer));
}

static void hide(const struct covering *covering, const char *path,
                 const struct tool_config *config)
{
    struct manifest *manifest = covering->manifest;
    CLEANUP(string_free) char *real = passes(path, config->is_secret) ? NULL : realpath(path, NULL);
    const struct mount *mount = real ? manifest_find(manifest, manifest->mount_count, real) : NULL;
    struct stat status;
    if (!mount || mount->kind != MOUNT_READ || mount_is_moved(mount) ||
        is_named(manifest, mount, real) || stat(real, &status) < 0)
        return;
    CLEANUP(string_free)
    char *source = config->cover != CLOSED && S_ISREG(status.st_mode)
                       ? path_join(covering->state, stand_ins[config->cover].name)
                       : NULL;
    manifest_add(manifest, source ? MOUNT_READ : MOUNT_HIDE, real, source);
}

static void hide_matches(const struct covering *covering, const char *directory,
                         const struct tool_config *config)
{
    CLEANUP(string_free) char *top = glob_escape_fully(directory);
    CLEANUP(string_free) char *whole = path_join(top, config->pattern);
    glob_t found = {0};
    glob(whole, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        hide(covering, found.gl_pathv[i], config);
    globfree(&found);
}

static void hide_in_installation(const struct covering *covering, const char *top)
{
    struct error unlisted;
    CLEANUP(strings_done) struct strings names = {0};
    (void)!directory_list(top, &names, &unlisted);
    for (size_t i = 0; i < COUNT(in_installations); i++)
        if (strings_contain(&names, in_installations[i].entry))
            hide_matches(covering, top, &in_installations[i].config);

    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *path = path_join(top, names.items[i]);
        for (size_t j = 0; j < COUNT(at_top); j++)
            if (glob_segment_matches(span_of(at_top[j].pattern), span_of(names.items[i])))
                hide(covering, path, &at_top[j]);
        if (preset_is_secret_name(names.items[i]))
            hide(covering, path, &(struct tool_config){.cover = EMPTY});
    }
}

void tool_configs_hide(struct manifest *manifest, const struct toolchains *toolchains,
                       const char *state)
{
    static const struct tool_config packages = {"{python*/site-packages,node_modules,ruby,R}", NULL,
                                                CLOSED};
    const struct covering covering = {manifest, state};
    for (size_t i = 0, count = manifest->mount_count; i < count; i++) {
        if (manifest->mounts[i].kind != MOUNT_READ)
            continue;
        const char *path = manifest->mounts[i].path;
        for (size_t j = 0; j < COUNT(in_mounts); j++)
            if (strcmp(path_name(path), in_mounts[j].directory) == 0)
                hide_matches(&covering, path, &in_mounts[j].config);
        if (toolchains && strings_contain(&toolchains->bare, path))
            hide_matches(&covering, path, &packages);
    }
    for (size_t i = 0; toolchains && i < toolchains->tops.count; i++)
        hide_in_installation(&covering, toolchains->tops.items[i]);
}

/* Under a lock, since a run that is mounting the file would lose it to a second one. */
static int make_stand_in(const char *state, const char *path, const char *text, struct error *err)
{
    CLEANUP(string_free) char *lock_path = path_join(state, "stand-in.lock");
    CLEANUP(fd_close) int lock = -1;
    if (file_lock(lock_path, &lock, err) < 0)
        return -1;
    return access(path, F_OK) == 0 ? 0 : file_replace(path, span_of(text), FILE_CACHED, err);
}

int tool_configs_furnish(const struct manifest *manifest, const char *state, struct error *err)
{
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const char *source = manifest->mounts[i].source;
        const char *name = path_below(state, source);
        for (size_t j = EMPTY; name && j < COUNT(stand_ins); j++)
            if (strcmp(name, stand_ins[j].name) == 0 && access(source, F_OK) < 0 &&
                make_stand_in(state, source, stand_ins[j].text, err) < 0)
                return -1;
    }
    return 0;
}
