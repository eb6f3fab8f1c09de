/* Waiting for the next request. */
#include "loop.h"

#include <sched.h>

#define STAY_AWAKE_US 150
#define CROWDED_US 400
#define MOST_RESTRAINT_US 400000

int64_t microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* A busy caller's next request is due within microseconds, and waking a core that has gone idle
 * takes longer than that. So stay awake for a moment, yielding to anything else that can run.
 *
 * Where others do want the core, each yield costs a whole time slice, while a sleeper would be
 * woken ahead of them. So each slow yield doubles a pause in this. */
bool comes_soon(Loop *loop, struct pollfd *waiting) {
    int64_t now = microseconds();
    if (now < loop->restrained_until)
        return false;
    for (int64_t end = now + STAY_AWAKE_US; now < end;) {
        if (poll(waiting, 1, 0)) {
            loop->restraint -= loop->restraint / 64;
            return true;
        }
        int64_t before = now;
        sched_yield();
        if ((now = microseconds()) - before > CROWDED_US) {
            loop->restraint = 2 * loop->restraint + CROWDED_US;
            if (loop->restraint > MOST_RESTRAINT_US)
                loop->restraint = MOST_RESTRAINT_US;
            loop->restrained_until = now + loop->restraint;
        }
    }
    return false;
}
