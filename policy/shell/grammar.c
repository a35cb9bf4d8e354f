/* Lists, pipelines and compound commands, by recursive descent. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/shell/reader.h"

#define UNEXPECTED "a syntax error, or syntax that only some shells have"

static bool read_list(struct shell_reader *reader, struct syntax_node *list);
static bool read_command(struct shell_reader *reader, struct syntax_node *parent);

static bool at_keyword(const struct shell_reader *reader, const char *keyword)
{
    return text_starts_with(reader->next, keyword) &&
           strchr(WORD_ENDS, reader->next[strlen(keyword)]);
}

static bool take_keyword(struct shell_reader *reader, const char *keyword)
{
    return at_keyword(reader, keyword) && reader_take(reader, keyword);
}

static bool expect(struct shell_reader *reader, const char *keyword)
{
    return take_keyword(reader, keyword) || reader_doubt(reader, UNEXPECTED);
}

static bool skip_lines(struct shell_reader *reader)
{
    for (reader_skip_blanks(reader); reader_take(reader, "\n"); reader_skip_blanks(reader))
        if (!read_heredoc_bodies(reader))
            return false;
    return true;
}

static bool skip_word(struct shell_reader *reader, struct syntax_node *owner)
{
    CLEANUP(word_done) struct word word = {0};
    reader_skip_blanks(reader);
    bool read = read_word(reader, owner, &word);
    reader_skip_blanks(reader);
    return read;
}

static bool read_if(struct shell_reader *reader, struct syntax_node *node)
{
    do {
        if (!read_list(reader, node) || !expect(reader, "then") || !read_list(reader, node))
            return false;
    } while (take_keyword(reader, "elif"));
    return (!take_keyword(reader, "else") || read_list(reader, node)) && expect(reader, "fi");
}

static bool read_loop_body(struct shell_reader *reader, struct syntax_node *node)
{
    node->kind = NODE_LOOP;
    return skip_lines(reader) && expect(reader, "do") && read_list(reader, node) &&
           expect(reader, "done");
}

static bool read_for(struct shell_reader *reader, struct syntax_node *node)
{
    reader_skip_blanks(reader);
    if (reader_take(reader, "((")) {
        if (!read_any_arithmetic(reader, node, 0))
            return false;
        reader_skip_blanks(reader);
        reader_take(reader, ";");
        return read_loop_body(reader, node);
    }
    struct span name = {reader->next, reader_name_length(reader->next)};
    reader->next += name.len;
    if (name.len == 0 || !strchr(WORD_ENDS, *reader->next) || !skip_lines(reader))
        return reader_doubt(reader, UNEXPECTED);

    bool listed = take_keyword(reader, "in");
    bool numeric = listed;
    node->variable = span_dup(name);
    if (!listed)
        strings_add(&node->values, (char[]){HOLE_TEXT, '\0'});
    for (reader_skip_blanks(reader); listed && reader_at_word(reader); reader_skip_blanks(reader)) {
        CLEANUP(word_done) struct word value = {0};
        if (!read_word(reader, node, &value))
            return false;
        numeric &= word_is_number(&value) || !value.source[strspn(value.source, DIGITS "{.}")];
        strings_adopt(&node->values, TAKE(value.text));
    }
    *APPEND(node->assignments.items, node->assignments.count) = (struct word){
        .text = xasprintf("%.*s=%c", (int)name.len, name.data, HOLE_TEXT),
        .source = xasprintf("%.*s=...", (int)name.len, name.data),
        .name_len = name.len,
        .numeric = numeric,
    };
    reader_take(reader, ";");
    return read_loop_body(reader, node);
}

static bool read_case(struct shell_reader *reader, struct syntax_node *node)
{
    if (!skip_word(reader, node) || !skip_lines(reader) || !expect(reader, "in"))
        return false;
    while (skip_lines(reader) && !at_keyword(reader, "esac")) {
        reader_take(reader, "(");
        do {
            if (!skip_word(reader, node))
                return false;
        } while (reader_take(reader, "|"));
        if (!reader_take(reader, ")") || !read_list(reader, node))
            return reader_doubt(reader, UNEXPECTED);
        if (!reader_take(reader, ";;&") && !reader_take(reader, ";;") && !reader_take(reader, ";&"))
            break;
    }
    return !reader->tree->doubt && expect(reader, "esac");
}

static bool read_function_body(struct shell_reader *reader, struct syntax_node *node)
{
    node->kind = NODE_FUNCTION;
    words_done(&node->words);
    if (!skip_lines(reader) || (!at_keyword(reader, "{") && *reader->next != '('))
        return reader_doubt(reader, UNEXPECTED);
    return read_command(reader, node);
}

/* "function NAME" and "NAME ()", with any word for a name. */
static bool read_other_function(struct shell_reader *reader, struct syntax_node *node)
{
    if (reader_take(reader, "(")) {
        reader_skip_blanks(reader);
        if (!reader_take(reader, ")"))
            return reader_doubt(reader, UNEXPECTED);
    }
    return reader_doubt_mildly(reader, UNEXPECTED) && read_function_body(reader, node);
}

/* In "[[ a && -f b ]]", a shell that has no "[[" would find no program called "-f" either. */
static bool take_test_operator(struct shell_reader *reader, struct words *words)
{
    if (words->count == 0 || strcmp(words->items[0].source, "[[") != 0 ||
        strcmp(words->items[words->count - 1].source, "]]") == 0)
        return false;
    const char *next = reader->next;
    if (text_starts_with(next, "&& ") || text_starts_with(next, "|| ")) {
        next += text_starts_with(next + 3, "! ") ? 5 : 3;
        if (next[0] == '-' && next[1] && strchr(NAME_ALNUM, next[1]) && next[2] == ' ') {
            reader->next = next;
            return true;
        }
    }
    size_t len = strspn(reader->next, "&|()");
    if (len == 0)
        return false;
    bool joins = memchr(reader->next, '&', len) || memchr(reader->next, '|', len);
    *APPEND(words->items, words->count) = word_literal(joins ? "&&" : ")");
    reader->next += len + (reader->next[len] == '\n' && reader->heredoc_count == 0);
    return reader_doubt_mildly(reader, "a [[...]] that shells read differently; use two tests");
}

static bool read_array(struct shell_reader *reader, struct syntax_node *node,
                       struct word *assignment)
{
    free(assignment->text);
    assignment->text =
        xasprintf("%.*s=%c", (int)assignment->name_len, assignment->source, HOLE_TEXT);
    assignment->numeric = false;
    while (skip_lines(reader) && !reader_take(reader, ")"))
        if (!skip_word(reader, node))
            return false;
    return !reader->tree->doubt && reader_doubt_mildly(reader, "an array");
}

/* As in "name[key]=value". With a blank in the key, the word would end too soon. */
static bool assigns_element(const struct word *word)
{
    const char *key = word->source + reader_name_length(word->source);
    return key > word->source && *key == '[' && (strstr(key, "]=") || strstr(key, "]+="));
}

static bool read_command_word(struct shell_reader *reader, struct syntax_node *node)
{
    CLEANUP(word_done) struct word word = {0};
    if (!read_word(reader, node, &word))
        return false;
    /* zsh ends a group at any "}", and bash reads "{name}>" as an assignment. */
    if (strcmp(word.source, "}") == 0 || (word.source[0] == '{' && reader_at_redirect(reader)))
        return reader_doubt(reader, UNEXPECTED);
    bool assigns = word.name_len > 0 && node->words.count == 0;
    if (node->words.count == 0 && assigns_element(&word))
        return reader_doubt_mildly(reader, "an array");
    if (word.name_len > 0 && reader_take(reader, "(") && !read_array(reader, node, &word))
        return false;
    struct words *list = assigns ? &node->assignments : &node->words;
    *APPEND(list->items, list->count) = word;
    word = (struct word){0};
    return true;
}

static bool read_simple_command(struct shell_reader *reader, struct syntax_node *node)
{
    node->kind = NODE_COMMAND;
    const char *start = reader->next;
    for (;; reader_skip_blanks(reader)) {
        if (reader_at_redirect(reader)) {
            if (!read_redirect(reader, node))
                return false;
        } else if (reader_at_word(reader)) {
            if (!read_command_word(reader, node))
                return false;
        } else if (!take_test_operator(reader, &node->words)) {
            break;
        }
    }
    if (node->words.count == 1 &&
        reader_name_length(start) == strlen(node->words.items[0].source) &&
        reader_take(reader, "()"))
        return read_function_body(reader, node);
    if (node->words.count == 1 && node->assignments.count == 0 && *reader->next == '(')
        return read_other_function(reader, node);
    return reader->next > start || reader_doubt(reader, UNEXPECTED);
}

/* Before a simple command, `time` is a wrapper like any other. */
static void take_time(struct shell_reader *reader)
{
    const char *start = reader->next;
    if (!take_keyword(reader, "time"))
        return;
    reader_skip_blanks(reader);
    if (*reader->next == '(' || at_keyword(reader, "{") || at_keyword(reader, "for") ||
        at_keyword(reader, "while"))
        reader_doubt_mildly(reader, UNEXPECTED);
    else
        reader->next = start;
}

static bool read_construct(struct shell_reader *reader, struct syntax_node *node)
{
    take_time(reader);
    if (reader_take(reader, "(("))
        return read_any_arithmetic(reader, node, 0);
    if (take_keyword(reader, "function"))
        return skip_word(reader, node) && read_other_function(reader, node);
    if (reader_take(reader, "(")) {
        node->kind = NODE_SUBSHELL;
        return read_list(reader, node) &&
               (reader_take(reader, ")") || reader_doubt(reader, UNEXPECTED));
    }
    if (take_keyword(reader, "{"))
        return read_list(reader, node) && expect(reader, "}");
    if (take_keyword(reader, "if"))
        return read_if(reader, node);
    if (take_keyword(reader, "while") || take_keyword(reader, "until"))
        return read_list(reader, node) && read_loop_body(reader, node);
    if (take_keyword(reader, "for"))
        return read_for(reader, node);
    if (take_keyword(reader, "case"))
        return read_case(reader, node);
    return read_simple_command(reader, node);
}

static bool read_command(struct shell_reader *reader, struct syntax_node *parent)
{
    struct syntax_node *node = reader_add_node(reader, parent, NODE_LIST);
    if (!reader_descend(reader) || !read_construct(reader, node))
        return false;
    reader->depth--;
    for (reader_skip_blanks(reader); reader_at_redirect(reader); reader_skip_blanks(reader))
        if (!read_redirect(reader, node))
            return false;
    return true;
}

static bool take_pipe(struct shell_reader *reader)
{
    return !text_starts_with(reader->next, "||") &&
           (reader_take(reader, "|&") || reader_take(reader, "|"));
}

/* A lone command stands for itself. Otherwise, the status says nothing of any one command. */
static bool read_pipeline(struct shell_reader *reader, struct syntax_node *parent,
                          bool may_be_skipped)
{
    bool negated = take_keyword(reader, "!");
    struct syntax_node *pipeline = reader_add_node(reader, parent, NODE_LIST);
    for (reader_skip_blanks(reader); read_command(reader, pipeline);) {
        if (!take_pipe(reader)) {
            if (pipeline->child_count == 1 && !negated && !may_be_skipped) {
                parent->children[parent->child_count - 1] = pipeline->children[0];
                free(pipeline->children);
                free(pipeline);
                reader->tree->node_count--;
            }
            return true;
        }
        reader->tree->feeds_input = true;
        if (!skip_lines(reader))
            return false;
    }
    return false;
}

static bool read_and_or(struct shell_reader *reader, struct syntax_node *list)
{
    for (bool after_success = false, after_failure = false;;) {
        if (!skip_lines(reader) || !read_pipeline(reader, list, after_failure))
            return false;
        list->children[list->child_count - 1]->after_success = after_success;
        after_success = reader_take(reader, "&&");
        after_failure = !after_success && reader_take(reader, "||");
        if (!after_success && !after_failure)
            return true;
    }
}

static bool at_list_end(const struct shell_reader *reader)
{
    static const char *const closers[] = {"then", "elif", "else", "fi", "do", "done", "esac", "}"};
    for (size_t i = 0; i < COUNT(closers); i++)
        if (at_keyword(reader, closers[i]))
            return true;
    return strchr(")", *reader->next) || text_starts_with(reader->next, ";;") ||
           text_starts_with(reader->next, ";&");
}

static bool read_list(struct shell_reader *reader, struct syntax_node *list)
{
    while (skip_lines(reader) && !at_list_end(reader)) {
        if (!read_and_or(reader, list))
            return false;
        if (!at_list_end(reader) && *reader->next != '\n' && !reader_take(reader, ";") &&
            !reader_take(reader, "&"))
            return reader_doubt(reader, UNEXPECTED);
    }
    return !reader->tree->doubt;
}

bool read_subshell(struct shell_reader *reader, struct syntax_node *owner, const char *closer)
{
    if (!read_list(reader, reader_add_node(reader, owner, NODE_SUBSHELL)))
        return false;
    if (reader->heredoc_count > 0)
        return reader_doubt(reader, "a here-document with no end");
    return (*reader->next == *closer && reader_take(reader, closer)) ||
           reader_doubt(reader, UNEXPECTED);
}
