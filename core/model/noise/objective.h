// What the error model minimises. A step t has the error r, the features φ, the covariance
// P = P₀ + Σₖ Tₖ φφᵀ Tₖᵀ, and the share f of its noise that the forward model has not fitted away.
// Term k is Tₖ = Cₖ + gₖ bₖ eₖᵀ: free columns, plus noise gₖ on the gain of an action, whose effect
// is bₖ and whose feature eₖ picks out. With n states and N = 1 + Σ f,
//
//   2J = Σₜ [f log det P + ρ(rᵀP⁻¹r)]              the Gaussian likelihood, but for gross steps
//      + m [log det P₀ + tr(D P₀⁻¹)]               inverse Wishart, about a diagonal D
//      + Σ S(c; n a, σₖ), over each column c of each Cₖ
//      + Σₖ [S(gₖ bₖ; a, σ′) + w (gₖ − ĝₖ)²]       about the gain noise ĝ that is assumed at first
//
//   ρ(s) = s up to L = kGrossSurprise + 2n, and L (1 + log(s / L)) beyond
//   S(c; a, σ) = a log(1 + cᵀ I c / (N σ))
//
// The likelihood finds the right second moments whatever the noise's real distribution. I is the
// Fisher information of a column, so cᵀ I c / N is about its share of the noise. S is a Student-t
// prior on that share: it pulls one well below σ to zero and leaves a larger one be. So noise is
// additive until the data say otherwise, and then multiplies as few inputs as they allow.
//
//   a = kNoisePriorFreedom      1 / σₖ = 1 / kColumnPriorShare + N kLargeTermHold shareₖ / (n a)
//   σ′ = 1 / √N                 w = kYouthPerWeight / (1 + N / kAssumedGainFade)
//   m = n + 1, which makes any correlation as likely as another
//
// where shareₖ is that of all Cₖ, at most 1. I, σₖ and D are held fixed within a refit.

#ifndef WARY_CORE_MODEL_NOISE_OBJECTIVE_H_
#define WARY_CORE_MODEL_NOISE_OBJECTIVE_H_

#include <Eigen/Cholesky>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/linalg/batch.h"

namespace wary {

// Gathers the gradient of −J and its curvature, in white coordinates: there P₀ = I and the typical
// P is diagonal, so the curvature nearly splits by state. Call Begin(), AddSteps() for each batch,
// and then the rest in their order. Allocates only on construction.
class NoiseObjective {
 public:
  struct Derivatives {
    double slope = 0;
    double curvature = 0;
  };

  NoiseObjective(Index states, Index features, Index terms);

  void Begin(const Matrix& additive, const Matrix& typical);
  const Matrix& whiten() const { return whiten_; }
  const Matrix& colour() const { return colour_; }  // Its inverse.

  // Adds the first `count` rows; the others must be zeros. `factors` holds the Tₖφ, and is
  // overwritten.
  void AddSteps(Index count, const Batch& features, Batch& factors, const Batch& residuals,
                const BatchColumn& freedom, Workspace work);
  void EndSteps();
  // In the gain noise of term k, for an effect in white coordinates. The curvature is raised so
  // that their ratio is the step to take.
  Derivatives InGain(Index k, const Vector& effect, double noise, double assumed) const;
  // `columns` are the Cₖ in white coordinates, one below the other.
  void AddColumnPrior(const Matrix& columns);
  void AddAdditivePrior(const Vector& diagonal);

  // The columns of Workspace that AddSteps() takes.
  Index workspace() const;

  double steps() const { return 1 + freedom_; }  // N
  // Halves with every step, since real noise may be any amount from a first guess.
  double guess_share() const;
  // The mean of P − P₀, in which a step counts as little as the forward model lets it.
  auto mean_excess() const { return spread_ / (1 + weight_); }

  // Twice the gradient in P₀, and for each state twice the information in its variance.
  const Matrix& additive_slope() const { return slope_; }
  const Vector& additive_information() const { return precision_; }

  // The gradient in the Cₖ. The curvature in row i of any of them is the system in row i of
  // curvature(), as row_systems.h takes it, with the diagonal information() + prior_curvature().
  const Matrix& term_slope() const { return term_gradient_; }
  const Matrix& curvature() const { return curvature_; }
  const Matrix& information() const { return information_; }
  const Matrix& prior_curvature() const { return prior_curvature_; }

  void Transfer(Archive& archive);

 private:
  Matrix colour_, whiten_;
  // Sums over the steps.
  double freedom_ = 0;
  double weight_ = 0;
  Matrix spread_;         // Σ weight × (P − P₀).
  Matrix slope_;          // Σ ρ′ P⁻¹rrᵀP⁻¹ − f P⁻¹.
  Vector precision_;      // Σ f diag P⁻¹.
  Matrix term_gradient_;  // Stacked as the terms are.
  Matrix curvature_;      // Row i: the lower triangle of Σ f (P⁻¹)ᵢᵢ φφᵀ.

  Matrix information_, prior_curvature_, square_, spare_;
  Eigen::LLT<Matrix> cholesky_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_NOISE_OBJECTIVE_H_
