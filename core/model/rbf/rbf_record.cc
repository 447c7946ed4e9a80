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

void RbfNetworks::Save(Record::Radial& saved) {
  Matrix prior_mean(1 + inputs_.size(), problem_.states());
  Matrix prior_deviations(prior_mean.rows(), prior_mean.cols());
  Vector lengths(inputs_.signals());
  ForEach([&](const RbfNetwork& network, Index first) {
    for (Index k = 0; k < inputs_.size(); ++k) {
      lengths(inputs_.signal(k)) = inputs_.radius(inputs_.signal(k)) / network.sharpness()(k);
    }
    for (Index k = 0; k < network.outputs(); ++k) {
      Append(lengths, saved.length_scales);
      saved.amplitudes.push_back(network.amplitude() * network.scales()(k));
      prior_mean.col(first + k) = network.affine_mean().row(k);
      prior_deviations.col(first + k) = network.affine_deviation();
    }
  });
  saved.prior_mean = Listed(prior_mean);
  saved.prior_deviations = Listed(prior_deviations);
}

// States that were saved with networks of their own, and now share one, give it their shortest
// lengths and their widest priors.
void RbfNetworks::Load(const Record::Radial& saved) {
  const Index outputs = size_.outputs;
  const auto prior_mean = AsRows(saved.prior_mean, problem_.states());
  const auto prior_deviations = AsRows(saved.prior_deviations, problem_.states());
  const auto lengths = AsRows(saved.length_scales, inputs_.signals());
  for (Index k = 0; k < std::ssize(networks_); ++k) {
    turn_ = k;
    const Index first = first_state();
    if (prior_mean.rows() == affine_mean_.cols() && prior_deviations.rows() == prior_mean.rows()) {
      networks_[k].Reset(prior_mean.middleCols(first, outputs).transpose(),
                         prior_deviations.middleCols(first, outputs).rowwise().maxCoeff());
    }
    if (memory_.size() == 0) continue;
    for (Index i = first; i < first + outputs; ++i) motion_(i) = memory_.Motion(i);
    const double affine_scale = ChooseScales();
    Vector scales(inputs_.signals() + 1);
    scales << lengths.middleRows(first, outputs)
                  .colwise()
                  .minCoeff()
                  .transpose()
                  .cwiseQuotient(AsColumn(saved.radii)),
        AsColumn(saved.amplitudes).segment(first, outputs).cwiseQuotient(output_scales_).maxCoeff();
    if (scales.minCoeff() > 0) scales_[k].Assume(scales.array().log().matrix());
    for (BeginFit(affine_scale); phase_ != Phase::kDue;) Advance();
    for (Index i = first; i < first + outputs; ++i) motion_(i) = memory_.Motion(i);
  }
  turn_ = 0;
}

void RbfModel::Save(Record& record) {
  Record::Radial& saved = record.radial.emplace(Record::Radial{});
  saved.steps = age_;
  saved.radii = Listed(inputs_.region().radii());
  saved.additive_covariance = Listed(error_model_.additive_covariance());
  edges_.Save(record);
  AddHint("novelty", novelty_, record);

  networks_.Save(saved);

  std::multimap<double, Index, std::greater<>> by_age;
  for (Index row = 0; row < memory_.size(); ++row) by_age.emplace(memory_.ages()(row), row);
  RunWriter runs(problem_.period, saved.runs);
  double last_age = 0;
  for (const auto& [age, row] : by_age) {
    if (std::exchange(last_age, age) != age + 1) runs.Break();
    runs.Add(inputs_.Signals(memory_.inputs().row(row)), memory_.changes().row(row).transpose(),
             memory_.variances().row(row).cwiseSqrt().transpose());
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
  networks_.Load(saved);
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
    memory_.variances().row(row) = memory_.noises().row(row);
  };
  ForEachStep(runs, problem_.states(), problem_.actions(), add);
}

// The noise's features are this build's own, so it starts as additive, of the steps' median size.
void RbfModel::LoadNoise(Matrix additive) {
  for (Index i = 0; i < problem_.states(); ++i) {
    Vector noises = memory_.noises().col(i);
    std::nth_element(noises.begin(), noises.begin() + noises.size() / 2, noises.end());
    additive(i, i) =
        std::max(additive(i, i), noises(noises.size() / 2) - networks_.LeastVariance(i));
  }
  error_model_.Assume(additive, additive, Matrix(0, noise_basis_.size()),
                      Matrix(problem_.states(), 0));
  noise_refit_.Converge();
}

}  // namespace wary
