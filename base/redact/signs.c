#include "base/redact/signs.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

/* Lists have a space on either side of each word. */
static bool is_listed(const char *list, struct span word)
{
    const char *end = list + strlen(list);
    for (const char *found = list + 1;
         found < end && (found = memmem(found, (size_t)(end - found), word.data, word.len));
         found++)
        if (found[-1] == ' ' && found[word.len] == ' ')
            return true;
    return false;
}

static bool has_key_shape(struct span word)
{
    static const char *const prefixes[] = {
        "eyJ",
        "sk-",
        "sk_live_",
        "sk_test_",
        "rk_live_",
        "rk_test_",
        "whsec_",
        "ghp_",
        "gho_",
        "ghu_",
        "ghs_",
        "ghr_",
        "github_pat_",
        "glpat-",
        "glrt-",
        "gldt-",
        "glptt-",
        "glsa_",
        "hf_",
        "xox",
        "xapp-",
        "AKIA",
        "ASIA",
        "AIza",
        "GOCSPX-",
        "ya29.",
        "npm_",
        "pypi-",
        "rubygems_",
        "dckr_pat_",
        "hvs.",
        "hvb.",
        "dop_v1_",
        "doo_v1_",
        "shpat_",
        "shpss_",
        "sq0atp-",
        "SG.",
        "sbp_",
        "lin_api_",
        "ntn_",
        "nfp_",
        "figd_",
        "gsk_",
        "xai-",
        "pplx-",
        "nvapi-",
        "r8_",
        "tskey-",
        "sntrys_",
        "ATATT",
        "PMAK-",
        "AGE-SECRET-KEY-",
    };
    bool prefixed = false;
    for (size_t i = 0; i < COUNT(prefixes) && !prefixed; i++)
        prefixed = word.data[0] == prefixes[i][0] && span_starts_with(word, prefixes[i]);
    /* Names like sk-learn-migration-notes have neither a digit nor a capital. */
    for (size_t i = 0; prefixed && i < word.len; i++)
        if (isdigit((unsigned char)word.data[i]) || isupper((unsigned char)word.data[i]))
            return true;
    return false;
}

const char *sign_find_key(struct span word)
{
    if (word.len < KEY_MIN_BYTES)
        return NULL;
    if (has_key_shape(word))
        return word.data;
    /* A JWT may end a word, as it does after "%20", "\n" or "-t". */
    const char *head = memmem(word.data, word.len, "eyJ", strlen("eyJ"));
    size_t len = head ? (size_t)(word.data + word.len - head) : 0;
    return len >= KEY_MIN_BYTES && memmem(head, len, ".eyJ", strlen(".eyJ")) ? head : NULL;
}

size_t sign_webhook_length(const char *text)
{
    static const char *const starts[] = {"://hooks.slack.com/services/",
                                         "://discord.com/api/webhooks/", "://api.telegram.org/bot"};
    for (size_t i = 0; i < COUNT(starts); i++)
        if (text_starts_with(text, starts[i]))
            return strlen(starts[i]);
    return 0;
}

/* Whatever the case. Takes the ending, and a separator before it, off *name. */
static bool cut_ending(struct span *name, const char *endings)
{
    struct span rest = span_of(endings);
    for (struct span ending; span_next(&rest, ' ', &ending);) {
        if (name->len < ending.len ||
            strncasecmp(name->data + name->len - ending.len, ending.data, ending.len) != 0)
            continue;
        name->len -= ending.len;
        name->len -= name->len > 0 && strchr("_-.", name->data[name->len - 1]);
        return true;
    }
    return false;
}

static bool is_upper_case(struct span name)
{
    for (size_t i = 0; i < name.len; i++)
        if (islower((unsigned char)name.data[i]))
            return false;
    return true;
}

static bool holds(struct span name, const char *text)
{
    return memmem(name.data, name.len, text, strlen(text));
}

enum name_sign sign_of_name(struct span name)
{
    struct span rest = name;
    if (is_listed(" PWD OLDPWD ", name) || span_starts_with(name, "--no-") ||
        span_starts_with(name, "--ask-") || cut_ending(&rest, "file path dir _id name url"))
        return NAME_PLAIN;
    if (cut_ending(&rest, "password passwd passphrase secret token pwd _pass -pass _pw _pat "
                          "storepass keypass sshpass _auth"))
        return NAME_SECRET;
    if (cut_ending(&rest, "key"))
        return is_upper_case(name) || cut_ending(&rest, "api access secret private license master "
                                                        "signing encryption account subscription")
                   ? NAME_SECRET
                   : NAME_DOUBTFUL;
    if (holds(name, "SECRET_") || holds(name, "PASSWORD_") || is_listed(" PASS pass PW pw ", name))
        return NAME_SECRET;
    return cut_ending(&rest, "auth credential credentials sig signature session sessionid salt") ||
                   holds(name, "TOKEN_") || holds(name, "KEY_")
               ? NAME_DOUBTFUL
               : NAME_PLAIN;
}

static const struct secret_client {
    const char *names;
    const char *grouped; /* letters that take no value, and may stand before another */
    const char *options[VALUE_COOKIES + 1];
} clients[] = {
    {" curl ",
     "fgGiIkLNOqsSv",
     {[VALUE_SECRET] = " --oauth2-bearer ",
      [VALUE_LOGIN] = " -u --user -U --proxy-user -E --cert ",
      [VALUE_COOKIES] = " -b --cookie "}},
    {" http https xh ", "", {[VALUE_LOGIN] = " -a --auth "}},
    {" mysql mysqladmin mysqldump mysqlimport mariadb mariadb-dump 7z 7za rar unrar ",
     "",
     {[VALUE_JOINED] = " -p "}},
    /* The first is a subcommand of docker, podman, helm, az and others. */
    {" login sshpass mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh twine ",
     "",
     {[VALUE_SECRET] = " -p "}},
    {" redis-cli valkey-cli ", "", {[VALUE_SECRET] = " -a "}},
    {" sqlcmd bcp zip unzip mosquitto_pub mosquitto_sub ipmitool ", "", {[VALUE_SECRET] = " -P "}},
    {" ldapadd ldapdelete ldapmodify ldapsearch ldapwhoami ", "x", {[VALUE_SECRET] = " -w "}},
    {" lftp smbclient ", "", {[VALUE_LOGIN] = " -u -U --user "}},
    {" openssl ", "", {[VALUE_SECRET] = " -k -K -passin -passout "}},
    {" ssh-keygen ", "q", {[VALUE_SECRET] = " -N -P "}},
    /* As in `gh secret set` and `kubectl create secret`. */
    {" secret ", "", {[VALUE_SECRET] = " -b --body ", [VALUE_COOKIES] = " --from-literal "}},
};

const struct secret_client *sign_client_named(struct span word)
{
    if (word.len <= 1 || word.data[0] == '-' || memchr(word.data, ':', word.len))
        return NULL;
    for (size_t i = 0; i < COUNT(clients); i++)
        if (is_listed(clients[i].names, word))
            return &clients[i];
    return NULL;
}

static enum value_kind kind_of(const struct secret_client *client, struct span option)
{
    for (enum value_kind kind = VALUE_SECRET; kind <= VALUE_COOKIES; kind++)
        if (client->options[kind] && is_listed(client->options[kind], option))
            return kind;
    return VALUE_PLAIN;
}

enum value_kind sign_of_option(const struct secret_client *client, struct span word, size_t *len)
{
    *len = word.len;
    enum value_kind kind = kind_of(client, word);
    /* Each of openssl's options is a long one with one dash. */
    if (kind != VALUE_PLAIN || is_listed(client->names, span_of("openssl")))
        return kind;
    size_t letter = 1;
    while (letter < word.len && strchr(client->grouped, word.data[letter]))
        letter++;
    if (letter == word.len)
        return VALUE_PLAIN;
    *len = letter + 1;
    return kind_of(client, (struct span){(char[]){'-', word.data[letter]}, 2});
}
