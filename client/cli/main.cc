// The `wary` command: its flags, and nothing else.

#include <CLI/CLI.hpp>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/exit_code.h"
#include "client/cli/text/text.h"
#include "client/plants/catalogue.h"

namespace wary::cli {
namespace {

// A flag that takes one of these words, in any letter case.
template <typename Enum>
void AddChoice(CLI::App& command, const std::string& flag, Enum& value,
               const std::map<std::string, Enum>& choices, const std::string& help) {
  command
      .add_option_function<std::string>(
          flag, [&value, choices](const std::string& word) { value = choices.at(word); }, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case));
}

// CLI11 alone would take -1 for a huge number, and 010 for eight.
CLI::Validator Decimal() {
  return {[](std::string& text) -> std::string {
            std::uint64_t value = 0;
            if (!absl::SimpleAtoi(text, &value)) return text + " is not a whole number from 0 up";
            text = absl::StrCat(value);
            return "";
          },
          ""};
}

void AddSteps(CLI::App& command, std::int64_t& steps, const std::string& help) {
  command.add_option("--steps", steps, help)
      ->transform(Decimal())
      ->check(CLI::Range(std::int64_t{1}, std::int64_t{1'000'000'000'000}).description(""));
}

std::string PlantHelp() {
  std::vector<Row> rows;
  for (const CatalogueEntry& entry : Catalogue()) {
    rows.push_back({"  " + std::string(entry.name), std::string(entry.summary)});
  }
  rows.push_back(
      {"  loop-KIND-RATE", "a process loop with one noisy sensor, such as loop-balanced-40"});
  rows.push_back({"  random-loop", "the same, drawn from the seed"});
  rows.push_back(
      {"  transmission-unloaded", "Landau's flexible transmission; also transmission-loaded"});
  rows.push_back({"  rohrs", "Rohrs' plant, with a sine on its sensor"});
  rows.push_back({"  random-NxM", "linear, with N states and M actions, drawn from the seed"});
  return "Plants:\n" + FormatTable(rows) + "\n" + kExitCodeHelp;
}

class CommandLine {
 public:
  CommandLine() {
    app_.footer(kExitCodeHelp);
    app_.require_subcommand(1);
    // CLI11 complains of a missing subcommand before a misspelt one.
    app_.failure_message([](const CLI::App* app, const CLI::Error& error) {
      const std::vector<std::string> unknown = app->remaining(/*recurse=*/true);
      return absl::StrCat("wary: ", unknown.empty() ? error.what() : "unexpected " + unknown[0],
                          "\nRun with --help for more.\n");
    });
    app_.set_version_flag("--version", "wary " WARY_VERSION);
    // These may also come before a subcommand, whose own flags then override them.
    AddConnectionFlags(app_);
    app_.get_option("--server")->envname("WARY_SERVER");
    AddSimulate();
    AddTrain();
    AddWatch();
    AddRiccati();
    AddSessions();
    AddRemote(app_, "health", "Ask whether a server is serving", Health);
  }

  int Run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : ExitCode(absl::InvalidArgumentError(""));
    }
    if (!std::cout.flush()) status_.Update(absl::DataLossError("cannot write standard output"));
    if (!status_.ok()) std::cerr << "wary: " << Printable(std::string(status_.message())) << '\n';
    return ExitCode(status_);
  }

 private:
  using RemoteCommand = std::function<absl::Status(const Client&)>;

  void AddConnectionFlags(CLI::App& command) {
    const auto add = [&](const std::string& flag, auto& value, const std::string& text) {
      return command.add_option(flag, value, text)->group("Connection");
    };
    add("--server", client_.server,
        "HOST:PORT or unix:PATH; default: $WARY_SERVER, else " + client_.server);
    add("--timeout", timeout_seconds_, "Seconds to wait for each answer")
        ->transform(Decimal())
        ->check(CLI::Range(1, 1'000'000).description(""))
        ->capture_default_str();
    command.add_flag("--tls", client_.tls, "Use TLS, trusting the system's authorities")
        ->group("Connection");
    add("--tls_ca", client_.tls_ca_file, "Use TLS, trusting the authority in this PEM file");
    add("--tls_cert", client_.tls_cert_file, "This client's certificate, a PEM file");
    add("--tls_key", client_.tls_key_file, "That certificate's key, a PEM file");
    add("--token_file", client_.token_file, "Holds the bearer token; default: $WARY_TOKEN");
  }

  CLI::App& AddRemote(CLI::App& parent, const std::string& name, const std::string& help,
                      const RemoteCommand& run) {
    CLI::App& command = *parent.add_subcommand(name, help);
    AddConnectionFlags(command);
    command.callback([this, run] {
      client_.timeout = absl::Seconds(timeout_seconds_);
      const absl::StatusOr<Client> client = Client::Connect(client_);
      status_ = client.ok() ? run(*client) : absl::InvalidArgumentError(client.status().message());
    });
    return command;
  }

  void AddSimulate() {
    CLI::App& command =
        AddRemote(app_, "simulate", "Play a plant against a server, and judge what it learns",
                  [this](const Client& c) { return Simulate(c, client_.timeout, simulate_); });
    command.footer(PlantHelp());
    command.add_option("--plant", simulate_.plant, "A name from below, or a YAML or JSON file")
        ->required();
    AddSteps(command, simulate_.steps, "Default: the plant's own number");
    command.add_option("--seed", simulate_.seed, "For the noise, the probing and a random plant")
        ->transform(Decimal())
        ->capture_default_str();
    AddChoice(command, "--method", simulate_.method,
              {{"probabilistic", Method::kProbabilistic},
               {"cautious", Method::kCautious},
               {"conventional", Method::kConventional}},
              "Default: probabilistic");
    AddChoice(command, "--noise", simulate_.noise,
              {{"gaussian", NoiseShape::kGaussian},
               {"student-t", NoiseShape::kStudentT3},
               {"skewed", NoiseShape::kSkewed},
               {"uniform", NoiseShape::kUniform}},
              "The shape of the plant's noise; default: gaussian");
    command.add_flag("--ranges", simulate_.ranges,
                     "Give a setpoint or reversal plant's states their ranges, for RBF networks");
    command.add_option("--session", simulate_.session_id,
                       "Keep the new session under this id; default: delete it");
    command.add_option("--trace", simulate_.trace_path, "Write every step to this CSV file");
    command.add_option("--report", simulate_.report_path, "Draw the run in this HTML file");
  }

  void AddTrain() {
    CLI::App& command =
        AddRemote(app_, "train", "Learn from a log, whole or not at all",
                  [this](const Client& c) { return Train(c, id_, path_, log_, report_path_); });
    command.add_option("--session", id_, "The session that learns")->required();
    command.add_option("LOG", path_, "A table with a column, or a tag, for each signal")
        ->required();
    command.add_option("--report", report_path_, "Draw what was learned in this HTML file");
    command.add_option("--encoding", log_.encoding, "Such as windows-1252; default: UTF-8");
    command.add_option("--columns", log_.columns, "Every column's name, for a log with no header")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.add_option("--signal", log_.aliases, "The log's name for a signal; may be repeated")
        ->type_name("NAME=COLUMN")
        ->allow_extra_args(false);
    command.add_option(
        "--time", log_.time,
        "The column that orders the rows, or none; default: found by name or content");
    command.add_option("--episode", log_.episode,
                       "The column whose changes are breaks, or none; default: episode");
    command.add_option("--terminal", log_.terminal,
                       "A column that is 1 where an episode ends in a failure or a goal");
    AddChoice(command, "--decimal", log_.decimal_mark, {{"point", '.'}, {"comma", ','}},
              "Default: whichever the numbers show");
    command
        .add_option("--period", log_.period,
                    "Resample to this control period: seconds, or a numeric time's own unit")
        ->excludes("--terminal");
    const auto tagged = [&](const char* flag, std::string& value, const char* help) {
      command.add_option(flag, value, help)->group("Rows of tag, time and value");
    };
    tagged("--tag", log_.tag, "The column of tags; default: tag, or a like name");
    tagged("--value", log_.value, "The column of values; default: value, or a like name");
    tagged("--quality", log_.quality,
           "The column of qualities, or none; default: quality or status");
    tagged("--good", log_.good, "The quality of a good reading; default: Good, OK or 192");
  }

  void AddWatch() {
    CLI::App& command = AddRemote(app_, "watch", "Follow a live session until Ctrl-C",
                                  [this](const Client& c) { return Watch(c, id_, watch_); });
    command.add_option("ID,--session", id_, "The session")->required();
    AddSteps(command, watch_.steps, "Stop after this many");
    command.add_option("--seconds", watch_.seconds, "Stop after this long")
        ->check(CLI::NonNegativeNumber.description(""));
    command.add_option("--report", watch_.report_path, "At the end, draw it in this HTML file");
  }

  void AddRiccati() {
    CLI::App& command =
        *app_.add_subcommand("riccati", "Solve a known linear plant exactly, with no server");
    command.add_option("FILE", path_, "The plant, in YAML or JSON")->required();
    command.add_option("--discount", discount_, "Above 0 and at most 1")->capture_default_str();
    command.callback([this] { status_ = Riccati(path_, discount_); });
  }

  void AddSessions() {
    CLI::App& sessions = *app_.add_subcommand("sessions", "Manage a server's sessions");
    sessions.require_subcommand(1);
    const auto with_id = [&](const std::string& name, const std::string& help,
                             const RemoteCommand& run) -> CLI::App& {
      CLI::App& command = AddRemote(sessions, name, help, run);
      command.add_option("ID", id_, "The session")->required();
      return command;
    };
    const std::string new_id_help = "Default: the server picks one. It is printed";

    CLI::App& create =
        AddRemote(sessions, "create", "Make a new session from a config",
                  [this](const Client& c) { return CreateSession(c, path_, new_id_); });
    create.add_option("FILE", path_, "The config, in YAML or JSON")->required();
    create.add_option("NEW_ID,--session", new_id_, new_id_help);
    AddRemote(sessions, "list", "List every session", ListSessions);
    with_id("show", "Show a session's config and what it has learned", [this](const Client& c) {
      return ShowSession(c, id_, json_);
    }).add_flag("--json", json_, "Print the whole GetSession reply as JSON");
    AddUpdateFlags(with_id("update", "Change a running session, whole or not at all",
                           [this](const Client& c) { return UpdateSession(c, id_, update_); }));
    AddForecastFlags(with_id("forecast", "Show the readings that a session expects",
                             [this](const Client& c) { return ShowForecast(c, id_, forecast_); }));
    with_id("delete", "Delete a session for good",
            [this](const Client& c) { return c.DeleteSession(id_); });
    with_id("export", "Save a session's snapshot",
            [this](const Client& c) { return ExportSession(c, id_, path_); })
        .add_option("FILE", path_, "Where to write it")
        ->required();
    with_id("policy", "Save a session's policy, to act without a server",
            [this](const Client& c) { return ExportPolicy(c, id_, path_); })
        .add_option("FILE", path_, "Where to write it: a C99 header if it ends in .h, else JSON")
        ->required();
    CLI::App& pid = with_id("pid", "Design a PI and a PID on a single loop's learned model",
                            [this](const Client& c) { return ShowPid(c, id_, pid_); });
    pid.add_option("--max_peak", pid_.max_peak,
                   "The bound on the sensitivity peak; lower is slower and more robust")
        ->capture_default_str();
    pid.add_flag("--json", pid_.json, "Print the gains as JSON");
    CLI::App& import =
        AddRemote(sessions, "import", "Make a new session from a snapshot",
                  [this](const Client& c) { return ImportSession(c, path_, new_id_); });
    import.add_option("FILE", path_, "An exported snapshot")->required();
    import.add_option("NEW_ID", new_id_, new_id_help);
    with_id("clone", "Copy a session", [this](const Client& c) {
      return CloneSession(c, id_, new_id_);
    }).add_option("NEW_ID", new_id_, new_id_help);
  }

  void AddForecastFlags(CLI::App& command) {
    command.add_option("--steps", forecast_.steps, "How far ahead")
        ->transform(Decimal())
        ->check(CLI::Range(1, kMaxForecastSteps).description(""))
        ->capture_default_str();
    command
        .add_option("--actions", forecast_.actions,
                    "The commands, step by step with commas; the last holds. Default: the policy")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.add_option("--preview", forecast_.preview_path,
                       "A CSV file of what lies ahead, with a row for each step from the last");
    command.add_flag("--json", forecast_.json, "Print the Forecast reply as JSON");
  }

  void AddUpdateFlags(CLI::App& command) {
    AddChoice(
        command, "--mode", update_.mode,
        {{"control", v1::MODE_CONTROL}, {"watch", v1::MODE_WATCH}, {"frozen", v1::MODE_FROZEN}},
        "Who drives, and whether the session learns");
    const auto per_signal = [&](const char* flag, auto& values, const std::string& help) {
      command.add_option(flag, values, help + "; may be repeated")
          ->type_name("NAME=NUMBER")
          ->allow_extra_args(false);
    };
    per_signal("--weight", update_.weight, "A signal's cost");
    per_signal("--target", update_.target, "A state's setpoint, or an action's free value");
    per_signal("--min", update_.min, "The lower end of a state's region, or an action's limit");
    per_signal("--max", update_.max, "The upper end of a state's region, or an action's limit");
    per_signal("--max_rate", update_.max_rate, "An action's largest change per step");
    per_signal("--move_weight", update_.move_weight, "The cost of an action's change");
    per_signal("--limit_min", update_.limit_min, "What a state must stay above, or none");
    per_signal("--limit_max", update_.limit_max, "What a state must stay below, or none");
    per_signal("--band_min", update_.band_min, "Where a state's free band starts, or none");
    per_signal("--band_max", update_.band_max, "Where a state's free band ends, or none");
    per_signal("--price", update_.price, "An action's cost per unit and step");
    command.add_option("--risk", update_.risk, "The chance per step of crossing a limit to accept");
    const auto matrix = [&](const char* flag, auto& values, const std::string& help) {
      command.add_option(flag, values, help + ", row by row with commas")
          ->delimiter(',')
          ->allow_extra_args(false);
    };
    matrix("--state_cost", update_.state_cost, "Replaces the states' weights");
    matrix("--action_cost", update_.action_cost, "Replaces the actions' weights");
    matrix("--fallback_gain", update_.fallback_gain, "Drives while a state is out of range");
  }

  CLI::App app_{"Wary learns to control an unknown, noisy plant while it runs.", "wary"};
  absl::Status status_;
  ClientOptions client_;
  std::int64_t timeout_seconds_ = absl::ToInt64Seconds(client_.timeout);
  SimulateOptions simulate_;
  UpdateOptions update_;
  ForecastOptions forecast_;
  PidOptions pid_;
  LogOptions log_;
  WatchOptions watch_;
  std::string id_;
  std::string new_id_;
  std::string path_;
  std::string report_path_;
  double discount_ = 1;
  bool json_ = false;
};

}  // namespace
}  // namespace wary::cli

int main(int argc, char** argv) { return wary::cli::CommandLine().Run(argc, argv); }
