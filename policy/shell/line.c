/* Walks the tree, keeping the directories that the shell may be in. */
#include "policy/shell/line.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/shell/walk.h"

#define MAX_WORK_BYTES (4 << 20)
#define MAX_PARTS 1024
#define MAX_DIRECTORIES 8
#define MAX_PATH_BYTES 4096

static void walk_node(struct shell_walk *walk, const struct syntax_node *node,
                      const struct strings *here, struct strings *there);

void walk_note_doubt(struct shell_walk *walk, enum reach reach, const char *doubt)
{
    if (reach > walk->reach) {
        walk->reach = reach;
        walk->doubt = doubt;
    }
}

void walk_done(struct shell_walk *walk)
{
    buf_done(&walk->text);
    strings_done(&walk->evaluated);
    strings_done(&walk->numeric);
    strings_done(&walk->textual);
    strings_done(&walk->values);
    strings_done(&walk->run_variables);
}

bool walk_spend(struct shell_walk *walk, size_t bytes)
{
    walk->spent += bytes;
    if (walk->spent <= MAX_WORK_BYTES &&
        walk->line->command_count + walk->line->file_count < MAX_PARTS)
        return true;
    walk_doubt(walk, "this many commands");
    return false;
}

/* Where `target` leads from `directory`, or ANY_DIRECTORY. */
static char *locate(const char *directory, const struct word *target)
{
    if (!target || !word_is_literal(target))
        return xstrdup(ANY_DIRECTORY);
    bool anchored = target->from_home || target->text[0] == '/';
    if ((!anchored && !directory[0]) || strlen(directory) + strlen(target->text) >= MAX_PATH_BYTES)
        return xstrdup(ANY_DIRECTORY);
    return anchored ? xstrdup(target->text) : path_join(directory, target->text);
}

static void add_directories(struct strings *list, const struct strings *more)
{
    strings_add_all(list, more);
    strings_sort_unique(list);
    if (list->count > MAX_DIRECTORIES) {
        strings_done(list);
        strings_add(list, ANY_DIRECTORY);
    }
}

static void locate_all(const struct strings *here, const struct word *target, struct strings *out)
{
    for (size_t i = 0; i < here->count; i++)
        strings_adopt(out, locate(here->items[i], target));
    strings_sort_unique(out);
}

void walk_move(const struct invocation *call, const struct word *target)
{
    call->walk->moves = true;
    call->walk->lost |= call->walk->in_loop;
    if (call->there)
        locate_all(call->here, target, call->there);
}

static void add_redirect(struct shell_walk *walk, const struct redirect *redirect,
                         const struct strings *here)
{
    const struct word *target = &redirect->target;
    bool is_output = word_listed(" /dev/stdout /dev/stderr /dev/fd/1 /dev/fd/2 ", target->text);
    walk->reopens_output |= is_output && redirect->writes;
    if (target->is_pipe || is_output || word_listed(" /dev/null /dev/tty ", target->text) ||
        (!redirect->writes &&
         word_listed(" /dev/stdin /dev/fd/0 /dev/zero /dev/random /dev/urandom ", target->text)))
        return;
    CLEANUP(strings_done) struct strings paths = {0};
    locate_all(here, target, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        bool known = paths.items[i][0];
        const char *path = known ? paths.items[i] : target->source;
        if (walk_spend(walk, strlen(path)))
            *APPEND(walk->line->files, walk->line->file_count) =
                (struct line_file){xstrdup(path), known, target->text[0] != '/', redirect->writes};
    }
}

static void walk_command(struct shell_walk *walk, const struct syntax_node *node,
                         const struct strings *here, struct strings *there)
{
    size_t assigned = node->assignments.count;
    size_t count = assigned + node->words.count;
    if (count == 0)
        return;
    struct word *words = xcalloc(count, sizeof(*words));
    for (size_t i = 0; i < count; i++)
        words[i] = i < assigned ? node->assignments.items[i] : node->words.items[i - assigned];
    invocation_examine((struct invocation){.walk = walk,
                                           .whole = {words, count},
                                           .here = here,
                                           .there = there,
                                           .input = node->input_count == 1 ? node->input : NULL},
                       assigned);
    free(words);
}

/* *there becomes every directory that the shell may have been in. */
static void walk_children(struct shell_walk *walk, const struct syntax_node *node,
                          const struct strings *here, struct strings *there)
{
    CLEANUP(strings_done) struct strings succeeded = {0};
    strings_add_all(there, here);
    for (size_t i = 0; i < node->child_count && walk_spend(walk, 0); i++) {
        const struct syntax_node *child = node->children[i];
        struct strings next = {0};
        walk_node(walk, child, child->after_success ? &succeeded : there, &next);
        add_directories(there, &next);
        strings_done(&succeeded);
        succeeded = next;
    }
}

/* *there becomes the directories that the shell may be in once the node has succeeded. */
static void walk_node(struct shell_walk *walk, const struct syntax_node *node,
                      const struct strings *here, struct strings *there)
{
    for (size_t i = 0; i < node->redirect_count && walk_spend(walk, 0); i++)
        add_redirect(walk, &node->redirects[i], here);

    for (size_t i = 0; i < node->values.count; i++)
        value_note(walk, node->variable, node->values.items[i]);

    bool in_loop = walk->in_loop;
    walk->in_loop = node->kind == NODE_LOOP || (in_loop && node->kind != NODE_SUBSHELL);
    walk->defers |= node->kind == NODE_FUNCTION;
    walk_children(walk, node, here, there);
    walk->in_loop = in_loop;

    CLEANUP(strings_done) struct strings moved = {0};
    walk_command(walk, node, here, &moved);
    if (moved.count > 0 || node->kind == NODE_SUBSHELL) {
        strings_done(there);
        strings_add_all(there, moved.count > 0 ? &moved : here);
    }
}

static void keep_text(struct shell_walk *walk, const char *text, const struct syntax_tree *tree)
{
    for (size_t i = 0; i < tree->body_count; i++) {
        const struct span *body = &tree->bodies[i];
        buf_add(&walk->text, text, (size_t)(body->data - text));
        text = body->data + body->len;
    }
    buf_add_text(&walk->text, text);
    buf_add_text(&walk->text, " \n");
}

static void walk_text(struct shell_walk *walk, const char *text, const struct strings *here,
                      struct strings *there)
{
    CLEANUP(syntax_tree_done) struct syntax_tree tree = {0};
    if (!walk_spend(walk, strlen(text)))
        return;
    if (!syntax_parse(text, &tree)) {
        walk_doubt(walk, tree.doubt);
        return;
    }
    if (tree.mild_doubt)
        walk_doubt_mildly(walk, tree.mild_doubt);
    keep_text(walk, text, &tree);
    walk->feeds_input |= tree.feeds_input;
    walk->diverts_output |= tree.diverts_output;
    strings_add_all(&walk->evaluated, &tree.numbers);
    walk_children(walk, tree.root.children[0], here, there);
}

static void walk_inner(const struct invocation *call, const char *script, bool in_place)
{
    struct shell_walk *walk = call->walk;
    CLEANUP(strings_done) struct strings anywhere = {0};
    CLEANUP(strings_done) struct strings there = {0};
    strings_add(&anywhere, ANY_DIRECTORY);
    bool in_loop = walk->in_loop;
    walk->in_loop &= in_place;
    walk_text(walk, script, call->plain ? call->here : &anywhere, &there);
    walk->in_loop = in_loop;
    if (in_place && call->there)
        strings_add_all(call->there, &there);
}

/* A hole is read as one inside a word. Where it names a program, it may be any script. */
void walk_script(const struct invocation *call, struct phrase words, bool in_place)
{
    CLEANUP(buf_done) struct buf script = {0};
    for (size_t i = 0; i < words.count; i++)
        buf_printf(&script, "%s ", words.words[i].text);
    buf_truncate(&script, script.len - (words.count > 0));
    if (strpbrk(buf_text(&script), HOLES))
        walk_doubt_mildly(call->walk, BUILT_SCRIPT);
    CLEANUP(strings_done) struct strings scripts = {0};
    if (words.count != 1 || !values_of(call->walk, words.words, &scripts))
        strings_adopt(&scripts, buf_take(&script));
    for (size_t i = 0; i < scripts.count; i++)
        walk_inner(call, scripts.items[i], in_place);
}

void walk_later(const struct invocation *call, const char *script)
{
    struct invocation later = *call;
    later.plain = false;
    CLEANUP(string_free) char *text = xstrdup(script);
    walk_script(&later, (struct phrase){&(struct word){.text = text}, 1}, false);
}

static void check_arithmetic(struct shell_walk *walk)
{
    strings_sort_unique(&walk->numeric);
    strings_sort_unique(&walk->textual);
    for (size_t i = 0; i < walk->evaluated.count; i++) {
        const char *name = walk->evaluated.items[i];
        bool numeric = word_listed(" RANDOM SECONDS ", name) ||
                       (strings_sorted_contain(&walk->numeric, name) && !variable_is_special(name));
        if (!numeric || strings_sorted_contain(&walk->textual, name))
            walk_doubt_mildly(walk, "arithmetic on a variable that could hold a command");
    }
}

/* It goes first, since no right for another part could lift its refusal. */
static void add_doubt(struct shell_walk *walk, const char *shown, bool confined)
{
    struct line *line = walk->line;
    struct line_command whole = {.shown = xstrdup(shown),
                                 .implied = walk->reach == REACH_FILE,
                                 .command.doubt = walk->doubt};
    whole.command.bounded =
        confined && (walk->reach == REACH_FILE ||
                     (walk->reach == REACH_MENTIONS &&
                      mentions_find(buf_text(&walk->text), walk->home, &whole.command)));
    APPEND(line->commands, line->command_count);
    memmove(line->commands + 1, line->commands,
            (line->command_count - 1) * sizeof(*line->commands));
    line->commands[0] = whole;
    walk->last_written++;
}

static void walk_finish(struct shell_walk *walk, const char *shown, bool confined)
{
    struct line *line = walk->line;
    check_arithmetic(walk);
    if (walk->runs_input && walk->feeds_input)
        walk_doubt(walk, SCRIPT_FROM_STREAM);
    /* "<file >&0 >/dev/stdout" opens the file again, for writing. */
    if (walk->diverts_output && walk->reopens_output)
        *APPEND(line->files, line->file_count) =
            (struct line_file){.path = xstrdup("/dev/stdout"), .writes = true};
    for (size_t i = 0; i < line->file_count; i++)
        if (line->files[i].relative && (walk->lost || (walk->moves && walk->defers)))
            line->files[i].known = false;

    if (line->command_count == 0)
        walk_doubt_mildly(walk, "no command");
    if (walk->doubt)
        add_doubt(walk, shown, confined);
    /* What is free beside a command that needs a right does not make a right needless. */
    bool needs_allow = false;
    for (size_t i = 0; i < line->command_count; i++)
        needs_allow |= !line->commands[i].implied;
    if (!needs_allow)
        line->commands[walk->last_written].implied = false;
}

void line_from_text(const char *text, const struct line_start *start, struct line *out)
{
    CLEANUP(walk_done) struct shell_walk walk = {.line = out, .home = start->home};
    CLEANUP(strings_done) struct strings here = {0};
    CLEANUP(strings_done) struct strings there = {0};
    strings_add(&here, start->directory ? start->directory : ".");
    walk_text(&walk, text, &here, &there);
    walk_finish(&walk, text, start->confined);
}

void line_from_argv(const struct strings *argv, const struct line_start *start, struct line *out)
{
    CLEANUP(walk_done) struct shell_walk walk = {.line = out, .home = start->home};
    CLEANUP(strings_done) struct strings here = {0};
    CLEANUP(words_done) struct words words = {0};
    strings_add(&here, start->directory ? start->directory : ".");
    for (size_t i = 0; i < argv->count; i++)
        *APPEND(words.items, words.count) = word_literal(argv->items[i]);
    struct phrase whole = {words.items, words.count};
    invocation_examine((struct invocation){.walk = &walk, .whole = whole, .here = &here}, 0);
    CLEANUP(string_free) char *shown = phrase_show(whole);
    if (walk.doubt && walk.text.len == 0)
        buf_printf(&walk.text, "%s \n", shown);
    walk_finish(&walk, shown, start->confined);
}

bool line_never_understands(const char *program)
{
    return builtin_is_unreadable(program) || launcher_is_unreadable(program);
}

void line_done(struct line *line)
{
    for (size_t i = 0; i < line->command_count; i++) {
        free(line->commands[i].shown);
        command_done(&line->commands[i].command);
    }
    for (size_t i = 0; i < line->file_count; i++)
        free(line->files[i].path);
    free(line->commands);
    free(line->files);
    *line = (struct line){0};
}
