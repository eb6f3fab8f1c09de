/* The requests that need a decision: decoded, handed to the Python handlers, and answered.
 * `cowfs_linux/handlers.py` has a method for each. */
#include "loop.h"

#include <fcntl.h>

typedef unsigned long long u64;

/* What a handler's result becomes. */
enum shape { NOTHING, ENTRY, OPENED, ATTRIBUTES, BYTES, XATTR, COUNT, OFFSET, LISTING, SPACE, SYNC };

struct call {
    PyObject *result; /* NULL with an exception, or with `error`. */
    enum shape shape;
    uint32_t detail; /* The room for an XATTR or a LISTING; the flags of a SYNC. */
    int error;
};

/* Every handler takes the request's node first. A request that was too short calls none. */
#define CALL(shape, detail, method, format, ...)                                                   \
    (request->body ? (struct call){PyObject_CallMethod(loop->handlers, method, "K" format,         \
                                                       (u64)header->nodeid, ##__VA_ARGS__),        \
                                   shape, detail, 0}                                               \
                   : (struct call){.error = EINVAL})
#define TAKE(type) const struct type *in = take(request, sizeof *in)
#define CALLER(umask) header->pid, header->uid, header->gid, umask

static struct call call_naming(Loop *loop, struct request *request) {
    const struct fuse_in_header *header = &request->header;
    switch (header->opcode) {
    case FUSE_LOOKUP: {
        const char *name = take_name(request);
        return CALL(ENTRY, 0, "lookup", "y", name);
    }
    case FUSE_CREATE: {
        TAKE(fuse_create_in);
        const char *name = take_name(request);
        return CALL(OPENED, 0, "create", "yIiIIII", name, in->mode, !!(in->flags & O_EXCL),
                    CALLER(in->umask));
    }
    case OP_TMPFILE: {
        TAKE(fuse_create_in);
        return CALL(OPENED, 0, "tmpfile", "IIIII", in->mode, CALLER(in->umask));
    }
    case FUSE_MKNOD: {
        TAKE(fuse_mknod_in);
        const char *name = take_name(request);
        return CALL(ENTRY, 0, "make", "yIIyIIII", name, in->mode, in->rdev, "", CALLER(in->umask));
    }
    case FUSE_MKDIR: {
        TAKE(fuse_mkdir_in);
        const char *name = take_name(request);
        return CALL(ENTRY, 0, "make", "yIIyIIII", name, S_IFDIR | (in->mode & 07777), 0, "",
                    CALLER(in->umask));
    }
    case FUSE_SYMLINK: {
        const char *name = take_name(request), *target = take_name(request);
        return CALL(ENTRY, 0, "make", "yIIyIIII", name, S_IFLNK | 0777, 0, target, CALLER(0));
    }
    case FUSE_LINK: {
        TAKE(fuse_link_in);
        const char *name = take_name(request);
        return CALL(ENTRY, 0, "link", "yKI", name, (u64)in->oldnodeid, header->pid);
    }
    case FUSE_UNLINK:
    case FUSE_RMDIR: {
        const char *name = take_name(request);
        const char *method = header->opcode == FUSE_UNLINK ? "unlink" : "rmdir";
        return CALL(NOTHING, 0, method, "yI", name, header->pid);
    }
    case FUSE_RENAME: {
        TAKE(fuse_rename_in);
        const char *name = take_name(request), *new_name = take_name(request);
        return CALL(NOTHING, 0, "rename", "yKyII", name, (u64)in->newdir, new_name, 0, header->pid);
    }
    case FUSE_RENAME2: {
        TAKE(fuse_rename2_in);
        const char *name = take_name(request), *new_name = take_name(request);
        return CALL(NOTHING, 0, "rename", "yKyII", name, (u64)in->newdir, new_name, in->flags,
                    header->pid);
    }
    case FUSE_READDIR:
    case FUSE_READDIRPLUS: {
        TAKE(fuse_read_in);
        return CALL(LISTING, in->size, "readdir", "KIi", (u64)in->offset, in->size,
                    header->opcode == FUSE_READDIRPLUS);
    }
    default:
        return (struct call){.error = ENOSYS};
    }
}

static struct call call_attributes(Loop *loop, struct request *request) {
    const struct fuse_in_header *header = &request->header;
    switch (header->opcode) {
    case FUSE_GETATTR:
        return CALL(ATTRIBUTES, 0, "getattr", "");
    case FUSE_SETATTR: {
        TAKE(fuse_setattr_in);
        return CALL(ATTRIBUTES, 0, "setattr", "IIIIK(LI)(LI)II", in->valid, in->mode, in->uid,
                    in->gid, (u64)in->size, (long long)in->atime, in->atimensec,
                    (long long)in->mtime, in->mtimensec, header->pid, header->uid);
    }
    case FUSE_READLINK:
        return CALL(BYTES, 0, "readlink", "");
    case FUSE_STATFS:
        return CALL(SPACE, 0, "statfs", "");
    case FUSE_GETXATTR: {
        TAKE(fuse_getxattr_in);
        const char *name = take_name(request);
        return CALL(XATTR, in->size, "getxattr", "y", name);
    }
    case FUSE_LISTXATTR: {
        TAKE(fuse_getxattr_in);
        return CALL(XATTR, in->size, "listxattr", "I", header->uid);
    }
    case FUSE_SETXATTR: {
        TAKE(setxattr_in);
        const char *name = take_name(request), *value = name ? take(request, in->size) : NULL;
        return CALL(NOTHING, 0, "setxattr", "yy#II", name, value, (Py_ssize_t)in->size, in->flags,
                    header->pid);
    }
    case FUSE_REMOVEXATTR: {
        const char *name = take_name(request);
        return CALL(NOTHING, 0, "removexattr", "yI", name, header->pid);
    }
    default:
        return call_naming(loop, request);
    }
}

static struct call call_handler(Loop *loop, struct request *request) {
    const struct fuse_in_header *header = &request->header;
    switch (header->opcode) {
    case FUSE_READ: {
        TAKE(fuse_read_in);
        return CALL(BYTES, 0, "read", "KI", (u64)in->offset, in->size);
    }
    case FUSE_WRITE: {
        TAKE(fuse_write_in);
        char *data = in ? (char *)take(request, in->size) : NULL;
        return CALL(COUNT, 0, "write", "KNiiiI", (u64)in->offset,
                    PyMemoryView_FromMemory(data, in->size, PyBUF_READ), is_append(in),
                    !!(in->write_flags & FUSE_WRITE_CACHE),
                    !!(in->write_flags & WRITE_DROPS_PRIVILEGES), header->pid);
    }
    case FUSE_RELEASE:
        return CALL(NOTHING, 0, "release", "");
    case FUSE_FALLOCATE: {
        TAKE(fuse_fallocate_in);
        return CALL(NOTHING, 0, "fallocate", "IKKI", in->mode, (u64)in->offset, (u64)in->length,
                    header->pid);
    }
    case FUSE_COPY_FILE_RANGE: {
        TAKE(fuse_copy_file_range_in);
        return CALL(COUNT, 0, "copy", "KKKKI", (u64)in->off_in, (u64)in->nodeid_out,
                    (u64)in->off_out, (u64)in->len, header->pid);
    }
    case FUSE_LSEEK: {
        TAKE(fuse_lseek_in);
        return CALL(OFFSET, 0, "lseek", "LI", (long long)in->offset, in->whence);
    }
    case FUSE_FSYNC:
    case FUSE_FSYNCDIR: {
        TAKE(fuse_fsync_in);
        return CALL(SYNC, in->fsync_flags, "descriptor_to_sync", "");
    }
    default:
        return call_attributes(loop, request);
    }
}

/* The errno for the pending exception. Anything but an OSError is a bug, and is printed. */
static int take_error(Loop *loop) {
    if (!PyErr_ExceptionMatches(PyExc_OSError)) {
        PyErr_WriteUnraisable(loop->handlers);
        return EIO;
    }
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *number = PyObject_GetAttrString(value, "errno");
    long error = number ? PyLong_AsLong(number) : -1;
    Py_XDECREF(number);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    PyErr_Clear();
    if (error == ENOSYS) /* It would switch the operation off for the whole mount. */
        return EOPNOTSUPP;
    return error > 0 && error < 512 ? (int)error : EIO;
}

/* Points `body` at the reply and returns its length, or -1 on an exception. */
static ssize_t encode(Loop *loop, const struct request *request, struct call *call, char **body) {
    ssize_t length;
    switch (call->shape) {
    case ENTRY:
        return encode_entry(loop, call->result);
    case OPENED: {
        struct fuse_open_out opened = {.open_flags = FOPEN_KEEP_CACHE};
        if ((length = encode_entry(loop, call->result)) < 0)
            return -1;
        memcpy(loop->output + length, &opened, sizeof opened);
        return length + (ssize_t)sizeof opened;
    }
    case ATTRIBUTES:
        return encode_attributes(loop, call->result);
    case LISTING:
        return encode_listing(loop, call->result, call->detail,
                              request->header.opcode == FUSE_READDIRPLUS);
    case SPACE:
        return encode_space(loop, call->result);
    case BYTES:
        return PyBytes_AsStringAndSize(call->result, body, &length) ? -1 : length;
    case XATTR:
        if (PyBytes_AsStringAndSize(call->result, body, &length))
            return -1;
        if (call->detail) {
            call->error = length > (ssize_t)call->detail ? ERANGE : 0;
            return length;
        }
        *(struct fuse_getxattr_out *)loop->output = (struct fuse_getxattr_out){(uint32_t)length, 0};
        *body = loop->output;
        return sizeof(struct fuse_getxattr_out);
    case COUNT:
        length = PyLong_AsSsize_t(call->result);
        *(struct fuse_write_out *)loop->output = (struct fuse_write_out){(uint32_t)length, 0};
        return length < 0 ? -1 : (ssize_t)sizeof(struct fuse_write_out);
    case OFFSET:
        *(uint64_t *)loop->output = PyLong_AsUnsignedLongLong(call->result);
        return PyErr_Occurred() ? -1 : (ssize_t)sizeof(struct fuse_lseek_out);
    default:
        return 0;
    }
}

static void negotiate(Loop *loop, struct request *request) {
    struct init_in in = {0};
    struct init_out out = {.major = FUSE_KERNEL_VERSION, .minor = PROTOCOL_MINOR};
    memcpy(&in, request->body, request->length < sizeof in ? request->length : sizeof in);
    u64 offered = in.flags | (in.flags & INIT_HAS_FLAGS2 ? (u64)in.flags2 << 32 : 0);
    PyObject *result = PyObject_CallMethod(loop->handlers, "negotiate", "IK", in.minor, offered);
    u64 wanted = result ? PyLong_AsUnsignedLongLongMask(result) & offered : 0;
    Py_XDECREF(result);
    loop->skips_open = wanted & FUSE_NO_OPEN_SUPPORT;
    loop->skips_opendir = wanted & FUSE_NO_OPENDIR_SUPPORT;
    out.max_readahead = in.max_readahead;
    out.flags = (uint32_t)wanted;
    out.flags2 = (uint32_t)(wanted >> 32);
    /* While congested the kernel skips write-back, which a checkpoint has to wait for. */
    out.max_background = 4096;
    out.congestion_threshold = 3072;
    out.max_write = LARGEST_TRANSFER;
    out.max_pages = (uint16_t)(LARGEST_TRANSFER / sysconf(_SC_PAGESIZE));
    out.time_gran = 1;
    reply(loop, request->header.unique, PyErr_Occurred() ? take_error(loop) : 0, &out, sizeof out);
}

void ask_engine(Loop *loop, const struct request *whole) {
    struct request rest = *whole, *request = &rest;
    if (request->header.opcode == FUSE_INIT) {
        negotiate(loop, request);
        return;
    }
    struct call call = call_handler(loop, request);
    char *body = loop->output;
    ssize_t length = call.result ? encode(loop, request, &call, &body) : 0;
    int fd = call.result && call.shape == SYNC ? (int)PyLong_AsLong(call.result) : -1;
    if (PyErr_Occurred())
        call.error = take_error(loop);
    if (call.error == EINPROGRESS && loop->patience) {
        park(loop, whole);
        return;
    }
    /* A reply can fault in the caller's pages, which may take a while. */
    Py_BEGIN_ALLOW_THREADS
    if (fd >= 0)
        sync_and_reply(loop, request->header.unique, fd, call.detail & 1);
    else
        reply(loop, request->header.unique, call.error, body, (size_t)length);
    Py_END_ALLOW_THREADS
    Py_XDECREF(call.result);
}

static int told(Loop *loop, PyObject *result) {
    Py_XDECREF(result);
    return result ? 0 : take_error(loop);
}

void tell_rejected(Loop *loop, uint64_t node) {
    told(loop, PyObject_CallMethod(loop->handlers, "rejected", "K", (u64)node));
}

int pay_barrier(Loop *loop) {
    return told(loop, PyObject_CallMethod(loop->handlers, "pay_barrier", NULL));
}

void resume_deferring(Loop *loop) {
    told(loop, PyObject_CallMethod(loop->handlers, "defer_barriers", NULL));
}

void deliver_forgets(Loop *loop) {
    if (!loop->forget_count)
        return;
    Py_ssize_t size = (Py_ssize_t)(loop->forget_count * sizeof loop->forgets[0]);
    loop->forget_count = 0;
    PyObject *result = PyObject_CallMethod(loop->handlers, "forget", "y#", loop->forgets, size);
    if (!result)
        take_error(loop);
    Py_XDECREF(result);
}
