#include "executor/frontend/screen_filter.h"

#include "executor/frontend/screen_sequences.h"

enum {
    ENQUIRY = 0x05,
    BELL = 0x07,
    CANCEL = 0x18,
    SUBSTITUTE = 0x1a,
    ESCAPE = 0x1b,
    DELETE = 0x7f
};

#define REPLACEMENT "\xef\xbf\xbd"

/* What follows ESC to begin a string: OSC, DCS, APC, PM, SOS, and the title of screen and tmux. */
#define STRING_KINDS "]P_^Xk"

/* The bounds leave out overlong forms, surrogates and U+0080 to U+009F, which are controls. */
static void begin_character(struct screen_filter *filter, unsigned char byte)
{
    filter->missing = byte < 0xc2 || byte > 0xf4 ? 0 : byte < 0xe0 ? 1 : byte < 0xf0 ? 2 : 3;
    filter->least = byte == 0xc2 || byte == 0xe0 ? 0xa0 : byte == 0xf0 ? 0x90 : 0x80;
    filter->most = byte == 0xed ? 0x9f : byte == 0xf4 ? 0x8f : 0xbf;
}

static void take_text(struct screen_filter *filter, unsigned char byte, struct buf *out)
{
    bool continues = filter->missing > 0 && byte >= filter->least && byte <= filter->most;
    if (continues) {
        filter->missing--;
        filter->least = 0x80;
        filter->most = 0xbf;
    } else {
        begin_character(filter, byte);
    }
    if (byte == ESCAPE)
        buf_add_char(&filter->held, ESCAPE);
    else if (!continues && byte >= 0x80 && byte < 0xa0) /* the one-byte forms of OSC and its like */
        buf_add_text(out, REPLACEMENT);
    else if (byte != ENQUIRY) /* the terminal would type its answerback message */
        buf_add_char(out, (char)byte);
}

static void hold(struct screen_filter *filter, unsigned char byte)
{
    filter->is_spoiled |= filter->held.len == SCREEN_SEQUENCE_MAX_BYTES;
    if (!filter->is_spoiled)
        buf_add_char(&filter->held, (char)byte);
}

static void drop(struct screen_filter *filter)
{
    buf_truncate(&filter->held, 0);
    filter->is_spoiled = filter->is_closing = false;
}

/* `end` is a string's, or "". */
static void conclude(struct screen_filter *filter, const char *end, struct buf *out)
{
    if (!filter->is_spoiled && screen_sequence_is_harmless(buf_text(&filter->held) + 1)) {
        buf_add(out, filter->held.data, filter->held.len);
        buf_add_text(out, end);
    }
    drop(filter);
}

static void take_sequence(struct screen_filter *filter, unsigned char byte, struct buf *out)
{
    bool is_first = filter->held.len == 1;
    bool is_control = !is_first && filter->held.data[1] == '[';
    if (byte == ESCAPE || byte == CANCEL || byte == SUBSTITUTE || byte > DELETE) {
        drop(filter);
        take_text(filter, byte, out);
    } else if (byte < ' ') {
        take_text(filter, byte, out); /* it takes effect, and the sequence goes on */
    } else if (byte != DELETE) {
        hold(filter, byte);
        if (byte >= (is_control ? '@' : '0') && !(is_first && strchr("[" STRING_KINDS, byte)))
            conclude(filter, "", out);
    }
}

static void take_string(struct screen_filter *filter, unsigned char byte, struct buf *out)
{
    if (filter->is_closing && byte == '\\') {
        conclude(filter, "\033\\", out);
    } else if (filter->is_closing) {
        drop(filter);
        take_text(filter, ESCAPE, out);
        take_sequence(filter, byte, out);
    } else if (byte == ESCAPE) {
        filter->is_closing = true;
    } else if (byte == BELL && filter->held.data[1] == ']') {
        conclude(filter, "\a", out);
    } else if (byte == '\r' || byte == '\n') {
        /* A picture may have lines. Any other string that is left open must not hide the rest. */
        if (screen_sequence_is_sixel(buf_text(&filter->held) + 1))
            return;
        drop(filter);
        take_text(filter, byte, out);
    } else if (byte == CANCEL || byte == SUBSTITUTE) {
        drop(filter);
    } else {
        filter->is_spoiled |= byte < ' ' || byte >= DELETE;
        hold(filter, byte);
    }
}

void screen_filter_pass(struct screen_filter *filter, struct span output, struct buf *out)
{
    for (size_t i = 0; i < output.len; i++) {
        unsigned char byte = (unsigned char)output.data[i];
        if (filter->held.len == 0)
            take_text(filter, byte, out);
        else if (filter->held.len > 1 && strchr(STRING_KINDS, filter->held.data[1]))
            take_string(filter, byte, out);
        else
            take_sequence(filter, byte, out);
    }
}

void screen_filter_done(struct screen_filter *filter)
{
    buf_done(&filter->held);
    *filter = (struct screen_filter){0};
}
