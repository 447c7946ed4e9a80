#include "core/linalg/row_systems.h"

#include <array>

#include "core/linalg/strips.h"

namespace wary {
namespace {

constexpr Index kWidestStrip = 8;
// Rounding may leave no pivot below this share of its diagonal entry.
constexpr double kLeastPivot = 1e-14;

// The LDLᵀ factors of a strip's systems: L row by row, with 1 / D in place of its unit diagonal.
// One more row holds a right-hand side.
template <typename Rows>
class StripFactors {
 public:
  using Pack = typename Rows::Pack;

  StripFactors(double* memory, Index size) : memory_(memory), size_(size) {}

  [[gnu::always_inline]] Pack Get(Index row, Index column) const {
    return Rows{0}.Load(At(row, column));
  }
  [[gnu::always_inline]] void Set(Index row, Index column, const Pack& pack) {
    Rows{0}.Store(At(row, column), pack);
  }

  // Factorises the first `rows` rows. If those include the right-hand side b, it becomes D⁻¹L⁻¹b.
  [[gnu::always_inline]] void Factorise(Rows strip, const Matrix& lower, const Matrix& diagonal,
                                        Index rows) {
    const double* entry = lower.data();
    const Index stride = lower.rows();
    for (Index j = 0; j < size_; ++j) {
      for (Index r = j; r < size_; ++r, entry += stride) Set(r, j, strip.Load(entry));
    }
    // Rows below j still hold L D.
    for (Index j = 0; j < size_; ++j) {
      const Pack whole = strip.Load(&diagonal(0, j));
      Pack pivot = whole;
      for (Index k = 0; k < j; ++k) {
        const Pack scaled = Get(j, k);
        const Pack unit = scaled * Get(k, k);
        pivot -= scaled * unit;
        Set(j, k, unit);
      }
      Set(j, j, 1 / Rows::Max(kLeastPivot * whole, pivot));
      Eliminate<4>(j, j + 1, rows);
    }
    for (Index r = size_; r < rows; ++r) {
      for (Index k = 0; k < size_; ++k) Set(r, k, Get(r, k) * Get(k, k));
    }
  }

  // Solves Lᵀ x = (what the right-hand side holds) in place, for the unknowns before `end`.
  [[gnu::always_inline]] void SubstituteBack(Index end) {
    for (Index j = end - 1; j > 0; --j) {
      const Pack known = Get(size_, j);
      for (Index k = 0; k < j; ++k) Set(size_, k, Get(size_, k) - known * Get(j, k));
    }
  }

  [[gnu::always_inline]] void Invert(Rows strip, Matrix& result) {
    // The inverse is the sum over j of (column j of L⁻ᵀ) (the same)ᵀ / Dⱼ.
    for (Index j = 0; j < size_; ++j) {
      const auto weight = Get(j, j);
      strip.Store(&result(0, j), weight);
      for (Index k = 0; k < j; ++k) Set(size_, k, -Get(j, k));
      SubstituteBack(j);
      for (Index k = 0; k < j; ++k) {
        const auto entry = Get(size_, k);
        strip.Store(&result(0, k), strip.Load(&result(0, k)) + weight * entry * entry);
      }
    }
  }

 private:
  double* At(Index row, Index column) const {
    return memory_ + (row * (row + 1) / 2 + column) * Rows::kRows;
  }

  // Finishes column j, kCount rows at a time.
  template <int kCount>
  [[gnu::always_inline]] void Eliminate(Index j, Index row, Index rows) {
    for (; row + kCount <= rows; row += kCount) {
      std::array<Pack, kCount> sums;
#pragma GCC unroll 4
      for (int r = 0; r < kCount; ++r) sums[r] = Get(row + r, j);
      for (Index k = 0; k < j; ++k) {
        const Pack unit = Get(j, k);
#pragma GCC unroll 4
        for (int r = 0; r < kCount; ++r) sums[r] -= unit * Get(row + r, k);
      }
#pragma GCC unroll 4
      for (int r = 0; r < kCount; ++r) Set(row + r, j, sums[r]);
    }
    if constexpr (kCount > 1) Eliminate<1>(j, row, rows);
  }

  double* memory_;
  Index size_;
};

}  // namespace

Index RowSystemsWorkspace(Index unknowns) {
  return (unknowns + 1) * (unknowns + 2) / 2 * kWidestStrip / kBatchSteps + 1;
}

void SolveRowSystems(const Matrix& lower, const Matrix& diagonal, Matrix& values, Workspace work) {
  const Index size = values.cols();
  double* const memory = work.Take(RowSystemsWorkspace(size)).data();
  ForStrips(lower.rows(), [&, size, memory](auto strip) {
    StripFactors<decltype(strip)> factors(memory, size);
    for (Index j = 0; j < size; ++j) factors.Set(size, j, strip.Load(&values(0, j)));
    factors.Factorise(strip, lower, diagonal, size + 1);
    factors.SubstituteBack(size);
    for (Index j = 0; j < size; ++j) strip.Store(&values(0, j), factors.Get(size, j));
  });
}

void InvertRowFactors(const Matrix& factors, Matrix& result, Workspace work) {
  const Index size = result.cols();
  double* const memory = work.Take(RowSystemsWorkspace(size)).data();
  ForStrips(factors.rows(), [&, size, memory](auto strip) {
    StripFactors<decltype(strip)> copy(memory, size);
    for (Index j = 0, at = 0; j < size; ++j, ++at) {
      copy.Set(j, j, 1 / strip.Load(&factors(0, at++)));
      for (Index r = j + 1; r < size; ++r) copy.Set(r, j, strip.Load(&factors(0, at++)));
    }
    copy.Invert(strip, result);
  });
}

}  // namespace wary
