// The activations of Gaussian units, on the processor's widest vectors.

#ifndef WARY_CORE_LINALG_GAUSSIANS_H_
#define WARY_CORE_LINALG_GAUSSIANS_H_

#include "core/algebra.h"

namespace wary {

// values[k] = exp(−½ Σⱼ sⱼ² (centres(k, j) − point[j])²), for the sharpness s. None falls below
// about 1e-90.
void Gaussians(MatrixView centres, const Vector& sharpness, const double* point, double* values);

// slopes(k, j) = ∂values[k] / ∂point[j], given those values.
void GaussianSlopes(MatrixView centres, const Vector& sharpness, const double* point,
                    const double* values, Eigen::Ref<Matrix> slopes);

}  // namespace wary

#endif  // WARY_CORE_LINALG_GAUSSIANS_H_
