/* What git sends through the broker, and the start of what a remote answers. */
#include <zlib.h>

#include "base/text.h"
#include "server/broker/git_http.h"
#include "server/broker/git_push.h"
#include "tests/fuzz/fuzz.h"

#define SOME_ID "1111111111111111111111111111111111111111"

static void check_push(struct span body)
{
    struct error err = {0};
    CLEANUP(git_push_free) struct git_push *push = xcalloc(1, sizeof(*push));
    if (!accepted(git_push_read(body, push, &err), &err)) {
        CLEANUP(buf_done) struct buf refusal = {0};
        git_push_format_refusal(push, "a cause", &refusal);
        HOLDS(text_ends_with(buf_text(&refusal), "0000") && strlen(refusal.data) == refusal.len);
        return;
    }
    for (size_t i = 0; i < push->count; i++) {
        const struct ref_update *update = &push->updates[i];
        const char *branch = NULL;
        HOLDS(memmem(body.data, body.len, update->ref, strlen(update->ref)));
        HOLDS(update->is_forced || !update->old_id ||
              git_pack_find(&push->pack, span_of(update->new_id)));
        if (accepted(git_push_branch(update->ref, &branch, &err), &err))
            HOLDS(branch[0] && branch[0] != '/' && !strpbrk(branch, " \n\\") &&
                  !strstr(branch, ".."));
    }
    for (size_t i = 0; i < push->pack.count; i++) {
        const struct pack_commit *commit = &push->pack.commits[i];
        HOLDS(git_pack_find(&push->pack, span_of(commit->id)));
        HOLDS(!git_pack_descends(&push->pack, commit->id, SOME_ID) ||
              memmem(body.data, body.len, "PACK", strlen("PACK")));
    }
}

static void fuzz_push(const struct input *input)
{
    check_push(input->bytes);
}

static void add_object(struct buf *pack, unsigned type, size_t distance, struct span content)
{
    Bytef packed[4096];
    uLongf len = sizeof(packed);
    HOLDS(compress2(packed, &len, (const Bytef *)content.data, content.len, 0) == Z_OK);
    buf_add_char(pack, (char)(0x80 | type << 4 | (content.len & 15)));
    buf_add_char(pack, (char)(content.len >> 4));
    if (distance > 0)
        buf_add_char(pack, (char)distance);
    buf_add(pack, packed, len);
}

/* No mutation gets past zlib's checksum, so this packs the input as a delta on a commit. */
static void fuzz_delta(const struct input *input)
{
    if (input->bytes.len >= 2048)
        return;
    CLEANUP(buf_done) struct buf bytes = {0};
    buf_add(&bytes, "PACK\0\0\0\2\0\0\0\2", 12);
    add_object(&bytes, 1, 0, span_of("tree x\nparent " SOME_ID "\n\nOne"));
    add_object(&bytes, 6, bytes.len - 12, input->bytes);
    buf_add(&bytes, SOME_ID, GIT_SHA1_BYTES);
    struct error err = {0};
    CLEANUP(git_pack_done) struct git_pack pack = {0};
    if (!accepted(git_pack_read(buf_span(&bytes), GIT_SHA1_BYTES, &pack, &err), &err))
        return;
    HOLDS(pack.count == 2);
    HOLDS(git_pack_descends(&pack, pack.commits[0].id, SOME_ID) ||
          git_pack_descends(&pack, pack.commits[1].id, SOME_ID));
}

static void fuzz_advertisement(const struct input *input)
{
    CLEANUP(buf_done) struct buf reply = {0};
    buf_add(&reply, input->bytes.data, input->bytes.len);
    bool is_done = git_push_ask_for_whole_pack(&reply);
    HOLDS(same_bytes(buf_span(&reply), input->bytes) ||
          (is_done && reply.len == input->bytes.len + strlen("no-thin ") &&
           memmem(reply.data, reply.len, "\0no-thin ", sizeof("no-thin "))));
}

/* What is passed on unread must not look like a push to anybody. */
static void fuzz_target(const struct input *input)
{
    const char *const *field = input->fields;
    enum git_request request = git_http_classify(field[0], field[1], field[2]);
    bool may_push = git_http_may_push(field[0], field[1], field[2]);
    HOLDS(request == GIT_NONE || may_push == (request == GIT_PUSH || request == GIT_LIST_TO_PUSH));
}

const struct parser parsers[] = {
    {'p', fuzz_push}, {'d', fuzz_delta}, {'a', fuzz_advertisement}, {'t', fuzz_target}, {0}};
