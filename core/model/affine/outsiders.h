// Finds the states that go their own smooth way, as the weather does. Feedback ties the actions to
// such a state, and its smooth errors make that tie look like a sure effect. But an effect that is
// real explains how the state's change varies from step to step, and this one only adds to that.

#ifndef WARY_CORE_MODEL_AFFINE_OUTSIDERS_H_
#define WARY_CORE_MODEL_AFFINE_OUTSIDERS_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/affine/tuning.h"

namespace wary {

// Allocates only on construction.
class Outsiders {
 public:
  explicit Outsiders(Index states)
      : last_(Eigen::ArrayX2d::Zero(states, 2)), squares_(Eigen::ArrayX3d::Zero(states, 3)) {}

  // Takes a step's change of state, and the model's error in it.
  void Add(const Vector& change, const Vector& error) {
    squares_ *= 1 - 1 / kOutsiderMemory;
    squares_.col(0) += (change.array() - last_.col(0)).square();
    squares_.col(1) += (error.array() - last_.col(1)).square();
    squares_.col(2) += error.array().square();
    last_ << change, error;
  }

  bool Has(Index state) const {
    return squares_(state, 1) < kSmoothErrors * squares_(state, 2) &&
           squares_(state, 0) < kUnexplained * squares_(state, 1);
  }

  void Transfer(Archive& archive) {
    archive.Array("last", last_);
    archive.Array("squares", squares_);
  }

 private:
  Eigen::ArrayX2d last_;
  Eigen::ArrayX3d squares_;  // Fading sums: of the change's change, the error's change, the error.
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_AFFINE_OUTSIDERS_H_
