#include "server/broker/libcurl.h"

#include <pthread.h>
#include <stdbool.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct libcurl functions;
static bool ready;

const struct libcurl *const libcurl = &functions;

static int load(struct error *err)
{
    /* The second is Debian's name for the one on GnuTLS, which its git brings along. */
    if (!LIBRARY_LOAD("libcurl.so.4", LIBCURL_FUNCTIONS, &functions) &&
        !LIBRARY_LOAD("libcurl-gnutls.so.4", LIBCURL_FUNCTIONS, &functions))
        return error_set(err, ERR_UNSUPPORTED, "secrets need libcurl (Debian's libcurl4): %s",
                         dlerror());
    if (functions.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(err, ERR_UNSUPPORTED, "libcurl cannot set itself up");
    return 0;
}

int libcurl_load(struct error *err)
{
    pthread_mutex_lock(&mutex);
    ready = ready || load(err) == 0;
    int result = ready ? 0 : -1;
    pthread_mutex_unlock(&mutex);
    return result;
}
