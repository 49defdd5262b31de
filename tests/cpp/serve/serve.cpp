// Loads what tests/python/compile/test_serving_from_cpp.py saved in a folder, and prints a line for
// each result or error, which that test compares with Python's.
#include <ATen/ops/tensor.h>
#include <torch_ops/torch_ops.h>

#include <future>
#include <iostream>

namespace {

using torch_ops::Column;
using torch_ops::Masked;
using torch_ops::Model;
using torch_ops::Ragged;
using torch_ops::Record;
using torch_ops::Strings;

// A row as JSON.
std::string shown(const Column& column, int64_t row) {
  const auto lacks = [&](const torch_ops::OptionalTensor& valid) {
    return valid.has_value() && !(*valid)[row].item<bool>();
  };
  std::string parts;
  if (const auto* const masked = column.get_if<Masked>()) {
    return lacks(masked->valid) ? "null" : shown(masked->values, row);
  }
  if (const auto* const strings = column.get_if<Strings>()) {
    const at::Tensor stop = strings->stops ? (*strings->stops)[row] : strings->bounds[row + 1];
    for (auto at = strings->bounds[row].item<int64_t>(); at < stop.item<int64_t>(); ++at) {
      parts += static_cast<char>(strings->data[at].item<uint8_t>());
    }
    return lacks(strings->valid) ? "null" : '"' + parts + '"';
  }
  if (const auto* const lists = column.get_if<Ragged>()) {
    const auto stop = lists->offsets[row + 1].item<int64_t>();
    for (auto item = lists->offsets[row].item<int64_t>(); item < stop; ++item) {
      parts += (parts.empty() ? "" : ",") + shown(*lists->content, item);
    }
    return lacks(lists->valid) ? "null" : '[' + parts + ']';
  }
  if (const auto* const records = column.get_if<Record>()) {
    for (const auto& [name, field] : records->fields) {
      parts += c10::str(parts.empty() ? "\"" : ",\"", name, "\":", shown(field, row));
    }
    return lacks(records->valid) ? "null" : '{' + parts + '}';
  }
  return c10::str(column.as<at::Tensor>()[row].item<double>());
}

std::string shown(const Column& column) {
  std::string rows;
  for (int64_t row = 0; row < column.rows(); ++row) {
    rows += (row == 0 ? "" : ",") + shown(column, row);
  }
  return '[' + rows + ']';
}

template <class Call>
void report(const char* name, const Call& call) {
  try {
    const std::string result = shown(call());
    std::cout << name << '\t' << result << '\n';
  } catch (const c10::Error& error) {
    std::cout << name << '\t' << error.msg() << '\n';
  }
}

void serve(const std::string& folder, at::Device device) {
  const auto numbers = [&](const std::vector<int64_t>& own) { return at::tensor(own).to(device); };
  const Strings words = Strings::from_vector({"late", "b", "zz", "", "a"}, device);
  const Strings holes =
      Strings::from_offsets(words.data, words.bounds, numbers({1, 1, 1, 0, 1}).to(at::kBool));
  const Ragged tags(holes, numbers({0, 2, 2, 5}));
  const Strings texts = Strings::from_vector({"AB12 3,", "", "ab"}, device);

  using torch_ops::Tokenizer;
  using torch_ops::Vocabulary;
  report("strings", [&] { return Vocabulary::load(folder + "/strings.pt", device)(tags); });
  report("integers", [&] {
    return Vocabulary::load(folder + "/integers.pt", device)(
        Masked{numbers({7, 8, -3, 7}), numbers({1, 1, 1, 0}).to(at::kBool)});
  });
  report("other keys", [&] { return Vocabulary::load(folder + "/integers.pt", device)(tags); });
  report("other file", [&] { return Vocabulary::load(folder + "/tokenizer.pt")(tags); });
  report("no file", [&] { return Vocabulary::load(folder + "/none.pt")(tags); });
  const Tokenizer tokenizer = Tokenizer::load(folder + "/tokenizer.pt", device);
  report("tokens", [&] { return tokenizer(texts); });
  report("spans",
         [&] { return tokenizer(texts, {.pairs = texts, .max_length = 3, .spans = true}); });

  const Model model(folder + "/model.pt2", 2);
  const Model::Columns inputs{{"tags", tags},
                              {"user", Record({{"text", texts}, {"age", numbers({30, 40, 50})}})}};
  const auto run = [&](const std::string& name, std::optional<Column> changed) {
    Model::Columns own = inputs;
    own.erase(name);
    if (changed.has_value()) {
      own.emplace(name, std::move(*changed));
    }
    const Model::Columns results = model.run(own);
    return Record({results.begin(), results.end()});
  };
  std::vector<std::future<Record>> threads(8);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, run, "none", std::nullopt);
  }
  for (auto& thread : threads) {
    report("model", [&] { return thread.get(); });
  }
  const Strings view = Strings::from_ranges(words.data, words.bounds.slice(0, 0, -1),
                                            words.bounds.slice(0, 1), holes.valid);
  report("view", [&] { return run("tags", Ragged(view, tags.offsets)); });
  report("missing", [&] { return run("tags", {}); });
  report("extra", [&] { return run("more", words); });
  report("missing field", [&] { return run("user", Record({{"text", texts}})); });
  report("other kind", [&] { return run("tags", words); });
  report("corrupt", [&] {
    return run("tags",
               Ragged(Strings::from_offsets(words.data, words.bounds.flip(0)), tags.offsets));
  });
  report("no mask", [&] {
    return run("tags", Ragged(words, tags.offsets, numbers({1, 0, 1}).to(at::kBool)));
  });
  report("bad offsets", [&] { return Ragged(words, numbers({0, 9})); });
  report("bad rows", [&] { return Record({{"a", words}, {"b", texts}}); });
}

}  // namespace

int main(int argc, char** argv) {
  try {
    serve(argc > 1 ? argv[1] : ".", at::Device(argc > 2 ? argv[2] : "cpu"));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
