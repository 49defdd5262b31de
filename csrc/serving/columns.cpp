#include "torch_ops/columns.h"

#include <ATen/ops/tensor.h>

#include <set>

#include "torch_ops/lists.h"

namespace torch_ops {
namespace {

void check_mask(const OptionalTensor& valid, int64_t rows, const std::string& name) {
  TORCH_CHECK(!valid.has_value() || (valid->defined() && valid->scalar_type() == at::kBool &&
                                     valid->dim() == 1 && valid->size(0) == rows),
              "torch_ops: ", name, ".valid must be a bool for each of its ", rows, " rows");
}

// Runs checks that know nothing of the column's name.
template <class Body>
void naming(const std::string& name, const Body& body) {
  try {
    body();
  } catch (const c10::Error& error) {
    TORCH_CHECK(false, "torch_ops: ", name, " is corrupt: ", error.msg());
  }
}

void check_strings(const Strings& strings, const std::string& name) {
  TORCH_CHECK(
      strings.data.defined() && strings.data.scalar_type() == at::kByte && strings.data.dim() == 1,
      "torch_ops: ", name, ".data must be a 1-D tensor of uint8");
  naming(name, [&] {
    if (strings.stops.has_value()) {
      check_ranges(strings.bounds, *strings.stops, strings.data.size(0));
    } else {
      check_offsets(strings.bounds, strings.data.size(0));
    }
  });
  check_mask(strings.valid, Column(strings).rows(), name);
}

// Not what the lists hold.
void check_level(const Ragged& lists, const std::string& name) {
  naming(name, [&] { check_offsets(lists.offsets, lists.content->rows()); });
  check_mask(lists.valid, lists.offsets.size(0) - 1, name);
  TORCH_CHECK(!lists.valid.has_value() || !hides_items(lists.offsets, *lists.valid).item<bool>(),
              "torch_ops: ", name, " has a missing list that is not empty");
}

void check_level(const Record& records, const std::string& name) {
  TORCH_CHECK(!records.fields.empty() || records.valid.has_value(), "torch_ops: ", name,
              " needs a field or a mask, to have a number of rows");
  const int64_t rows =
      records.fields.empty() ? records.valid->numel() : records.fields[0].second.rows();
  std::set<std::string_view> seen;
  for (const auto& [key, field] : records.fields) {
    TORCH_CHECK(seen.insert(key).second, "torch_ops: ", name, " has the field '", key, "' twice");
    TORCH_CHECK(field.rows() == rows, "torch_ops: ", name, "['", key, "'] must have ", rows,
                " rows as the first field does, but has ", field.rows());
  }
  check_mask(records.valid, rows, name);
}

}  // namespace

Strings Strings::from_vector(const std::vector<std::string>& strings, at::Device device) {
  std::vector<uint8_t> bytes;
  std::vector<int64_t> offsets{0};
  for (const std::string& string : strings) {
    bytes.insert(bytes.end(), string.begin(), string.end());
    offsets.push_back(std::ssize(bytes));
  }
  return from_offsets(at::tensor(bytes).to(device), at::tensor(offsets).to(device));
}

Ragged::Ragged(Column content, at::Tensor offsets, OptionalTensor valid)
    : content(std::make_shared<const Column>(std::move(content))),
      offsets(std::move(offsets)),
      valid(std::move(valid)) {
  check_level(*this, "a Ragged");
}

Record::Record(Fields fields, OptionalTensor valid)
    : fields(std::move(fields)), valid(std::move(valid)) {
  check_level(*this, "a Record");
}

const Column& Record::operator[](std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &Fields::value_type::first);
  TORCH_CHECK(found != fields.end(), "torch_ops: this Record has no field '", name, "'");
  return found->second;
}

const char* Column::kind_name() const {
  return std::array{"a tensor", "a Masked", "Strings", "a Ragged", "a Record"}[kind_.index()];
}

int64_t Column::rows() const {
  if (const auto* const masked = get_if<Masked>()) {
    return masked->values.size(0);
  }
  if (const auto* const strings = get_if<Strings>()) {
    return strings->bounds.size(0) - (strings->stops.has_value() ? 0 : 1);
  }
  if (const auto* const lists = get_if<Ragged>()) {
    return lists->offsets.size(0) - 1;
  }
  if (const auto* const records = get_if<Record>()) {
    return records->fields.empty() ? records->valid.value_or(at::Tensor()).size(0)
                                   : records->fields[0].second.rows();
  }
  return as<at::Tensor>().size(0);
}

void Column::check(const std::string& name) const {
  if (const auto* const masked = get_if<Masked>()) {
    const at::Tensor& valid = masked->valid;
    TORCH_CHECK(masked->values.defined() && valid.defined() && valid.scalar_type() == at::kBool &&
                    valid.dim() <= masked->values.dim() &&
                    valid.sizes() == masked->values.sizes().slice(0, valid.dim()),
                "torch_ops: ", name, ".valid must be bool, with the first sizes of its values");
  } else if (const auto* const strings = get_if<Strings>()) {
    check_strings(*strings, name);
  } else if (const auto* const lists = get_if<Ragged>()) {
    TORCH_CHECK(lists->content != nullptr, "torch_ops: ", name, " has no content");
    lists->content->check(name + ".content");
    check_level(*lists, name);
  } else if (const auto* const records = get_if<Record>()) {
    for (const auto& [key, field] : records->fields) {
      field.check(c10::str(name, "['", key, "']"));
    }
    check_level(*records, name);
  } else {
    TORCH_CHECK(as<at::Tensor>().defined(), "torch_ops: ", name, " is an undefined tensor");
  }
}

}  // namespace torch_ops
