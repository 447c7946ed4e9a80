#include "client/cli/formats/log_file.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

absl::StatusOr<Row> NamesInLog(const Config& config, const std::vector<std::string>& aliases) {
  Row signals = Names(config.states);
  for (const Signal& disturbance : config.disturbances) signals.push_back(disturbance.name);
  for (const Signal& action : config.actions) signals.push_back(action.name);
  Row names = signals;
  for (const std::string& alias : aliases) {
    const auto found = std::ranges::find_if(
        signals, [&](const std::string& signal) { return alias.starts_with(signal + "="); });
    if (found == signals.end()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--signal is ", Quote(alias), ", but must be NAME=COLUMN, with a name of the session's"));
    }
    names[found - signals.begin()] = alias.substr(found->size() + 1);
  }
  return names;
}

}  // namespace

absl::StatusOr<LogFile> LogFile::Open(const std::string& path, const Config& config,
                                      const LogOptions& options) {
  LogFile log;
  if (options.period) {
    if (!(*options.period > 0 && std::isfinite(*options.period))) {
      return absl::InvalidArgumentError(
          absl::StrCat("--period is ", *options.period, ", but must be a finite number above 0"));
    }
    log.resampler_.emplace(config, *options.period);
  }
  log.states_ = config.states.size();
  log.disturbances_ = config.disturbances.size();
  WARY_ASSIGN_OR_RETURN(log.signals_, NamesInLog(config, options.aliases));
  log.ever_read_.resize(log.signals_.size());
  WARY_ASSIGN_OR_RETURN(log.entries_, LogEntries::Open(path, log.signals_, options));
  return log;
}

bool LogFile::ComesOnTime() {
  if (resampler_ || !entries_.clock()) return true;
  const double interval = entry_.time - std::exchange(time_, entry_.time);
  if (entry_.after_break || std::isnan(interval)) return false;
  ++intervals_;
  if (IsOnePeriod(interval, entries_.clock()->time.period)) return true;
  if (odd_intervals_++ == 0) first_odd_line_ = entry_.line;
  return false;
}

bool LogFile::SplitEntry() {
  const std::size_t measured = states_ + disturbances_;
  state_.clear();
  disturbance_.clear();
  action_.clear();
  missing_.clear();
  for (std::size_t i = 0; i < entry_.values.size(); ++i) {
    const double value = entry_.values[i].value_or(NAN);
    (i < states_ ? state_ : i < measured ? disturbance_ : action_).push_back(value);
    if (!std::isnan(value)) ever_read_[i] = true;
    if (std::isnan(value) && i < measured) missing_.push_back(static_cast<std::int32_t>(i));
  }
  if (std::ranges::any_of(action_, [](double value) { return std::isnan(value); })) action_.clear();
  missing_readings_ += std::ssize(missing_);
  const bool read = std::ranges::any_of(state_, [](double value) { return !std::isnan(value); });
  read_rows_ += read ? 1 : 0;
  lone_rows_ += read && !last_was_read_ ? 1 : 0;
  last_was_read_ = read;
  return read;
}

absl::Status LogFile::CheckWhole() const {
  const LogTable& table = entries_.table();
  if (resampler_ && 2 * lone_rows_ > read_rows_) {
    return table.Error(
        "few rows in succession have a reading at this --period; it must be near the time between "
        "readings or above, in seconds or in a numeric time's own unit");
  }
  if (const auto unread = std::ranges::find(ever_read_, false); unread != ever_read_.end()) {
    return table.Error(absl::StrCat("no row below line ", table.header().last_line,
                                    " has a value for ",
                                    Quote(signals_[unread - ever_read_.begin()])));
  }
  if (2 * odd_intervals_ <= intervals_) return absl::OkStatus();
  const TimeCourse& time = entries_.clock()->time;
  return table.Error(absl::StrFormat(
      "line %d, column %d: from here on, %d of %d rows do not come the usual %g after the last; "
      "rows must be evenly spaced in time, or give --period to resample them, or --time=none",
      first_odd_line_, time.column + 1, odd_intervals_, intervals_, time.period));
}

absl::StatusOr<std::optional<LogRow>> LogFile::Next() {
  for (;;) {
    WARY_ASSIGN_OR_RETURN(const bool more,
                          resampler_ ? resampler_->Next(entries_, entry_) : entries_.Next(entry_));
    if (!more) break;
    const bool starts = !ComesOnTime() || entry_.after_break || broken_;
    const bool read = SplitEntry();
    // With no reading, a row serves only to carry an action from one reading towards the next.
    const bool useless = !read && (starts || action_.empty());
    broken_ = useless || action_.empty() || entry_.terminal;
    if (useless) continue;
    if (rows_++ > 0 && starts) ++breaks_;
    return LogRow{.state = state_,
                  .action = action_,
                  .episode_start = starts,
                  .terminal = entry_.terminal,
                  .missing = missing_,
                  .disturbance = disturbance_};
  }
  WARY_RETURN_IF_ERROR(CheckWhole());
  return std::nullopt;
}

}  // namespace wary::cli
