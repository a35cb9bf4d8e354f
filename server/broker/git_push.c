#include "server/broker/git_push.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

#define LENGTH_BYTES ((size_t)4)
#define PACKET_MAX_BYTES 65520
#define FLUSH "0000"
#define REF_MAX_BYTES 1024
#define BRANCHES "refs/heads/"
#define NO_THIN "no-thin "

enum packet { PACKET_INVALID, PACKET_UNFINISHED, PACKET_FLUSH, PACKET_DATA };

static bool is_hex(struct span text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!text.data[i] || !strchr("0123456789abcdef", text.data[i]))
            return false;
    return true;
}

static enum packet take_packet(struct span *rest, struct span *out)
{
    if (rest->len < LENGTH_BYTES)
        return PACKET_UNFINISHED;
    char digits[LENGTH_BYTES + 1] = {0};
    memcpy(digits, rest->data, LENGTH_BYTES);
    size_t stated = strtoul(digits, NULL, 16);
    size_t len = stated == 0 ? LENGTH_BYTES : stated;
    if (!is_hex((struct span){digits, LENGTH_BYTES}) || len < LENGTH_BYTES ||
        len > PACKET_MAX_BYTES)
        return PACKET_INVALID;
    if (len > rest->len)
        return PACKET_UNFINISHED;
    *out = (struct span){rest->data + LENGTH_BYTES, len - LENGTH_BYTES};
    *rest = (struct span){rest->data + len, rest->len - len};
    return stated == 0 ? PACKET_FLUSH : PACKET_DATA;
}

/* The request */

static int malformed(struct error *err)
{
    return error_set(err, ERR_USAGE, "the request is not a push as git sends one");
}

/* The first id settles *digits for the others. */
static bool is_id(struct span id, size_t *digits)
{
    *digits = *digits ? *digits : id.len;
    return id.len == *digits && (id.len == 2 * GIT_SHA1_BYTES || id.len == 2 * GIT_SHA256_BYTES) &&
           is_hex(id);
}

static char *id_unless_zero(struct span id)
{
    CLEANUP(string_free) char *text = span_dup(id);
    return text[strspn(text, "0")] ? TAKE(text) : NULL;
}

static bool is_one_word(struct span text)
{
    for (size_t i = 0; i < text.len; i++)
        if ((unsigned char)text.data[i] <= ' ' || text.data[i] == '\x7f')
            return false;
    return text.len > 0;
}

static int read_update(struct span line, size_t *digits, struct git_push *push, struct error *err)
{
    struct span old_id;
    struct span new_id;
    if (span_equals(line, "push-cert"))
        return error_set(err, ERR_DENIED, "the broker takes no signed push");
    if (!span_next(&line, ' ', &old_id) || !span_next(&line, ' ', &new_id) ||
        !is_id(old_id, digits) || !is_id(new_id, digits) || !is_one_word(line))
        return malformed(err);
    if (push->count == PUSH_MAX_UPDATES || line.len > REF_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE,
                         "a push moves at most %d branches, with names of up to %d bytes",
                         PUSH_MAX_UPDATES, REF_MAX_BYTES);
    *APPEND(push->updates, push->count) = (struct ref_update){
        span_dup(line), id_unless_zero(old_id), id_unless_zero(new_id), .is_forced = true};
    return 0;
}

/* Takes the lines before the pack off *body. */
static int read_updates(struct span *body, size_t *digits, struct git_push *push, struct error *err)
{
    struct span line;
    struct span capabilities = {"", 0};
    enum packet packet;
    while ((packet = take_packet(body, &line)) == PACKET_DATA) {
        line.len -= line.len > 0 && line.data[line.len - 1] == '\n';
        if (push->count == 0 && span_starts_with(line, "shallow ")) {
            size_t skipped = strlen("shallow ");
            if (!is_id((struct span){line.data + skipped, line.len - skipped}, digits))
                return malformed(err);
            continue;
        }
        if (push->count == 0) {
            capabilities = line;
            span_next(&capabilities, '\0', &line);
        }
        if (read_update(line, digits, push, err) < 0)
            return -1;
    }
    if (packet != PACKET_FLUSH)
        return malformed(err);
    push->wants_report = span_has_word(capabilities, "report-status") ||
                         span_has_word(capabilities, "report-status-v2");
    push->has_side_band = span_has_word(capabilities, "side-band-64k");
    /* On some forges an option opens or merges a request, or skips its checks. */
    if (span_has_word(capabilities, "push-options"))
        return error_set(err, ERR_DENIED, "the broker takes no push options; leave out -o");
    return 0;
}

int git_push_read(struct span body, struct git_push *out, struct error *err)
{
    size_t digits = 0;
    if (read_updates(&body, &digits, out, err) < 0)
        return -1;
    bool has_pack = false;
    for (size_t i = 0; i < out->count; i++)
        has_pack |= out->updates[i].new_id != NULL;
    if (!has_pack)
        return body.len == 0 ? 0 : malformed(err);
    if (git_pack_read(body, digits / 2, &out->pack, err) < 0)
        return -1;
    /* The remote moves a ref only if it is at `old_id`, so a lie about that gains nothing. */
    for (struct ref_update *each = out->updates; each < out->updates + out->count; each++)
        each->is_forced =
            !each->new_id ||
            (each->old_id && !git_pack_descends(&out->pack, each->new_id, each->old_id));
    return 0;
}

int git_push_branch(const char *ref, const char **out, struct error *err)
{
    if (!text_starts_with(ref, BRANCHES))
        return error_set(err, ERR_DENIED, "only branches can be pushed, and %s is none", ref);
    /* Git's own rules, and no name that stands for another ref where a short one is taken. */
    const char *name = ref + strlen(BRANCHES);
    CLEANUP(string_free) char *segments = xconcat("/", name, "/");
    bool is_plain = !strpbrk(name, "~^:?*[\\") && strcmp(name, "HEAD") != 0 &&
                    !text_starts_with(name, "refs/") && !text_starts_with(name, "heads/");
    for (const char *const *odd = LIST("//", "/.", "..", ".lock/", "@{"); *odd; odd++)
        is_plain = is_plain && !strstr(segments, *odd);
    if (!is_plain)
        return error_set(err, ERR_DENIED, "\"%s\" is not a plain name for a branch", name);
    *out = name;
    return 0;
}

/* The replies */

static void add_packet(struct buf *out, const char *head, struct span data)
{
    buf_printf(out, "%04zx%s", LENGTH_BYTES + strlen(head) + data.len, head);
    buf_add(out, data.data, data.len);
}

static void add_report_line(const struct git_push *push, const char *line, struct buf *out)
{
    CLEANUP(buf_done) struct buf packet = {0};
    if (line)
        add_packet(&packet, line, span_of("\n"));
    else
        buf_add_text(&packet, FLUSH);
    if (push->has_side_band)
        add_packet(out, "\1", buf_span(&packet));
    else
        buf_add(out, packet.data, packet.len);
}

void git_push_format_refusal(const struct git_push *push, const char *reason, struct buf *out)
{
    CLEANUP(buf_done) struct buf shown = {0};
    buf_add_text(&shown, "writ: ");
    struct span rest = span_of(reason);
    for (struct span line; span_next(&rest, '\n', &line); buf_add_char(&shown, '\n'))
        text_escape(&shown, line);
    if (push->has_side_band)
        add_packet(out, "\2", buf_span(&shown));
    add_report_line(push, "unpack ok", out);
    for (size_t i = 0; i < push->count; i++) {
        CLEANUP(string_free) char *line = xconcat("ng ", push->updates[i].ref, " refused by Writ");
        add_report_line(push, line, out);
    }
    add_report_line(push, NULL, out);
    if (push->has_side_band)
        buf_add_text(out, FLUSH);
}

bool git_push_ask_for_whole_pack(struct buf *advertisement)
{
    /* The service's name and a flush come before the first ref, whose line has the list. */
    struct span rest = buf_span(advertisement);
    struct span line = {0};
    for (int i = 0; i < 3; i++) {
        enum packet packet = take_packet(&rest, &line);
        if (packet == PACKET_INVALID || packet == PACKET_UNFINISHED)
            return packet == PACKET_INVALID;
    }
    const char *nul = memchr(line.data, '\0', line.len);
    size_t len = LENGTH_BYTES + line.len + strlen(NO_THIN);
    if (!nul || len > PACKET_MAX_BYTES)
        return true;
    struct buf changed = {0};
    buf_add(&changed, advertisement->data,
            (size_t)(line.data - advertisement->data) - LENGTH_BYTES);
    buf_printf(&changed, "%04zx%s%c" NO_THIN, len, line.data, '\0');
    buf_add(&changed, nul + 1, (size_t)(rest.data + rest.len - nul - 1));
    buf_wipe(advertisement);
    *advertisement = changed;
    return true;
}

void git_push_free(struct git_push **push)
{
    struct git_push *freeing = TAKE(*push);
    if (!freeing)
        return;
    for (size_t i = 0; i < freeing->count; i++) {
        free(freeing->updates[i].ref);
        free(freeing->updates[i].old_id);
        free(freeing->updates[i].new_id);
    }
    free(freeing->updates);
    git_pack_done(&freeing->pack);
    free(freeing);
}
