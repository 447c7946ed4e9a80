// Stored steps are refitted a batch at a time, one step to a row. A kernel then treats a whole
// column as one number, which fills the processor's vectors however few states the plant has.

#ifndef WARY_CORE_LINALG_BATCH_H_
#define WARY_CORE_LINALG_BATCH_H_

#include <array>
#include <vector>

#include "core/algebra.h"
#include "core/linalg/strips.h"

namespace wary {

inline constexpr Index kBatchSteps = 32;

using Batch = Eigen::Map<Eigen::Matrix<double, kBatchSteps, Eigen::Dynamic>>;

// A strip that is a whole column of a Batch.
template <int kWidth>
struct BatchStrip : Strip<kWidth, kBatchSteps / kWidth> {
  using Pack = typename Strip<kWidth, kBatchSteps / kWidth>::Pack;

  [[gnu::always_inline]] Pack Get(const double* batch, Index column) const {
    return this->Load(batch + column * kBatchSteps);
  }
  [[gnu::always_inline]] void Set(double* batch, Index column, const Pack& pack) const {
    this->Store(batch + column * kBatchSteps, pack);
  }
  // Σₖ a[k × a_stride] b[k × b_stride], over `count` columns of each.
  [[gnu::always_inline]] Pack Dot(const double* a, Index a_stride, const double* b, Index b_stride,
                                  Index count) const {
    Pack sum = this->All(0);
    for (Index k = 0; k < count; ++k) sum = sum + Get(a, k * a_stride) * Get(b, k * b_stride);
    return sum;
  }
};

namespace internal {

struct InLanes {
  template <int kWidth, typename Kernel>
  [[gnu::always_inline]] static void Run(Index /*rows*/, Kernel kernel) {
    kernel(BatchStrip<kWidth>{});
  }
};

}  // namespace internal

// Calls `kernel` once, with this processor's BatchStrip<>. It should capture as for ForStrips().
template <typename Kernel>
void WithLanes(const Kernel& kernel) {
  internal::WithWidth<internal::InLanes>(kBatchSteps, kernel);
}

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
