// Remembers the commands that the plant has received, for the delay and for the rate limit.

#ifndef WARY_CORE_RUNTIME_ACTUATOR_H_
#define WARY_CORE_RUNTIME_ACTUATOR_H_

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/config.h"
#include "core/problem/problem.h"
#include "core/record.h"
#include "core/runtime/units.h"

namespace wary {

// Keeps references to its arguments. Allocates only on construction.
class Actuator {
 public:
  Actuator(const Config& config, const Axes& axes, const Problem& problem)
      : config_(config),
        axes_(axes),
        problem_(problem),
        commands_(problem.delay + 1, Vector::Zero(problem.actions())),
        lost_(commands_.size()),
        last_(axes.origin.begin(), axes.origin.end()) {}

  // The command from `steps` steps before the latest, in Problem's coordinates. The one from
  // `delay` steps before is acting on the plant; the later ones are pending.
  const Vector& command(int steps) const { return commands_[commands_.size() - 1 - steps]; }
  const Vector& acting() const { return commands_.front(); }
  std::span<const Vector> pending() const { return std::span(commands_).subspan(1); }
  // False until the delay has filled with commands that are known to have been sent.
  bool acting_is_known() const { return known_ > problem_.delay; }

  std::span<const double> latest() const { return last_; }  // In the user's units.
  bool latest_is_known() const { return known_ > 0; }

  // Whether no value in these rows of actions is more than one range beyond a limit, as a sensor's
  // error code is. Beside a lone limit, the range reaches two scales past the latest command.
  bool Possible(std::span<const double> rows) const {
    for (std::size_t k = 0; k < rows.size(); ++k) {
      const std::size_t j = k % last_.size();
      const double min = config_.actions[j].min.value_or(-HUGE_VAL);
      const double max = config_.actions[j].max.value_or(HUGE_VAL);
      const double to_limit = std::min(std::abs(last_[j] - min), std::abs(max - last_[j]));
      const double range =
          std::isfinite(max - min) ? max - min : to_limit + 2 * axes_.scale(static_cast<Index>(j));
      // The limits may have been narrowed since the latest command was sent.
      if (rows[k] != last_[j] && (rows[k] < min - range || rows[k] > max + range)) return false;
    }
    return true;
  }

  // Replaces the latest command by what was really applied. Returns whether they differ.
  bool Correct(std::span<const double> applied) {
    lost_.back() = 0;
    if (std::ranges::equal(applied, last_)) return false;
    std::ranges::copy(applied, last_.begin());
    axes_.ToProblem(applied, commands_.back());
    // Before the first command, the plant is taken to have held this action all along.
    if (!started_) std::ranges::fill(commands_, commands_.back());
    return true;
  }

  void LoseTrack() { known_ = 0; }
  // Each action's scale was multiplied by its factor.
  void Rescale(VectorView factors) {
    for (Vector& command : commands_) command.array() /= factors.array();
  }

  // Whether a pending command, counting from the oldest, was sent in a step that was lost.
  bool IsLost(int pending) const { return lost_[pending + 1] != 0; }

  // Moves the delay on over lost steps. The last command stands in for theirs.
  void Skip(std::uint64_t steps) {
    for (std::uint64_t step = 0; step < std::min<std::uint64_t>(steps, problem_.delay); ++step) {
      Shift();
      commands_.back() = command(1);
      lost_.back() = 1;
    }
  }

  // Replaces the commands before the latest by these rows, oldest first, each held to the limits.
  void Recall(std::span<const double> rows) {
    std::size_t at = commands_.size() - 1 - rows.size() / last_.size();
    for (; !rows.empty(); rows = rows.subspan(last_.size()), ++at) {
      axes_.ToProblem(rows, commands_[at]);
      commands_[at] = commands_[at].cwiseMax(problem_.action_min).cwiseMin(problem_.action_max);
      lost_[at] = 0;
    }
  }

  // Converts an action, and holds it to the bounds again in the user's units, where rounding could
  // otherwise leave it a hair outside.
  void ToUser(const Vector& action, std::vector<double>& values) const {
    axes_.ToUser(action, values);
    for (std::size_t j = 0; j < values.size(); ++j) {
      const Signal& signal = config_.actions[j];
      if (signal.max_rate) values[j] = WithinRate(values[j], last_[j], *signal.max_rate);
      if (signal.min) values[j] = std::max(values[j], *signal.min);
      if (signal.max) values[j] = std::min(values[j], *signal.max);
    }
  }

  // Records the next command, in the user's units.
  void Send(std::span<const double> values) {
    Shift();
    std::ranges::copy(values, last_.begin());
    axes_.ToProblem(values, commands_.back());
    known_ = std::min(known_ + 1, problem_.delay + 1);
    started_ = true;
  }

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive) {
    for (std::size_t k = 0; k < commands_.size(); ++k) {
      archive.Array("command" + std::to_string(k), commands_[k]);
    }
    archive.Array("lost", lost_);
    archive.Array("last", last_);
    archive.Count("known", known_, problem_.delay + 1);
    archive.Count("started", started_, true);
  }

 private:
  void Shift() {
    std::ranges::rotate(commands_, commands_.begin() + 1);
    std::shift_left(lost_.begin(), lost_.end(), 1);
    lost_.back() = 0;
  }

  static double WithinRate(double value, double last, double rate) {
    value = std::min(std::max(value, last - rate), last + rate);
    return std::abs(value - last) > rate ? std::nextafter(value, last) : value;
  }

  const Config& config_;
  const Axes& axes_;
  const Problem& problem_;
  std::vector<Vector> commands_;  // Oldest first.
  std::vector<double> lost_;      // For each, 1 if it only stands in for a lost one.
  std::vector<double> last_;      // The latest, in the user's units.
  int known_ = 0;
  bool started_ = false;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_ACTUATOR_H_
