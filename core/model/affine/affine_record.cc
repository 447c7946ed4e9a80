// The affine model's part of a Record. Nothing is refitted: the weights in force stay as they were.

#include "core/base/record_parts.h"
#include "core/linalg/guards.h"
#include "core/model/affine/affine_model.h"

namespace wary {

void ForwardModel::Save(Record& record) const {
  Record::Affine& saved = record.affine.value();
  saved.weights = Listed(weights_);
  saved.prior_mean = Listed(prior_mean_);
  saved.prior_deviations = Listed(prior_variance_.cwiseSqrt());
  for (Index i = 0; i < weights_.rows(); ++i) {
    const Matrix root = live_.Root(i);
    Append(root.leftCols(root.rows()), saved.information_roots);
    Append(root.rightCols(1), saved.information_targets);
  }
}

void ForwardModel::Load(const Record& record) {
  const Record::Affine& saved = record.affine.value();
  const Index p = weights_.cols();
  weights_ = AsRows(saved.weights, p);
  prior_mean_ = AsRows(saved.prior_mean, p);
  prior_variance_ = AsRows(saved.prior_deviations, p).cwiseAbs2();
  Matrix root(p, p + 1);
  for (Index i = 0; i < weights_.rows(); ++i) {
    root << AsRows(saved.information_roots, p).middleRows(i * p, p),
        AsColumn(saved.information_targets).segment(i * p, p);
    live_.SetRoot(i, root);
  }
}

void SparsePrior::Save(Record& record) const {
  record.affine.value().least_prior_deviations = Listed(narrow_.cwiseSqrt());
  AddHint("prior_share", share_, record);
}

void SparsePrior::Load(const Record& record) {
  narrow_ = AsRows(record.affine.value().least_prior_deviations, narrow_.cols()).cwiseAbs2();
  TakeHint(record, "prior_share", share_);
}

void AffineModel::Save(Record& record) {
  Record::Affine& saved = record.affine.emplace(Record::Affine{});
  saved.steps = age_;
  saved.lifetime_steps = experience_;
  saved.steps_dropped = store_.overflowed();
  saved.centre = Listed(basis_.centre());
  saved.load = Listed(load_);
  saved.noise_terms = Listed(error_model_.terms());
  saved.additive_covariance = Listed(error_model_.additive_covariance());
  saved.mean_covariance = Listed(error_model_.typical_covariance());
  forward_model_.Save(record);
  store_.Save(RunWriter(problem_.period, record.runs));
  AddHint("surprise", surprise_, record);
  prior_.Save(record);
}

void AffineModel::Load(const Record& record) {
  const Record::Affine& saved = record.affine.value();
  const Index n = problem_.states();
  const Index m = problem_.actions();
  age_ = saved.steps;
  experience_ = saved.lifetime_steps;
  centred_ = experience_ > 0;
  evaluated_ = false;
  basis_.centre() = AsColumn(saved.centre);
  if (!saved.load.empty()) load_ = AsColumn(saved.load).head(load_.size());
  forward_model_.Load(record);
  prior_.Load(record);
  error_model_.Assume(AsRows(saved.additive_covariance, n), AsRows(saved.mean_covariance, n),
                      AsRows(saved.noise_terms, basis_.size()),
                      forward_model_.weights().rightCols(m));
  ForEachStep(
      record.runs, n, m,
      [&](VectorView state, VectorView action, VectorView change, VectorView /*deviations*/) {
        motion_ = motion_.cwiseMax(change.cwiseAbs());
        point_ << state, action;
        problem_.WrapIntoRange(point_.head(n));
        if (!(point_.lpNorm<1>() + change.lpNorm<1>() < kHugeValue)) return;
        change_ = point_.head(n) + change;
        store_.Add(point_, change_);
      });
  if (saved.steps_dropped) store_.NoteDropped();
  TakeHint(record, "surprise", surprise_);
}

}  // namespace wary
