#include "core/error_model.h"

#include <Eigen/Jacobi>
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/clamp.h"
#include "core/fixed_size.h"
#include "core/strips.h"

namespace wary {
namespace {

// After a restart, the old terms count as this many steps.
constexpr double kHeldWorth = 1000;
constexpr double kLeastVariance = 1e-12;
// Keeps a covariance definite when its variances differ by more than a double can hold.
constexpr double kDefinite = 1 + 1e-11;
constexpr double kStep = 0.5;
constexpr double kMomentum = 0.7;
// A term's size is the number of steps' worth of variance that it explains. One that the data do
// not support is held at this size, turning to where they would support it most.
constexpr double kLeastSize = 0.1;

// A column's price, in steps per state.
constexpr double kPrice = 3;
// The gain per refit that chance explains is kChance √r + kEarlyChance r, with r = states / steps.
constexpr double kChance = 1.3;
constexpr double kEarlyChance = 50;
constexpr double kEarlySteps = 600;  // After these, the second part has halved.
// How hard a term holds its other columns, by what each alone explains and by all that it explains.
constexpr double kCompany = 1.5;
constexpr double kSharedCompany = 0.25;
// The share of the price that goes to P₀.
constexpr double kRefund = 0.3;

// The deviation assumed for an actuator's gain, the steps that this is worth, and the steps after
// which it has half that worth. Then the gain noise's own price and chance, as for a column.
constexpr double kAssumedGainNoise = 0.9;
constexpr double kGainNoiseWorth = 7;
constexpr double kGainNoiseFade = 50;
constexpr double kGainNoisePrice = 2;
constexpr double kGainNoiseChance = 3.2;

// One Jacobi sweep toward making `symmetric` diagonal. Each rotation also goes to `also`.
template <typename Also>
void JacobiSweep(Matrix& symmetric, Also also) {
  for (Index p = 1; p < symmetric.rows(); ++p) {
    for (Index q = 0; q < p; ++q) {
      Eigen::JacobiRotation<double> rotation;
      if (!rotation.makeJacobi(symmetric, p, q)) continue;
      symmetric.applyOnTheLeft(p, q, rotation.adjoint());
      symmetric.applyOnTheRight(p, q, rotation);
      also(p, q, rotation);
    }
  }
}

// Multiplies each of the stacked terms by `left`.
void MultiplyTerms(const Matrix& left, Matrix& stacked, Matrix& block) {
  for (Index row = 0; row < stacked.rows(); row += left.rows()) {
    SetProduct(left, stacked.middleRows(row, left.rows()), block);
    stacked.middleRows(row, left.rows()) = block;
  }
}

// Adds weights[i] × the lower triangle of φφᵀ to each row i.
void AddCurvature(VectorView features, const double* weights, Matrix& curvature) {
  const Index rows = curvature.rows();
  ForStrips(rows, [=, count = features.size(), values = features.data(),
                   start = curvature.data()](auto strip) {
    double* sum = start;
    for (Index j = 0; j < count; ++j) {
      const auto scaled = values[j] * strip.Load(weights);
      for (Index l = j; l < count; ++l, sum += rows) {
        strip.Store(sum, strip.Load(sum) + values[l] * scaled);
      }
    }
  });
}

// Replaces the lower triangle by its Cholesky factor, and stops at a pivot that is not positive. A
// refit needs one for each row of each term, and Eigen's uses only the narrowest vectors.
void Factorise(Matrix& lower, Vector& scratch) {
  for (Index k = 0; k < lower.rows(); ++k) {
    const Index rest = lower.rows() - k;
    auto column = scratch.head(rest);
    SetProduct(lower.block(k, 0, rest, k), lower.block(k, 0, 1, k).transpose(), column);
    column = lower.col(k).tail(rest) - column;
    if (column(0) <= 0) return;
    const double root = std::sqrt(column(0));
    lower.col(k).tail(rest) = column / root;
    lower(k, k) = root;
  }
}

}  // namespace

ErrorModel::ErrorModel(Index states, Index features, Index terms)
    : additive_(Matrix::Identity(states, states)),
      typical_(additive_),
      terms_(states * terms, features),
      velocity_(Matrix::Zero(states * terms, features)),
      effects_(Matrix::Zero(states, std::min(terms, features))),
      gain_noise_(Vector::Constant(effects_.cols(), kAssumedGainNoise)),
      assumed_gain_noise_(gain_noise_),
      held_terms_(velocity_),
      prior_variance_(Vector::Ones(states)),
      colour_(states, states),
      whiten_(states, states),
      spread_(Matrix::Zero(states, states)),
      slope_(states, states),
      precision_(states),
      term_gradient_(velocity_),
      curvature_(states, features * (features + 1) / 2),
      old_terms_(velocity_),
      old_additive_(states, states),
      firmness_(velocity_),
      information_(states, features),
      own_information_(states, features),
      square_(states, states),
      inverse_(states, states),
      white_factors_(states, terms),
      pulls_(states, terms),
      block_(states, features),
      metric_(Matrix::Zero(features, features)),
      metric_root_(metric_),
      score_(states),
      force_(features),
      move_(features),
      diagonal_(states),
      state_cholesky_(states) {
  // Zero is a saddle of the likelihood, so the terms start small and unlike each other.
  terms_.setZero();
  for (Index row = 0; row < terms_.rows(); ++row) {
    terms_(row, features - 1 - row / states % features) = 0.03 * random_.Symmetric();
  }
  BeginRefit();
}

void ErrorModel::Factors(VectorView features, Matrix& factors) const {
  SetProduct(terms_, features, Eigen::Map<Vector>(factors.data(), factors.size()));
}

double ErrorModel::StrongestCorrelation() const {
  double strongest = 0;
  for (Index j = 1; j < typical_.cols(); ++j) {
    for (Index i = 0; i < j; ++i) {
      strongest =
          std::max(strongest, typical_(i, j) * typical_(i, j) / (typical_(i, i) * typical_(j, j)));
    }
  }
  return std::min(strongest, 1.0);
}

void ErrorModel::Covariance(const Matrix& factors, Matrix& covariance) const {
  covariance = additive_;
  AddProduct(factors, factors.transpose(), covariance);
}

void ErrorModel::AddToRefit(VectorView features, const Matrix& factors, VectorView residual,
                            double leverage) {
  WithRows(additive_.rows(),
           [&](auto size) { Accumulate(size, features, factors, residual, 1 - leverage); });
}

template <typename Size>
void ErrorModel::Accumulate(const Size& size, VectorView features, const Matrix& factors,
                            VectorView residual, double freedom) {
  using Column = typename Size::Column;
  using Square = typename Size::Square;
  const Index states = size.count();
  SetProduct(whiten_, factors, white_factors_);
  Square multiplied(states, states);
  SetProduct(white_factors_, white_factors_.transpose(), multiplied);
  // Weighted as the forward model weighs it, so that one wild step does not stand for all.
  const double weight = 1 / (1 + multiplied.trace());
  size.All(spread_) += weight * multiplied;
  weight_ += weight;

  Square& slope = multiplied;  // Becomes P⁻¹, and then P⁻¹rrᵀP⁻¹ − P⁻¹.
  slope.diagonal().array() = (slope.diagonal().array() + 1) * kDefinite;
  InvertDefinite(size, slope);
  const Column white_residual = Times(size, whiten_.data(), residual.data());
  const Column score = Times(size, slope.data(), white_residual.data());
  // No one step may outweigh the others, however strongly the states are correlated.
  const double limit = 50.0 + 2.0 * static_cast<double>(states);
  const double distance = score.dot(white_residual);
  const Column precision = freedom * slope.diagonal();
  slope *= -freedom;
  AddOuter(size, score, distance > limit ? limit / distance : 1, slope);
  size.All(slope_) += slope;
  size.At(precision_.data()) += precision;
  freedom_ += freedom;

  SetProduct(slope, white_factors_, pulls_);
  AddProduct(Eigen::Map<Vector>(pulls_.data(), pulls_.size()), features.transpose(),
             term_gradient_);
  AddCurvature(features, precision.data(), curvature_);
}

bool ErrorModel::FinishRefit() {
  old_additive_ = additive_;
  old_terms_ = terms_;
  AddGainNoise(-1);
  terms_ -= held_share_ * held_terms_;
  StepTerms();
  held_share_ = 1 / (1 + freedom_ / kHeldWorth);
  terms_ += held_share_ * held_terms_;
  AddGainNoise(1);
  StepAdditive();
  const bool finite = additive_.allFinite() && terms_.allFinite() && spread_.allFinite() &&
                      velocity_.allFinite() && gain_noise_.allFinite();
  if (!finite) {
    additive_ = old_additive_;
    terms_ = old_terms_;
    velocity_.setZero();
    spread_.setZero();
    effects_.setZero();
    gain_noise_ = assumed_gain_noise_;
  }
  inverse_.noalias() = colour_.lazyProduct(spread_);
  typical_.noalias() = inverse_.lazyProduct(colour_.transpose()) / (1 + weight_);
  typical_ += additive_;
  BeginRefit();
  return finite;
}

void ErrorModel::StepAdditive() {
  // A few imagined steps draw P₀ toward its own diagonal and, at first, toward the prior. The
  // prior's share falls fast with each real step, since real noise may be any amount smaller.
  const double imagined = 1 + static_cast<double>(additive_.rows()) / 2;
  const double prior_share = std::exp2(-2 * freedom_);
  diagonal_ = (1 - prior_share) * additive_.diagonal() + prior_share * prior_variance_;
  square_ = imagined * whiten_ * diagonal_.asDiagonal();
  slope_.noalias() += square_.lazyProduct(whiten_.transpose());
  slope_.diagonal().array() -= imagined;
  precision_.array() += imagined;

  // P₀ ← S P₀ Sᵀ stays definite for any S, and the cap keeps a large step from overshooting.
  square_ = precision_.cwiseInverse().asDiagonal() * slope_;
  square_ *= kStep / std::sqrt(1 + square_.cwiseAbs().rowwise().sum().maxCoeff() / 4);
  square_.diagonal().array() += 1;
  inverse_.noalias() = colour_.lazyProduct(square_);
  additive_.noalias() = inverse_.lazyProduct(inverse_.transpose());
  additive_.diagonal() = additive_.diagonal().cwiseMax(kLeastVariance);
}

// Each column of each term pays price × log(threshold + size) / 2. That shrinks a column that
// chance could explain to nothing and leaves a large one be, so noise is additive until the data
// say otherwise, and then multiplies as few inputs as they allow. Sets the term's rows of
// firmness_.
void ErrorModel::PriceColumns(Index k) {
  const Index states = additive_.rows();
  const double steps = 1 + freedom_;
  auto term = terms_.middleRows(k * states, states);
  double size = term.cwiseAbs2().cwiseProduct(information_).sum();
  if (size < kLeastSize) {
    term *= std::sqrt(kLeastSize / std::max(size, 0.1 * kLeastSize));
    const double nudge = 0.1 * kLeastSize / static_cast<double>(term.size());
    for (Index j = 0; j < term.cols(); ++j) {
      for (Index i = 0; i < states; ++i)
        term(i, j) += random_.Symmetric() * std::sqrt(nudge / information_(i, j));
    }
  }
  if (k < effects_.cols()) {
    score_.noalias() = gain_noise_(k) * whiten_.lazyProduct(effects_.col(k));
    size += score_.cwiseAbs2().dot(information_.col(term.cols() - 1 - k));
  }

  // A column starts to grow once its gain per refit beats chance. The larger its term already is,
  // the better the data fix it, and the harder it can be held: but only by what it alone explains,
  // since under feedback the action moves with the state.
  const double ratio = static_cast<double>(states) / steps;
  const double chance =
      kChance * std::sqrt(ratio) + kEarlyChance * ratio / (1 + steps / kEarlySteps);
  const double company = kCompany * std::min(size / steps, 1.0);
  const double price = kPrice * static_cast<double>(states);
  auto firmness = firmness_.middleRows(k * states, states);
  firmness = (chance + kSharedCompany * company) * information_ + company * own_information_;
  for (Index j = 0; j < term.cols(); ++j) {
    const double strain = term.col(j).cwiseAbs2().dot(firmness.col(j));
    firmness.col(j) *= price / (price + strain);
    // What the price takes from the term goes to P₀, which could otherwise collapse.
    const double given =
        kRefund * price * strain / (price + strain) / (term.col(j).squaredNorm() + 1e-300);
    slope_.noalias() += given * term.col(j).lazyProduct(term.col(j).transpose());
  }
}

void ErrorModel::AddGainNoise(double sign) {
  const Index states = additive_.rows();
  for (Index k = 0; k < effects_.cols(); ++k) {
    terms_.col(terms_.cols() - 1 - k).segment(k * states, states) +=
        sign * gain_noise_(k) * effects_.col(k);
  }
}

void ErrorModel::Anchor(MatrixView effects) {
  AddGainNoise(-1);
  effects_.leftCols(effects.cols()) = effects.rowwise().reverse();
  AddGainNoise(1);
}

void ErrorModel::StepGainNoise() {
  const Index states = additive_.rows();
  for (Index k = 0; k < effects_.cols(); ++k) {
    const Index column = terms_.cols() - 1 - k;
    score_.noalias() = whiten_.lazyProduct(effects_.col(k));
    const double slope = score_.dot(term_gradient_.col(column).segment(k * states, states));
    const double curvature = score_.cwiseAbs2().dot(information_.col(column));
    double& noise = gain_noise_(k);
    // A fading pull toward the assumed noise, and the same price on a small one as any column pays.
    const double firmness = kGainNoiseWorth / (1 + freedom_ / kGainNoiseFade);
    const double threshold = kGainNoisePrice * std::sqrt(1 + freedom_) / kGainNoiseChance;
    const double shrinkage = curvature * kGainNoisePrice / (threshold + curvature * noise * noise);
    const double move = (slope - firmness * (noise - assumed_gain_noise_(k)) - shrinkage * noise) /
                        (curvature / kStep + firmness + shrinkage);
    noise += Clamp(move, -0.3 * noise, 0.3 * noise);
  }
}

// Sets the lower triangle of metric_ to the information on row i of any term.
void ErrorModel::UnpackMetric(Index i) {
  const Index features = terms_.cols();
  for (Index j = 0, at = 0; j < features; at += features - j, ++j) {
    metric_.col(j).tail(features - j) = curvature_.row(i).segment(at, features - j);
  }
  // Damped for features that have not varied, or only together.
  metric_.diagonal() *= 1 + 1 / (1 + freedom_);
  metric_.diagonal().array() += std::exp2(-freedom_) + 1e-6 * (1 + precision_(i)) / (1 + freedom_);
}

void ErrorModel::StepTerms() {
  const Index states = additive_.rows();
  const auto root = std::as_const(metric_root_).triangularView<Eigen::Lower>();
  // The terms and their velocity are in the refit's coordinates until the end of this call.
  MultiplyTerms(whiten_, terms_, block_);
  MultiplyTerms(whiten_, velocity_, block_);
  for (Index i = 0; i < states; ++i) {
    UnpackMetric(i);
    information_.row(i) = metric_.diagonal();
    metric_root_ = metric_;
    Factorise(metric_root_, move_);
    metric_.setIdentity();
    root.solveInPlace(metric_);
    own_information_.row(i) = metric_.colwise().squaredNorm().cwiseInverse();
  }
  for (Index k = 0; k < term_count(); ++k) PriceColumns(k);
  StepGainNoise();

  // Turns the gradient into a Newton step, with the Fisher information of a dominant term.
  double step_size = 0;
  double agreement = 0;
  for (Index i = 0; i < states; ++i) {
    UnpackMetric(i);
    metric_ /= kStep;
    for (Index row = i; row < terms_.rows(); row += states) {
      metric_.diagonal() = information_.row(i) / kStep + firmness_.row(row);
      force_ = term_gradient_.row(row) - firmness_.row(row).cwiseProduct(terms_.row(row));
      metric_root_ = metric_;
      Factorise(metric_root_, move_);
      move_ = root.solve(force_);
      root.transpose().solveInPlace(move_);
      step_size += move_.dot(force_);
      agreement += velocity_.row(row).dot(force_);
      term_gradient_.row(row) = move_;
    }
  }
  velocity_ *= agreement > 0 ? kMomentum : 0;
  velocity_ += term_gradient_ / std::sqrt(1 + step_size / (1 + freedom_));
  terms_ += velocity_;
  MultiplyTerms(colour_, terms_, block_);
  MultiplyTerms(colour_, velocity_, block_);
}

void ErrorModel::BeginRefit() {
  square_ = additive_;
  square_.diagonal() *= kDefinite;
  state_cholesky_.compute(square_);
  colour_ = state_cholesky_.matrixL();
  whiten_.setIdentity();
  state_cholesky_.matrixL().solveInPlace(whiten_);
  inverse_.noalias() = whiten_.lazyProduct(typical_);
  square_.noalias() = inverse_.lazyProduct(whiten_.transpose());
  for (int sweep = 0; sweep < 2; ++sweep) {
    JacobiSweep(square_, [&](Index p, Index q, const Eigen::JacobiRotation<double>& rotation) {
      colour_.applyOnTheRight(p, q, rotation);
      whiten_.applyOnTheLeft(p, q, rotation.adjoint());
    });
  }
  freedom_ = weight_ = 0;
  spread_.setZero();
  slope_.setZero();
  precision_.setZero();
  term_gradient_.setZero();
  curvature_.setZero();
}

void ErrorModel::Restart() {
  prior_variance_ = additive_.diagonal();
  AddGainNoise(-1);
  held_terms_ = terms_;
  held_share_ = 1;
  AddGainNoise(1);
  assumed_gain_noise_ = gain_noise_;
  velocity_.setZero();
  BeginRefit();
}

void ErrorModel::Transfer(Archive& archive) {
  archive.Array("additive", additive_);
  archive.Array("terms", terms_);
  archive.Array("velocity", velocity_);
  archive.Array("effects", effects_);
  archive.Array("gain_noise", gain_noise_);
  archive.Array("assumed_gain_noise", assumed_gain_noise_);
  archive.Array("held_terms", held_terms_);
  archive.Number("held_share", held_share_);
  archive.Part("random", random_);
  archive.Array("prior_variance", prior_variance_);
  archive.Array("colour", colour_);
  archive.Array("whiten", whiten_);
  archive.Number("freedom", freedom_);
  archive.Number("weight", weight_);
  archive.Array("typical", typical_);
  archive.Array("spread", spread_);
  archive.Array("slope", slope_);
  archive.Array("precision", precision_);
  archive.Array("term_gradient", term_gradient_);
  archive.Array("curvature", curvature_);
}

}  // namespace wary
