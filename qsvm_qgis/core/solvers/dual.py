"""The dual problem that classification and regression share, and the QUBO that it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Encoding:
    """A coefficient as the sum of B^(k−P)·bit_k (QSVM Eq. 6, QSVR Eq. 4)."""

    base: float = 2.0
    bits: int = 3
    exponent: int = 0

    @property
    def weights(self) -> np.ndarray:
        return float(self.base) ** (np.arange(self.bits) - self.exponent)

    @property
    def upper(self) -> float:
        """The papers' C: the coefficient with every bit set."""
        return float(self.weights.sum())


def bit_table(bits: int) -> np.ndarray:
    """(2^bits, bits): the bits of each code, least significant first."""
    return (np.arange(2**bits)[:, None] >> np.arange(bits)) & 1


@dataclass(frozen=True)
class DualProblems:
    """A batch of problems: minimise ½aᵀHa + gᵀa, where a_n = Σ_k weights[n, k]·bit[n, k].

    A coefficient's bits, read as an integer, are its *code*. Problems with fewer than n
    coefficients are padded at the end with zero weights.

    hessian: (problems, n, n), symmetric
    linear: (problems, n)
    weights: (problems, n, bits)
    start: (problems, n) codes of a good state for a solver to improve on, if one is known
    """

    hessian: np.ndarray
    linear: np.ndarray
    weights: np.ndarray
    start: np.ndarray | None = None

    @classmethod
    def joined(cls, batches: Sequence["DualProblems"]) -> "DualProblems":
        """The batches' problems must all have the same shape."""
        starts = [batch.start for batch in batches if batch.start is not None]
        return cls(
            np.concatenate([batch.hessian for batch in batches]),
            np.concatenate([batch.linear for batch in batches]),
            np.concatenate([batch.weights for batch in batches]),
            np.concatenate(starts) if starts else None,
        )

    def __len__(self) -> int:
        return len(self.linear)

    def __getitem__(self, rows: slice | np.ndarray) -> "DualProblems":
        start = None if self.start is None else self.start[rows]
        return DualProblems(self.hessian[rows], self.linear[rows], self.weights[rows], start)

    @property
    def bits(self) -> int:
        return int(self.weights.shape[2])

    @property
    def sizes(self) -> np.ndarray:
        """(problems,): the coefficients of each, without the padding."""
        return np.count_nonzero(self.weights[:, :, 0], axis=1)

    def levels(self) -> np.ndarray:
        """(problems, n, 2^bits): the value of each code."""
        return self.weights @ bit_table(self.bits).T

    def values(self, codes: np.ndarray) -> np.ndarray:
        """The coefficients that codes (problems, solutions, n) stand for."""
        return np.take_along_axis(self.levels()[:, None], codes[..., None], axis=3)[..., 0]

    def energies(self, codes: np.ndarray) -> np.ndarray:
        """(problems, solutions): the objective, which is also the QUBO's energy."""
        values = self.values(codes)
        return np.sum(values * (0.5 * values @ self.hessian + self.linear[:, None]), axis=2)

    def qubo(self, index: int) -> np.ndarray:
        """One problem's upper-triangular Q (QSVM Eq. 9, QSVR Eq. 8); bit k of n is row Kn+k."""
        size = self.sizes[index]
        weights = self.weights[index, :size].ravel()
        owner = np.repeat(np.arange(size), self.bits)
        pairs = self.hessian[index][np.ix_(owner, owner)] * np.outer(weights, weights)
        diagonal = 0.5 * np.diag(pairs) + self.linear[index, owner] * weights
        return np.triu(pairs, 1) + np.diag(diagonal)

    def bit_strings(self, index: int, codes: np.ndarray) -> np.ndarray:
        """(solutions, variables): one QUBO's bits, from its codes (solutions, n)."""
        return bit_table(self.bits)[codes[:, : self.sizes[index]]].reshape(len(codes), -1)

    def codes(self, bit_strings: np.ndarray) -> np.ndarray:
        """(solutions, n) codes, padded, from one QUBO's bit strings (solutions, variables)."""
        bits = np.reshape(bit_strings, (len(bit_strings), -1, self.bits)).astype(np.intp)
        codes = bits @ (1 << np.arange(self.bits))
        return np.pad(codes, ((0, 0), (0, self.linear.shape[1] - codes.shape[1])))


@dataclass(frozen=True)
class Solutions:
    """Each problem's best distinct solutions, lowest energy first.

    codes: (problems, count, n)
    energies: (problems, count); infinite where a solver found fewer than `count`
    """

    codes: np.ndarray
    energies: np.ndarray

    @classmethod
    def joined(cls, batches: Sequence["Solutions"]) -> "Solutions":
        codes = np.concatenate([batch.codes for batch in batches])
        return cls(codes, np.concatenate([batch.energies for batch in batches]))

    @classmethod
    def unchanged(cls, problems: DualProblems) -> "Solutions":
        """Answers each problem with its start."""
        starts = np.asarray(problems.start)[:, None]
        return cls(starts, problems.energies(starts))

    @classmethod
    def best_of(cls, problems: DualProblems, candidates: np.ndarray, count: int) -> "Solutions":
        """Ranks candidate codes (problems, any, n) by their true energy, without repeats."""
        energies = problems.energies(candidates)
        order = lowest_distinct(energies, fingerprints(candidates), count)
        rows = np.arange(len(problems))[:, None]
        return cls(candidates[rows, order], np.where(order < 0, np.inf, energies[rows, order]))


def fingerprints(codes: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each state along the last axis."""
    multipliers = np.random.default_rng(0).integers(2**63, size=codes.shape[-1])
    return np.einsum("...n,n->...", codes, multipliers)


def lowest_distinct(energies: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    """(problems, count) columns of the lowest energies with distinct keys; −1 past the last."""
    by_key = np.argsort(keys, axis=1, kind="stable")
    sorted_keys = np.take_along_axis(keys, by_key, axis=1)
    ranked = np.take_along_axis(energies, by_key, axis=1)
    ranked[:, 1:][sorted_keys[:, 1:] == sorted_keys[:, :-1]] = np.inf
    best = np.argsort(ranked, axis=1, kind="stable")[:, :count]
    found = np.isfinite(np.take_along_axis(ranked, best, axis=1))
    columns = np.where(found, np.take_along_axis(by_key, best, axis=1), -1)
    return np.pad(columns, ((0, 0), (0, count - columns.shape[1])), constant_values=-1)
