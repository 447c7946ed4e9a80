#include "core/model/noise/error_model.h"

#include <Eigen/Jacobi>
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/clamp.h"
#include "core/linalg/fixed_size.h"
#include "core/linalg/product.h"
#include "core/linalg/row_systems.h"

namespace wary {
namespace {

// After a restart, the old terms count as this many steps.
constexpr double kHeldWorth = 1000;
constexpr double kLeastVariance = 1e-12;
// Keeps a covariance definite when its variances differ by more than a double can hold.
constexpr double kDefinite = 1 + 1e-11;
constexpr double kMomentum = 0.78;
// The step for a term that dominates the noise. One with a small share of it bends the likelihood
// less, and steps farther: see Stride(). The share that counts as dominant, for a term and for an
// actuator's gain noise.
constexpr double kStep = 0.5;
constexpr double kLeastBend = 0.1;
constexpr double kDominantTerm = 0.17;
constexpr double kDominantGain = 0.38;
// The step for P₀, and the most that one step takes from its deviations.
constexpr double kAdditiveStep = 0.55;
constexpr double kLargestShrink = 0.7;
// A step is wild above kWild / states times the typical noise.
constexpr double kWild = 200;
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

// `dominance` is a share of the noise over the share that counts as dominant.
double Stride(double dominance) { return kStep / std::min(kLeastBend + dominance, 1.0); }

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

// The columns of all the stacked terms, side by side.
Eigen::Map<Matrix> SideBySide(Matrix& stacked, Index states) {
  return {stacked.data(), states, stacked.size() / states};
}

// Multiplies each of the stacked terms by `left`.
void MultiplyTerms(const Matrix& left, Matrix& stacked, Matrix& spare) {
  SetProduct(left, SideBySide(stacked, left.rows()), SideBySide(spare, left.rows()));
  stacked.swap(spare);
}

// One batch in the refit's coordinates, where each step has P = I + F Fᵀ and an error r. A
// symmetric matrix is kept whole, row by row.
template <typename Rows>
struct WhiteSteps {
  using Pack = typename Rows::Pack;

  [[gnu::always_inline]] Pack Get(Index i, Index j) const {
    return lanes.Get(square, i * states + j);
  }
  [[gnu::always_inline]] void Set(Index i, Index j, const Pack& pack) const {
    lanes.Set(square, i * states + j, pack);
  }
  const double* FactorRow(Index i) const { return factors + i * terms * kBatchSteps; }
  const double* SquareRow(Index i) const { return square + i * states * kBatchSteps; }

  // Sets the square's lower triangle to P, and adds weight × (P − I) to `spread`. Returns the
  // weights, which are the forward model's, so that one wild step does not stand for all.
  [[gnu::always_inline]] Pack Spread(double* spread) const {
    Pack trace = lanes.All(1);
    for (Index i = 0; i < states; ++i) {
      for (Index j = 0; j <= i; ++j) Set(i, j, lanes.Dot(FactorRow(i), 1, FactorRow(j), 1, terms));
      trace = trace + Get(i, i);
    }
    const Pack weight = lanes.All(1) / trace;
    for (Index i = 0; i < states; ++i) {
      for (Index j = 0; j <= i; ++j) AddSum(i, j, weight * Get(i, j), spread);
      Set(i, i, (Get(i, i) + lanes.All(1)) * kDefinite);
    }
    return weight;
  }

  // Turns the lower triangle into the whole of −P⁻¹, by Gauss-Jordan sweeps.
  [[gnu::always_inline]] void Invert() const {
    for (Index k = 0; k < states; ++k) {
      const Pack pivot = lanes.All(1) / Get(k, k);
      for (Index i = 0; i < states; ++i) lanes.Set(column, i, Get(std::max(i, k), std::min(i, k)));
      for (Index i = 0; i < states; ++i) {
        if (i == k) continue;
        const Pack scaled = lanes.Get(column, i) * pivot;
        for (Index j = 0; j <= i; ++j) Set(i, j, Get(i, j) - scaled * lanes.Get(column, j));
        Set(std::max(i, k), std::min(i, k), scaled);
      }
      Set(k, k, pivot * -1);
    }
    for (Index i = 0; i < states; ++i) {
      for (Index j = 0; j < i; ++j) Set(j, i, Get(i, j));
    }
  }

  // Turns the square into say × P⁻¹rrᵀP⁻¹ − freedom × P⁻¹, twice the gradient in P, and adds it to
  // `slope`. Replaces r by freedom × diag P⁻¹.
  [[gnu::always_inline]] void Slope(const Pack& freedom, const Pack& say, double* slope) const {
    for (Index i = 0; i < states; ++i) {
      lanes.Set(column, i, lanes.Dot(SquareRow(i), 1, errors, 1, states));
    }
    // No one step may outweigh the others, however strongly the states are correlated.
    const Pack limit = lanes.All(50.0 + 2.0 * static_cast<double>(states));
    const Pack trust = say * limit / lanes.Max(limit, lanes.Dot(column, 1, errors, 1, states) * -1);
    for (Index i = 0; i < states; ++i) {
      lanes.Set(errors, i, freedom * Get(i, i) * -1);
      const Pack score = trust * lanes.Get(column, i);
      for (Index j = 0; j <= i; ++j) {
        const Pack entry = score * lanes.Get(column, j) + freedom * Get(i, j);
        Set(i, j, entry);
        Set(j, i, entry);
        AddSum(i, j, entry, slope);
      }
    }
  }

  // The square times F, stacked as the terms are.
  [[gnu::always_inline]] void Pull(double* pulls) const {
    for (Index k = 0; k < terms; ++k) {
      for (Index i = 0; i < states; ++i) {
        lanes.Set(pulls, k * states + i,
                  lanes.Dot(SquareRow(i), 1, factors + k * kBatchSteps, terms, states));
      }
    }
  }

  [[gnu::always_inline]] void AddSum(Index i, Index j, const Pack& pack, double* symmetric) const {
    symmetric[i * states + j] = symmetric[j * states + i] += lanes.Sum(pack);
  }

  Rows lanes;
  Index states, terms;
  const double* factors;  // F, row by row.
  double* errors;
  double* square;
  double* column;
};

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
      spare_terms_(velocity_),
      information_(states, features),
      own_information_(states, features),
      square_(states, states),
      inverse_(states, states),
      metric_(states, features),
      move_(states, features),
      score_(states),
      diagonal_(states),
      strides_(terms),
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

void ErrorModel::Factors(const Batch& features, Batch& factors, Batch& variances) const {
  SetProduct(features, terms_.transpose(), factors);
  WithLanes([&, states = additive_.rows(), terms = term_count()](auto lanes) {
    for (Index i = 0; i < states; ++i) {
      const double* const row = &factors(0, i);
      lanes.Set(variances.data(), i,
                lanes.All(additive_(i, i)) + lanes.Dot(row, states, row, states, terms));
    }
  });
}

Index ErrorModel::workspace() const {
  const Index states = additive_.rows();
  return std::max(states + std::max(terms_.rows() + states * (states + 1), curvature_.cols()),
                  RowSystemsWorkspace(terms_.cols()));
}

void ErrorModel::LimitInfluence(const Matrix& present_factors) {
  SetProduct(whiten_, typical_, inverse_);
  const double typical = inverse_.cwiseProduct(whiten_).sum();
  double present = 0;
  for (Index k = 0; k < present_factors.cols(); ++k) {
    SetProduct(whiten_, present_factors.col(k), score_);
    present += score_.squaredNorm();
  }
  wild_ = std::max(kWild / static_cast<double>(additive_.rows()) * typical, present);
}

void ErrorModel::AddToRefit(Index count, const Batch& features, Batch& factors,
                            const Batch& residuals, const Batch& freedom, Workspace work) {
  const Index states = additive_.rows();
  const Index terms = term_count();
  Batch errors = work.Take(states);
  Batch pairs = Workspace(work).Take(curvature_.cols());  // Filled once the rest is done with.
  Batch white = work.Take(terms_.rows());
  double* const square = work.Take(states * states).data();
  double* const column = work.Take(states).data();
  SetProduct(residuals, whiten_.transpose(), errors);
  for (Index k = 0; k < terms; ++k) {
    SetProduct(factors.middleCols(k * states, states), whiten_.transpose(),
               Eigen::Map<Matrix, 0, Eigen::OuterStride<>>(
                   &white(0, k), kBatchSteps, states, Eigen::OuterStride<>(terms * kBatchSteps)));
  }
  WithLanes([&](auto lanes) {
    const WhiteSteps<decltype(lanes)> steps = {lanes,         states, terms, white.data(),
                                               errors.data(), square, column};
    const auto weight = steps.Spread(spread_.data());
    weight_ += lanes.Sum(weight) - static_cast<double>(kBatchSteps - count);
    const auto say = lanes.Max(lanes.All(-1), weight * -wild_) * -1;  // At most 1.
    const auto free = say * lanes.Load(freedom.data());
    steps.Invert();
    steps.Slope(free, say, slope_.data());
    steps.Pull(factors.data());
    freedom_ += lanes.Sum(free);
    for (Index i = 0; i < states; ++i) precision_(i) += lanes.Sum(lanes.Get(errors.data(), i));

    const Index size = features.cols();
    const double* const values = features.data();
    double* const products = pairs.data();
    for (Index j = 0, at = 0; j < size; ++j) {
      const auto feature = lanes.Get(values, j);
      for (Index l = j; l < size; ++l) lanes.Set(products, at++, feature * lanes.Get(values, l));
    }
  });
  AddProduct(factors.topRows(count).transpose(), features.topRows(count), term_gradient_);
  AddProduct(errors.topRows(count).transpose(), pairs.topRows(count), curvature_);
}

bool ErrorModel::FinishRefit(Workspace work) {
  old_additive_ = additive_;
  old_terms_ = terms_;
  AddGainNoise(-1);
  terms_ -= held_share_ * held_terms_;
  StepTerms(work);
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
  SetProduct(colour_, spread_, inverse_);
  SetProduct(inverse_, colour_.transpose(), typical_);
  typical_ = typical_ / (1 + weight_) + additive_;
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
  AddProduct(square_, whiten_.transpose(), slope_);
  slope_.diagonal().array() -= imagined;
  precision_.array() += imagined;

  // P₀ ← S P₀ Sᵀ stays definite for any S, and the cap keeps a large step from overshooting.
  square_ = precision_.cwiseInverse().asDiagonal() * slope_;
  progress_ += kAdditiveStep * square_.cwiseProduct(slope_).sum();
  const double reach = square_.cwiseAbs().rowwise().sum().maxCoeff();
  const double shrink = std::max(-square_.diagonal().minCoeff(), kLargestShrink);
  square_ *= std::min(kAdditiveStep / std::sqrt(1 + reach / 4), kLargestShrink / shrink);
  square_.diagonal().array() += 1;
  SetProduct(colour_, square_, inverse_);
  SetProduct(inverse_, inverse_.transpose(), additive_);
  additive_.diagonal() = additive_.diagonal().cwiseMax(kLeastVariance);
}

// Each column of each term pays price × log(threshold + size) / 2. That shrinks a column that
// chance could explain to nothing and leaves a large one be, so noise is additive until the data
// say otherwise, and then multiplies as few inputs as they allow. Sets the term's rows of
// firmness_ and strides_, and of spare_terms_ to each column times the share of it that goes to P₀.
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
    SetProduct(whiten_, effects_.col(k), score_);
    size += gain_noise_(k) * gain_noise_(k) *
            score_.cwiseAbs2().dot(information_.col(term.cols() - 1 - k));
  }

  strides_(k) = Stride(size / steps / kDominantTerm);

  // A column starts to grow once its gain per refit beats chance. The larger its term already is,
  // the better the data fix it, and the harder it can be held: but only by what it alone explains,
  // since under feedback the action moves with the state.
  const double ratio = static_cast<double>(states) / steps;
  const double chance =
      kChance * std::sqrt(ratio) + kEarlyChance * ratio / (1 + steps / kEarlySteps);
  const double company = kCompany * std::min(size / steps, 1.0);
  const double price = kPrice * static_cast<double>(states);
  WithRows(states, [&](auto rows) {
    for (Index j = 0, at = k; j < term.cols(); ++j, at += term_count()) {
      const auto column = rows.At(terms_.data(), at);
      auto firmness = rows.At(firmness_.data(), at);
      firmness = (chance + kSharedCompany * company) * rows.At(information_.data(), j) +
                 company * rows.At(own_information_.data(), j);
      const double strain = column.cwiseAbs2().dot(firmness);
      const double eased = price / (price + strain);
      firmness *= eased;
      // What the price takes from the term goes to P₀, which could otherwise collapse.
      rows.At(spare_terms_.data(), at) =
          kRefund * eased * strain / (column.squaredNorm() + 1e-300) * column;
    }
  });
}

void ErrorModel::AddGainNoise(double sign) {
  const Index states = additive_.rows();
  for (Index k = 0; k < effects_.cols(); ++k) {
    terms_.col(terms_.cols() - 1 - k).segment(k * states, states) +=
        sign * gain_noise_(k) * effects_.col(k);
  }
}

void ErrorModel::SetActionEffects(MatrixView effects) {
  AddGainNoise(-1);
  effects_.leftCols(effects.cols()) = effects.rowwise().reverse();
  AddGainNoise(1);
}

void ErrorModel::StepGainNoise() {
  const Index states = additive_.rows();
  for (Index k = 0; k < effects_.cols(); ++k) {
    const Index column = terms_.cols() - 1 - k;
    SetProduct(whiten_, effects_.col(k), score_);
    const double slope = score_.dot(term_gradient_.col(column).segment(k * states, states));
    const double curvature = score_.cwiseAbs2().dot(information_.col(column));
    double& noise = gain_noise_(k);
    // A fading pull toward the assumed noise, and the same price on a small one as any column pays.
    const double firmness = kGainNoiseWorth / (1 + freedom_ / kGainNoiseFade);
    const double threshold = kGainNoisePrice * std::sqrt(1 + freedom_) / kGainNoiseChance;
    const double shrinkage = curvature * kGainNoisePrice / (threshold + curvature * noise * noise);
    const double stride = Stride(curvature * noise * noise / (1 + freedom_) / kDominantGain);
    const double move = (slope - firmness * (noise - assumed_gain_noise_(k)) - shrinkage * noise) /
                        (curvature / stride + firmness + shrinkage);
    noise += Clamp(move, -0.3 * noise, 0.3 * noise);
  }
}

void ErrorModel::StepTerms(Workspace work) {
  const Index states = additive_.rows();
  const Index features = terms_.cols();
  // The terms and their velocity are in the refit's coordinates until the end of this call.
  MultiplyTerms(whiten_, terms_, spare_terms_);
  MultiplyTerms(whiten_, velocity_, spare_terms_);
  // Row i of curvature_ is the information on row i of any term. It is damped for features that
  // have not varied, or only together.
  diagonal_ = std::exp2(-freedom_) + 1e-6 / (1 + freedom_) * (1 + precision_.array());
  for (Index j = 0, at = 0; j < features; at += features - j, ++j) {
    information_.col(j) = (1 + 1 / (1 + freedom_)) * curvature_.col(at) + diagonal_;
  }
  InvertRowSystems(curvature_, information_, own_information_, work);
  own_information_ = own_information_.cwiseInverse();
  for (Index k = 0; k < term_count(); ++k) PriceColumns(k);
  AddProduct(SideBySide(spare_terms_, states), SideBySide(terms_, states).transpose(), slope_);
  StepGainNoise();

  // Turns the gradient into a Newton step, with the Fisher information of a dominant term.
  Matrix& force = spare_terms_;
  force = term_gradient_ - firmness_.cwiseProduct(terms_);
  for (Index row = 0; row < terms_.rows(); row += states) {
    metric_ = information_ + strides_(row / states) * firmness_.middleRows(row, states);
    move_ = strides_(row / states) * force.middleRows(row, states);
    SolveRowSystems(curvature_, metric_, move_, work);
    term_gradient_.middleRows(row, states) = move_;
  }
  progress_ = term_gradient_.cwiseProduct(force).sum();
  const double agreement = velocity_.cwiseProduct(force).sum();
  velocity_ *= agreement > 0 ? kMomentum : 0;
  velocity_ += term_gradient_ / std::sqrt(1 + progress_ / (1 + freedom_));
  terms_ += velocity_;
  MultiplyTerms(colour_, terms_, spare_terms_);
  MultiplyTerms(colour_, velocity_, spare_terms_);
}

void ErrorModel::BeginRefit() {
  square_ = additive_;
  square_.diagonal() *= kDefinite;
  state_cholesky_.compute(square_);
  colour_ = state_cholesky_.matrixL();
  whiten_.setIdentity();
  state_cholesky_.matrixL().solveInPlace(whiten_);
  SetProduct(whiten_, typical_, inverse_);
  SetProduct(inverse_, whiten_.transpose(), square_);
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

void ErrorModel::Assume(MatrixView additive, MatrixView typical, MatrixView terms,
                        MatrixView effects) {
  const Index states = additive_.rows();
  additive_ = additive;
  typical_ = typical;
  prior_variance_ = additive.diagonal();
  const Index rows = std::min(terms.rows(), terms_.rows());
  terms_.setZero();
  terms_.topRows(rows) = terms.topRows(rows);
  effects_.leftCols(effects.cols()) = effects.rowwise().reverse();
  // The part of a term that lies along its action's effect is noise on that gain.
  for (Index k = 0; k < effects.cols(); ++k) {
    const auto column = terms_.col(terms_.cols() - 1 - k).segment(k * states, states);
    const double along = column.dot(effects_.col(k)) / effects_.col(k).squaredNorm();
    if (std::isfinite(along)) gain_noise_(k) = std::abs(along);
  }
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
