#include "client/cli/output/html_report.h"

#include <array>
#include <utility>

#include "absl/strings/str_replace.h"
#include "client/cli/output/assets.h"
#include "client/cli/output/json_value.h"
#include "client/cli/output/summaries.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

std::string ConditionWords(Condition condition) {
  return EnumWords(v1::Condition_Name(ToProto(condition)));
}

JsonValue& AppendStep(JsonValue& list, const PlantStep& step) {
  JsonValue& row = Append(list);
  Set(Key(row, "step"), static_cast<double>(step.number));
  Set(Key(row, "time"), step.time);
  SetList(Key(row, "state"), step.state);
  SetList(Key(row, "action"), step.action);
  if (step.disturbance.size() > 0) SetList(Key(row, "disturbance"), step.disturbance);
  return row;
}

template <typename Steps>
void SetSteps(JsonValue& list, const Steps& steps) {
  for (const History::Step& step : steps) {
    JsonValue& row = AppendStep(list, step);
    const History::Totals& totals = step.totals;
    for (const auto& [key, values] : {std::pair{"setpoint", &step.setpoint},
                                      {"proposal", &step.proposal},
                                      {"lower", &step.lower},
                                      {"upper", &step.upper},
                                      {"least", &step.least},
                                      {"greatest", &step.greatest},
                                      {"predicted", &totals.predicted},
                                      {"inside", &totals.inside},
                                      {"travel", &totals.travel}}) {
      SetList(Key(row, key), *values);
    }
    // Most sessions have none of these.
    for (const auto& [key, values] : {std::pair{"limit_min", &step.limit_min},
                                      {"limit_max", &step.limit_max},
                                      {"band_min", &step.band_min},
                                      {"band_max", &step.band_max},
                                      {"greatest_risk", &step.greatest_risk}}) {
      if (values->array().isFinite().any()) SetList(Key(row, key), *values);
    }
    if (!step.price.isZero(0)) SetList(Key(row, "price"), step.price);
    Set(Key(row, "steps"), totals.steps);
    Set(Key(row, "cost"), totals.cost);
    for (const auto& [condition, count] : totals.conditions) {
      Set(Key(Key(row, "conditions"), ConditionWords(condition)), count);
    }
  }
}

void SetUsage(JsonValue& object, const History::Usage& usage) {
  Set(Key(object, "steps"), usage.steps);
  for (const auto& [key, values] : {std::pair{"read", &usage.read},
                                    {"squared_error", &usage.squared_error},
                                    {"outside", &usage.outside},
                                    {"beyond_limit", &usage.beyond_limit},
                                    {"out_of_band", &usage.out_of_band},
                                    {"travel", &usage.travel},
                                    {"reversals", &usage.reversals},
                                    {"at_limit", &usage.at_limit}}) {
    SetList(Key(object, key), *values);
  }
}

void SetHistory(JsonValue& run, const History& history) {
  Set(Key(run, "period"), history.config().period_seconds.value_or(NAN));
  Set(Key(run, "stride"), static_cast<double>(history.stride()));
  Set(Key(run, "streak"), static_cast<double>(history.streak()));
  SetSteps(List(run, "overview"), history.overview());
  SetSteps(List(run, "latest"), history.latest());
  SetUsage(Key(run, "incumbent"), history.usage(/*watching=*/true));
  SetUsage(Key(run, "wary"), history.usage(/*watching=*/false));
  JsonValue& conditions = List(run, "conditions");
  for (const auto& [condition, spell] : history.conditions()) {
    JsonValue& row = Append(conditions);
    Key(row, "status").set_string_value(ConditionWords(condition));
    Key(row, "level").set_string_value(std::string(VerdictOn(Mode::kWatch, condition).level));
    Set(Key(row, "steps"), static_cast<double>(spell.steps));
    Set(Key(row, "first"), static_cast<double>(spell.first));
    Set(Key(row, "last"), static_cast<double>(spell.last));
  }
}

// A list of steps for each signal.
void SetCourse(JsonValue& object, const Course& course) {
  for (const auto& [key, matrix] : {std::pair{"action", &course.action},
                                    {"mean", &course.mean},
                                    {"lower", &course.lower},
                                    {"upper", &course.upper}}) {
    JsonValue& signals = List(object, key);
    for (Index i = 0; i < matrix->rows(); ++i) SetList(Append(signals), matrix->row(i));
  }
}

void SetForecasts(JsonValue& run, const Page& page) {
  for (const auto& [key, curves] : {std::pair{"responses", &page.responses},
                                    {"disturbance_responses", &page.disturbance_responses}}) {
    JsonValue& responses = List(run, key);
    for (const ResponseCurve& curve : *curves) {
      JsonValue& row = Append(responses);
      Set(Key(row, "change"), curve.change);
      SetCourse(row, curve.course);
    }
  }
  JsonValue& hindcasts = List(run, "hindcasts");
  for (const Hindcast& hindcast : page.hindcasts) {
    JsonValue& row = Append(hindcasts);
    for (const PlantStep& step : hindcast.steps) AppendStep(Key(row, "steps"), step);
    SetCourse(row, hindcast.course);
  }
  if (page.outlook) SetCourse(Key(run, "outlook"), *page.outlook);
}

void SetMap(JsonValue& object, const PolicyMap& map) {
  Set(Key(object, "cells"), map.cells);
  for (const auto& [low, high] : map.spans) {
    SetList(Append(Key(object, "spans")), std::array{low, high});
  }
  for (const v1::Evaluation& result : map.response.results()) {
    SetList(Append(Key(object, "action")), result.action());
    SetList(Append(Key(object, "noise")), result.noise_stddev());
  }
}

}  // namespace

absl::StatusOr<std::string> MakeHtmlReport(const Page& page, const History& history) {
  constexpr std::array kSources = {"watch", "log", "simulation"};
  JsonValue run;
  Key(run, "title").set_string_value(page.title);
  Key(run, "source").set_string_value(kSources[static_cast<int>(page.source)]);
  for (const auto& [key, text] : {std::pair{"level", page.verdict.level},
                                  {"headline", page.verdict.headline},
                                  {"reason", page.verdict.reason}}) {
    Key(Key(run, "verdict"), key).set_string_value(std::string(text));
  }
  JsonValue& notes = List(run, "notes");
  for (const std::string& note : page.notes) Append(notes).set_string_value(Printable(note));
  SetHistory(run, history);
  SetForecasts(run, page);
  JsonValue& exact = List(run, "exact");
  for (const ExactCosts& costs : page.exact) {
    JsonValue& row = Append(exact);
    Set(Key(row, "step"), static_cast<double>(costs.step));
    Set(Key(row, "learned"), costs.learned);
    Set(Key(row, "optimum"), costs.optimum);
  }
  if (page.map) SetMap(Key(run, "map"), *page.map);

  WARY_ASSIGN_OR_RETURN(std::string run_json, ToJson(run, /*indent=*/false));
  WARY_ASSIGN_OR_RETURN(std::string session_json, ToJson(page.session, /*indent=*/false));
  // With no "<" in it, no text can end its element. The page then only ever shows it as text.
  for (std::string* json : {&run_json, &session_json}) {
    absl::StrReplaceAll({{"<", "\\u003c"}}, json);
  }
  return absl::StrReplaceAll(kReportPage, {{"{{library}}", kChartLibrary},
                                           {"{{charts}}", kReportCharts},
                                           {"{{sections}}", kReportSections},
                                           {"{{run}}", run_json},
                                           {"{{session}}", session_json}});
}

}  // namespace wary::cli
