"""The benchmark leaves no method out, so that no slow path can hide."""

import re

import pytest
from support import public

from benchmarks import methods
from benchmarks.data import Lists
from benchmarks.method_table import METHODS, NO_ROW, Inputs


def test_every_method_that_touches_items_has_a_row():
    names = {re.sub(r"^[A-Z]\w+\.", "", name) for name in public.everything()}
    operators = {name for name in names if name.startswith("__")} - {"__getitem__"}
    timed = {name for method in METHODS for name in method.covers.split()}
    excused = {name for listed in NO_ROW.values() for name in listed.split()}
    assert not timed & excused
    assert names - operators == timed | excused


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_each_row_runs_and_has_a_floor(device, method):
    sample = Inputs(Lists("events", 4096, device))
    methods.check_against_the_cpu(method, sample)
    inputs = [getattr(sample, name) for name in method.inputs.split()]
    assert methods.moved_bytes(method, inputs, method.call(*inputs)) >= 4096
