/* Reading requests, and answering without the GIL all that need no decision. */
#include "loop.h"

/* An unlinked file keeps its space until its forget reaches the engine. */
#define FORGET_DELAY_MS 20

static void hand_over_forgets(Loop *loop, PyThreadState **state) {
    PyEval_RestoreThread(*state);
    deliver_forgets(loop);
    *state = PyEval_SaveThread();
}

static void forget(Loop *loop, PyThreadState **state, uint64_t node, uint64_t count) {
    if (loop->forget_count == MOST_FORGETS)
        hand_over_forgets(loop, state);
    loop->forgets[loop->forget_count++] = (struct fuse_forget_one){node, count};
}

static bool collect_forgets(Loop *loop, struct request *request, PyThreadState **state) {
    if (request->header.opcode == FUSE_FORGET) {
        const struct fuse_forget_in *in = take(request, sizeof *in);
        if (in)
            forget(loop, state, request->header.nodeid, in->nlookup);
        return true;
    }
    if (request->header.opcode != FUSE_BATCH_FORGET)
        return false;
    const struct fuse_batch_forget_in *batch = take(request, sizeof *batch);
    const struct fuse_forget_one *one;
    for (uint32_t i = 0; batch && i < batch->count && (one = take(request, sizeof *one)); i++)
        forget(loop, state, one->nodeid, one->nlookup);
    return true;
}

static bool answer_read(Loop *loop, struct request request) {
    const struct fuse_read_in *in = take(&request, sizeof *in);
    if (!in || in->size > BUFFER_SIZE)
        return false;
    ssize_t count = loans_read(&loop->loans, request.header.nodeid, in, loop->output);
    if (count == NOT_LENT)
        return false;
    reply(loop, request.header.unique, count < 0 ? (int)-count : 0, loop->output, (size_t)count);
    return true;
}

/* grep asks for the first hole of every large file, and the kernel never caches the answer. */
static bool answer_seek(Loop *loop, struct request request) {
    const struct fuse_lseek_in *in = take(&request, sizeof *in);
    off_t offset = in ? loans_seek(&loop->loans, request.header.nodeid, in) : NOT_LENT;
    if (offset == NOT_LENT)
        return false;
    struct fuse_lseek_out out = {.offset = (uint64_t)offset};
    reply(loop, request.header.unique, offset < 0 ? (int)-offset : 0, &out, sizeof out);
    return true;
}

static bool answer_write(Loop *loop, struct request request, PyThreadState **state) {
    const struct fuse_write_in *in = take(&request, sizeof *in);
    const void *data = in ? take(&request, in->size) : NULL;
    if (!data)
        return false;
    if (in->write_flags & FUSE_WRITE_CACHE)
        loop->write_backs++;
    ssize_t count = loans_write(&loop->loans, &request.header, in, data);
    /* The kernel would take a short write-back for a whole one, so the engine repeats it. */
    if (count == NOT_LENT || (in->write_flags & FUSE_WRITE_CACHE && count >= 0 && count < in->size))
        return false;
    if (count < (ssize_t)in->size) {
        PyEval_RestoreThread(*state);
        tell_rejected(loop, request.header.nodeid);
        *state = PyEval_SaveThread();
    }
    struct fuse_write_out out = {.size = (uint32_t)count};
    reply(loop, request.header.unique, count < 0 ? (int)-count : 0, &out, sizeof out);
    return true;
}

static bool answer_attributes(Loop *loop, struct request request) {
    bool sets = request.header.opcode == FUSE_SETATTR;
    const struct fuse_setattr_in *in = sets ? take(&request, sizeof *in) : NULL;
    struct fuse_attr_out out = {.attr_valid = LONG_SECONDS};
    if ((sets && !in) || !drafts_attributes(&loop->loans, &request.header, in, &out.attr))
        return false;
    reply(loop, request.header.unique, 0, &out, sizeof out);
    return true;
}

/* The kernel asks before a file's first write, and before a chown. */
static bool answer_capability(Loop *loop, struct request request) {
    take(&request, sizeof(struct fuse_getxattr_in));
    const char *name = take_name(&request);
    if (!name || strcmp(name, "security.capability") ||
        !drafts_is_plain(&loop->loans, request.header.nodeid, 0))
        return false;
    reply(loop, request.header.unique, ENODATA, NULL, 0);
    return true;
}

static void answer_ioctl(Loop *loop, struct request request) {
    const struct fuse_ioctl_in *in = take(&request, sizeof *in);
    struct {
        struct fuse_ioctl_out head;
        uint64_t count;
    } out = {.count = loop->write_backs};
    int error = in && in->cmd == IOCTL_WRITE_BACKS ? 0 : ENOTTY;
    reply(loop, request.header.unique, error, &out, sizeof out);
}

/* After ENOSYS, a kernel that can do without opens sends no more of them, and keeps its caches. */
static void answer_open(Loop *loop, uint64_t unique, bool skips, uint32_t flags) {
    struct fuse_open_out out = {.open_flags = flags};
    reply(loop, unique, skips ? ENOSYS : 0, &out, sizeof out);
}

static bool answer(Loop *loop, const struct request *request, PyThreadState **state) {
    uint64_t unique = request->header.unique;
    switch (request->header.opcode) {
    case FUSE_READ:
        return answer_read(loop, *request);
    case FUSE_WRITE:
        return answer_write(loop, *request, state);
    case FUSE_LSEEK:
        return answer_seek(loop, *request);
    case FUSE_GETATTR:
    case FUSE_SETATTR:
        return answer_attributes(loop, *request);
    case FUSE_GETXATTR:
        return answer_capability(loop, *request);
    case FUSE_RELEASE:
        if (!drafts_is_plain(&loop->loans, request->header.nodeid, 0111))
            return false;
        reply(loop, unique, 0, NULL, 0);
        return true;
    case FUSE_IOCTL:
        answer_ioctl(loop, *request);
        return true;
    case FUSE_OPEN:
        answer_open(loop, unique, loop->skips_open, FOPEN_KEEP_CACHE);
        return true;
    case FUSE_OPENDIR:
        answer_open(loop, unique, loop->skips_opendir, FOPEN_KEEP_CACHE | OPEN_CACHE_DIR);
        return true;
    case FUSE_RELEASEDIR:
    case FUSE_DESTROY:
        reply(loop, unique, 0, NULL, 0);
        return true;
    case FUSE_FLUSH:
    case FUSE_INTERRUPT:
        reply(loop, unique, ENOSYS, NULL, 0);
        return true;
    default:
        return false;
    }
}

static void pay_for_parked(Loop *loop, PyThreadState **state) {
    if (!loop->parked_count)
        return;
    PyEval_RestoreThread(*state);
    release_parked(loop);
    *state = PyEval_SaveThread();
}

static bool comes_before_barrier(Loop *loop, struct pollfd *waiting) {
    int64_t left = loop->barrier_due - microseconds();
    struct timespec timeout = {left / 1000000, left % 1000000 * 1000};
    return left > 0 && loop->parked_count < MOST_PARKED && ppoll(waiting, 1, &timeout, NULL) > 0;
}

/* Python asks each file that it opens whether it is a terminal, which must not end a group. */
static bool counts_write_backs(struct request request) {
    const struct fuse_ioctl_in *in = take(&request, sizeof *in);
    return request.header.opcode == FUSE_IOCTL && in && in->cmd == IOCTL_WRITE_BACKS;
}

void serve(Loop *loop, PyThreadState **state) {
    while (!loop->stopping) {
        struct pollfd waiting = {.fd = loop->device, .events = POLLIN};
        if (loop->parked_count && !comes_before_barrier(loop, &waiting)) {
            pay_for_parked(loop, state);
            continue;
        }
        if (!comes_soon(loop, &waiting) && loop->forget_count && poll(&waiting, 1, FORGET_DELAY_MS) == 0)
            hand_over_forgets(loop, state);

        struct request request;
        ssize_t length = read(loop->device, loop->input, BUFFER_SIZE);
        if (length < 0 && (errno == EINTR || errno == ENOENT || errno == EAGAIN))
            continue;
        if (length <= 0)
            break;
        if ((size_t)length < sizeof request.header)
            continue;
        memcpy(&request.header, loop->input, sizeof request.header);
        request.body = loop->input + sizeof request.header;
        request.length = (size_t)length - sizeof request.header;
        if (request.header.opcode < OPCODES)
            loop->counts[request.header.opcode]++;

        if (counts_write_backs(request))
            pay_for_parked(loop, state);
        if (collect_forgets(loop, &request, state) || answer(loop, &request, state))
            continue;
        PyEval_RestoreThread(*state);
        ask_engine(loop, &request);
        deliver_forgets(loop);
        *state = PyEval_SaveThread();
    }
    pay_for_parked(loop, state);
    while (loop->syncs)
        usleep(1000);
}
