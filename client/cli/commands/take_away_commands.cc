// `wary sessions policy` and `wary sessions pid`: controllers that run without a server.

#include <array>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/remote_session.h"
#include "client/cli/design/pid_design.h"
#include "client/cli/output/c_header.h"
#include "client/cli/output/json_value.h"
#include "client/cli/output/output_file.h"
#include "client/cli/output/summaries.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

absl::Status WriteCHeader(const Client& client, const std::string& id, const v1::Policy& policy,
                          const std::string& path) {
  WARY_ASSIGN_OR_RETURN(const v1::Session session, client.GetSession(id));
  const std::string prefix = HeaderPrefix(path);
  WARY_ASSIGN_OR_RETURN(const std::string header, MakeCHeader(session, policy, prefix));
  WARY_RETURN_IF_ERROR(ReplaceFile(path, header));
  std::cout << absl::StrFormat(
      "A linear rule %s. Call %s_start() once, and %s_step() in every period.\n",
      policy.has_memory() ? "with memory" : "for the present setpoint", prefix, prefix);
  return absl::OkStatus();
}

// One figure of a controller. NaN: it has no such figure. Infinite: an offset remains.
struct PidFigure {
  const char* key;
  std::string label;
  double value;
};

std::vector<PidFigure> PidFigures(const Config& config, const PidTuning& tuning,
                                  const LoopScore& score, const LoopScore& policy) {
  const double period = config.period_seconds.value_or(1);
  const std::string unit = config.period_seconds ? "s" : "steps";
  const double reset = tuning.reset_steps * period;
  const double derivative = tuning.derivative_steps * period;
  const auto over = [&](double LoopScore::* cost) {
    return policy.stable && std::isfinite(policy.*cost) ? score.*cost / policy.*cost : NAN;
  };
  return {{"kp", "Gain Kp, in both forms", tuning.gain},
          {"ki", config.period_seconds ? "Parallel: Ki, per s" : "Parallel: Ki, per step",
           tuning.gain / reset},
          {"kd", "Parallel: Kd, " + unit, tuning.gain * derivative + 0.0},
          {"ti", "Standard: Ti, " + unit, reset},
          {"td", "Standard: Td, " + unit, derivative},
          {"tf", "Derivative filter Tf, " + unit, tuning.filter_steps() * period},
          {"sensitivity_peak", "Sensitivity peak", score.sensitivity_peak},
          {"setpoint_cost", "Cost over Wary's: setpoint step", over(&LoopScore::setpoint_cost)},
          {"load_cost", "Cost over Wary's: load step", over(&LoopScore::load_cost)},
          {"noise_cost", "Cost over Wary's: noise", over(&LoopScore::noise_cost)},
          {"noise_move", "Jitter of the action over Wary's", over(&LoopScore::noise_move)}};
}

// For the PI and then the PID. All NaN for one that does not exist.
std::array<std::vector<PidFigure>, 2> BothFigures(const Config& config, const PidDesign& design) {
  const auto of = [&](const std::optional<PidDesign::Choice>& choice) {
    const PidDesign::Choice chosen = choice.value_or(PidDesign::Choice());
    std::vector<PidFigure> figures = PidFigures(config, chosen.tuning, chosen.score, design.policy);
    for (PidFigure& figure : figures) figure.value = choice ? figure.value : NAN;
    return figures;
  };
  return {of(design.pi), of(design.pid)};
}

std::string FormatPid(const Config& config, const PidDesign& design) {
  const auto [pi, pid] = BothFigures(config, design);
  const auto cell = [](double value) {
    return std::isnan(value) ? "-" : absl::StrFormat("%.4g", value);
  };
  std::vector<Row> rows = {{"", "PI", "PID"}};
  for (std::size_t k = 0; k < pi.size(); ++k) {
    rows.push_back({pi[k].label, cell(pi[k].value), cell(pid[k].value)});
  }
  std::string text =
      absl::StrCat(FormatTable(rows), "\nWith y = ", Quote(config.states[0].name),
                   ", u = ", Quote(config.actions[0].name), " and e = setpoint - y, once ",
                   config.period_seconds ? "every " + FormatSteps(config, 1) : "a step", ":\n",
                   "  parallel   u = Kp e + Ki ∫e dt - Kd dy/dt\n"
                   "  standard   u = Kp (e + ∫e dt / Ti - Td dy/dt)\n"
                   "dy/dt passes through a lag of Tf. Stop the integral at the action's limits.\n");
  if (!design.pi) text += "No PI is stable within --max_peak.\n";
  if (!design.policy.stable) return text;
  if (std::isinf(design.policy.load_cost)) {
    text += "Wary's gain alone leaves an offset under a load, so that cost is not compared.\n";
  }
  return text + absl::StrFormat("Wary's own policy has a sensitivity peak of %.3g.\n",
                                design.policy.sensitivity_peak);
}

JsonValue PidJson(const Config& config, const PidDesign& design) {
  JsonValue json;
  Key(json, "time_unit").set_string_value(config.period_seconds ? "seconds" : "steps");
  Set(Key(json, "policy_sensitivity_peak"),
      design.policy.stable ? design.policy.sensitivity_peak : NAN);
  const auto [pi, pid] = BothFigures(config, design);
  for (const PidFigure& figure : pid) Set(Key(Key(json, "pid"), figure.key), figure.value);
  for (const PidFigure& figure : pi) Set(Key(Key(json, "pi"), figure.key), figure.value);
  if (!design.pi) Set(Key(json, "pi"), NAN);
  return json;
}

}  // namespace

absl::Status ExportPolicy(const Client& client, const std::string& id, const std::string& path) {
  WARY_ASSIGN_OR_RETURN(const v1::Policy policy, client.ExportPolicy(id));
  if (absl::AsciiStrToLower(std::filesystem::path(path).extension().string()) == ".h") {
    return WriteCHeader(client, id, policy, path);
  }
  WARY_ASSIGN_OR_RETURN(const std::string json, ToJson(policy, /*indent=*/true));
  WARY_RETURN_IF_ERROR(ReplaceFile(path, json));
  if (policy.has_linear()) {
    std::cout << "A linear rule, exact to rounding.\n";
  } else if (policy.has_memory()) {
    std::cout << "A linear rule with memory, to be evaluated at every step in turn.\n";
  } else {
    std::cout << absl::StrFormat(
        "A table, which is approximate. Its error in action scales: median %.2g, 95th percentile "
        "%.2g, worst %.2g.\n",
        policy.error().median(), policy.error().p95(), policy.error().worst());
  }
  if (policy.only_within_ranges()) {
    std::cout << "It holds only within the states' ranges, and has no fallback gain.\n";
  }
  return absl::OkStatus();
}

absl::Status ShowPid(const Client& client, const std::string& id, const PidOptions& options) {
  if (!(options.max_peak > 1 && std::isfinite(options.max_peak))) {
    return absl::InvalidArgumentError(
        absl::StrCat("--max_peak is ", options.max_peak, ", but must be a finite number above 1"));
  }
  WARY_ASSIGN_OR_RETURN(const v1::Session session, client.GetSession(id));
  WARY_ASSIGN_OR_RETURN(const Config config, FromProto(session.config()));
  WARY_ASSIGN_OR_RETURN(const PidDesign design, DesignPid(config, ToReport(session.report()),
                                                          session.sequence(), options.max_peak));
  for (const std::string& advice : session.report().advice()) {
    std::cerr << "The session's advice: " << Printable(advice) << '\n';
  }
  if (!options.json) {
    std::cout << FormatPid(config, design);
    return absl::OkStatus();
  }
  WARY_ASSIGN_OR_RETURN(const std::string text, ToJson(PidJson(config, design), /*indent=*/true));
  std::cout << text;
  return absl::OkStatus();
}

}  // namespace wary::cli
