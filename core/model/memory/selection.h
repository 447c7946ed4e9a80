// Bayesian regression of the readings' change on part of a Bank's row, and its evidence:
//
//   y' − y = W r + η,   η ~ N(0, S),   column c of W ~ N(0, S / λc),
//
//   log p = −(t log det S + n Σc log(Lcc² / λc)) / 2 + a constant,
//
// over t steps of n readings, where L Lᵀ = moments + diag λ. The actions' columns come last, so one
// Cholesky factor scores every number of action filters.

#ifndef WARY_CORE_MODEL_MEMORY_SELECTION_H_
#define WARY_CORE_MODEL_MEMORY_SELECTION_H_

#include <algorithm>
#include <cmath>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/memory/bank.h"

namespace wary {

// Which columns a regression uses.
struct Structure {
  bool levels = false;
  Index reading_filters = 0;
  Index action_filters = 0;
  bool past = true;  // If not, the action's level stands in place of its filters.
  double ridge = 1;  // λ of the actions' columns.
};

struct Scored {
  Structure structure;
  double evidence = -HUGE_VAL;  // In nats.
  double inert = -HUGE_VAL;     // That of the best rival in which the actions do nothing.

  // Takes the better of each.
  bool Merge(const Scored& other) {
    inert = std::max(inert, other.inert);
    if (!(other.evidence > evidence)) return false;
    structure = other.structure;
    evidence = other.evidence;
    return true;
  }
  // The log odds that the actions matter.
  double odds() const { return evidence - inert; }
};

// A posterior, over all of a Bank's regressors. Those that it does not use have weight 0.
struct MemoryFit {
  explicit MemoryFit(const BankShape& shape);
  void Transfer(Archive& archive);

  Matrix weights;     // W
  Matrix noise;       // S
  Matrix covariance;  // V, such that a prediction's ignorance is S × rᵀ V r.
};

// Holds scratch, and the prior. Not thread-safe. Allocates only on construction.
class Selector {
 public:
  explicit Selector(const BankShape& shape);

  // Scales the prior to noise of these variances, as far as `steps` can tell them. Any units will
  // then do. A reading that the moments show never to have changed says nothing of that.
  void Calibrate(const Matrix& moments, VectorView noise, double steps);
  void Uncalibrate() { unit_.setOnes(); }

  // Each takes the lower triangle of a Bank's moments, and the steps that they are worth.

  // The best model of the readings alone, without a past.
  Scored Memoryless(const Matrix& moments, double steps);
  // The best model with a past.
  Scored WithPast(const Matrix& moments, double steps, bool levels);
  // The posterior. Returns false, leaving the fit alone, if it is not finite.
  bool Solve(const Matrix& moments, double steps, const Structure& structure, MemoryFit& fit);

  // The least share of an action's latest change that the readings and earlier actions do not
  // explain. It is 0 under a controller that adds no dither, and small until they add up to a scale
  // or so.
  double Excitation(const Matrix& moments);

  void Transfer(Archive& archive) { archive.Array("unit", unit_); }

 private:
  // Lists the structure's columns and their λ, then the changes'.
  void List(const Structure& structure);
  void Append(Index first, Index count, double precision);
  void Factor(const Matrix& moments);
  // Scores each number of groups of the actions' columns.
  Scored Scan(const Matrix& moments, double steps, Structure structure);
  Scored OverRidges(const Matrix& moments, double steps, Structure structure);

  BankShape shape_;
  Columns columns_;
  Vector unit_;  // Each reading's noise variance, over that which kReadingPrior suits.

  Index count_ = 0;  // Of listed columns.
  Eigen::VectorX<Index> listed_;
  Vector precisions_;
  Matrix factor_, inverse_, residual_, square_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_MEMORY_SELECTION_H_
