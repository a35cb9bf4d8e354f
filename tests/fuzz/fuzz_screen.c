/* A command's output on its way to a terminal. */
#include <regex.h>

#include "base/text.h"
#include "executor/frontend/screen_filter.h"
#include "executor/frontend/screen_modes.h"
#include "tests/fuzz/fuzz.h"

/* What may follow an ESC, written apart from the filter's own lists. */
static const char harmless[] = "^([6-9=>DEHMNOcgno|}~]|[#(-+./-][0-~]"
                               "|\\[[<-?]?[0-;]*[ -/]*[@-\\^-hj-su-~]|\\[1[468](;2)?t"
                               "|](4|1[0-9]{1,2})(;[ -~]*)?(\a|\033\\\\)"
                               "|]8;[ -:<-~]*;(https?://[ -~]*)?(\a|\033\\\\)"
                               "|(P[0-9;]*q|P[$+]q|P=[12]s|_G)[ -~]*\033\\\\)";

static size_t harmless_length(const char *sequence)
{
    static regex_t pattern;
    static bool is_compiled;
    if (!is_compiled)
        HOLDS(regcomp(&pattern, harmless, REG_EXTENDED) == 0);
    is_compiled = true;
    regmatch_t match;
    HOLDS(regexec(&pattern, sequence, 1, &match, 0) == 0);
    return (size_t)match.rm_eo;
}

static void check_sequences(struct span shown)
{
    for (size_t at = 0; at < shown.len; at++)
        if (shown.data[at] == '\033')
            at += harmless_length(shown.data + at + 1);
}

static void check_characters(struct span shown)
{
    for (size_t at = 0, len; at < shown.len; at += len ? len : 1) {
        uint32_t code_point = 0;
        len = utf8_decode((struct span){shown.data + at, shown.len - at}, &code_point);
        HOLDS(len == 0 || (code_point != 5 && (code_point < 0x80 || code_point >= 0xa0)));
        /* Such a byte can only be in a character that was cut short. */
        HOLDS(((unsigned char)shown.data[at] & 0xe0) != 0x80 ||
              (at > 0 && (unsigned char)shown.data[at - 1] >= 0x80));
    }
}

static void pass_in_pieces(struct span output, size_t piece_len, struct buf *out)
{
    CLEANUP(screen_filter_done) struct screen_filter filter = {0};
    struct screen_modes modes = {0};
    for (size_t at = 0; at < output.len; at += piece_len) {
        CLEANUP(buf_done) struct buf shown = {0};
        size_t len = output.len - at < piece_len ? output.len - at : piece_len;
        screen_filter_pass(&filter, (struct span){output.data + at, len}, &shown);
        check_sequences(buf_span(&shown));
        screen_modes_follow(&modes, buf_span(&shown));
        buf_add(out, shown.data, shown.len);
    }
    check_characters(buf_span(out));
}

static bool is_plain_text(struct span text)
{
    uint32_t code_point = 0;
    for (size_t at = 0, len; at < text.len; at += len)
        if ((len = utf8_decode((struct span){text.data + at, text.len - at}, &code_point)) == 0 ||
            code_point == 5 || code_point == '\033' || (code_point >= 0x80 && code_point < 0xa0))
            return false;
    return true;
}

static void fuzz_output(const struct input *input)
{
    CLEANUP(buf_done) struct buf whole = {0};
    CLEANUP(buf_done) struct buf bytewise = {0};
    CLEANUP(buf_done) struct buf again = {0};
    pass_in_pieces(input->bytes, SIZE_MAX / 2, &whole);
    pass_in_pieces(input->bytes, 1, &bytewise);
    HOLDS(same_bytes(buf_span(&whole), buf_span(&bytewise)));
    HOLDS(!is_plain_text(input->bytes) || same_bytes(buf_span(&whole), input->bytes));
    /* What is left when a sequence is dropped must not join up into another. */
    pass_in_pieces(buf_span(&whole), SIZE_MAX / 2, &again);
    HOLDS(same_bytes(buf_span(&whole), buf_span(&again)));
}

const struct parser parsers[] = {{'o', fuzz_output}, {0}};
