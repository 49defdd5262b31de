// Strings to codes to per-list results and their gradient, with no Python in the process.
//
//   example [device] [model.pt2]
//
// The model, if given, is an AOTInductor package that takes a Ragged of Strings.
#include <ATen/ops/tensor.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch_ops/torch_ops.h>

#include <iostream>

namespace {

torch_ops::Strings make_strings(const std::vector<std::string>& words, at::Device device) {
  std::vector<uint8_t> bytes;
  std::vector<int64_t> offsets{0};
  for (const std::string& word : words) {
    bytes.insert(bytes.end(), word.begin(), word.end());
    offsets.push_back(std::ssize(bytes));
  }
  return torch_ops::Strings::from_offsets(at::tensor(bytes).to(device),
                                          at::tensor(offsets).to(device));
}

void print(const char* name, const at::Tensor& tensor) {
  std::cout << name << ':';
  for (const at::Tensor& entry : tensor.unbind()) {
    std::cout << ' ' << entry.item<double>();
  }
  std::cout << '\n';
}

void run(at::Device device, const char* package) {
  const torch_ops::Strings vocab = make_strings({"red", "green"}, device);
  const torch_ops::Strings words = make_strings({"green", "mauve", "red", "green"}, device);
  const at::Tensor offsets = at::tensor(std::vector<int64_t>{0, 2, 2, 4}).to(device);
  const at::Tensor scores = at::tensor({1.0F, 10.0F}).to(device).set_requires_grad(true);

  const at::Tensor codes = torch_ops::lookup(words, vocab, torch_ops::build_index(vocab));
  const auto [items, known] = torch_ops::take(scores, codes);
  const at::Tensor totals = torch_ops::sum(items, offsets, known);
  totals.sum().backward();
  print("totals", totals);
  print("gradient", scores.grad());

  if (package != nullptr) {
    torch::inductor::AOTIModelPackageLoader model(package);
    // Containers are flattened field by field, leaving out those that are None.
    print("model", model.run({words.data, words.bounds, offsets})[0]);
    try {
      model.run({words.data, words.bounds, offsets.to(at::kFloat)});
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
