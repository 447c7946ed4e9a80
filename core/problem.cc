#include "core/problem.h"

#include <cmath>

namespace wary {

void Problem::Wrap(Eigen::Ref<Vector> difference) const {
  for (Index i = 0; i < states(); ++i) {
    if (period(i) > 0 && std::abs(difference(i)) > period(i) / 2) {
      difference(i) = std::remainder(difference(i), period(i));
    }
  }
}

void Problem::WrapIntoRange(Eigen::Ref<Vector> state) const {
  for (Index i = 0; i < states(); ++i) state(i) = InRange(i, state(i));
}

}  // namespace wary
