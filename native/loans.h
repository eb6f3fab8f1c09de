/* Descriptors that the engine has lent: the data path, which runs without the GIL. */
#ifndef COWFS_LOANS_H
#define COWFS_LOANS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "protocol.h"

#define SLOTS 512
#define NOT_LENT (-4096) /* No errno: the request must go to the engine. */

/* In a shared mapping, for recovery to read. `cowfs/store/stamps.py` declares the same. */
struct stamp_slot {
    uint64_t object, size, mtime, ctime;
    uint64_t foreign;    /* The file changed between two of our writes. */
    uint64_t began;      /* When the write in flight began, or 0. */
    uint64_t size_after; /* The size that it gives the file. */
    uint64_t padding;
};

struct loan {
    uint64_t node;
    int64_t safe_from; /* Writes from here on need no before-image; -1 if none may be made. */
    uint64_t until;    /* The time after which a write has to ask again. */
    uint64_t allowance; /* The bytes that may still be written. */
    int fd;
};

struct loans {
    pthread_mutex_t mutex; /* Held across each call, so that a recall waits for it. */
    struct loan table[SLOTS];
    volatile struct stamp_slot *stamps;
};

void loans_lend(struct loans *loans, struct loan loan);
uint64_t loans_recall(struct loans *loans, uint64_t node); /* Returns what is left to write. */

/* These return a count or an offset, a negated errno, or NOT_LENT. */
ssize_t loans_read(struct loans *loans, uint64_t node, const struct fuse_read_in *in, void *into);
off_t loans_seek(struct loans *loans, uint64_t node, const struct fuse_lseek_in *in);
ssize_t loans_write(struct loans *loans, uint64_t node, const struct fuse_write_in *in,
                    const void *data);

bool is_append(const struct fuse_write_in *in);

#endif
