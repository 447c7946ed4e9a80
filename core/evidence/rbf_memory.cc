#include "core/evidence/rbf_memory.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace wary {
namespace {

constexpr Index kFields = 6;

// A plant's curvature may explain an error of this many motions at a distance of 1.
constexpr double kCurvature = 1;
// A change of plant that alters a step by less than this share is not worth starting afresh.
constexpr double kSlightChange = 0.02;
constexpr double kLargestScore = 9;
constexpr Index kMostJudged = 128;

}  // namespace

RbfMemory::RbfMemory(Index inputs, Index states, Index capacity)
    : inputs_(inputs),
      states_(states),
      table_(Matrix::Zero(capacity, 2 + inputs + kFields * states)),
      distances_(capacity),
      pairs_(kMostJudged) {}

Index RbfMemory::Add() {
  ages().array() += 1;
  Index row = 0;
  if (size_ < capacity()) {
    row = size_++;
  } else {
    const double recent = static_cast<double>(capacity()) / 3;
    (ages().array() > recent)
        .select(leverages().rowwise().sum().array(), std::numeric_limits<double>::infinity())
        .minCoeff(&row);
  }
  ages()(row) = 0;
  return row;
}

void RbfMemory::DropFrom(double age) {
  for (Index row = size_ - 1; row >= 0; --row) {
    if (ages()(row) >= age) table_.row(row) = table_.row(--size_);
  }
}

double RbfMemory::Motion(Index state) {
  if (size_ == 0) return 0;
  const auto seen = changes().col(state);
  const auto size = seen.cwiseAbs().cwiseMin((seen - errors().col(state)).cwiseAbs());
  return (size.array() / (1 + remoteness().array())).maxCoeff();
}

bool RbfMemory::Contradicted(double latest) {
  double gap = std::numeric_limits<double>::infinity();
  auto distances = distances_.head(size_).array();
  Index judged = 0;
  for (Index row = 0; row < size_ && judged < kMostJudged; ++row) {
    if (ages()(row) >= std::min(latest, double{kMostJudged})) continue;
    distances = (ages().array() < latest).cast<double>() * 1e100;
    for (Index j = 0; j < inputs_; ++j) {
      distances += (inputs().col(j).array() - inputs()(row, j)).square();
    }
    Index neighbour = 0;
    gap = std::min(gap, distances.minCoeff(&neighbour));
    pairs_[judged++] = {row, neighbour};
  }

  for (Index i = 0; i < states_; ++i) {
    const double bend = kCurvature * gap * Motion(i);
    double score = 0;
    for (const auto& [row, neighbour] : std::span(pairs_).first(judged)) {
      const double expected =
          std::max(noises()(neighbour, i), std::pow(errors()(neighbour, i), 2)) + bend * bend +
          std::pow(kSlightChange * changes()(row, i), 2);
      score += std::min(std::pow(surprises()(row, i), 2) / expected, kLargestScore);
    }
    // Three deviations above the mean of a χ² variable.
    const auto freedom = static_cast<double>(judged);
    if (score > freedom + 3 * std::sqrt(2 * freedom)) return true;
  }
  return false;
}

void RbfMemory::Transfer(Archive& archive) {
  archive.Count("size", size_, capacity());
  archive.Array("table", table_);
}

}  // namespace wary
