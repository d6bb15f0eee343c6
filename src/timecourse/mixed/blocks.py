"""Algebra on stacks of matrices, one matrix for each group.

The group is the last axis. For the usual 1 × 1 and 2 × 2 blocks, an operation is then a few long vector
operations rather than thousands of tiny matrix ones.
"""

from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

# Past this many multiplications for each entry read, BLAS on each group beats vector operations across groups.
_SMALL = 25
_SIGNS = np.array([[[1.0], [-1.0]], [[-1.0], [1.0]]])

Matrix: TypeAlias = np.ndarray | sparse.csr_array


def transpose(a: np.ndarray) -> np.ndarray:
    return a.transpose(1, 0, 2)


def by_trial(a: np.ndarray, trials: int) -> np.ndarray:
    """A stack that holds each group once for each trial, with the trial on an axis of its own."""
    return a.reshape(*a.shape[:2], -1, trials)


def multiply(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``a[g] @ b[g]``. A stack of one matrix in ``a`` serves every group."""
    (i, k, groups), j = a.shape, b.shape[1]
    if b.shape[2] == 1:
        return (a[:, :, 0] @ b[:, :, 0])[:, :, None]
    if groups == 1:
        return premultiply(a[:, :, 0], b)
    if k == 1:
        return a * b
    if i * k * j <= _SMALL * max(i, k, j):
        return np.einsum("ikg,kjg->ijg", a, b)
    return (_groups_first(a) @ _groups_first(b)).transpose(1, 2, 0)


def premultiply(matrix: Matrix, b: np.ndarray) -> np.ndarray:
    """``matrix @ b[g]``, for one matrix or a stack."""
    if matrix.ndim == 3:
        return multiply(matrix, b)
    return (matrix @ b.reshape(len(b), -1)).reshape(-1, *b.shape[1:])


def sum_products(a: np.ndarray, b: np.ndarray, starts: np.ndarray, trials: int) -> np.ndarray:
    """The sum of ``a[g].T @ b[g]`` over each run of groups; the runs begin at ``starts``."""
    if len(starts) == trials == 1:
        return (transpose(a).reshape(a.shape[1], -1) @ transpose(b).reshape(b.shape[1], -1).T)[:, :, None]
    sums = np.add.reduceat(by_trial(multiply(transpose(a), b), trials), starts, axis=2)
    return sums.reshape(*sums.shape[:2], -1)


def by_rows(parts: list[np.ndarray]) -> np.ndarray:
    """The matrices side by side, stored row after row. NumPy copies a narrow one much faster a column at a time."""
    rows, first = np.empty((len(parts[0]), sum(part.shape[1] for part in parts))), 0
    for part in parts:
        for piece in part.T[:, :, None] if part.shape[1] < 5 else [part]:
            rows[:, first : first + piece.shape[1]] = piece
            first += piece.shape[1]
    return rows


def grouped_products(z: Matrix, rows: Matrix, codes: np.ndarray, size: int) -> np.ndarray:
    """``z.T @ rows`` within each of ``size`` groups, with the group as the first axis."""
    q = z.shape[1]
    if size == 1:
        spread = z.T
    elif isinstance(z, np.ndarray):
        places, ends = np.arange(size * q).reshape(size, q).take(codes, axis=0), np.arange(0, z.size + 1, q)
        spread = sparse.csc_array((by_rows([z]).ravel(), places.ravel(), ends), shape=(size * q, len(codes)))
    else:
        places = np.repeat(codes * q, np.diff(z.indptr)) + z.indices
        spread = sparse.csc_array((z.data, places, z.indptr), shape=(size * q, len(codes)))
    product = spread @ rows
    return (product if isinstance(product, np.ndarray) else product.toarray()).reshape(size, q, -1)


def invert(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverses and log-determinants of positive definite matrices; ``LinAlgError`` for any other."""
    size = len(a)
    if size <= 2:
        determinant = a[0, 0] if size == 1 else a[0, 0] * a[1, 1] - a[0, 1] * a[1, 0]
        if not np.minimum(determinant, a[0, 0]).min() > 0:
            raise np.linalg.LinAlgError
        return (1 if size == 1 else a[::-1, ::-1] * _SIGNS) / determinant[None, None], np.log(determinant)
    if a.shape[2] == 1:
        root, failed = lapack.dpotrf(a[:, :, 0], lower=True)
        if failed:
            raise np.linalg.LinAlgError
        half = lapack.dpotri(root, lower=True)[0]
        inverse = half + half.T
        inverse.flat[:: size + 1] = half.diagonal()
        return inverse[:, :, None], 2 * np.log(root.diagonal()).sum(keepdims=True)
    if size > 8 or a.shape[2] < 20:
        roots = np.linalg.cholesky(_groups_first(a))
        return np.linalg.inv(_groups_first(a)).transpose(1, 2, 0), 2 * np.log(np.einsum("gii->gi", roots)).sum(axis=1)
    # Gauss-Jordan elimination, all groups at once.
    inverse, pivots = a.copy(), np.empty((size, a.shape[2]))
    for k in range(size):
        pivots[k] = inverse[k, k]
        row = inverse[k] / pivots[k]
        inverse -= inverse[:, k, None] * row
        inverse[k] = inverse[:, k] = row
        inverse[k, k] = -1 / pivots[k]
    if not (pivots > 0).all():
        raise np.linalg.LinAlgError
    return -inverse, np.log(pivots).sum(axis=0)


def _groups_first(a: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(a.transpose(2, 0, 1))
