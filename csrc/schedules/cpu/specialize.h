// Compiling a schedule's loop for the commonest inputs of its rule.
//
// An IndexView's dtype and stride are run-time facts, which cost branches on every read and keep a
// loop from being vectorized. A rule may list its views, as `indices()`, to have them known.
#pragma once

#include <algorithm>
#include <tuple>

#include "schedules/cpu/instructions.h"
#include "schedules/rules.h"

namespace torch_ops::cpu {

// Whether the views were all contiguous and of that kind, and so `body` was called.
template <IndexView::Kind kKind, int kStep, class Rule, class Body>
bool run_if_all(Rule shared, const Body& body) {
  const auto fits = [](const IndexView* view) {
    return view->kind == kKind && view->step == kStep;
  };
  if (!has_avx2() || !std::ranges::all_of(shared.indices(), fits)) {
    return false;
  }
  run_with_avx2([&] {
    Rule rule = shared;
    std::apply([](auto*... views) { ((*views = {views->data, kStep, kKind}), ...); },
               rule.indices());
    body(rule);
  });
  return true;
}

// Calls `body(rule)`. `body` takes it by value: the compiler then knows that the rule's stores
// cannot change its fields, and keeps them in registers.
template <class Rule, class Body>
void with_known_indices(const Rule& rule, const Body& body) {
  if constexpr (ListsIndices<Rule>) {
    if (run_if_all<IndexView::Kind::kInt64, 8>(rule, body) ||
        run_if_all<IndexView::Kind::kInt32, 4>(rule, body)) {
      return;
    }
  }
  body(rule);
}

}  // namespace torch_ops::cpu
