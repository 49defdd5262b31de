"""Getting data in: from Arrow to the GPU, and from Python lists on the CPU."""

from functools import partial
from typing import Any

import torch

from torch_ops import Ragged, from_arrow

from .data import Lists, make_keys
from .measure import Bench, Call

UPLOAD_LIMITS = {"one chunk": 40_000, "16 chunks": 40_000, "views": 80_000}


def _uploads(bench: Bench) -> None:
    forms = [form for form in UPLOAD_LIMITS if bench.wants("from_arrow", form)]
    if not forms:
        return
    import pyarrow as pa

    strings = make_keys(bench, "labels").queries
    array = strings.to_arrow().cast(pa.string())
    step = -(-len(array) // 16)
    pinned = torch.empty(array.nbytes, dtype=torch.uint8, pin_memory=True)
    copy = {"a copy from pinned memory": bench.wall_time(pinned.cuda)}
    for form in forms:
        source: Any = array.cast(pa.string_view()) if form == "views" else array
        if form == "16 chunks":
            source = pa.chunked_array([array[at : at + step] for at in range(0, len(array), step)])
        call = partial(from_arrow, source, device="cuda")
        assert (call() == strings).all()
        micros, limit = bench.wall_time(call), UPLOAD_LIMITS[form]
        bench.record(
            "from_arrow",
            form,
            micros,
            peers=copy,
            target=f"≤ {limit:,}",
            met=micros <= limit,
            megabytes=round(array.nbytes / 1e6),
        )


def _python_lists(bench: Bench) -> None:
    x = Lists("events", int(2**20 * bench.scale), "cpu")
    lists = Ragged(x.values.double(), x.offsets).tolist()
    forms = {
        "floats": lists,
        "integers": [[int(item * 1000) for item in row] for row in lists],
        "strings": [[f"tag {int(item * 100)}" for item in row] for row in lists],
    }
    for form, data in forms.items():
        if not bench.wants("from_list", form):
            continue

        def through_arrow(data: list[Any] = data) -> Call:
            import pyarrow as pa

            return lambda: from_arrow(pa.array(data), copy=False)

        call = partial(Ragged.from_list, data, torch.float64 if form == "floats" else None)
        assert call().tolist() == data
        times, peers = bench.time_in_turn({"through pyarrow": through_arrow}, ours=call)
        bench.against_peers("from_list", form, times["ours"], peers, 1 / 1.5)


def run(bench: Bench) -> None:
    (_uploads if bench.on_gpu else _python_lists)(bench)
