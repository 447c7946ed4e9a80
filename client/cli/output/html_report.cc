#include "client/cli/output/html_report.h"

#include <google/protobuf/struct.pb.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/output/summaries.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

using google::protobuf::Value;

constexpr int kMapCells = 48;

Value& Key(Value& object, const std::string& key) {
  return (*object.mutable_struct_value()->mutable_fields())[key];
}

Value& Append(Value& list) { return *list.mutable_list_value()->add_values(); }

// JSON has no infinity.
void Set(Value& value, double number) {
  if (std::isfinite(number)) return value.set_number_value(number);
  value.set_null_value(google::protobuf::NULL_VALUE);
}

template <typename Numbers>
void SetList(Value& list, const Numbers& numbers) {
  list.mutable_list_value();
  for (const double number : numbers) Set(Append(list), number);
}

template <typename Steps>
void SetSteps(Value& list, const Steps& steps) {
  list.mutable_list_value();
  for (const History::Step& step : steps) {
    Value& row = Append(list);
    Set(Key(row, "step"), static_cast<double>(step.number));
    SetList(Key(row, "state"), step.state);
    SetList(Key(row, "setpoint"), step.setpoint);
    SetList(Key(row, "action"), step.action);
    SetList(Key(row, "lower"), step.lower);
    SetList(Key(row, "upper"), step.upper);
    Set(Key(row, "steps"), step.totals.steps);
    Set(Key(row, "cost"), step.totals.cost);
    SetList(Key(row, "predicted"), step.totals.predicted);
    SetList(Key(row, "inside"), step.totals.inside);
  }
}

void SetTable(Value& table, const std::vector<Row>& rows) {
  table.mutable_list_value();
  for (const Row& row : rows) {
    Value& cells = Append(table);
    for (const std::string& cell : row) Append(cells).set_string_value(cell);
  }
}

std::vector<Row> ConditionRows(const History& history) {
  std::vector<Row> rows = {{"Status", "Steps", "First", "Last"}};
  for (const auto& [condition, spell] : history.conditions()) {
    rows.push_back({EnumWords(v1::Condition_Name(ToProto(condition))), absl::StrCat(spell.steps),
                    absl::StrCat(spell.first), absl::StrCat(spell.last)});
  }
  return rows;
}

// The state's range, else most of where it has been, and at least a scale around its target.
std::pair<double, double> MapSpan(const History& history, Index i) {
  const Signal& signal = history.config().states[i];
  std::vector<double> seen;
  for (const History::Step& step : history.overview()) seen.push_back(step.state(i));
  std::erase_if(seen, [](double value) { return std::isnan(value); });
  std::ranges::sort(seen);
  double low = signal.target.value_or(0) - signal.scale.value_or(1);
  double high = signal.target.value_or(0) + signal.scale.value_or(1);
  if (!seen.empty()) {
    low = std::min(low, seen[seen.size() / 200]);
    high = std::max(high, seen[seen.size() - 1 - seen.size() / 200]);
  }
  return {signal.min.value_or(low), signal.max.value_or(high)};
}

absl::Status SetMap(Value& map, const History& history, const Client& client,
                    const std::string& id) {
  const std::array spans = {MapSpan(history, 0), MapSpan(history, 1)};
  Set(Key(map, "cells"), kMapCells);
  for (const auto& [low, high] : spans) SetList(Append(Key(map, "spans")), std::array{low, high});
  v1::EvaluateRequest request;
  request.set_session_id(id);
  for (int cell = 0; cell < kMapCells * kMapCells; ++cell) {
    v1::EvaluateRequest::Point& point = *request.add_points();
    for (const auto& [span, index] :
         {std::pair{spans[0], cell % kMapCells}, {spans[1], cell / kMapCells}}) {
      point.add_state(std::lerp(span.first, span.second, (index + 0.5) / kMapCells));
    }
  }
  WARY_ASSIGN_OR_RETURN(const v1::EvaluateResponse response, client.Evaluate(request));
  for (const v1::Evaluation& result : response.results()) {
    SetList(Append(Key(map, "action")), result.action());
    SetList(Append(Key(map, "noise")), result.noise_stddev());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> MakeHtmlReport(const std::string& title, const History& history,
                                           const std::vector<ExactCosts>& exact,
                                           const v1::Session& session, const Client* client) {
  Value run;
  Key(run, "title").set_string_value(title);
  Set(Key(run, "stride"), static_cast<double>(history.stride()));
  SetSteps(Key(run, "overview"), history.overview());
  SetSteps(Key(run, "latest"), history.latest());
  SetTable(Key(run, "conditions"), ConditionRows(history));
  SetTable(Key(run, "responses"), ResponseRows(history.config(), session.report()));
  Key(run, "exact").mutable_list_value();
  for (const ExactCosts& costs : exact) {
    Value& row = Append(Key(run, "exact"));
    Set(Key(row, "step"), static_cast<double>(costs.step));
    Set(Key(row, "learned"), costs.learned);
    Set(Key(row, "optimum"), costs.optimum);
  }
  // With memory, the action is no function of the two readings.
  if (history.config().states.size() == 2 && client != nullptr && !session.report().has_memory()) {
    WARY_RETURN_IF_ERROR(SetMap(Key(run, "map"), history, *client, session.session_id()));
  }

  WARY_ASSIGN_OR_RETURN(std::string run_json, ToJson(run, /*indent=*/false));
  WARY_ASSIGN_OR_RETURN(std::string session_json, ToJson(session, /*indent=*/false));
  // With no "<" in it, no text can end its element. The page then only ever shows it as text.
  for (std::string* json : {&run_json, &session_json}) {
    absl::StrReplaceAll({{"<", "\\u003c"}}, json);
  }
  return absl::StrReplaceAll(
      kReportPage,
      {{"{{library}}", kChartLibrary}, {"{{run}}", run_json}, {"{{session}}", session_json}});
}

}  // namespace wary::cli
