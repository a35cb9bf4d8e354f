#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

/*
 * Processor time, which other work on the machine does not add to. Under the sanitizers, a shell
 * line that uses up its limit on work takes a third of this.
 */
#define INPUT_MAX_S 10

#define STRETCH_ONE_IN 4096
#define STRETCH_PIECE_MAX_BYTES 24
#define STRETCHED_BYTES (250 << 10)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void fuzz_fail(const char *file, int line, const char *property)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, property);
    abort();
}

bool accepted(int result, struct error *err)
{
    HOLDS(result == 0 || (result == -1 && err->code != ERR_INTERNAL && err->message[0]));
    err->message[0] = '\0';
    return result == 0;
}

bool same_bytes(struct span one, struct span other)
{
    return one.len == other.len && (one.len == 0 || memcmp(one.data, other.data, one.len) == 0);
}

bool same_text(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

json_t *json_or_null(const char *text)
{
    return json_loads(text, JSON_REJECT_DUPLICATES, NULL);
}

void put_file(const char *path, struct span contents)
{
    struct error err;
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    HOLDS(fd_write_all(fd, contents, &err) == 0 && ftruncate(fd, (off_t)contents.len) == 0);
}

int socket_holding(struct span contents, int *peer)
{
    int ends[2];
    HOLDS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    HOLDS(send(ends[1], contents.data, contents.len, MSG_DONTWAIT) >= 0);
    HOLDS(shutdown(ends[1], SHUT_WR) == 0);
    *peer = ends[1];
    return ends[0];
}

static void run_parser(const struct parser *parser, struct span bytes)
{
    struct input input = {.bytes = bytes};
    CLEANUP(strings_done) struct strings fields = {0};
    for (struct span field; fields.count < INPUT_FIELDS && span_next(&bytes, '\0', &field);)
        strings_add_span(&fields, field);
    for (size_t i = 0; i < INPUT_FIELDS; i++)
        input.fields[i] = i < fields.count ? fields.items[i] : "";

    clock_t start = clock();
    parser->run(&input);
    HOLDS(clock() - start < INPUT_MAX_S * CLOCKS_PER_SEC);
}

/* These two are not instrumented, since libFuzzer would learn from them and not from the parser. */
__attribute__((no_sanitize("coverage"))) static uint64_t hash_of(struct span bytes)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < bytes.len; i++)
        hash = (hash ^ hash >> 29 ^ (unsigned char)bytes.data[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return hash >> 16;
}

/*
 * Short inputs are quick but show neither quadratic time nor deep recursion. So a few are tried
 * again with one piece repeated. The input's hash picks them, and so a finding can be replayed.
 */
__attribute__((no_sanitize("coverage"))) static void run_stretched(const struct parser *parser,
                                                                   struct span bytes)
{
    uint64_t hash = hash_of(bytes);
    if (bytes.len == 0 || hash % STRETCH_ONE_IN != 0)
        return;
    size_t len = 1 + (hash >> 12) % STRETCH_PIECE_MAX_BYTES % bytes.len;
    size_t at = (hash >> 24) % (bytes.len - len + 1);
    size_t added = STRETCHED_BYTES / len * len;
    CLEANUP(string_free) char *stretched = xmalloc(bytes.len + added);
    memcpy(stretched, bytes.data, at);
    for (size_t i = 0; i < added; i += len)
        memcpy(stretched + at + i, bytes.data + at, len);
    memcpy(stretched + at + added, bytes.data + at, bytes.len - at);
    run_parser(parser, (struct span){stretched, bytes.len + added});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (const struct parser *parser = parsers; size > 0 && parser->letter; parser++) {
        if (parser->letter != (char)data[0])
            continue;
        struct span bytes = {(const char *)data + 1, size - 1};
        run_parser(parser, bytes);
        run_stretched(parser, bytes);
    }
    return 0;
}
