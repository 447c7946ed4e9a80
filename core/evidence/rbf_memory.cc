#include "core/evidence/rbf_memory.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "core/evidence/tuning.h"
#include "core/linalg/guards.h"

namespace wary {
namespace {

constexpr Index kFields = 6;

}  // namespace

RbfMemory::RbfMemory(Index inputs, Index states)
    : inputs_(inputs),
      states_(states),
      table_(Matrix::Zero(kCapacity, 2 + inputs + kFields * states)),
      distances_(kCapacity),
      pairs_(kMostJudged) {}

Index RbfMemory::Add() {
  ages().array() += 1;
  Index row = 0;
  if (size_ < kCapacity) {
    row = size_++;
  } else {
    const double recent = kRecentShare * static_cast<double>(kCapacity);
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
    distances = (ages().array() < latest).cast<double>() / kTinyValue;
    for (Index j = 0; j < inputs_; ++j) {
      distances += (inputs().col(j).array() - inputs()(row, j)).square();
    }
    Index neighbour = 0;
    gap = std::min(gap, distances.minCoeff(&neighbour));
    pairs_[judged++] = {row, neighbour};
  }

  for (Index i = 0; i < states_; ++i) {
    // The plant's curvature may explain an error of one motion at a distance of 1.
    const double bend = gap * Motion(i);
    double score = 0;
    for (const auto& [row, neighbour] : std::span(pairs_).first(judged)) {
      const double expected =
          std::max(noises()(neighbour, i), std::pow(errors()(neighbour, i), 2)) + bend * bend +
          std::pow(kSlightChange * changes()(row, i), 2);
      const double square = std::pow(surprises()(row, i), 2) / expected;
      score += std::min(square, kLargestContradiction);
    }
    const auto freedom = static_cast<double>(judged);
    if (score > freedom + kContradiction * std::sqrt(2 * freedom)) return true;
  }
  return false;
}

void RbfMemory::Transfer(Archive& archive) {
  archive.Count("size", size_, kCapacity);
  archive.Array("table", table_);
}

}  // namespace wary
