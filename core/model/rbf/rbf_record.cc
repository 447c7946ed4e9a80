// The radial model's part of a Record: its steps and its length scales. One fit of each network
// brings the mean back, and the noise is fitted again from what that leaves.

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "core/base/record_parts.h"
#include "core/model/rbf/rbf_model.h"

namespace wary {

void RbfEdges::Save(Record& record) const {
  Record::Radial& saved = record.radial.value();
  saved.visited_min = Listed(lowest_);
  saved.visited_max = Listed(highest_);
  saved.touched_min = Listed(touched_min_);
  saved.touched_max = Listed(touched_max_);
}

void RbfEdges::Load(const Record& record) {
  const Record::Radial& saved = record.radial.value();
  lowest_ = AsColumn(saved.visited_min);
  highest_ = AsColumn(saved.visited_max);
  touched_min_ = AsColumn(saved.touched_min);
  touched_max_ = AsColumn(saved.touched_max);
  FindStops();
}

void RbfModel::Save(Record& record) {
  const Index n = problem_.states();
  Record::Radial& saved = record.radial.emplace(Record::Radial{});
  saved.steps = age_;
  saved.radii = Listed(inputs_.region().radii());
  saved.additive_covariance = Listed(error_model_.additive_covariance());
  edges_.Save(record);
  AddHint("novelty", novelty_, record);

  Matrix prior_mean(1 + inputs_.size(), n);
  Matrix prior_deviations(1 + inputs_.size(), n);
  Matrix deviations(memory_.size(), n);
  Vector lengths(inputs_.signals());
  for (Index i = 0; i < n; ++i) {
    const RbfNetwork& network = networks_[i];
    for (Index k = 0; k < inputs_.size(); ++k) {
      lengths(inputs_.signal(k)) = inputs_.radius(inputs_.signal(k)) / network.sharpness()(k);
    }
    Append(lengths, saved.length_scales);
    saved.amplitudes.push_back(network.amplitude());
    prior_mean.col(i) = network.affine_mean();
    prior_deviations.col(i) = network.affine_deviation();
    WeighSteps(i);
    deviations.col(i) = variances_.head(memory_.size()).cwiseSqrt();
  }
  saved.prior_mean = Listed(prior_mean);
  saved.prior_deviations = Listed(prior_deviations);

  std::multimap<double, Index, std::greater<>> by_age;
  for (Index row = 0; row < memory_.size(); ++row) by_age.emplace(memory_.ages()(row), row);
  RunWriter runs(problem_.period, saved.runs);
  double last_age = 0;
  for (const auto& [age, row] : by_age) {
    if (std::exchange(last_age, age) != age + 1) runs.Break();
    runs.Add(inputs_.Signals(memory_.inputs().row(row)), memory_.changes().row(row).transpose(),
             deviations.row(row).transpose());
  }
}

void RbfModel::Load(const Record& record) {
  const Record::Radial& saved = record.radial.value();
  const Index n = problem_.states();
  const Matrix additive = AsRows(saved.additive_covariance, n);
  age_ = saved.steps;
  inputs_.region().SetRadii(AsColumn(saved.radii));
  edges_.Load(record);
  TakeHint(record, "novelty", novelty_);
  LoadSteps(saved.answers ? record.runs : saved.runs, additive.diagonal());

  const auto prior_mean = AsRows(saved.prior_mean, n);
  const auto prior_deviations = AsRows(saved.prior_deviations, n);
  Vector scales(inputs_.signals() + 1);
  for (Index i = 0; i < n; ++i) {
    if (prior_mean.rows() == affine_mean_.size() && prior_deviations.rows() == prior_mean.rows()) {
      networks_[i].Reset(prior_mean.col(i), prior_deviations.col(i));
    }
    if (memory_.size() == 0) continue;
    scales << AsRows(saved.length_scales, inputs_.signals())
                  .row(i)
                  .transpose()
                  .cwiseQuotient(AsColumn(saved.radii)),
        saved.amplitudes[i];
    if (scales.minCoeff() > 0) scales_[i].Assume(scales.array().log().matrix());
    variances_.head(memory_.size()) = memory_.noises().col(i);
    FitNetwork(i);
    motion_(i) = memory_.Motion(i);
  }
  if (memory_.size() > 0) LoadNoise(additive);
}

void RbfModel::LoadSteps(const std::vector<Record::Run>& runs, const Vector& noise) {
  const auto add = [&](VectorView state, VectorView action, VectorView change,
                       VectorView deviations) {
    const Index row = memory_.Add();
    inputs_.Embed(state, action, point_);
    memory_.remoteness()(row) = edges_.Remoteness(state);
    memory_.inputs().row(row) = point_;
    memory_.changes().row(row) = change;
    memory_.noises().row(row) = noise;
    if (deviations.size() > 0) memory_.noises().row(row) = deviations.cwiseAbs2();
  };
  ForEachStep(runs, problem_.states(), problem_.actions(), add);
}

// The noise's features are this build's own, so it starts as additive, of the steps' median size.
void RbfModel::LoadNoise(Matrix additive) {
  for (Index i = 0; i < problem_.states(); ++i) {
    auto noises = variances_.head(memory_.size());
    noises = memory_.noises().col(i);
    std::nth_element(noises.begin(), noises.begin() + noises.size() / 2, noises.end());
    additive(i, i) = std::max(additive(i, i), noises(noises.size() / 2) - LeastVariance(i));
  }
  error_model_.Assume(additive, additive, Matrix(0, noise_basis_.size()),
                      Matrix(problem_.states(), 0));
  noise_refit_.Converge();
}

}  // namespace wary
