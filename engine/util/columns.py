"""Arrays that grow together, in amortised constant time a row."""

import numpy as np


class Columns(dict[str, np.ndarray]):
    @property
    def capacity(self) -> int:
        return len(next(iter(self.values())))

    def reserve(self, rows: int) -> None:
        """New rows are 0."""
        if rows > self.capacity:
            capacity = max(rows, self.capacity * 3 // 2)
            for name, old in self.items():
                self[name] = np.zeros((capacity, *old.shape[1:]), old.dtype)
                self[name][: len(old)] = old

    def take(self, rows: np.ndarray | slice) -> dict[str, np.ndarray]:
        return {name: column[rows] for name, column in self.items()}

    def put(self, rows: np.ndarray | slice, values: dict[str, np.ndarray]) -> None:
        for name, value in values.items():
            self[name][rows] = value


def distinct(*parts: np.ndarray) -> np.ndarray:
    """In order. `np.unique` hashes, which is several times slower."""
    values = np.sort(np.concatenate(parts))
    return values[np.append(True, values[1:] != values[:-1])] if len(values) else values
