/* A draft is a file that was just made. What its maker does to it next needs no before-image, so
 * it is answered here, and noted in the slot for the engine to log. */
#define _GNU_SOURCE
#include "loans.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PRIVILEGES (S_ISUID | S_ISGID)
#define TIMES (FATTR_ATIME | FATTR_MTIME | FATTR_ATIME_NOW)
#define OF_NO_ACCOUNT (FATTR_FH | FATTR_LOCKOWNER | FATTR_CTIME | SET_DROPS_PRIVILEGES)
#define BILLION 1000000000

/* An exec shows as a new name, and what follows it is another command's work. */
void name_of(struct loans *loans, uint32_t thread, char name[NAME_SIZE]) {
    struct watched_thread *known = &loans->threads[thread % THREADS];
    memset(name, 0, NAME_SIZE);
    if (known->id == thread && pread(known->fd, name, NAME_SIZE, 0) > 0)
        return;
    if (known->id)
        close(known->fd);
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/comm", thread);
    known->fd = open(path, O_RDONLY | O_CLOEXEC);
    known->id = known->fd < 0 ? 0 : thread;
    if (known->id && pread(known->fd, name, NAME_SIZE, 0) < 0)
        memset(name, 0, NAME_SIZE);
}

bool has_step(uint32_t steps, enum step step) {
    for (; steps; steps >>= STEP_BITS)
        if ((steps & ((1u << STEP_BITS) - 1)) == step)
            return true;
    return false;
}

uint32_t with_step(struct loans *loans, const struct loan *loan, enum step step, uint32_t thread) {
    uint32_t steps = loans->drafts[loan->node % SLOTS].steps;
    char name[NAME_SIZE];
    if (thread != loan->maker || has_step(steps, step))
        return 0;
    name_of(loans, thread, name);
    return memcmp(name, loan->maker_name, NAME_SIZE) ? 0 : steps << STEP_BITS | step;
}

static void show(const struct loan *loan, const volatile struct draft_slot *draft,
                 const struct stat *status, struct fuse_attr *out) {
    bool dated = loan->apart && has_step(draft->steps, UTIME);
    uint64_t mtime = dated ? draft->mtime : nanoseconds(status->st_mtim);
    uint64_t atime = loan->apart ? draft->atime : nanoseconds(status->st_atim);
    uint64_t ctime = nanoseconds(status->st_ctim);
    ctime = loan->apart && draft->ctime > ctime ? draft->ctime : ctime;
    *out = (struct fuse_attr){
        .ino = loan->inode, .size = (uint64_t)status->st_size,
        .blocks = (uint64_t)status->st_blocks, .blksize = SHOWN_BLOCK_SIZE, .nlink = 1,
        .mode = draft->mode, .uid = (uint32_t)draft->owner, .gid = (uint32_t)(draft->owner >> 32),
        .atime = atime / BILLION, .atimensec = (uint32_t)(atime % BILLION),
        .mtime = mtime / BILLION, .mtimensec = (uint32_t)(mtime % BILLION),
        .ctime = ctime / BILLION, .ctimensec = (uint32_t)(ctime % BILLION)};
}

/* 0 for all that the engine has to think about. A program must not stay open for writing. */
static enum step step_of(const struct fuse_setattr_in *in) {
    uint32_t valid = in->valid & ~OF_NO_ACCOUNT;
    if (valid == FATTR_MODE)
        return in->mode & (PRIVILEGES | 0111) ? 0 : CHMOD;
    if (valid && !(valid & ~(FATTR_UID | FATTR_GID)))
        return CHOWN;
    bool ordinary = in->mtime < INT32_MAX && (!(valid & FATTR_ATIME) || in->atime < INT32_MAX);
    return valid & FATTR_MTIME && !(valid & ~TIMES) && ordinary ? UTIME : 0;
}

static int apply(int fd, enum step step, const struct fuse_setattr_in *in) {
    if (step == CHMOD)
        return fchmod(fd, in->mode & 07777);
    if (step == CHOWN)
        return fchown(fd, in->valid & FATTR_UID ? in->uid : (uid_t)-1,
                      in->valid & FATTR_GID ? in->gid : (gid_t)-1);
    struct timespec times[] = {{(time_t)in->atime, in->atimensec},
                               {(time_t)in->mtime, in->mtimensec}};
    if (!(in->valid & FATTR_ATIME) || in->valid & FATTR_ATIME_NOW)
        times[0].tv_nsec = in->valid & FATTR_ATIME ? UTIME_NOW : UTIME_OMIT;
    return futimens(fd, times);
}

/* The step is noted before the call, as every mutation's record is. */
static bool set_in_place(struct loans *loans, const struct loan *loan, enum step step,
                         uint32_t steps, const struct fuse_setattr_in *in, struct stat *status) {
    volatile struct stamp_slot *slot = &loans->stamps[loan->node % SLOTS];
    volatile struct draft_slot *draft = &loans->drafts[loan->node % SLOTS];
    slot->size_after = slot->size;
    slot->began = time_now();
    draft->steps = steps;
    bool done = !apply(loan->fd, step, in) && !fstat(loan->fd, status);
    if (done) {
        draft->mode = status->st_mode;
        draft->owner = (uint64_t)status->st_gid << 32 | status->st_uid;
        restamp(slot, status, slot->size);
    } else {
        draft->steps = steps >> STEP_BITS;
    }
    slot->began = 0;
    return done;
}

/* The slot is the change. Each store is whole, and the times count only with their step. */
static void set_apart(volatile struct draft_slot *draft, enum step step, uint32_t steps,
                      const struct fuse_setattr_in *in) {
    if (step == UTIME)
        draft->mtime = in->mtime * BILLION + in->mtimensec;
    draft->steps = steps;
    draft->ctime = time_now();
    if (step == UTIME && in->valid & FATTR_ATIME)
        draft->atime = in->atime * BILLION + in->atimensec;
    if (step == CHMOD)
        draft->mode = S_IFREG | (in->mode & 07777);
    if (step == CHOWN)
        draft->owner = (uint64_t)(in->valid & FATTR_GID ? in->gid : draft->owner >> 32) << 32 |
                       (in->valid & FATTR_UID ? in->uid : (uint32_t)draft->owner);
}

static bool answer(struct loans *loans, const struct loan *loan, uint32_t thread,
                   const struct fuse_setattr_in *in, struct fuse_attr *out) {
    volatile struct draft_slot *draft = &loans->drafts[loan->node % SLOTS];
    struct stat status;
    if (fstat(loan->fd, &status) || !has_stamp(&status, &loans->stamps[loan->node % SLOTS]))
        return false;
    if (in) {
        enum step step = step_of(in);
        uint32_t steps = step && time_now() < loan->until ? with_step(loans, loan, step, thread) : 0;
        if (!steps)
            return false;
        if (loan->apart)
            set_apart(draft, step, steps, in);
        else if (!set_in_place(loans, loan, step, steps, in, &status))
            return false;
    }
    show(loan, draft, &status, out);
    return true;
}

bool drafts_attributes(struct loans *loans, const struct fuse_in_header *header,
                       const struct fuse_setattr_in *in, struct fuse_attr *out) {
    pthread_mutex_lock(&loans->mutex);
    const struct loan *loan = &loans->table[header->nodeid % SLOTS];
    bool answered = header->nodeid && loan->node == header->nodeid && loan->maker &&
                    answer(loans, loan, header->pid, in, out);
    pthread_mutex_unlock(&loans->mutex);
    return answered;
}

bool drafts_is_plain(struct loans *loans, uint64_t node, mode_t without) {
    pthread_mutex_lock(&loans->mutex);
    const struct loan *loan = &loans->table[node % SLOTS];
    bool is_plain = node && loan->node == node && loan->maker &&
                    !(loans->drafts[node % SLOTS].mode & without);
    pthread_mutex_unlock(&loans->mutex);
    return is_plain;
}

void drafts_close(struct loans *loans) {
    for (struct watched_thread *known = loans->threads; known < loans->threads + THREADS; known++)
        if (known->id)
            close(known->fd);
}
