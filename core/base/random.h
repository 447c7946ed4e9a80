// Seeded random numbers whose whole state is one counter, so a saved session continues exactly.

#ifndef WARY_CORE_BASE_RANDOM_H_
#define WARY_CORE_BASE_RANDOM_H_

#include <cstdint>
#include <numbers>

#include "core/archive.h"

namespace wary {

class Random {
 public:
  explicit Random(std::uint64_t seed) : start_(Mix(seed)) {}

  // In [0, 1).
  double Uniform() {
    const auto count = static_cast<std::uint64_t>(++draws_);
    return static_cast<double>(Mix(start_ + count * 0x9e3779b97f4a7c15) >> 11) * 0x1p-53;
  }

  // Uniform with zero mean and unit variance: unlike a Gaussian, never a rare large probe.
  double Symmetric() { return std::numbers::sqrt3 * (2 * Uniform() - 1); }

  std::int64_t draws() const { return draws_; }
  void Resume(std::int64_t draws) { draws_ = draws; }
  void Transfer(Archive& archive) { archive.Count("draws", draws_, kMaxCount); }

 private:
  // SplitMix64's finaliser.
  static std::uint64_t Mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  std::uint64_t start_;
  std::int64_t draws_ = 0;
};

}  // namespace wary

#endif  // WARY_CORE_BASE_RANDOM_H_
