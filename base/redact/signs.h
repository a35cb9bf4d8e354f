/* What gives a secret away in a command: its shape, the name before it, or a client's option. */
#pragma once

#include "base/buf.h"

#define KEY_MIN_BYTES 20

/* Where a key or a JWT starts in the word, which it then ends. NULL if there is none. */
const char *sign_find_key(struct span word);

/* If `text` starts with the address of a webhook, the length of what comes before its secret. */
size_t sign_webhook_length(const char *text);

enum name_sign {
    NAME_PLAIN,
    NAME_DOUBTFUL, /* its value is a secret if that looks random, as for "shop_key" */
    NAME_SECRET,
};

/* Of a variable, a flag, a header, a parameter or a member. */
enum name_sign sign_of_name(struct span name);

/* What the value of an option is. */
enum value_kind {
    VALUE_PLAIN,
    VALUE_SECRET,
    VALUE_JOINED,  /* a secret, but only in the option's own word */
    VALUE_LOGIN,   /* USER:PASSWORD */
    VALUE_COOKIES, /* NAME=SECRET; NAME=SECRET */
};

/* A program with options that take secrets, though their names do not say so. */
struct secret_client;

/* NULL if the word names none. */
const struct secret_client *sign_client_named(struct span word);

/* `word` starts with a dash. Sets *len to where the option, or the group that it ends, stops. */
enum value_kind sign_of_option(const struct secret_client *client, struct span word, size_t *len);
