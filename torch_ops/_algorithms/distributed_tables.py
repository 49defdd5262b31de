"""Messages for the tables that torch.distributed cannot train through `pool` and `take`."""

from __future__ import annotations

import weakref

from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

_seen: weakref.WeakKeyDictionary[nn.Module, set[int]] = weakref.WeakKeyDictionary()


def require_whole(name: str, table: object) -> None:
    if type(table).__name__ == "DTensor":  # whose module is slow to import
        raise TypeError(
            f"{name} must be a whole tensor on one device, but is a DTensor. Pass "
            "table.full_tensor(), use it inside the forward of a module under fully_shard, or "
            "shard the table with TorchRec"
        )


def check_table(table: Tensor, sparse: bool) -> None:
    require_whole("pool's table", table)
    if sparse and isinstance(table, nn.Parameter) and table.requires_grad:
        _watch_under_ddp(table)


def _watch_under_ddp(table: nn.Parameter) -> None:
    """The backward pass decides, since another use of the table may yet make its gradient dense."""
    ddp = DistributedDataParallel._get_active_ddp_module()
    if ddp is None or id(table) in _seen.setdefault(ddp, set()):
        return
    _seen[ddp].add(id(table))
    name = next((name for name, own in ddp.module.named_parameters() if own is table), None)
    if name is None or name in ddp.parameters_to_ignore:
        return
    owner = ddp.module.get_submodule(name.rpartition(".")[0])
    if isinstance(owner, (nn.Embedding, nn.EmbeddingBag)) and owner.sparse:
        return
    wrapper = weakref.ref(ddp)

    def refuse_sparse_gradient(table: Tensor) -> None:
        is_reduced = getattr(wrapper(), "require_backward_grad_sync", False)
        if is_reduced and table.grad is not None and table.grad.is_sparse:
            raise RuntimeError(
                f"pool with sparse=True gave the parameter '{name}' a sparse gradient, but "
                "DistributedDataParallel takes one only for the weight of an nn.Embedding or "
                "nn.EmbeddingBag with sparse=True. Keep the table in such a layer, or pass "
                "sparse=False"
            )

    table.register_post_accumulate_grad_hook(refuse_sparse_gradient)


# Dynamo calls it with the real parameter while it traces. This is what
# torch.compiler.assume_constant_result sets, without the seconds that it takes to import Dynamo.
_watch_under_ddp._dynamo_marked_constant = True  # type: ignore[attr-defined]
