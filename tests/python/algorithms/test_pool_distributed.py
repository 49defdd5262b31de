"""The tables that torch.distributed cannot train are refused with the reason."""

import operator

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh
from torch.nn.parallel import DistributedDataParallel

from torch_ops import Ragged, pool, take

IDS = Ragged.from_list([[0, 2], [2]])
USES = {
    "pool": lambda table: pool(table, IDS, sparse=True),
    "pool of several": lambda table: pool([table], [IDS], sparse=True)[0],
    "embedding": lambda table: nn.functional.embedding(IDS, table, sparse=True).sum(axis=-1),
    "embedding_bag": lambda table: nn.functional.embedding_bag(IDS, table, mode="sum", sparse=True),
}


@pytest.fixture(scope="module", autouse=True)
def _one_rank():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


class Model(nn.Module):
    def __init__(self, use, table):
        super().__init__()
        self.use, self.table = use, table

    def forward(self):
        return self.use(getattr(self.table, "weight", self.table)).sum()


def gradient(model):
    wrapped = DistributedDataParallel(model)
    wrapped().backward()
    return next(model.parameters()).grad.to_dense()[:, 0].tolist()


@pytest.mark.parametrize("use", USES)
def test_a_sparse_gradient_under_ddp(use):
    assert gradient(Model(USES[use], nn.Embedding(3, 2, sparse=True))) == [1, 0, 2]
    for table, name in ((nn.Parameter(torch.ones(3, 2)), ""), (nn.Embedding(3, 2), ".weight")):
        with pytest.raises(RuntimeError, match=f"'table{name}' a sparse gradient, but Distributed"):
            gradient(Model(USES[use], table))


def test_a_sparse_gradient_under_ddp_compiled():
    torch._dynamo.reset()
    model = Model(USES["pool"], nn.Parameter(torch.ones(3, 2)))
    model.compile(backend="aot_eager", fullgraph=True)
    with pytest.raises(RuntimeError, match="'table' a sparse gradient, but Distributed"):
        gradient(model)


def test_a_table_whose_gradient_ends_up_dense_still_trains():
    model = Model(lambda table: USES["pool"](table) + table[1], nn.Parameter(torch.ones(3, 2)))
    assert gradient(model) == [1, 2, 2]


@pytest.mark.parametrize("use", USES)
def test_a_dtensor_table(use):
    table = distribute_tensor(torch.ones(3, 2), init_device_mesh("cpu", (1,)), [Shard(0)])
    with pytest.raises(TypeError, match="whole tensor on one device, but is a DTensor"):
        USES[use](table)
    assert USES[use](table.full_tensor()).tolist() == [[2, 2], [1, 1]]


@pytest.mark.parametrize("use", [take, operator.getitem])
def test_rows_of_a_dtensor(use):
    table = distribute_tensor(torch.ones(3, 2), init_device_mesh("cpu", (1,)), [Shard(0)])
    with pytest.raises(TypeError, match="whole tensor on one device, but is a DTensor"):
        use(table, IDS)
    assert use(table.full_tensor(), IDS).sum(axis=1).tolist() == [[2, 2], [1, 1]]


def test_a_table_under_fully_shard_trains():
    model = Model(lambda table: pool(table, IDS), nn.Parameter(torch.ones(3, 2)))
    fully_shard(model, mesh=init_device_mesh("cpu", (1,)))().backward()
    assert model.table.grad.full_tensor()[:, 0].tolist() == [1, 0, 2]
