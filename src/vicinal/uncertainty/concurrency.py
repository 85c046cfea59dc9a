"""The number of fits that may run at once within a memory budget."""

_MEMORY_BUDGET_BYTES = 400_000_000
# A fit holds its rows, and about two temporary arrays of the same size.
_BYTES_PER_VALUE = 3 * 8


def count_affordable_tasks(row_count: int, column_count: int) -> int:
    """Return how many fits on a matrix of this shape fit in the budget; at least 1."""
    return max(1, _MEMORY_BUDGET_BYTES // (_BYTES_PER_VALUE * row_count * column_count))
