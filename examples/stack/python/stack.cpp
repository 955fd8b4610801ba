#include <Python.h>

#include <stack/frame.hpp>
#include <vector>

static PyObject* sum_of_squares(PyObject*, PyObject* list) {
  std::vector<int> numbers;
  for (Py_ssize_t i = 0; i < PyList_Size(list); i++) numbers.push_back(PyLong_AsLong(PyList_GetItem(list, i)));
  return PyErr_Occurred() ? nullptr : PyLong_FromLong(stack::sum_of_squares({numbers.data(), numbers.size()}));
}

static PyMethodDef methods[] = {{"sum_of_squares", sum_of_squares, METH_O, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "stack", nullptr, -1, methods};

PyMODINIT_FUNC PyInit_stack() { return PyModule_Create(&module); }
