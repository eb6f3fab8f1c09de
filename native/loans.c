#define _GNU_SOURCE
#include "loans.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000u + (uint64_t)time.tv_nsec;
}

uint64_t time_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return nanoseconds(now);
}

bool is_append(const struct fuse_write_in *in) {
    return (in->flags & O_APPEND) && !(in->write_flags & FUSE_WRITE_CACHE);
}

void loans_lend(struct loans *loans, struct loan loan) {
    pthread_mutex_lock(&loans->mutex);
    if (loan.maker)
        name_of(loans, loan.maker, loan.maker_name);
    loans->table[loan.node % SLOTS] = loan;
    pthread_mutex_unlock(&loans->mutex);
}

uint64_t loans_recall(struct loans *loans, uint64_t node) {
    uint64_t left = 0;
    pthread_mutex_lock(&loans->mutex);
    struct loan *loan = &loans->table[node % SLOTS];
    if (loan->node == node) {
        left = loan->allowance;
        loan->node = 0;
    }
    pthread_mutex_unlock(&loans->mutex);
    return left;
}

ssize_t loans_read(struct loans *loans, uint64_t node, const struct fuse_read_in *in, void *into) {
    ssize_t count = NOT_LENT;
    pthread_mutex_lock(&loans->mutex);
    const struct loan *loan = &loans->table[node % SLOTS];
    if (node && loan->node == node) {
        count = pread(loan->fd, into, in->size, (off_t)in->offset);
        if (count < 0)
            count = -errno;
    }
    pthread_mutex_unlock(&loans->mutex);
    return count;
}

off_t loans_seek(struct loans *loans, uint64_t node, const struct fuse_lseek_in *in) {
    off_t offset = NOT_LENT;
    pthread_mutex_lock(&loans->mutex);
    const struct loan *loan = &loans->table[node % SLOTS];
    if (node && loan->node == node) {
        offset = lseek(loan->fd, (off_t)in->offset, (int)in->whence);
        if (offset < 0)
            offset = -errno;
    }
    pthread_mutex_unlock(&loans->mutex);
    return offset;
}

bool has_stamp(const struct stat *status, const volatile struct stamp_slot *slot) {
    return slot->size == (uint64_t)status->st_size && slot->mtime == nanoseconds(status->st_mtim) &&
           slot->ctime == nanoseconds(status->st_ctim);
}

void restamp(volatile struct stamp_slot *slot, const struct stat *status, uint64_t expected) {
    if ((uint64_t)status->st_size != expected)
        slot->foreign = 1;
    slot->size = (uint64_t)status->st_size;
    slot->mtime = nanoseconds(status->st_mtim);
    slot->ctime = nanoseconds(status->st_ctim);
}

static ssize_t write_stamped(struct loan *loan, volatile struct stamp_slot *slot,
                             const struct fuse_write_in *in, const void *data) {
    int fd = loan->fd;
    struct stat status;
    /* An outside edit, an append at a stale size and a setuid file are the engine's business. */
    if (fstat(fd, &status) || !has_stamp(&status, slot))
        return NOT_LENT;
    if (is_append(in) && in->offset != slot->size)
        return NOT_LENT;
    if ((in->write_flags & WRITE_DROPS_PRIVILEGES) && (status.st_mode & (S_ISUID | S_ISGID)))
        return NOT_LENT;

    uint64_t now = time_now();
    if (now >= loan->until || in->size > loan->allowance)
        return NOT_LENT;
    loan->allowance -= in->size;
    uint64_t before = slot->size, end = in->offset + in->size;
    slot->size_after = end > before ? end : before;
    slot->began = now;

    struct iovec part = {(void *)data, in->size};
    ssize_t count = pwritev2(fd, &part, 1, (off_t)in->offset, is_append(in) ? RWF_APPEND : 0);
    if (count < 0)
        count = -errno;

    if (!fstat(fd, &status)) {
        end = count > 0 ? in->offset + (uint64_t)count : 0;
        restamp(slot, &status, end > before ? end : before);
    }
    slot->began = 0;
    return count;
}

/* A draft's first write is a step. One that fails leaves no trace. */
static ssize_t write_draft(struct loans *loans, struct loan *loan, uint32_t thread,
                           const struct fuse_write_in *in, const void *data) {
    volatile struct draft_slot *draft = &loans->drafts[loan->node % SLOTS];
    uint32_t before = draft->steps;
    uint32_t steps = has_step(before, WRITE) ? before : with_step(loans, loan, WRITE, thread);
    if (!steps || (loan->apart && has_step(steps, UTIME))) /* It has to give up that mtime. */
        return NOT_LENT;
    draft->steps = steps;
    ssize_t count = write_stamped(loan, &loans->stamps[loan->node % SLOTS], in, data);
    if (count < 0)
        draft->steps = before;
    return count;
}

ssize_t loans_write(struct loans *loans, const struct fuse_in_header *header,
                    const struct fuse_write_in *in, const void *data) {
    ssize_t count = NOT_LENT;
    uint64_t node = header->nodeid;
    pthread_mutex_lock(&loans->mutex);
    struct loan *loan = &loans->table[node % SLOTS];
    if (node && loan->node == node && loan->safe_from >= 0 &&
        in->offset >= (uint64_t)loan->safe_from)
        count = loan->maker ? write_draft(loans, loan, header->pid, in, data)
                            : write_stamped(loan, &loans->stamps[node % SLOTS], in, data);
    pthread_mutex_unlock(&loans->mutex);
    return count;
}
