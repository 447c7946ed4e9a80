#include "core/linalg/triangular.h"

#include <algorithm>
#include <cmath>

#include "core/linalg/product.h"
#include "core/linalg/strips.h"

namespace wary {
namespace {

constexpr Index kSolvedAtOnce = 16;
constexpr Index kGramColumns = 32;

// Substitution for a few columns. `step` is ±1, the direction in which they are solved.
void Substitute(const double* pivot, Index factor_stride, Index along, Eigen::Ref<Matrix> rows,
                Index step) {
  const Index count = rows.cols();
  double* const first = rows.col(step > 0 ? 0 : count - 1).data();
  const Index stride = step * rows.outerStride();
  const Index diagonal = step * (factor_stride + 1);
  ForTallStrips(rows.rows(), [=](auto strip) {
    for (Index j = 0; j < count; ++j) {
      const double* const own = pivot + j * diagonal;
      auto sum = strip.Load(first + j * stride);
      for (Index k = 0; k < j; ++k)
        sum = sum - strip.Load(first + k * stride) * own[(k - j) * step * along];
      strip.Store(first + j * stride, sum * (1 / *own));
    }
  });
}

// A multiple of 4, the number of columns that a product takes at a time.
Index FirstHalf(Index size) { return (size + 7) / 8 * 4; }

}  // namespace

void SolveLower(MatrixView factor, Eigen::Ref<Matrix> rows) {
  const Index size = factor.rows();
  if (size == 0) return;
  if (size <= kSolvedAtOnce)
    return Substitute(factor.data(), factor.outerStride(), factor.outerStride(), rows, 1);
  const Index half = FirstHalf(size);
  const Index rest = size - half;
  SolveLower(factor.topLeftCorner(half, half), rows.leftCols(half));
  SubtractProduct(rows.leftCols(half), factor.bottomLeftCorner(rest, half).transpose(),
                  rows.rightCols(rest));
  SolveLower(factor.bottomRightCorner(rest, rest), rows.rightCols(rest));
}

void SolveUpper(MatrixView factor, Eigen::Ref<Matrix> rows) {
  const Index size = factor.rows();
  if (size == 0) return;
  if (size <= kSolvedAtOnce)
    return Substitute(factor.col(size - 1).data() + size - 1, factor.outerStride(), 1, rows, -1);
  const Index half = FirstHalf(size);
  const Index rest = size - half;
  SolveUpper(factor.bottomRightCorner(rest, rest), rows.rightCols(rest));
  SubtractProduct(rows.rightCols(rest), factor.bottomLeftCorner(rest, half), rows.leftCols(half));
  SolveUpper(factor.topLeftCorner(half, half), rows.leftCols(half));
}

void SolveLowerVector(MatrixView factor, Eigen::Ref<Vector> vector) {
  factor.triangularView<Eigen::Lower>().solveInPlace(vector);
}

void SolveUpperVector(MatrixView factor, Eigen::Ref<Vector> vector) {
  factor.transpose().triangularView<Eigen::Upper>().solveInPlace(vector);
}

void AddGram(MatrixView columns, Eigen::Ref<Matrix> gram) {
  for (Index first = 0; first < gram.rows(); first += kGramColumns) {
    const Index below = gram.rows() - first;
    const Index width = std::min(kGramColumns, below);
    AddProduct(columns.bottomRows(below), columns.middleRows(first, width).transpose(),
               gram.block(first, first, below, width));
  }
}

void FactorLower(Eigen::Ref<Matrix> matrix) {
  for (Index first = 0; first < matrix.rows(); first += kSolvedAtOnce) {
    const Index below = matrix.rows() - first;
    const Index width = std::min(kSolvedAtOnce, below);
    auto panel = matrix.block(first, first, below, width);
    SubtractProduct(matrix.block(first, 0, below, first),
                    matrix.block(first, 0, width, first).transpose(), panel);
    for (Index j = 0; j < width; ++j) {
      auto column = panel.col(j).segment(j, width - j);
      for (Index k = 0; k < j; ++k) column -= panel(j, k) * panel.col(k).segment(j, width - j);
      column /= std::sqrt(column(0));
    }
    SolveLower(panel.topRows(width), panel.bottomRows(below - width));
  }
}

// By Givens rotations.
void AddToFactor(Eigen::Ref<Vector> vector, Eigen::Ref<Matrix> factor) {
  for (Index k = 0; k < vector.size(); ++k) {
    const double length = std::sqrt(factor(k, k) * factor(k, k) + vector(k) * vector(k));
    ForStrips(vector.size() - k,
              [column = &factor(k, k), rest = &vector(k), cosine = factor(k, k) / length,
               sine = vector(k) / length](auto strip) {
                const auto old = strip.Load(column);
                const auto added = strip.Load(rest);
                strip.Store(column, old * cosine + added * sine);
                strip.Store(rest, added * cosine - old * sine);
              });
  }
}

}  // namespace wary
