/* Taking a request apart, never past its end. */
#include "loop.h"

const void *take(struct request *request, size_t size) {
    if (!request->body || size > request->length)
        return request->body = NULL;
    const char *taken = request->body;
    request->body += size;
    request->length -= size;
    return taken;
}

const char *take_name(struct request *request) {
    const char *end = request->body ? memchr(request->body, 0, request->length) : NULL;
    return end ? take(request, (size_t)(end - request->body) + 1) : (request->body = NULL);
}
