#include "server/learning/journal.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json_write.h"
#include "base/redact/redact.h"
#include "server/server.h"
#include "server/store/decisions.h"
#include "server/threads/background_jobs.h"

#define NOTE_MAX_BYTES 8192
#define RECENT_S 60
#define RECENT_SLOTS 16384
#define QUEUE_MAX 8192
#define PIECE_MAX 256
#define SHARED_PIECE_MAX 32 /* unasked, while every other server waits for the store */
#define TRIM_EVERY 2048     /* notes; a trim steps through every row that is kept */
#define TRIM_INTERVAL_S 3600

/* So that one actor's flood leaves room in the queue. Actors that collide share their part. */
#define SHARES 256
#define SHARE_MAX 2048

struct note {
    struct note *next;
    struct digest name;
    int64_t at_s;
    char *actor;
    char *token;
    char *record;
};

struct journal {
    struct writer *writer;
    struct store *store;
    _Atomic uint64_t recent[RECENT_SLOTS]; /* part of a name, plus the minute */
    _Atomic int64_t missed;
    _Atomic size_t since_trim; /* notes, whether saved or still queued */

    pthread_mutex_t mutex;
    struct note *first;
    struct note **end;
    _Atomic size_t count;
    _Atomic size_t shares[SHARES];

    /* For the writer's thread. */
    struct strings untrimmed; /* the actor of each note that was saved since the last trim */
    int64_t next_trim_s;
};

struct journal *journal_new(struct writer *writer, struct store *store)
{
    struct journal *journal = xcalloc(1, sizeof(*journal));
    journal->writer = writer;
    journal->store = store;
    journal->end = &journal->first;
    pthread_mutex_init(&journal->mutex, NULL);
    return journal;
}

/* Noting */

static _Atomic size_t *share_of(struct journal *journal, const char *actor)
{
    size_t hash = 0;
    for (; *actor; actor++)
        hash = hash * 31 + (unsigned char)*actor;
    return &journal->shares[hash % SHARES];
}

/* All that tells one decision from another. The token does not, or each run would count anew. */
struct likeness {
    char bytes[NOTE_MAX_BYTES];
    size_t len; /* past the end if it did not fit */
};

static void add_text(struct likeness *likeness, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 1;
    if (likeness->len + size <= sizeof(likeness->bytes))
        memcpy(likeness->bytes + likeness->len, text ? text : "", size);
    likeness->len += size;
}

static void begin_likeness(struct likeness *likeness, const struct chain *chain, const char *home,
                           enum effect effect)
{
    likeness->len = 0;
    for (size_t i = 0; i < chain->count; i++)
        add_text(likeness, chain->links[i].actor);
    add_text(likeness, NULL);
    add_text(likeness, home);
    add_text(likeness, effect_name(effect));
}

/* A note without its record, or NULL if it is not to be kept. */
static struct note *admit_note(struct journal *journal, const struct likeness *likeness,
                               const char *actor, const char *token)
{
    if (likeness->len > sizeof(likeness->bytes)) {
        journal->missed++;
        return NULL;
    }
    struct digest name = secret_hash(NULL, (struct span){likeness->bytes, likeness->len});
    uint64_t words[2];
    memcpy(words, name.bytes, sizeof(words));
    int64_t now_s = clock_now_s();
    uint64_t mark = words[1] + (uint64_t)(now_s / RECENT_S);
    _Atomic uint64_t *slot = &journal->recent[words[0] % RECENT_SLOTS];
    if (atomic_load_explicit(slot, memory_order_relaxed) == mark)
        return NULL;
    if (journal->count >= QUEUE_MAX || *share_of(journal, actor) >= SHARE_MAX) {
        journal->missed++;
        return NULL;
    }
    *slot = mark;
    struct note *note = xcalloc(1, sizeof(*note));
    *note = (struct note){NULL, name, now_s, xstrdup(actor), xstrdup_optional(token), NULL};
    return note;
}

/* Takes the note, and the record's text, which lacks its last member and its closing brace. */
static void enqueue(struct journal *journal, struct note *note, enum effect effect,
                    struct buf *record)
{
    json_add_text(record, "decision", effect_name(effect));
    buf_add_char(record, '}');
    note->record = buf_take(record);

    pthread_mutex_lock(&journal->mutex);
    ++*share_of(journal, note->actor);
    journal->since_trim++;
    journal->count++;
    *journal->end = note;
    journal->end = &note->next;
    pthread_mutex_unlock(&journal->mutex);
}

/* Adds nothing for NULL. */
static void add_member(struct buf *record, const char *key, const char *text, bool redacts)
{
    if (!text)
        return;
    CLEANUP(buf_done) struct buf redacted = {0};
    if (redacts)
        redact_text(&redacted, NULL, text);
    json_add_text(record, key, redacts ? buf_text(&redacted) : text);
}

static void begin_record(struct buf *record, const struct question *question)
{
    bool is_command = strcmp(question->action, action_name(ACTION_EXEC, NULL)) == 0;
    json_add_open(record, NULL, '{');
    json_add_text(record, "action", question->action);
    add_member(record, "resource", question->resource, is_command);
    if (question->command.count > 0) {
        CLEANUP(json_free) json_t *words = json_from_strings(&question->command);
        json_add_value(record, "command", redact_json(words));
    }
    add_member(record, "repo", question->repo, is_command);
    add_member(record, "worktree", question->worktree, is_command);
    add_member(record, "directory", question->directory, is_command);
    add_member(record, "root", question->root, is_command);
    if (question->sandboxed)
        json_add_bool(record, "sandboxed", true);
    if (question->not_personal)
        json_add_bool(record, "not_personal", true);
    if (question->not_obeyed)
        json_add_bool(record, "not_obeyed", true);
}

void journal_note(const struct judge *judge, const struct question *question, enum effect effect)
{
    const struct chain_link *bearer = &judge->chain.links[0];
    if (judge->trial || !bearer->id)
        return;
    struct likeness likeness;
    begin_likeness(&likeness, &judge->chain, judge->claims->home, effect);
    const char *const texts[] = {judge->claims->repo,
                                 question->action,
                                 question->resource,
                                 question->repo,
                                 question->worktree,
                                 question->directory,
                                 question->root,
                                 question->sandboxed ? "sandboxed" : NULL,
                                 question->not_personal ? "not_personal" : NULL,
                                 question->not_obeyed ? "not_obeyed" : NULL};
    for (size_t i = 0; i < COUNT(texts); i++)
        add_text(&likeness, texts[i]);
    for (size_t i = 0; i < question->command.count; i++)
        add_text(&likeness, question->command.items[i]);

    struct note *note = admit_note(judge->server->journal, &likeness, bearer->actor, bearer->id);
    if (!note)
        return;
    struct buf record = {0};
    begin_record(&record, question);
    enqueue(judge->server->journal, note, effect, &record);
}

void journal_note_named(struct journal *journal, const struct token_entry *parent,
                        const struct mint_bounds *bounds, const struct mint_options *options,
                        bool given)
{
    CLEANUP(rights_done) struct rights named = {0};
    mint_named_rights(options, &named);
    enum effect effect = given ? EFFECT_ALLOW : EFFECT_DENY;
    for (size_t i = 0; i < named.count; i++) {
        const struct right *right = &named.items[i];
        const char *action = action_name(right->action, right->application);
        struct likeness likeness;
        begin_likeness(&likeness, bounds->parent, bounds->home, effect);
        const char *const texts[] = {effect_name(right->effect), bounds->actor, action,
                                     right->pattern, bounds->repo};
        for (size_t j = 0; j < COUNT(texts); j++)
            add_text(&likeness, texts[j]);

        struct note *note =
            admit_note(journal, &likeness, bounds->actor, parent ? parent->row.id : NULL);
        if (!note)
            continue;
        struct buf record = {0};
        json_add_open(&record, NULL, '{');
        json_add_text(&record, "named", effect_name(right->effect));
        json_add_text(&record, "action", action);
        json_add_text(&record, "resource", right->pattern);
        json_add_text(&record, "home", bounds->home);
        json_add_text(&record, "repo", bounds->repo);
        enqueue(journal, note, effect, &record);
    }
}

void journal_note_mint(const struct server *server, const struct token_entry *parent,
                       const struct mint_bounds *bounds, const struct mint_options *options,
                       bool given)
{
    /* Otherwise any token could put words in another actor's mouth, and crowd out its record. */
    struct error refusal;
    if (given || !parent ||
        chain_require(bounds->parent, bounds->policy, ACTION_DELEGATE, bounds->actor, &refusal) ==
            0)
        journal_note_named(server->journal, parent, bounds, options, given);
    if (!parent)
        return;
    struct judge judge = judge_for(server, parent);
    journal_note(&judge,
                 &(struct question){"delegate", .resource = bounds->actor, .repo = bounds->repo},
                 given ? EFFECT_ALLOW : EFFECT_DENY);
}

int64_t journal_missed(struct journal *journal)
{
    return journal->missed;
}

/* Saving */

static void note_free(struct note **note)
{
    if (!*note)
        return;
    free((*note)->actor);
    free((*note)->token);
    free((*note)->record);
    free(TAKE(*note));
}

/* NULL if the queue is empty. */
static struct note *dequeue(struct journal *journal)
{
    pthread_mutex_lock(&journal->mutex);
    struct note *note = journal->first;
    if (note) {
        journal->first = note->next;
        journal->end = note->next ? journal->end : &journal->first;
        journal->count--;
        --*share_of(journal, note->actor);
    }
    pthread_mutex_unlock(&journal->mutex);
    return note;
}

static int trim(void *context, struct error *err)
{
    struct journal *journal = context;
    if (journal->untrimmed.count == 0)
        return 0;
    CLEANUP(strings_done) struct strings actors = journal->untrimmed;
    journal->untrimmed = (struct strings){0};
    journal->since_trim -= actors.count;
    int64_t now_s = clock_now_s();
    journal->next_trim_s = now_s + TRIM_INTERVAL_S;
    strings_sort_unique(&actors);
    for (size_t i = 0; i < actors.count; i++)
        if (store_trim_decisions_of(journal->store, actors.items[i], err) < 0)
            return -1;
    return store_trim_decisions(journal->store, now_s, err);
}

static int save(struct journal *journal, size_t most, struct error *err)
{
    for (size_t count = 0; count < most; count++) {
        CLEANUP(note_free) struct note *note = dequeue(journal);
        if (!note)
            break;
        CLEANUP(string_free) char *name = digest_to_hex(&note->name);
        struct decision_row row = {0, name, note->at_s, note->actor, note->token, note->record};
        if (store_put_decision(journal->store, &row, err) < 0)
            return -1;
        strings_adopt(&journal->untrimmed, TAKE(note->actor));
    }
    bool is_due = journal->untrimmed.count >= TRIM_EVERY || clock_now_s() >= journal->next_trim_s;
    return is_due ? trim(journal, err) : 0;
}

static int save_piece(void *journal, struct error *err)
{
    return save(journal, PIECE_MAX, err);
}

static size_t most_unasked(const struct journal *journal)
{
    return store_is_shared(journal->store) ? SHARED_PIECE_MAX : PIECE_MAX;
}

static int run_save(struct job *job, struct error *err)
{
    return save(job->context, most_unasked(job->context), err);
}

int journal_save(struct journal *journal, struct error *err)
{
    size_t count = journal->count;
    if (count == 0 || writer_transact(journal->writer, run_save, journal, err) == 0)
        return 0;
    journal->missed += (int64_t)(count < most_unasked(journal) ? count : most_unasked(journal));
    return -1;
}

int journal_drain(struct journal *journal, struct error *err)
{
    for (size_t pieces = (journal->count + PIECE_MAX - 1) / PIECE_MAX; pieces > 0; pieces--)
        if (background_job_write(journal->writer, save_piece, journal, err) < 0)
            return -1;
    return journal->since_trim > 0 ? background_job_write(journal->writer, trim, journal, err) : 0;
}

void journal_free(struct journal **journal)
{
    struct journal *freeing = TAKE(*journal);
    if (!freeing)
        return;
    for (struct note *note; (note = dequeue(freeing));)
        note_free(&note);
    strings_done(&freeing->untrimmed);
    pthread_mutex_destroy(&freeing->mutex);
    free(freeing);
}
