// The space in which Gaussian units measure distance.

#ifndef WARY_CORE_MODEL_RBF_INPUTS_H_
#define WARY_CORE_MODEL_RBF_INPUTS_H_

#include <vector>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/problem.h"
#include "core/problem/region.h"

namespace wary {

// Maps z = (x, u) to inputs e(z). A signal is divided by half its range, so that every range is 2
// wide. A periodic state becomes a point (cos, sin) of the unit circle, so that distances wrap.
// Not thread-safe.
class RbfInputs {
 public:
  explicit RbfInputs(const Problem& problem);

  Index size() const { return static_cast<Index>(signal_.size()); }
  Index signals() const { return std::ssize(periodic_); }
  // The entry of z that an input depends on.
  Index signal(Index input) const { return signal_[input]; }
  // The change of a signal that moves the inputs by 1.
  double radius(Index signal) const { return region_.radius(signal); }

  void Embed(VectorView state, VectorView action, Vector& inputs) const;

  // The z that has these inputs.
  Vector Signals(const Vector& inputs) const;

  // Given inputs = e(z), writes the derivative of each input in its own signal.
  void Slopes(const Vector& inputs, Vector& slopes) const;

  Region& region() { return region_; }
  void Transfer(Archive& archive) { region_.Transfer(archive); }

 private:
  struct Turn {
    double angle = 0;
    double cosine = 1;
    double sine = 0;
  };

  std::vector<Index> signal_;
  std::vector<bool> periodic_;
  Region region_;
  // Each periodic state's latest, since a search tries many actions at one state.
  mutable std::vector<Turn> turns_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_INPUTS_H_
