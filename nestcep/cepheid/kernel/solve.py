"""From points to ln |A| and the least χ²."""

import numpy as np

from nestcep.cepheid.kernel import harmonic, tabulated
from nestcep.cepheid.kernel.inputs import CurveRows, SizeRows
from nestcep.cepheid.kernel.lanes import LANES, back_substitute, factorise, whiten
from nestcep.numerics.compiled import compiled


@compiled
def collapse(
    constants: np.ndarray,
    stretches: tuple[CurveRows, CurveRows] | None,
    looked_up: tuple[CurveRows, CurveRows, np.ndarray] | None,
    sizes: SizeRows,
    points: np.ndarray,
    factors: np.ndarray,
    last_row: np.ndarray,
    orbit: np.ndarray,
    noise: np.ndarray,
    inverse: bool,
) -> np.ndarray:
    """ln |A| and the least χ², (blocks, 2, LANES); χ² is inf where φ ≤ 0. `noise` becomes draws of the parameters,
    or the other way round if `inverse`.

    The matrix is Σ factors · constants (C, D + 1, D + 1), plus `last_row`, plus what the rows add. The velocity
    and V rows come as `stretches` for harmonics, and otherwise `looked_up`, with their table. From `points`
    on, arrays are (blocks, k, LANES), and k = 0 leaves one out.
    """
    size = constants.shape[1]
    result = np.zeros((len(points), 2, LANES))
    matrix, valid = np.zeros((size, size, LANES)), np.empty(LANES, np.bool_)
    for block in range(len(points)):
        for lane in range(LANES):
            valid[lane] = True
        for i in range(size):
            for j in range(i + 1):
                for lane in range(LANES):
                    matrix[i, j, lane] = 0.0
                for c in range(len(constants)):
                    constant = constants[c, i, j]
                    if constant != 0:
                        for lane in range(LANES):
                            matrix[i, j, lane] += constant * factors[block, c, lane]
        for j in range(last_row.shape[1]):
            for lane in range(LANES):
                matrix[size - 1, j, lane] += last_row[block, j, lane]
        point, own, moved = points[block], factors[block], orbit[block]
        # Two tests for None, since numba then compiles only the basis in use.
        if stretches is not None:
            harmonic.add_curve(matrix, stretches[0], point, own, moved)
            harmonic.add_curve(matrix, stretches[1], point, own, moved[:0])
            harmonic.add_sizes(matrix, sizes, point, own, valid)
        if looked_up is not None:
            velocity, light, table = looked_up
            tabulated.add_curve(matrix, velocity, point, own, moved, table)
            tabulated.add_curve(matrix, light, point, own, moved[:0], table)
            tabulated.add_sizes(matrix, sizes, point, own, valid, table)
        factorise(matrix, result[block, 0], valid)
        for lane in range(LANES):
            least = matrix[size - 1, size - 1, lane]
            result[block, 1, lane] = least if valid[lane] and least >= 0 else np.inf
        if inverse:
            whiten(matrix, noise[block])
        elif noise.shape[1]:
            back_substitute(matrix, noise[block])
    return result
