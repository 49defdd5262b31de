#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include "serving/structure.h"

namespace torch_ops {

struct Model::Package {
  Package(const std::string& path, size_t runners) : loader(path, "model", false, runners) {
    auto metadata = loader.get_metadata();
    TORCH_CHECK(metadata.contains("torch_ops.inputs"), "torch_ops: the package ", path,
                " does not name its inputs; compile it again, with torch_ops imported");
    inputs = Structure::parse(metadata["torch_ops.inputs"]);
    outputs = Structure::parse(metadata["torch_ops.outputs"]);
  }

  torch::inductor::AOTIModelPackageLoader loader;
  Structure inputs;
  Structure outputs;
};

Model::Model(const std::string& path, size_t runners) {
  TORCH_CHECK(runners >= 1, "torch_ops: a Model needs at least one runner");
  package_ = std::make_shared<Package>(path, runners);
}

Model::Columns Model::run(const Columns& inputs) const {
  for (const auto& [name, column] : inputs) {
    column.check(name);
  }
  return package_->outputs.unflatten(package_->loader.run(package_->inputs.flatten(inputs)));
}

}  // namespace torch_ops
