#include "client/cli/formats/log_header.h"

#include <algorithm>
#include <array>
#include <span>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/formats/column_names.h"
#include "client/cli/formats/csv_file.h"
#include "client/cli/formats/log_cells.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

constexpr int kMostRowsAboveData = 210;
constexpr std::size_t kMostCaptions = 8;
// The commas and spaces that cells may hold come last.
constexpr std::array kSeparators = {';', '\t', '|', ',', ' '};

using Cells = std::span<const std::string>;

// The column that a flag names or numbers, or without the flag the first of the usual names.
std::optional<std::size_t> TakeColumn(const std::string& given, const Row& usual, std::size_t width,
                                      ColumnNames& names) {
  if (given == "none") return std::nullopt;
  for (const std::string& name : given.empty() ? usual : Row{given}) {
    if (const auto column = names.Take(name)) return column;
  }
  std::size_t number = 0;
  const bool numbered = absl::SimpleAtoi(given, &number) && number >= 1 && number <= width;
  return numbered ? std::optional(number - 1) : std::nullopt;
}

bool AnySignal(Cells cells, const LogHeader& header, bool (*test)(const std::string&)) {
  return std::ranges::any_of(header.signals, [&](std::size_t column) {
    return column < cells.size() && test(cells[column]);
  });
}

bool IsWord(const std::string& cell) {
  return !cell.empty() && !IsNumber(cell) && !IsMissingMark(cell);
}

// A row of units has no number under a signal. Nor has a row of missing readings, but for its time.
bool IsCaption(Cells cells, const LogHeader& header) {
  const auto numeric = [](const std::string& cell) { return absl::ascii_isdigit(cell[0]); };
  if (std::ranges::none_of(cells, numeric) && !AnySignal(cells, header, IsNumber)) return true;
  return !header.tag && AnySignal(cells, header, IsWord) && !AnySignal(cells, header, IsNumber);
}

// As pandas heads columns that have no names.
bool CountsColumns(Cells cells) {
  const std::size_t first = cells[0].empty() ? 1 : 0;
  for (std::size_t column = first; column < cells.size(); ++column) {
    if (cells[column] != absl::StrCat(column - first)) return false;
  }
  return cells.size() > 1;
}

// Tries the first rows of a file with each separator, and keeps the most telling complaint.
class HeaderSearch {
 public:
  HeaderSearch(const std::string& path, const Row& signals, const LogOptions& options)
      : path_(path),
        signals_(signals),
        options_(options),
        complaint_(absl::InvalidArgumentError(path + ": the file is empty")) {}

  absl::StatusOr<LogHeader> Run() {
    for (const bool tagged : {false, true}) {
      if (!tagged && !(options_.tag.empty() && options_.value.empty())) continue;
      tagged_ = tagged;
      for (const char separator : kSeparators) {
        WARY_ASSIGN_OR_RETURN(csv_, CsvFile::Open(path_, separator, options_.encoding));
        separator_ = separator;
        WARY_ASSIGN_OR_RETURN(const auto header,
                              options_.columns.empty() ? FindHeader() : FindData());
        if (header) return *header;
      }
    }
    return complaint_;
  }

 private:
  using Found = absl::StatusOr<std::optional<LogHeader>>;

  // The fewer the misses, the nearer the row came to being the header.
  void Complain(std::size_t misses, const absl::Status& complaint) {
    const std::tuple rank(misses, csv_->cells().size() < 2, separator_ == ' ');
    if (rank >= rank_) return;
    rank_ = rank;
    complaint_ = complaint;
  }

  bool NextRow() {
    const absl::StatusOr<bool> more = csv_->Next();
    if (!more.ok()) Complain(signals_.size() + 1, more.status());
    return more.value_or(false);
  }

  absl::Status Lacks(Cells cells, const Row& missing) const {
    for (const std::string& cell : cells) {
      if (cell.find('\0') == std::string::npos) continue;
      return csv_->Error(
          "this is not text: save a workbook as CSV, unpack an archive, or give --encoding");
    }
    return csv_->Error(absl::StrCat(
        options_.columns.empty() ? "the header" : "--columns", " has no column for ",
        absl::StrJoin(missing, ", "), "; it has ", ListNames(cells),
        IsNumber(cells.back()) ? "; if there is no header, name the columns with --columns" : ""));
  }

  bool TakeTags(Cells cells, ColumnNames& names, LogHeader& header) {
    header.tag = TakeColumn(options_.tag,
                            {"tag", "tag name", "signal", "point", "point name", "item", "variable",
                             "var name", "sensor", "channel", "topic", "field", "name"},
                            cells.size(), names);
    const auto value = TakeColumn(options_.value, {"value", "val", "var value", "reading", "wert"},
                                  cells.size(), names);
    if (value) header.signals = {*value};
    if (header.tag && value) return true;
    if (!options_.tag.empty() || !options_.value.empty()) {
      Complain(signals_.size() - (header.tag || value ? 1 : 0),
               Lacks(cells, {header.tag ? "--value" : "--tag"}));
    }
    return false;
  }

  absl::Status TakeOtherColumns(ColumnNames& names, LogHeader& header) const {
    for (const auto& [flag, given, usual, column] :
         {std::tuple{"--terminal", &options_.terminal, Row{}, &header.terminal},
          {"--episode", &options_.episode, Row{"trace episode", "episode", "episode id"},
           &header.episode},
          {"--quality", &options_.quality,
           tagged_ ? Row{"quality", "quality code", "status", "status code", "validity"} : Row{},
           &header.quality},
          {"--time", &options_.time,
           Row{"time", "timestamp", "datetime", "date/time", "time s", "time ms", "time sec",
               "time min", "seconds", "t"},
           &header.time}}) {
      *column = TakeColumn(*given, usual, header.names.size(), names);
      if (!*column && !given->empty() && *given != "none") {
        return csv_->Error(absl::StrCat("the header has no column ", Quote(*given), " for ", flag));
      }
    }
    if (header.quality && !tagged_) {
      return csv_->Error("--quality is for rows of tag, time and value, which these are not");
    }
    const auto rival = names.FindRival();
    return rival ? csv_->Error(rival->first, rival->second) : absl::OkStatus();
  }

  // The header that these names make, if they have all that is needed.
  Found Match(Cells cells) {
    LogHeader header;
    header.separator = separator_;
    header.names.assign(cells.begin(), cells.end());
    ColumnNames names(cells);
    if (tagged_) {
      if (!TakeTags(cells, names, header)) return std::nullopt;
    } else if (const Row missing = names.TakeSignals(signals_, header.signals); !missing.empty()) {
      Complain(missing.size(), Lacks(cells, missing));
      return std::nullopt;
    }
    WARY_RETURN_IF_ERROR(TakeOtherColumns(names, header));
    return header;
  }

  // Any sentence splits at spaces, so only the data below can show that it was a header.
  bool Confirms(const LogHeader& header) {
    if (separator_ != ' ' || csv_->cells().size() == header.names.size()) return true;
    if (const bool one_cell = std::get<1>(rank_); one_cell) {
      Complain(0, csv_->Error(absl::StrCat("split at spaces, the row has ", csv_->cells().size(),
                                           " cells and the header ", header.names.size(),
                                           "; name the columns with --columns")));
    }
    return false;
  }

  Found FindHeader() {
    std::optional<LogHeader> header;
    std::int64_t caption_line = 0;
    for (int row = 0; row < kMostRowsAboveData && NextRow(); ++row) {
      const Cells cells = csv_->cells();
      WARY_ASSIGN_OR_RETURN(auto match, Match(cells));
      // Of two such rows with no data between, the first is a title that lists the signals.
      if (match) {
        header = std::move(match);
        header->last_line = csv_->line();
      } else if (!header) {
        continue;
      } else if (!IsCaption(cells, *header)) {
        header->last_line = caption_line;
        return Confirms(*header) ? header : std::nullopt;
      }
      if (header->captions.size() > kMostCaptions) break;
      header->captions.emplace_back(cells.begin(), cells.end());
      caption_line = csv_->line();
    }
    // With no number in sight, those rows were no captions, and reading them will say what is
    // wrong.
    if (header) header->captions.resize(1);
    return separator_ == ' ' ? std::nullopt : header;
  }

  // The first row that has the named columns, and numbers for the signals.
  Found FindData() {
    Row names = options_.columns;
    if (separator_ == ' ') names.resize(JoinPhrases(names));
    std::optional<LogHeader> header;
    std::int64_t last_line = 0;
    for (int row = 0; row < kMostRowsAboveData && NextRow(); ++row, last_line = csv_->line()) {
      if (row == 0) {
        WARY_ASSIGN_OR_RETURN(header, Match(names));
        if (!header) return std::nullopt;
      }
      Cells cells = csv_->cells();
      while (cells.size() > names.size() && cells.back().empty()) {
        cells = cells.first(cells.size() - 1);
      }
      if (cells.size() == names.size() && AnySignal(cells, *header, IsNumber) &&
          !AnySignal(cells, *header, IsWord) && !cells[0].starts_with('#') &&
          !CountsColumns(cells)) {
        header->last_line = last_line;
        return header;
      }
      Complain(0, absl::InvalidArgumentError(
                      absl::StrCat(path_, ": none of the first rows has the ", names.size(),
                                   " cells that --columns names, with numbers for the signals")));
    }
    return std::nullopt;
  }

  const std::string& path_;
  const Row& signals_;
  const LogOptions& options_;
  bool tagged_ = false;
  char separator_ = 0;
  std::unique_ptr<CsvFile> csv_;
  absl::Status complaint_;
  std::tuple<std::size_t, bool, bool> rank_ = {SIZE_MAX, true, true};
};

}  // namespace

bool LogHeader::Uses(std::size_t column) const {
  return std::ranges::count(signals, column) > 0 || column == time || column == episode ||
         column == terminal || column == tag || column == quality;
}

absl::StatusOr<LogHeader> ReadLogHeader(const std::string& path,
                                        const std::vector<std::string>& signals,
                                        const LogOptions& options) {
  return HeaderSearch(path, signals, options).Run();
}

}  // namespace wary::cli
