"""The targets `tosa` and `tosa-double` against TOSA's reference model."""

import pytest
from conftest import SUPPORT
from quant_helpers import Graph, quant, write_case

ROUNDINGS = {"tosa": "SINGLE_ROUND", "tosa-double": "DOUBLE_ROUND"}


@pytest.mark.full
@pytest.mark.parametrize("rounding", ROUNDINGS.values())
@pytest.mark.parametrize("target", ROUNDINGS)
def test_a_convolution_matches_in_its_own_rounding_mode_and_not_in_the_other(opsieve, target, rounding):
    g = Graph(x=(1, 4, 40, 40))
    write_case(opsieve.zoo / "conv", g.model(g.conv("x", 4, 16, pads=[0] * 4)), 2)
    backend = f"python:module={SUPPORT / 'tosa_reference.py'},device={rounding}"
    result = quant(opsieve, "zoo", "--target", target, "-b", backend).result()
    assert result["status"] == ("pass" if rounding == ROUNDINGS[target] else "mismatch"), result["message"]
