#include "server/http/head.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum { CONTENT_LENGTH, TRANSFER_ENCODING };

/* Each starts with a capital. */
static const char *const single_headers[] = {
    [CONTENT_LENGTH] = "Content-Length",
    [TRANSFER_ENCODING] = "Transfer-Encoding",
    "Authorization",
    "DPoP",
    "Host",
    "Idempotency-Key",
    "If-Match",
    "X-Forwarded-Method",
    "X-Forwarded-Uri",
};

struct header_scan {
    const char *values[COUNT(single_headers)];
    const char *repeated;
};

static enum MHD_Result scan_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    struct header_scan *scan = context;
    int initial = toupper((unsigned char)name[0]);
    for (size_t i = 0; i < COUNT(single_headers); i++) {
        if (initial != single_headers[i][0] || strcasecmp(name, single_headers[i]) != 0)
            continue;
        if (scan->values[i])
            scan->repeated = single_headers[i];
        scan->values[i] = value ? value : "";
    }
    return MHD_YES;
}

int head_check(struct MHD_Connection *socket, int64_t *length, struct error *err)
{
    struct header_scan scan = {0};
    MHD_get_connection_values(socket, MHD_HEADER_KIND, scan_header, &scan);
    const char *declared = scan.values[CONTENT_LENGTH];
    const char *encoding = scan.values[TRANSFER_ENCODING];
    if (scan.repeated)
        return error_set(err, ERR_USAGE, "the request has two %s headers; send one", scan.repeated);
    if (declared && encoding)
        return error_set(err, ERR_USAGE, "send Content-Length or Transfer-Encoding, not both");
    if (encoding && strcasecmp(encoding, "chunked") != 0)
        return error_set(err, ERR_USAGE, "the only Transfer-Encoding is chunked");
    *length = 0;
    if (declared && !text_to_number(span_trim(span_of(declared)), INT64_MAX, length))
        return error_set(err, ERR_USAGE, "Content-Length must be a number");
    return 0;
}

static int percent_decode(const char *text, struct buf *out, struct error *err)
{
    if (!text_percent_decode(text, out))
        return error_set(err, ERR_USAGE, "in a query, %% needs two hex digits other than 00");
    return 0;
}

struct query_scan {
    int (*visit)(void *context, const char *name, const char *value, struct error *err);
    void *context;
    struct error *err;
    bool failed;
};

static enum MHD_Result scan_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      const char *value)
{
    (void)kind;
    struct query_scan *scan = context;
    CLEANUP(buf_done) struct buf decoded = {0};
    scan->failed = percent_decode(value ? value : "", &decoded, scan->err) < 0 ||
                   scan->visit(scan->context, name, buf_text(&decoded), scan->err) < 0;
    return scan->failed ? MHD_NO : MHD_YES;
}

int head_query(struct MHD_Connection *socket,
               int (*visit)(void *context, const char *name, const char *value, struct error *err),
               void *context, struct error *err)
{
    struct query_scan scan = {visit, context, err, false};
    MHD_get_connection_values(socket, MHD_GET_ARGUMENT_KIND, scan_parameter, &scan);
    return scan.failed ? -1 : 0;
}
