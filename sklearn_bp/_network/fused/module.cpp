// Python's way into pass.h and stack.h.
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <deque>
#include <new>
#include <stdexcept>

#include "stack.h"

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
    Index size(int axis) const { return axis < ndim ? shape[axis] : 0; }
    template <class T> T *as() const { return static_cast<T *>(buf); }
    // Call `function` with the data, as a pointer to doubles or else to `Other`.
    template <class Other, class Function> void visit(Function function) const {
        if (format[0] == 'd') function(static_cast<double *>(buf));
        else function(static_cast<Other *>(buf));
    }
};

// Do the work while other threads run. If it fails, set Python's error.
template <class Work> bool unlocked(Work work) {
    PyObject *error = nullptr;
    const char *cause = "The compiled pass ran out of memory.";
    Py_BEGIN_ALLOW_THREADS
    try {
        work();
    } catch (const std::bad_alloc &) {
        error = PyExc_MemoryError;
    } catch (const std::out_of_range &) {
        error = PyExc_ValueError, cause = "A row has a slot that the networks lack.";
    }
    Py_END_ALLOW_THREADS
    if (error) PyErr_SetString(error, cause);
    return !error;
}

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
    const bool done = unlocked([&] {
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
    });
    return done ? PyFloat_FromDouble(loss) : nullptr;
}

PyObject *misfit() {
    return PyErr_Format(PyExc_ValueError, "The arrays do not suit the networks.");
}

// Networks, from a tuple that begins (activation, head, biases, deeper).
struct HeldNetworks : Networks {
    std::deque<Buffer> buffers;
    Index count = 0;

    static int read(PyObject *tuple, void *address) {
        auto &self = *static_cast<HeldNetworks *>(address);
        PyObject *biases, *deeper;
        int g, head, k;
        if (!PyArg_ParseTuple(tuple, "iiO!O!i", &g, &head, &PyList_Type, &biases,
                              &PyList_Type, &deeper, &k))
            return 0;
        self.g = Activation(g), self.head = Head(head);
        bool fits =
            PyList_Size(deeper) > 0 && PyList_Size(biases) == PyList_Size(deeper) + 1;
        for (Py_ssize_t l = 0; fits && l < PyList_Size(biases); ++l) {
            Buffer &b = self.buffers.emplace_back(), &W = self.buffers.emplace_back();
            if (!Buffer::read(PyList_GetItem(biases, l), &b) ||
                (l && !Buffer::read(PyList_GetItem(deeper, l - 1), &W)))
                return 0;
            if (!l) self.count = b.size(0);
            const Index units = self.count * self.sizes.emplace_back(b.size(1));
            fits = units && b.holds("f", units) &&
                   (!l || W.holds("f", units * self.sizes[l - 1]));
            self.biases.push_back(b.as<float>());
            if (l) self.deeper.push_back(W.as<float>());
        }
        return fits || misfit();
    }
};

PyObject *of_slots(PyObject *, PyObject *arguments) {
    HeldNetworks networks;
    Buffer weights, first, indptr, slots, values, out;
    constexpr auto read = Buffer::read;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O&O&O&", HeldNetworks::read, &networks, read,
                          &weights, read, &first, read, &indptr, read, &slots, read,
                          &values, read, &out))
        return nullptr;
    const Index n = out.size(0), width = networks.count * networks.sizes[0];
    const int *borders = indptr.as<int>();
    if (!weights.holds("d", networks.count) || !first.holds("f", first.size(0) * width) ||
        !indptr.holds("i", n + 1) || borders[0] < 0 ||
        !std::is_sorted(borders, borders + n + 1) || !slots.holds("i", borders[n]) ||
        !values.holds("f", borders[n]) || !out.holds("d", n * networks.predictions()) ||
        out.readonly)
        return misfit();
    const bool done = unlocked([&] {
        predict_slots(networks, weights.as<double>(),
                      {first.as<float>(), first.size(0), width, width, true}, borders,
                      slots.as<int>(), values.as<float>(), n, out.as<double>());
    });
    return done ? Py_NewRef(Py_None) : nullptr;
}

PyObject *of_pairs(PyObject *, PyObject *arguments) {
    HeldNetworks networks;
    Buffer left, right, out;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", HeldNetworks::read, &networks,
                          Buffer::read, &left, Buffer::read, &right, Buffer::read, &out))
        return nullptr;
    const Index steps = out.size(0), n_left = out.size(1), n_right = out.size(2);
    if (!left.holds("f", steps * n_left * networks.sizes[0]) ||
        !right.holds("f", steps * n_right * networks.sizes[0]) ||
        !out.holds("f", steps * n_left * n_right * networks.predictions()) || out.readonly)
        return misfit();
    const bool done = unlocked([&] {
        predict_pairs(networks, left.as<float>(), right.as<float>(), steps, n_left, n_right,
                      out.as<float>());
    });
    return done ? Py_NewRef(Py_None) : nullptr;
}

PyObject *limit_vectors(PyObject *, PyObject *arguments) {
    return PyArg_ParseTuple(arguments, "i", &widest) ? Py_NewRef(Py_None) : nullptr;
}

PyMethodDef methods[] = {{"sum_gradients", sum_gradients, METH_VARARGS, nullptr},
                         {"predict_slots", of_slots, METH_VARARGS, nullptr},
                         {"predict_pairs", of_pairs, METH_VARARGS, nullptr},
                         {"limit_vectors", limit_vectors, METH_VARARGS, nullptr},
                         {}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_compiled", nullptr, 0, methods};

} // namespace

PyMODINIT_FUNC PyInit__compiled() { return PyModule_Create(&definition); }
