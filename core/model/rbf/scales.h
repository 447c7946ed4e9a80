// Chooses one network's length scales and amplitude by climbing the evidence.

#ifndef WARY_CORE_MODEL_RBF_SCALES_H_
#define WARY_CORE_MODEL_RBF_SCALES_H_

#include "core/algebra.h"
#include "core/archive.h"

namespace wary {

// A long scale makes a signal irrelevant, or its effect nearly affine; a small amplitude leaves the
// affine part alone. Steps follow only the gradient's signs (Rprop), because its size jumps with
// every new step and every change of centres.
class RbfScales {
 public:
  explicit RbfScales(Index signals);

  // As RbfFit takes them. The amplitude is a share of the outputs' motion.
  const Vector& logs() const { return logs_; }

  void Climb(VectorView evidence_gradient);

  // The evidence is flat where a length is too long for any unit to take up that signal's curve,
  // which then passes for noise. This brings it back to where the climb can feel the curve.
  void Shorten(Index signal);

  // Starts from scales that were already climbed to.
  void Assume(VectorView logs);

  void Transfer(Archive& archive);

 private:
  Vector logs_;
  Vector strides_;  // The latest step in each, signed.
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_SCALES_H_
