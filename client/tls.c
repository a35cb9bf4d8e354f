#include "client/tls.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"
#include "base/system/library.h"

#define LIBRARY "libgnutls.so.30"
#define LIBRARY_SYMBOL(name) gnutls_##name
#define VERSIONS "-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* clang-format off */
#define FUNCTIONS(EACH) \
    EACH(bye) EACH(certificate_allocate_credentials) EACH(certificate_set_x509_system_trust) \
    EACH(certificate_set_x509_trust_mem) EACH(credentials_set) EACH(error_is_fatal) \
    EACH(handshake) EACH(handshake_set_timeout) EACH(init) EACH(record_recv) EACH(record_send) \
    EACH(server_name_set) EACH(session_get_verify_cert_status) EACH(session_set_verify_cert2) \
    EACH(set_default_priority_append) EACH(strerror) EACH(transport_set_int2)
/* clang-format on */

struct tls {
    FUNCTIONS(LIBRARY_MEMBER)
    gnutls_session_t session;
    gnutls_typed_vdata_st demands[2]; /* of the certificate; the session borrows them */
};

static int trust(const struct tls *tls, const char *authorities, struct error *err)
{
    gnutls_certificate_credentials_t trusted = NULL;
    if (tls->certificate_allocate_credentials(&trusted) < 0 ||
        tls->credentials_set(tls->session, GNUTLS_CRD_CERTIFICATE, trusted) < 0)
        return error_set(err, ERR_SYSTEM, "cannot set up TLS");
    if (!authorities)
        return tls->certificate_set_x509_system_trust(trusted) > 0
                   ? 0
                   : error_set(err, ERR_UNREACHABLE,
                               "this system trusts no authority; install ca-certificates");
    gnutls_datum_t pem = {(unsigned char *)authorities, (unsigned)strlen(authorities)};
    int count = tls->certificate_set_x509_trust_mem(trusted, &pem, GNUTLS_X509_FMT_PEM);
    return count > 0 ? 0
                     : error_set(err, ERR_USAGE, "the CA file's certificates cannot be read: %s",
                                 count ? tls->strerror(count) : "there is none");
}

static const char *certificate_fault(unsigned status)
{
    if (status & (GNUTLS_CERT_SIGNER_NOT_FOUND | GNUTLS_CERT_SIGNER_NOT_CA))
        return "is from no trusted authority\n"
               "  name a private one with `writ login URL --ca-file FILE`, or WRIT_CA_FILE";
    if (status & GNUTLS_CERT_EXPIRED)
        return "has expired";
    if (status & GNUTLS_CERT_NOT_ACTIVATED)
        return "is not valid yet; check this machine's clock";
    if (status & GNUTLS_CERT_UNEXPECTED_OWNER)
        return "is for another host";
    if (status & GNUTLS_CERT_PURPOSE_MISMATCH)
        return "is not meant for a server: its extended key usage lacks serverAuth";
    return "is not valid";
}

static bool is_name(const char *host)
{
    return !strchr(host, ':') && inet_pton(AF_INET, host, &(struct in_addr){0}) != 1;
}

static int shake_hands(struct tls *tls, const char *host, struct error *err)
{
    /* Left to itself, the library takes a certificate that was issued to a client. */
    tls->demands[0] = (gnutls_typed_vdata_st){GNUTLS_DT_DNS_HOSTNAME, (unsigned char *)host, 0};
    tls->demands[1] = (gnutls_typed_vdata_st){GNUTLS_DT_KEY_PURPOSE_OID,
                                              (unsigned char *)GNUTLS_KP_TLS_WWW_SERVER, 0};
    tls->session_set_verify_cert2(tls->session, tls->demands, COUNT(tls->demands), 0);
    int result = tls->set_default_priority_append(tls->session, VERSIONS, NULL, 0);
    if (result == 0 && is_name(host))
        result = tls->server_name_set(tls->session, GNUTLS_NAME_DNS, host, strlen(host));
    if (result == 0) {
        do
            result = tls->handshake(tls->session);
        while (result < 0 && !tls->error_is_fatal(result));
    }
    if (result == GNUTLS_E_CERTIFICATE_VERIFICATION_ERROR)
        return error_set(err, ERR_UNREACHABLE, "its certificate %s",
                         certificate_fault(tls->session_get_verify_cert_status(tls->session)));
    return result < 0 ? error_set(err, ERR_UNREACHABLE, "the TLS handshake failed: %s",
                                  tls->strerror(result))
                      : 0;
}

int tls_connect(int fd, const char *host, const char *authorities, int timeout_ms, struct tls **out,
                struct error *err)
{
    struct tls *tls = *out = xcalloc(1, sizeof(*tls));
    if (!LIBRARY_LOAD(LIBRARY, FUNCTIONS, tls))
        return error_set(err, ERR_UNSUPPORTED, "https needs GnuTLS 3.6.3 or later: %s", dlerror());
    if (tls->init(&tls->session, GNUTLS_CLIENT | GNUTLS_NO_SIGNAL | GNUTLS_NO_TICKETS) < 0)
        return error_set(err, ERR_SYSTEM, "cannot set up TLS");
    tls->transport_set_int2(tls->session, fd, fd);
    tls->handshake_set_timeout(tls->session, (unsigned)timeout_ms + 1);
    if (trust(tls, authorities, err) < 0 || shake_hands(tls, host, err) < 0)
        return -1;
    return fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ? error_errno(err, "cannot set up TLS") : 0;
}

static ssize_t with_errno(ssize_t result)
{
    if (result >= 0)
        return result;
    errno = result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED ? EAGAIN : ECONNRESET;
    return -1;
}

ssize_t tls_receive(struct tls *tls, void *bytes, size_t len)
{
    return with_errno(tls->record_recv(tls->session, bytes, len));
}

ssize_t tls_send(struct tls *tls, const void *bytes, size_t len)
{
    return with_errno(tls->record_send(tls->session, bytes, len));
}

void tls_finish(struct tls *tls)
{
    tls->bye(tls->session, GNUTLS_SHUT_WR);
}
