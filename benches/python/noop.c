/* The floor: the least that an object can do in a `with`. */
#include <Python.h>

static PyObject *enter(PyObject *self, PyObject *unused) { return Py_NewRef(self); }

static PyObject *leave(PyObject *self, PyObject *const *values, Py_ssize_t count) {
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"__enter__", enter, METH_NOARGS, NULL},
    {"__exit__", (PyCFunction)(void (*)(void))leave, METH_FASTCALL, NULL},
    {NULL},
};
static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
static PyType_Spec spec = {"noop.Noop", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "noop"};

PyMODINIT_FUNC PyInit_noop(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddObject(module, "Noop", PyType_FromSpec(&spec)) < 0) {
        Py_CLEAR(module);
    }
    return module;
}
