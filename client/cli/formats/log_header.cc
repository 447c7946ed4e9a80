#include "client/cli/formats/log_header.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/formats/csv_file.h"
#include "client/cli/formats/log_cells.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

constexpr int kMostRowsAboveHeader = 200;
constexpr std::size_t kMostNamesShown = 20;

// A name without its letter case, spaces and underscores. Empty if it is not UTF-8.
std::string Fold(const std::string& name) {
  char* const folded = reinterpret_cast<char*>(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(name.c_str())));
  std::string key = folded == nullptr ? "" : folded;
  std::free(folded);
  std::erase_if(key, [](char byte) { return byte == ' ' || byte == '_' || byte == '\n'; });
  return key;
}

// Without NumPy's leading #, or the apostrophe that keeps a formula as text.
std::string Bare(std::string key) {
  if (key.starts_with('#') || key.starts_with('\'')) key.erase(0, 1);
  return key;
}

std::string WithoutUnit(const std::string& key) {
  const bool unit = key.ends_with(')') || key.ends_with(']');
  return unit ? key.substr(0, key.find_last_of("([")) : key;
}

// The cells of one row, taken as the names of columns.
class Candidate {
 public:
  explicit Candidate(std::span<const std::string> cells)
      : names_(cells.begin(), cells.end()), taken_(cells.size()) {
    for (const std::string& name : names_) keys_.push_back(Bare(Fold(name)));
  }

  // The columns not yet taken that fit the name best.
  std::vector<std::size_t> Fits(const std::string& name) const {
    const std::string key = Bare(Fold(name));
    std::array<std::vector<std::size_t>, 3> ranks;
    for (std::size_t c = 0; c < names_.size(); ++c) {
      if (taken_[c] || keys_[c].empty()) continue;
      if (names_[c] == name) ranks[0].push_back(c);
      if (keys_[c] == key) ranks[1].push_back(c);
      if (WithoutUnit(keys_[c]) == key) ranks[2].push_back(c);
    }
    return !ranks[0].empty() ? ranks[0] : !ranks[1].empty() ? ranks[1] : ranks[2];
  }

  std::optional<std::size_t> Take(const std::string& name) {
    const std::vector<std::size_t> fits = Fits(name);
    if (fits.empty()) return std::nullopt;
    taken_[fits[0]] = true;
    claims_.emplace_back(name, fits[0]);
    return fits[0];
  }

  // Returns the signals that have no column. Exact names go first, so that T and t can both be.
  std::vector<std::string> TakeSignals(const std::vector<std::string>& signals,
                                       std::vector<std::size_t>& columns) {
    std::vector<std::string> missing;
    columns.resize(signals.size());
    for (const bool exact : {true, false}) {
      for (std::size_t i = 0; i < signals.size(); ++i) {
        if (exact != (std::ranges::find(names_, signals[i]) != names_.end())) continue;
        const std::optional<std::size_t> column = Take(signals[i]);
        if (!column) missing.push_back(Quote(signals[i]));
        columns[i] = column.value_or(0);
      }
    }
    return missing;
  }

  // Fails if some column that is left over, or taken by a like name, would have done as well.
  absl::Status CheckUnique(const CsvFile& csv) const {
    for (const auto& [name, column] : claims_) {
      for (const std::size_t rival : Fits(name)) {
        if (WithoutUnit(keys_[rival]) == keys_[column] && keys_[rival] != keys_[column]) continue;
        return csv.Error(rival, absl::StrCat("both ", Quote(names_[rival]), " and ",
                                             Quote(names_[column]), " in column ", column + 1,
                                             " could be ", Quote(name), "; rename one"));
      }
      for (const auto& [other, other_column] : claims_) {
        if (other == name || keys_[other_column] != keys_[column]) continue;
        if (names_[column] == name || names_[other_column] == other) continue;
        return csv.Error(column, absl::StrCat(Quote(names_[column]), " could be ", Quote(name),
                                              " or ", Quote(other), "; spell them exactly"));
      }
    }
    return absl::OkStatus();
  }

 private:
  std::vector<std::string> names_, keys_;
  std::vector<bool> taken_;
  std::vector<std::pair<std::string, std::size_t>> claims_;
};

absl::Status TakeOtherColumns(const CsvFile& csv, const LogOptions& options, Candidate& candidate,
                              LogHeader& header) {
  using Names = std::vector<std::string>;
  for (const auto& [flag, given, usual, column] :
       {std::tuple{"--terminal", &options.terminal, Names{}, &header.terminal},
        {"--episode", &options.episode, Names{"episode", "episode id"}, &header.episode},
        {"--time", &options.time,
         Names{"time", "timestamp", "datetime", "date/time", "time s", "time ms", "time sec",
               "time min", "seconds", "t"},
         &header.time}}) {
    column->reset();
    if (*given == "none") continue;
    for (const std::string& name : given->empty() ? usual : Names{*given}) {
      if (!*column) *column = candidate.Take(name);
    }
    if (!*column && !given->empty()) {
      return csv.Error(absl::StrCat("the header has no column ", Quote(*given), " for ", flag));
    }
  }
  return candidate.CheckUnique(csv);
}

absl::Status MissingColumns(const CsvFile& csv, const std::vector<std::string>& missing) {
  Row shown;
  const char* hint = "";
  for (const std::string& cell : csv.cells()) {
    if (shown.size() < kMostNamesShown) shown.push_back(Quote(cell));
    if (!cell.empty() && Fold(cell).empty()) hint = "; save the file as CSV in UTF-8";
    if (cell.find('\0') != std::string::npos) {
      return csv.Error("this is not text: save a workbook as CSV in UTF-8, or unpack an archive");
    }
  }
  return csv.Error(absl::StrCat("the header has no column for ", absl::StrJoin(missing, ", "),
                                "; it has ", absl::StrJoin(shown, ", "), hint));
}

bool HasNumber(const CsvFile& csv, const LogHeader& header) {
  return std::ranges::any_of(header.signals, [&](std::size_t column) {
    return column < csv.cells().size() &&
           (ParseNumber(csv.cells()[column], '.') || ParseNumber(csv.cells()[column], ','));
  });
}

// A row of units has words under the signals, and no number.
bool IsCaption(const CsvFile& csv, const LogHeader& header) {
  return !HasNumber(csv, header) && std::ranges::any_of(header.signals, [&](std::size_t column) {
    return column < csv.cells().size() && !csv.cells()[column].empty();
  });
}

}  // namespace

absl::StatusOr<LogHeader> ReadLogHeader(const std::string& path,
                                        const std::vector<std::string>& signals,
                                        const LogOptions& options) {
  absl::Status nearest = absl::InvalidArgumentError(path + ": the file is empty");
  std::pair<std::size_t, bool> nearest_misses = {signals.size() + 1, true};
  for (const char separator : {',', ';', '\t', '|'}) {
    WARY_ASSIGN_OR_RETURN(const auto csv, CsvFile::Open(path, separator));
    LogHeader header;
    header.separator = separator;
    for (int row = 0; row <= kMostRowsAboveHeader; ++row) {
      const absl::StatusOr<bool> more = csv->Next();
      if (!more.ok() && nearest_misses.first > signals.size()) nearest = more.status();
      if (!more.value_or(false)) break;
      Candidate candidate(csv->cells());
      std::vector<std::size_t> columns;
      const std::vector<std::string> missing = candidate.TakeSignals(signals, columns);
      if (missing.empty()) {
        // Of two such rows together, the first is a title that lists the signals.
        header.last_line = csv->line();
        header.names.assign(csv->cells().begin(), csv->cells().end());
        header.signals = columns;
        WARY_RETURN_IF_ERROR(TakeOtherColumns(*csv, options, candidate, header));
      } else if (header.last_line > 0) {
        if (IsCaption(*csv, header)) header.last_line = csv->line();
        break;
      } else if (const std::pair misses(missing.size(), csv->cells().size() < 2);
                 misses < nearest_misses) {
        nearest_misses = misses;
        nearest = MissingColumns(*csv, missing);
      }
    }
    if (header.last_line > 0) return header;
  }
  return nearest;
}

}  // namespace wary::cli
