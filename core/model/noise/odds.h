// Whether noise varies at all. An error model with many weights always fits some chance, and a
// planner would go far out of its way for a few percent less noise.

#ifndef WARY_CORE_MODEL_NOISE_ODDS_H_
#define WARY_CORE_MODEL_NOISE_ODDS_H_

#include <cmath>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/noise/error_model.h"
#include "core/model/noise/refit.h"

namespace wary {

// The log odds are the nats by which the error model outdoes a constant variance over a sweep, less
// the half nat that each weight of a term gains by chance. Each state is judged at its best overall
// size, and only for the model: one without noise says nothing of the others. Allocates only on
// construction.
class NoiseOdds {
 public:
  explicit NoiseOdds(Index states)
      : squares_(Eigen::ArrayXd::Zero(states)), surprises_(squares_), log_noises_(squares_) {}

  // The probability that the noise varies.
  double share() const { return share_; }
  // Mixes a covariance of the model's with its typical one, by those odds.
  void Temper(const ErrorModel& model, Matrix& covariance) const {
    covariance = share_ * covariance + (1 - share_) * model.typical_covariance();
  }

  void Add(const RefitBatch& batch) {
    const auto freedom = batch.freedom.head(batch.count);
    freedom_ += freedom.sum();
    for (Index i = 0; i < squares_.size(); ++i) {
      const auto squares = batch.residuals.col(i).head(batch.count).array().square();
      const auto noises = batch.noises.col(i).head(batch.count).array();
      squares_(i) += squares.sum();
      surprises_(i) += (squares / noises).sum();
      log_noises_(i) += (freedom * noises.log()).sum();
    }
  }

  // Ends a sweep.
  void Settle(const ErrorModel& model) {
    const auto gains = freedom_ * (squares_ / surprises_).log() - log_noises_;
    const auto weights = static_cast<double>(model.states() * model.terms().cols());
    const double nats = ((gains > 0).select(gains, 0).sum() - weights) / 2;
    share_ = 1 / (1 + std::exp(-nats));
    Restart();
  }

  // Abandons a sweep.
  void Restart() {
    squares_.setZero();
    surprises_.setZero();
    log_noises_.setZero();
    freedom_ = 0;
  }

  void Transfer(Archive& archive) {
    archive.Number("share", share_);
    archive.Array("squares", squares_);
    archive.Number("freedom", freedom_);
    archive.Array("surprises", surprises_);
    archive.Array("log_noises", log_noises_);
  }

 private:
  double share_ = 1;
  // Sums over the sweep so far.
  Eigen::ArrayXd squares_, surprises_, log_noises_;
  double freedom_ = 0;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_NOISE_ODDS_H_
