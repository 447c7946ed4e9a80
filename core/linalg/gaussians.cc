#include "core/linalg/gaussians.h"

#include <array>
#include <cstdint>
#include <numbers>

#include "core/linalg/strips.h"

namespace wary {
namespace {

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

}  // namespace

void Gaussians(MatrixView centres, const Vector& sharpness, const double* point, double* values) {
  ForStrips(centres.rows(),
            [=, from = centres.data(), stride = centres.outerStride(), inputs = centres.cols(),
             factors = sharpness.data()]<typename Rows>(Rows strip) {
              auto squares = Rows::All(0);
              for (Index j = 0; j < inputs; ++j) {
                const auto offset = (strip.Load(from + j * stride) - point[j]) * factors[j];
                squares += offset * offset;
              }
              strip.Store(values, PowerOfTwo<Rows>(-std::numbers::log2e / 2 * squares));
            });
}

void GaussianSlopes(MatrixView centres, const Vector& sharpness, const double* point,
                    const double* values, Eigen::Ref<Matrix> slopes) {
  ForStrips(centres.rows(), [=, from = centres.data(), stride = centres.outerStride(),
                             inputs = centres.cols(), factors = sharpness.data(),
                             to = slopes.data(), to_stride = slopes.outerStride()](auto strip) {
    const auto value = strip.Load(values);
    for (Index j = 0; j < inputs; ++j) {
      const auto offset = strip.Load(from + j * stride) - point[j];
      strip.Store(to + j * to_stride, value * offset * (factors[j] * factors[j]));
    }
  });
}

}  // namespace wary
