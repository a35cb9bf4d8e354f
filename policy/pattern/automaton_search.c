/* A breadth-first search over the sets of nodes that some text can reach. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/pattern/automaton.h"
#include "policy/pattern/secret_route.h"

#define MAX_STATES 32768
#define BUCKETS 1024
#define WORD_BITS 64

/* The last part of the text so far, so that only what could be a real request is explored. */
enum text_shape {
    SHAPE_EMPTY,
    SHAPE_DOT,
    SHAPE_DOT_DOT,
    SHAPE_NAME,
    SHAPE_AFTER_ENCODED_SLASH,
    SHAPE_IMPOSSIBLE
};

struct search_state {
    const struct search_state *parent;
    const struct search_state *next_in_bucket;
    uint64_t hash;
    enum text_shape shape;
    char byte;        /* that led here from the parent */
    uint64_t nodes[]; /* a bit for each */
};

struct automaton_search {
    const struct automaton *automaton;
    enum goal goal;
    size_t words; /* in each state's `nodes` */
    size_t spent;
    struct search_state **states; /* in the order found, which is the queue */
    size_t state_count;
    const struct search_state *buckets[BUCKETS];
};

static void search_done(struct automaton_search *search)
{
    for (size_t i = 0; i < search->state_count; i++)
        free(search->states[i]);
    free(search->states);
}

static struct search_state *state_new(const struct automaton_search *search)
{
    return xcalloc(1, sizeof(struct search_state) + search->words * sizeof(uint64_t));
}

static void state_free(struct search_state **state)
{
    free(TAKE(*state));
}

/* Moves *at to the next node of the state, from *at on. */
static bool next_node(const struct automaton_search *search, const struct search_state *state,
                      size_t *at)
{
    for (; *at / WORD_BITS < search->words; *at += WORD_BITS - *at % WORD_BITS) {
        uint64_t rest = state->nodes[*at / WORD_BITS] >> *at % WORD_BITS;
        if (rest) {
            *at += (size_t)__builtin_ctzll(rest);
            return true;
        }
    }
    return false;
}

/* Adds a node, and those that follow it with no byte between. */
static void enter(struct automaton_search *search, struct search_state *state, size_t at)
{
    uint64_t bit = UINT64_C(1) << at % WORD_BITS;
    search->spent++;
    if (state->nodes[at / WORD_BITS] & bit)
        return;
    state->nodes[at / WORD_BITS] |= bit;
    enum automaton_node_kind kind = search->automaton->nodes[at].kind;
    if (kind == NODE_PART || kind == NODE_ANY || kind == NODE_OPTIONAL)
        enter(search, state, at + 1);
    if (kind == NODE_OPTIONAL)
        enter(search, state, at + 3);
}

static struct search_state *start(struct automaton_search *search)
{
    struct search_state *state = state_new(search);
    for (size_t at = 0; at < search->automaton->node_count; at++)
        if (at == 0 || search->automaton->nodes[at - 1].kind == NODE_END)
            enter(search, state, at);
    return state;
}

/* Whether a wildcard for one part stops at this byte. */
static bool ends_part(const struct automaton *automaton, char byte)
{
    return byte == automaton_separator(automaton) ||
           (automaton->syntax == SYNTAX_ROUTE && byte == ROUTE_ENCODED_SLASH);
}

/* Keeps to the plain segments of secret_route.h. SHAPE_DOT is one that cannot end here. */
static enum text_shape next_shape_in_route(enum text_shape shape, char byte)
{
    if (byte == ROUTE_ENCODED_SLASH)
        return shape == SHAPE_NAME ? SHAPE_AFTER_ENCODED_SLASH : SHAPE_IMPOSSIBLE;
    if (byte == ' ' && (shape == SHAPE_EMPTY || shape == SHAPE_AFTER_ENCODED_SLASH))
        return SHAPE_IMPOSSIBLE;
    return byte == '.' || byte == ' ' ? SHAPE_DOT : SHAPE_NAME;
}

static enum text_shape next_shape(const struct automaton *automaton, enum text_shape shape,
                                  char byte)
{
    if (shape == SHAPE_IMPOSSIBLE)
        return shape;
    if (automaton->syntax == SYNTAX_ROUTE && byte != '/')
        return next_shape_in_route(shape, byte);
    if (byte == automaton_separator(automaton) && automaton->syntax != SYNTAX_HOST)
        return shape == SHAPE_NAME ? SHAPE_EMPTY : SHAPE_IMPOSSIBLE;
    if (byte == '.' && automaton->syntax == SYNTAX_PATH && shape < SHAPE_NAME)
        return shape + 1;
    return SHAPE_NAME;
}

static struct search_state *advance(struct automaton_search *search,
                                    const struct search_state *from, char byte)
{
    struct search_state *to = state_new(search);
    to->byte = byte;
    to->shape = next_shape(search->automaton, from->shape, byte);
    bool separator = ends_part(search->automaton, byte);
    search->spent += search->words;
    for (size_t at = 0; next_node(search, from, &at); at++) {
        const struct automaton_node *node = &search->automaton->nodes[at];
        search->spent++;
        if (node->kind == NODE_ANY || (node->kind == NODE_PART && !separator))
            enter(search, to, at);
        else if (node->kind == NODE_BYTE ? node->byte == byte
                                         : node->kind == NODE_ONE && !separator)
            enter(search, to, at + 1);
    }
    return to;
}

enum outlook { OUTLOOK_HOPELESS, OUTLOOK_OPEN, OUTLOOK_REACHED };

static enum outlook assess(const struct automaton_search *search, const struct search_state *state)
{
    struct {
        bool alive;
        bool matches;
        bool matches_forever;
    } first = {0}, others = {0};
    const struct automaton_node *nodes = search->automaton->nodes;
    for (size_t at = 0; next_node(search, state, &at); at++) {
        __typeof__(first) *side = at < search->automaton->first_count ? &first : &others;
        side->alive = true;
        side->matches |= nodes[at].kind == NODE_END;
        side->matches_forever |= nodes[at].kind == NODE_ANY && nodes[at + 1].kind == NODE_END;
    }

    bool shared = search->goal == GOAL_SHARED;
    if (state->shape == SHAPE_IMPOSSIBLE || !first.alive ||
        (shared ? !others.alive : others.matches_forever))
        return OUTLOOK_HOPELESS;
    enum text_shape whole = automaton_reads_paths(search->automaton) ? SHAPE_EMPTY : SHAPE_NAME;
    bool reached = state->shape == whole && first.matches && others.matches == shared;
    return reached ? OUTLOOK_REACHED : OUTLOOK_OPEN;
}

static bool hint_reaches(struct automaton_search *search, const char *hint)
{
    CLEANUP(buf_done) struct buf text = {0};
    buf_printf(&text, "%s%s", hint, automaton_reads_paths(search->automaton) ? "/" : "");
    CLEANUP(state_free) struct search_state *state = start(search);
    for (size_t i = 0; i < text.len; i++) {
        struct search_state *next = advance(search, state, text.data[i]);
        free(state);
        state = next;
    }
    return assess(search, state) == OUTLOOK_REACHED;
}

/* Takes the state, and queues it unless it has been seen. */
static void remember(struct automaton_search *search, struct search_state *state)
{
    state->hash = state->shape;
    for (size_t i = 0; i < search->words; i++) {
        state->hash = (state->hash ^ state->nodes[i]) * UINT64_C(0x9e3779b97f4a7c15);
        state->hash ^= state->hash >> 32;
    }
    const struct search_state **bucket = &search->buckets[state->hash % BUCKETS];
    for (const struct search_state *seen = *bucket; seen; seen = seen->next_in_bucket) {
        search->spent++;
        if (seen->hash == state->hash && seen->shape == state->shape &&
            memcmp(seen->nodes, state->nodes, search->words * sizeof(uint64_t)) == 0) {
            free(state);
            return;
        }
    }
    state->next_in_bucket = *bucket;
    *bucket = state;
    *APPEND(search->states, search->state_count) = state;
}

/* Bytes that no pattern names all behave alike, so one of them, tried first, stands for all. */
static void choose_alphabet(const struct automaton *automaton, struct buf *alphabet)
{
    bool named[UINT8_MAX + 1] = {0};
    named[(uint8_t)automaton_separator(automaton)] = true;
    named[ROUTE_ENCODED_SLASH] = automaton->syntax == SYNTAX_ROUTE;
    for (size_t i = 0; i < automaton->node_count; i++)
        named[(uint8_t)automaton->nodes[i].byte] = true;

    /* No pattern holds a control character, so the last is always free. */
    const char *fresh = "xyzwvqkjabcdefghilmnoprstuXYZWVQKJ0123456789_\x01";
    while (named[(uint8_t)*fresh])
        fresh++;
    buf_add_char(alphabet, *fresh);
    for (size_t byte = UINT8_MAX; byte > 0; byte--)
        if (named[byte])
            buf_add_char(alphabet, (char)byte);
}

static void spell(const struct automaton_search *search, const struct search_state *end,
                  struct buf *example)
{
    CLEANUP(buf_done) struct buf backwards = {0};
    for (const struct search_state *state = end; state->parent; state = state->parent)
        buf_add_char(&backwards, state->byte);
    size_t final_slash = automaton_reads_paths(search->automaton);
    for (size_t i = backwards.len; i > final_slash; i--)
        buf_add_char(example, backwards.data[i - 1]);
}

static enum finding explore(struct automaton_search *search, size_t budget, struct buf *example)
{
    CLEANUP(buf_done) struct buf alphabet = {0};
    choose_alphabet(search->automaton, &alphabet);
    remember(search, start(search));
    for (size_t i = 0; i < search->state_count; i++) {
        const struct search_state *state = search->states[i];
        enum outlook outlook = assess(search, state);
        if (outlook == OUTLOOK_REACHED) {
            spell(search, state, example);
            return FINDING_EXAMPLE;
        }
        for (size_t j = 0; outlook == OUTLOOK_OPEN && j < alphabet.len; j++) {
            if (search->spent > budget || search->state_count > MAX_STATES)
                return FINDING_UNKNOWN;
            CLEANUP(state_free)
            struct search_state *next = advance(search, state, alphabet.data[j]);
            next->parent = state;
            if (assess(search, next) != OUTLOOK_HOPELESS)
                remember(search, TAKE(next));
        }
    }
    return FINDING_NONE;
}

enum finding automaton_search(const struct automaton *automaton, enum goal goal,
                              const char *const *hints, size_t *budget, struct buf *example)
{
    if (automaton->node_count > *budget)
        return FINDING_UNKNOWN;
    CLEANUP(search_done)
    struct automaton_search search = {
        .automaton = automaton,
        .goal = goal,
        .words = (automaton->node_count + WORD_BITS - 1) / WORD_BITS,
        .spent = automaton->node_count,
    };
    while (*hints && !hint_reaches(&search, *hints))
        hints++;
    if (*hints)
        buf_add_text(example, *hints);
    enum finding finding = *hints ? FINDING_EXAMPLE : explore(&search, *budget, example);
    *budget -= search.spent < *budget ? search.spent : *budget;
    return finding;
}
