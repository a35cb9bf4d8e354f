/*
 * libcurl, which is loaded when a secret first needs it. With the libraries behind it, it would
 * otherwise be a quarter of every server's memory.
 */
#pragma once

#include <curl/curl.h>

#include "base/error.h"
#include "base/system/library.h"

/* clang-format off */
#define LIBCURL_FUNCTIONS(EACH) \
    EACH(easy_cleanup) EACH(easy_getinfo) EACH(easy_init) EACH(easy_pause) EACH(easy_setopt) \
    EACH(easy_strerror) EACH(free) EACH(global_init) EACH(multi_add_handle) \
    EACH(multi_cleanup) EACH(multi_info_read) EACH(multi_init) EACH(multi_perform) \
    EACH(multi_poll) EACH(multi_remove_handle) EACH(multi_wakeup) EACH(slist_append) \
    EACH(slist_free_all) EACH(url) EACH(url_cleanup) EACH(url_get) EACH(url_set)
/* clang-format on */

#define LIBRARY_SYMBOL(name) curl_##name

struct libcurl {
    LIBCURL_FUNCTIONS(LIBRARY_MEMBER)
};

/* Usable once libcurl_load has succeeded, and constant from then on. */
extern const struct libcurl *const libcurl;

/* From any thread. Fails with ERR_UNSUPPORTED, and may then be tried again. */
MUST_USE int libcurl_load(struct error *err);
