// The inner loops of Gaussian units and of their fit, on the processor's widest vectors. As with
// strips.h, results are the same bit for bit at any width: a sum is kept in kLanes parts, which are
// added in a fixed order at the end. Points have no more inputs than an RBF session can have. Only
// a constructor allocates.

#ifndef WARY_CORE_LINALG_GAUSSIAN_KERNELS_H_
#define WARY_CORE_LINALG_GAUSSIAN_KERNELS_H_

#include "core/algebra.h"

namespace wary {

inline constexpr Index kLanes = 8;

// The next multiple of kLanes.
constexpr Index Padded(Index count) { return (count + kLanes - 1) / kLanes * kLanes; }

// Sets each value, which is at most 0, to its exponential. None falls below about 1e-90.
void Exponentiate(double* values, Index count);

// values(k) = exp(−½ Σⱼ sⱼ² (centres(k, j) − point(j))²), for the sharpness s.
void Gaussians(MatrixView centres, VectorView sharpness, VectorView point,
               Eigen::Ref<Vector> values);

// A weighted sum of such Gaussians, laid out for speed.
class GaussianSum {
 public:
  GaussianSum(Index inputs, Index max_units);

  void Set(MatrixView centres, VectorView sharpness, VectorView weights);

  double At(const double* point) const;
  // Also adds the sum's gradient to `gradient`.
  double At(const double* point, double* gradient) const;

 private:
  template <bool kWithGradient>
  double Sum(const double* point, double* gradient) const;

  Index blocks_ = 0;
  Vector falls_;  // Of the exponent to base 2, per squared offset in each input.
  Matrix table_;  // A column for each kLanes units: their centres input by input, then weights.
};

// column −= columns × shares.
void SubtractColumns(MatrixView columns, VectorView shares, Eigen::Ref<Vector> column);

// Takes from each column its component along a unit vector. The height is a multiple of kLanes.
void RemoveComponent(VectorView unit, Eigen::Ref<Matrix> columns);

}  // namespace wary

#endif  // WARY_CORE_LINALG_GAUSSIAN_KERNELS_H_
