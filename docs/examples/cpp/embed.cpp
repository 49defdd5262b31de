// Prints an embedding for each line of its input, with no Python in the process.
//
//   python docs/examples/embeddings.py --package model.pt2 --device cpu
//   embed model.pt2 cpu < lines.txt
#include <torch_ops/torch_ops.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: embed model.pt2 [device] < lines.txt\n";
    return 2;
  }
  try {
    std::vector<std::string> lines;
    for (std::string line; std::getline(std::cin, line);) {
      lines.push_back(line);
    }
    const torch_ops::Model model(argv[1]);
    const auto texts =
        torch_ops::Strings::from_vector(lines, at::Device(argc > 2 ? argv[2] : "cpu"));
    const at::Tensor vectors = model.run({{"texts", texts}}).at("output").as<at::Tensor>().cpu();
    const auto numbers = vectors.accessor<float, 2>();
    for (int64_t row = 0; row < vectors.size(0); ++row) {
      for (int64_t column = 0; column < vectors.size(1); ++column) {
        std::cout << numbers[row][column] << (column + 1 < vectors.size(1) ? ' ' : '\n');
      }
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
