// Strings to codes to per-list results and their gradient, with no Python in the process.
//
//   example [device] [model.pt2]
//
// The model, if given, is an AOTInductor package whose input `lists` is a Ragged of Strings, and
// that returns a tuple.
#include <ATen/ops/tensor.h>
#include <torch_ops/torch_ops.h>

#include <iostream>

namespace {

void print(const char* name, const at::Tensor& tensor) {
  std::cout << name << ':';
  for (const at::Tensor& entry : tensor.unbind()) {
    std::cout << ' ' << entry.item<double>();
  }
  std::cout << '\n';
}

void run(at::Device device, const char* package) {
  const auto vocab = torch_ops::Strings::from_vector({"red", "green"}, device);
  const auto words = torch_ops::Strings::from_vector({"green", "mauve", "red", "green"}, device);
  const at::Tensor offsets = at::tensor(std::vector<int64_t>{0, 2, 2, 4}).to(device);
  const at::Tensor scores = at::tensor({1.0F, 10.0F}).to(device).set_requires_grad(true);

  const at::Tensor codes = torch_ops::lookup(words, vocab, torch_ops::build_index(vocab));
  const auto [items, known] = torch_ops::take(scores, codes);
  const at::Tensor totals = torch_ops::sum(items, offsets, known);
  totals.sum().backward();
  print("totals", totals);
  print("gradient", scores.grad());

  if (package != nullptr) {
    const torch_ops::Model model(package);
    const auto results = model.run({{"lists", torch_ops::Ragged(words, offsets)}});
    print("model", results.at("0").as<at::Tensor>());
    try {
      model.run({{"lists", words}});
    } catch (const std::exception& error) {  // A package checks its inputs.
      std::cout << "refused: " << error.what() << '\n';
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(at::Device(argc > 1 ? argv[1] : "cpu"), argc > 2 ? argv[2] : nullptr);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
