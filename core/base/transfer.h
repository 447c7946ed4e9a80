// Transfers only the part of a matrix that is in use. The rest need not be initialised, so it takes
// no space in a snapshot, nor in memory until it is first written.

#ifndef WARY_CORE_BASE_TRANSFER_H_
#define WARY_CORE_BASE_TRANSFER_H_

#include <string>
#include <string_view>

#include "core/algebra.h"
#include "core/archive.h"

namespace wary {

inline void TransferBlock(Archive& archive, std::string_view name, Eigen::Ref<Matrix> block) {
  archive.Enter(name);
  for (Index k = 0; k < block.cols(); ++k) {
    auto column = block.col(k);
    archive.Array(std::to_string(k), column);
  }
  archive.Leave();
}

inline void TransferLower(Archive& archive, std::string_view name, Eigen::Ref<Matrix> square) {
  archive.Enter(name);
  for (Index k = 0; k < square.cols(); ++k) {
    auto column = square.col(k).tail(square.rows() - k);
    archive.Array(std::to_string(k), column);
  }
  archive.Leave();
}

}  // namespace wary

#endif  // WARY_CORE_BASE_TRANSFER_H_
