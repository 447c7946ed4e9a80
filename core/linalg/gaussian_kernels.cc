#include "core/linalg/gaussian_kernels.h"

#include <array>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "core/config.h"
#include "core/linalg/strips.h"

namespace wary {
namespace {

constexpr int kMostInputs = 2 * kMaxRbfStates + kMaxRbfActions;

using Lanes = std::array<double, kLanes>;

double Total(const Lanes& lanes) {
  return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
         ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
}

// The Taylor series of 2ʳ, which is exact to a double's last digit for |r| ≤ ½.
constexpr auto kSeries = [] {
  std::array<double, 13> series = {1};
  for (int k = 1; k < std::ssize(series); ++k) series[k] = series[k - 1] * std::numbers::ln2 / k;
  return series;
}();
// Products of three activations then stay clear of subnormal numbers, which are slow.
constexpr double kLeastExponent = -300;

// 2ˣ for x ≤ 0.
template <typename Rows, typename Pack = typename Rows::Pack>
[[gnu::always_inline]] inline Pack PowerOfTwo(Pack x) {
  // Adding this rounds to an integer, and leaves it in the lowest bits with an exponent's bias.
  constexpr double kRounder = 0x1.8p52 + 1023;
  x = Rows::Max(Rows::All(kLeastExponent), x);
  const Pack rounded = x + kRounder;
  const Pack r = x - (rounded - kRounder);
  const Pack r2 = r * r;
  const Pack r4 = r2 * r2;
  const auto four = [&](int k) __attribute__((always_inline)) {
    return (kSeries[k] + kSeries[k + 1] * r) + (kSeries[k + 2] + kSeries[k + 3] * r) * r2;
  };
  const Pack fraction = (four(0) + four(4) * r4) + (four(8) + kSeries[12] * r4) * (r4 * r4);
  using Bits [[gnu::vector_size(sizeof(Pack))]] = std::uint64_t;
  return fraction * __builtin_bit_cast(Pack, __builtin_bit_cast(Bits, rounded) << 52);
}

// The Gaussians of a strip of centres, whose inputs lie `stride` apart.
template <typename Rows>
[[gnu::always_inline]] inline auto Activations(Rows strip, const double* centres, Index stride,
                                               const double* falls, const double* point,
                                               Index inputs) {
  auto exponent = Rows::All(0);
  for (Index j = 0; j < inputs; ++j) {
    const auto offset = strip.Load(centres + j * stride) - point[j];
    exponent -= falls[j] * (offset * offset);
  }
  return PowerOfTwo<Rows>(exponent);
}

auto Falls(VectorView sharpness) { return std::numbers::log2e / 2 * sharpness.cwiseAbs2(); }

// Calls `kernel` with the first of each group of columns, and the group's size as a type.
template <int kCount = 4, typename Kernel>
void ForGroups(Index columns, const Kernel& kernel, Index first = 0) {
  for (; first + kCount <= columns; first += kCount) {
    kernel(first, std::integral_constant<int, kCount>());
  }
  if constexpr (kCount > 1) ForGroups<kCount / 2>(columns, kernel, first);
}

}  // namespace

void Exponentiate(double* values, Index count) {
  ForStrips(count, [=]<typename Rows>(Rows strip) {
    strip.Store(values, PowerOfTwo<Rows>(std::numbers::log2e * strip.Load(values)));
  });
}

void Gaussians(MatrixView centres, VectorView sharpness, VectorView point,
               Eigen::Ref<Vector> values) {
  const Eigen::Matrix<double, Eigen::Dynamic, 1, 0, kMostInputs> falls = Falls(sharpness);
  ForStrips(centres.rows(),
            [from = centres.data(), stride = centres.outerStride(), fall = falls.data(),
             at = point.data(), inputs = point.size(), to = values.data()](auto strip) {
              strip.Store(to, Activations(strip, from, stride, fall, at, inputs));
            });
}

GaussianSum::GaussianSum(Index inputs, Index max_units)
    : falls_(Vector::Zero(inputs)), table_(kLanes * (inputs + 1), Padded(max_units) / kLanes) {}

void GaussianSum::Set(MatrixView centres, VectorView sharpness, VectorView weights) {
  falls_ = Falls(sharpness);
  blocks_ = Padded(weights.size()) / kLanes;
  table_.leftCols(blocks_).setZero();
  for (Index k = 0; k < weights.size(); ++k) {
    auto unit = table_.col(k / kLanes).reshaped(kLanes, falls_.size() + 1).row(k % kLanes);
    unit << centres.row(k), weights(k);
  }
}

template <bool kWithGradient>
double GaussianSum::Sum(const double* point, double* gradient) const {
  const Index inputs = falls_.size();
  Lanes sums;
  std::array<Lanes, kMostInputs> pulls;
  ForStrips(kLanes, [&, table = table_.data(), blocks = blocks_]<typename Rows>(Rows strip) {
    auto sum = Rows::All(0);
    for (Index j = 0; kWithGradient && j < inputs; ++j) strip.Store(pulls[j].data(), sum);
    for (Index b = 0; b < blocks; ++b) {
      const double* const block = table + b * kLanes * (inputs + 1);
      const auto share = strip.Load(block + inputs * kLanes) *
                         Activations(strip, block, kLanes, falls_.data(), point, inputs);
      sum += share;
      for (Index j = 0; kWithGradient && j < inputs; ++j) {
        const auto offset = strip.Load(block + j * kLanes) - point[j];
        strip.Store(pulls[j].data(), strip.Load(pulls[j].data()) + share * offset);
      }
    }
    strip.Store(sums.data(), sum);
  });
  for (Index j = 0; kWithGradient && j < inputs; ++j) {
    gradient[j] += 2 * std::numbers::ln2 * falls_(j) * Total(pulls[j]);
  }
  return Total(sums);
}

double GaussianSum::At(const double* point) const { return Sum<false>(point, nullptr); }

double GaussianSum::At(const double* point, double* gradient) const {
  return Sum<true>(point, gradient);
}

void SubtractColumns(MatrixView columns, VectorView shares, Eigen::Ref<Vector> column) {
  ForGroups(columns.cols(), [&](Index first, auto count) {
    constexpr int kCount = count;
    std::array<double, kCount> own;
    for (int j = 0; j < kCount; ++j) own[j] = shares(first + j);
    ForStrips(column.size(), [own, from = columns.col(first).data(), stride = columns.outerStride(),
                              to = column.data()](auto strip) {
      auto rest = strip.Load(to);
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j) rest -= own[j] * strip.Load(from + j * stride);
      strip.Store(to, rest);
    });
  });
}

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
