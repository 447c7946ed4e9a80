#include "client/cli/formats/log_entries.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/formats/log_cells.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

constexpr std::size_t kMostHeldBytes = std::size_t{1} << 30;
// Where under this share of a tag's moves go against the rest, they are no shuffle.
constexpr double kRareShare = 0.1;

std::pair<int, double> Moment(const LogEntry& entry) { return {entry.episode, entry.time}; }

absl::StatusOr<bool> ReadFlag(const LogTable& table, std::size_t column) {
  if (IsOneOf(table.Cell(column), {"1", "1.0", "true"})) return true;
  if (IsOneOf(table.Cell(column), {"", "0", "0.0", "false"})) return false;
  return table.CellError(column, "but must be 0, 1, true or false");
}

// How one tag's time moves through the file: [0] forward, and [1] backward.
struct TagMoves {
  void Add(const LogEntry& entry) {
    if (entry.episode == last.first && entry.time != last.second) {
      const int way = entry.time < last.second ? 1 : 0;
      if (counts[way]++ == 0) first_lines[way] = entry.line;
    }
    last = Moment(entry);
  }

  std::pair<int, double> last = {-1, 0};
  std::array<double, 2> counts{};
  std::array<std::int64_t, 2> first_lines{};
};

}  // namespace

absl::StatusOr<LogEntries> LogEntries::Open(const std::string& path,
                                            const std::vector<std::string>& signals,
                                            const LogOptions& options) {
  LogEntries log;
  WARY_ASSIGN_OR_RETURN(log.table_, LogTable::Open(path, signals, options));
  if (log.table_.header().tag) {
    WARY_ASSIGN_OR_RETURN(log.tags_, LogTags::Find(log.table_, signals, options.good));
    if (!options.period) {
      return log.table_.Error(
          "its rows are tag, time and value, so give the control period with --period");
    }
  }
  WARY_ASSIGN_OR_RETURN(log.clock_, FindLogClock(log.table_, options));
  if (!log.clock_) {
    if (options.period)
      return log.table_.Error("--period needs a time column; name it with --time");
    return log;
  }
  if (log.tags_) WARY_RETURN_IF_ERROR(log.FindOrderOfTags(signals.size()));
  const Order order = log.clock_->time.order;
  if (order != Order::kOldestFirst) WARY_RETURN_IF_ERROR(log.Hold());
  if (order == Order::kNewestFirst) log.Reverse();
  if (order == Order::kMixed) WARY_RETURN_IF_ERROR(log.Sort());
  log.held_at_first_ = log.held_.size();
  return log;
}

absl::Status LogEntries::ReadSignals(LogEntry& entry) {
  const LogHeader& header = table_.header();
  for (const std::size_t column : header.signals) {
    WARY_ASSIGN_OR_RETURN(entry.values.emplace_back(), table_.Number(column));
  }
  const absl::StatusOr<double> time = clock_ ? clock_->Read(table_) : NAN;
  WARY_RETURN_IF_ERROR(summaries_.Check(table_, entry.values, time.value_or(NAN)));
  WARY_ASSIGN_OR_RETURN(entry.time, time);
  if (header.terminal) {
    WARY_ASSIGN_OR_RETURN(entry.terminal, ReadFlag(table_, *header.terminal));
  }
  entry.after_break = table_.after_break();
  return absl::OkStatus();
}

absl::Status LogEntries::ReadTagged(LogEntry& entry) {
  const std::optional<std::size_t> signal = tags_->SignalOf(table_);
  if (!signal) return absl::OkStatus();
  entry.first = static_cast<int>(*signal);
  WARY_ASSIGN_OR_RETURN(entry.time, clock_->Read(table_));
  if (std::isnan(entry.time)) return NotATime(table_, clock_->time.column);
  std::optional<double> value;
  if (tags_->IsGood(table_)) {
    WARY_ASSIGN_OR_RETURN(value, table_.Number(table_.header().signals[0]));
  }
  entry.values.emplace_back(value.value_or(NAN));
  return absl::OkStatus();
}

absl::StatusOr<bool> LogEntries::Read(LogEntry& entry) {
  for (entry.values.clear(); entry.values.empty();) {
    WARY_ASSIGN_OR_RETURN(const bool more, table_.Next());
    if (!more) {
      WARY_RETURN_IF_ERROR(summaries_.Finish());
      return false;
    }
    WARY_RETURN_IF_ERROR(tags_ ? ReadTagged(entry) : ReadSignals(entry));
  }
  entry.line = table_.csv().line();
  if (const std::optional<std::size_t> column = table_.header().episode) {
    entry.episode = episodes_.try_emplace(table_.Cell(*column), episodes_.size()).first->second;
  }
  return true;
}

// Tags may come merged or one after another. Sorting would weave together two stretches of a tag
// that cover the same times, as at the end of summer time, so those are refused.
absl::Status LogEntries::FindOrderOfTags(std::size_t signals) {
  std::vector<TagMoves> tags(signals);
  bool in_order = true;
  LogEntry entry;
  for (std::pair<int, double> last = {-1, 0};; last = Moment(entry)) {
    WARY_ASSIGN_OR_RETURN(const bool more, Read(entry));
    if (!more) break;
    in_order = in_order && Moment(entry) >= last;
    tags[entry.first].Add(entry);
  }
  for (const auto& [last, counts, first_lines] : tags) {
    const int rare = counts[1] < counts[0] ? 1 : 0;
    if (counts[rare] == 0 || counts[rare] >= kRareShare * (counts[0] + counts[1])) continue;
    return table_.Error(absl::StrFormat(
        "line %d: this tag's time turns round, as when a clock is set back or passes midnight; "
        "export dates and times in UTC, sort the rows, or split the file",
        first_lines[rare]));
  }
  clock_->time.order = in_order ? Order::kOldestFirst : Order::kMixed;
  return table_.Rewind();
}

absl::Status LogEntries::Hold() {
  const std::size_t most = kMostHeldBytes / (sizeof(LogEntry) + table_.header().signals.size() *
                                                                    sizeof(std::optional<double>));
  for (LogEntry entry;; held_.push_back(entry)) {
    WARY_ASSIGN_OR_RETURN(const bool more, Read(entry));
    if (!more) return absl::OkStatus();
    if (held_.size() < most) continue;
    return table_.Error(absl::StrCat("its rows are not oldest first, and putting over ", most,
                                     " of them in order would pass the limit of 1 GiB; sort them"));
  }
}

void LogEntries::Reverse() {
  std::ranges::reverse(held_);
  bool after_break = true;  // A break lies between two rows, so it moves to the other of them.
  for (LogEntry& entry : held_) std::swap(entry.after_break, after_break);
}

absl::Status LogEntries::Sort() {
  std::erase_if(held_, [](const LogEntry& entry) { return std::isnan(entry.time); });
  std::ranges::sort(held_, {},
                    [](const LogEntry& entry) { return std::pair(Moment(entry), entry.line); });
  std::vector<double> intervals;
  for (std::size_t i = 0; i < held_.size(); ++i) {
    held_[i].after_break = i == 0 || held_[i].episode != held_[i - 1].episode;
    if (held_[i].after_break) continue;
    intervals.push_back(held_[i].time - held_[i - 1].time);
    if (intervals.back() > 0 || tags_) continue;
    return table_.ColumnError(
        clock_->time.column,
        absl::StrFormat("is out of order, and cannot be sorted, for lines %d and %d have one time; "
                        "put the rows oldest first, or give --episode",
                        held_[i - 1].line, held_[i].line));
  }
  clock_->time.period = Median(std::move(intervals));
  return absl::OkStatus();
}

absl::StatusOr<bool> LogEntries::Next(LogEntry& entry) {
  if (!clock_ || clock_->time.order == Order::kOldestFirst) return Read(entry);
  if (held_.empty()) return false;
  entry = std::move(held_.front());
  held_.pop_front();
  return true;
}

double LogEntries::share_read() const {
  if (held_at_first_ == 0) return table_.csv().share_read();
  return 1 - static_cast<double>(held_.size()) / static_cast<double>(held_at_first_);
}

}  // namespace wary::cli
