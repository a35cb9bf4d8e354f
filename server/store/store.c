#include "server/store/store.h"

#include <stdlib.h>

void token_row_done(struct token_row *row)
{
    free(row->id);
    free(row->parent);
    free(row->actor);
    free(row->record);
    free(row->digest);
    free(row->revoked);
    *row = (struct token_row){0};
}

void run_row_done(struct run_row *row)
{
    free(row->id);
    free(row->record);
    *row = (struct run_row){0};
}

void approval_row_done(struct approval_row *row)
{
    free(row->id);
    free(row->record);
    *row = (struct approval_row){0};
}

void policy_row_done(struct policy_row *row)
{
    free(row->document);
    *row = (struct policy_row){0};
}

void store_close(struct store **store)
{
    if (*store)
        (*store)->ops->close(*store);
    *store = NULL;
}
