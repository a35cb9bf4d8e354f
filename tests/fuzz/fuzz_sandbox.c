/* What the host reads back from a sandbox: messages, orders, and git's files and output. */
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/path.h"
#include "base/system/channel.h"
#include "base/system/unix_socket.h"
#include "base/text.h"
#include "executor/protocol/order.h"
#include "git/repo/changes.h"
#include "git/repo/config.h"
#include "git/repo/index_reader.h"
#include "git/repo/refs.h"
#include "jail/shared/manifest.h"
#include "tests/fuzz/fuzz.h"

/* More might not fit in a socket, and nobody reads until it is all sent. */
#define ORDER_MAX_BYTES 8192

/* In place of git_run.c, so that no program is run: this git prints its input. */
int git_run(const struct git *git, const char *const arguments[], struct git_io io,
            struct error *err)
{
    (void)git, (void)arguments, (void)err;
    buf_add(io.output, io.input.data, io.input.len);
    return 0;
}

int git_ask(const struct git *git, const char *const arguments[], char **out, struct error *err)
{
    (void)git, (void)arguments, (void)out;
    return error_set(err, ERR_UNSUPPORTED, "there is no git");
}

void git_start_ahead(const struct git *git, const char *const arguments[])
{
    (void)git, (void)arguments;
}

/* The frame of every message. */
static void fuzz_message(const struct input *input)
{
    struct error err = {0};
    CLEANUP(fd_close) int peer = -1;
    CLEANUP(fd_close) int channel = socket_holding(input->bytes, &peer);
    CLEANUP(message_done) struct message message = {0};
    if (channel_receive_now(channel, &message, &err) == 0)
        HOLDS(message.body && message.passed.count == 0 && !message_is(&message, "failed"));
}

/* The input is the start of a message, and the rest of it is zeros. */
static void fuzz_jail_message(const struct input *input)
{
    struct error err = {0};
    char bytes[sizeof(struct jail_message)] = {0};
    memcpy(bytes, input->bytes.data, MIN(input->bytes.len, sizeof(bytes)));
    CLEANUP(fd_close) int peer = -1;
    CLEANUP(fd_close) int channel = socket_holding((struct span){bytes, sizeof(bytes)}, &peer);
    CLEANUP(jail_message_done) struct jail_message message = {0};
    if (jail_receive(channel, &message, &err) == 0)
        HOLDS(message.type >= JAIL_STREAMS && message.type <= JAIL_ENDED &&
              message.type != JAIL_FAILED && message.present == 0 && message.fds[0] == -1);
}

/* The input overwrites the start of a valid manifest. What is accepted has only one spelling. */
static void fuzz_jail_manifest(const struct input *input)
{
    struct error err = {0};
    CLEANUP(buf_done) struct buf bytes = {0};
    CLEANUP(buf_done) struct buf again = {0};
    CLEANUP(jail_manifest_done) struct jail_manifest manifest = {0};
    jail_manifest_format(&manifest, &bytes);
    if (input->bytes.len > bytes.len)
        buf_extend(&bytes, input->bytes.len - bytes.len);
    memcpy(bytes.data, input->bytes.data, input->bytes.len);
    if (jail_manifest_parse(buf_span(&bytes), &manifest, &err) < 0)
        return;
    jail_manifest_format(&manifest, &again);
    HOLDS(again.len == bytes.len && memcmp(again.data, bytes.data, bytes.len) == 0);
}

static bool is_normal(const char *path)
{
    CLEANUP(string_free) char *normal = path_normalize(path);
    return path[0] == '/' && same_text(normal, path);
}

static void fuzz_order(const struct input *input)
{
    struct error err = {0};
    CLEANUP(json_free) json_t *body = json_or_null(input->fields[0]);
    CLEANUP(fd_close) int ours = -1;
    CLEANUP(fd_close) int theirs = -1;
    if (!json_is_object(body) || input->bytes.len > ORDER_MAX_BYTES)
        return;
    HOLDS(unix_socket_pair(&ours, &theirs, &err) == 0);
    HOLDS(channel_send_fds(theirs, "order", TAKE(body), (const int[]){0, 0, 0}, 3));
    CLEANUP(order_done) struct order order = ORDER_INIT;
    CLEANUP(message_done) struct message message = {0};
    if (!accepted(channel_receive(ours, &message, &err), &err) ||
        !accepted(order_read(&message, &order, &err), &err))
        return;
    HOLDS(order.token && (!order.directory || is_normal(order.directory)));
    for (size_t i = 0; i < order.home_seeds.count; i++)
        HOLDS(is_normal(order.home_seeds.items[i]));
}

static void fuzz_index(const struct input *input)
{
    static const char *const formats[] = {"sha1", "sha256"};
    for (size_t i = 0; i < COUNT(formats); i++) {
        CLEANUP(index_reader_done)
        struct index_reader entry = index_reader_start(input->bytes, formats[i]);
        while (index_reader_next(&entry)) {
            HOLDS(entry.path.len < PATH_MAX && strlen(buf_text(&entry.path)) == entry.path.len);
            HOLDS(entry.id.data + entry.id.len < input->bytes.data + input->bytes.len);
        }
    }
}

static bool is_safe_name(const char *name)
{
    CLEANUP(string_free) char *normal = path_normalize(name);
    return text_starts_with(name, "refs/") && same_text(normal, name) && !strpbrk(name, " \n");
}

static void read_packed(int top, struct span text, struct refs *out)
{
    struct error err;
    put_file("packed-refs", text);
    HOLDS(refs_read_packed(top, "packed-refs", out, &err) == 0);
    refs_sort(out);
}

/* Each name is safe as a path, and what we write of the refs reads back the same. */
static void fuzz_packed_refs(const struct input *input)
{
    CLEANUP(fd_close) int top = open(".", O_RDONLY | O_CLOEXEC);
    CLEANUP(refs_done) struct refs refs = {0};
    CLEANUP(refs_done) struct refs again = {0};
    CLEANUP(buf_done) struct buf text = {0};
    read_packed(top, input->bytes, &refs);
    refs_format(&text, &refs);
    read_packed(top, buf_span(&text), &again);
    HOLDS(again.count == refs.count);
    for (const struct ref *ref = refs.items; refs.count > 0 && ref < refs.items + refs.count; ref++)
        HOLDS(is_safe_name(ref->name) && same_text(refs_get(&again, ref->name), ref->value));
}

/* Fields: HEAD and packed-refs. */
static void fuzz_head(const struct input *input)
{
    struct error err = {0};
    CLEANUP(fd_close) int top = open(".", O_RDONLY | O_CLOEXEC);
    CLEANUP(head_done) struct head head = {0};
    put_file("HEAD", span_of(input->fields[0]));
    put_file("packed-refs", span_of(input->fields[1]));
    if (accepted(refs_read_head(top, top, &head, &err), &err))
        HOLDS((!head.branch || is_safe_name(head.branch)) &&
              (!head.commit || refs_is_object_id(span_of(head.commit))));
}

static size_t count_lines(const char *text, char first)
{
    size_t count = 0;
    struct span rest = span_of(text);
    for (struct span line; span_next(&rest, '\n', &line);)
        count += !first || line.data[0] == first;
    return count;
}

/* No key or value becomes a further setting of the sandbox's. */
static void fuzz_config(const struct input *input)
{
    struct error err = {0};
    CLEANUP(config_done) struct config config = {0};
    CLEANUP(strings_done) struct strings filters = {0};
    CLEANUP(buf_done) struct buf text = {0};
    buf_add(&config.listing, input->bytes.data, input->bytes.len);
    config_parse(&config);
    accepted(config_check_layout(&config, &err), &err);
    config_subsections(&config, "filter", &filters);
    config_format_allowed(&text, &config);
    size_t settings = count_lines(buf_text(&text), '[');
    HOLDS(settings <= config.count && count_lines(buf_text(&text), '\0') == 2 * settings);
}

static void fuzz_diff(const struct input *input)
{
    struct error err;
    CLEANUP(changes_done) struct changes changes = {0};
    if (changes_read(NULL, NULL, input->bytes, &changes, &err) < 0)
        return;
    for (size_t i = 0; i < changes.count; i++)
        HOLDS(changes.items[i].path[0] && strchr(changes.items[i].new, ' '));
}

const struct parser parsers[] = {
    {'m', fuzz_message},       {'o', fuzz_order},
    {'i', fuzz_index},         {'p', fuzz_packed_refs},
    {'h', fuzz_head},          {'c', fuzz_config},
    {'d', fuzz_diff},          {'j', fuzz_jail_message},
    {'f', fuzz_jail_manifest}, {0},
};
