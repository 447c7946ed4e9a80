// Many positive definite systems of one size, one to a row, so that all are factorised together.
//
// Row i of `lower` is the lower triangle of system i, column by column, but row i of `diagonal`
// replaces its diagonal. With p unknowns, each call costs about p³/6 per row and allocates nothing.

#ifndef WARY_CORE_LINALG_ROW_SYSTEMS_H_
#define WARY_CORE_LINALG_ROW_SYSTEMS_H_

#include "core/algebra.h"
#include "core/linalg/batch.h"

namespace wary {

// The columns of Workspace that any call takes.
Index RowSystemsWorkspace(Index unknowns);

// Replaces each row of `values` by its system's solution for that right-hand side.
void SolveRowSystems(const Matrix& lower, const Matrix& diagonal, Matrix& values, Workspace work);

// Sets each row of `result` to the diagonal of its system's inverse, from the systems' LDLᵀ
// factors. Each column of L is stored with D in place of its unit diagonal, and is followed by one
// entry that is passed over.
void InvertRowFactors(const Matrix& factors, Matrix& result, Workspace work);

}  // namespace wary

#endif  // WARY_CORE_LINALG_ROW_SYSTEMS_H_
