// The schedules on CUDA, as host C++ sees them. Their contracts are in op/launcher.h. Each is
// defined in the .cuh of its name and instantiated, rule by rule, in the operators' .cu files.
#pragma once

#include <span>

#include "schedules/reduction.h"
#include "schedules/rules.h"
#include "schedules/scan.h"

namespace torch_ops::cuda {

template <class Rule>
void for_each(int64_t count, const Rule& rule);

template <class Rule>
void for_each_cell(int64_t rows, int64_t columns, const Rule& rule);

template <class Rule, class T>
void transform_items(const Lists& lists, const Rule& rule, const ItemOutput<T>& out);

template <class Rule, class T>
void transform_items(const Lists& lists, std::span<const ItemJob<Rule, T>> jobs);

template <class Rule>
void scan(int64_t count, const Rule& rule, const ScanOutput& out);

template <class Search>
void find_least(int64_t count, const Search& search);

template <class Check>
void find_fault(int64_t count, const Check& check, Fault* report);

// At most BoundsCheck::kPerLaunch.
void find_faults(std::span<const BoundsCheck> checks);

template <class Order>
void sort_rows(int64_t count, const Order& order, int64_t* rows);

struct Pairs {
  uint32_t* keys;
  uint32_t* values;
};

// Stably, by the lowest `bits` of the keys.
void sort_pairs(Pairs from, Pairs to, int count, int bits);

template <class Reducer>
void segmented_reduce(const ReduceInput& in, const ReduceOutput& out);

template <class Rule>
void reduce_and_map(const ReduceInput& in, const Rule& rule, typename Rule::Item* out);

}  // namespace torch_ops::cuda
