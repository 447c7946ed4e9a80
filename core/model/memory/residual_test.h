// Tests a model's recent residuals against past actions. A load leaves residuals that past readings
// explain; only a wrong model of the actions leaves some that past actions explain as well.

#ifndef WARY_CORE_MODEL_MEMORY_RESIDUAL_TEST_H_
#define WARY_CORE_MODEL_MEMORY_RESIDUAL_TEST_H_

#include <algorithm>
#include <cmath>

#include "core/linalg/product.h"
#include "core/model/memory/selection.h"
#include "core/model/memory/tuning.h"

namespace wary {

struct Misfit {
  double odds = 0;  // In nats, that past actions explain the residuals.
  // The sum of squares that they explain, over that of the model's own effect of the actions. It is
  // 1 for a dead or a doubled actuator, and 4 for a reversed one.
  double size = 0;
};

// Its sums are not touched until Clear(). Allocates only on construction.
class ResidualTest {
 public:
  explicit ResidualTest(const BankShape& shape)
      : columns_(shape),
        moves_(shape, 1),
        moments_(columns_.size, columns_.size),
        effects_(shape.states),
        effect_(shape.states) {}

  // Starts afresh, on this bank. Only the actions' moves from now on are tested.
  void Clear(const Past& past) {
    moves_ = past;
    moves_.filters().setZero();
    moments_.setZero();
    effects_.setZero();
    steps_ = 0;
  }

  // Follows the bank's Act().
  void Act(VectorView action) { moves_.Act(action); }

  // `row` is the bank's, with the residual in place of the change, and is overwritten.
  void Add(Vector& row, double weight, const MemoryFit& fit) {
    const Index size = moves_.shape().action_size();
    row.segment(columns_.actions, size) = moves_.filters().tail(size);
    AddMoments(row, weight, moments_);
    SetProduct(fit.weights.rightCols(size), moves_.filters().tail(size), effect_);
    effects_ += weight * effect_.cwiseAbs2();
    ++steps_;
  }

  // Call every `interval` steps. `spare` is overwritten.
  Misfit Judge(double interval, const MemoryFit& fit, Selector& selector, MemoryFit& spare) {
    const Scored scored = selector.WithPast(moments_, steps_, false);
    Misfit misfit = {.odds = scored.odds()};
    if (misfit.odds > kProof && selector.Solve(moments_, steps_, scored.structure, spare)) {
      const Index size = moves_.shape().action_size();
      const auto moves = moments_.block(columns_.actions, columns_.actions, size, size);
      double explained = 0;
      double worth = 0;
      for (Index i = 0; i < effects_.size(); ++i) {
        const auto weights = spare.weights.row(i).tail(size);
        double squares = 0;
        for (Index j = 0; j < size; ++j) {
          const double below = weights.tail(size - j - 1).dot(moves.col(j).tail(size - j - 1));
          squares += weights(j) * (weights(j) * moves(j, j) + 2 * below);
        }
        explained += squares / spare.noise(i, i);
        worth += squares / fit.noise(i, i) / 2;
      }
      // An encoder at rest has no noise, so there any trifle would count, such as friction's.
      misfit.odds = std::min(misfit.odds, worth);
      misfit.size = explained / effects_.cwiseQuotient(spare.noise.diagonal()).sum();
    }
    const double keep = std::exp(-interval / kResidualWindow);
    moments_ *= keep;
    effects_ *= keep;
    steps_ *= keep;
    return misfit;
  }

  // `past` is the bank's.
  void Transfer(Archive& archive, const Past& past) {
    if (moves_.time() != past.time()) moves_ = past;
    archive.Part("moves", moves_);
    archive.Array("moments", moments_);
    archive.Array("effects", effects_);
    archive.Number("steps", steps_);
  }

 private:
  Columns columns_;
  Past moves_;
  Matrix moments_;
  Vector effects_;
  double steps_ = 0;

  Vector effect_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_MEMORY_RESIDUAL_TEST_H_
