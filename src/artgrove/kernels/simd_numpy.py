"""The operations of `simd.py` on NumPy arrays, for when Numba compiles nothing."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from artgrove.kernels.scalars import scalar

add, subtract, multiply, divide = np.add, np.subtract, np.multiply, np.divide
minimum, maximum = np.minimum, np.maximum


def _flat(array: np.ndarray) -> np.ndarray:
    return np.asarray(array).ravel()


def _reduction(operation: np.ufunc) -> Callable[[np.ndarray], Any]:
    def reduce(vector: np.ndarray) -> Any:
        while half := len(vector) // 2:
            vector = operation(vector[:half], vector[half:])
        return scalar(vector[0])

    return reduce


total, smallest = _reduction(add), _reduction(minimum)


def load(array: np.ndarray, index: int, lanes: int) -> np.ndarray:
    return _flat(array)[index : index + lanes].copy()


def store(array: np.ndarray, index: int, vector: np.ndarray) -> None:
    _flat(array)[index : index + len(vector)] = vector


@lru_cache(typed=True, maxsize=4096)  # no operation changes a vector
def splat(value: Any, dtype: Any, lanes: int) -> np.ndarray:
    return np.array(value).astype(np.dtype(dtype)).repeat(lanes)


def reinterpret(vector: np.ndarray, dtype: Any) -> np.ndarray:
    return vector.view(np.dtype(dtype))


def convert(vector: np.ndarray, dtype: Any) -> np.ndarray:
    return vector.astype(dtype)


def where_at_most(a: Any, b: Any, then: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where(a <= b, then, otherwise)


def where_equal(a: Any, b: Any, then: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where(a == b, then, otherwise)


def bits_at_most(a: np.ndarray, b: np.ndarray) -> int:
    return int.from_bytes(np.packbits(a <= b, bitorder="little").tobytes(), "little")


def lowest_bit(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def multiply_pairs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    products = a.astype(np.int32) * b
    return products[::2] + products[1::2]


def lane(vector: np.ndarray, index: int) -> Any:
    return scalar(vector[index])


def gather(array: Any, index: int, offsets: np.ndarray, count: int, lanes: int) -> np.ndarray:
    vector = np.zeros(lanes, array.dtype)
    vector[:count] = _flat(array)[index:][_flat(offsets)[:count]]
    return vector
