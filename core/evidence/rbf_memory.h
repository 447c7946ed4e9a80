// The bounded store of real steps that the forward model and its error model are fitted to.

#ifndef WARY_CORE_EVIDENCE_RBF_MEMORY_H_
#define WARY_CORE_EVIDENCE_RBF_MEMORY_H_

#include <cstdint>
#include <vector>

#include "core/algebra.h"
#include "core/archive.h"

namespace wary {

// A row per step, in no order. When full, it keeps the steps that Judge() would look at, and
// replaces whichever older step the others predict best, so a long rest at the setpoint erases
// nothing known elsewhere.
class RbfMemory {
 public:
  static constexpr Index kLeastCapacity = 1024;
  // Judge() looks at no more steps.
  static constexpr Index kMostJudged = 128;

  enum class Verdict : std::uint8_t { kSamePlant, kLoad, kChangedPlant };

  RbfMemory(Index inputs, Index states, Index capacity);

  Index size() const { return size_; }
  Index capacity() const { return table_.rows(); }
  bool large() const { return capacity() > kLeastCapacity; }

  // Returns the row for a new step, whose age is 0. The caller fills in the rest.
  Index Add();
  // Drops every step of at least this age.
  void DropFrom(double age);

  // How many steps were added after each one.
  auto ages() { return table_.col(0).head(size_); }
  // How far outside the region each one began, in half ranges, squared.
  auto remoteness() { return table_.col(1).head(size_); }
  // 1 for each that the latest fit took to have ended against a stop, and otherwise 0.
  auto stopped() { return table_.col(2).head(size_); }
  auto inputs() { return table_.block(0, kFirstInput, size_, inputs_); }
  // The rest have a column per state.
  auto changes() { return Field(0); }          // x' − x
  auto noises() { return Field(1); }           // The error model's variance.
  auto errors() { return Field(2); }           // Of the prediction from all other steps.
  auto model_variances() { return Field(3); }  // The model's variance in that prediction.
  auto leverages() { return Field(4); }        // The step's share in its own prediction.
  auto surprises() { return Field(5); }        // The error of the prediction made before the step.
  auto variances() { return Field(6); }        // The variance by which the step counts in the fit.

  // The variance that these steps gain for being remote. Half a range outside the region, a change
  // says no more than its own size, so that no runaway or spike proves a curve inside.
  auto Blur(Index state, Index first, Index count) {
    return (remoteness().segment(first, count).array() *
            changes().col(state).segment(first, count).array())
        .square();
  }

  // For each state, the largest change in a step that was no spike. Remote steps count for less.
  double Motion(Index state);

  // Whether the latest steps contradict the older ones, and whether only by a constant: a load.
  // Surprises that are all far from the older steps, or where the older steps fit as badly, show
  // only that the model has more to learn. A large model takes long to learn again, and has more
  // places where it fails for a few steps, as at a stop. So most of many steps must contradict it.
  Verdict Judge(double latest);
  // Makes the older steps what they would have been under the load that Judge() just found.
  void AddLoad(double latest);

  void Transfer(Archive& archive);

 private:
  static constexpr Index kFirstInput = 3;  // The table's column.

  // A recent step, the nearest older one, and the square of their distance.
  struct Pair {
    Index row, neighbour;
    double gap;
  };

  Eigen::Block<Matrix> Field(Index field) {
    return table_.block(0, kFirstInput + inputs_ + field * states_, size_, states_);
  }

  // Whether the judged steps' surprises in this state, less the offset, are too large.
  bool Contradicted(Index state, double offset, double motion);

  Index inputs_;
  Index states_;
  Index size_ = 0;
  Matrix table_;

  Vector distances_, load_;
  std::vector<Pair> pairs_;
};

}  // namespace wary

#endif  // WARY_CORE_EVIDENCE_RBF_MEMORY_H_
