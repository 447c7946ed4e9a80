#include "core/model/rbf/networks.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "core/base/clamp.h"
#include "core/base/random.h"
#include "core/evidence/robust_weight.h"
#include "core/linalg/guards.h"
#include "core/model/rbf/tuning.h"

namespace wary {

RbfSize::RbfSize(const Problem& problem)
    : small(problem.fits_a_grid()),
      outputs(small ? 1 : problem.states()),
      units(small ? 48 : 512),
      steps((small ? 1 : 4) * RbfMemory::kLeastCapacity) {}

RbfNetworks::RbfNetworks(const Problem& problem, const RbfInputs& inputs, RbfMemory& memory,
                         IdleStates& idle)
    : problem_(problem),
      inputs_(inputs),
      memory_(memory),
      idle_(idle),
      size_(problem),
      scales_(problem.states() / size_.outputs, RbfScales(inputs.signals())),
      affine_deviation_(inputs.size() + 1),
      motion_(Vector::Zero(problem.states())),
      fit_(inputs, size_.outputs, size_.units),
      review_(inputs, size_.outputs, size_.units),
      variances_(size_.steps),
      usual_noise_(Vector::Zero(size_.outputs)),
      shaken_(size_.steps, inputs.size()),
      first_setpoint_(motion_),
      output_scales_(size_.outputs),
      targets_(size_.outputs),
      point_(inputs.size()),
      held_deviation_(inputs.size() + 1),
      affine_mean_(Matrix::Zero(size_.outputs, inputs.size() + 1)) {
  for (Index k = 0; k < inputs.size(); ++k) {
    affine_deviation_(1 + k) = std::sqrt(kUnknownSlopeVariance) * inputs.radius(inputs.signal(k));
  }
  affine_deviation_(0) = affine_deviation_.tail(inputs.size()).maxCoeff();
  for (std::size_t k = 0; k < scales_.size(); ++k) {
    networks_.emplace_back(inputs.size(), size_.outputs, size_.units)
        .Reset(affine_mean_, affine_deviation_);
  }
}

double RbfNetworks::LeastVariance(Index state) const {
  return std::pow(kFinestFit * motion_(state), 2);
}

void RbfNetworks::Add(Index row) {
  Shake(row);
  point_ = memory_.inputs().row(row);
  ForEach([&](RbfNetwork& network, Index first) {
    for (Index i = 0; i < size_.outputs; ++i) WeighSteps(first + i, row, 1);
    const double variance = ShareVariance(row, first, network.scales());
    targets_ = memory_.changes().row(row).segment(first, size_.outputs);
    network.Refine(point_, targets_, variance);
    if (first == first_state()) variances_(row) = variance;
  });
  if (phase_ != Phase::kFitting) return;
  for (Index i = 0; i < size_.outputs; ++i) WeighSteps(first_state() + i, row, 1);
  variances_(row) = ShareVariance(row, first_state(), fit_.scales());
  fit_.Notice(Rows(), row);
}

void RbfNetworks::Refit(double effort) {
  credit_ = std::min(credit_, 0.0) + effort * (size_.small ? kSmallFitBudget : kLargeFitBudget);
  for (std::size_t begun = 0; credit_ > 0 && memory_.size() > 0;) {
    if (phase_ == Phase::kDue && begun++ == networks_.size()) break;
    credit_ -= Advance();
  }
}

void RbfNetworks::Restart() {
  phase_ = Phase::kDue;
  credit_ = 0;
  Refit((size_.small ? kLargeFitBudget / kSmallFitBudget : 1) * 2);
}

double RbfNetworks::Advance() {
  if (phase_ == Phase::kReviewing) return Review();
  if (phase_ == Phase::kFitting) {
    if (!fit_.gathered(Rows())) return fit_.Advance(Rows());
    FinishFit();
    return std::pow(static_cast<double>(networks_[turn_].units()), 3) / 3;
  }
  memory_.stopped().setZero();
  for (Index i = first_state(); i < first_state() + size_.outputs; ++i) {
    motion_(i) = memory_.Motion(i);
    WeighSteps(i, 0, memory_.size());
    for (Index k = 0; k < inputs_.size() - problem_.actions(); ++k) DistrustStops(i, k);
  }
  BeginFit(ChooseScales());
  return static_cast<double>(memory_.size() * size_.outputs * problem_.states() * kUnitWork);
}

void RbfNetworks::WeighSteps(Index state, Index first, Index count) {
  const auto rows = [&](auto field) {
    return Eigen::Map<Eigen::ArrayXd>(&field.coeffRef(first, state), count);
  };
  auto variances = rows(memory_.variances());
  variances = rows(memory_.noises()) + LeastVariance(state) + memory_.Blur(state, first, count);
  const auto model_variances = rows(memory_.model_variances());
  const auto errors = rows(memory_.errors());
  const auto total = variances + model_variances;
  variances = variances.max(total / RobustWeight(errors.square() / total).max(kTinyValue) -
                            model_variances);
}

// Noise hides a stop from RbfEdges, and a network that fits the jolt swings wildly wherever it has
// no steps. The noise is known only later, so the steps are judged anew at each fit.
void RbfNetworks::DistrustStops(Index state, Index input) {
  const Index i = inputs_.signal(input);
  if (problem_.period(i) > 0) return;
  const auto next =
      inputs_.radius(i) * memory_.inputs().col(input).array() + memory_.changes().col(i).array();
  const auto beyond = (next - problem_.state_max(i)).max(problem_.state_min(i) - next);
  const auto squares = beyond.square() / (memory_.noises().col(i).array() + LeastVariance(i));
  if ((beyond > 0 && squares > kGrossSurprise).any()) return;
  // A plant that mostly works there has no other steps to learn from.
  const auto stopped = squares < kClearOfChance;
  // A state may also come smoothly to the end of its range, as a cosine does.
  const auto jolts = memory_.errors().col(state).array().square() /
                     (memory_.noises().col(state).array() + LeastVariance(state));
  const bool jolted =
      size_.small ||
      (stopped.cast<double>() * (jolts.min(kGrossSurprise) - kClearOfChance)).sum() > 0;
  if (2 * stopped.count() < memory_.size() && jolted) {
    memory_.variances().col(state).array() +=
        motion_(state) * motion_(state) * stopped.cast<double>();
    memory_.stopped().array() = memory_.stopped().array().max(stopped.cast<double>());
  }
}

// The scales are in proportion to the outputs' usual noise, and as large as their motions.
double RbfNetworks::ChooseScales() {
  for (Index i = 0; i < size_.outputs; ++i) {
    const Index state = first_state() + i;
    // A remote step's blur is no noise: after a runaway it would shake all the others.
    const auto variances =
        (memory_.variances().col(state).array() - memory_.Blur(state, 0, memory_.size()))
            .max(memory_.noises().col(state).array());
    usual_noise_(i) = output_scales_(i) = std::exp((variances + kTinyValue).log().mean() / 2);
  }
  auto clarity = targets_.array();
  clarity = (motion_.segment(first_state(), size_.outputs).array() / output_scales_.array())
                .square()
                .max(kRoundingShare);
  output_scales_ *= std::sqrt(clarity.mean());
  return (clarity * output_scales_.array()).sum() / clarity.sum();
}

// A step that is an outlier in one output counts for little in all.
double RbfNetworks::ShareVariance(Index row, Index first_state, const Vector& scales) {
  auto variances = memory_.variances().row(row).segment(first_state, size_.outputs).array();
  const auto squares = scales.transpose().array().square();
  const double variance = (variances / squares).mean();
  variances = variance * squares;
  return variance;
}

// States may be tied to each other, as a sine is to a cosine. No step then shows what breaking the
// tie does, though a rehearsal's own errors break it, and could grow without end. So the fit sees
// each state off by a share of its noise, which flattens the mean across the ties.
void RbfNetworks::Shake(Index row) {
  shaken_.row(row) = memory_.inputs().row(row);
  Random random(static_cast<std::uint64_t>(row));
  for (Index k = 0; !size_.small && k < inputs_.size() - problem_.actions(); ++k) {
    const Index i = inputs_.signal(k);
    shaken_(row, k) += kShake * usual_noise_(i) / inputs_.radius(i) * random.Symmetric();
  }
}

void RbfNetworks::BeginFit(double affine_scale) {
  for (Index row = 0; row < memory_.size(); ++row) {
    variances_(row) = ShareVariance(row, first_state(), output_scales_);
    Shake(row);
  }
  const auto units = kFewestUnits + kUnitsPerStep * static_cast<double>(memory_.size());
  fit_.Begin(networks_[turn_], scales_[turn_].logs(), output_scales_, affine_scale,
             static_cast<Index>(units));
  phase_ = Phase::kFitting;
}

void RbfNetworks::FinishFit() {
  // A user who gives every action a target most likely says where the plant can rest. Chance in
  // the constant would otherwise be held as an offset.
  const bool rests = std::ranges::count(problem_.cost.learn_free_action, true) == 0;
  inputs_.Embed(first_setpoint_, problem_.cost.free_action, point_);
  if (!fit_.Finish(rests ? &point_ : nullptr, networks_[turn_])) {
    ++undone_;
    phase_ = Phase::kDue;
    turn_ = (turn_ + 1) % std::ssize(networks_);
    return;
  }
  idle_.Judge(first_state(), networks_[turn_], memory_);
  review_.Begin();
  phase_ = Phase::kReviewing;
}

double RbfNetworks::Review() {
  RbfNetwork& network = networks_[turn_];
  const double work = review_.Advance(Rows(), network);
  const auto leverages = review_.leverages().array().min(1 - kRoundingShare);
  for (Index k = 0; k < size_.outputs && review_.count() > 0; ++k) {
    const auto rows = [&](auto field) {
      return Eigen::Map<Eigen::ArrayXd>(&field.coeffRef(review_.first(), first_state() + k),
                                        review_.count());
    };
    rows(memory_.leverages()) = leverages;
    rows(memory_.errors()) =
        network.scales()(k) * review_.errors().col(k).array() / (1 - leverages);
    rows(memory_.model_variances()) = rows(memory_.variances()) * leverages / (1 - leverages);
  }
  if (!review_.done(network)) return work;
  if (network.units() > 0) scales_[turn_].Climb(review_.evidence_gradient());
  for (Index k = 0; k < inputs_.size() && size_.small; ++k) {
    for (Index i = first_state(); i < first_state() + size_.outputs; ++i) {
      if (LeavesACurve(i, k)) scales_[turn_].Shorten(inputs_.signal(k));
    }
  }
  phase_ = Phase::kDue;
  turn_ = (turn_ + 1) % std::ssize(networks_);
  return work;
}

// A χ² test of the mean errors in a few bins of the input. Each error counts for at most three
// deviations. The bins span evenly spread steps, and a few far ones do not widen them.
bool RbfNetworks::LeavesACurve(Index state, Index input) {
  constexpr Index kBins = 6;
  const auto values = memory_.inputs().col(input);
  const double middle = values.mean();
  const double reach = 2 * (values.array() - middle).abs().mean();
  const double low = middle - reach;
  const double width = 2 * reach / kBins + kTinyValue;
  const double most = std::sqrt(kClearOfChance);
  Eigen::Array<double, kBins, 1> sums = Eigen::Array<double, kBins, 1>::Zero();
  Eigen::Array<double, kBins, 1> squares = sums + 1;
  for (Index row = 0; row < memory_.size(); ++row) {
    const auto bin =
        static_cast<Index>(std::fmin(std::fmax((values(row) - low) / width, 0), kBins - 1));
    const double variance = memory_.variances()(row, state) + memory_.model_variances()(row, state);
    const double error = Clamp(memory_.errors()(row, state) / std::sqrt(variance), -most, most);
    sums(bin) += error;
    squares(bin) += error * error;
  }
  return (sums.square() / squares).sum() > 2 * kClearOfChance;
}

void RbfNetworks::Guess(MatrixView slopes) {
  ForEach([&](RbfNetwork& network, Index first) {
    affine_mean_.col(0).setZero();
    affine_mean_.rightCols(slopes.cols()) = slopes.middleRows(first, size_.outputs);
    network.Reset(affine_mean_, affine_deviation_);
  });
}

void RbfNetworks::KeepTangent(const Vector& inputs) {
  ForEach([&](RbfNetwork& network, Index /*first*/) {
    network.Differentiate(inputs);
    affine_mean_.col(0) = network.mean() - network.jacobian().lazyProduct(inputs);
    affine_mean_.rightCols(inputs.size()) = network.jacobian();
    // The first few steps would explain a fault by any slope. It is most often an actuator's, and
    // the units can still take up the others. A large network's slopes may be anything across a
    // tie.
    held_deviation_ = affine_deviation_;
    for (Index k = 0; size_.small && k < inputs.size() - problem_.actions(); ++k) {
      held_deviation_(1 + k) =
          kBelievedWeightError * network.jacobian().col(k).cwiseAbs().maxCoeff();
    }
    network.Reset(affine_mean_, held_deviation_);
  });
}

void RbfNetworks::Transfer(Archive& archive) {
  for (std::size_t k = 0; k < networks_.size(); ++k) {
    archive.Part("network" + std::to_string(k), networks_[k]);
    archive.Part("scales" + std::to_string(k), scales_[k]);
  }
  archive.Array("affine_deviation", affine_deviation_);
  archive.Array("motion", motion_);
  archive.Number("credit", credit_);
  archive.Count("turn", turn_, std::ssize(networks_) - 1);
  archive.Count("phase", phase_, Phase::kReviewing);
  archive.Array("usual_noise", usual_noise_);
  for (Index row = 0; row < memory_.size(); ++row) Shake(row);
  if (phase_ == Phase::kDue) return;
  auto variances = variances_.head(memory_.size());
  archive.Array("variances", variances);
  if (phase_ == Phase::kFitting) return archive.Part("fit", fit_);
  archive.Part("review", review_, networks_[turn_]);
}

}  // namespace wary
