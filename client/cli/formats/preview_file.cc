#include "client/cli/formats/preview_file.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/formats/column_names.h"
#include "client/cli/formats/csv_file.h"
#include "client/cli/formats/log_cells.h"
#include "client/cli/formats/log_table.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

using Numbers = google::protobuf::RepeatedField<double>;

// One value in each row of one of a preview's fields.
struct Entry {
  std::string name;  // Of its column. Empty: it can have none.
  Numbers* field;
  double value;  // The latest.
  std::optional<std::size_t> column = {};
};

std::vector<Entry> EntriesOf(const Config& config, std::span<const double> disturbance,
                             v1::Preview& preview) {
  std::vector<Entry> entries;
  entries.reserve(config.disturbances.size() + 3 * config.states.size() + config.actions.size());
  for (std::size_t k = 0; k < config.disturbances.size(); ++k) {
    entries.push_back({config.disturbances[k].name, preview.mutable_disturbance(),
                       k < disturbance.size() ? disturbance[k] : 0});
  }
  for (const Signal& state : config.states) {
    const bool banded = state.band_min || state.band_max;
    entries.push_back({banded ? "" : state.name + "_setpoint", preview.mutable_setpoint(),
                       state.target.value_or(0)});
    for (const auto& [suffix, field, side] :
         {std::tuple{"_band_min", preview.mutable_band_min(), state.band_min},
          {"_band_max", preview.mutable_band_max(), state.band_max}}) {
      entries.push_back({side ? state.name + suffix : "", field, side.value_or(NAN)});
    }
  }
  for (const Signal& action : config.actions) {
    entries.push_back({action.name + "_price", preview.mutable_price(), action.price.value_or(0)});
  }
  return entries;
}

// The first row, under the separator that splits it the most.
absl::StatusOr<Row> ReadNames(const std::string& path) {
  Row names;
  for (const char separator : {',', ';', '\t'}) {
    WARY_ASSIGN_OR_RETURN(const auto csv, CsvFile::Open(path, separator, /*encoding=*/""));
    WARY_ASSIGN_OR_RETURN(const bool more, csv->Next());
    if (!more) return absl::InvalidArgumentError(path + ": the file is empty");
    const auto cells = csv->cells();
    if (cells.size() > names.size()) names.assign(cells.begin(), cells.end());
  }
  return names;
}

// Returns the names of the entries that have a column. A misspelt one must not pass for absent.
absl::StatusOr<Row> FindColumns(const std::string& path, std::vector<Entry>& entries) {
  WARY_ASSIGN_OR_RETURN(Row names, ReadNames(path));
  ColumnNames columns(names);
  Row possible;
  Row found;
  for (Entry& entry : entries) {
    if (entry.name.empty()) continue;
    possible.push_back(entry.name);
    entry.column = columns.Take(entry.name);
    if (!entry.column) continue;
    found.push_back(entry.name);
    names[*entry.column].clear();
  }
  const auto stray = std::ranges::find_if(names, [](const std::string& name) {
    return !name.empty() && !IsOneOf(Stem(name), {"step", "time"});
  });
  if (stray == names.end() && !found.empty()) return found;
  return absl::InvalidArgumentError(absl::StrCat(
      path, ": ",
      stray == names.end() ? "no column is a preview's" : "unknown column " + Quote(*stray),
      "; for this session the columns are ", ListNames(possible)));
}

}  // namespace

absl::StatusOr<v1::Preview> ReadPreviewFile(const std::string& path, const Config& config,
                                            std::span<const double> disturbance) {
  v1::Preview preview;
  std::vector<Entry> entries = EntriesOf(config, disturbance, preview);
  WARY_ASSIGN_OR_RETURN(const Row found, FindColumns(path, entries));
  std::vector<Numbers*> given;
  for (const Entry& entry : entries) {
    if (entry.column) given.push_back(entry.field);
  }
  std::erase_if(entries,
                [&](const Entry& entry) { return std::ranges::count(given, entry.field) == 0; });

  LogOptions options;
  options.time = "none";
  WARY_ASSIGN_OR_RETURN(LogTable table, LogTable::Open(path, found, options));
  for (int rows = 0;; ++rows) {
    WARY_ASSIGN_OR_RETURN(const bool more, table.Next());
    if (!more && rows == 0) return table.Error("it has no rows below its header");
    if (!more) return preview;
    if (rows == kMaxPreviewRows) {
      return table.csv().Error(absl::StrCat("a preview has at most ", kMaxPreviewRows, " rows"));
    }
    if (table.csv().empty_rows() > 0) {
      return table.csv().Error("an empty row comes before this one; give it a value or a step");
    }
    for (Entry& entry : entries) {
      if (entry.column) {
        WARY_ASSIGN_OR_RETURN(const std::optional<double> value, table.Number(*entry.column));
        if (value && !std::isnan(*value)) entry.value = *value;
      }
      entry.field->Add(entry.value);
    }
  }
}

}  // namespace wary::cli
