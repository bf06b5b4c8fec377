// Python's way into pass.h and stack.h.
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <deque>
#include <new>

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

PyObject *misfit() {
    return PyErr_Format(PyExc_ValueError, "The arrays do not suit the networks.");
}

// A CSR matrix, from the tuple (indptr, indices, data, number of columns).
struct HeldSparse : Sparse {
    Buffer parts[3];

    static int read(PyObject *tuple, void *address) {
        auto &self = *static_cast<HeldSparse *>(address);
        auto &[indptr, indices, data] = self.parts;
        int width;
        if (!PyArg_ParseTuple(tuple, "O&O&O&i", Buffer::read, &indptr, Buffer::read,
                              &indices, Buffer::read, &data, &width))
            return 0;
        const Index n = indptr.size(0) - 1;
        const int *borders = indptr.as<int>(), *slots = indices.as<int>();
        if (n < 0 || !indptr.holds("i", n + 1) || borders[0] < 0 ||
            !std::is_sorted(borders, borders + n + 1) || !indices.holds("i", borders[n]) ||
            !data.holds("f", borders[n]))
            return misfit() != nullptr;
        static_cast<Sparse &>(self) = {borders, slots, data.as<float>(), n, width};
        const auto is_stray = [=](unsigned slot) { return slot >= unsigned(width); };
        Index count = borders[n], stray;
        with_widest([&](auto) { stray = std::count_if(slots, slots + count, is_stray); });
        return !stray ||
               PyErr_Format(PyExc_ValueError, "A row has a slot that the networks lack.");
    }
};

// Do the work while other threads run. If it fails, set Python's error.
template <class Work> bool unlocked(Work work) {
    bool done = false;
    Py_BEGIN_ALLOW_THREADS
    try {
        work(), done = true;
    } catch (const std::bad_alloc &) {
    }
    Py_END_ALLOW_THREADS
    return done || PyErr_Format(PyExc_MemoryError, "The compiled pass ran out of memory.");
}

// X is an array, or None before the two factors of a Product.
PyObject *sum_gradients(PyObject *, PyObject *arguments) {
    Buffer theta, X, y, s, gradient;
    HeldSparse slots{}, map{};
    PyObject *shape;
    int g, head;
    double power;
    constexpr auto read = Buffer::read;
    if (!PyArg_ParseTuple(arguments, "O&O!iidO&O&O&O&|O&O&", read, &theta, &PyTuple_Type,
                          &shape, &g, &head, &power, read, &y, read, &s, read, &gradient,
                          read, &X, HeldSparse::read, &slots, HeldSparse::read, &map))
        return nullptr;
    std::vector<Index> sizes;
    Index n_weights = 0;
    for (Py_ssize_t l = 0; l < PyTuple_Size(shape); ++l) {
        sizes.push_back(PyLong_AsLongLong(PyTuple_GetItem(shape, l)));
        if (PyErr_Occurred()) return nullptr;
        if (l) n_weights += sizes[l] * (sizes[l - 1] + 1);
    }
    const Index n = X.obj ? X.size(0) : slots.rows;
    if (sizes.size() < 2 || *std::min_element(sizes.begin(), sizes.end()) < 1 ||
        !theta.holds("fd", n_weights) || !gradient.holds(theta.format, n_weights) ||
        gradient.readonly ||
        !(X.obj ? X.holds("fd", n * sizes[0])
                : sizes.size() > 2 && theta.holds("f", n_weights) &&
                      slots.columns == map.rows && map.columns == sizes[0]) ||
        !y.holds("?d", n * sizes.back()) || (s.obj && !s.holds("d", n)))
        return PyErr_Format(PyExc_ValueError, "The arrays do not suit layers of %R.",
                            shape);

    double loss = 0;
    const auto run = [&](auto *weights, auto x) {
        using T = std::remove_pointer_t<decltype(weights)>;
        Pass<T, decltype(x)> pass(weights, sizes, Activation(g), Head(head), power);
        y.visit<std::uint8_t>([&](auto *targets) {
            loss = pass.run(x, Matrix{targets, sizes.back(), n, n, true}, s.as<double>(),
                            gradient.as<T>());
        });
    };
    const bool done = unlocked([&] {
        if (!X.obj) return run(theta.as<float>(), Product{slots, map});
        theta.visit<float>([&](auto *weights) {
            X.visit<float>([&](auto *features) {
                run(weights, Matrix{features, sizes[0], n, sizes[0], false});
            });
        });
    });
    return done ? PyFloat_FromDouble(loss) : nullptr;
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
    HeldSparse x;
    Buffer weights, first, out;
    constexpr auto read = Buffer::read;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O&", HeldNetworks::read, &networks, read,
                          &weights, read, &first, HeldSparse::read, &x, read, &out))
        return nullptr;
    const Index width = networks.count * networks.sizes[0];
    if (!weights.holds("d", networks.count) || !first.holds("f", x.columns * width) ||
        !out.holds("d", x.rows * networks.predictions()) || out.readonly)
        return misfit();
    const bool done = unlocked([&] {
        predict_slots(networks, weights.as<double>(),
                      {first.as<float>(), x.columns, width, width, true}, x,
                      out.as<double>());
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

PyMethodDef methods[] = {{"sum_block", sum_gradients, METH_VARARGS, nullptr},
                         {"predict_slots", of_slots, METH_VARARGS, nullptr},
                         {"predict_pairs", of_pairs, METH_VARARGS, nullptr},
                         {"limit_vectors", limit_vectors, METH_VARARGS, nullptr},
                         {}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_compiled", nullptr, 0, methods};

} // namespace

PyMODINIT_FUNC PyInit__compiled() { return PyModule_Create(&definition); }
