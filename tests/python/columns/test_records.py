"""Records. Random chains of operations on them are in test_chains.py."""

import io
import operator

import pytest
import torch
from support import compile_counting, ragged, tensor
from support.deployment import export
from torch.utils import _pytree as pytree
from torch.utils.data import DataLoader

from torch_ops import (
    Masked,
    Ragged,
    Record,
    Strings,
    cartesian,
    collate,
    concatenate,
    from_arrow,
    from_awkward,
    take,
    zip_fields,
)

A, B, C = (
    {"pt": 50.0, "tag": "b", "hits": [1, 2], "vertex": {"z": 1}},
    {"pt": 20.0, "tag": None, "hits": None, "vertex": None},
    {"pt": 40.0, "tag": "c", "hits": [], "vertex": {"z": None}},
)
JETS = [[A, B, None], None, [], [C]]


@pytest.fixture
def jets(device):
    return Ragged.from_list([[C, A], *JETS], device=device)[1:]


def test_fields(device, jets):
    assert (jets.tolist(), jets.fields) == (JETS, ["pt", "tag", "hits", "vertex"])
    assert jets["pt"].tolist() == [[50, 20, None], None, [], [40]]
    assert jets["vertex"]["z"].tolist() == jets["vertex", "z"].tolist()
    assert jets[["tag", "pt"]][3:].tolist() == [[{"tag": "c", "pt": 40}]]
    assert jets[:1, "hits"].tolist() == [[[1, 2], None, None]]
    assert jets["pt"].offsets is jets["tag"].offsets is jets.offsets
    assert (jets[0][0]["tag"], jets[0][2], jets.count(-1).tolist()) == ("b", None, [2, None, 0, 1])
    assert ("pt" in jets.content, "mass" in jets.content) == (True, False)
    assert repr(jets[["pt"]][3:].cpu()) == "Ragged([[{'pt': 40}]], dtype={'pt': torch.float32})"


def test_a_field_of_a_missing_record_is_missing(device):
    columns = {
        "a": Masked.from_list([4, None, 6], device=device),
        "lists": Ragged.from_list([[1], [2], [3]], device=device),
    }
    records = Record.from_fields(columns, tensor([True, True, False], device))
    assert (records["a"].tolist(), records["lists"].sum().item()) == ([4, None, None], 3)
    assert records.is_none().tolist() == [False, False, True]
    assert records.with_field("more", columns["lists"])["more"].sum().item() == 3
    assert records[["a"]].to_arrow().to_pylist() == [{"a": 4}, {"a": None}, None]
    assert records.fill_none({"a": 0})[2:].tolist() == [{"a": 0, "lists": None}]


def test_one_index_moves_every_field(device, jets):
    assert jets[jets["pt"] > 30].tolist() == [[A, None], None, [], [C]]
    assert jets[jets["pt"].argsort()].tolist() == [[B, A, None], None, [], [C]]
    assert [x.tolist()[0] for x in jets.combinations(2)] == [[A, A, B], [B, None, None]]
    assert cartesian([jets[3:], jets[:1]])[1].tolist() == [[A, B, None]]
    assert concatenate([jets, jets[["vertex", "hits", "tag", "pt"]]], 1).tolist()[3] == [C, C]
    assert take(jets.flatten(), tensor([3, -1], device)).tolist() == [C, None]
    assert (jets.firsts().tolist(), jets.flatten(None).tolist()) == ([A, None, None, C], [A, B, C])
    assert jets.pad_none(2, clip=True).tolist() == [[A, B], None, [None, None], [C, None]]
    assert jets.drop_none().tolist() == [[A, B], [], [C]]
    events = Record.from_fields({"jets": jets, "run": torch.arange(4, device=device)})
    assert events.drop_none()["jets"].tolist() == [[A, B], None, [], [C]]
    assert events[::-3].tolist() == [{"jets": [C], "run": 3}, {"jets": JETS[0], "run": 0}]
    picked, needed = events.select(tensor([0, 0], device), capacity=8, check=False)
    assert (picked["jets"].tolist(), needed.item()) == ([JETS[0]] * 2, 6)


def test_dense_forms(jets):
    for call in (jets.to_padded, jets.to_regular):
        with pytest.raises(TypeError, match="the field 'tag' holds strings"):
            call()
    numbers = jets[["pt", "vertex"]][::3]
    padded = numbers.to_padded(2, {"pt": -1, "vertex": 9})
    assert padded["pt"].tolist() == [[50, 20], [40, -1]]
    assert padded["vertex"]["z"].tolist() == [[1, 9], [9, 9]]
    assert numbers.pad_none(2, clip=True).to_regular()["pt"].tolist() == [[50, 20], [40, None]]


def test_zip_fields(device, rng):
    pt = ragged(rng, [[1, 2], [3], []], device)
    hits = ragged(rng, [[[7], [8, 9]], None, []], device, depth=2)
    run = Strings.from_list(["a", "b", "c"], device=device)
    assert zip_fields({"pt": pt, "hits": hits, "run": run}, 1).tolist() == [
        [{"pt": 1, "hits": [7], "run": "a"}, {"pt": 2, "hits": [8, 9], "run": "a"}],
        None,
        [],
    ]
    assert zip_fields({"pt": pt, "hits": hits})["pt"].tolist() == [[[1], [2, 2]], None, []]
    assert zip_fields({"pt": pt, "hits": hits}, 0)[1:2].tolist() == [{"pt": [3], "hits": None}]
    assert zip_fields({"pt": pt, "twice": pt * 2}).offsets is pt.offsets


def test_with_field_keeps_every_record(device):
    jets = Ragged.from_list([[{"pt": 1}, {"pt": 3}], [], [{"pt": 5}]], device=device)
    for column, expected in (
        (jets["pt"].max(-1), [[3, 3], [], [5]]),
        (jets["pt"].sum(-1, keepdims=True), [[4, 4], [], [5]]),
        (Ragged.from_list([None, [], [[7]]], device=device), [[None, None], [], [[7]]]),
        (Strings.from_list(["a", "b", None], device=device), [["a", "a"], [], [None]]),
        (2, [[2, 2], [], [2]]),
        ("a", [["a", "a"], [], ["a"]]),
    ):
        result = jets.with_field("new", column)
        assert (result["new"].tolist(), result["pt"].tolist()) == (expected, [[1, 3], [], [5]])
    assert jets.with_field("pt", -jets["pt"]).flatten().tolist()[0] == {"pt": -1}


def test_mistakes_name_the_fields(device):
    pt = Ragged.from_list([[1, 2], [3]], device=device)
    other = Ragged.from_list([[1], [2, 3]], device=device)
    jets = zip_fields({"pt": pt, "eta": pt})
    with pytest.raises(KeyError, match=r"no field 'mass'; the fields are \['pt', 'eta'\]"):
        jets["mass"]
    for call in (
        lambda: zip_fields({"pt": pt, "eta": other}),
        lambda: zip_fields({"pt": pt, "eta": pt.content}),
        lambda: Record.from_fields({"pt": pt, "eta": pt[:1]}),
        lambda: jets[["eta"]].with_field("pt", other),
        lambda: jets[["eta"]].flatten().with_field("pt", pt),
    ):
        with pytest.raises(ValueError, match="'pt' and.*'eta'"):
            call()
    for x in (jets, jets.flatten()):
        for call in (operator.neg, torch.exp, lambda x: 2 * x, lambda x: x == x, lambda x: x > 1):
            with pytest.raises(TypeError, match=r"fields \['pt', 'eta'\]"):
                call(x)
    for call in (jets.sum, jets.sort, lambda: concatenate([jets, jets[["pt"]]])):
        with pytest.raises(TypeError, match=r"fields \['pt', 'eta'\]"):
            call()
    with pytest.raises(TypeError, match="only records have fields, but 'pt' was asked of numbers"):
        pt["pt"]


def test_saving_and_loading(device, jets):
    file = io.BytesIO()
    torch.save(jets, file)
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    for copy in (loaded, pytree.tree_map(torch.clone, jets), jets.cpu(), jets.detach()):
        assert copy.tolist() == JETS


def test_data_loader(device):
    events = [{"jets": row} for row in JETS]
    for samples in (events, Record.from_list(events)):
        loader = DataLoader(
            samples, 4, num_workers=1, collate_fn=collate, pin_memory=device != "cpu"
        )
        (batch,) = loader
        assert batch["jets"].tolist() == JETS
        assert {leaf.is_pinned() for leaf in pytree.tree_leaves(batch)} == {device != "cpu"}


class Selection(torch.nn.Module):
    def forward(self, jets):
        return jets[jets["pt"] * jets["weight"] > 2]


def test_an_exported_program_knows_that_fields_share_their_offsets(device, tmp_path):
    def make(rows):
        return Ragged.from_list([[{"pt": pt, "weight": 2} for pt in row] for row in rows]).to(
            device
        )

    program = export(Selection(), make([[1.0, 2.0], [3.0], [4.0, 5.0]]))
    assert "match_items" not in str(program.graph)
    torch.export.save(program, tmp_path / "selection.pt2")
    loaded = torch.export.load(tmp_path / "selection.pt2").module()
    assert loaded(make([[0.5, 7.0]])).tolist() == [[{"pt": 7, "weight": 2}]]


@pytest.mark.parametrize("compiled", [False, True])
def test_gradients_reach_each_field(device, compiled):
    def loss(pt, mass, offsets):
        jets = Ragged.from_offsets(Record.from_fields({"pt": pt, "mass": mass}), offsets)
        a, b = jets[jets["pt"] > 1].combinations(2)
        return (a["pt"] * b["mass"]).sum()

    pt, mass = (tensor(x, device).requires_grad_() for x in ([2.0, 0, 3, 9], [4.0, 5, 6, 7]))
    function = compile_counting(loss)[0] if compiled else loss
    grads = torch.autograd.grad(function(pt, mass, tensor([0, 3, 4], device)), (pt, mass))
    assert [grad.tolist() for grad in grads] == [[6, 0, 0, 0], [0, 0, 2, 0]]


def test_arrow_goes_in_and_out_exactly(device):
    pa = pytest.importorskip("pyarrow")
    for array in (
        pa.array(JETS),
        pa.array([{"a": 4}, {"a": None}, None]),
        pa.array([{}, None, {}], pa.struct([])),
        pa.array([[("a", [1]), ("b", None)], None, []], pa.map_(pa.string(), pa.list_(pa.int8()))),
        pa.array([[{"key": 1, "value": 2}], []]),
        pa.StructArray.from_arrays(
            [[[1], [2, 3], [4]]], ["a"], mask=pa.array([False, True, False])
        ),
    ):
        for source in (array, array[1:], pa.chunked_array([array, array[:0], array[1:]])):
            exported = from_arrow(source, records=True, device=device).to_arrow()
            exported.validate(full=True)
            assert exported.to_pylist() == source.to_pylist()


def test_parquet_files_come_back_with_the_same_values(device, real_data):
    import pyarrow.parquet as pq

    paths = sorted(real_data.glob("*.parquet"))
    assert paths
    for path in paths:
        table = pq.read_table(path)
        for schema in (None, table.schema):
            records = from_arrow(table, records=True, device=device, schema=schema)
            assert records.to_arrow().to_pylist() == table.to_pylist(), path


def test_awkward_goes_in_and_out_exactly(device):
    ak = pytest.importorskip("awkward")
    for lists in (JETS, [{"a": 4}, {"a": None}, None], [[(1, "a")], []], [{}, {}]):
        for rows in (slice(None), slice(None, None, -1)):
            exported = from_awkward(ak.Array(lists)[rows], records=True, device=device).to_awkward()
            assert ak.is_valid(exported)
            assert exported.tolist() == lists[rows]
