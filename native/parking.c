/* Group commit: requests that wait for a barrier are set aside, and asked again after it. */
#include "loop.h"

void park(Loop *loop, const struct request *request) {
    char *body = loop->parked_count < MOST_PARKED ? malloc(request->length + 1) : NULL;
    if (!body) {
        reply(loop, request->header.unique, ENOMEM, NULL, 0);
        return;
    }
    memcpy(body, request->body, request->length);
    if (!loop->parked_count)
        loop->barrier_due = microseconds() + loop->patience;
    loop->parked[loop->parked_count++] = (struct request){request->header, body, request->length};
}

void release_parked(Loop *loop) {
    size_t count = loop->parked_count;
    struct request waiting[MOST_PARKED];
    memcpy(waiting, loop->parked, count * sizeof waiting[0]);
    loop->parked_count = 0;
    int error = pay_barrier(loop);
    for (size_t i = 0; i < count; i++) {
        if (error)
            reply(loop, waiting[i].header.unique, error, NULL, 0);
        else
            ask_engine(loop, &waiting[i]);
        free((char *)waiting[i].body);
    }
    resume_deferring(loop);
}
