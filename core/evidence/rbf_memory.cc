#include "core/evidence/rbf_memory.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/transfer.h"
#include "core/evidence/tuning.h"
#include "core/linalg/guards.h"

namespace wary {
namespace {

constexpr Index kFields = 7;

}  // namespace

RbfMemory::RbfMemory(Index inputs, Index states, Index capacity)
    : inputs_(inputs),
      states_(states),
      table_(capacity, kFirstInput + inputs + kFields * states),
      distances_(capacity),
      load_(states) {
  pairs_.reserve(kMostJudged);
}

Index RbfMemory::Add() {
  ages().array() += 1;
  Index row = 0;
  if (size_ < capacity()) {
    row = size_++;
  } else {
    (ages().array() > double{kMostJudged})
        .select(leverages().rowwise().sum().array(), std::numeric_limits<double>::infinity())
        .minCoeff(&row);
  }
  table_.row(row).setZero();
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

RbfMemory::Verdict RbfMemory::Judge(double latest) {
  if (large()) latest = std::max(latest, kMostJudged / 2.0);
  auto distances = distances_.head(size_).array();
  pairs_.clear();
  for (Index row = 0; row < size_ && std::ssize(pairs_) < kMostJudged; ++row) {
    if (ages()(row) >= std::min(latest, double{kMostJudged})) continue;
    distances = (ages().array() < latest).cast<double>() / kTinyValue;
    for (Index j = 0; j < inputs_; ++j) {
      distances += (inputs().col(j).array() - inputs()(row, j)).square();
    }
    Index neighbour = 0;
    const double gap = distances.minCoeff(&neighbour);
    pairs_.push_back({row, neighbour, gap});
  }

  // Where there are few inputs, the steps lie close, and the nearest pair speaks for all.
  if (!large() && !pairs_.empty()) {
    const double gap = std::ranges::min(pairs_, {}, &Pair::gap).gap;
    if (gap > kFamiliarGap) return Verdict::kSamePlant;
    for (Pair& pair : pairs_) pair.gap = gap;
  }

  Verdict verdict = Verdict::kSamePlant;
  load_.setZero();
  for (Index i = 0; i < states_; ++i) {
    const double motion = Motion(i);
    if (!Contradicted(i, 0, motion)) continue;
    // The median, since the first of these steps may be from before the load.
    auto seen = distances_.head(std::ssize(pairs_));
    for (Index k = 0; k < seen.size(); ++k) seen(k) = surprises()(pairs_[k].row, i);
    std::sort(seen.begin(), seen.end());
    load_(i) = (seen(seen.size() / 2) + seen((seen.size() - 1) / 2)) / 2;
    if (Contradicted(i, load_(i), motion)) return Verdict::kChangedPlant;
    verdict = Verdict::kLoad;
  }
  return verdict;
}

bool RbfMemory::Contradicted(Index state, double offset, double motion) {
  double score = 0;
  for (const auto& [row, neighbour, gap] : pairs_) {
    // The plant's curvature may explain an error of one motion at a distance of 1.
    const double bend = gap * motion;
    const double expected =
        std::max(noises()(neighbour, state), std::pow(errors()(neighbour, state), 2)) +
        bend * bend + std::pow(kSlightChange * changes()(row, state), 2);
    const double square = std::pow(surprises()(row, state) - offset, 2) / expected;
    score += std::min(square, kClearOfChance);
  }
  const auto freedom = static_cast<double>(pairs_.size());
  if (large()) return score > freedom * kClearOfChance * 2 / 3;
  return score > freedom + std::sqrt(2 * freedom * kClearOfChance);
}

void RbfMemory::AddLoad(double latest) {
  for (Index row = 0; row < size_; ++row) {
    if (ages()(row) >= latest) {
      changes().row(row) += load_;
    } else {
      errors().row(row) = surprises().row(row) -= load_;
    }
  }
}

void RbfMemory::Transfer(Archive& archive) {
  archive.Count("size", size_, capacity());
  TransferBlock(archive, "table", table_.topRows(size_));
}

}  // namespace wary
