#include "server/storage/format1.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/record_parts.h"
#include "core/base/record_schema.h"

namespace wary {
namespace {

// Matrices were stored by columns, and every signal as (value − origin) / scale. The constants here
// describe the stored bytes, and so never follow the core's.
class Dump {
 public:
  explicit Dump(const v1::Snapshot& snapshot) {
    for (const v1::Snapshot::Field& field : snapshot.fields()) fields_[field.name()] = &field;
  }

  // After a failure these return zeros, of the size asked for. Columns below 0: as many as stored.
  Matrix Array(const std::string& name, Index rows, Index columns = 1) {
    const auto& numbers = Find(name).numbers();
    if (columns < 0) columns = numbers.size() / rows;
    if (Require(numbers.size() == rows * columns, name)) {
      return Eigen::Map<const Matrix>(numbers.data(), rows, columns);
    }
    return Matrix::Zero(rows, columns);
  }
  Record::Numbers Rows(const std::string& name, Index rows, Index columns = 1) {
    return Listed(Array(name, rows, columns));
  }
  double Number(const std::string& name) { return Array(name, 1)(0, 0); }
  std::int64_t Count(const std::string& name, std::int64_t most = kMaxCount) {
    const v1::Snapshot::Field& field = Find(name);
    const bool sound = field.has_integer() && field.integer() >= 0 && field.integer() <= most;
    return Require(sound, name) ? field.integer() : 0;
  }
  bool Flag(const std::string& name) { return Count(name, 1) == 1; }
  double Scalar(const std::string& name) {
    return Find(name).has_integer() ? static_cast<double>(Count(name)) : Number(name);
  }

  bool Require(bool holds, const std::string& name) {
    if (!holds && status_.ok()) {
      status_ = absl::DataLossError(
          absl::StrCat("the snapshot is damaged: ", name, " is missing or out of shape"));
    }
    return holds;
  }
  const absl::Status& status() const { return status_; }

 private:
  const v1::Snapshot::Field& Find(const std::string& name) {
    const auto found = fields_.find(name);
    return Require(found != fields_.end(), name) ? *found->second
                                                 : v1::Snapshot::Field::default_instance();
  }

  std::map<std::string, const v1::Snapshot::Field*> fields_;
  absl::Status status_;
};

// Where the grid's nodes lay along one state: crowded around the origin, and evenly spaced beyond.
std::vector<double> Format1Axis(double min, double max, bool periodic, int cells) {
  const double spacing = (max - min) / cells;
  const double focus = periodic ? 0 : std::min(std::max(0.0, min), max);
  std::vector<double> nodes = {focus};
  for (const double end : {periodic ? (min - max) / 2 : min, periodic ? (max - min) / 2 : max}) {
    std::ranges::reverse(nodes);
    std::vector<double> distances;
    double distance = 0;
    for (double gap = 0.3 * spacing; distance + gap / 2 < std::abs(end - focus);
         gap = std::min(gap * 1.15, spacing)) {
      distances.push_back(distance += gap);
    }
    for (const double part : distances) nodes.push_back(std::lerp(focus, end, part / distance));
  }
  if (periodic) nodes.pop_back();
  return nodes;
}

// The largest entry of a cost matrix in scaled signals. Costs were divided by it.
double LargestCost(const std::vector<Signal>& signals, const std::vector<double>& full) {
  double largest = 0;
  for (std::size_t i = 0; i < signals.size(); ++i) {
    const double weight =
        full.empty() ? signals[i].weight.value_or(0) : full[i * (signals.size() + 1)];
    largest = std::max(largest, weight * std::pow(signals[i].scale.value_or(1), 2));
  }
  return largest;
}

class Format1Reader {
 public:
  Format1Reader(const Config& config, const v1::Snapshot& snapshot)
      : config_(config),
        dump_(snapshot),
        n_(std::ssize(config.states)),
        m_(std::ssize(config.actions)),
        units_{n_, Vector(n_ + m_), Vector(n_ + m_),
               std::max(LargestCost(config.states, config.state_cost),
                        LargestCost(config.actions, config.action_cost))},
        min_(n_),
        max_(n_),
        periods_(n_) {
    units_.origin << dump_.Array("state_origin", n_), dump_.Array("action_origin", m_);
    for (Index i = 0; i < n_ + m_; ++i) {
      const Signal& signal = i < n_ ? config.states[i] : config.actions[i - n_];
      units_.scale(i) = signal.scale.value_or(1);
      if (i >= n_) continue;
      min_(i) = (signal.min.value_or(0) - units_.origin(i)) / units_.scale(i);
      max_(i) = (signal.max.value_or(0) - units_.origin(i)) / units_.scale(i);
      periods_(i) = signal.periodic ? max_(i) - min_(i) : 0;
    }
  }

  absl::StatusOr<Record> Read() && {
    record_.origin.assign(n_ + m_, 0);
    record_.scale.assign(n_ + m_, 1);
    if (config_.approximator != Approximator::kRbf) {
      ReadLinear("learner/");
    } else if (dump_.Flag("learner/handed_over")) {
      ReadNonlinear(/*answers=*/true);
      ReadRegulator("learner/nonlinear/anchor/regulator/");
    } else {
      ReadNonlinear(/*answers=*/false);
      ReadLinear("learner/linear/");
      ReadHints("learner/", {{"challenger_lead", "lead"}, {"challenger_age", "age"}});
    }
    ReadIntervals();
    ReadContinuity();
    if (!dump_.status().ok()) return dump_.status();
    ToUserUnits(units_, record_);
    return std::move(record_);
  }

 private:
  void ReadHints(const std::string& at,
                 std::initializer_list<std::pair<const char*, const char*>> names) {
    for (const auto& [hint, field] : names) AddHint(hint, dump_.Scalar(at + field), record_);
  }

  void ReadLinear(const std::string& at) {
    const Index p = 1 + n_ + m_;
    const std::string fit = at + "model/forward_model/";
    const std::string noise = at + "model/error_model/";
    Record::Affine& model = record_.affine.emplace(Record::Affine{});
    model.steps = dump_.Count(at + "model/age");
    model.lifetime_steps = dump_.Count(at + "lived");
    model.centre = dump_.Rows(at + "basis/centre", n_ + m_);
    model.weights = dump_.Rows(fit + "weights", n_, p);
    model.prior_mean = dump_.Rows(fit + "prior_mean", n_, p);
    model.prior_deviations = Listed(dump_.Array(fit + "prior_variance", n_, p).cwiseSqrt());
    model.least_prior_deviations = Listed(dump_.Array(at + "prior/narrow", n_, p).cwiseSqrt());
    model.noise_terms = dump_.Rows(noise + "terms", n_ * (m_ + std::min<Index>(n_, 6)), p);
    model.additive_covariance = dump_.Rows(noise + "additive", n_, n_);
    model.mean_covariance = dump_.Rows(noise + "typical", n_, n_);

    // The information was UᵀDU. Row j held D(j), the rest of U's row, and the rotated target.
    const Matrix factor = dump_.Array(fit + "live/factor", n_, p * (p + 3) / 2);
    for (Index i = 0; i < n_; ++i) {
      Matrix root = Matrix::Identity(p, p + 1);
      for (Index j = 0, from = 0; j < p; from += p + 1 - j, ++j) {
        root.row(j).tail(p - j) = factor.row(i).segment(from + 1, p - j);
        root.row(j) *= std::sqrt(factor(i, from));
      }
      Append(root.leftCols(p), model.information_roots);
      Append(root.col(p), model.information_targets);
    }
    model.steps_dropped = ReadRing(at + "model/store/");
    ReadHints(at, {{"prior_share", "prior/share"}, {"surprise", "model/surprise"}});
    ReadRegulator(at + "regulator/");
  }

  // A ring of (x, u), in which a huge action marks a state that no step began in. Returns whether
  // it had overflowed.
  bool ReadRing(const std::string& at) {
    const Matrix entries = dump_.Array(at + "entries", n_ + m_, -1);
    const std::int64_t end = dump_.Count(at + "end");
    const std::int64_t kept_from = dump_.Count(at + "begin", end);
    const std::int64_t begin = std::max(kept_from, end - entries.cols());
    RunWriter runs(periods_, record_.runs);
    for (std::int64_t k = begin; k + 1 < end; ++k) {
      const auto point = entries.col(k % entries.cols());
      if (point(n_) > 1e37) continue;
      runs.Add(point, entries.col((k + 1) % entries.cols()).head(n_) - point.head(n_));
    }
    return begin > kept_from;
  }

  void ReadRegulator(const std::string& at) {
    const Vector point = dump_.Array(at + "steady_state/point", n_ + m_);
    Record::Regulator& law = record_.regulator;
    law.steady_state = Listed(point.head(n_));
    law.steady_action = Listed(point.tail(m_));
    law.gain = dump_.Rows(at + "gain", m_, n_);
    law.costate = dump_.Rows(at + "costate", n_);
    law.costate_slope = dump_.Rows(at + "slope", n_, n_);
    law.action_curvature = dump_.Rows(at + "curvature", m_, m_);
    law.limit_prices = dump_.Rows(at + "steady_state/pressure", m_);
    law.disturbance = dump_.Rows(at + "steady_state/disturbance", n_);
    ReadHints(at, {{"quiet_steps", "steady_state/quiet_steps"},
                   {"margin", "margin/margin"},
                   {"margin_noise_share", "margin/multiplied_share"},
                   {"margin_evidence", "margin/evidence"},
                   {"probe_spread", "prober/blur"}});
  }

  void ReadNonlinear(bool answers) {
    const std::string at = "learner/nonlinear/";
    Record::Radial& model = record_.radial.emplace(Record::Radial{});
    model.answers = answers;
    model.steps = dump_.Count(at + "model/age");
    model.radii = dump_.Rows(at + "model/inputs/radius", n_ + m_);
    model.additive_covariance = dump_.Rows(at + "model/error_model/additive", n_, n_);
    model.visited_min = dump_.Rows(at + "model/edges/lowest", n_);
    model.visited_max = dump_.Rows(at + "model/edges/highest", n_);
    model.touched_min = dump_.Rows(at + "model/edges/touched_min", n_);
    model.touched_max = dump_.Rows(at + "model/edges/touched_max", n_);
    Matrix prior_mean(1 + FirstInput(n_ + m_), n_);
    Matrix prior_deviations(prior_mean.rows(), n_);
    for (Index i = 0; i < n_; ++i) {
      const std::string network = absl::StrCat(at, "model/state", i, "/network/");
      const Vector sharpness = dump_.Array(network + "sharpness", FirstInput(n_ + m_));
      for (Index j = 0; j < n_ + m_; ++j) {
        model.length_scales.push_back(model.radii[j] / sharpness(FirstInput(j)));
      }
      model.amplitudes.push_back(dump_.Number(network + "amplitude"));
      prior_mean.col(i) = dump_.Array(network + "affine_mean", prior_mean.rows());
      prior_deviations.col(i) = dump_.Array(network + "affine_deviation", prior_mean.rows());
    }
    model.prior_mean = Listed(prior_mean);
    model.prior_deviations = Listed(prior_deviations);
    ReadMemory(at + "model/", model.radii, answers ? record_.runs : model.runs);
    ReadTerminals(at + "terminals/");
    n_ <= 2 ? ReadGrid(at + "planner/") : ReadPaths(at + "planner/");
    ReadHints(at, {{"novelty", "model/novelty"},
                   {"planning_effort", "effort"},
                   {"linear_zone", "anchor/zone/size"}});
  }

  // A periodic state had two inputs, its cosine and its sine, and any other signal had one.
  Index FirstInput(Index signal) const {
    return signal + (periods_.head(std::min(signal, n_)).array() > 0).count();
  }

  // A row per step, in no order: its age, its remoteness, its inputs, and six values per state.
  void ReadMemory(const std::string& at, const Record::Numbers& radii,
                  std::vector<Record::Run>& into) {
    constexpr Index kRows = 1024;
    const Index fields = 2 + FirstInput(n_ + m_);
    const Matrix table = dump_.Array(at + "memory/table", kRows, fields + 6 * n_);
    const Vector least = (2e-4 * dump_.Array(at + "motion", n_)).cwiseAbs2();
    std::vector<Index> order(dump_.Count(at + "memory/size", kRows));
    if (!dump_.Require(table.col(0).allFinite(), at + "memory/table")) return;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](Index row) { return table(row, 0); });

    RunWriter runs(periods_, into);
    Vector point(n_ + m_);
    double last_age = 0;
    for (const Index row : order) {
      for (Index j = 0; j < n_ + m_; ++j) {
        const double input = table(row, 2 + FirstInput(j));
        const bool periodic = j < n_ && periods_(j) > 0;
        point(j) = radii[j] * (periodic ? std::atan2(table(row, 3 + FirstInput(j)), input) : input);
      }
      const auto field = [&](Index k) -> Eigen::ArrayXd {
        return table.row(row).segment(fields + k * n_, n_).transpose();
      };
      // The variance by which the fit weighed the step: its noise, or more if it was an outlier.
      const Eigen::ArrayXd variance =
          (field(1) + least.array() + 4e-4 * table(row, 1) * field(0).square())
              .max(field(2).square() / 6.25 - field(3));
      if (std::exchange(last_age, table(row, 0)) != table(row, 0) + 1) runs.Break();
      runs.Add(point, field(0).matrix(), variance.sqrt().matrix());
    }
  }

  // These were kept as offsets from the middle of the region, the states in a ring.
  void ReadTerminals(const std::string& at) {
    constexpr Index kRing = 16;
    const Vector middle = (min_ + max_) / 2;
    const Matrix states = dump_.Array(at + "states", n_, kRing);
    const std::int64_t added = dump_.Count(at + "added");
    for (std::int64_t k = std::max<std::int64_t>(added - kRing, 0); k < added; ++k) {
      Append(middle + states.col(k % kRing), record_.plan.terminal_states);
    }
    const Vector lowest = dump_.Array(at + "lowest", n_);
    const Vector highest = dump_.Array(at + "highest", n_);
    if (lowest(0) > highest(0)) return;
    Append(middle + lowest, record_.plan.survived_bounds);
    Append(middle + highest, record_.plan.survived_bounds);
  }

  void ReadGrid(const std::string& at) {
    // An origin outside the ranges, which only damage can give, would leave no spacing to speak of.
    const bool spans = ((max_ - min_).array() > 1e-13 * min_.array().abs()).all() &&
                       (max_ - min_).allFinite() && (max_ - min_).minCoeff() > 1e-200;
    if (!dump_.Require(spans, "state_origin") || dump_.Count(at + "visits") == 0) return;
    std::vector<std::vector<double>> axes(2, {0});
    for (Index i = 0; i < n_; ++i) {
      axes[i] = Format1Axis(min_(i), max_(i), periods_(i) > 0, n_ == 1 ? 150 : 32);
    }
    const Index size = std::ssize(axes[0]) * std::ssize(axes[1]);
    const Matrix critic = dump_.Array(at + "critic/units", 3, size);
    const Matrix laws = dump_.Array(at + "laws", m_, (1 + n_) * size);
    Record::Nodes& table = record_.plan.table;
    for (Index k = 0; k < size; ++k) {
      const Eigen::Vector2d state(axes[0][k % axes[0].size()], axes[1][k / axes[0].size()]);
      AppendNode(state.head(n_), laws.middleCols(k * (1 + n_), 1 + n_), table);
      table.costs_to_go.push_back(critic(0, k));
      Append(critic.col(k).segment(1, n_), table.costates);
    }
  }

  void ReadPaths(const std::string& at) {
    constexpr Index kLongest = 150;
    for (const char* name : {"live/", "start0/", "start1/", "start2/", "start3/"}) {
      const Matrix states = dump_.Array(at + name + "centres", n_, kLongest + 1);
      const Matrix laws = dump_.Array(at + name + "laws", m_, (1 + n_) * kLongest);
      const Index length = dump_.Count(at + name + "length", kLongest);
      Record::Nodes& path = record_.plan.paths.emplace_back();
      for (Index t = 0; t < length; ++t) {
        AppendNode(states.col(t), laws.middleCols(t * (1 + n_), 1 + n_), path);
      }
    }
  }

  void ReadIntervals() {
    const std::string at = "monitor/calibration/";
    record_.intervals = {.below = dump_.Rows(at + "below", n_),
                         .above = dump_.Rows(at + "above", n_),
                         .widths = dump_.Rows(at + "width", n_),
                         .coverage = dump_.Rows(at + "coverage", n_),
                         .moments = Listed(dump_.Array(at + "moments", n_, 4).transpose()),
                         .tails = {}};
    ReadHints(at, {{"intervals_adapted", "adapted"}, {"intervals_scored", "scored"}});
  }

  void ReadContinuity() {
    Record::Continuity& now = record_.continuity;
    now.steps = dump_.Count("steps");
    now.random_draws = dump_.Count("random/draws");
    now.reading = dump_.Rows("monitor/reading", n_);
    for (int k = 0; k <= config_.delay_steps; ++k) {
      Append(dump_.Array(absl::StrCat("actuator/command", k), m_), now.commands);
    }
    now.last_action = dump_.Rows("actuator/last", m_);
    const bool doubtful = dump_.Flag("monitor/outlier") || dump_.Flag("monitor/stuck");
    now.known_commands = doubtful ? 0 : dump_.Count("actuator/known");
    now.commanded = dump_.Flag("actuator/started");
    now.episode_over = dump_.Flag("episode_over");
    now.watched = dump_.Flag("watched");
    now.fell_back = dump_.Flag("supervisor/fell_back");
    now.rest_action = dump_.Rows("rest", m_);
    now.trim = dump_.Rows("supervisor/trim", m_);
    now.takeover_offset = dump_.Rows("supervisor/bump", m_);
    now.takeover_share = dump_.Number("supervisor/takeover");
    now.initial_gain_share = dump_.Number("supervisor/initial_share");
    now.outliers = dump_.Count("monitor/outliers");
    now.plant_changes = dump_.Count("monitor/plant_changes");
    now.undone_updates = dump_.Count("monitor/undone_updates");
    ReadHints("", {{"ignorance", "monitor/ignorance"},
                   {"spike_lead", "monitor/spike_lead"},
                   {"changed_for", "monitor/changed_for"},
                   {"frozen_rehearsals", "frozen_rehearsals"}});
    const Index youth = (now.plant_changes == 0 ? 15 : 5) * (1 + n_ + m_);
    AddHint("watch_begins_in", std::max<Index>(youth - dump_.Count("monitor/age"), 0), record_);
  }

  const Config& config_;
  Dump dump_;
  Index n_, m_;
  RecordUnits units_;
  Vector min_, max_, periods_;  // Of the states, scaled. 0 where there is none.
  Record record_;
};

// In order, and without the steps that an earlier journal or the snapshot has too.
std::vector<Format1Entry> Flatten(std::span<const v1::Journal> journals, std::uint64_t stored) {
  std::vector<Format1Entry> entries;
  std::uint64_t latest = stored;
  for (const v1::Journal& journal : journals) {
    for (const v1::StepRequest& step : journal.steps()) {
      if (step.sequence() <= latest) continue;
      latest = step.sequence();
      entries.push_back({step, latest == stored + 1 || !step.applied_action().empty(), nullptr});
    }
    if (journal.has_update()) entries.push_back({{}, false, &journal.update()});
  }
  return entries;
}

}  // namespace

Format1Journals ReadFormat1(std::span<const v1::Journal> journals, std::uint64_t stored_sequence,
                            int delay_steps) {
  // Beyond the delay, so that the commands in flight and the last reply are near what they were.
  constexpr int kLastSteps = 8;
  const std::vector<Format1Entry> all = Flatten(journals, stored_sequence);
  Format1Journals read;
  google::protobuf::RepeatedField<double> setpoint;  // The latest among the steps left out.
  for (auto entry = all.begin(); entry != all.end(); ++entry) {
    if (entry->update == nullptr && !entry->follows) ++read.passed_over;
    if (!entry->step.setpoint().empty()) setpoint = entry->step.setpoint();
    if (entry->update != nullptr || entry->follows ||
        all.end() - entry <= kLastSteps + delay_steps || entry[1].follows ||
        entry[1].update != nullptr) {
      *read.entries.emplace_back(*entry).step.mutable_setpoint() = std::exchange(setpoint, {});
    }
  }
  return read;
}

absl::StatusOr<Record> ReadFormat1(const Config& resolved, const v1::Snapshot& snapshot) {
  return Format1Reader(resolved, snapshot).Read();
}

}  // namespace wary
