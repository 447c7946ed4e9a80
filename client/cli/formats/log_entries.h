// What a log's rows say, oldest first.

#ifndef WARY_CLIENT_CLI_FORMATS_LOG_ENTRIES_H_
#define WARY_CLIENT_CLI_FORMATS_LOG_ENTRIES_H_

#include <cmath>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "client/cli/formats/log_clock.h"
#include "client/cli/formats/log_table.h"
#include "client/cli/formats/log_tags.h"
#include "client/cli/formats/summary_rows.h"

namespace wary::cli {

struct LogEntry {
  double time = NAN;  // NaN: not known.
  std::int64_t line = 0;
  int episode = 0;  // Numbered as they appear.
  int first = 0;    // The signal of values[0], as its place among those sought.
  // Nothing: not sampled. NaN: sampled, with no reading.
  absl::InlinedVector<std::optional<double>, 4> values;
  bool after_break = false;
  bool terminal = false;
};

// A file that is oldest first is read in constant memory. Any other is held whole.
class LogEntries {
 public:
  static absl::StatusOr<LogEntries> Open(const std::string& path,
                                         const std::vector<std::string>& signals,
                                         const LogOptions& options);

  // False at the end.
  absl::StatusOr<bool> Next(LogEntry& entry);

  const LogTable& table() const { return table_; }
  // Its order is the file's, and its period that of the entries.
  const std::optional<LogClock>& clock() const { return clock_; }
  double share_read() const;

 private:
  // These go in the file's order.
  absl::StatusOr<bool> Read(LogEntry& entry);
  absl::Status ReadSignals(LogEntry& entry);
  absl::Status ReadTagged(LogEntry& entry);
  absl::Status FindOrderOfTags(std::size_t signals);

  absl::Status Hold();
  void Reverse();
  absl::Status Sort();

  LogTable table_;
  std::optional<LogClock> clock_;
  std::optional<LogTags> tags_;
  SummaryRows summaries_;
  std::map<std::string, int> episodes_;
  std::deque<LogEntry> held_;
  std::size_t held_at_first_ = 0;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_LOG_ENTRIES_H_
