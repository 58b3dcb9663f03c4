"""Reading Planetoid's Python 2 pickles without letting them run code."""

import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np


class _CsrState:
    """Takes the attributes of a SciPy CSR matrix, so that they are checked before they are used."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    _shape: tuple[int, int]


_reconstruct = np.empty(0).__reduce__()[0]  # NumPy 1 and 2 keep it in different private modules
_ALLOWED = {
    "__builtin__.list": list,
    "builtins.list": list,
    "collections.defaultdict": collections.defaultdict,
    "numpy.core.multiarray._reconstruct": _reconstruct,
    "numpy._core.multiarray._reconstruct": _reconstruct,
    "numpy.dtype": np.dtype,
    "numpy.ndarray": np.ndarray,
    "scipy.sparse.csr.csr_matrix": _CsrState,
    "scipy.sparse._csr.csr_matrix": _CsrState,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        return _ALLOWED[f"{module}.{name}"]


def load(path: Path) -> Any:
    """The array or dictionary in a file. A sparse matrix comes back as a dense array."""
    with path.open("rb") as file:
        value = _Unpickler(file, encoding="latin1").load()
    if not isinstance(value, _CsrState):
        return value
    import scipy.sparse

    matrix = scipy.sparse.csr_matrix((value.data, value.indices, value.indptr), value._shape)
    matrix.check_format(full_check=True)
    return matrix.toarray()
