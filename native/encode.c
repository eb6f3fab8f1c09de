/* From the handlers' results to the kernel's structures. */
#include "loop.h"

enum { INO, MODE, NLINK, UID, GID, RDEV, SIZE, BLOCKS, ATIME, MTIME, CTIME, FIELDS };
static const char *const FIELD_NAMES[FIELDS] = {
    "st_ino",  "st_mode",   "st_nlink",    "st_uid",      "st_gid",      "st_rdev",
    "st_size", "st_blocks", "st_atime_ns", "st_mtime_ns", "st_ctime_ns",
};
static PyObject *fields[FIELDS], *billion;

int encode_setup(void) {
    for (int i = 0; i < FIELDS; i++)
        if (!(fields[i] = PyUnicode_InternFromString(FIELD_NAMES[i])))
            return -1;
    return (billion = PyLong_FromLong(1000000000)) ? 0 : -1;
}

/* Like the others here, it leaves an exception for the caller to find once all is filled in. */
static uint64_t number(PyObject *object, PyObject *field) {
    PyObject *value = PyErr_Occurred() ? NULL : PyObject_GetAttr(object, field);
    uint64_t result = value ? PyLong_AsUnsignedLongLongMask(value) : 0;
    Py_XDECREF(value);
    return result;
}

static void moment(PyObject *status, int field, uint64_t *seconds, uint32_t *nanoseconds) {
    PyObject *value = PyErr_Occurred() ? NULL : PyObject_GetAttr(status, fields[field]);
    if (!value)
        return;
    int overflow;
    long long whole = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (!overflow && whole >= 0) {
        *seconds = (uint64_t)(whole / 1000000000);
        *nanoseconds = (uint32_t)(whole % 1000000000);
    } else if (!PyErr_Occurred()) { /* Before 1970 or after 2262. */
        PyObject *parts = PyNumber_Divmod(value, billion);
        unsigned long long whole_seconds = 0;
        if (parts && PyArg_ParseTuple(parts, "KI", &whole_seconds, nanoseconds))
            *seconds = whole_seconds;
        Py_XDECREF(parts);
    }
    Py_DECREF(value);
}

static void fill_attributes(struct fuse_attr *out, PyObject *status) {
    uint64_t seconds[3] = {0};
    out->ino = number(status, fields[INO]);
    out->mode = (uint32_t)number(status, fields[MODE]);
    out->nlink = (uint32_t)number(status, fields[NLINK]);
    out->uid = (uint32_t)number(status, fields[UID]);
    out->gid = (uint32_t)number(status, fields[GID]);
    out->rdev = (uint32_t)number(status, fields[RDEV]);
    out->size = number(status, fields[SIZE]);
    out->blocks = number(status, fields[BLOCKS]);
    out->blksize = SHOWN_BLOCK_SIZE;
    moment(status, ATIME, &seconds[0], &out->atimensec);
    moment(status, MTIME, &seconds[1], &out->mtimensec);
    moment(status, CTIME, &seconds[2], &out->ctimensec);
    out->atime = seconds[0];
    out->mtime = seconds[1];
    out->ctime = seconds[2];
}

static void fill_entry(struct fuse_entry_out *out, uint64_t node, PyObject *status, uint64_t ms) {
    *out = (struct fuse_entry_out){.nodeid = node};
    out->entry_valid = out->attr_valid = ms / 1000;
    out->entry_valid_nsec = out->attr_valid_nsec = (uint32_t)(ms % 1000) * 1000000;
    if (status != Py_None)
        fill_attributes(&out->attr, status);
}

ssize_t encode_entry(Loop *loop, PyObject *entry) {
    unsigned long long node, ms;
    PyObject *status;
    if (PyArg_ParseTuple(entry, "KOK", &node, &status, &ms))
        fill_entry((struct fuse_entry_out *)loop->output, node, status, ms);
    return PyErr_Occurred() ? -1 : (ssize_t)sizeof(struct fuse_entry_out);
}

ssize_t encode_attributes(Loop *loop, PyObject *attributes) {
    struct fuse_attr_out *out = (struct fuse_attr_out *)loop->output;
    unsigned long long ms;
    PyObject *status;
    if (PyArg_ParseTuple(attributes, "OK", &status, &ms)) {
        *out = (struct fuse_attr_out){.attr_valid = ms / 1000};
        out->attr_valid_nsec = (uint32_t)(ms % 1000) * 1000000;
        fill_attributes(&out->attr, status);
    }
    return PyErr_Occurred() ? -1 : (ssize_t)sizeof *out;
}

ssize_t encode_listing(Loop *loop, PyObject *listing, size_t room, bool plus) {
    size_t used = 0, lead = plus ? sizeof(struct fuse_entry_out) : 0;
    for (Py_ssize_t i = 0; i < PyList_Size(listing); i++) {
        unsigned long long cookie, node, ms;
        const char *name;
        Py_ssize_t length;
        PyObject *status;
        struct fuse_entry_out entry;
        if (!PyArg_ParseTuple(PyList_GET_ITEM(listing, i), "y#KKOK", &name, &length, &cookie, &node,
                              &status, &ms))
            return -1;
        size_t size = lead + FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + (size_t)length);
        if (used + size > room || used + size > BUFFER_SIZE) {
            PyErr_SetString(PyExc_ValueError, "a listing is longer than the kernel asked for");
            return -1;
        }
        fill_entry(&entry, node, status, ms);
        if (PyErr_Occurred())
            return -1;
        memset(loop->output + used, 0, size);
        memcpy(loop->output + used, &entry, lead);
        struct fuse_dirent *out = (struct fuse_dirent *)(loop->output + used + lead);
        out->ino = entry.attr.ino ? entry.attr.ino : UINT32_MAX; /* Readers skip a zero. */
        out->off = cookie;
        out->namelen = (uint32_t)length;
        out->type = (entry.attr.mode & S_IFMT) >> 12;
        memcpy(out->name, name, (size_t)length);
        used += size;
    }
    return PyErr_Occurred() ? -1 : (ssize_t)used;
}

ssize_t encode_space(Loop *loop, PyObject *space) {
    unsigned long long blocks, free, available, files, free_files, ignored;
    unsigned int block, fragment, longest_name;
    if (!PyArg_ParseTuple(space, "IIKKKKKKKI", &block, &fragment, &blocks, &free, &available,
                          &files, &free_files, &ignored, &ignored, &longest_name))
        return -1;
    *(struct fuse_kstatfs *)loop->output = (struct fuse_kstatfs){
        .blocks = blocks, .bfree = free, .bavail = available, .files = files, .ffree = free_files,
        .bsize = block, .namelen = longest_name, .frsize = fragment};
    return sizeof(struct fuse_statfs_out);
}
