/* The request loop's state, and what its parts offer one another. */
#ifndef COWFS_LOOP_H
#define COWFS_LOOP_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <poll.h>
#include <stdatomic.h>

#include "loans.h"
#include "protocol.h"

#define BUFFER_SIZE (LARGEST_TRANSFER + 8192)
#define MOST_FORGETS 4096
#define MOST_PARKED 64

struct request {
    struct fuse_in_header header;
    const char *body; /* What is left of it, as it is taken apart. */
    size_t length;
};

typedef struct {
    PyObject_HEAD
    int device;
    PyObject *handlers;
    Py_buffer stamps;
    struct loans loans;
    char *input, *output;
    struct fuse_forget_one forgets[MOST_FORGETS]; /* Collected until the GIL is held anyway. */
    size_t forget_count;
    struct request parked[MOST_PARKED]; /* Waiting for a barrier, each with a copy of its body. */
    size_t parked_count;
    int64_t patience, barrier_due; /* In microseconds. Without patience nothing is parked. */
    int64_t restraint, restrained_until; /* Likewise: a pause in staying awake, and its end. */
    bool skips_open, skips_opendir;
    uint64_t write_backs;
    _Atomic uint64_t counts[OPCODES];
    atomic_int syncs; /* In flight on threads of their own. */
    atomic_bool running, stopping;
    pthread_t thread;
} Loop;

/* loop.c. Without the GIL; returns once the connection ends or `stopping` is set. */
void serve(Loop *loop, PyThreadState **state);

/* waiting.c */
int64_t microseconds(void);
bool comes_soon(Loop *loop, struct pollfd *waiting);

/* parking.c. With the GIL. */
void park(Loop *loop, const struct request *request);
void release_parked(Loop *loop);

/* request.c. These return NULL if the request is too short. */
const void *take(struct request *request, size_t size);
const char *take_name(struct request *request);

/* engine.c. With the GIL. */
void ask_engine(Loop *loop, const struct request *request);
void deliver_forgets(Loop *loop);
void tell_rejected(Loop *loop, uint64_t node); /* A lent write failed, or fell short. */
int pay_barrier(Loop *loop); /* Returns an errno or 0. Nothing is deferred until the next call. */
void resume_deferring(Loop *loop);

/* encode.c. With the GIL. They fill `loop->output` and return its length, or -1 on an exception. */
int encode_setup(void);
ssize_t encode_entry(Loop *loop, PyObject *entry);
ssize_t encode_attributes(Loop *loop, PyObject *attributes);
ssize_t encode_listing(Loop *loop, PyObject *listing, size_t room, bool plus);
ssize_t encode_space(Loop *loop, PyObject *space);

/* reply.c. Without the GIL. `error` is a positive errno or 0. */
void reply(Loop *loop, uint64_t unique, int error, const void *body, size_t length);
void sync_and_reply(Loop *loop, uint64_t unique, int fd, bool data_only);

#endif
