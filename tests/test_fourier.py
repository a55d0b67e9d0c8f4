"""The Fourier series' collapsed likelihood, against one multivariate normal, and its unit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nestcep.fourier.curve import Curve, read_curve
from nestcep.fourier.models import fourier_models
from nestcep.numerics import harmonics
from nestcep.readers.series import Series

RNG = np.random.default_rng(0)
TIME, ERRORS = RNG.uniform(0, 100, 40), RNG.uniform(0.02, 0.2, 40)
VALUES = 9 + np.cos(2 * np.pi * TIME / 3.3) + RNG.normal(0, ERRORS)
CURVE = Curve("test", Series(TIME, VALUES, ERRORS), 3.3)


def exact(order, sigma, tau):
    design = harmonics.columns(CURVE.angle(TIME), order)
    signal = tau**2 * design @ np.linalg.solve(2 * design.T @ design / len(TIME), design.T)
    covariance = np.diag((sigma * ERRORS) ** 2) + signal + (10 * VALUES.std()) ** 2
    return stats.multivariate_normal(np.full(len(TIME), np.median(VALUES)), covariance).logpdf(VALUES)


@given(st.integers(2, 9), st.floats(0.5, 5), st.floats(0.01, 3))
def test_the_collapse_its_draws_and_its_ratio_to_the_order_below(order, sigma, tau):
    (model,), point = fourier_models(CURVE, {"order": order}), np.array([[sigma, tau]])
    own, below = exact(order, sigma, tau), exact(order - 1, sigma, tau)
    noise = np.random.default_rng(order).standard_normal((1, 2 * order + 1))
    found = model.log_likelihood(point), model.collapsed.draw(point, noise)[1], model.nests[f"order {order - 1}"](point)
    np.testing.assert_allclose(np.ravel(found), [own, own, below - own], atol=1e-5)


@pytest.mark.parametrize(("name", "unit"), [("Vmag", "mag"), ("RV (km/s)", "km/s"), ("magnetic", "")])
def test_the_unit_comes_from_the_columns_name(tmp_path, name, unit):
    path = tmp_path / "curve.csv"
    np.savetxt(path, np.column_stack([TIME, VALUES]), delimiter=",", header=f"time,{name}", comments="")
    assert read_curve(path, 3.3, column="2").unit == unit
