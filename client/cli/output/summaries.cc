#include "client/cli/output/summaries.h"

#include <google/protobuf/stubs/common.h>
#include <google/protobuf/util/json_util.h>

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

// Each cause's effect on each state, after an empty line. Empty if the report has none.
std::string FormatResponses(const char* kind, const Config& config,
                            const std::vector<Signal>& causes,
                            const google::protobuf::RepeatedPtrField<v1::Response>& responses) {
  const int n = static_cast<int>(config.states.size());
  const int m = static_cast<int>(causes.size());
  if (m == 0 || responses.size() != n * m) return "";
  std::vector<Row> rows = {{"From", "To", "Dead time", "Gain", "Settling time"}};
  for (int j = 0; j < m; ++j) {
    for (int i = 0; i < n; ++i) {
      const v1::Response& response = responses[i * m + j];
      rows.push_back({causes[j].name, config.states[i].name,
                      FormatSteps(config, response.dead_steps()),
                      response.has_gain() ? absl::StrFormat("%.3g", response.gain() + 0.0) : "-",
                      response.has_settling_steps() ? FormatSteps(config, response.settling_steps())
                                                    : "does not settle"});
    }
  }
  return absl::StrCat("\nResponse to a lasting change of ", kind, "\n", FormatTable(rows));
}

}  // namespace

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
  return FormatMatrix(report.has_memory()
                          ? "Gain on the latest reading alone; the policy also acts on its memory"
                          : "Gain, on the deviation from the steady state",
                      policy, Names(config.actions), columns);
}

std::string FormatSteps(const Config& config, int steps) {
  if (config.period_seconds) return FormatNumber(steps * *config.period_seconds) + " s";
  return absl::StrCat(steps, steps == 1 ? " step" : " steps");
}

std::string ModelWords(const v1::Report& report) {
  return EnumWords(v1::ModelKind_Name(report.model_kind()), /*prefix_words=*/2);
}

std::string PolicyWords(const v1::Report& report) {
  return EnumWords(v1::PolicyKind_Name(report.policy_kind()), /*prefix_words=*/2);
}

std::string FormatFindings(const Config& config, const v1::Report& report) {
  std::string text =
      FormatResponses("an action", config, config.actions, report.responses()) +
      FormatResponses("a disturbance", config, config.disturbances, report.disturbance_responses());
  if (!report.advice().empty()) text += "\nAdvice\n";
  for (const std::string& advice : report.advice()) text += "  " + Printable(advice) + '\n';
  return text;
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

absl::StatusOr<std::string> ToJson(const google::protobuf::Message& message, bool indent) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = indent;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
  options.preserve_proto_field_names = true;
  std::string text;
  const auto status = google::protobuf::util::MessageToJsonString(message, &text, options);
  if (!status.ok()) return absl::InternalError(status.ToString());
  return Printable(text);
}

}  // namespace wary::cli
