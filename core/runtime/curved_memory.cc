#include "core/runtime/curved_memory.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/base/clamp.h"
#include "core/base/record_parts.h"
#include "core/linalg/product.h"
#include "core/model/memory/tuning.h"
#include "core/policy/path/path_planner.h"
#include "core/policy/planner/planned_policy.h"
#include "core/problem/region.h"
#include "core/runtime/tuning.h"

namespace wary {
namespace {

// Samples of the history that one step catches up on, which bounds its work.
constexpr Index kCatchUpPace = 8;
// Of time constants from one step up, which span the linear model's banks.
constexpr int kOctaves = 7;

}  // namespace

CurvedMemory::Networks::Networks(const Problem& problem)
    : lifting(problem),
      model(lifting),
      policy(MakePlannedPolicy(lifting.planned(), model, MakePathPlanner)),
      past(LiftedShape(problem), 0),
      supposed(past),
      seen(past),
      trial(problem, past.shape(), 0),
      selector(past.shape()),
      from(Vector::Zero(lifting.planned().states())),
      state(from),
      next(state),
      course(Matrix::Zero(state.size(), kLongestCourse)),
      decision(state.size(), problem.actions()),
      local(problem.states(), problem.actions(), 0, 0),
      gain(Matrix::Zero(problem.actions(), problem.states())),
      steady_point(local.point),
      no_bias(local.mean) {}

CurvedMemory::CurvedMemory(const Problem& problem, const Scout& scout, Allocation allocation)
    : problem_(problem),
      scout_(scout),
      contest_(problem),
      votes_(Eigen::ArrayXd::Zero(problem.states())),
      fastest_(votes_),
      own_(problem.states()),
      change_(problem.states()) {
  if (allocation == Allocation::kUpFront) Allocate();
}

void CurvedMemory::Allocate() {
  if (networks_ == nullptr) networks_ = std::make_unique<Networks>(problem_);
}

double CurvedMemory::ChooseTime() {
  Allocate();
  Bank& bank = networks_->trial;
  std::array<double, kOctaves> evidence = {};
  for (int octave = 0; octave < kOctaves; ++octave) {
    bank.Retime(std::ldexp(1, octave));
    scout_.Replay(bank);
    evidence[octave] = networks_->selector.WithPast(bank.moments(), bank.steps(), true).evidence;
  }
  // A short history says little, and a speed needs only the latest changes.
  const double enough = std::ranges::max(evidence) - (scout_.history().whole() ? kProof : 0);
  const auto fastest = std::ranges::find_if(evidence, [&](double e) { return !(e < enough); });
  return std::ldexp(1, static_cast<int>(fastest - evidence.begin()));
}

void CurvedMemory::Start(double time) {
  Allocate();
  started_ = true;
  networks_->lifting.FollowProblem();
  networks_->lifting.Retime(time);
  networks_->past.Retime(time);
}

void CurvedMemory::Bar(bool barred) {
  barred_ = barred;
  if (!barred) return;
  HandBack();
  running_ = false;
}

void CurvedMemory::TakeOver() {
  leads_ = proved_ = true;
  contest_.Level();
  networks_->policy->Restart();
  networks_->policy->Guessed();
  DescribeTangent();
}

bool CurvedMemory::StandIn() {
  if (!running_ || behind_ > 0) return false;
  TakeOver();
  return true;
}

void CurvedMemory::HandBack() {
  if (std::exchange(leads_, false)) contest_.Level();
  suspected_for_ = 0;
}

// The linear evidence cannot tell a hidden state from a curve, whose errors are smooth too. But a
// model that reads the whole state, however young, soon does better than to repeat the last change.
// Near rest it may not, but its errors are then slight beside the plant's motion.
void CurvedMemory::WatchSpeeds(VectorView state, VectorView next, const Prediction& other) {
  if (scout_.history().size() == 0 || restarts_) return;
  scout_.history().With(0, [&](const Sample& last) { change_ = state - last.reading; });
  problem_.Wrap(change_);
  for (Index i = 0; i < state.size(); ++i) {
    const double error = std::pow(next(i) - other.mean(i), 2);
    fastest_(i) = std::fmax(fastest_(i), (next(i) - state(i)) * change_(i));
    const bool better = 2 * std::pow(next(i) - state(i) - change_(i), 2) < error &&
                        error > kSamePlace * kSamePlace * fastest_(i);
    // No model foresees a moving plant closely without its speed, so each such step is a lasting
    // vote against, which a later spell on new ground cannot soon undo.
    const bool close = !better && kComeback * error < std::pow(next(i) - state(i), 2);
    const double least = close ? -kComeback * kChangeProof : std::min(votes_(i), 0.0);
    votes_(i) = Clamp(votes_(i) + (better && problem_.cost.Weighs(i) ? 1 : -1), least, kComeback);
  }
  hidden_ = votes_.maxCoeff() > (hidden_ ? 0 : kChangeProof);
}

void CurvedMemory::Wake(bool loop_is_closed) {
  // A loop that is already closed can wait, and choose its filters on a full history.
  const bool lags = loop_is_closed && !scout_.history().whole();
  running_ = (proved_ || hidden_ || lags) && (started_ || may_start_);
  if (running_ && !started_) Start(ChooseTime());
}

void CurvedMemory::SeekProof(const Prediction& memoryless, VectorView next) {
  // A memory can halve the squared errors where nothing is hidden, by filtering the sensors.
  const double toll = kHalving * static_cast<double>(next.size());
  const bool ahead = contest_.Score(memoryless, own_, next, toll);
  proved_ = hidden_ || !problem_.tall() ? ahead : contest_.lead() > kComeback;
  if (proved_) contest_.Level();
}

void CurvedMemory::Score(VectorView state, VectorView sent, VectorView next,
                         const Prediction& memoryless, const Prediction* linear,
                         bool linear_has_held) {
  if (barred_) return;
  if (!proved_) WatchSpeeds(state, next, memoryless);
  Wake(linear != nullptr);
  if (!running_ || behind_ > 0) return contest_.Level();
  Predict(state, sent, own_);
  if (linear != nullptr)
    excess_ += 2 * (next - own_.mean).squaredNorm() - (next - linear->mean).squaredNorm();
  // Outside the ranges only a linear model still means something.
  const bool astray = linear != nullptr && linear_has_held && problem_.Outside(state);
  if (leads_) {
    contest_.Score(own_, linear != nullptr ? *linear : memoryless, next);
    if (contest_.lead() < kComeback && !astray) return;
    HandBack();
    proved_ = linear != nullptr;
    excess_ = std::max(excess_, 0.0);
  } else if (!proved_) {
    SeekProof(memoryless, next);
  } else if (linear == nullptr) {
    TakeOver();
  } else {
    // Nats can be won by foreseeing the noise alone, or a plant at rest. Neither helps control.
    const bool ahead = contest_.Score(*linear, own_, next);
    if ((linear_has_held ? contest_.lead() > kComeback : ahead) && excess_ < 0 && !astray)
      TakeOver();
  }
}

void CurvedMemory::Add(bool counts) {
  broken_ = broken_ || behind_ == scout_.history().size();
  behind_ = std::min(behind_ + 1, scout_.history().size());
  if (suspected_for_ > 0) ++suspected_for_;
  if (static_cast<double>(suspected_for_) > kResidualWindow) suspected_for_ = 0;
  if (running_) CatchUp(kCatchUpPace, counts);
}

void CurvedMemory::CatchUp(Index most, bool latest_counts) {
  for (; most > 0 && behind_ > 0; --most) {
    scout_.history().With(--behind_, [&](const Sample& sample) {
      Take(sample, behind_ == 0 ? latest_counts : sample.weight > 0);
    });
  }
}

// An episode most likely begins at rest, with each action that has a target on it.
void CurvedMemory::Rest(VectorView reading, Past& past) {
  const Vector& last = past.action();
  auto action = networks_->next.tail(last.size());
  for (Index j = 0; j < last.size(); ++j)
    action(j) = problem_.cost.learn_free_action[j] ? last(j) : problem_.cost.free_action(j);
  past.Rest(reading, action);
}

void CurvedMemory::Take(const Sample& sample, bool counts) {
  Networks& own = *networks_;
  if (const bool broken = std::exchange(broken_, false); broken || sample.restart) {
    if (broken) own.past.Rest(sample.reading, sample.sent);
    Rest(sample.reading, own.past);
  } else {
    change_ = sample.reading - own.past.reading();
    problem_.Wrap(change_);
    own.next.head(change_.size()) = own.past.reading() + change_;
    if (counts && own.model.Learn(own.from, own.past.action(), own.next) == Lesson::kLearned &&
        leads_) {
      own.policy->Observe(own.from);
    }
    own.past.Reach(problem_, sample.reading, sample.disturbance);
  }
  Pack(own.past, own.from);
  own.past.Act(sample.sent);
}

void CurvedMemory::Shift(const Vector& readings, bool restarts) {
  restarts_ = restarts;
  if (!running_ || behind_ > 0) return;
  networks_->past.reading() += readings;
  networks_->from.head(readings.size()) += readings;
}

bool CurvedMemory::Forget(std::int64_t recent_steps) {
  if (!started_) return false;
  // A hidden load surprises too, but only until the filters have taken it in.
  if (leads_ && suspected_for_ == 0) {
    suspected_for_ = std::max<std::int64_t>(recent_steps, 1);
    return false;
  }
  recent_steps = std::max(recent_steps, std::exchange(suspected_for_, 0));
  const bool confirmed = networks_->model.Forget(recent_steps);
  networks_->policy->PlantChanged(confirmed);
  if (confirmed) HandBack();
  return confirmed;
}

void CurvedMemory::Skim(const Prediction& expected) {
  if (running_) networks_->model.Skim(expected);
}

void CurvedMemory::Refit() {
  if (running_) networks_->model.Refit();
}

void CurvedMemory::Converge(VectorView state) {
  if (!running_) return;
  CatchUp(behind_, false);
  networks_->model.Converge();
  if (!leads_) return;
  networks_->policy->Converge(Lift(state));
  DescribeTangent();
}

std::int64_t CurvedMemory::TakeUndone() { return started_ ? networks_->model.TakeUndone() : 0; }

const Vector& CurvedMemory::Lift(VectorView reading) {
  Networks& own = *networks_;
  own.seen = supposing_ ? own.supposed : own.past;
  if (restarts_ && !supposing_) {
    Rest(reading, own.seen);
  } else {
    own.seen.Reach(problem_, reading, problem_.disturbance);
  }
  Pack(own.seen, own.state);
  return own.state;
}

void CurvedMemory::Suppose(VectorView state, VectorView action) {
  Lift(state);
  networks_->supposed = networks_->seen;
  networks_->supposed.Act(action);
  supposing_ = true;
}

void CurvedMemory::Predict(VectorView state, VectorView action, Prediction& prediction) {
  networks_->model.PredictReadings(Lift(state), action, prediction);
}

void CurvedMemory::Linearise(VectorView state, VectorView action, LocalModel& lifted) {
  lifted.point << Lift(state), action;
  networks_->model.Linearise(lifted);
}

void CurvedMemory::LearnTerminal(VectorView state) {
  networks_->policy->LearnTerminal(Lift(state));
}

void CurvedMemory::Follow(VectorView state) { networks_->policy->Follow(Lift(state)); }

void CurvedMemory::Rehearse(VectorView state) {
  Refit();
  networks_->policy->Rehearse(Lift(state));
  DescribeTangent();
}

void CurvedMemory::Repose() {
  if (!started_ && networks_ != nullptr) networks_ = std::make_unique<Networks>(problem_);
}

void CurvedMemory::Retarget() {
  if (started_) networks_->lifting.FollowProblem();
  if (!leads_) return;
  networks_->policy->Retarget();
  DescribeTangent();
}

bool CurvedMemory::Foresee(MatrixView course) {
  networks_->course.topLeftCorner(course.rows(), course.cols()) = course;
  return networks_->policy->Foresee(networks_->course.leftCols(course.cols()));
}

void CurvedMemory::Decide(VectorView state, VectorView lower, VectorView upper,
                          Decision& decision) {
  Decision& lifted = networks_->decision;
  networks_->policy->Decide(Lift(state), lower, upper, lifted);
  decision.action = lifted.action;
  decision.covariance = lifted.covariance;
  SetProduct(input().transpose(), lifted.costate, decision.costate);
}

void CurvedMemory::Probe(VectorView state, const Decision& decision, Matrix& covariance) {
  Decision& lifted = networks_->decision;
  lifted.action = decision.action;
  networks_->policy->Probe(Lift(state), lifted, covariance);
}

void CurvedMemory::DescribeTangent() {
  Networks& own = *networks_;
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const Tangent law = lifted_tangent();
  const auto readings = law.model.jacobian.topRows(n);
  own.steady_point << law.steady_point.head(n), law.steady_point.tail(m);
  own.local.point << law.model.point.head(n), law.model.point.tail(m);
  own.local.mean = law.model.mean.head(n);
  SetProduct(readings.leftCols(own.state.size()), input(), own.local.jacobian.leftCols(n));
  own.local.jacobian.rightCols(m) = readings.rightCols(m);
  own.local.additive_covariance = law.model.additive_covariance.topLeftCorner(n, n);
  SetProduct(law.gain, input(), own.gain);
}

Tangent CurvedMemory::tangent() const {
  const Networks& own = *networks_;
  const Tangent law = lifted_tangent();
  return {own.local,          own.steady_point, own.no_bias,  own.gain,
          law.curvature,      own.no_slope,     law.pressure, law.relative_ignorance,
          law.extra_discount, law.bounded};
}

void CurvedMemory::Save(Record& record) const {
  if (!started_) return;
  Record own;
  networks_->model.Save(own);
  Record::Radial radial = std::exchange(own.radial.value(), Record::Radial{});
  own.radial->answers = true;  // So the policy saves its regulator.
  networks_->policy->Save(own);
  const Past& past = networks_->past;
  record.curved_memory = {.answers = leads_,
                          .proved = proved_,
                          .time_constant = past.time(),
                          .reading_filters = past.shape().reading_filters,
                          .action_filters = past.shape().action_filters,
                          .radial = std::move(radial),
                          .regulator = std::move(own.regulator),
                          .plan = std::move(own.plan),
                          .hints = std::move(own.hints)};
}

// Without a saved part that fits, the networks start from the history when they are next needed.
void CurvedMemory::Load(const Record& record) {
  behind_ = scout_.history().size();
  restarts_ = record.memory && !record.memory->follows;
  if (!record.curved_memory || behind_ == 0) return;
  const Record::CurvedMemory& saved = *record.curved_memory;
  const BankShape shape = LiftedShape(problem_);
  if (saved.reading_filters != shape.reading_filters ||
      saved.action_filters != shape.action_filters)
    return;
  Start(saved.time_constant);
  while (behind_ > 0)
    scout_.history().With(--behind_, [&](const Sample& sample) { Take(sample, false); });
  Record own;
  own.radial = saved.radial;
  own.radial->answers = false;  // So its steps are its own.
  own.regulator = saved.regulator;
  own.plan = saved.plan;
  own.hints = saved.hints;
  networks_->model.Load(own);
  own.radial->answers = true;
  own.radial->radii = Listed(Region(networks_->lifting.planned()).radii());
  networks_->policy->Load(own);
  leads_ = saved.answers;
  running_ = proved_ = leads_ || saved.proved;
  DescribeTangent();
}

void CurvedMemory::Transfer(Archive& archive) {
  archive.Count("started", started_, true);
  archive.Count("running", running_, started_);
  archive.Count("leads", leads_, running_);
  archive.Count("proved", proved_, true);
  archive.Count("barred", barred_, true);
  archive.Count("behind", behind_, leads_ ? 0 : scout_.history().size());
  archive.Count("restarts", restarts_, true);
  archive.Count("broken", broken_, true);
  archive.Count("suspected_for", suspected_for_, kMaxCount);
  archive.Part("contest", contest_);
  archive.Number("excess", excess_);
  archive.Array("votes", votes_);
  archive.Array("fastest", fastest_);
  archive.Count("hidden", hidden_, true);
  if (!started_) return;
  Allocate();
  archive.Part("lifting", networks_->lifting);
  networks_->past.Retime(networks_->lifting.time());
  archive.Part("past", networks_->past);
  archive.Array("from", networks_->from);
  archive.Part("model", networks_->model);
  archive.Part("policy", *networks_->policy);
  DescribeTangent();
}

}  // namespace wary
