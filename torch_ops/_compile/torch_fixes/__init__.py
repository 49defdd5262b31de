"""All that corrects torch's own behaviour.

Each correction wraps one function of torch, and passes on every call that involves neither a
container nor an operator of this library. None imports torch's compiler before torch itself does.
"""

from ..hook import after_import
from . import (
    codegen,
    exporting,
    inductor,
    package_structure,
    packages,
    python_operators,
    structure,
    torch_calls,
    transforms,
)


def install() -> None:
    after_import(
        ("torch._dynamo.variables.builtin", python_operators.ask_containers),
        ("torch._dynamo.variables.torch_function", torch_calls.pass_through_higher_order_operators),
        ("torch._dynamo.variables.torch_function", torch_calls.look_into_tuples),
        ("torch._dynamo.variables.user_defined", torch_calls.ask_containers_for_cross_entropy),
        ("torch._inductor.codecache", inductor.key_caches_by_library),
        ("torch._inductor.compile_fx", inductor.add_rewrites),
        ("torch._inductor.compile_fx", packages.notice_our_packages),
        ("torch._inductor.codegen.cpp_wrapper_cpu", packages.add_checks),
        ("torch._inductor.codegen.cpp_wrapper_cpu", codegen.declare_arrays_in_scope),
        ("torch._inductor.codegen.wrapper", codegen.find_sizes_in_lists_of_results),
        ("torch._inductor.codegen.wrapper", codegen.reuse_expanded_buffers_safely),
        ("torch._inductor.fx_passes.joint_graph", codegen.skip_folding_of_unknown_sizes),
        ("torch._inductor.fx_utils", codegen.allow_sparse_results),
        ("torch._inductor.debug", packages.restore_guards),
        ("torch._inductor.debug", package_structure.name_inputs_and_outputs),
        ("torch._inductor.lowering", packages.guard_slices),
        ("torch._export.serde.serialize", exporting.load_open_sizes),
        ("torch._functorch.eager_transforms", transforms.keep_structure_in_forward_mode),
        ("torch.fx.experimental.sym_node", exporting.take_no_shortcuts),
        ("torch.fx.experimental.symbolic_shapes", exporting.let_sizes_be_0),
        ("torch.nn.functional", torch_calls.pass_the_weight_of_l1_loss),
        ("torch.export._trace", exporting.generalize_examples),
        ("torch.export.exported_program", exporting.decompose_with_open_sizes),
        ("torch.export._unlift", exporting.keep_guards_general),
        ("torch.export._unlift", structure.match_inputs_of_programs),
        ("torch.export.pt2_archive._package", structure.match_inputs_of_packages),
    )
