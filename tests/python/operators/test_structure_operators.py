"""The structure operators on plain tensors."""

import itertools

import pytest
import torch
from support import offsets_of, ops, tensor

OFFSET_TYPES = pytest.mark.parametrize("dtype", [torch.int32, torch.uint32, torch.int64], ids=str)
UNTOUCHED = 77


def lists_of(result):
    return [part.tolist() for part in result]


@OFFSET_TYPES
@pytest.mark.parametrize("lists", [1, 33, 16_384, 16_385, 300_000])
def test_the_longest_list_is_found_anywhere(device, dtype, lists):
    assert ops.max_length(tensor([5], device, dtype)).item() == 0
    for place in (0, lists // 3, lists - 1):
        lengths = torch.randint(9, (lists,))
        lengths[place] = 9
        assert ops.max_length(offsets_of(lengths.tolist(), origin=70).to(device, dtype)) == 9


@OFFSET_TYPES
def test_known_answers(device, dtype):
    offsets = tensor([1, 3, 3, 6], device, dtype)
    valid = tensor([1, 0, 1, 1, 0, 1, 1], device).bool()
    assert ops.flatten_offsets(offsets, torch.arange(7, device=device) * 10).tolist() == [
        10,
        30,
        30,
        60,
    ]
    assert ops.parents(offsets).tolist() == [0, 0, 2, 2, 2]
    assert lists_of(ops.parents.capacity(offsets, 6)) == [[0, 0, 2, 2, 2, -1], 5]
    assert lists_of(ops.parents.capacity(offsets, 3)) == [[0, 0, 2], 5]
    assert lists_of(ops.pad_index(offsets, 2)) == [[1, 2, -1, -1, 3, 4, 5], [0, 2, 4, 7]]
    assert lists_of(ops.pad_index(offsets, 2, clip=True)) == [[1, 2, -1, -1, 3, 4], [0, 2, 4, 6]]
    assert lists_of(ops.pad_index(offsets, 1, valid[:3], clip=True)) == [[1, 3], [0, 1, 1, 2]]
    assert ops.drop_none_offsets(offsets, valid).tolist() == [0, 1, 1, 3]
    assert ops.drop_none_offsets.index(offsets, valid.to(torch.int8) - 1).tolist() == [0, 1, 1, 3]
    assert lists_of(ops.drop_none_index.capacity(offsets, valid, 4)) == [
        [2, 3, 5, -1],
        [0, 1, 1, 3],
        3,
    ]
    assert ops.regular_size(tensor([2, 5, 8], device, dtype)).tolist() == 3


@OFFSET_TYPES
def test_no_lists(device, dtype):
    offsets, nothing = tensor([0], device, dtype), torch.zeros(0, device=device)
    assert ops.flatten_offsets(offsets, offsets).tolist() == [0]
    assert ops.regular_size(offsets).tolist() == 0
    assert ops.parents(offsets).tolist() == ops.sum(nothing, offsets).tolist() == []
    assert (
        lists_of(ops.pad_index(offsets, 3))
        == lists_of(ops.pad_index(offsets, 3, clip=True))
        == [[], [0]]
    )
    assert lists_of(ops.drop_none(nothing, offsets, nothing.bool())) == [[], [0]]
    assert ops.broadcast(nothing, offsets, 2).tolist() == [0, 0]


def test_narrow_offsets_are_widened(device):
    assert ops.flatten_offsets(
        tensor([0, 1], device), tensor([2**31, 2**32 - 1], device, torch.uint32)
    ).tolist() == [2**31, 2**32 - 1]
    *_, needed = ops.pad_index.capacity(tensor([0, 1, 2], device, torch.int32), 2**31, 4)
    assert needed.item() == 2**32


def test_any_nonzero_byte_of_a_mask_is_true(device):
    valid = tensor([0, 2, 128, 255] * 50, device, torch.uint8).view(torch.bool)
    assert ops.drop_none_offsets(tensor([0, 200], device), valid).tolist() == [0, 150]
    assert ops.sum(valid, None).item() == ops.count(valid, None, valid).item() == 150


def test_nonlocal_ranges(device):
    assert lists_of(ops.nonlocal_ranges(tensor([0, -1, 2, -1, -1, -1, -1, -1], device), 2)) == [
        [0, 4],
        [3, 4],
    ]
    assert lists_of(ops.nonlocal_ranges(tensor([], device, torch.int64), 2)) == [[0, 0], [0, 0]]
    for groups, block in ((20_000, 3), (70, 500), (2, 50_000)):
        distincts = torch.where(torch.rand(groups, block, device=device) < 2 / block, 5, -1).int()
        starts, stops = ops.nonlocal_ranges(distincts.flatten(), groups)
        assert torch.equal(starts, torch.arange(groups, device=device) * block)
        assert torch.equal(
            stops - starts, ((distincts != -1) * torch.arange(1, block + 1, device=device)).amax(1)
        )
    for groups in (0, 2):
        with pytest.raises(
            RuntimeError, match=f"groups must divide the length of distincts, 3, but is {groups}"
        ):
            ops.nonlocal_ranges(tensor([0, 1, 2], device), groups)


def into_calls(device, offsets):
    """Each `_into` operator, its inputs, and the operator that allocates."""
    yield ops.flatten_offsets_into, (offsets, torch.arange(9, device=device)), ops.flatten_offsets
    yield ops.pad_index_into, (offsets, 2), ops.pad_index
    yield (
        ops.drop_none_offsets_into,
        (offsets, torch.arange(8, device=device) % 3 > 0),
        ops.drop_none_offsets,
    )
    yield (
        ops.drop_none_offsets_into,
        (offsets, torch.arange(8, device=device) % 3 - 1),
        ops.drop_none_offsets.index,
    )
    yield ops.nonlocal_ranges_into, (offsets.repeat(2), 4 if offsets[2] else 3), ops.nonlocal_ranges


def buffers_for(operator, device):
    count = sum(argument.is_write for argument in operator.default._schema.arguments)
    return [torch.full((12,), UNTOUCHED, device=device) for _ in range(count)]


@pytest.mark.parametrize("capacity", [10, 20_000])
def test_a_capacity_cuts_a_list_of_over_32_bits(device, capacity):
    offsets = tensor([0, 2, 2**32 + 3, 2**32 + 5, 2**33 + 7], device)
    parents, needed = ops.parents.capacity(offsets, capacity)
    assert (parents.tolist(), needed.item()) == ([0, 0] + [1] * (capacity - 2), 2**33 + 7)


def test_into_leaves_spare_capacity_untouched(device):
    for operator, inputs, allocating in into_calls(device, offsets_of([2, 0, 3], device, origin=1)):
        expected = allocating(*inputs)
        expected = lists_of(expected if isinstance(expected, tuple) else [expected])
        for options in ({},) if operator is ops.nonlocal_ranges_into else ({}, {"check": False}):
            buffers = buffers_for(operator, device)
            operator(*buffers, *inputs, **options)
            assert lists_of(buffers) == [part + [UNTOUCHED] * (12 - len(part)) for part in expected]


def test_into_writes_nothing_after_an_error(device):
    too_long = (ops.pad_index_into, (tensor([0, 13], device), 1), None)
    for operator, inputs, _ in (*into_calls(device, tensor([0, 2, 0, 3], device)), too_long):
        buffers = buffers_for(operator, device)
        with pytest.raises(
            RuntimeError,
            match="must not decrease|must divide|must have room for 13 entries, but has 12",
        ):
            operator(*buffers, *inputs)
        assert all((buffer == UNTOUCHED).all() for buffer in buffers)


def test_into_refuses_unsuitable_buffers(device):
    offsets = offsets_of([1, 1], device)
    for buffer, message in (
        (offsets.new_zeros(2), "must have room for 3 entries, but has 2"),
        (offsets.new_zeros(3).int(), "must be int64, but is int32"),
        (offsets.new_zeros(6)[::2], "must be contiguous"),
        (offsets, "must not share memory"),
    ):
        with pytest.raises(RuntimeError, match=f"flatten_offsets_into: out {message}"):
            ops.flatten_offsets_into(buffer, offsets, offsets.clone())


def test_take(device):
    table = torch.arange(1, 7, device=device).view(3, 2)
    assert lists_of(ops.take(table, tensor([[2], [-1]], device, torch.int8))) == [
        [[[5, 6]], [[0, 0]]],
        [[True], [False]],
    ]
    assert lists_of(ops.take(table[:0], tensor([-1], device))) == [[[0, 0]], [False]]
    assert lists_of(ops.take(table.T, tensor([1, 2], device), check=False)) == [
        [[2, 4, 6], [0, 0, 0]],
        [True, False],
    ]
    with pytest.raises(
        IndexError, match=r"torch_ops::take: index\[1\] = 3 is out of range for a length of 3"
    ):
        ops.take(table, tensor([0, 3], device))


@pytest.mark.gpu
def test_scratch_memory():
    def scratch(call):
        torch.cuda.reset_peak_memory_stats()
        result = call()
        assert result is not None
        return torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()

    offsets = torch.arange(0, 2**22 + 1, 4, device="cuda")
    inner, values = torch.arange(2**22 + 1, device="cuda"), torch.randn(2**22, device="cuda")
    assert scratch(lambda: ops.flatten_offsets(offsets, inner, check=False)) == 0
    for operator in (ops.sum, ops.var, ops.argmax):
        for bounds in (offsets, None):
            assert (
                scratch(lambda o=operator, b=bounds: o(values, b)) <= 0.01 * values.nbytes + 65536
            )


@pytest.mark.parametrize(("n", "longest"), [(1, 70_000), (2, 400), (3, 70), (5, 24)])
def test_tuples_of_lists_that_threads_share(device, n, longest):
    lengths = [n, 0, longest, n - 1, n + 2]
    positions, _ = ops.argcombinations(offsets_of(lengths, device), n)
    expected = [list(row) for size in lengths for row in itertools.combinations(range(size), n)]
    assert positions.tolist() == expected

    factors = [[2, i, round(70_000 ** (1 / n)) + i, 1] for i in range(n)]
    offsets = [offsets_of(sizes, device) for sizes in factors]
    ranges = [map(range, sizes) for sizes in zip(*factors, strict=True)]
    expected = [list(row) for sizes in ranges for row in itertools.product(*sizes)]
    assert ops.argcartesian(offsets)[0].tolist() == expected
    assert ops.argcartesian.capacity(offsets, 40_001)[0].tolist() == expected[:40_001]

    for operator, of_index, arguments, sources in (
        (ops.argcombinations, ops.combination_index, (offsets[-1] + 3, n), [offsets[-1] + 3] * n),
        (ops.argcartesian, ops.cartesian_index, (offsets,), offsets),
    ):
        positions, bounds = operator(*arguments)
        starts = torch.stack([source[:-1] for source in sources], 1)[ops.parents(bounds)]
        assert torch.equal(of_index(*arguments)[0], positions + starts)
        counter = ops.count_combinations if operator is ops.argcombinations else ops.count_cartesian
        counted, same_bounds = counter(*arguments)
        assert counted.shape == (len(positions), 0)
        assert torch.equal(same_bounds, bounds)


@pytest.mark.parametrize("length", [1023, 1024, 1025])
def test_all_pairs_of_a_long_list(device, length):
    index, _ = ops.combination_index(tensor([5, 5 + length], device), 2)
    assert torch.equal(index.cpu(), torch.triu_indices(length, length, 1).T + 5)


@pytest.mark.parametrize("dtype", [torch.int8, torch.half, torch.int32, torch.int64, torch.cdouble])
@pytest.mark.parametrize("width", [4, 7, 12])
def test_padding_of_every_word_size(device, dtype, width):
    offsets = offsets_of(list(range(15)) * 40, device, origin=3)
    values = torch.randint(1, 100, (int(offsets[-1]), 2), device=device).to(dtype)[:, 0]
    index, fill = offsets[:-1, None] + torch.arange(width, device=device), values.new_full((), -1)
    inside, index = index < offsets[1:, None], index.clamp_max(len(values) - 1)
    for valid in (None, torch.rand(len(values), device=device) < 0.7):
        expected = values[index].where(inside if valid is None else inside & valid[index], fill)
        assert torch.equal(ops.to_padded(values, offsets, width, fill, valid), expected)
