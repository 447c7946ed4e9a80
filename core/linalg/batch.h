// Stored steps are refitted a batch at a time, one step to a row. A kernel then treats a whole
// column as one number, which fills the processor's vectors however few states the plant has.

#ifndef WARY_CORE_LINALG_BATCH_H_
#define WARY_CORE_LINALG_BATCH_H_

#include <array>
#include <vector>

#include "core/algebra.h"

namespace wary {

inline constexpr Index kBatchSteps = 32;

using Batch = Eigen::Map<Eigen::Matrix<double, kBatchSteps, Eigen::Dynamic>>;
using BatchColumn = Eigen::Array<double, kBatchSteps, 1>;

// Hands out uninitialised batches. Pass it by value: what a callee takes is free on its return.
class Workspace {
 public:
  struct alignas(64) Column {
    std::array<double, kBatchSteps> values;
  };

  Workspace(Column* begin, Column* end) : next_(begin), end_(end) {}

  Batch Take(Index columns) {
    eigen_assert(columns <= end_ - next_);
    auto* const data = reinterpret_cast<double*>(next_);
    next_ += columns;
    return {data, kBatchSteps, columns};
  }

 private:
  Column* next_;
  [[maybe_unused]] Column* end_;
};

// The memory behind a Workspace. A small plant's is on the stack, where it adds nothing to a
// session's size and stays in the cache from one session of a fleet to the next.
class WorkspaceMemory {
 public:
  explicit WorkspaceMemory(Index columns) : owned_(columns > kMostStacked ? columns : 0) {}

  template <typename Job>
  auto Lend(const Job& job) {
    if (!owned_.empty()) return job(Workspace(owned_.data(), owned_.data() + owned_.size()));
    std::array<Workspace::Column, kMostStacked> stacked;
    return job(Workspace(stacked.data(), stacked.data() + stacked.size()));
  }

 private:
  static constexpr Index kMostStacked = 256;

  std::vector<Workspace::Column> owned_;
};

}  // namespace wary

#endif  // WARY_CORE_LINALG_BATCH_H_
