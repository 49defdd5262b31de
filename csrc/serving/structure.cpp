#include "serving/structure.h"

#include <ATen/ops/ones.h>

#include <sstream>

namespace torch_ops {
namespace {

Structure read_structure(std::istream& text, int depth) {
  constexpr int kDeepest = 200;
  Structure node;
  std::string hexadecimal;
  size_t count = 0;
  TORCH_CHECK(text >> hexadecimal >> node.kind >> count && depth < kDeepest,
              "torch_ops: the package's names are damaged");
  for (size_t at = 1; at + 1 < hexadecimal.size(); at += 2) {
    node.name += static_cast<char>(std::strtol(hexadecimal.substr(at, 2).c_str(), nullptr, 16));
  }
  while (node.parts.size() < count) {
    node.parts.push_back(read_structure(text, depth + 1));
  }
  return node;
}

const Structure* part_named(const Structure& whole, std::string_view name) {
  const auto found = std::ranges::find(whole.parts, name, &Structure::name);
  return found == whole.parts.end() ? nullptr : &*found;
}

class Flattener {
 public:
  std::vector<at::Tensor> tensors;

  // `whole` is empty for the inputs themselves.
  template <class Fields>
  void add_fields(const Structure& wanted, const Fields& fields, const std::string& whole) {
    const auto name_of = [&](const std::string& key) {
      return whole.empty() ? key : c10::str(whole, "['", key, "']");
    };
    for (const auto& [key, column] : fields) {
      const Structure* const part = part_named(wanted, key);
      TORCH_CHECK(part != nullptr && part->kind != "constant", "torch_ops: the model has no input ",
                  name_of(key));
    }
    for (const Structure& part : wanted.parts) {
      if (part.kind != "constant") {
        const auto found = std::ranges::find(fields, part.name, &Fields::value_type::first);
        TORCH_CHECK(found != fields.end(), "torch_ops: the model needs the input ",
                    name_of(part.name));
        add(part, found->second, name_of(part.name));
      }
    }
  }

 private:
  template <class Kind>
  static const Kind& of_kind(const Structure& wanted, const Column& column,
                             const std::string& name) {
    const Kind* const own = column.get_if<Kind>();
    TORCH_CHECK(own != nullptr, "torch_ops: the model needs ", name, " as ", wanted.kind,
                ", but it is ", column.kind_name());
    return *own;
  }

  void add(const Structure& wanted, const Column& column, const std::string& name) {
    if (wanted.kind == "Tensor") {
      tensors.push_back(of_kind<at::Tensor>(wanted, column, name));
    } else if (wanted.kind == "Masked") {
      const auto* const plain = column.get_if<at::Tensor>();
      const Masked masked = plain != nullptr ? Masked{*plain, all_true(column, plain->device())}
                                             : of_kind<Masked>(wanted, column, name);
      tensors.insert(tensors.end(), {masked.values, masked.valid});
    } else if (wanted.kind == "Strings") {
      add_strings(wanted, of_kind<Strings>(wanted, column, name), name);
    } else if (wanted.kind == "Ragged" && !wanted.parts.empty()) {
      const auto& lists = of_kind<Ragged>(wanted, column, name);
      add(wanted.parts[0], *lists.content, name + ".content");
      tensors.push_back(lists.offsets);
      add_mask(wanted, column, lists.valid, name);
    } else if (wanted.kind == "dict" || (wanted.kind == "Record" && !wanted.parts.empty())) {
      const auto& records = of_kind<Record>(wanted, column, name);
      const bool is_dict = wanted.kind == "dict";
      add_fields(is_dict ? wanted : wanted.parts[0], records.fields, name);
      add_mask(is_dict ? Structure{} : wanted, column, records.valid, name);
    } else {
      TORCH_CHECK(false, "torch_ops: the model needs ", name, " as ", wanted.kind,
                  ", which C++ does not have; export it with an example that has a type");
    }
  }

  void add_strings(const Structure& wanted, const Strings& strings, const std::string& name) {
    const bool is_view = strings.stops.has_value();
    const bool wants_view = part_named(wanted, "ends") != nullptr;
    if (is_view && !wants_view) {
      const auto [data, offsets] = compact_strings(strings);
      tensors.insert(tensors.end(), {data, offsets});
    } else {
      tensors.push_back(strings.data);
      tensors.push_back(wants_view ? starts_of(strings) : strings.bounds);
    }
    add_mask(wanted, strings, strings.valid, name);
    if (wants_view) {
      tensors.push_back(stops_of(strings));
    }
  }

  void add_mask(const Structure& wanted, const Column& column, const OptionalTensor& valid,
                const std::string& name) {
    if (part_named(wanted, "valid") == nullptr) {
      TORCH_CHECK(!valid.has_value() || valid->all().item<bool>(), "torch_ops: ", name,
                  " has missing rows, but the model's example had no mask there");
    } else if (valid.has_value()) {
      tensors.push_back(*valid);
    } else {
      tensors.push_back(all_true(column, tensors.back().device()));
    }
  }

  static at::Tensor all_true(const Column& column, at::Device device) {
    return at::ones({column.rows()}, at::TensorOptions(device).dtype(at::kBool));
  }
};

class Unflattener {
 public:
  explicit Unflattener(std::span<const at::Tensor> tensors) : rest_(tensors) {}

  Record::Fields fields(const Structure& whole) {
    Record::Fields found;
    for (const Structure& part : whole.parts) {
      if (part.kind == "constant") {
        next();
      } else {
        found.emplace_back(part.name, column(part));
      }
    }
    return found;
  }

 private:
  at::Tensor next() {
    TORCH_CHECK(!rest_.empty(), "torch_ops: the package has fewer outputs than it names");
    return std::exchange(rest_, rest_.subspan(1)).front();
  }

  OptionalTensor next_if(const Structure& whole, std::string_view name) {
    return part_named(whole, name) != nullptr ? OptionalTensor(next()) : std::nullopt;
  }

  Column column(const Structure& own) {
    if (own.kind == "Tensor") {
      return next();
    }
    if (own.kind == "Masked") {
      return Masked{next(), next()};
    }
    if (own.kind == "Strings") {
      Strings strings = {next(), next(), {}, next_if(own, "valid")};
      strings.stops = next_if(own, "ends");
      return strings;
    }
    if (own.kind == "dict") {
      return Record(fields(own));
    }
    TORCH_CHECK(!own.parts.empty() &&
                    (own.kind == "Record" || own.kind == "Ragged" || own.kind == "Regular"),
                "torch_ops: the model returns ", own.kind, ", which C++ does not have");
    if (own.kind == "Record") {
      Record::Fields found = fields(own.parts[0]);
      return Record(std::move(found), next_if(own, "valid"));
    }
    return Ragged{column(own.parts[0]), next(), next_if(own, "valid")};
  }

  std::span<const at::Tensor> rest_;
};

}  // namespace

Structure Structure::parse(const std::string& text) {
  std::istringstream stream(text);
  return read_structure(stream, 0);
}

std::vector<at::Tensor> Structure::flatten(const Model::Columns& columns) const {
  Flattener flattener;
  if (kind == "dict") {
    flattener.add_fields(*this, columns, "");
    return flattener.tensors;
  }
  TORCH_CHECK(!parts.empty(), "torch_ops: the package's names are damaged");
  flattener.add_fields(parts[0], columns, "");
  const Column batch = Record({columns.begin(), columns.end()});  // whose fields have equal rows
  if (part_named(*this, "valid") != nullptr) {
    flattener.tensors.push_back(flattener.tensors.back().new_ones({batch.rows()}, at::kBool));
  }
  return flattener.tensors;
}

Model::Columns Structure::unflatten(std::span<const at::Tensor> tensors) const {
  const Record::Fields fields = Unflattener(tensors).fields(*this);
  return {fields.begin(), fields.end()};
}

}  // namespace torch_ops
