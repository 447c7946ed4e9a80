#include "core/policy/memory/memory_policy.h"

#include <algorithm>
#include <cmath>

#include "core/base/record_parts.h"
#include "core/linalg/product.h"
#include "core/policy/memory/tuning.h"

namespace wary {

MemoryPolicy::MemoryPolicy(const Problem& problem, MemoryModel& model)
    : problem_(problem),
      model_(model),
      plant_(model.past().shape()),
      gain_(Matrix::Zero(problem.actions(), plant_.size())),
      curvature_(problem.cost.action_hessian()),
      costate_gain_(Matrix::Zero(problem.states(), plant_.size())),
      disturbance_costate_(Matrix::Zero(plant_.size(), problem.disturbances())),
      design_(plant_.size(), problem.actions()),
      box_(problem.actions()),
      seen_(model.past()),
      clipped_gain_(gain_),
      stage_(plant_.jacobian.cols(), plant_.jacobian.cols()),
      noise_(stage_.rows(), stage_.rows()),
      unknown_(stage_.rows(), stage_.rows()),
      extra_(stage_.rows(), stage_.rows()),
      weighted_(stage_.rows(), stage_.rows()),
      response_(problem.states(), plant_.size()),
      point_(Vector::Zero(stage_.rows())),
      still_(Vector::Zero(problem.actions())),
      lower_(still_),
      upper_(still_),
      move_(still_) {}

void MemoryPolicy::AddMoves(Matrix& hessian) const {
  const Cost& cost = problem_.cost;
  for (Index j = 0; j < problem_.actions(); ++j) {
    // A move of max_rate costs at least what a move of one scale otherwise would.
    const double slowness = std::max(1 / problem_.action_rate(j), 1.0);
    const double usual = cost.action_hessian()(j, j) * slowness * slowness;
    const double chosen = cost.move_weights[j] ? 2 * *cost.move_weights[j] : usual;
    hessian(plant_.size() + j, plant_.size() + j) += std::max(chosen, 1e-6 * usual);
  }
}

void MemoryPolicy::ExpandCosts() {
  const Cost& cost = problem_.cost;
  const Index filters = plant_.regressors.rows();
  stage_.setZero();
  AddForm(plant_.reading_offset, cost.state_hessian(), weighted_, stage_);
  AddForm(plant_.action_offset, cost.action_hessian(), weighted_, stage_);
  AddMoves(stage_);
  noise_.setZero();
  for (Index j = 0; j < problem_.actions(); ++j) {
    point_ = std::sqrt(model_.action_noise().growth()(j)) * plant_.action_offset.row(j);
    AddProduct(point_, point_.transpose(), noise_);
  }
  unknown_.setZero();
  AddForm(plant_.regressors, model_.fit().covariance.bottomRightCorner(filters, filters), weighted_,
          unknown_);
}

double MemoryPolicy::Price(const Matrix& slope) {
  SetProduct(plant_.input.transpose(), slope, response_);
  auto square = weighted_.topLeftCorner(problem_.states(), problem_.states());
  SetProduct(response_, plant_.input, square);
  return square.cwiseProduct(model_.fit().noise).sum();
}

const Matrix& MemoryPolicy::Stage(double price) {
  if (problem_.method == Method::kConventional) price = 0;
  extra_ = stage_ + price * (noise_ + kMemoryCaution * unknown_);
  return extra_;
}

void MemoryPolicy::Realise() {
  plant_.Build(model_.fit(), model_.past());
  plant_.FindRest(model_.fit(), problem_.cost);
}

void MemoryPolicy::Clear() {
  Realise();
  gain_.setZero();
  costate_gain_.setZero();
  curvature_ = problem_.cost.action_hessian();
  ignorance_ = 1;
  stabilises_ = false;
  clips_well_ = true;
}

void MemoryPolicy::Design() {
  Clear();
  ExpandCosts();
  const int doublings = std::min<int>(kMostDoublings, std::ilogb(model_.steps() + 1) + 1);
  price_ = 0;
  for (int pass = 0; pass < kPricingPasses; ++pass) {
    price_ = Price(design_.Critic(plant_.jacobian, Stage(price_), problem_.discount, doublings));
  }
  stabilises_ = design_.Finish(Stage(price_)) && price_ >= 0;
  if (!stabilises_) return;
  gain_ = design_.gain();
  curvature_ = design_.curvature();
  SetProduct(plant_.input.transpose(), design_.slope(), costate_gain_);
  SetProduct(design_.slope(), plant_.by_disturbance, disturbance_costate_);
  ignorance_ = std::fmin(
      Price(design_.doubler().Cost(plant_.jacobian, unknown_, gain_, kMostDoublings)), 1e100);
  if (problem_.action_rate.minCoeff() < HUGE_VAL) clips_well_ = BearsLessGain();
}

// Clipping the change of action only lowers the gain. Where the plant comes to rest by itself, the
// cost then rises about in proportion. Where it does not, the loop swings ever wider.
bool MemoryPolicy::BearsLessGain() {
  const auto cost = [&](const Matrix& gain) {
    return Price(design_.doubler().Cost(plant_.jacobian, stage_, gain, kMostDoublings));
  };
  clipped_gain_ = kClippedGain * gain_;
  return cost(clipped_gain_) * kClippedGain * kClippedGain < cost(gain_);
}

void MemoryPolicy::Observe(VectorView reading) {
  model_.See(model_.past(), reading, seen_);
  point_ << seen_.filters(), reading - problem_.cost.setpoint,
      seen_.action() - problem_.cost.free_action, still_;
  problem_.Wrap(point_.segment(plant_.error_at(), problem_.states()));
}

void MemoryPolicy::Decide(VectorView reading, VectorView lower, VectorView upper,
                          Decision& decision) {
  Observe(reading);
  const auto state = point_.head(plant_.size());
  SetProduct(costate_gain_, state, decision.costate);
  decision.covariance.setZero();
  decision.action = seen_.action();
  AddProduct(gain_, state, decision.action);
  lower_ = lower - decision.action;
  upper_ = upper - decision.action;
  if (lower_.maxCoeff() <= 0 && upper_.minCoeff() >= 0) return;
  decision.action += box_.Solve(curvature_, still_, lower_, upper_);
}

void MemoryPolicy::Describe(VectorView reading, Outlook& outlook) {
  if (outlook.changed || outlook.gain != gain_ || outlook.jacobian != plant_.jacobian) {
    outlook.changed = true;
    outlook.jacobian = plant_.jacobian;
    outlook.input = plant_.input;
    outlook.by_disturbance = plant_.by_disturbance;
    outlook.gain = gain_;
    outlook.curvature = curvature_;
    outlook.disturbance_costate = disturbance_costate_;
    outlook.action_offset = plant_.action_offset;
    outlook.discount = problem_.discount;
    if (outlook.own_law) {
      ExpandCosts();
      stage_.setZero();
      AddMoves(stage_);
      outlook.caution = Stage(price_);
    }
  }
  Observe(reading);
  outlook.state = point_.head(plant_.size());
  outlook.origin << problem_.cost.setpoint, problem_.cost.free_action;
}

void MemoryPolicy::Rest(VectorView reading, Vector& point) {
  Observe(reading);
  point << reading, seen_.action();
  point_ = -point_;
  AddProduct(plant_.reading_offset, point_, point.head(problem_.states()));
  AddProduct(plant_.action_offset, point_, point.tail(problem_.actions()));
  auto action = point.tail(problem_.actions());
  action = action.cwiseMax(problem_.action_min).cwiseMin(problem_.action_max);
}

void MemoryPolicy::Idle(VectorView lower, VectorView upper, Vector& action) {
  lower_ = kIdlingRate * (problem_.cost.idle_action - action);
  SetProduct(plant_.spare, lower_, move_);
  double share = 1;
  for (Index j = 0; j < action.size(); ++j) {
    const double room = (move_(j) > 0 ? upper(j) : lower(j)) - action(j);
    if (std::abs(room) < share * std::abs(move_(j))) share = std::max(room / move_(j), 0.0);
  }
  if (move_.allFinite()) action += share * move_;
}

void MemoryPolicy::Save(Record::Memory& saved) const {
  const BankShape& shape = model_.past().shape();
  const auto rows = [&](Index first, Index count) {
    return Listed(gain_.middleCols(first, count).transpose());
  };
  saved.reading_gains = rows(0, shape.reading_size());
  saved.disturbance_gains = rows(shape.reading_size(), shape.disturbance_size());
  saved.action_gains = rows(shape.action_at(), shape.action_size());
  saved.error_gain = rows(plant_.error_at(), shape.states);
  saved.last_action_gain = rows(plant_.action_at(), shape.actions);
  saved.action_curvature = Listed(curvature_);
}

void MemoryPolicy::Load(const Record::Memory& saved) {
  const BankShape& shape = model_.past().shape();
  const Index m = shape.actions;
  if (std::ssize(saved.reading_gains) != shape.reading_size() * m ||
      std::ssize(saved.disturbance_gains) != shape.disturbance_size() * m ||
      std::ssize(saved.action_gains) != shape.action_size() * m)
    return;
  gain_.reshaped() << AsColumn(saved.reading_gains), AsColumn(saved.disturbance_gains),
      AsColumn(saved.action_gains), AsColumn(saved.error_gain), AsColumn(saved.last_action_gain);
  curvature_ = AsRows(saved.action_curvature, m);
}

void MemoryPolicy::Transfer(Archive& archive) {
  archive.Array("gain", gain_);
  archive.Array("curvature", curvature_);
  archive.Array("costate_gain", costate_gain_);
  archive.Array("disturbance_costate", disturbance_costate_);
  archive.Number("price", price_);
  archive.Number("ignorance", ignorance_);
  archive.Count("stabilises", stabilises_, true);
  archive.Count("clips_well", clips_well_, true);
}

}  // namespace wary
