#include "core/problem/problem.h"

namespace wary {

void Problem::Wrap(Eigen::Ref<Vector> difference) const {
  for (Index i = 0; i < states(); ++i) difference(i) = Wrapped(i, difference(i));
}

void Problem::WrapIntoRange(Eigen::Ref<Vector> state) const {
  for (Index i = 0; i < states(); ++i) state(i) = InRange(i, state(i));
}

}  // namespace wary
