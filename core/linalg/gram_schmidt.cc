#include "core/linalg/gram_schmidt.h"

#include <array>
#include <type_traits>

#include "core/linalg/strips.h"

namespace wary {
namespace {

// A sum is kept in parts that are added in a fixed order, so that no vector width changes it.
using Lanes = std::array<double, kLanes>;

double Total(const Lanes& lanes) {
  return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
         ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
}

// Calls `kernel` with the first of each group of columns, and the group's size as a type.
template <int kCount = 4, typename Kernel>
void ForGroups(Index columns, const Kernel& kernel, Index first = 0) {
  for (; first + kCount <= columns; first += kCount) {
    kernel(first, std::integral_constant<int, kCount>());
  }
  if constexpr (kCount > 1) ForGroups<kCount / 2>(columns, kernel, first);
}

}  // namespace

void RemoveComponent(VectorView unit, Eigen::Ref<Matrix> columns) {
  const double* const along = unit.data();
  const Index height = unit.size();
  const Index stride = columns.outerStride();
  ForGroups(columns.cols(), [&](Index first, auto count) {
    constexpr int kCount = count;
    double* const group = columns.col(first).data();
    std::array<Lanes, kCount> parts;
    ForStrips(kLanes, [=, &parts]<typename Rows>(Rows strip) {
      std::array<typename Rows::Pack, kCount> sums{};
      for (Index row = 0; row < height; row += kLanes) {
        const auto factor = strip.Load(along + row);
#pragma GCC unroll 4
        for (int j = 0; j < kCount; ++j) sums[j] += factor * strip.Load(group + j * stride + row);
      }
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j) strip.Store(parts[j].data(), sums[j]);
    });
    std::array<double, kCount> shares;
    for (int j = 0; j < kCount; ++j) shares[j] = Total(parts[j]);
    ForStrips(height, [=](auto strip) {
      const auto factor = strip.Load(along);
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j) {
        strip.Store(group + j * stride, strip.Load(group + j * stride) - shares[j] * factor);
      }
    });
  });
}

}  // namespace wary
