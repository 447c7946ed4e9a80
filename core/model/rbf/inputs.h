// The space in which Gaussian units measure distance.

#ifndef WARY_CORE_MODEL_RBF_INPUTS_H_
#define WARY_CORE_MODEL_RBF_INPUTS_H_

#include <vector>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/problem.h"

namespace wary {

// Maps z = (x, u) to inputs e(z). A signal is divided by half its range, so that every range is 2
// wide. A periodic state becomes a point (cos, sin) of the unit circle, so that distances wrap.
// The map is fixed at construction: later changes of the action limits do not move it.
// Not thread-safe.
class RbfInputs {
 public:
  explicit RbfInputs(const Problem& problem);

  Index size() const { return static_cast<Index>(signal_.size()); }
  Index signals() const { return radius_.size(); }
  // The entry of z that an input depends on.
  Index signal(Index input) const { return signal_[input]; }
  // The change of a signal that moves the inputs by 1.
  double radius(Index signal) const { return radius_(signal); }

  auto state_radii() const { return radius_.head(states_); }

  // The length of an offset between states, in radii.
  double Length(VectorView offset) const { return offset.cwiseQuotient(state_radii()).norm(); }
  // A quadratic form's mean at one radius from its centre in every state.
  double Size(const Matrix& form) const { return form.diagonal().dot(state_radii().cwiseAbs2()); }

  void Embed(VectorView state, VectorView action, Vector& inputs) const;

  // Given inputs = e(z), writes the derivative of each input in its own signal.
  void Slopes(const Vector& inputs, Vector& slopes) const;

  void Transfer(Archive& archive) { archive.Array("radius", radius_); }

 private:
  struct Turn {
    double angle = 0;
    double cosine = 1;
    double sine = 0;
  };

  Index states_;
  std::vector<Index> signal_;
  std::vector<bool> periodic_;
  Vector radius_;
  // Each periodic state's latest, since a search tries many actions at one state.
  mutable std::vector<Turn> turns_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_INPUTS_H_
