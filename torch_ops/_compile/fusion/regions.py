"""Finds the regions of a graph, and puts a generated kernel in place of each.

A *root* is a tensor that depends on some lists, and that something outside a kernel needs. Its
*level* counts the kernels that must run one after another to make it. The roots of one level on
the same lists cannot depend on each other, and form a region.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx import Graph, Node

from ..._library import ops
from ..nodes import Before, arguments, aten, calls, is_pointwise, value
from .itemwise import MOST_COLUMNS, Itemwise, call_of, dense_size, is_pick, is_view, lists_of
from .kernel import MOST_WORDS, kernel_of
from .lift import Lifter, NeedsWidth
from .payoff import pays
from .program import Lanes, Program, Unfusable
from .sources import Sources
from .tuples import COUNTERS, name_their_lists

_SHARES_OF_A_GATHER = (16, 8)
_MOST_NUMBERS = 300
"""Of a lane with such a share, whose values must stay in registers."""
_MOST_VALUES = 400
"""In one kernel, which must build in seconds."""


@dataclass
class Region:
    program: Program
    computed: set[Node]
    """The calls on items and tuples that it makes."""

    def needs(self) -> list[Node]:
        return [x for x in (*self.program.inputs(), *self.program.sizes()) if isinstance(x, Node)]


class _Finder:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.itemwise = graph, Itemwise(graph)
        self.sources = Sources(graph, self.itemwise)
        self.alone: dict[Node, Region] = {}
        """Each root, as a region by itself."""
        self.levels: dict[Node, int] = {}

    def _is_in_memory(self, node: Node) -> bool:
        return node not in self.itemwise.domains and self.itemwise.has_other_use(node)

    def lifted(
        self, roots: list[Node], is_stored: Callable[[Node], bool], share: int = 4
    ) -> Region | None:
        lists, width = self.itemwise.domains[roots[0]].lists, 1
        while width <= MOST_COLUMNS:
            try:
                lanes = Lanes.of(width, value(roots[0]).device, share)
                program = Program(lists.offsets, self.sources.size(lists.items), lanes)
                lifter = Lifter(program, lists, self.itemwise, self.sources, is_stored)
                program.stores = [lifter.store(root) for root in roots]
            except NeedsWidth as error:
                width = error.width
            except (Unfusable, RecursionError):
                return None
            else:
                return _if_sound(program, lifter)
        return None

    def _with_fewer_lanes(self, region: Region, is_stored: Callable[[Node], bool]) -> Region:
        """A gather wants few, since each repeats the work on an item's index."""
        program = region.program
        for share in _SHARES_OF_A_GATHER if program.gathers() and program.lanes.used > 1 else ():
            wider = self.lifted([store.root for store in program.stores], is_stored, share)
            is_alike = wider is not None and wider.needs() == region.needs()
            if wider and is_alike and wider.program.numbers() <= _MOST_NUMBERS:
                return wider
        return region

    def _try_as_root(self, node: Node) -> bool:
        can_be = node in self.itemwise.domains and not is_view(node) and value(node).is_contiguous()
        if can_be and (region := self.lifted([node], self._is_in_memory)):
            self.alone[node] = region
        return node in self.alone

    def _is_left_to_inductor(self, node: Node, stored: set[Node]) -> bool:
        """Arithmetic per list costs nothing inside a kernel that Inductor makes anyway."""
        domain = self.itemwise.domains.get(node)
        is_per_list = domain is not None and not domain.is_per_item
        call = call_of(node)
        is_picked = calls(call, ops.take.default) and is_pick(arguments(call)["index"])
        return is_per_list and node not in stored and lists_of(call) is None and not is_picked

    def find_roots(self) -> None:
        needed: set[Node] = set()
        stored: set[Node] = set()
        node = self.graph.output_node()
        while node.op != "root":  # lifting adds nodes, though only before the one in hand
            if node in needed or node.is_impure():
                is_root = not self._is_left_to_inductor(node, stored) and self._try_as_root(node)
                needs = self.alone[node].needs() if is_root else node.all_input_nodes
                needed.update(needs)
                is_computed = is_pointwise(node) or calls(node, aten.sum.dim_IntList)
                if is_root or not (is_computed or (is_view(node) and node not in stored)):
                    stored.update(needs)
            node = node.prev
        self._find_levels()
        # A reduction is a pass over the items, so a later kernel loads its result.
        levels_of_use = defaultdict(set)
        for root, region in self.alone.items():
            for call in filter(lists_of, region.computed):
                levels_of_use[call].add(self.levels[root])
        for node, domain in self.itemwise.domains.items():
            is_shared = not domain.is_per_item and len(levels_of_use[call_of(node)]) > 1
            if is_shared and node not in self.alone:
                self._try_as_root(node)
        self._find_levels()

    def _find_levels(self) -> None:
        self.levels = {}
        for node in self.graph.nodes:
            is_root = node in self.alone
            needs = self.alone[node].needs() if is_root else node.all_input_nodes
            self.levels[node] = self._highest(needs) + is_root

    def _highest(self, nodes: Iterable[Node]) -> int:
        return max((self._level(node) for node in nodes), default=0)

    def _level(self, node: Node) -> int:
        return self.levels[node] if node in self.levels else self._highest(node.all_input_nodes)

    def regions(self) -> list[Region]:
        groups = defaultdict(list)
        for root in reversed(self.alone):
            groups[self.itemwise.domains[root].lists, self.levels[root]].append(root)
        return [region for roots in groups.values() for region in self._joined(roots)]

    def _joined(self, roots: list[Node]) -> list[Region]:
        """As few regions as hold these roots of one level, without those that gain nothing."""
        level, widths = self.levels[roots[0]], [self.alone[x].program.lanes.width for x in roots]

        def is_stored(node: Node) -> bool:
            return self.levels[node] < level if node in self.alone else self._is_in_memory(node)

        region = self.lifted(roots, is_stored) if math.lcm(*widths) == max(widths) else None
        if region is not None and self._highest(region.needs()) < level:
            return [self._with_fewer_lanes(region, is_stored)] if len(region.computed) > 1 else []
        if len(roots) == 1:
            return []
        roots = sorted(roots, key=lambda root: self.alone[root].program.lanes.width)
        return self._joined(roots[: len(roots) // 2]) + self._joined(roots[len(roots) // 2 :])


def _if_sound(program: Program, lifter: Lifter) -> Region | None:
    values = program.values()
    computed = {
        call
        for result in values
        for call in lifter.computed.get(result, ())
        if result.is_per_item or lists_of(call) or call.target in COUNTERS or is_pick(call)
    }
    words = len(program.inputs()) + len(program.stores) + len(program.sizes())
    # Lanes for columns that only the lists' own values have would each do all the items' work.
    narrowest_run = min((result.run for result in values if result.is_per_item), default=1)
    stores_items = any(store.is_per_item and dense_size(store.root) > 1 for store in program.stores)
    is_busy = narrowest_run <= program.lanes.step(narrowest_run) or stores_items
    is_sound = is_busy and words <= MOST_WORDS and len(values) <= _MOST_VALUES
    return Region(program, computed) if is_sound and pays(program, computed) else None


def fuse(graph: Graph) -> None:
    name_their_lists(graph)
    finder = _Finder(graph)
    finder.find_roots()
    replacements = []
    for region in finder.regions():
        program = region.program
        if kernel := kernel_of(program, region.computed):
            roots = [store.root for store in program.stores]
            add = Before(min(roots))
            call = add(ops.fused.default, kernel, program.inputs(), program.sizes())
            replacements += [(root, add.result(call, place)) for place, root in enumerate(roots)]
    for root, result in replacements:
        root.replace_all_uses_with(result)
    stable_topological_sort(graph)
