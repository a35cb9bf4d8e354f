#include "executor/frontend/screen_modes.h"

#include "base/text.h"

#define ESCAPE '\033'
#define CSI "\033["
#define CANCEL "\030" /* ends an unfinished sequence */
#define NUMBER_MAX 9999

enum { OTHER_SCREEN, CURSOR };

static const struct {
    int number;
    bool is_usual;
} known[] = {
    [OTHER_SCREEN] = {1049, false},
    [CURSOR] = {25, true},
    {1000, false}, /* reports of the mouse, and their form */
    {1002, false},
    {1003, false},
    {1006, false},
    {1004, false}, /* reports of the focus */
    {2004, false}, /* marks around pasted text */
    {2026, false}, /* holding back the display */
    {2031, false}, /* reports of the colours */
};

static unsigned number_of(struct span text)
{
    int64_t number = 0;
    return text_to_number(text, NUMBER_MAX, &number) ? (unsigned)number : 0;
}

static void set_modes(struct screen_modes *modes, struct span numbers, bool is_on)
{
    for (struct span each; span_next(&numbers, ';', &each);)
        for (unsigned i = 0; i < COUNT(known); i++)
            if (number_of(each) == (unsigned)known[i].number)
                modes->changed = is_on == known[i].is_usual ? modes->changed & ~(1U << i)
                                                            : modes->changed | 1U << i;
}

/* `body` is what lies between CSI and the `final` letter. */
static void apply(struct screen_modes *modes, struct span body, char final)
{
    if (body.len == 0)
        return;
    char kind = body.data[0];
    struct span rest = {body.data + 1, body.len - 1};
    struct span first;
    if (kind == '?' && (final == 'h' || final == 'l'))
        set_modes(modes, rest, final == 'h');
    else if ((kind == '>' || kind == '<') && final == 'u')
        modes->key_flags = kind == '>' ? number_of(rest) : 0;
    else if (kind == '>' && final == 'm' && span_next(&rest, ';', &first) &&
             span_equals(first, "4"))
        modes->other_keys = number_of(rest);
}

void screen_modes_follow(struct screen_modes *modes, struct span output)
{
    for (struct span piece; span_next(&output, ESCAPE, &piece);) {
        if (!span_starts_with(output, "["))
            continue;
        size_t final = 1;
        while (final < output.len && output.data[final] < '@')
            final++;
        if (final < output.len)
            apply(modes, (struct span){output.data + 1, final - 1}, output.data[final]);
    }
}

static void switch_changed(const struct screen_modes *modes, bool to_usual, struct buf *out)
{
    for (unsigned i = 0; i < COUNT(known); i++)
        if (modes->changed & 1U << i)
            buf_printf(out, CANCEL CSI "?%d%c", known[i].number,
                       known[i].is_usual == to_usual ? 'h' : 'l');
}

void screen_modes_leave(const struct screen_modes *modes, struct buf *out)
{
    /* Each screen has key flags of its own. */
    const char *drop_key_flags = modes->key_flags ? CSI "<u" : "";
    buf_add_text(out, drop_key_flags);
    switch_changed(modes, true, out);
    buf_add_text(out, drop_key_flags);
    buf_add_text(out, modes->other_keys ? CSI ">4m" : "");
    /* On the shell's own screen, the cursor is somewhere in what the program has drawn. */
    if (screen_modes_are_drawing(modes) && !(modes->changed & 1U << OTHER_SCREEN))
        buf_add_text(out, "\r\n" CSI "J");
}

void screen_modes_enter(const struct screen_modes *modes, struct buf *out)
{
    switch_changed(modes, false, out);
    if (modes->key_flags)
        buf_printf(out, CSI ">%uu", modes->key_flags);
    if (modes->other_keys)
        buf_printf(out, CSI ">4;%um", modes->other_keys);
}

bool screen_modes_are_drawing(const struct screen_modes *modes)
{
    return modes->changed & (1U << OTHER_SCREEN | 1U << CURSOR);
}
