// The inner loop of modified Gram-Schmidt, on the processor's widest vectors.

#ifndef WARY_CORE_LINALG_GRAM_SCHMIDT_H_
#define WARY_CORE_LINALG_GRAM_SCHMIDT_H_

#include "core/algebra.h"

namespace wary {

inline constexpr Index kLanes = 8;

// The next height that RemoveComponent() accepts.
constexpr Index Padded(Index rows) { return (rows + kLanes - 1) / kLanes * kLanes; }

// Takes from each column its component along a unit vector.
void RemoveComponent(VectorView unit, Eigen::Ref<Matrix> columns);

}  // namespace wary

#endif  // WARY_CORE_LINALG_GRAM_SCHMIDT_H_
