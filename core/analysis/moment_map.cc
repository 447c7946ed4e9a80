#include "core/analysis/moment_map.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace wary {
namespace {

constexpr Index kKrylovSize = 40;  // Spans the symmetric matrices of up to 8 states.
constexpr int kMaxRestarts = 20;
constexpr double kGrowthMultiplyBudget = 2e9;

Matrix Symmetric(const Matrix& form) { return 0.5 * (form + form.transpose()); }

// F, F², F⁴, … until they vanish, or nothing if they do not.
std::optional<std::vector<Matrix>> VanishingPowers(Matrix power) {
  std::vector<Matrix> powers;
  while (powers.size() < 45 && power.allFinite()) {
    if (power.squaredNorm() < 1e-24) return powers;
    powers.push_back(power);
    power = power * power;
  }
  return std::nullopt;
}

// Σₜ (Fᵗ)ᵀ form Fᵗ, by Smith's doubling.
Matrix SumOverPowers(const std::vector<Matrix>& powers, Matrix form) {
  for (const Matrix& power : powers) form += power.transpose() * (form * power);
  return form;
}

// An orthonormal basis of symmetric matrices for span{X, op(X), op²(X), …}, and op in that basis.
struct Krylov {
  Matrix Combine(const Vector& weights) const {
    const Vector flat = basis.leftCols(weights.size()) * weights;
    return flat.reshaped(states, states);
  }

  Index states = 0;
  Matrix basis;
  Matrix projection;
  double remainder = 0;  // How far op takes the last basis matrix out of the span.
};

// Arnoldi's process. Ends early once op(Y) = start can be solved in the span to `tolerance`.
Krylov Arnoldi(const std::function<Matrix(const Matrix&)>& op, const Matrix& start,
               double tolerance) {
  const Index n = start.rows();
  const Index limit = std::min(kKrylovSize, n * (n + 1) / 2);
  Matrix basis(n * n, limit + 1);
  Matrix hessenberg = Matrix::Zero(limit + 1, limit);
  // The Hessenberg matrix's left null vector: its last entry is one over the relative residual.
  Vector null = Vector::Unit(limit + 1, 0);
  basis.col(0) = start.reshaped() / start.norm();
  Index size = 0;
  while (size < limit) {
    Vector next = Symmetric(op(basis.col(size).reshaped(n, n))).reshaped();
    const double length = next.norm();
    const Index column = size++;
    for (int pass = 0; pass < 2; ++pass) {
      const Vector overlap = basis.leftCols(size).transpose() * next;
      next -= basis.leftCols(size) * overlap;
      hessenberg.col(column).head(size) += overlap;
    }
    const double rest = next.norm();
    if (!(rest > 1e-14 * length)) break;
    null(size) = -null.dot(hessenberg.col(column)) / rest;
    hessenberg(size, column) = rest;
    basis.col(size) = next / rest;
    if (tolerance * std::abs(null(size)) > 1) break;
  }
  return {.states = n,
          .basis = std::move(basis),
          .projection = hessenberg.topLeftCorner(size, size),
          .remainder = hessenberg(size, size - 1)};
}

}  // namespace

MomentMap::MomentMap(Matrix mean, std::vector<Matrix> noise)
    : mean_(std::move(mean)), noise_(std::move(noise)), scale_(Vector::Ones(mean_.rows())) {
  std::erase_if(noise_, [](const Matrix& term) { return (term.array() == 0).all(); });
  Balance();
}

// Osborne's balancing, in powers of two so that it rounds nothing.
void MomentMap::Balance() {
  Matrix energy = mean_.cwiseAbs2();
  for (const Matrix& term : noise_) energy += term.cwiseAbs2();
  finite_ = std::isfinite(energy.sum());
  if (!finite_) return;
  // With a floor on the diagonal, a one-way coupling shrinks to about 1 and no further.
  energy.diagonal().setConstant(1);
  bool changed = true;
  for (int sweep = 0; changed && sweep < 50; ++sweep) {
    changed = false;
    for (Index i = 0; i < energy.rows(); ++i) {
      const double factor =
          std::exp2(std::trunc(std::log2(energy.row(i).sum() / energy.col(i).sum()) / 4));
      energy.row(i) /= factor * factor;
      energy.col(i) *= factor * factor;
      scale_(i) *= factor;
      changed = changed || factor != 1;
    }
  }
  const Matrix ratio = scale_.cwiseInverse() * scale_.transpose();
  mean_.array() *= ratio.array();
  for (Matrix& term : noise_) term.array() *= ratio.array();
}

Matrix MomentMap::ApplyNoise(const Matrix& form) const {
  Matrix result = Matrix::Zero(form.rows(), form.cols());
  for (const Matrix& term : noise_) result.noalias() += term.transpose() * (form * term);
  return result;
}

double MomentMap::Growth() const {
  if (!finite_) return HUGE_VAL;
  Eigen::EigenSolver<Matrix> eigen(mean_, /*computeEigenvectors=*/false);
  if (eigen.info() != Eigen::Success) return HUGE_VAL;
  const double noise_free = eigen.eigenvalues().cwiseAbs2().maxCoeff();
  if (noise_.empty()) return noise_free;

  // Under weak noise the answer is one of a crowd of eigenvalues, so start near the noise-free one.
  const Index n = mean_.rows();
  Matrix form = Matrix::Identity(n, n);
  if (n * (n + 1) / 2 > kKrylovSize) {
    if (const auto powers = VanishingPowers(mean_ / std::sqrt(1.01 * noise_free + 0.01))) {
      form = SumOverPowers(*powers, form);
    }
  }
  const auto apply = [this](const Matrix& x) -> Matrix {
    return mean_.transpose() * (x * mean_) + ApplyNoise(x);
  };
  const double multiplies =
      2.0 * kKrylovSize * static_cast<double>(noise_.size() + 1) * static_cast<double>(n * n * n);
  double growth = HUGE_VAL;
  for (int restart = 0; restart < kMaxRestarts; ++restart) {
    const Krylov krylov = Arnoldi(apply, form, /*tolerance=*/0);
    if (!krylov.projection.allFinite()) return HUGE_VAL;
    if (eigen.compute(krylov.projection).info() != Eigen::Success) break;
    // L keeps the semidefinite cone, so its spectral radius is its rightmost eigenvalue.
    Index best = 0;
    growth = eigen.eigenvalues().real().maxCoeff(&best);
    const Vector weights = eigen.pseudoEigenvectors().col(best).normalized();
    const double residual = krylov.remainder * std::abs(weights(weights.size() - 1));
    if (!(residual > 1e-11 * growth) || (restart + 2) * multiplies > kGrowthMultiplyBudget) break;
    form = krylov.Combine(weights);
  }
  return std::max(growth, noise_free);
}

// With T the noise-free sum and N the noise's part of L, solves X − T(N(X)) = T(source).
Matrix MomentMap::Solve(const std::vector<Matrix>& powers, const Matrix& source) const {
  const auto apply = [&](const Matrix& x) -> Matrix {
    return x - SumOverPowers(powers, ApplyNoise(x));
  };
  const Matrix target = Symmetric(SumOverPowers(powers, source));
  Matrix solution = target;
  double previous = HUGE_VAL;
  for (int restart = 0; restart < kMaxRestarts; ++restart) {
    const Matrix residual = Symmetric(target - apply(solution));
    const double size = residual.norm();
    const double goal = 1e-15 * solution.norm();
    if (!(size > 4 * goal) || (size > previous / 2 && restart > 1)) break;
    previous = size;
    const Krylov krylov = Arnoldi(apply, residual, goal / size);
    const Vector first = size * Vector::Unit(krylov.projection.rows(), 0);
    solution += krylov.Combine(krylov.projection.partialPivLu().solve(first));
  }
  return solution;
}

std::optional<Matrix> MomentMap::Sum(const Matrix& source) const {
  if (!finite_) return std::nullopt;
  const auto powers = VanishingPowers(mean_);
  if (!powers) return std::nullopt;
  if (!noise_.empty()) {
    // The equation has a solution past the edge of stability too. X ≻ 0 with X − L(X) ≻ 0 is a
    // proof of stability, however X was found.
    const Matrix proof = Solve(*powers, Matrix::Identity(mean_.rows(), mean_.rows()));
    const Matrix decrease = proof - mean_.transpose() * (proof * mean_) - ApplyNoise(proof);
    if (!decrease.allFinite() || proof.llt().info() != Eigen::Success ||
        decrease.llt().info() != Eigen::Success) {
      return std::nullopt;
    }
  }
  const Matrix units = scale_ * scale_.transpose();
  Matrix sum = Solve(*powers, source.cwiseProduct(units)).cwiseQuotient(units);
  if (!sum.allFinite()) return std::nullopt;
  return sum;
}

}  // namespace wary
