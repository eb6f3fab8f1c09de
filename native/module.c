/* The Python face of the request loop. `cowfs_linux/_native.pyi` documents it. */
#include "loop.h"

#include <signal.h>

/* Ignored by default, so giving it an empty handler only makes it interrupt a read. */
#define WAKE_SIGNAL SIGURG

static void on_wake(int signal) { (void)signal; }

static PyObject *loop_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    Loop *loop = (Loop *)type->tp_alloc(type, 0);
    if (!loop)
        return NULL;
    pthread_mutex_init(&loop->loans.mutex, NULL);
    long long patience = 0;
    if (!PyArg_ParseTuple(arguments, "iw*|L", &loop->device, &loop->stamps, &patience))
        goto failed;
    loop->patience = patience;
    if (loop->stamps.len != SLOTS * (sizeof(struct stamp_slot) + sizeof(struct draft_slot))) {
        PyErr_SetString(PyExc_ValueError, "the stamps have the wrong size");
        goto failed;
    }
    loop->loans.stamps = loop->stamps.buf;
    loop->loans.drafts = (struct draft_slot *)(loop->loans.stamps + SLOTS);
    loop->input = malloc(BUFFER_SIZE);
    loop->output = malloc(BUFFER_SIZE);
    if (loop->input && loop->output)
        return (PyObject *)loop;
    PyErr_NoMemory();
failed:
    Py_DECREF(loop);
    return NULL;
}

static void loop_dealloc(PyObject *self) {
    Loop *loop = (Loop *)self;
    PyBuffer_Release(&loop->stamps);
    drafts_close(&loop->loans);
    free(loop->input);
    free(loop->output);
    pthread_mutex_destroy(&loop->loans.mutex);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *loop_run(PyObject *self, PyObject *handlers) {
    Loop *loop = (Loop *)self;
    if (loop->running || !loop->stamps.obj) {
        PyErr_SetString(PyExc_RuntimeError, "a loop runs only once");
        return NULL;
    }
    loop->handlers = handlers;
    loop->thread = pthread_self();
    loop->running = true;
    PyThreadState *state = PyEval_SaveThread();
    serve(loop, &state);
    PyEval_RestoreThread(state);
    loop->running = false;
    PyBuffer_Release(&loop->stamps);
    Py_RETURN_NONE;
}

static PyObject *loop_stop(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    Loop *loop = (Loop *)self;
    struct sigaction action = {.sa_handler = on_wake};
    sigaction(WAKE_SIGNAL, &action, NULL);
    loop->stopping = true;
    /* `running` changes under the GIL, so the thread exists whenever it is signalled. A signal
     * can land just before the read, hence the repeats. */
    while (loop->running) {
        pthread_kill(loop->thread, WAKE_SIGNAL);
        Py_BEGIN_ALLOW_THREADS
        usleep(500);
        Py_END_ALLOW_THREADS
    }
    Py_RETURN_NONE;
}

static PyObject *loop_lend(PyObject *self, PyObject *arguments) {
    unsigned long long node, until = UINT64_MAX, allowance = UINT64_MAX, inode = 0;
    long long safe_from;
    unsigned int maker = 0;
    int fd, apart = 0;
    if (!PyArg_ParseTuple(arguments, "KiL|KKIKp", &node, &fd, &safe_from, &until, &allowance,
                          &maker, &inode, &apart))
        return NULL;
    struct loan loan = {node, safe_from, until, allowance, fd, maker, apart, inode, {0}};
    loans_lend(&((Loop *)self)->loans, loan);
    Py_RETURN_NONE;
}

static PyObject *loop_recall(PyObject *self, PyObject *number) {
    unsigned long long node = PyLong_AsUnsignedLongLong(number);
    if (PyErr_Occurred())
        return NULL;
    return PyLong_FromUnsignedLongLong(loans_recall(&((Loop *)self)->loans, node));
}

static PyObject *loop_counts(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    PyObject *counts = PyList_New(OPCODES);
    for (int i = 0; counts && i < OPCODES; i++) {
        PyObject *count = PyLong_FromUnsignedLongLong(((Loop *)self)->counts[i]);
        if (count)
            PyList_SET_ITEM(counts, i, count);
        else
            Py_CLEAR(counts);
    }
    return counts;
}

static PyMethodDef loop_methods[] = {
    {"run", loop_run, METH_O, NULL},
    {"stop", loop_stop, METH_NOARGS, NULL},
    {"lend", loop_lend, METH_VARARGS, NULL},
    {"recall", loop_recall, METH_O, NULL},
    {"counts", loop_counts, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyTypeObject loop_type = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0).tp_name = "cowfs_linux._native.Loop",
    .tp_basicsize = sizeof(Loop),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = loop_new,
    .tp_dealloc = loop_dealloc,
    .tp_methods = loop_methods,
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "cowfs_linux._native",
    .m_size = -1,
};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = encode_setup() ? NULL : PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &loop_type))
        Py_CLEAR(module);
    return module;
}
