#include "client/cli/text.h"

#include <google/protobuf/util/json_util.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

// In a terminal's columns.
std::size_t Width(const std::string& text) {
  const auto* const bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  std::size_t width = 0;
  for (utf8proc_ssize_t at = 0; at < std::ssize(text);) {
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(bytes + at, std::ssize(text) - at, &character);
    width += size > 0 ? utf8proc_charwidth(character) : 1;
    at += std::max<utf8proc_ssize_t>(size, 1);
  }
  return width;
}

}  // namespace

std::string FormatTable(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Width(row[i]));
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line.append(row[i]).append(widths[i] - Width(row[i]) + 2, ' ');
    }
    absl::StripTrailingAsciiWhitespace(&line);
    text += line + '\n';
  }
  return text;
}

// Adding zero turns −0 into 0.
std::string FormatNumber(double value) { return absl::StrFormat("%.7g", value + 0.0); }

std::string Quote(const std::string& text) {
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(text.substr(0, 60)), "\"");
}

Row Names(const std::vector<Signal>& signals) {
  Row names;
  for (const Signal& signal : signals) names.push_back(signal.name);
  return names;
}

std::string FormatMatrix(const std::string& title, const Matrix& matrix, const Row& row_names,
                         const Row& column_names) {
  std::vector<Row> rows = {{""}};
  rows[0].insert(rows[0].end(), column_names.begin(), column_names.end());
  for (Index i = 0; i < matrix.rows(); ++i) {
    Row& row = rows.emplace_back(Row{"  " + row_names[i]});
    for (const double value : matrix.row(i)) row.push_back(FormatNumber(value));
  }
  return title + '\n' + FormatTable(rows);
}

std::string FormatGain(const Config& config, const v1::Report& report) {
  const Index n = std::ssize(config.states);
  const Index m = std::ssize(config.actions);
  Matrix policy(m, n + 1);
  policy << Unflatten(View(report.gain()), m, n), ToVector(View(report.steady_action()));
  Row columns = Names(config.states);
  columns.emplace_back("Steady action");
  return FormatMatrix("Gain, on the deviation from the steady state", policy, Names(config.actions),
                      columns);
}

std::string FormatComparison(const LinearPlant& plant, const QuadraticCost& cost,
                             const GainScore& optimum, std::vector<NamedScore> others) {
  others.push_back({"Riccati optimum", optimum});
  if (const absl::StatusOr<GainScore> blind = ScoreBlindGain(plant, cost); blind.ok()) {
    others.push_back({"noise-blind LQR", *blind});
  }
  std::vector<Row> rows = {{"Gain", "Cost per step", "Over the optimum", "Second-moment growth"}};
  for (const auto& [name, score] : others) {
    const bool stable = std::isfinite(score.cost);
    rows.push_back(
        {name, stable ? FormatNumber(score.cost) : "unstable",
         stable && optimum.cost > 0 ? absl::StrFormat("%.3f", score.cost / optimum.cost) : "-",
         absl::StrFormat("%.5f", score.growth)});
  }
  return FormatTable(rows);
}

std::string EnumWords(const std::string& name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(name.substr(name.find('_') + 1)), {{"_", " "}});
}

absl::StatusOr<std::string> ToJson(const google::protobuf::Message& message, bool indent) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = indent;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string text;
  const auto status = google::protobuf::util::MessageToJsonString(message, &text, options);
  if (!status.ok()) return absl::InternalError(status.ToString());
  return text;
}

}  // namespace wary::cli
