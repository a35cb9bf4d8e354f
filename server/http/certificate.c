#include "server/http/certificate.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/formats/document.h"
#include "server/common/log.h"
#include "tokens/secret.h"

#define PEM_MAX_BYTES (1 << 20)

struct certificate {
    const char *chain_path;
    const char *key_path;
    _Atomic(gnutls_certificate_credentials_t) present;
    struct digest source; /* of the files that it came from */
    char *complaint;      /* the last that was logged */

    /* Every one so far, since a session borrows its own for as long as it lasts. */
    gnutls_certificate_credentials_t *all;
    size_t count;
};

static void credentials_free(gnutls_certificate_credentials_t *credentials)
{
    if (*credentials)
        gnutls_certificate_free_credentials(*credentials);
}

static void leaf_free(gnutls_x509_crt_t *leaf)
{
    gnutls_x509_crt_deinit(*leaf);
}

static gnutls_datum_t datum_of(const struct buf *text)
{
    return (gnutls_datum_t){(unsigned char *)buf_text(text), (unsigned)text->len};
}

/* It is read again and again, which a pipe would block. */
static int read_pem(const char *path, struct buf *out, struct error *err)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_errno(err, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERR_USAGE, "%s is not a regular file", path);
    return document_read_text(path, PEM_MAX_BYTES, out, err);
}

static int check_dates(const char *path, const gnutls_datum_t *chain, struct error *err)
{
    CLEANUP(leaf_free) gnutls_x509_crt_t leaf = NULL;
    if (gnutls_x509_crt_init(&leaf) < 0 ||
        gnutls_x509_crt_import(leaf, chain, GNUTLS_X509_FMT_PEM) < 0)
        return error_set(err, ERR_USAGE, "%s has no certificate in PEM form", path);
    int64_t start_s = gnutls_x509_crt_get_activation_time(leaf);
    int64_t end_s = gnutls_x509_crt_get_expiration_time(leaf);
    bool early = clock_now_s() < start_s;
    if (!early && clock_now_s() <= end_s)
        return 0;
    CLEANUP(buf_done) struct buf when = {0};
    time_format(&when, early ? start_s : end_s);
    return error_set(err, ERR_USAGE, "the certificate in %s %s %s", path,
                     early ? "is not valid before" : "expired at", buf_text(&when));
}

static int adopt(struct certificate *certificate, gnutls_datum_t chain, gnutls_datum_t key,
                 struct error *err)
{
    if (check_dates(certificate->chain_path, &chain, err) < 0)
        return -1;
    CLEANUP(credentials_free) gnutls_certificate_credentials_t credentials = NULL;
    int result = gnutls_certificate_allocate_credentials(&credentials);
    if (result == 0)
        result = gnutls_certificate_set_x509_key_mem2(credentials, &chain, &key,
                                                      GNUTLS_X509_FMT_PEM, NULL, 0);
    if (result == GNUTLS_E_CERTIFICATE_KEY_MISMATCH)
        return error_set(err, ERR_USAGE, "%s is not the key of the first certificate in %s",
                         certificate->key_path, certificate->chain_path);
    if (result < 0)
        return error_set(err, ERR_USAGE,
                         "%s must hold whole certificates and %s a private key with no "
                         "passphrase, in PEM form: %s",
                         certificate->chain_path, certificate->key_path, gnutls_strerror(result));
    certificate->present = credentials;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
    *APPEND(certificate->all, certificate->count) = TAKE(credentials);
    return 0;
}

static int load_if_changed(struct certificate *certificate, struct error *err)
{
    CLEANUP(buf_wipe) struct buf chain = {0};
    CLEANUP(buf_wipe) struct buf key = {0};
    if (read_pem(certificate->chain_path, &chain, err) < 0 ||
        read_pem(certificate->key_path, &key, err) < 0)
        return -1;
    struct digest halves[] = {secret_hash(NULL, buf_span(&chain)),
                              secret_hash(NULL, buf_span(&key))};
    struct digest source = secret_hash(NULL, (struct span){(const char *)halves, sizeof(halves)});
    if (digest_equals(&source, &certificate->source))
        return 0;
    if (adopt(certificate, datum_of(&chain), datum_of(&key), err) < 0)
        return -1;
    certificate->source = source;
    return 0;
}

int certificate_open(const char *chain_path, const char *key_path, struct certificate **out,
                     struct error *err)
{
    CLEANUP(certificate_free) struct certificate *certificate = xcalloc(1, sizeof(*certificate));
    certificate->chain_path = chain_path;
    certificate->key_path = key_path;
    if (load_if_changed(certificate, err) < 0)
        return -1;
    *out = TAKE(certificate);
    return 0;
}

void certificate_refresh(struct certificate *certificate)
{
    struct error err;
    size_t count = certificate->count;
    if (load_if_changed(certificate, &err) == 0) {
        string_free(&certificate->complaint);
        if (certificate->count > count)
            log_line("now serving the new certificate in %s", certificate->chain_path);
    } else if (!certificate->complaint || strcmp(certificate->complaint, err.message) != 0) {
        free(certificate->complaint);
        certificate->complaint = xstrdup(err.message);
        log_line("keeping the old certificate: %s", err.message);
    }
}

void certificate_attach(const struct certificate *certificate, void *session)
{
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, certificate->present);
}

bool certificate_covers(const struct certificate *certificate, const char *host)
{
    gnutls_datum_t first;
    CLEANUP(leaf_free) gnutls_x509_crt_t leaf = NULL;
    return gnutls_certificate_get_crt_raw(certificate->present, 0, 0, &first) == 0 &&
           gnutls_x509_crt_init(&leaf) == 0 &&
           gnutls_x509_crt_import(leaf, &first, GNUTLS_X509_FMT_DER) == 0 &&
           gnutls_x509_crt_check_hostname(leaf, host);
}

void certificate_free(struct certificate **certificate)
{
    struct certificate *freeing = TAKE(*certificate);
    if (!freeing)
        return;
    for (size_t i = 0; i < freeing->count; i++)
        credentials_free(&freeing->all[i]);
    free(freeing->all);
    free(freeing->complaint);
    free(freeing);
}
