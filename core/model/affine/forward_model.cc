#include "core/model/affine/forward_model.h"

namespace wary {

ForwardModel::ForwardModel(Index states, Index features)
    : prior_mean_(Matrix::Zero(states, features)),
      prior_variance_(Matrix::Ones(states, features)),
      live_(states, features),
      refit_(states, features),
      weights_(states, features) {
  Reset();
}

void ForwardModel::Reset() {
  refit_.Clear();
  FinishRefit();
}

void ForwardModel::FinishRefit() {
  live_ = refit_;
  live_.AddPrior(prior_mean_, prior_variance_);
  live_.Solve(weights_);
  refit_.Clear();
}

void ForwardModel::Transfer(Archive& archive) {
  archive.Array("prior_mean", prior_mean_);
  archive.Array("prior_variance", prior_variance_);
  archive.Part("live", live_);
  archive.Part("refit", refit_);
  archive.Array("weights", weights_);
}

}  // namespace wary
