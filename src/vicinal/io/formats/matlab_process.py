"""The script that loads a MATLAB file in a child process, since SciPy can crash on a damaged one.

It reads the file from standard input, and writes a pickle to standard output: the variables, or
the number of cells if that exceeds the limit in its first argument.
"""

import io
import math
import pickle
import sys
import warnings

from scipy.io import matlab


def load_variables(content: bytes, max_cells: int) -> dict[str, object] | int:
    """Return the variables, with structures and objects as dictionaries."""
    # SciPy only warns when it skips an unreadable variable.
    warnings.filterwarnings("error", message="Unreadable variable")
    try:
        shapes = [shape for _, shape, _ in matlab.whosmat(io.BytesIO(content))]
    except TypeError:  # whosmat fails on a table or a string, which have no shape
        shapes = []
    cell_count = sum(math.prod(map(int, shape)) for shape in shapes)
    if cell_count > max_cells:
        return cell_count
    variables = matlab.loadmat(io.BytesIO(content), simplify_cells=True)
    return {name: _convert(value) for name, value in variables.items() if name[:2] != "__"}


def _convert(value: object) -> object:
    """Replace SciPy's classes: an object becomes a dictionary, and an opaque value None."""
    if isinstance(value, matlab.MatlabOpaque | matlab.MatlabFunction):
        return None
    if isinstance(value, matlab.MatlabObject) and value.size == 1:
        value = value.item()
    if isinstance(value, matlab.mat_struct):
        value = {name: field for name, field in vars(value).items() if name != "_fieldnames"}
    if isinstance(value, dict):
        return {name: _convert(field) for name, field in value.items()}
    return value


if __name__ == "__main__":
    pickle.dump(load_variables(sys.stdin.buffer.read(), int(sys.argv[1])), sys.stdout.buffer)
