// Transfers only the part of a matrix that is in use. The rest need not be initialised, so it takes
// no space in a snapshot, nor in memory until it is first written.

#ifndef WARY_CORE_BASE_TRANSFER_H_
#define WARY_CORE_BASE_TRANSFER_H_

#include <cstddef>
#include <string_view>

#include "core/algebra.h"
#include "core/archive.h"

namespace wary {

inline void TransferBlock(Archive& archive, std::string_view name, Eigen::Ref<Matrix> block) {
  for (auto column : block.colwise()) archive.Array(name, column);
}

inline void TransferLower(Archive& archive, std::string_view name, Eigen::Ref<Matrix> square) {
  for (Index k = 0; k < square.cols(); ++k) {
    archive.Numbers(name, {&square(k, k), static_cast<std::size_t>(square.rows() - k)});
  }
}

}  // namespace wary

#endif  // WARY_CORE_BASE_TRANSFER_H_
