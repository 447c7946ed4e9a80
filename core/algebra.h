// Short names for the Eigen types used throughout the core.

#ifndef WARY_CORE_ALGEBRA_H_
#define WARY_CORE_ALGEBRA_H_

#include <Eigen/Core>

namespace wary {

using Index = Eigen::Index;
using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Views for parameters. Passing an expression to one allocates, so the step path passes storage.
using VectorView = const Eigen::Ref<const Vector>&;
using MatrixView = const Eigen::Ref<const Matrix>&;

}  // namespace wary

#endif  // WARY_CORE_ALGEBRA_H_
