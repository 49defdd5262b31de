"""Replaces chains of operators in a traced, functional graph by their cheaper equals.

A rewrite holds for any arguments of the operators, not only for those that the containers give.
"""

from torch.fx import Graph

from ..fusion.regions import fuse
from ..nodes import is_ours
from .columns import drop_unread_columns
from .cpu_loops import compute_masks_in_scalar_loops
from .filters import mask_instead_of_filtering
from .gathers import inline_broadcasts, inline_takes
from .hidden import inline_hidden_items, skip_hiding_empty_lists
from .members import compute_once_per_member, count_unread_tuples, select_instead_of_unbinding
from .offsets import equate_offsets
from .pooling import pool_instead_of_gathering, pool_stored_tables
from .positions import trust_positions
from .products import sum_while_multiplying
from .sharing import share_equal_work

# Each finds more after those before it, and inlining hides the operators that they look for.
_REWRITES = (
    share_equal_work,
    skip_hiding_empty_lists,
    equate_offsets,
    mask_instead_of_filtering,
    drop_unread_columns,
    trust_positions,
    pool_stored_tables,
    select_instead_of_unbinding,
    compute_once_per_member,
    share_equal_work,
    fuse,
    count_unread_tuples,
    drop_unread_columns,
    pool_instead_of_gathering,
    sum_while_multiplying,
    inline_hidden_items,
    inline_takes,
    inline_broadcasts,
    share_equal_work,
    compute_masks_in_scalar_loops,
)


def rewrite(graph: Graph) -> None:
    if any(map(is_ours, graph.nodes)):
        for step in _REWRITES:
            step(graph)
            graph.eliminate_dead_code()
