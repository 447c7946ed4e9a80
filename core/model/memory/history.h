// The latest steps of a plant in time order, from which filters can be run again.

#ifndef WARY_CORE_MODEL_MEMORY_HISTORY_H_
#define WARY_CORE_MODEL_MEMORY_HISTORY_H_

#include <algorithm>
#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"

namespace wary {

// A reading, and the command that answered it.
struct Sample {
  Sample Unweighed() const { return {reading, sent, acting, 0, restart, disturbance}; }

  VectorView reading;  // Estimated, where it was missing.
  VectorView sent;
  VectorView acting;  // What a model without memory takes to act: the command of delay_steps ago.
  double weight;      // Of the step that led to the reading, as evidence. 0: none.
  bool restart;       // The reading does not follow from the last.
  VectorView disturbance;  // As measured with the reading.
};

// A ring. Allocates only on construction.
class History {
 public:
  static constexpr Index kCapacity = 256;

  History(Index states, Index actions, Index disturbances)
      : states_(states),
        actions_(actions),
        disturbances_(disturbances),
        samples_(states + 2 * actions + disturbances + 2, kCapacity) {}

  Index size() const { return std::min<std::int64_t>(added_, kCapacity); }
  // Whether it still begins with the first sample ever added.
  bool whole() const { return added_ <= kCapacity; }

  void Add(const Sample& sample) {
    samples_.col(added_++ % kCapacity) << sample.reading, sample.sent, sample.acting,
        sample.disturbance, sample.weight, sample.restart ? 1 : 0;
  }

  // Calls `visit` with the sample that was added this many before the latest.
  template <typename Visit>
  void With(Index ago, const Visit& visit) const {
    const auto column = samples_.col((added_ - 1 - ago) % kCapacity);
    visit(Sample{column.head(states_), column.segment(states_, actions_),
                 column.segment(states_ + actions_, actions_), column(column.size() - 2),
                 column(column.size() - 1) != 0,
                 column.segment(states_ + 2 * actions_, disturbances_)});
  }

  // One command of that sample, or of the oldest if that has gone.
  double Sent(Index ago, Index action) const {
    return samples_(states_ + action, (added_ - 1 - std::min(ago, size() - 1)) % kCapacity);
  }

  // Takes the weight from all but the latest samples.
  void Disown(Index kept) {
    for (Index ago = kept; ago < size(); ++ago)
      samples_(samples_.rows() - 2, (added_ - 1 - ago) % kCapacity) = 0;
  }

  void Transfer(Archive& archive) {
    archive.Count("added", added_, kMaxCount);
    auto used = samples_.leftCols(size());
    archive.Array("samples", used);
  }

 private:
  Index states_, actions_, disturbances_;
  Matrix samples_;
  std::int64_t added_ = 0;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_MEMORY_HISTORY_H_
