/* Descriptors that the engine has lent: the data path, which runs without the GIL. */
#ifndef COWFS_LOANS_H
#define COWFS_LOANS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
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

/* What a draft's maker did, in the order of `STEPS` in `cowfs/store/stamps.py`. */
enum step { WRITE = 1, CHMOD, CHOWN, UTIME };
#define STEP_BITS 4

/* After all the stamps, one for each. */
struct draft_slot {
    uint64_t entry;               /* The log's, of its creation. */
    uint64_t owner;               /* The group above the user, so that one store changes both. */
    uint32_t steps, mode;         /* The latest step is in the lowest bits. */
    uint64_t atime, mtime, ctime; /* Only for a file whose attributes are kept apart. */
    uint64_t padding[2];
};

#define NAME_SIZE 16
#define THREADS 16

struct watched_thread {
    uint32_t id;
    int fd; /* Of its name in /proc. */
};

struct loan {
    uint64_t node;
    int64_t safe_from; /* Writes from here on need no before-image; -1 if none may be made. */
    uint64_t until;    /* The time after which a write has to ask again. */
    uint64_t allowance; /* The bytes that may still be written. */
    int fd;
    uint32_t maker; /* Of a draft: the thread that made it. Else 0. */
    bool apart;     /* Its attributes are in the slot alone, and not the file's. */
    uint64_t inode;
    char maker_name[NAME_SIZE];
};

struct loans {
    pthread_mutex_t mutex; /* Held across each call, so that a recall waits for it. */
    struct loan table[SLOTS];
    volatile struct stamp_slot *stamps;
    volatile struct draft_slot *drafts;
    struct watched_thread threads[THREADS];
};

void loans_lend(struct loans *loans, struct loan loan);
uint64_t loans_recall(struct loans *loans, uint64_t node); /* Returns what is left to write. */

/* These return a count or an offset, a negated errno, or NOT_LENT. */
ssize_t loans_read(struct loans *loans, uint64_t node, const struct fuse_read_in *in, void *into);
off_t loans_seek(struct loans *loans, uint64_t node, const struct fuse_lseek_in *in);
ssize_t loans_write(struct loans *loans, const struct fuse_in_header *header,
                    const struct fuse_write_in *in, const void *data);

bool is_append(const struct fuse_write_in *in);
uint64_t nanoseconds(struct timespec time);
uint64_t time_now(void);
bool has_stamp(const struct stat *status, const volatile struct stamp_slot *slot);
/* Any other size than `expected` is somebody else's doing. */
void restamp(volatile struct stamp_slot *slot, const struct stat *status, uint64_t expected);

/* drafts.c. These return false if the request must go to the engine. Without `in`, only look. */
bool drafts_attributes(struct loans *loans, const struct fuse_in_header *header,
                       const struct fuse_setattr_in *in, struct fuse_attr *out);
bool drafts_is_plain(struct loans *loans, uint64_t node, mode_t without);
void drafts_close(struct loans *loans);

/* With the mutex. `with_step` gives the draft's steps and this one, or 0 if it may not be taken. */
void name_of(struct loans *loans, uint32_t thread, char name[NAME_SIZE]);
bool has_step(uint32_t steps, enum step step);
uint32_t with_step(struct loans *loans, const struct loan *loan, enum step step, uint32_t thread);

#endif
