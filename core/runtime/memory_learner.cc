#include "core/runtime/memory_learner.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/linalg/product.h"
#include "core/model/memory/tuning.h"
#include "core/runtime/tuning.h"

namespace wary {

MemoryLearner::MemoryLearner(const Problem& problem, std::uint64_t seed, Allocation allocation)
    : problem_(problem),
      allocation_(allocation),
      scout_(problem),
      probe_(problem.actions(), seed + 1),
      rest_(problem.cost.free_action),
      reach_(Vector::Ones(problem.actions())),
      test_size_(reach_),
      steady_point_(Vector::Zero(problem.states() + problem.actions())),
      local_(problem.states(), problem.actions(), problem.actions(), 0),
      gain_(Matrix::Zero(problem.actions(), problem.states())),
      no_bias_(Vector::Zero(problem.states())),
      no_pressure_(Vector::Zero(problem.actions())),
      relative_ignorance_(Vector::Ones(problem.actions())),
      lower_(problem.actions()),
      upper_(problem.actions()) {
  if (allocation == Allocation::kUpFront) networks_ = std::make_unique<Networks>(problem_, scout_);
}

void MemoryLearner::Wake() {
  if (networks_ == nullptr) networks_ = std::make_unique<Networks>(problem_, scout_);
  awake_ = true;
}

void MemoryLearner::Sleep() {
  if (allocation_ == Allocation::kOnDemand) networks_.reset();
  awake_ = misfit_ = past_matters_ = false;
}

void MemoryLearner::Shift(const Vector& readings) {
  scout_.Shift(readings);
  if (awake_) model().Shift(readings);
}

bool MemoryLearner::Content() const {
  return excited_ && !misfit_ && suspected_for_ == 0 && !strayed() &&
         (!leads() ||
          (role_ == Role::kControl && networks_->policy.ignorance() < kTrustedIgnorance));
}

void MemoryLearner::TellFirstAction() {
  scout_.TellFirstAction();
  rest_ = problem_.cost.free_action;
}

void MemoryLearner::TrackError(const Sample& sample) {
  const bool was_off = std::exchange(off_, leads() && driver_ != Driver::kOther &&
                                               error_ > problem_.cost.state_hessian().trace() / 2);
  off_for_ = off_ && error_ > largest_error_ / 4 ? off_for_ + 1 : 0;
  largest_error_ = off_for_ == 0 ? error_ : std::max(largest_error_, error_);
  if (role_ != Role::kControl || driver_ == Driver::kOther) return;
  if (off_) {
    if (std::exchange(pinned_, false) && error_ >= tested_error_) ++pinned_for_;
    return;
  }
  ++held_for_;
  // One step back within a scale, as when a reading is taken for a spike, must not undo a long
  // calm.
  calm_for_ = (was_off ? calm_for_ / 2 : calm_for_) + 1;
  if (suspected_for_ == 0 && static_cast<double>(age_) > kYieldAfter * closed_at_)
    rest_ += (sample.sent - rest_) / closed_at_;
}

void MemoryLearner::Add(const Sample& sample, Driver driver) {
  driver_ = driver;
  if (driver == Driver::kOther) scout_.BeginInMidRun();
  if (awake_) model().Add(sample, driver == Driver::kFrozen);
  scout_.Add(driver == Driver::kFrozen ? sample.Unweighed() : sample);
  --test_in_;
  TrackError(sample);
  if (driver == Driver::kFrozen) return;
  // Wary's own probes are dither, but it takes a few to say anything.
  excited_ = excited_ || driven_ > kPromptSteps * problem_.features();
  if (driver != Driver::kOther) ++driven_;
  tested_for_ = in_step_test() ? tested_for_ + 1 : 0;
  ++age_;
  if (age_ == 1 && opening_)
    rest_ = problem_.cost.free_action.cwiseMax(problem_.action_min).cwiseMin(problem_.action_max);
  if (driver == Driver::kOther) rest_ = sample.sent;
  if (role_ == Role::kControl) return;
  // What the plant has already been given is within reach, but not one step's kick.
  for (Index j = 0; j < reach_.size(); ++j) {
    const double before = scout_.history().Sent(1, j);
    reach_(j) = std::max(
        reach_(j), std::min(std::abs(sample.sent(j) - rest_(j)), std::abs(before - rest_(j))));
  }
}

bool MemoryLearner::CanRehearseLater() const {
  return role_ != Role::kStepTest || age_ > static_cast<std::int64_t>(kResidualWindow);
}

void MemoryLearner::Rehearse(Rivalry rivalry) {
  if (NeverWorked()) {
    patience_ *= kYieldAfter;
    Restart(0);
  }
  if (role_ == Role::kControl && test_in_ <= 0) TestResiduals();
  if (driver_ != Driver::kFrozen && age_ >= fit_at_) Fit(rivalry);
}

void MemoryLearner::Converge(Rivalry rivalry) { Fit(rivalry); }

// A plant that is lively by itself may be unstable, and cannot wait for a step test. One that lies
// still can, and what moves it later is then a late answer to the actions. So each still step buys
// a spell of patience. A lively plant gets its test once feedback has long shown no effect either.
void MemoryLearner::ChooseOpening(const Standings& standings, bool unclear) {
  const auto weights = problem_.features();
  const std::int64_t spell = kPromptSteps * weights;
  const double odds = age_ > weights + 2 ? standings.memoryless.odds() : 0;
  const bool past_shows = standings.with_past > standings.memoryless.evidence + kHint;
  const bool still = scout_.Liveliness() < kSluggish;
  if (scout_.steps() == 1) first_change_ = scout_.Liveliness();
  // The very first step is often still by chance.
  if (still && scout_.steps() > 1) ++still_steps_;
  // Under long spells, a still plant's lag can pass for a small effect that comes at once.
  if (driven_ <= 2 * spell || !still || !leads())
    responds_ = responds_ || (odds > kChangeProof && !past_shows);

  // A model without memory that acts on such a plant can take its actions' sign for the opposite.
  const bool past_leads = standings.with_past > standings.memoryless.evidence + kPastLead;
  if (past_shows && !responds_ && driver_ == Driver::kWary) doubted_ += fit_at_ - age_;
  const bool can_wait =
      past_leads || driven_ <= still_steps_ * spell || (leads() && past_shows) ||
      (unclear && static_cast<double>(driven_) > kProof * static_cast<double>(spell));
  if (!still && driven_ > kLongestStepTest) opening_ = false;
  // The white probe shows an immediate effect sooner than a step test would, so it comes first.
  const bool probed = driven_ >= spell - weights;
  const bool tests = opening_ && driver_ == Driver::kWary && !responds_ && can_wait && probed &&
                     (leads() || past_leads || odds < kHint);
  if (tests && !leads()) CentreStepTest();
  if (!tests && leads()) LeaveStepTest();
  role_ = tests ? Role::kStepTest : Role::kRival;
}

std::pair<double, double> MemoryLearner::Lately(Index action) const {
  const Index count = scout_.history().size() / 2 + 1;
  Eigen::Array2d means = Eigen::Array2d::Zero();
  for (Index ago = 0; ago < count; ++ago) {
    const double sent = scout_.history().Sent(ago, action);
    means += Eigen::Array2d(sent, sent * sent) / static_cast<double>(count);
  }
  return {means(0), std::sqrt(std::max(means(1) - means(0) * means(0), 0.0))};
}

// Under long spells a late effect looks immediate, and the plant may have drifted far. So the model
// without memory must earn its reach anew. An unstable plant could not wait for that, but nor would
// it have stayed calm so long without feedback.
void MemoryLearner::LeaveStepTest() {
  if (static_cast<double>(tested_for_) < kResidualWindow / 2 ||
      scout_.Liveliness() > kLargestChange)
    return;
  tested_ = true;
  doubted_ = driven_;
}

// Half of a test around a limit would be cut off, and a plant seldom rests with an action there. So
// that action is tested around where feedback has lately had it, and as widely.
void MemoryLearner::CentreStepTest() {
  for (Index j = 0; j < rest_.size(); ++j) {
    const double min = problem_.action_min(j);
    const double max = problem_.action_max(j);
    if (rest_(j) > min && rest_(j) < max) continue;
    const auto [mean, deviation] = Lately(j);
    tested_from_ = static_cast<double>(age_ - kPromptSteps);
    test_size_(j) = Clamp(deviation, 1, kLargestStepTest);
    const double room = std::min((max - min) / 2, test_size_(j));
    rest_(j) = Clamp(mean, min + room, max - room);
  }
}

double MemoryLearner::ScoutLead(Rivalry rivalry) {
  const Standings standings = scout_.Compare();
  if (opening_ && !rivalry.nonlinear && !rivalry.favoured)
    ChooseOpening(standings, rivalry.unclear);
  if (leads() || driver_ == Driver::kOther) return HUGE_VAL;
  return standings.with_past - standings.memoryless.evidence - rivalry.toll * scout_.steps();
}

void MemoryLearner::Schedule() {
  fit_at_ = age_ + std::clamp<std::int64_t>(age_ / 10, 1, kLongestBetweenFits);
}

// A model that has shown its worth must also be outdone in foresight. Noise that comes in bursts,
// or a change of plant, can fool the evidence alone.
bool MemoryLearner::MayLead(const Standings& standings, Rivalry rivalry) const {
  const bool unproved = opening_ && !responds_ && !rivalry.nonlinear && !rivalry.favoured &&
                        static_cast<double>(age_) < kResidualWindow &&
                        (leads() || standings.memoryless.odds() <
                                        std::min(standings.changes.odds() - kProof, kProof));
  return unproved || rivalry.lead > (rivalry.nonlinear ? kComeback : kChangeProof);
}

void MemoryLearner::Fit(Rivalry rivalry) {
  Schedule();
  if (scout_.steps() < 1) return;
  const double scout_lead = role_ == Role::kControl ? HUGE_VAL : ScoutLead(rivalry);
  if (!(scout_lead > (awake_ ? -kHint : kHint))) return Sleep();
  if (!awake_) {
    if (!may_wake_ && !leads()) return;
    Wake();
    model().Begin();
  }
  if (!excited_) excited_ = model().Excitation() > kLeastDither;

  const Standings standings = model().Compare();
  const double odds = standings.changes.odds();
  const bool proved = odds > kProof;
  if (proved && closed_at_ == 0) closed_at_ = static_cast<double>(age_);
  // Where levels may be tied, a model without memory is favoured, if it knows what the actions do.
  answers_at_once_ =
      standings.memoryless.odds() > std::max(problem_.tall() ? odds / 2 : odds, kProof);
  const double missed =
      problem_.tall() && answers_at_once_ ? standings.with_past - standings.changes.evidence : 0;
  const bool past_matters = standings.changes.evidence - standings.memoryless.evidence >
                            std::max(kProof, kPastOverLevels * missed);
  const bool needless = standings.with_past < standings.memoryless.evidence + kHint &&
                        standings.memoryless.odds() > kProof;
  // After the first steps the models with a past include the one without, so the lead stays at
  // 0 or above however wrong the hint was.
  if (needless && scout_lead < kHint / 2 && static_cast<double>(age_) > kResidualWindow)
    return Sleep();
  if (role_ == Role::kControl && needless && static_cast<double>(age_) > kYieldAfter * closed_at_) {
    Yield();
  }
  const bool may_lead = MayLead(standings, rivalry);
  // A proof from few steps can fall apart, and a policy that rests on it must then go.
  if (role_ == Role::kControl && odds < kHint) {
    role_ = Role::kStepTest;
    closed_at_ = 0;
    opening_ = true;
  }
  past_matters_ = standings.with_past > standings.memoryless.evidence + kChangeProof;
  if (role_ == Role::kRival) misfit_ = past_matters && !rivalry.nonlinear && rivalry.lead > kProof;
  if (role_ == Role::kRival && !(proved && past_matters)) return;
  Adopt(standings, may_lead);
}

void MemoryLearner::Adopt(const Standings& standings, bool may_lead) {
  const double odds = standings.changes.odds();
  if (!(odds > kProof) || !model().Adopt(driver_ == Driver::kOther)) {
    if (in_step_test()) AwaitProof();
    return;
  }
  if (role_ == Role::kRival && !may_lead) return;
  // A lively plant that shows an effect at once needs no test, so the contest must decide.
  const bool lively = scout_.Liveliness() >= kSluggish;
  if (in_step_test() && opening_ && lively && standings.memoryless.odds() > kProof) {
    LeaveStepTest();
    return Yield();
  }
  if (role_ != Role::kControl) Close(odds);
  Design();
}

void MemoryLearner::AwaitProof() {
  model().AdoptStillness();
  networks_->policy.Clear();
  DescribeTangent();
}

void MemoryLearner::Close(double odds) {
  // Evidence grows at least in proportion to the age, which says when a late winner had its proof.
  if (role_ == Role::kRival)
    closed_at_ = std::min(closed_at_, std::max(model().steps() * kProof / odds, kProof));
  role_ = Role::kControl;
  opening_ = misfit_ = false;
  held_for_ = pinned_for_ = calm_for_ = 0;
}

// The policy promises to halve any error well within the time that the model took to learn.
bool MemoryLearner::BreaksPromise() const {
  return role_ == Role::kControl && static_cast<double>(off_for_) > kYieldAfter * closed_at_;
}

bool MemoryLearner::NeverWorked() const {
  return role_ == Role::kControl && driver_ != Driver::kFrozen && !has_held() &&
         pinned_for_ > patience_ * closed_at_;
}

void MemoryLearner::Reweigh() {
  if (role_ == Role::kControl) Design();
}

void MemoryLearner::Design() {
  networks_->policy.Design();
  // A few steps can be fitted closely by chance, so each is worth one squared deviation at most.
  reach_ =
      reach_.cwiseMax(kReachPerDeviation * model().clarity().cwiseMin(model().steps()).cwiseSqrt());
  DescribeTangent();
}

void MemoryLearner::DescribeTangent() {
  const Realisation& plant = networks_->policy.plant();
  const Index n = problem_.states();
  const auto readings = plant.jacobian.middleRows(plant.error_at(), n);
  SetProduct(readings.leftCols(plant.size()), plant.input, local_.jacobian.leftCols(n));
  local_.jacobian.rightCols(problem_.actions()) = readings.rightCols(problem_.actions());
  local_.additive_covariance = model().action_noise().base() * model().fit().noise;
  for (Index j = 0; j < problem_.actions(); ++j) {
    local_.noise.jacobian(j).col(n + j) =
        (model().action_noise().growth()(j) * model().fit().noise.diagonal()).cwiseSqrt();
  }
  gain_.setZero();
  if (role_ == Role::kControl) SetProduct(networks_->policy.gain(), plant.input, gain_);
  relative_ignorance_ = model().clarity().cwiseInverse();
}

// A load and the action's answer to it come together, which looks just like a wrong model of the
// action. So a first misfit is only a suspicion, which the moves after it must bear out.
void MemoryLearner::TestResiduals() {
  test_in_ = kStepsBetweenTests;
  const Misfit misfit = model().TestResiduals(kStepsBetweenTests);
  const double youth = kYieldAfter * closed_at_;
  if (suspected_for_ > 0) suspected_for_ += kStepsBetweenTests;
  if (static_cast<double>(suspected_for_) > std::max(youth, kResidualWindow) * (stalled_ ? 2 : 1))
    suspected_for_ = 0;
  // So is an error that has just outlasted the policy's promise, though it may only be out of
  // reach.
  const double overdue = static_cast<double>(off_for_) - youth;
  if (suspected_for_ == 0 && overdue > 0 && overdue <= kStepsBetweenTests) {
    suspected_for_ = 1;
    return model().RestartTest();
  }
  stalled_ = error_ > std::exchange(tested_error_, error_) * (1 - kMisfitSize) &&
             std::exchange(saturated_, false);
  misfit_ = misfit.odds > kProof && misfit.size > kMisfitSize;
  if (!misfit_ || misfit.odds < kChangeProof || static_cast<double>(age_) < youth) return;
  if (suspected_for_ == 0) {
    suspected_for_ = 1;
    model().RestartTest();
    return;
  }
  const std::int64_t since = std::exchange(suspected_for_, 1);
  if (misfit.size > kChangeSize) change_ = since;
  if (driver_ == Driver::kFrozen) return;
  if (change_) return Restart(*change_);
  // Drift, or a slight change: older steps count for less, and the model may move to the newer.
  const double share = Clamp(std::max(youth, kResidualWindow) / model().steps(), kMisfitSize, 1);
  scout_.Discount(share);
  model().Discount(share);
  age_ = fit_at_ = std::llround(share * static_cast<double>(age_));
  probe_.Restart();
}

void MemoryLearner::Restart(std::int64_t recent_steps) {
  const Index kept = std::clamp<Index>(recent_steps, 0, scout_.history().size() - 1);
  if (!leads()) scout_.history().With(kept, [&](const Sample& before) { rest_ = before.sent; });
  scout_.Forget(kept);
  if (awake_) model().Forget();
  age_ = fit_at_ = kept + 1;
  reach_.setOnes();
  test_size_.setOnes();
  tested_from_ = 0;
  closed_at_ = 0;
  suspected_for_ = off_for_ = 0;
  // A first model that has shown no effect of the actions says nothing of a change.
  opening_ = opening_ && !responds_ && !leads() && static_cast<double>(driven_) < kResidualWindow;
  misfit_ = false;
  probe_.Restart();
  if (!leads()) return;
  role_ = Role::kStepTest;
  AwaitProof();
}

void MemoryLearner::Forget(std::int64_t recent_steps) {
  if (started()) Restart(recent_steps);
}

// With no model, the likeliest way back from a limit is to undo what the actions have lately done.
void MemoryLearner::KeepTestFromLimits(VectorView state) {
  const double room = (state - problem_.limit_min).cwiseMin(problem_.limit_max - state).minCoeff();
  const bool near = room < kTestClearance * (near_limit_ ? 1.5 : 1);
  if (std::exchange(near_limit_, near) || !near || !started()) return;
  for (Index j = 0; j < rest_.size(); ++j) {
    probe_.level()(j) = std::copysign(1, Lately(j).first - rest_(j));
  }
  probe_.Restart();
}

void MemoryLearner::Follow(VectorView state) {
  steady_point_ << problem_.cost.setpoint, rest_;
  if (role_ == Role::kControl) networks_->policy.Rest(state, steady_point_);
  local_.mean = state - steady_point_.head(problem_.states());
  problem_.Wrap(local_.mean);
  const double error = problem_.cost.OfDeviation(local_.mean);
  if (role_ == Role::kControl) {
    error_ = error;
  } else {
    KeepTestFromLimits(state);
    // A test that was moved off a limit has a plant to look after: a spell that harms it ends
    // sooner.
    if (error > std::exchange(test_error_, error) && tested_from_ > 0)
      probe_.Hurry(kHarmfulSpellHaste);
  }
  local_.point = steady_point_;
  local_.mean = steady_point_.head(problem_.states());
}

void MemoryLearner::Decide(VectorView state, VectorView lower, VectorView upper,
                           Decision& decision) {
  if (role_ == Role::kStepTest) {
    decision.action = rest_;
    decision.covariance.setZero();
    decision.costate.setZero();
    return;
  }
  networks_->policy.Decide(state, lower, upper, decision);
}

// An unstable plant soon outgrows any fixed reach, so it keeps doubling unless the past shows.
void MemoryLearner::Restrain(double reaches, Vector& action) const {
  if (!(tested_ || (opening_ && !responds_)) || driver_ != Driver::kWary) return;
  const double reach =
      reaches * std::max(first_change_, 1.0) *
      std::exp2(static_cast<double>(std::max<std::int64_t>(driven_ - doubted_, 0)) /
                kReachDoubling);
  action = action.array().min(rest_.array() + reach).max(rest_.array() - reach);
}

void MemoryLearner::Probe(double share, VectorView lower, VectorView upper, Decision& decision) {
  const auto age = static_cast<double>(age_);
  const bool open = role_ == Role::kStepTest;
  probe_.Advance(age, open ? 0 : closed_at_, tested_from_);
  decision.covariance.diagonal() += (share * probe_.level()).cwiseAbs2();
  if (open) {
    decision.action += share * probe_.level()
                                   .cwiseProduct(test_size_)
                                   .cwiseMax(-kLargestStepTest)
                                   .cwiseMin(kLargestStepTest);
    return;
  }
  decision.action += share * probe_.change();
  // An action that a limit holds tells nothing, so a suspect one is stepped off it for spells.
  const auto action = decision.action.array();
  pinned_ = (action <= problem_.action_min.array() || action >= problem_.action_max.array()).any();
  saturated_ = saturated_ || pinned_;
  const auto spell = static_cast<std::int64_t>(1 + closed_at_ / 2);
  if (suspected_for_ > 0 && stalled_ && age_ / spell % 2 == 0) {
    decision.action =
        action.min(problem_.action_max.array() - 1).max(problem_.action_min.array() + 1);
    return;
  }
  networks_->policy.Idle(lower, upper, decision.action);
  upper_ = reach_.cwiseMax(std::exp2(std::min(age / closed_at_ - 1, kResidualWindow)));
  pinned_ = pinned_ || ((decision.action - rest_).array().abs() > upper_.array()).any();
  lower_ = rest_ - upper_;
  decision.action = decision.action.cwiseMax(lower_).cwiseMin(rest_ + upper_);
}

Tangent MemoryLearner::tangent() const {
  return {local_,
          steady_point_,
          no_bias_,
          gain_,
          networks_->policy.curvature(),
          no_slope_,
          no_pressure_,
          relative_ignorance_,
          1,
          role_ == Role::kControl && !networks_->policy.stabilises()};
}

void MemoryLearner::Transfer(Archive& archive) {
  std::int64_t change = change_.value_or(-1);
  archive.Part("scout", scout_);
  archive.Count("awake", awake_, true);
  if (awake_) {
    Wake();
    archive.Part("model", model());
  }
  archive.Part("probe", probe_);
  archive.Count("role", role_, fitted() ? Role::kControl : Role::kRival);
  archive.Count("driver", driver_, Driver::kFrozen);
  archive.Count("age", age_, kMaxCount);
  archive.Count("fit_at", fit_at_, kMaxCount);
  archive.Integer("test_in", test_in_, -kMaxCount, kStepsBetweenTests);
  archive.Count("driven", driven_, kMaxCount);
  archive.Count("doubted", doubted_, kMaxCount);
  archive.Number("first_change", first_change_);
  archive.Count("still_steps", still_steps_, kMaxCount / kPromptSteps / kMaxStates);
  archive.Number("closed_at", closed_at_);
  closed_at_ = std::fmin(std::fmax(closed_at_, 0), kMaxCount);
  archive.Count("opening", opening_, true);
  archive.Count("responds", responds_, true);
  archive.Count("answers_at_once", answers_at_once_, true);
  archive.Count("tested_for", tested_for_, kMaxCount);
  archive.Count("tested", tested_, true);
  archive.Count("excited", excited_, true);
  archive.Count("misfit", misfit_, true);
  archive.Count("past_matters", past_matters_, true);
  archive.Count("suspected_for", suspected_for_, kMaxCount);
  archive.Count("saturated", saturated_, true);
  archive.Count("stalled", stalled_, true);
  archive.Count("off_for", off_for_, kMaxCount);
  archive.Number("largest_error", largest_error_);
  archive.Number("held_for", held_for_);
  archive.Number("pinned_for", pinned_for_);
  archive.Number("calm_for", calm_for_);
  archive.Count("pinned", pinned_, true);
  archive.Count("off", off_, true);
  archive.Number("patience", patience_);
  archive.Number("error", error_);
  archive.Number("tested_error", tested_error_);
  archive.Integer("change", change, -1, kMaxCount);
  change_ = change < 0 ? std::nullopt : std::optional(change);
  archive.Array("rest", rest_);
  archive.Array("reach", reach_);
  archive.Array("test_size", test_size_);
  archive.Number("tested_from", tested_from_);
  archive.Number("test_error", test_error_);
  archive.Count("near_limit", near_limit_, true);
  archive.Array("steady_point", steady_point_);
  if (!leads()) return;
  archive.Part("policy", networks_->policy);
  networks_->policy.Realise();
  DescribeTangent();
  local_.point = steady_point_;
  local_.mean = steady_point_.head(problem_.states());
}

}  // namespace wary
