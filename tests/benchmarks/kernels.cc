// wary-kernels: times the vector code of core/linalg beside the same work in Eigen and in Highway.
// Highway includes this file again for each instruction set.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/benchmarks/kernels.cc"  // NOLINT(cppcoreguidelines-macro-usage)
#include <hwy/foreach_target.h>
// It must come first.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <cstddef>

HWY_BEFORE_NAMESPACE();
namespace wary::bench::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
using std::size_t;

// The rows and the columns must be multiples of four.
void Product(const double* left, const double* right, double* result, size_t rows, size_t depth,
             size_t columns) {
  const hn::CappedTag<double, 4> d;
  for (size_t i = 0; i < rows; i += hn::Lanes(d)) {
    for (size_t j = 0; j < columns; j += 4) {
      auto a = hn::Zero(d), b = a, c = a, e = a;
      const double* entry = right + j * depth;
      for (size_t k = 0; k < depth; ++k, ++entry) {
        const auto factor = hn::LoadU(d, left + k * rows + i);
        a = hn::MulAdd(factor, hn::Set(d, entry[0]), a);
        b = hn::MulAdd(factor, hn::Set(d, entry[depth]), b);
        c = hn::MulAdd(factor, hn::Set(d, entry[2 * depth]), c);
        e = hn::MulAdd(factor, hn::Set(d, entry[3 * depth]), e);
      }
      size_t column = j;
      for (const auto sum : {a, b, c, e}) hn::StoreU(sum, d, result + column++ * rows + i);
    }
  }
}

// The units must fill whole vectors.
void Units(const double* centres, const double* sharpness, const double* point, size_t units,
           size_t inputs, double* values) {
  const hn::ScalableTag<double> d;
  for (size_t k = 0; k < units; k += hn::Lanes(d)) {
    auto squares = hn::Zero(d);
    for (size_t j = 0; j < inputs; ++j) {
      const auto offset = hn::Sub(hn::LoadU(d, centres + j * units + k), hn::Set(d, point[j]));
      const auto scaled = hn::Mul(offset, hn::Set(d, sharpness[j]));
      squares = hn::MulAdd(scaled, scaled, squares);
    }
    hn::StoreU(hn::Exp(d, hn::Mul(squares, hn::Set(d, -0.5))), d, values + k);
  }
}

}  // namespace wary::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE

#include <Eigen/Cholesky>
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/linalg/gaussians.h"
#include "core/linalg/product.h"
#include "core/linalg/regression.h"
#include "core/linalg/step_matrices.h"
#include "core/linalg/triangular.h"

namespace wary::bench {
namespace {

HWY_EXPORT(Product);
HWY_EXPORT(Units);

// Nanoseconds a call, in the fastest of nine rounds that are short enough to go uninterrupted.
double Time(const auto& call) {
  double best = HUGE_VAL;
  for (int calls = 1, rounds = 0; rounds < 9;) {
    const auto start = std::chrono::steady_clock::now();
    for (int k = 0; k < calls; ++k) {
      call();
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    const std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
    if (spent.count() < 3e5) {
      calls *= 2;
    } else {
      best = std::min(best, spent.count() / calls);
      ++rounds;
    }
  }
  return best;
}

void Print(const char* kernel, Index rows, Index columns, double ours, double eigen,
           double highway = 0) {
  absl::PrintF("| %s, %d×%d | %.0f | %.1f | %s |\n", kernel, rows, columns, ours, eigen / ours,
               highway > 0 ? absl::StrFormat("%.1f", highway / ours) : "");
}

void TimeProduct(Index size, Index depth) {
  const Matrix left = Matrix::Random(size, depth);
  const Matrix right = Matrix::Random(depth, size);
  Matrix result(size, size);
  Print("Product", size, depth, Time([&] { SetProduct(left, right, result); }),
        Time([&] { result.noalias() = left * right; }), Time([&] {
          HWY_DYNAMIC_DISPATCH(Product)(left.data(), right.data(), result.data(), size, depth,
                                        size);
        }));
}

void TimeUnits(Index units, Index inputs) {
  const Matrix centres = Matrix::Random(units, inputs);
  const Vector sharpness = Vector::Ones(inputs);
  const Vector point = Vector::Random(inputs);
  Eigen::ArrayXd values(units);
  const auto in_eigen = [&] {
    values.setZero();
    for (Index j = 0; j < inputs; ++j) {
      values += (sharpness(j) * (centres.col(j).array() - point(j))).square();
    }
    values = (-0.5 * values).exp();
  };
  const auto in_highway = [&] {
    HWY_DYNAMIC_DISPATCH(Units)(centres.data(), sharpness.data(), point.data(), units, inputs,
                                values.data());
  };
  Print("Gaussian units", units, inputs,
        Time([&] { Gaussians(centres, sharpness, point.data(), values.data()); }), Time(in_eigen),
        Time(in_highway));
}

void TimeTriangular(Index rows, Index size) {
  const Matrix factor = Matrix::Identity(size, size) + Matrix::Random(size, size) / 1e3;
  const Matrix given = Matrix::Random(rows, size);
  Matrix solved = given;
  Print("Triangular systems", rows, size, Time([&] { SolveLower(factor, solved = given); }),
        Time([&] {
          factor.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(
              solved = given);
        }));
}

void TimeFits(Index states, Index features) {
  const Matrix ones = Matrix::Ones(states, features);
  const Vector row = Vector::Random(features + 1);
  Regression regression(states, features);
  std::vector factors(states, Eigen::LLT<Matrix>(Matrix::Identity(features + 1, features + 1)));
  Print("A step of regression", states, features,
        Time([&] { regression.Add(row.head(features), row.head(states), ones.col(0)); }), Time([&] {
          for (Eigen::LLT<Matrix>& factor : factors) factor.rankUpdate(row);
        }));

  WorkspaceMemory(RowSystemsWorkspace(features) + 2 * states * states).Lend([&](Workspace work) {
    const Matrix lower = 0.01 * Matrix::Random(states, features * (features + 1) / 2);
    const Matrix system = Matrix::Identity(features, features);
    Matrix values = ones;
    Vector solution(features);
    Print("Row systems", states, features,
          Time([&] { SolveRowSystems(lower, ones, values = ones, work); }), Time([&] {
            for (Eigen::LLT<Matrix>& factor : factors) {
              solution = factor.compute(system).solve(row.head(features));
            }
          }));

    const auto root = StepMatrices::Of(work.Take(states * states).setRandom(), states);
    const auto square = StepMatrices::Of(work.Take(states * states), states);
    const auto in_eigen = [&] {
      for (Index entry = 0; entry < states * states; ++entry) {
        BatchColumn sum = BatchColumn::Zero();
        for (Index k = 0; k < states; ++k) sum += root(entry % states, k) * root(k, entry / states);
        square(entry % states, entry / states) = sum;
      }
    };
    Print("A product for each of 32 steps", states, states,
          Time([&] { MultiplyEach(root, root, square); }), Time(in_eigen));
  });
}

}  // namespace
}  // namespace wary::bench

int main() {
  using namespace wary::bench;
  absl::PrintF("| Kernel | Wary, ns | Eigen / Wary | Highway / Wary |\n|---|---|---|---|\n");
  TimeProduct(4, 7);
  TimeProduct(12, 19);
  TimeProduct(64, 97);
  TimeUnits(48, 4);
  TimeTriangular(32, 512);
  TimeFits(4, 7);
  TimeFits(32, 49);
}

#endif  // HWY_ONCE
