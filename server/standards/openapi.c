/* docs/openapi.json, as the build embedded it. */
#include "server/api/routes.h"

#define EMBED(name, bytes) bytes

static const char document[] =
#include "openapi.inc"
    ;

struct span openapi_text(void)
{
    return (struct span){document, sizeof(document) - 1};
}

static void send_document(struct call *call)
{
    struct http_response response = {200, "application/json", {0}};
    buf_add(&response.body, openapi_text().data, openapi_text().len);
    http_reply(call->exchange, &response);
}

int openapi_serve(struct call *call, struct error *err)
{
    (void)err;
    call->respond = send_document;
    return 0;
}
