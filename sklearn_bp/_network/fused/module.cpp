// Python's way into pass.h.
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <new>

#include "pass.h"

namespace {

// A C-contiguous array, held until this goes out of scope.
struct Buffer : Py_buffer {
    Buffer() : Py_buffer() {}
    ~Buffer() { PyBuffer_Release(this); }

    static int read(PyObject *array, void *buffer) {
        return array == Py_None || !PyObject_GetBuffer(array, static_cast<Buffer *>(buffer),
                                                       PyBUF_C_CONTIGUOUS | PyBUF_FORMAT);
    }
    bool holds(const char *types, Index count) const {
        return obj && !format[1] && std::strchr(types, format[0]) &&
               len == count * itemsize;
    }
    // Call `function` with the data, as a pointer to doubles or else to `Other`.
    template <class Other, class Function> void visit(Function function) const {
        if (format[0] == 'd') function(static_cast<double *>(buf));
        else function(static_cast<Other *>(buf));
    }
};

PyObject *sum_gradients(PyObject *, PyObject *arguments) {
    Buffer theta, X, y, s, gradient;
    PyObject *shape;
    int g, head;
    if (!PyArg_ParseTuple(arguments, "O&O!iiO&O&O&O&", Buffer::read, &theta, &PyTuple_Type,
                          &shape, &g, &head, Buffer::read, &X, Buffer::read, &y,
                          Buffer::read, &s, Buffer::read, &gradient))
        return nullptr;
    std::vector<Index> sizes;
    Index n_weights = 0;
    for (Py_ssize_t l = 0; l < PyTuple_Size(shape); ++l) {
        sizes.push_back(PyLong_AsLongLong(PyTuple_GetItem(shape, l)));
        if (PyErr_Occurred()) return nullptr;
        if (l) n_weights += sizes[l] * (sizes[l - 1] + 1);
    }
    const Index n = X.ndim == 2 ? X.shape[0] : -1;
    if (sizes.size() < 2 || *std::min_element(sizes.begin(), sizes.end()) < 1 ||
        !theta.holds("fd", n_weights) || !gradient.holds(theta.format, n_weights) ||
        gradient.readonly || !X.holds("fd", n * sizes[0]) ||
        !y.holds("?d", n * sizes.back()) || (s.obj && !s.holds("d", n)))
        return PyErr_Format(PyExc_ValueError, "The arrays do not suit layers of %R.",
                            shape);

    double loss = 0;
    bool has_memory = true;
    Py_BEGIN_ALLOW_THREADS
    try {
        theta.visit<float>([&](auto *weights) {
            using T = std::remove_pointer_t<decltype(weights)>;
            Pass<T> pass(weights, sizes, Activation(g), Head(head));
            X.visit<float>([&](auto *features) {
                y.visit<std::uint8_t>([&](auto *targets) {
                    loss = pass.run(Matrix{features, sizes[0], n, sizes[0], false},
                                    Matrix{targets, sizes.back(), n, n, true},
                                    static_cast<double *>(s.buf),
                                    static_cast<T *>(gradient.buf));
                });
            });
        });
    } catch (const std::bad_alloc &) {
        has_memory = false;
    }
    Py_END_ALLOW_THREADS
    return has_memory ? PyFloat_FromDouble(loss) : PyErr_NoMemory();
}

PyObject *limit_vectors(PyObject *, PyObject *arguments) {
    return PyArg_ParseTuple(arguments, "i", &widest) ? Py_NewRef(Py_None) : nullptr;
}

PyMethodDef methods[] = {{"sum_gradients", sum_gradients, METH_VARARGS, nullptr},
                         {"limit_vectors", limit_vectors, METH_VARARGS, nullptr},
                         {}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_compiled", nullptr, 0, methods};

} // namespace

PyMODINIT_FUNC PyInit__compiled() { return PyModule_Create(&definition); }
