// A small matrix for each step of a Batch, with each entry in a column of its own.

#ifndef WARY_CORE_LINALG_STEP_MATRICES_H_
#define WARY_CORE_LINALG_STEP_MATRICES_H_

#include "core/algebra.h"
#include "core/linalg/batch.h"

namespace wary {

// A view of a batch whose columns hold the entries column by column.
struct StepMatrices {
  static StepMatrices Of(Batch batch, Index rows) {
    return {batch.data(), rows, batch.cols() / rows, 1, rows};
  }

  StepMatrices transpose() const { return {data, columns, rows, column_stride, row_stride}; }
  double* At(Index i, Index j) const {
    return data + (i * row_stride + j * column_stride) * kBatchSteps;
  }
  Eigen::Map<BatchColumn, Eigen::Aligned16> operator()(Index i, Index j) const {
    return Eigen::Map<BatchColumn, Eigen::Aligned16>(At(i, j));
  }

  double* data;
  Index rows, columns;
  Index row_stride, column_stride;
};

// result = left × right for each step. The result overlaps neither operand.
void MultiplyEach(const StepMatrices& left, const StepMatrices& right, const StepMatrices& result);

// Inverts each step's positive definite matrix in place, from its lower triangle. Takes a column of
// Workspace for each row.
void InvertEach(const StepMatrices& square, Workspace work);

}  // namespace wary

#endif  // WARY_CORE_LINALG_STEP_MATRICES_H_
