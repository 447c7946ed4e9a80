#include "core/linalg/step_matrices.h"

#include <algorithm>

#include "core/linalg/strips.h"

namespace wary {
namespace {

// One Gauss-Jordan sweep of a lower triangle. Sweeping every pivot leaves minus the inverse.
template <typename Rows>
[[gnu::always_inline]] inline void SweepPivot(Rows lanes, StepMatrices square, Index k,
                                              double* column) {
  const auto pivot = lanes.All(1) / lanes.Load(square.At(k, k));
  for (Index i = 0; i < square.rows; ++i) {
    lanes.Set(column, i, lanes.Load(square.At(std::max(i, k), std::min(i, k))));
  }
  for (Index i = 0; i < square.rows; ++i) {
    if (i == k) continue;
    const auto scaled = lanes.Get(column, i) * pivot;
    for (Index j = 0; j <= i; ++j) {
      lanes.Store(square.At(i, j), lanes.Load(square.At(i, j)) - scaled * lanes.Get(column, j));
    }
    lanes.Store(square.At(std::max(i, k), std::min(i, k)), scaled);
  }
  lanes.Store(square.At(k, k), pivot * -1);
}

}  // namespace

void MultiplyEach(const StepMatrices& left, const StepMatrices& right, const StepMatrices& result) {
  WithLanes([=](auto lanes) {
    for (Index j = 0; j < result.columns; ++j) {
      for (Index i = 0; i < result.rows; ++i) {
        lanes.Store(result.At(i, j), lanes.Dot(left.At(i, 0), left.column_stride, right.At(0, j),
                                               right.row_stride, left.columns));
      }
    }
  });
}

void InvertEach(const StepMatrices& square, Workspace work) {
  WithLanes([square, column = work.Take(square.rows).data()](auto lanes) {
    for (Index k = 0; k < square.rows; ++k) SweepPivot(lanes, square, k, column);
    for (Index i = 0; i < square.rows; ++i) {
      for (Index j = 0; j <= i; ++j) {
        const auto entry = lanes.Load(square.At(i, j)) * -1;
        lanes.Store(square.At(i, j), entry);
        lanes.Store(square.At(j, i), entry);
      }
    }
  });
}

}  // namespace wary
