// What the concepts refuse. These are checked as the file compiles.
#include "schedules/rules.h"

namespace torch_ops::rules_test {

struct Items {
  int64_t of_list(int64_t list) const;
  int64_t operator()(int64_t list, Place place) const;
};

struct DeclaredItems : Items {
  static constexpr ItemTraits kTraits{.may_overrun = true};
};

struct MisspeltMember : Items {
  static constexpr ItemTraits kTrait{.may_overrun = true};
};

struct TraitsOfAnotherSchedule : Items {
  static constexpr CellTraits kTraits{};
};

static_assert(ItemRule<DeclaredItems, int64_t>);
static_assert(!ItemRule<DeclaredItems, int32_t>, "a result would be narrowed");
static_assert(!ItemRule<Items, int64_t>);
static_assert(!ItemRule<MisspeltMember, int64_t>);
static_assert(!ItemRule<TraitsOfAnotherSchedule, int64_t>);

template <class Traits>
concept TakesTheFlag = requires { Traits{.may_overrun = true}; };

template <class Traits>
concept TakesAMisspeltFlag = requires { Traits{.may_overun = true}; };

static_assert(TakesTheFlag<ItemTraits>);
static_assert(!TakesAMisspeltFlag<ItemTraits>);
static_assert(!TakesTheFlag<CellTraits>);

template <bool kPrefetches>
struct Cells {
  static constexpr CellTraits kTraits{.prefetches = kPrefetches};

  int read(int64_t row, int64_t column) const;
  void write(int64_t row, int64_t column, int cell) const;
};

template <bool kDeclared>
struct WithPrefetch : Cells<kDeclared> {
  void prefetch(int64_t row) const;
};

struct MisspeltPrefetch : Cells<true> {
  void prefech(int64_t row) const;
};

static_assert(CellRule<Cells<false>>);
static_assert(CellRule<WithPrefetch<true>>);
static_assert(!CellRule<WithPrefetch<false>>, "it would never be called");
static_assert(!CellRule<MisspeltPrefetch>);

static_assert(CheckRule<CheckOffsets> && ListsIndices<CheckOffsets>);
static_assert(!LengthRule<CheckOffsets>);

}  // namespace torch_ops::rules_test
