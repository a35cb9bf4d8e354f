#include "executor/frontend/screen_sequences.h"

#include "base/text.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define INTERMEDIATES " !\"#$%&'()*+,-./"

/* A terminal may cut a longer one short, and so read it as another. */
#define CONTROL_MAX_BYTES 256
#define SIXEL_HEAD_MAX_BYTES 32
#define MODE_MAX 9999

static bool consists_of(const char *text, const char *allowed)
{
    return text[strspn(text, allowed)] == '\0';
}

static bool is_one_of(struct span text, const char *words)
{
    for (struct span rest = span_of(words), word; span_next(&rest, '|', &word);)
        if (word.len == text.len && memcmp(word.data, text.data, text.len) == 0)
            return true;
    return false;
}

static bool modes_are_harmless(struct span numbers)
{
    static const int64_t far_reaching[] = {
        2,    38,         /* VT52 and Tektronix, which have other sequences */
        46,               /* xterm's log file */
        1040, 1041, 1044, /* the selection and the clipboard */
        1042, 1043,       /* the window's urgency, and raising it */
        5522,             /* reports of the clipboard */
    };
    for (struct span each; span_next(&numbers, ';', &each);) {
        int64_t mode = 0;
        if (!text_to_number(each, MODE_MAX, &mode))
            return false;
        for (size_t i = 0; i < COUNT(far_reaching); i++)
            if (mode == far_reaching[i])
                return false;
    }
    return true;
}

/* CSI. Nearly all of these are for the screen, so the others are listed. */
static bool control_is_harmless(const char *body)
{
    const char *numbers = body + (strspn(body, "<=>?") > 0);
    size_t numbers_len = strspn(numbers, DIGITS ":;");
    const char *final = numbers + numbers_len + strspn(numbers + numbers_len, INTERMEDIATES);
    if (strlen(final) != 1 || final - body > CONTROL_MAX_BYTES)
        return false;
    if (*final == 't') /* the window: only questions about its size */
        return is_one_of(span_of(body), "14t|14;2t|16t|18t");
    if (body[0] == '?' && (*final == 'h' || *final == 'l'))
        return modes_are_harmless((struct span){numbers, numbers_len});
    return *final != 'i' && *final != ']'; /* the printer; the settings of Linux's console */
}

/* OSC: colours, and links to the web. */
static bool command_is_harmless(const char *body)
{
    struct span rest = span_of(body);
    struct span number = span_of("");
    span_next(&rest, ';', &number);
    if (!span_equals(number, "8"))
        return is_one_of(number, "4|10|11|12|17|19|104|110|111|112|117|119") &&
               consists_of(body, DIGITS LETTERS ";?:/#. ");
    const char *address = rest.len > 0 ? strchr(rest.data, ';') : NULL;
    return address && (!address[1] || text_starts_with(address, ";https://") ||
                       text_starts_with(address, ";http://"));
}

bool screen_sequence_is_sixel(const char *sequence)
{
    size_t at = 1;
    while (at < SIXEL_HEAD_MAX_BYTES && sequence[at] && strchr(DIGITS ";", sequence[at]))
        at++;
    return sequence[0] == 'P' && sequence[at] == 'q';
}

/* DCS: questions about the screen's settings and about terminfo, and holding back the display. */
static bool device_control_is_harmless(const char *body)
{
    if (text_starts_with(body, "+q"))
        return consists_of(body + strlen("+q"), DIGITS "abcdefABCDEF;");
    return is_one_of(span_of(body), "$qm|$qr|$qs|$q q|$q\"p|$q\"q|=1s|=2s");
}

/* APC: kitty's pictures, unless the terminal is to read one from a file, which it may delete. */
static bool picture_is_harmless(const char *body)
{
    if (body[0] != 'G' || !consists_of(body, DIGITS LETTERS ",;=+/-"))
        return false;
    struct span keys = {body + 1, strcspn(body + 1, ";")};
    for (struct span key; span_next(&keys, ',', &key);)
        if (memmem(key.data, key.len, "t=", 2) && !span_equals(key, "t=d"))
            return false;
    return true;
}

bool screen_sequence_is_harmless(const char *sequence)
{
    switch (sequence[0]) {
    case '[':
        return control_is_harmless(sequence + 1);
    case ']':
        return command_is_harmless(sequence + 1);
    case 'P':
        return screen_sequence_is_sixel(sequence) || device_control_is_harmless(sequence + 1);
    case '_':
        return picture_is_harmless(sequence + 1);
    default:
        /* The cursor, the keypad, a reset, a flash, the size of a line, and character sets. */
        return strchr(sequence[1] ? "#()*+-./" : "6789=>DEHMNOcgno|}~", sequence[0]) &&
               strlen(sequence) <= 2;
    }
}
