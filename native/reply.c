/* Sending replies, at once or when a sync has finished. */
#include "loop.h"

#include <sys/uio.h>

void reply(Loop *loop, uint64_t unique, int error, const void *body, size_t length) {
    length = error ? 0 : length;
    struct fuse_out_header header = {(uint32_t)(sizeof header + length), -error, unique};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)body, length}};
    /* ENOENT is a request whose caller was killed, and ENODEV the end of the mount. */
    if (writev(loop->device, parts, 2) < 0 && errno != ENOENT && errno != ENODEV)
        perror("cowfs: the kernel refused a reply");
}

struct sync {
    Loop *loop;
    uint64_t unique;
    int fd;
    bool data_only;
};

static void finish(struct sync sync) {
    int error = (sync.data_only ? fdatasync(sync.fd) : fsync(sync.fd)) ? errno : 0;
    close(sync.fd);
    reply(sync.loop, sync.unique, error, NULL, 0);
    sync.loop->syncs--;
}

static void *finish_on_thread(void *argument) {
    struct sync sync = *(struct sync *)argument;
    free(argument);
    finish(sync);
    return NULL;
}

/* A sync can take seconds, so it gets a thread, and other requests go on. Closes `fd`. */
void sync_and_reply(Loop *loop, uint64_t unique, int fd, bool data_only) {
    struct sync sync = {loop, unique, fd, data_only}, *copy = malloc(sizeof sync);
    pthread_t thread;
    loop->syncs++;
    if (copy) {
        *copy = sync;
        if (!pthread_create(&thread, NULL, finish_on_thread, copy)) {
            pthread_detach(thread);
            return;
        }
        free(copy);
    }
    finish(sync);
}
