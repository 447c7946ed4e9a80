// The latest steps of a plant, kept for refitting. A step's next state is usually the following
// step's state, so it is stored once, and in single precision: the store is most of a session.

#ifndef WARY_CORE_EVIDENCE_STEP_STORE_H_
#define WARY_CORE_EVIDENCE_STEP_STORE_H_

#include <algorithm>
#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/base/record_parts.h"
#include "core/linalg/batch.h"

namespace wary {

// A ring of entries (x, u), numbered from the first ever added. Allocates only on construction and
// in Transfer(). Values must be smaller than kHugeValue.
class StepStore {
 public:
  StepStore(Index states, Index actions, Index capacity)
      : states_(states), entries_(Eigen::MatrixXf::Zero(states + actions, capacity)) {}

  Index capacity() const { return entries_.cols(); }
  std::int64_t begin() const { return std::max(begin_, end_ - capacity()); }
  // The last entry holds only a next state, so no step starts there.
  std::int64_t end() const { return std::max(begin(), end_ - 1); }
  // Whether a step has been overwritten since the start or the last Keep().
  bool overflowed() const { return dropped_ || begin() > begin_; }

  void Add(const Vector& point, VectorView next) {
    const bool continues =
        end_ > begin_ && Entry(end_ - 1).head(states_) == point.head(states_).cast<float>();
    Entry(continues ? end_ - 1 : end_++) = point.cast<float>();
    auto last = Entry(end_++);
    last.head(states_) = next.cast<float>();
    last(states_) = kNoAction;
  }

  // Takes back the latest step.
  void Retract() {
    if (end() > begin()) Entry(end() - 1)(states_) = kNoAction;
  }

  // Copies steps into the rows, from entry `index` on, until the rows are full or `index` reaches
  // end(). Returns how many. The other rows become zeros.
  Index Get(std::int64_t& index, Batch points, Batch& changes) const {
    const Index size = entries_.rows();
    const Index states = states_;
    const float* entry = &entries_(0, index % capacity());
    Index count = 0;
    for (const std::int64_t last = end(); index < last && count < kBatchSteps; ++index) {
      const float* const next =
          entry + size == entries_.data() + entries_.size() ? entries_.data() : entry + size;
      if (entry[states] != kNoAction) {
        for (Index i = 0; i < states; ++i) {
          points(count, i) = entry[i];
          changes(count, i) = double{next[i]} - entry[i];
        }
        for (Index i = states; i < size; ++i) points(count, i) = entry[i];
        ++count;
      }
      entry = next;
    }
    if (count < kBatchSteps) {
      points.bottomRows(kBatchSteps - count).setZero();
      changes.bottomRows(kBatchSteps - count).setZero();
    }
    return count;
  }

  // Drops all but the latest steps, and leaves at least half of the store free.
  void Keep(std::int64_t steps) {
    std::int64_t first = end();
    while (steps > 0 && first > std::max(begin(), end_ - capacity() / 2)) {
      if (Entry(--first)(states_) != kNoAction) --steps;
    }
    begin_ = first;
    dropped_ = false;
  }

  // Steps that were never added count as overwritten.
  void NoteDropped() { dropped_ = true; }

  void Save(RunWriter runs) const {
    for (std::int64_t k = begin(); k < end(); ++k) {
      const Vector point = entries_.col(k % capacity()).cast<double>();
      const Vector next = entries_.col((k + 1) % capacity()).head(states_).cast<double>();
      if (point(states_) != kNoAction) runs.Add(point, next - point.head(states_));
    }
  }

  void Transfer(Archive& archive) {
    archive.Count("end", end_, kMaxCount);
    archive.Count("begin", begin_, end_);
    archive.Count("dropped", dropped_, true);
    auto used = entries_.leftCols(std::min<std::int64_t>(end_, capacity()));
    Matrix wide = used.cast<double>();
    archive.Array("entries", wide);
    used = wide.cwiseMax(-kNoAction).cwiseMin(kNoAction).cast<float>();
  }

 private:
  static constexpr float kNoAction = 1e38F;

  Eigen::MatrixXf::ColXpr Entry(std::int64_t index) { return entries_.col(index % capacity()); }

  Index states_;
  Eigen::MatrixXf entries_;
  std::int64_t begin_ = 0;
  std::int64_t end_ = 0;
  bool dropped_ = false;
};

}  // namespace wary

#endif  // WARY_CORE_EVIDENCE_STEP_STORE_H_
