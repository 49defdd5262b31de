#include "strings/column.h"

#include <random>

namespace torch_ops {

const Seed& private_seed() {
  static const Seed seed = [] {
    std::random_device source;
    return Seed::expand(std::uniform_int_distribution<int64_t>()(source));
  }();
  return seed;
}

void require_table_fits(const Arguments& args, int64_t rows) {
  args.require(rows <= kMaxTableRows, "a table holds at most ", kMaxTableRows, " keys, but got ",
               rows);
}

}  // namespace torch_ops
