#include "core/forward_model.h"

namespace wary {

ForwardModel::ForwardModel(Index states, Index features)
    : prior_mean_(Matrix::Zero(states, features)),
      prior_variance_(Matrix::Ones(states, features)),
      live_(states, features),
      refit_(states, features),
      retired_(states, features),
      weights_(states, features) {
  Reset();
}

void ForwardModel::Reset() {
  retired_.Clear();
  refit_.Clear();
  FinishRefit();
}

void ForwardModel::Learn(VectorView features, VectorView change, VectorView precisions) {
  live_.Add(features, change, precisions);
  live_.Solve(weights_);
}

void ForwardModel::FinishRefit() {
  live_ = refit_;
  live_.AddPrior(prior_mean_, prior_variance_);
  live_.Solve(weights_);
  refit_ = retired_;
}

void ForwardModel::Transfer(Archive& archive) {
  archive.Array("prior_mean", prior_mean_);
  archive.Array("prior_variance", prior_variance_);
  archive.Part("live", live_);
  archive.Part("refit", refit_);
  archive.Part("retired", retired_);
  archive.Array("weights", weights_);
}

}  // namespace wary
